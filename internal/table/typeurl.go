package table

// TypeURL names the message that holds the segment's details. The oldest writers record none.
func (s Segment) TypeURL() string {
	d := &decoder{}
	return d.text(d.get(s.Metadata, indexDetails).b, anyTypeURL)
}
