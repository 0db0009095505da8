// Package demo shows the daemon at work on a scratch table.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"lancekeeper/daemon"
	"lancekeeper/events"
	"lancekeeper/internal/engine"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// demoPolicy squeezes days into seconds, and hears commits by NATS alone.
const demoPolicy = `
state_dir: state
listen: off
triggers: {filesystem: false, nats: {url: "nats://127.0.0.1:0", embedded: true}}
tables:
  - path: docs.lance
    oldest_client: "15"
    cooldown: 2s
    stale_handles: false
    optimize_indices: {max_delay: 1s, max_segments: 3}
    compact: {defer_index_remap: true}
    remap: {max_delay: 3s}
    prune: {keep: 3s, keep_versions: 1, cooldown: 1s, allow_short_retention: true}
    sweep: {empty_after: 3s, cooldown: 1s, allow_short_retention: true}
`

const (
	timerRounds    = 10
	neglectedCount = 150
	liveCount      = 60
	livePace       = 100 * time.Millisecond
	settleTimeout  = 3 * time.Minute
)

// Figures are measured on the table.
type Figures struct {
	table.Summary
	IndexDirs   int                `json:"index_directories"`
	DiskBytes   int64              `json:"disk_bytes"`
	QueryMillis map[string]float64 `json:"query_ms"`
}

// Result is the table before the daemon starts, and after it has caught up.
type Result struct {
	Before Figures `json:"before"`
	After  Figures `json:"after"`
}

type demo struct {
	progress io.Writer
	config   *policy.Config
	table    *table.Table
	writer   *writer
}

// Run plays the demo in a temporary directory, which it removes.
func Run(ctx context.Context, progress io.Writer, log *zap.Logger) (result Result, err error) {
	dir, err := os.MkdirTemp("", "lancekeeper-demo-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(dir)
	d := &demo{progress: progress}
	file := filepath.Join(dir, "policy.yaml")
	if err := os.WriteFile(file, []byte(demoPolicy), 0o600); err != nil {
		return result, err
	}
	d.config, err = policy.Load(file, nil)
	if err != nil {
		return result, err
	}
	python, err := engine.New(engine.Options(d.config.Engine), log).Python(ctx)
	if err != nil {
		return result, err
	}
	uri := d.config.Roots()[0]
	d.writer, err = startWriter(ctx, python, uri)
	if err != nil {
		return result, err
	}
	defer d.writer.stop()
	d.table = table.Open(store.Open(uri))

	if err := d.neglect(); err != nil {
		return result, err
	}
	result.Before, err = d.measure(ctx)
	if err != nil {
		return result, err
	}
	if err := d.maintain(ctx, log.WithOptions(zap.IncreaseLevel(max(log.Level(), zap.WarnLevel)))); err != nil {
		return result, err
	}
	result.After, err = d.measure(ctx)
	if err != nil {
		return result, err
	}
	return result, d.writer.do("verify", nil)
}

func (d *demo) neglect() error {
	fmt.Fprintln(d.progress, "Creating a table with BTree, full-text and vector indices.")
	err := d.writer.do("create", nil)
	fmt.Fprintf(d.progress, "Making %d commits that each update the indices, then %d with no upkeep.\n", timerRounds, neglectedCount)
	for i := 0; i < timerRounds+neglectedCount && err == nil; i++ {
		err = d.writer.do("write", nil)
		if err == nil && i < timerRounds {
			err = d.writer.do("optimize", nil)
		}
	}
	return err
}

// maintain runs the daemon beside the writer, until it has caught up.
func (d *demo) maintain(ctx context.Context, log *zap.Logger) error {
	fmt.Fprintf(d.progress, "Starting the daemon. The writer makes %d more commits, and announces each on NATS.\n", liveCount)
	keeper, err := daemon.Start(ctx, daemon.Options{Config: d.config, Log: log})
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	conn, err := nats.Connect(keeper.NATSURL())
	if err == nil {
		defer conn.Close()
		_, err = conn.Subscribe(events.DefaultPrefix+".maintenance.>", d.narrate)
	}
	go func() {
		keeper.Run(running)
		close(stopped)
	}()
	defer func() {
		stop()
		<-stopped
	}()
	for i := 0; i < liveCount && err == nil; i++ {
		err = d.writeAndAnnounce(events.NewPublisher(conn))
		time.Sleep(livePace)
	}
	if err != nil {
		return err
	}
	return d.awaitHealth(ctx)
}

func (d *demo) writeAndAnnounce(publisher *events.Publisher) error {
	var version uint64
	if err := d.writer.do("write", &version); err != nil {
		return err
	}
	commit, err := events.NewCommit(d.table.Store().URI(), events.WithVersion(version))
	if err != nil {
		return err
	}
	return publisher.Publish(commit)
}

func (d *demo) narrate(message *nats.Msg) {
	var outcome events.Outcome
	if json.Unmarshal(message.Data, &outcome) == nil {
		fmt.Fprintf(d.progress, "  %-17s %-9s version %d\n", outcome.Action, outcome.Outcome, outcome.Version)
	}
}

func (d *demo) awaitHealth(ctx context.Context) error {
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		snap, err := d.table.Read(ctx)
		if err != nil {
			return err
		}
		s := snap.Summary()
		if s.UnindexedRows == 0 && s.ReuseVersions == 0 && s.Versions == 1 {
			return nil
		}
	}
	return errors.New("the daemon did not catch up in time; the log above says what failed")
}

func (d *demo) measure(ctx context.Context) (Figures, error) {
	snap, err := d.table.Read(ctx)
	if err != nil {
		return Figures{}, err
	}
	dirs, dirsErr := d.table.IndexDirs(ctx)
	usage, usageErr := d.table.Store().Usage(ctx, "")
	f := Figures{Summary: snap.Summary(), IndexDirs: len(dirs), DiskBytes: usage.Bytes}
	return f, errors.Join(dirsErr, usageErr, d.writer.do("measure", &f.QueryMillis))
}
