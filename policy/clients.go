package policy

import (
	"fmt"
	"strings"
	"time"

	"lancekeeper/internal/table"
)

// The Lance releases at which something changed that we must respect.
const (
	// longStopWords grew the built-in English list from 33 words to over 150.
	longStopWords = 9
	// safeReuse is the first whose readers apply the reuse index correctly.
	safeReuse = 11
	// newStableFormats writes scalar indices on stable row ids in formats that
	// older releases ignore.
	newStableFormats = 14
	// current rebuilds single segments, prunes safely around branches, reads
	// delta segments on stable row ids correctly, and writes a new zonemap format.
	current = 15
)

// newestFormat is the highest index version of each type that release 15 writes.
var newestFormat = map[string]int{
	table.BTree: 1, table.Bitmap: 1, table.LabelList: 2, table.NGram: 1, table.BloomFilter: 0, table.ZoneMap: 1,
	table.FullText: 3, table.Vector: 3,
	"rtree": 1, "json": 1, "fm": 10, "minhashlsh": 1, "": 1,
}

// shortStopWords is the English list of releases before longStopWords.
var shortStopWords = strings.Fields(`a an and are as at be but by for if in into is it no not of on or such
	that the their then there these they this to was will with`)

func installCommand(version string) string {
	return `"lancekeeper engine install --lance-version ` + version + `"`
}

func (d *decision) engine() int { return d.history.Engine.Major() }

// refusal keeps an older engine from a newer table, whose indices it could
// drop with no more than a warning.
func (d *decision) refusal() string {
	newest := d.history.NewestWriter
	if d.snap.Writer.Major() > newest.Major() {
		newest = d.snap.Writer
	}
	if newest.Major() > d.engine() {
		return fmt.Sprintf("Lance %s has written this table and the engine is %s; run %s",
			newest, d.history.Engine, installCommand(string(newest)))
	}
	matching := fmt.Sprintf("upgrade lancekeeper, then run %s with the Lance release of the table's writer", installCommand("VERSION"))
	why := d.snap.Unsupported()
	if d.snap.TooNew() {
		return "this lancekeeper cannot read the table safely: " + why + "; " + matching
	}
	if why != "" {
		return "the table cannot be maintained safely: " + why
	}
	for _, x := range d.snap.Indices {
		for _, segment := range x.Segments {
			known, ok := newestFormat[x.Type]
			if (!ok || segment.Format > known) && d.engine() <= current {
				return fmt.Sprintf("index %q (%s, index version %d) is unknown to the engine; %s", x.Name, x.Type, segment.Format, matching)
			}
		}
	}
	return ""
}

// clientsFrom reports whether the user has vouched that no client is older.
// Manifests cannot prove it, because readers leave no trace.
func (d *decision) clientsFrom(major int) bool {
	return d.oldestClient != nil && *d.oldestClient >= major && d.clientBefore(major) == ""
}

// clientBefore gives the evidence for a client older than major, or "".
func (d *decision) clientBefore(major int) string {
	if d.oldestClient != nil && *d.oldestClient < major {
		return fmt.Sprintf("oldest_client is before Lance %d", major)
	}
	for writer, at := range d.history.Writers {
		if writer < major && d.recent(at) {
			return fmt.Sprintf("a writer before Lance %d committed in the last week", major)
		}
	}
	return ""
}

func (d *decision) recent(t time.Time) bool { return d.time.Sub(t) < week }

// frozen says why the engine must not write segments of x: the clients that
// built it could no longer use it, or even write to the table.
func (d *decision) frozen(x table.Index) string {
	oldFormat := x.Segments[0].Format < newestFormat[x.Type]
	var harm string
	switch {
	case d.clientsFrom(d.engine()):
		return ""
	case x.Type == table.ZoneMap && d.engine() >= current && oldFormat:
		harm = "would ignore it"
	case d.snap.StableRowIDs() && !d.snap.RowAddressIndices() && d.engine() >= newStableFormats && holdsRowIDs(x):
		harm = "would ignore it and could be locked out of the table"
	default:
		return ""
	}
	return fmt.Sprintf("index %q is left as it is: Lance %d would upgrade its format, and older clients %s; "+
		"set oldest_client: %[2]d if there are none, or run %[4]s with their release",
		x.Name, d.engine(), harm, installCommand("VERSION"))
}

func holdsRowIDs(x table.Index) bool {
	return x.Type != table.FullText && x.Type != table.Vector && !byPosition(x)
}

// byPosition reports whether x describes ranges of rows. Such an index cannot
// follow them in an ordinary compaction, which leaves them unindexed.
func byPosition(x table.Index) bool { return x.Type == table.ZoneMap || x.Type == table.BloomFilter }

// deltasUnsafe: before release 15, an update on stable row ids can leave a
// stale row visible in an older segment.
func (d *decision) deltasUnsafe() bool {
	return d.snap.StableRowIDs() && (d.engine() < current || !d.snap.RowAddressIndices() && !d.clientsFrom(current))
}

// stopWords returns the list to store in x before the engine adds to it. The
// built-in list is not stored, so the engine's longer one would silently hide
// new rows from an old client's search for "my" or "not now".
func (d *decision) stopWords(x table.Index) []string {
	builtByOld := x.Segments[0].Format < 2 && !d.clientsFrom(longStopWords)
	if x.Type == table.FullText && (builtByOld || d.clientBefore(longStopWords) != "") {
		return shortStopWords
	}
	return nil
}

// deferralBar says why compactions here must remap at once, or "".
func (d *decision) deferralBar() string {
	why := d.clientBefore(safeReuse)
	if why != "" {
		return why
	}
	n := len(d.history.Compactions)
	if n > 0 && d.recent(d.history.Compactions[n-1]) {
		return "another program compacted this table in the last week"
	}
	if d.snap.StableRowIDs() {
		return "the table has stable row ids"
	}
	if d.engine() < current {
		return fmt.Sprintf("an engine before Lance %d cannot finish a deferred remap", current)
	}
	for _, x := range d.snap.Indices {
		if !rebuildTested(x) || d.frozen(x) != "" {
			return fmt.Sprintf("index %q could not be rebuilt", x.Name)
		}
	}
	return ""
}

func rebuildTested(x table.Index) bool {
	switch x.Type {
	case table.BTree, table.Bitmap, table.LabelList, table.NGram, table.BloomFilter, table.ZoneMap, table.FullText, table.Vector:
		return true
	}
	return false
}
