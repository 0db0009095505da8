package torture

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
)

// Its keep is shorter than an audit.
const damagePolicy = `
defaults:
  stale_handles: false
  cooldown: 200ms
  optimize_indices: {min_unindexed_rows: 1}
  compact: {min_small_fragments: 4}
  prune: {keep: 3s, cooldown: 200ms, allow_short_retention: true}
tables: [db]
`

// harm is done to one file in dir, or without a dir to the latest manifest.
type harm struct {
	name, dir string
	tear      bool
}

var harms = []harm{
	{"data file removed", "data", false},
	{"data file torn", "data", true},
	{"deletion file removed", "_deletions", false},
	{"index file removed", "_indices", false},
	{"index file torn", "_indices", true},
	{"manifest torn", "", true},
}

func TestFilesRemovedOrTorn(t *testing.T) {
	inParallelIfShort(t)
	damages(t, product, rounds(1, 10), harms).conclude()
}

// damages harms one table of each kind while it is idle, and one just as its jobs start.
func damages(t *testing.T, binary string, count int, kinds []harm) *run {
	s := newSite(t, setup{binary: binary, mayHold: true}, damagePolicy)
	for round := 0; round < count && s.finding() == nil; round++ {
		tables := make([]subject, 2*len(kinds))
		for i := range tables {
			release := lanceDBs[(round+i+i/2)%len(lanceDBs)]
			spec := lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: []string{"btree"}}
			tables[i] = s.create(release, fmt.Sprintf("t%d-%d", round, i), spec)
			tables[i].Delete(t, 10, 12)
			s.move(tables[i], s.root)
		}
		for _, tb := range tables {
			s.awaitStatus(tb.Path, "is ok", func(d api.Detail) bool { return d.State == api.OK && d.Versions == 2 })
		}
		s.sleep(4 * rescan) // a daemon may take short cuts once a table has been still

		var audits sync.WaitGroup
		for i, tb := range tables {
			h := kinds[i/2]
			when := " while idle"
			file := s.pick(tb, h)
			sound := manifests(tb.Path)[latest(tb.Path)]
			written := time.Now()
			if i%2 == 1 {
				when = " after a write"
				tb.Append(t, 100)
				tb.Append(t, 100)
				s.sleep(s.upTo(100 * time.Millisecond))
			}
			s.inflict(tb, h, file)
			since := time.Now()
			// On a very slow machine its prune could already be under way.
			young := since.Sub(written) < 2*time.Second
			audits.Go(func() {
				if !s.audit(tb.client, tb.Path, since) {
					return
				}
				if unreadable(tb.client, tb.Path) == "" { // a rewrite had read the file already, and replaced it
					return
				}
				s.add("unreadable: " + h.name + when)
				s.awaitStatus(tb.Path, "is held or unhealthy", func(d api.Detail) bool { return d.State.Bad() })
				_, err := os.Stat(sound)
				if err != nil && young {
					s.found("%s was pruned while Lance could not read it (%s): %v", tb.Path, h.name, err)
				}
			})
		}
		audits.Wait()
		s.quiet()
		for _, tb := range tables {
			must(t, os.RemoveAll(tb.Path))
		}
		s.setPaused(false)
	}
	for _, h := range kinds {
		s.require("unreadable: "+h.name+" while idle", count)
	}
	return s.run
}

// pick comes before any rewrite, while the latest version names every file.
func (s *site) pick(tb subject, h harm) string {
	if h.dir == "" {
		return ""
	}
	files := filesIn(tb.Path, h.dir)
	return filepath.Join(tb.Path, files[s.random.IntN(len(files))])
}

func (s *site) inflict(tb subject, h harm, file string) {
	if file == "" {
		file = manifests(tb.Path)[latest(tb.Path)]
	}
	if !h.tear {
		must(s.t, os.Remove(file))
		return
	}
	info, err := os.Stat(file)
	must(s.t, err)
	must(s.t, os.Truncate(file, s.random.Int64N(info.Size())))
}
