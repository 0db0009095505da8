package pass

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// expectWithheld moves the clock past keep, and expects the plan and the pass to say why nothing goes.
func (r *rig) expectWithheld(parts ...string) {
	r.t.Helper()
	r.ahead += 9 * day
	before := regularFiles(r.t, r.Path)
	planned, err := r.runner.Plan(r.t.Context(), r.Path, r.rules())
	must(r.t, err)
	expectAlert(r.t, planned, parts...)
	expectAlert(r.t, r.try(r.rules()), parts...)
	if !maps.Equal(before, regularFiles(r.t, r.Path)) {
		r.t.Fatal("the table changed")
	}
}

// prunable is a table whose first fragments only old versions need.
func prunable(t *testing.T, path string) *rig {
	r := newRig(t, lancetest.Lance(t).Create(t, path, lancetest.Spec{Rows: 200, RowsPerFragment: 100}), onlyDeleting+", "+pruning)
	return r
}

func TestACloneThatCannotBeMadeOutStopsDeletion(t *testing.T) {
	for name, c := range map[string]struct {
		obscure func(r *rig, clone string)
		alert   string
	}{
		"torn": {func(r *rig, clone string) {
			must(r.t, os.Truncate(glob(filepath.Join(clone, "_versions"))[0], 10))
		}, "c.lance cannot be read"},
		"unreadable": {func(r *rig, clone string) { // root may read any file, but no directory
			manifest := glob(filepath.Join(clone, "_versions"))[0]
			must(r.t, os.Remove(manifest))
			must(r.t, os.Mkdir(manifest, 0))
		}, "c.lance cannot be read"},
		"a base path that leads nowhere": {func(r *rig, _ string) {
			moved := filepath.Join(filepath.Dir(r.Path), "moved.lance")
			must(r.t, os.Rename(r.Path, moved))
			r.Path = moved
		}, "c.lance is a shallow clone"},
	} {
		t.Run(name, func(t *testing.T) {
			r := prunable(t, tablePath(t))
			clone := r.Clone(t, filepath.Join(filepath.Dir(r.Path), "c.lance")).Path
			r.Compact(t, false)
			c.obscure(r, clone)
			r.expectWithheld("prune", c.alert)
			must(t, os.RemoveAll(clone))
			r.expectRuns(r.pass(), policy.Prune)
		})
	}
}

func TestAnotherTablesTroubleThatIsNoCloneStopsNothing(t *testing.T) {
	r := prunable(t, tablePath(t))
	r.Compact(t, false)
	torn := prunable(t, filepath.Join(filepath.Dir(r.Path), "torn.lance"))
	torn.Append(t, 1)
	must(t, os.Truncate(torn.manifest(2), 0))
	gone := prunable(t, tablePath(t))
	gone.Clone(t, filepath.Join(filepath.Dir(r.Path), "orphan.lance"))
	must(t, os.RemoveAll(gone.Path))
	r.ahead = day
	r.expectRuns(r.pass(), policy.Prune)
}

func TestAForbiddenCloneInABucketStopsDeletion(t *testing.T) {
	s3 := lancetest.S3.Start(t)
	proxy := s3.Proxy(t)
	tb := lancetest.Lance(t).Create(t, s3.URI("db/t.lance"), lancetest.Spec{Rows: 200, RowsPerFragment: 100})
	tb.Clone(t, s3.URI("db/c.lance"))
	tb.Compact(t, false)
	r := newRig(t, tb, "storage_options: "+proxy.YAML()+", "+pruning)
	r.ahead = day
	for _, forbidden := range []string{"/c.lance/_versions/", "prefix=db%2Fc.lance"} {
		proxy.Inject(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
			if strings.Contains(request.URL.String(), forbidden) {
				lancetest.Refuse(w, http.StatusForbidden, "AccessDenied")
			} else {
				server.ServeHTTP(w, request)
			}
		})
		report := r.pass()
		r.expectRuns(report)
		expectAlert(t, report, "whether a shallow clone", "403")
	}
}

func TestABadTagStopsOnlyDeletion(t *testing.T) {
	r := create(t, tenFragments, pruning)
	r.Tag(t, "release", 1)
	must(t, os.WriteFile(filepath.Join(r.Path, "_refs/tags/release.json"), []byte("{"), 0o644))
	report := r.pass()
	r.expectRuns(report, policy.Compact)
	if report.Held != "" {
		t.Fatal(report.Held)
	}
	r.expectWithheld("prune: withheld: _refs/tags/release.json is malformed")
}

const baseUnderData = `
from lance import DatasetBasePath
base = DatasetBasePath(path + "/data/hot", name="hot")
lance.write_dataset(rows(0, 100), path, initial_bases=[base], target_bases=["hot"])
for lo in 100, 200:
    lance.write_dataset(rows(lo, lo + 100), path, mode="append", target_bases=["hot"])`

func TestPruneRemovesNoFileThatARetainedVersionNames(t *testing.T) {
	r := create(t, lancetest.Spec{}, onlyDeleting+", "+pruningAged)
	must(t, os.RemoveAll(r.Path))
	r.Run(t, baseUnderData, nil)
	lancetest.Age(t, r.Path, 8*day)
	r.expectWithheld("prune: withheld", "data/hot")
}

// Lance's dry run shows what no rule of ours foresees: here, that a link leads its cleanup to live files.
func TestLancesOwnDryRunIsComparedWithWhatStays(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100}, onlyDeleting+", "+pruningAged)
	r.Append(t, 1)
	lancetest.Age(t, r.Path, 8*day)
	must(t, os.MkdirAll(filepath.Join(r.Path, "_indices"), 0o755))
	must(t, os.Symlink("../data", filepath.Join(r.Path, "_indices", uuid.NewString())))
	expectAlert(t, r.try(r.rules()), "which a retained version names")
	planned, err := r.runner.Plan(t.Context(), r.Path, r.rules())
	must(t, err)
	expectAlert(t, planned, "which a retained version names")
	r.Check(t)
}

func TestNoCommitOfOursSetsOffACleanupThatOurRulesWouldRefuse(t *testing.T) {
	const off = "prune: {enabled: false}, sweep: {enabled: false}"
	for name, c := range map[string]struct {
		config, defaults, alert string
		clone                   bool
	}{
		"a clone":               {`"older_than": "0s"`, off, "c.lance is a shallow clone", true},
		"prune is off":          {`"older_than": "0s"`, off, "it could remove version", false},
		"by count":              {`"retain_versions": "2"`, "", "it could remove version", false},
		"an unknown key":        {`"older_than": "30d", "lance.auto_cleanup.novel": "1"`, "", "lance.auto_cleanup.novel", false},
		"nothing is old enough": {`"older_than": "14days"`, "", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := create(t, tenFragments, c.defaults)
			r.Run(t, fmt.Sprintf(`lance.dataset(path).update_config({"lance.auto_cleanup.interval": "1", %s})`,
				strings.Replace(c.config, `"`, `"lance.auto_cleanup.`, 1)), nil)
			if c.clone {
				defer r.Clone(t, filepath.Join(filepath.Dir(r.Path), "c.lance")).Check(t)
			}
			if c.alert == "" {
				r.expectRuns(r.pass(), policy.Compact)
				return
			}
			r.expectRuns(r.now(policy.Compact))
			r.expectWithheld("compact: withheld", c.alert, "disable_auto_cleanup")
			r.Run(t, "lance.dataset(path).optimize.disable_auto_cleanup()", nil)
			r.expectRuns(r.now(policy.Compact), policy.Compact)
		})
	}
}

func TestATableThatCommitsThroughDynamoDBIsLeftAlone(t *testing.T) {
	at := places(t)["s3"]
	for _, sign := range []string{"staged manifest", "s3+ddb://"} {
		r := newRig(t, lancetest.Lance(t).Create(t, at.uri(uuid.NewString()+"/t.lance"), tenFragments), at.defaults+keepingNothing)
		staged := filepath.Join(at.dir(r.Path), "_versions", "18446744073709551613.manifest-"+uuid.NewString())
		if sign == "staged manifest" {
			must(t, os.WriteFile(staged, []byte("manifest"), 0o644))
		} else {
			r.runner.NoteExternal(r.Path)
		}
		for range 2 { // the sign passes, and is remembered
			report := r.pass()
			r.expectRuns(report)
			expectAlert(t, report, "refused", "DynamoDB", sign)
			must(t, os.RemoveAll(staged))
			r.runner.Forget(r.Path)
		}
		r.verify(true)
		r.expectRuns(r.pass(), policy.Compact, policy.Prune)
	}
}

func TestAHoldOutlivesTheStateStore(t *testing.T) {
	r := create(t, tenFragments, pruning)
	r.inject(`
def commit(real, dataset, results, options):
    import lance
    rows, op = dataset.to_table(), lance.LanceOperation
    group = op.RewriteGroup([f.metadata for f in dataset.get_fragments()], [lance.LanceFragment.create(path, rows.slice(1))])
    lance.LanceDataset.commit(path, op.Rewrite([group], []), read_version=dataset.version)
    dataset.checkout_latest()`, 0)
	r.try(r.rules())
	held := r.runner
	r = newRig(t, r.Table, pruning)
	r.expectHeld(1, "turned 1000 rows into 999")
	r.Run(t, "lance.dataset(path, version=1).restore()", nil)
	r.verify(true)
	report, err := held.Plan(t.Context(), r.Path, r.rules())
	if err != nil || report.Held != "" {
		t.Fatalf("the release did not reach the first state store: %+v, %v", report, err)
	}
}

func TestAHoldDuringAPassInABucketStopsItsPrune(t *testing.T) {
	s3 := lancetest.S3.Start(t)
	proxy := s3.Proxy(t)
	tb := lancetest.Lance(t).Create(t, s3.URI("db/t.lance"), lancetest.Spec{Rows: 200, RowsPerFragment: 100})
	r := newRig(t, tb, "storage_options: "+proxy.YAML()+", "+pruning)
	r.verify(false)
	old := glob(filepath.Join(s3.Dir(r.Path), "data"))
	r.Compact(t, false)
	for _, file := range glob(filepath.Join(s3.Dir(r.Path), "data")) {
		info, err := os.Stat(file)
		must(t, err)
		if !slices.Contains(old, file) {
			must(t, os.WriteFile(file, make([]byte, info.Size()), 0o644))
		}
	}
	person := newRig(t, tb, "storage_options: "+s3.YAML())
	person.runner.State = r.runner.State
	var once sync.Once
	proxy.Inject(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if !strings.Contains(request.UserAgent(), "aws-sdk-go") { // the worker has begun
			once.Do(func() { person.verify(false) })
		}
		server.ServeHTTP(w, request)
	})
	for range 2 {
		r.ahead += time.Hour + time.Minute
		expectAlert(t, r.try(r.rules()), "held", "the last good version is 2")
	}
	r.CheckVersion(t, 2)
}

func TestACheckThatCannotFinishHoldsNothingBlocksDeletionAndIsTriedAgain(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 1000, RowsPerFragment: 100, Indices: []string{"btree"}}, pruning)
	r.inject(`
import lance
def broken(*args):
    raise ZeroDivisionError("a fault of the checker")
lance.LanceDataset.read_transaction = broken`, 0)
	for _, ahead := range []time.Duration{0, 0, day} {
		r.ahead = ahead
		report := r.try(r.rules())
		expectAlert(t, report, "could not check", "a fault of the checker")
		if report.Held != "" || report.Next.IsZero() || len(r.versions()) != 4 {
			t.Fatalf("%+v", report)
		}
	}
	r.runner.Engine = sharedEngine
	r.ahead += time.Hour
	report := r.pass()
	r.expectRuns(report, policy.Prune)
	if len(report.Alerts()) > 0 {
		t.Fatal(report.Alerts())
	}
}

func TestAMissingBlobPayloadStopsThePruneOfItsOtherCopy(t *testing.T) {
	r := create(t, lancetest.Spec{}, onlyDeleting+", "+pruning)
	must(t, os.RemoveAll(r.Path))
	write := `
import os
schema = pa.schema([pa.field("id", pa.int64()), lance.blob_field("blob")])
data = pa.table({"id": [1], "blob": lance.blob_array([os.urandom(5 << 20)])}, schema)
lance.write_dataset(data, path, mode="overwrite", data_storage_version="2.2")`
	payloads := func() (files []string) {
		for name := range regularFiles(t, r.Path) {
			if strings.HasSuffix(name, ".blob") {
				files = append(files, filepath.Join(r.Path, name))
			}
		}
		return files
	}
	r.Run(t, write, nil)
	r.verify(false)
	first := payloads()
	r.Run(t, write, nil)
	for _, file := range payloads() {
		if !slices.Contains(first, file) {
			must(t, os.Remove(file))
		}
	}
	r.expectHeld(1, "")
	if len(first) != 1 || !exists(first[0]) {
		t.Fatalf("payloads: %v", first)
	}
}
