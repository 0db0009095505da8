package table

import (
	"context"
	"errors"
	"fmt"
)

// Fault is a file that a version needs and cannot use.
type Fault struct {
	// Name is relative to the table, or absolute under another base.
	Name string
	// Index is the index's name for an index file.
	Index string
	// Torn means that the file is there, with another size than the recorded one.
	Torn bool
	// Inferred marks a blob payload that is missed by its number alone. A writer
	// that numbers payloads itself can leave such a gap in a sound table.
	Inferred bool
}

// Faults returns each file of s that is missing or torn. An error means that it
// could not tell, and comes with the faults found so far.
//
// Only rows name blob payloads. So it misses torn ones, managed and external
// ones, and the last of a sidecar directory unless this reader saw them before.
func (t *Table) Faults(ctx context.Context, s *Snapshot) ([]Fault, error) {
	why := s.unknownFeature()
	if why != "" {
		return nil, fmt.Errorf("manifest %s: %s", s.path, why)
	}
	files, unplaced := t.locator().files(&s.Manifest)
	survey := t.survey()
	var faults []Fault
	for _, f := range files {
		size, there, err := survey.size(ctx, f)
		if err != nil {
			return faults, err
		}
		// Only a file of a user's index may be empty.
		torn := f.size > 0 && size != f.size || size == 0 && (f.index == "" || f.index == reuseIndexName)
		if !there || torn {
			faults = append(faults, Fault{Name: f.String(), Index: f.index, Torn: there})
		}
		if f.kind != columnFile || !s.blobColumns {
			continue
		}
		names, err := survey.names(ctx, f.sidecar())
		if err != nil {
			return faults, err
		}
		for _, name := range missingPayloads(names, t.sidecars[f.sidecar()].last) {
			faults = append(faults, Fault{Name: f.sidecar().join(name).String(), Inferred: true})
		}
	}
	return faults, errors.Join(unplaced, ctx.Err())
}
