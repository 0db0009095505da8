package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

func natsServer(t *testing.T) (string, *nats.Conn) {
	t.Helper()
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, NoSigs: true, NoLog: true})
	must(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS does not start")
	}
	conn, err := nats.Connect(s.ClientURL())
	must(t, err)
	t.Cleanup(conn.Close)
	return s.ClientURL(), conn
}

func announce(t *testing.T, conn *nats.Conn, uri string) {
	t.Helper()
	must(t, conn.Publish("lance.commits", fmt.Appendf(nil, `{"uri": %q}`, uri)))
	must(t, conn.Flush())
}

func TestBucketTablesStayHealthyUnderConcurrentWriters(t *testing.T) {
	for _, trigger := range []string{"events", "notifications", "cron"} {
		t.Run(trigger, func(t *testing.T) {
			on := lancetest.OnClouds
			if trigger == "notifications" {
				on = lancetest.OnAllClouds
			}
			on(t, func(t *testing.T, cloud *lancetest.Cloud) {
				url, conn := natsServer(t)
				subject, triggers := "elsewhere", `triggers: {rescan: off, nats: {url: "`+url+`"}}`
				switch trigger {
				case "notifications":
					subject = "lance.commits.bucket"
				case "cron":
					triggers = `triggers: {rescan: "@every 1s"}`
				}
				h := newBucketHost(t, cloud.StartNotifying(t, url, subject))
				h.setPolicy(quickly + triggers)
				daemon := h.start() // first, so that the trigger has to find the table too
				tb := h.create("team a/docs.lance", lancetest.Spec{Rows: 600, Indices: three})
				committed := func() {
					if trigger == "events" {
						announce(t, conn, strings.Replace(tb.Path, "s3:", "s3a:", 1)+"/")
					}
				}

				// The model takes writes in turn, so the second writer's rows come and go outside it.
				stop, other := make(chan struct{}), lancetest.LanceDB(t, "0.40.0")
				var writer sync.WaitGroup
				writer.Go(func() {
					for id := 1_000_000; ; id += 10 {
						for _, call := range []string{"append(path, id, id + 10)", `delete(path, f"id >= {id}")`} {
							if err := other.Try(call, map[string]any{"path": tb.Path, "id": id}, nil); err != nil {
								t.Error(err)
							}
						}
						select {
						case <-stop:
							return
						case <-time.After(300 * time.Millisecond):
						}
					}
				})
				finish := sync.OnceFunc(func() { close(stop); writer.Wait() })
				defer finish()
				deadline := time.Now().Add(patience)
				for i := 0; i < 15 || daemon.count("step done") < 3 && time.Now().Before(deadline); i++ {
					switch lo := i * 37 % 600; i % 5 {
					case 1:
						tb.Delete(t, lo, lo+15)
					case 3:
						tb.Upsert(t, lo, lo+15)
					default:
						tb.Append(t, 40)
					}
					committed()
				}
				finish()
				committed()
				h.awaitHealthy(h.open(tb.Path))
				daemon.stop()
				tb.Check(t)
				tb.With(other).Check(t)
				if daemon.count("step failed") > 0 || strings.Contains(daemon.log(), cloud.Secret) {
					t.Error("a step failed, or the secret was logged")
				}
				expectText(t, daemon.log(), `"invalid_messages":0`)
			})
		})
	}
}

func TestBucketSingleActionsAndTheirDryRuns(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		h.env = append(h.env, h.proxy.Env()...) // no policy file
		tb := h.create("a+b é$50%25%3F.lance", lancetest.Spec{Rows: 600, RowsPerFragment: 200, Indices: three})
		tb.Append(t, 10)
		act := func(args ...string) {
			t.Helper()
			before := h.objects(h.root)
			stdout, _ := h.run(0, append(args, tb.Path, "--dry-run")...)
			if expectText(t, stdout, "would run"); !maps.Equal(before, h.objects(h.root)) {
				t.Fatalf("the dry run of %v changed the table", args)
			}
			h.run(0, append(args, tb.Path)...)
			tb.Check(t)
		}
		stdout, _ := h.run(0, "plan", h.root)
		expectText(t, stdout, tb.Path)
		act("optimize-indices", "--num-indices-to-merge", "1")
		act("compact", "--defer-index-remap", "true")
		if got := h.inspect(tb.Path); got.Fragments != 1 || got.UnindexedRows != 0 || got.ReuseVersions != 1 {
			t.Fatalf("%+v", got)
		}
		act("remap")
		act("create-index", "--column", "kind", "--type", "bitmap")
		act("prune", "--keep", "0s", "--keep-versions=1", "--allow-short-retention")
		if got := h.inspect(tb.Path); got.ReuseVersions != 0 || got.Versions != 1 {
			t.Fatalf("%+v", got)
		}

		abandoned := "_indices/" + uuid.NewString()
		for i := range 4 {
			must(t, h.open(tb.Path).Write(t.Context(), fmt.Sprint(abandoned, "/part", i), []byte("x")))
		}
		left := func() bool { return h.objects(tb.Path)[abandoned+"/part0"] != "" }
		h.age(24 * time.Hour)
		h.run(0, "sweep", tb.Path)
		if !left() {
			t.Fatal("a directory that may still be built was removed")
		}
		h.age(8 * 24 * time.Hour)
		act("sweep", "--delete-rate-limit", "5")
		runs := h.runs(policy.Sweep)
		last := runs[len(runs)-1]
		if left() || last.Figures["directories_removed"] != 1 || last.End.Sub(last.Start) < 500*time.Millisecond {
			t.Errorf("the dead directory is left: %v; %+v", left(), runs)
		}
	})
}

func TestBucketLooksCostFewRequests(t *testing.T) {
	lancetest.OnClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		url, conn := natsServer(t)
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", small)
		h.addVersions(tb, 1500)
		tb.Tag(t, "kept", 1)

		h.setPolicy(`triggers: {rescan: "@every 1s"}`)
		daemon := h.start()
		daemon.await("looked", 1)
		h.proxy.Take()
		daemon.await("looked", 4)
		daemon.stop()
		requests := h.proxy.Take()
		ofTable := slices.DeleteFunc(slices.Clone(requests), func(r string) bool { return !strings.Contains(r, "t.lance") })
		// One more look may have been cut short.
		looks := daemon.count("looked") - 1
		if len(ofTable) < looks || len(ofTable) > 2*(looks+1) || len(requests)-len(ofTable) > daemon.count("rescanned") {
			t.Errorf("%d looks took:\n%s", looks, strings.Join(requests, "\n"))
		}

		h.setPolicy(`triggers: {rescan: off, nats: {url: "` + url + `"}}` +
			"\ndefaults: {cooldown: 1h, prune: {cooldown: 1h}, sweep: {cooldown: 1h}}")
		h.drop("t.lance")
		cost := func(events int) int {
			busy, last := h.create("busy.lance", small), h.root+"/last.lance"
			defer h.drop("busy.lance")
			defer h.drop("last.lance")
			daemon := h.start()
			daemon.await("looked", 1)
			h.proxy.Take()
			for i := range events {
				if i%(events/5) == 0 {
					busy.Append(t, 1)
				}
				announce(t, conn, busy.Path)
				announce(t, conn, h.root+"/absent.lance")
			}
			// Events are taken in order, so a look at this table comes after them all.
			announce(t, conn, h.create("last.lance", lancetest.Spec{Rows: 1}).Path)
			looks := func(uri string) int { return strings.Count(daemon.log(), `"looked","table":"`+uri) }
			eventually(t, "all events are in", func() bool { return looks(last) > 0 })
			eventually(t, "the busy table has had its rest", func() bool { return looks(busy.Path) > 1 })
			daemon.stop()
			return len(slices.DeleteFunc(h.proxy.Take(), func(r string) bool {
				return !strings.Contains(r, "busy") && !strings.Contains(r, "absent")
			}))
		}
		few, many := cost(10), cost(1000)
		if t.Logf("10 events took %d requests, and 1,000 took %d", few, many); few == 0 || many > 2*few {
			t.Fail()
		}
	})
}

func TestBucketEventsCannotLeadOutsideThePolicy(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		url, conn := natsServer(t)
		h := newBucketHost(t, cloud.Start(t))
		h.setPolicy(quickly + `triggers: {rescan: off, nats: {url: "` + url + `"}}`)
		untidy := lancetest.Spec{Rows: 900, RowsPerFragment: 100}
		outside := lancetest.Lance(t).Create(t, h.root+"-other/t.lance", untidy)
		excluded := h.create("excluded.lance", untidy)
		daemon := h.start()
		uris := []string{
			outside.Path, excluded.Path,
			h.root + "/../db-other/t.lance", h.root + "/%2e%2e/db-other/t.lance", h.root + "/..%2Fdb-other/t.lance",
			h.root + "//excluded.lance", h.root + "/./excluded.lance", h.root + "/%65xcluded.lance/",
			h.root + "/excluded.lance?x", h.root + "/excluded.lance#x",
			h.root + "/excluded.lance ", cloud.Scheme + "://other/db/t.lance", "s3+ddb://" + h.server.Bucket + "/db/excluded.lance",
		}
		for _, uri := range uris {
			announce(t, conn, uri)
		}
		announce(t, conn, h.create("ours.lance", untidy).Path)
		daemon.await("step done", 1)
		daemon.stop()
		expectText(t, daemon.log(), fmt.Sprintf(`"events_outside_policy":%d`, len(uris)))
		for _, request := range h.proxy.Take() {
			if strings.Contains(request, "other") || strings.Contains(request, "xcluded") {
				t.Errorf("a request left the policy: %s", request)
			}
		}
	})
}

func TestBucketATableMadeAnewStartsAfreshAndAPrunedOneDoesNot(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		h.setPolicy("defaults: {cooldown: 1h, optimize_indices: {min_unindexed_rows: 1}}")
		once := func() []state.Run {
			h.do(0, "once")
			return h.runs(policy.OptimizeIndices)
		}
		tb := h.create("t.lance", small)
		tb.Append(t, 10)
		once()

		h.drop("t.lance")
		tb = h.create("t.lance", small)
		for range 3 { // past the former table's last version
			tb.Append(t, 10)
		}
		if runs := once(); len(runs) != 2 {
			t.Errorf("the new table waits for the former one's cooldown: %+v", runs)
		}

		tb.Append(t, 10)
		tb.Cleanup(t)
		if runs := once(); len(runs) != 2 {
			t.Errorf("a prune ended the cooldown: %+v", runs)
		}
		tb.Check(t)
	})
}
