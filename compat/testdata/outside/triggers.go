package main

import (
	"encoding/json"
	"os"
	"time"

	"github.com/robfig/cron/v3"
	"go.uber.org/zap"

	"lancekeeper/events"
	"lancekeeper/triggers"
)

// anyPort has an embedded server choose its port.
const anyPort = "nats://127.0.0.1:0"

func useEvents() {
	options := []events.CommitOption{
		events.WithVersion(7), events.WithOperation("append"), events.WithRows(20), events.WithWriter("ingest"),
	}
	message := must(must(events.NewCommit("/srv/t.lance", options...)).MarshalJSON())
	var commit events.Commit = must(events.ParseCommit(message))
	say("commit", string(message), commit.URI(), commit.Version(), commit.Operation(), commit.Rows(), commit.Writer())
	_, err := events.ParseCommit([]byte("{}"))
	say("commit", err)
	say("events", events.DefaultPrefix, events.MaxSize, events.CheckPrefix("a.b"), events.CheckPrefix("a b") != nil)
}

func useTriggers() {
	ticks := make(chan bool, 1)
	var schedule *triggers.Cron = triggers.StartCron(cron.Every(time.Second), time.UTC, func() { offer(ticks, true) })
	defer schedule.Close()
	useFilesystem()
	useNATS()
	say("cron", receive(ticks))
}

func useFilesystem() {
	watched := workDir + "/watched"
	versions := watched + "/t.lance/_versions"
	check(os.MkdirAll(versions, 0o700))
	looks := make(chan string, 1)
	var watcher *triggers.Filesystem = must(triggers.StartFilesystem([]string{watched}, triggers.FilesystemHandlers{
		Look:   func(uri string) { offer(looks, uri) },
		Wanted: func(string) bool { return true },
		Enter:  func(string) bool { return true },
		Missed: func() {},
	}, zap.NewNop()))
	defer watcher.Close()
	check(os.WriteFile(versions+"/1.manifest", nil, 0o600))
	say("filesystem", receive(looks))
	watcher.Rescan()
}

func useNATS() {
	commits := make(chan string, 1)
	invalid := make(chan bool, 1)
	options := triggers.NATSOptions{URL: anyPort, Embedded: true, Prefix: "team", User: "keeper", Password: "secret"}
	var listener *triggers.NATS = must(triggers.StartNATS(options, triggers.NATSHandlers{
		Commit:  func(uri string) { offer(commits, uri) },
		Known:   func(string) bool { return false },
		Invalid: func() { offer(invalid, true) },
		Missed:  func() {},
	}, zap.NewNop()))
	defer listener.Close()

	options = triggers.NATSOptions{URL: listener.URL(), User: "keeper", Password: "secret", Token: "", CredentialsFile: ""}
	options.TLS = struct{ CA, Cert, Key string }{}
	conn := must(triggers.Connect(options))
	defer conn.Close()
	outcomes := must(conn.SubscribeSync("team.maintenance.compact"))
	var prefix events.PublisherOption = events.WithPrefix("team")
	var publisher *events.Publisher = events.NewPublisher(conn, prefix)
	check(publisher.Publish(must(events.NewCommit("/srv/t.lance"))))
	check(conn.Publish("team.commits", []byte("not an event")))
	say("nats trigger", receive(commits), receive(invalid), listener.Connected())

	listener.Publish(events.Outcome{
		URI: "/srv/t.lance", Action: "compact", Outcome: "failed", Version: 8, Error: "why", Figures: map[string]int64{"rows": 1},
	})
	say("outcome", asJSON(json.RawMessage(must(outcomes.NextMsg(patience)).Data)))
}
