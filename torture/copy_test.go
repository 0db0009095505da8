package torture

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
)

// copyPolicy allows no short retention, and only its cooldowns differ from the built-in values.
const copyPolicy = `
defaults: {cooldown: 500ms, stale_handles: false, prune: {cooldown: 500ms}, sweep: {cooldown: 500ms}}
tables:
  - db
  - {path: db/keep-set, prune: {keep: 10m}}
`

// copier brings the named files and directories from one table's path to another's, in
// order. It keeps their times, and calls stall before each position in stalls.
type copier func(from, to string, names []string, stalls []int, stall func()) error

var copiers = map[string]copier{
	"tar": untar,
	"cp": inBatches(func(from, to string, names []string) error {
		return runIn(from, "cp", slices.Concat([]string{"-a", "--parents"}, names, []string{to})...)
	}),
	"mv": inBatches(func(from, to string, names []string) error {
		for _, name := range names {
			target := filepath.Join(to, name)
			err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), runIn(from, "mv", name, target))
			if err != nil {
				return err
			}
		}
		return nil
	}),
	"temporary names": inBatches(underTemporaryNames),
}

func TestTablesCopiedIn(t *testing.T) {
	inParallelIfShort(t)
	copies(t, product, rounds(1, 12)).conclude()
}

// arrival is one table on its way into the root.
type arrival struct {
	subject
	tool, from string
	names      []string
	stalls     []int
	sent       map[string]string
}

func copies(t *testing.T, binary string, count int) *run {
	s := newSite(t, setup{binary: binary, mayHold: true}, copyPolicy)
	var sources []subject
	for i, release := range lanceDBs {
		tb := s.create(release, fmt.Sprint("source", i), lancetest.Spec{Rows: 200, RowsPerFragment: 20, Indices: []string{"btree"}})
		for range 2 {
			tb.Delete(t, tb.Rows()-5, tb.Rows())
			tb.Append(t, 20)
			tb.RebuildIndex(t, "btree_idx")
		}
		tb.Append(t, 20)
		lancetest.Age(t, tb.Path, 10*24*time.Hour)
		sources = append(sources, tb)
	}
	for round := 0; round < count && s.finding() == nil; round++ {
		var arrivals []arrival
		for i, tool := range []string{"tar", "cp", "mv", "temporary names"} {
			for j, dir := range []string{"built-in", "keep-set"} {
				path := filepath.Join(s.root, dir, fmt.Sprintf("t%d-%d.lance", round, i))
				arrivals = append(arrivals, s.planArrival(sources[s.random.IntN(len(sources))], tool, path, (round+i+j)%2 == 0))
			}
		}
		var copying sync.WaitGroup
		for _, a := range arrivals {
			copying.Go(func() { s.bringIn(a) })
		}
		copying.Wait()
		s.sleep(2 * rescan)
		s.quiet()
		for _, a := range arrivals {
			s.judgeArrival(a)
			must(t, os.RemoveAll(a.Path))
		}
		s.setPaused(false)
	}
	s.require("stalls that the daemon saw", 8*count)
	return s.run
}

func shuffle(random *rand.Rand, names []string) {
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
}

// planArrival stalls each copy among its manifests, and at one more place.
func (s *site) planArrival(source subject, tool, path string, manifestsLast bool) arrival {
	a := arrival{subject: subject{source.With(source.client), source.client}, tool: tool, sent: contents(s.t, source.Path)}
	a.Path = path
	a.from = s.t.TempDir()
	must(s.t, runIn(source.Path, "cp", "-a", ".", a.from))

	isManifest := func(name string) bool { return strings.HasPrefix(name, table.VersionsDir) }
	a.names = filesIn(a.from, ".")
	shuffle(s.random, a.names)
	if manifestsLast { // then each version that has arrived is whole, and looks like the latest
		a.names = nil
		entries, err := os.ReadDir(a.from)
		must(s.t, err)
		for _, entry := range entries {
			if !isManifest(entry.Name()) {
				a.names = append(a.names, entry.Name())
			}
		}
		shuffle(s.random, a.names)
		versions := manifests(a.from)
		for version := range uint64(len(versions)) {
			a.names = append(a.names, strings.TrimPrefix(versions[version+1], a.from+"/"))
		}
		a.names = append(a.names, slices.DeleteFunc(filesIn(a.from, "."), func(name string) bool {
			return !isManifest(name) || strings.HasSuffix(name, ".manifest")
		})...)
	}
	var places []int
	for i, name := range a.names {
		if strings.HasSuffix(name, ".manifest") {
			places = append(places, i)
		}
	}
	among := places[1+s.random.IntN(len(places)-1)]
	if s.random.IntN(3) == 0 { // then two commits of the daemon's would hide the last version
		among = places[len(places)-1]
	}
	a.stalls = []int{among, 1 + s.random.IntN(len(a.names)-1)}
	slices.Sort(a.stalls)
	a.stalls = slices.Compact(a.stalls)
	return a
}

func (s *site) bringIn(a arrival) {
	err := os.MkdirAll(a.Path, 0o755)
	if err == nil {
		err = copiers[a.tool](a.from, a.Path, a.names, a.stalls, func() {
			since := time.Now()
			s.sleep(2 * rescan)
			if s.audit(a.client, a.Path, since) {
				s.add("stalls at which Lance could not read the table")
			}
			if s.status(a.Path).Looked.After(since) {
				s.add("stalls that the daemon saw")
			}
		})
	}
	if err != nil {
		s.found("%s could not copy %s in: %v", a.tool, a.Path, err)
	}
	s.add("tables copied in by " + a.tool)
}

func (s *site) judgeArrival(a arrival) {
	var lost []string
	for _, change := range differences(a.sent, contents(s.t, a.Path)) {
		if strings.HasPrefix(change, "removed") {
			lost = append(lost, change)
		}
	}
	if len(lost) > 0 {
		s.found("%s lost %d files while %s copied it in: %q", a.Path, len(lost), a.tool, lost[:min(len(lost), 5)])
	}
	s.check(a.subject, a.tool+" copied it in")
	status := s.status(a.Path)
	if status.State == api.Held {
		s.found("%s is whole, but still held after %s copied it in: %q", a.Path, a.tool, status.Problems)
	}
}

func runIn(dir, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, output)
	}
	return nil
}

func inBatches(bring func(from, to string, names []string) error) copier {
	return func(from, to string, names []string, stalls []int, stall func()) error {
		done := 0
		for _, next := range stalls {
			err := bring(from, to, names[done:next])
			if err != nil {
				return err
			}
			stall()
			done = next
		}
		return bring(from, to, names[done:])
	}
}

// underTemporaryNames does as rsync does: each file is written beside its place, dated and renamed.
func underTemporaryNames(from, to string, names []string) error {
	for _, file := range filesIn(from, names...) {
		target := filepath.Join(to, file)
		temporary := filepath.Join(filepath.Dir(target), "."+filepath.Base(file)+".Xy12Zq")
		err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), runIn(from, "cp", "-p", file, temporary), os.Rename(temporary, target))
		if err != nil {
			return err
		}
	}
	return nil
}

// untar feeds one tar process. Every other stall comes after a header, which leaves that file torn.
func untar(from, to string, names []string, stalls []int, stall func()) error {
	const block = 512
	archive, err := exec.Command("tar", append([]string{"-C", from, "--format=gnu", "-cf", "-"}, names...)...).Output()
	if err != nil {
		return err
	}
	cmd := exec.Command("tar", "-C", to, "--blocking-factor=1", "-xf", "-")
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	err = cmd.Start()
	if err != nil {
		return err
	}
	sent := 0
	for _, next := range stalls {
		header := sent
		for header < len(archive) && !bytes.HasPrefix(archive[header:], []byte(names[next])) {
			header += block
		}
		header = min(header+next%2*block, len(archive))
		_, _ = input.Write(archive[sent:header]) // Wait reports a tar that has ended
		stall()
		sent = header
	}
	_, _ = input.Write(archive[sent:])
	input.Close()
	return cmd.Wait()
}
