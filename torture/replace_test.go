package torture

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// Under replacePolicy a new table gets each of jobs in turn.
const replacePolicy = `
defaults:
  stale_handles: false
  cooldown: 200ms
  oldest_client: "13"
  optimize_indices: {min_unindexed_rows: 1}
  compact: {min_small_fragments: 3, defer_index_remap: true}
  remap: {max_delay: 300ms}
  prune: {keep: 1s, cooldown: 200ms, allow_short_retention: true}
tables:
  - {path: db, indices: [{column: text, type: fts}]}
`

var (
	rewrites  = []policy.Action{policy.CreateIndex, policy.Compact, policy.OptimizeIndices, policy.Remap}
	jobs      = append(slices.Clone(rewrites), policy.Prune)
	upheavals = []string{"recreated", "dropped", "renamed", "restored"}
)

func TestTablesReplacedDuringJobs(t *testing.T) {
	inParallelIfShort(t)
	replacements(t, setup{binary: product}, rounds(5, 120), jobs, upheavals).conclude()
}

// replacements goes through every pair of job and upheaval in turn.
func replacements(t *testing.T, with setup, count int, jobs []policy.Action, upheavals []string) *run {
	with.mayHold = true // as a commit that was undone does
	s := newSite(t, with, replacePolicy)
	first := s.random.IntN(40)
	for round := first; round < first+count && s.finding() == nil; round++ {
		release := lanceDBs[(round+round/20)%len(lanceDBs)]
		job := jobs[round%len(jobs)]
		upheaval := upheavals[(round%len(jobs)+round/len(jobs))%len(upheavals)]
		// A strike that comes after the job has ended is made again.
		struck := false
		for try := 0; !struck && s.finding() == nil; try++ {
			if try == 30 {
				s.found("the run did too little: no strike came during %s", job)
			}
			struck = s.replaceDuring(job, upheaval, release, fmt.Sprintf("t%d-%d", round, try))
		}
	}
	return s.run
}

// replaceDuring reports whether the table was taken away while the job still had work to do.
func (s *site) replaceDuring(job policy.Action, upheaval, release, name string) bool {
	s.quiet()
	tb := s.create(release, name, lancetest.Spec{Rows: 1200, RowsPerFragment: 200, Indices: []string{"btree"}})
	tb.Append(s.t, 200)
	backup := filepath.Join(s.outside, "backup")
	must(s.t, exec.Command("cp", "-a", tb.Path, backup).Run())
	s.move(tb, s.root)
	path := tb.Path
	defer func() {
		s.quiet()
		for _, dir := range []string{path, tb.Path, backup} {
			must(s.t, os.RemoveAll(dir))
		}
	}()
	s.awaitStatus(path, "is listed", func(api.Detail) bool { return true })
	s.setPaused(false)
	m := s.pickMoment(job)
	worker, working := s.stopIn(job, m, path)
	if !working {
		s.add("strikes that came too late")
		s.signal(worker, syscall.SIGCONT)
		return false
	}

	// Half of the time the daemon stalls too, and so cannot warn its worker.
	stalled := s.random.IntN(2) == 0
	if stalled {
		must(s.t, s.daemon.cmd.Process.Signal(syscall.SIGSTOP))
	}
	survivor := s.upheave(tb, upheaval, backup)
	before := contents(s.t, path)
	s.signal(worker, syscall.SIGCONT)
	if stalled {
		s.sleep(s.upTo(500 * time.Millisecond))
		must(s.t, s.daemon.cmd.Process.Signal(syscall.SIGCONT))
	}
	s.await("the job has ended", func() bool { return s.daemon.now().step == "" || s.status(path).Running == nil })
	s.quiet()
	s.add("tables "+upheaval, "struck during "+string(job), "struck "+m.name, "strikes with lancedb "+release)

	event := fmt.Sprintf("it was %s during %s, %s (daemon stalled: %t)", upheaval, job, m.name, stalled)
	if survivor.Table != nil {
		s.check(survivor, event)
	}
	after := contents(s.t, path)
	for name, description := range after {
		if s.mayLeave && before[name] == "" && (description == "directory" || unfinished(name)) {
			s.add("directories and temporary files that were left")
			delete(after, name)
		}
	}
	changed := differences(before, after)
	if before != nil && slices.Contains(changed, "added "+holdFile) { // a commit came in the last instant, and was undone
		s.add("commits that were undone")
		traces := []string{"added " + holdFile, "added " + filepath.Dir(holdFile), "rewrote _versions/latest_version_hint.json"}
		changed = slices.DeleteFunc(changed, func(change string) bool { return slices.Contains(traces, change) })
	}
	if len(changed) > 0 {
		s.found("a job that lost its table changed %s after %s: %q", path, event, changed)
	}
	s.carryOn(path, survivor, event)
	return true
}

// moment recognises a point of a job by the files that it has added and removed.
type moment struct {
	name    string
	reached func(added []string, removed int) bool
}

func unfinished(name string) bool {
	return strings.Contains(name, "/.tmp") || strings.Contains(name, "#")
}

func (s *site) pickMoment(job policy.Action) moment {
	steps := s.random.IntN(20)
	early := moment{"early", func([]string, int) bool {
		steps--
		return steps < 0
	}}
	if job == policy.Prune {
		return []moment{early, {"while deleting", func(_ []string, removed int) bool { return removed > 0 }}}[s.random.IntN(2)]
	}
	files := 1 + s.random.IntN(2)
	written := moment{"between files", func(added []string, _ int) bool {
		return len(added) >= files && !slices.ContainsFunc(added, unfinished)
	}}
	writing := moment{"within a file", func(added []string, _ int) bool { return len(added) > 0 }}
	committing := moment{"while committing", func(added []string, _ int) bool {
		return slices.ContainsFunc(added, func(name string) bool { return strings.HasPrefix(name, "_transactions/") })
	}}
	return []moment{early, writing, written, written, written, committing}[s.random.IntN(6)]
}

// stopIn suspends the worker at some moment of a job, with no further step to
// follow. A job takes milliseconds, so the worker gets there in short slices of time.
func (s *site) stopIn(job policy.Action, m moment, path string) (worker int, working bool) {
	if !s.within(20*time.Second, 200*time.Microsecond, func() bool {
		now := s.daemon.now()
		worker = now.worker
		return now.step == job && now.inJob()
	}) {
		return 0, false
	}
	s.signal(worker, syscall.SIGSTOP)
	s.setPaused(true)
	before := filesIn(path, ".")
	version := latest(path)
	goesOn := func() bool { return s.daemon.now().step == job && latest(path) == version }
	s.within(patience, 0, func() bool {
		s.signal(worker, syscall.SIGCONT)
		time.Sleep(100 * time.Microsecond)
		s.signal(worker, syscall.SIGSTOP)
		now := filesIn(path, ".")
		added := slices.DeleteFunc(slices.Clone(now), func(name string) bool { return slices.Contains(before, name) })
		return m.reached(added, len(before)+len(added)-len(now)) || !goesOn()
	})
	s.sleep(20 * time.Millisecond) // for the signal and the log to arrive
	return worker, goesOn()
}

// signal passes over a worker that the daemon has ended meanwhile.
func (s *site) signal(worker int, signal syscall.Signal) {
	if worker != 0 && parent(worker) == s.daemon.cmd.Process.Pid {
		_ = syscall.Kill(worker, signal)
	}
}

const holdFile = "_refs/lancekeeper-hold.json"

const dropTable = `connect(path).drop_table(Path(path).stem)`

// upheave takes a table from its path, and returns the one that the application goes on with, if any.
func (s *site) upheave(tb subject, upheaval, backup string) subject {
	path := tb.Path
	if upheaval == "renamed" {
		s.move(tb, filepath.Join(s.root, "renamed"))
		return tb
	}
	version := latest(path)
	tb.Run(s.t, dropTable, nil)
	switch upheaval {
	case "restored":
		must(s.t, exec.Command("cp", "-a", backup, path).Run())
		return tb
	case "recreated":
		// It may have fewer versions than the job knows of, as many, or more.
		fragments := int(version) - 2 + s.random.IntN(5)
		return subject{tb.client.Create(s.t, path, lancetest.Spec{Rows: 10 * fragments, RowsPerFragment: 10}), tb.client}
	}
	return subject{}
}

// carryOn lets upkeep go on with what is left.
func (s *site) carryOn(path string, survivor subject, event string) {
	s.setPaused(false)
	if survivor.Table == nil || survivor.Path != path {
		if !s.within(rescan+lookTime, 20*time.Millisecond, func() bool { return s.status(path).URI == "" }) {
			s.found("%s is still listed after %s", path, event)
		}
	}
	if survivor.Table == nil {
		return
	}
	s.awaitStatus(survivor.Path, "has had its upkeep", func(d api.Detail) bool {
		return d.State == api.Held || d.State == api.OK && d.Segments > 0 && d.UnindexedRows == 0
	})
	if s.status(survivor.Path).State == api.Held {
		s.add("tables that were then held")
	}
	s.quiet()
	s.check(survivor, event+", and further upkeep")
}

// contents maps each name at path to a digest. A directory's own time says nothing of what is left in it.
func contents(t *testing.T, path string) map[string]string {
	_, err := os.Stat(path)
	if err != nil {
		return nil
	}
	files := lancetest.Files(t, path)
	for name, description := range files {
		if description[0] == 'd' {
			files[name] = "directory"
		}
	}
	return files
}

func differences(before, after map[string]string) (changes []string) {
	for name, description := range after {
		switch before[name] {
		case description:
		case "":
			changes = append(changes, "added "+name)
		default:
			changes = append(changes, "rewrote "+name)
		}
	}
	for name := range before {
		if after[name] == "" {
			changes = append(changes, "removed "+name)
		}
	}
	slices.Sort(changes)
	return changes
}
