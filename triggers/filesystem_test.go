package triggers

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

// disk is a scratch directory and a trigger on parts of it.
type disk struct {
	*recorder
	t       *testing.T
	dir     string
	on      FilesystemHandlers
	watches *watches
	trigger *Filesystem
	version int
}

func newDisk(t *testing.T) *disk {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	d := &disk{recorder: newRecorder(), t: t, dir: dir}
	d.watches = newWatches(d.log)
	d.on = FilesystemHandlers{
		Enter:  func(string) bool { return true },
		Wanted: func(string) bool { return true },
		Look:   func(uri string) { d.look(strings.TrimPrefix(uri, dir+"/")) },
		Missed: func() { d.missed.Add(1) },
	}
	return d
}

func (d *disk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *disk) watch(roots ...string) {
	d.t.Helper()
	d.commit("marker/table")
	paths := []string{d.path("marker/table")}
	for _, root := range roots {
		paths = append(paths, d.path(root))
	}
	var err error
	d.trigger, err = startFilesystem(paths, d.on, d.watches, 10*time.Millisecond)
	check(d.t, err)
	d.t.Cleanup(d.trigger.Close)
}

// commit writes as Lance does: data first, then a staged manifest and its hard link.
func (d *disk) commit(tables ...string) {
	d.t.Helper()
	for _, name := range tables {
		d.version++
		d.mkdir(name+"/data", name+"/_versions")
		manifest := d.path(fmt.Sprintf("%s/_versions/%d.manifest", name, d.version))
		check(d.t, os.WriteFile(manifest+"#1", []byte("manifest"), 0o600))
		check(d.t, os.Link(manifest+"#1", manifest))
		check(d.t, os.Remove(manifest+"#1"))
	}
}

func (d *disk) mkdir(names ...string) {
	d.t.Helper()
	for _, name := range names {
		check(d.t, os.MkdirAll(d.path(name), 0o700))
	}
}

func (d *disk) move(from, to string) { d.t.Helper(); check(d.t, os.Rename(d.path(from), d.path(to))) }
func (d *disk) remove(name string)   { d.t.Helper(); check(d.t, os.RemoveAll(d.path(name))) }

// settle returns the looks so far. Events come in order, so once a commit to
// the marker table is seen, all that came before it has been dealt with.
func (d *disk) settle() map[string]int {
	d.t.Helper()
	d.commit("marker/table")
	d.await(d.t, "marker/table")
	looks := d.take()
	delete(looks, "marker/table")
	return looks
}

func (d *disk) expect(tables ...string) {
	d.t.Helper()
	slices.Sort(tables)
	if got := slices.Sorted(maps.Keys(d.settle())); !slices.Equal(got, tables) {
		d.t.Fatalf("looked at %q, want %q", got, tables)
	}
}

// expectWatched checks that a commit to each table is seen, once, under its own name.
func (d *disk) expectWatched(tables ...string) {
	d.t.Helper()
	d.commit(tables...)
	want := map[string]int{}
	for _, name := range tables {
		want[name] = 1
	}
	if got := d.settle(); !maps.Equal(got, want) {
		d.t.Fatalf("looks are %v, want %v", got, want)
	}
}

func (d *disk) watchesBelow(name string) (found []string) {
	for _, path := range d.watches.watcher.WatchList() {
		if rest, below := strings.CutPrefix(path, d.path(name)+"/"); below {
			found = append(found, rest)
		}
	}
	slices.Sort(found)
	return found
}

func TestFilesystemSeesCommitsAndNothingElse(t *testing.T) {
	d := newDisk(t)
	d.commit("root/a", "root/deep/er/b", "single")
	d.watch("root", "single")
	d.expect()
	d.expectWatched("root/a", "root/deep/er/b", "single")

	for _, name := range []string{"_versions/99.manifest#1", "_versions/d9.manifest", "_versions/.tmpabcdef", "data/1.lance",
		"../notes.txt"} {
		check(t, os.WriteFile(d.path("root/a/"+name), nil, 0o600))
	}
	d.remove("root/a/_versions/1.manifest")
	d.commit("root/a/tree/branch", "beside-the-roots")
	d.expect()

	d.move("root/a/_versions/99.manifest#1", "root/a/_versions/99.manifest")
	d.expect("root/a")
}

func TestFilesystemKeepsOneWatchOnANewTable(t *testing.T) {
	d := newDisk(t)
	d.mkdir("root")
	d.watch("root")
	d.mkdir("root/slow/data", "root/slow/_indices/uuid")
	d.expect()
	d.commit("root/slow", "root/fast")
	d.expect("root/slow", "root/fast")
	d.expectWatched("root/slow", "root/fast")
	if got := d.watchesBelow("root"); !slices.Equal(got, []string{"fast/_versions", "slow/_versions"}) {
		t.Errorf("watching %q", got)
	}
}

func TestFilesystemFollowsTablesThatComeAndGo(t *testing.T) {
	d := newDisk(t)
	d.commit("root/a", "root/group/b", "outside/c")
	d.watch("root")

	d.move("root/a", "root/z")
	d.move("root/group", "root/team")
	d.move("outside", "root/inside")
	d.expect("root/a", "root/z", "root/group/b", "root/team/b", "root/inside/c")
	d.expectWatched("root/z", "root/team/b", "root/inside/c")

	for _, gone := range []string{"root/z", "root/z/_versions"} {
		d.remove(gone)
		d.expect("root/z")
		d.commit("root/z")
		d.expect("root/z")
		d.remove(gone)
		d.commit("root/z")
		d.expect("root/z")
		d.expectWatched("root/z")
	}

	d.move("root/team", "away")
	d.remove("root/inside")
	d.expect("root/team/b", "root/inside/c")
	d.commit("away/b")
	d.expect()
	if got := d.watchesBelow("root"); !slices.Equal(got, []string{"z/_versions"}) {
		t.Errorf("watching %q", got)
	}
}

func TestFilesystemFollowsRenamesThatItLearnsOfLate(t *testing.T) {
	d := newDisk(t)
	d.commit("root/a", "root/b", "root/c")
	busy := make(chan struct{})
	d.on.Enter = func(dir string) bool {
		if dir == d.path("root/new") {
			<-busy
		}
		return true
	}
	d.watch("root")
	d.mkdir("root/new")
	d.move("root/a", "root/new/a")
	d.move("root/b", "root/swap")
	d.move("root/c", "root/b")
	d.move("root/swap", "root/c")
	close(busy)
	d.expect("root/a", "root/new/a", "root/b", "root/c")
	for _, name := range []string{"root/new/a", "root/b", "root/c"} {
		d.expectWatched(name)
	}
}

func TestFilesystemWaitsForItsRoots(t *testing.T) {
	for kind, root := range map[string]string{"table": "x/y/z/t", "directory": "x/y/z"} {
		t.Run(kind, func(t *testing.T) {
			const name = "x/y/z/t"
			d := newDisk(t)
			d.watch(root)
			for _, drop := range []func(){
				func() { d.remove(root) },
				func() { d.remove("x") },
				func() { d.move(root, "old-root") },
				func() { d.move(filepath.Dir(root), "old-parent") },
			} {
				d.commit(name)
				d.expect(name)
				d.expectWatched(name)
				drop()
				d.expect(name)
			}
			d.commit(name)
			d.expect(name)
		})
	}
}

func TestFilesystemStaysOutOfWhatIsNotOurs(t *testing.T) {
	d := newDisk(t)
	d.on.Enter = func(dir string) bool { return dir == d.path("root") }
	d.on.Wanted = func(uri string) bool { return !strings.Contains(uri, "/root/theirs") }
	foreign := []string{"root/theirs", "root/theirs-too/t", "root/closed/t", "root/__manifest", "elsewhere/t"}
	d.commit(foreign...)
	check(t, os.Symlink(d.path("elsewhere/t"), d.path("root/link")))
	d.watch("root", "root/closed/own-root")
	check(t, os.Symlink(d.path("elsewhere/t"), d.path("root/new-link")))
	d.commit(foreign...)
	d.mkdir("root/ours/data") // wanted as a table, though not worth entering
	d.expect()
	d.commit("root/ours", "root/closed/own-root")
	d.expect("root/ours", "root/closed/own-root")
}

func TestFilesystemRescanAddsMissingWatches(t *testing.T) {
	d := newDisk(t)
	var wanted atomic.Bool
	d.on.Wanted = func(uri string) bool { return uri != d.path("root/late") || wanted.Load() }
	d.commit("root/early", "root/late")
	d.watch("root")
	wanted.Store(true)
	d.trigger.Rescan()
	d.await(t, "root/late")
	d.expect("root/late")
	d.expectWatched("root/early", "root/late")
}

func TestFilesystemRecoversFromAnOverflow(t *testing.T) {
	d := newDisk(t)
	d.commit("root/old")
	d.watch("root")
	check(t, d.watches.watcher.Remove(d.path("root"))) // so that the next events are lost
	d.commit("root/new")
	d.remove("root/old")
	d.watches.watcher.Errors <- fsnotify.ErrEventOverflow
	eventually(t, "Missed", func() bool { return d.missed.Load() == 1 })
	d.expect("root/old", "root/new")
	d.expectWatched("root/new")
}

func TestFilesystemPollsWhileWatchesAreOut(t *testing.T) {
	for _, sysctl := range []string{"max_user_watches", "max_user_instances"} {
		t.Run(sysctl, func(t *testing.T) {
			d := newDisk(t)
			var raised atomic.Bool
			d.watches.open = func() (*fsnotify.Watcher, error) {
				if sysctl == "max_user_instances" && !raised.Load() {
					return nil, syscall.EMFILE
				}
				return fsnotify.NewWatcher()
			}
			d.watches.watch = func(w *fsnotify.Watcher, dir string) error {
				if !raised.Load() {
					return syscall.ENOSPC
				}
				return w.Add(dir)
			}
			var recovered atomic.Bool
			d.on.Missed = func() { d.missed.Add(1); recovered.Store(!d.watches.exhausted) }
			d.commit("root/a")
			d.watch("root")
			eventually(t, "polling", func() bool { return d.missed.Load() >= 3 })
			raised.Store(true)
			eventually(t, "the watches", recovered.Load)
			d.expectWatched("root/a")
			if d.logs.Len() != 1 || !strings.Contains(d.logged(), "fs.inotify."+sysctl) {
				t.Errorf("want one warning that names the sysctl:\n%s", d.logged())
			}
		})
	}
}

func TestFilesystemWorkDoesNotGrowWithOtherTables(t *testing.T) {
	const tables = 1000
	d := newDisk(t)
	var visits atomic.Int64
	d.on.Wanted = func(string) bool { visits.Add(1); return true }
	for i := range tables {
		d.mkdir(fmt.Sprintf("root/%d/_versions", i))
	}
	d.watch("root")
	if got, watched := visits.Swap(0), len(d.watchesBelow("root")); got != tables+1 || watched != tables {
		t.Errorf("%d visits and %d watches for %d tables", got, watched, tables)
	}
	d.commit("root/new", "root/1")
	d.remove("root/2")
	d.expect("root/new", "root/1", "root/2")
	if got := visits.Load(); got > 10 {
		t.Errorf("three changes visited %d tables", got)
	}
}

func TestFilesystemRefusesARootThatIsNotALocalPath(t *testing.T) {
	d := newDisk(t)
	_, err := StartFilesystem([]string{"s3://bucket/prefix"}, d.on, d.log)
	wantError(t, err, "absolute local path")
}
