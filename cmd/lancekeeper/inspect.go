package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

type inspection struct {
	URI  string `json:"uri"`
	Name string `json:"name"`
	table.Summary
	Committed    time.Time            `json:"committed"`
	Writer       table.Release        `json:"writer"`
	Clients      policy.Clients       `json:"clients,omitzero"`
	StableRowIDs bool                 `json:"stable_row_ids"`
	Indices      []indexInspection    `json:"indices"`
	IndexDirs    int                  `json:"index_directories"`
	Disk         table.DiskUse        `json:"disk"`
	Reclaimable  pass.Reclaimable     `json:"reclaimable"`
	Tags         map[string]table.Ref `json:"tags"`
	Snapshots    []snapshotInspection `json:"snapshots,omitempty"`
	Branches     map[string]table.Ref `json:"branches"`
	Config       map[string]string    `json:"config"`
	Problems     []string             `json:"problems,omitempty"`
}

type snapshotInspection struct {
	plan.Snapshot
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

type indexInspection struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Columns       []string `json:"columns"`
	Segments      int      `json:"segments"`
	IndexedRows   int64    `json:"indexed_rows"`
	UnindexedRows int64    `json:"unindexed_rows"`
}

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect TABLE",
		Short: "Show a table's health",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := a.loadTables(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return forEach(a, target, func(uri string) (*inspection, error) {
				found, err := a.inspect(cmd.Context(), target.config.Store(uri), target.config)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", uri, err)
				}
				return found, nil
			}, (*inspection).print)
		},
	}
	a.configFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) inspect(ctx context.Context, files store.Store, config *policy.Config) (*inspection, error) {
	reader := table.Open(files)
	snap, err := reader.Read(ctx)
	if err != nil {
		return nil, err
	}
	why := snap.Unsupported()
	if snap.TooNew() {
		why += "; a later lancekeeper may read it"
	}
	if why != "" {
		return nil, fmt.Errorf("its figures cannot be trusted: %s", why)
	}
	found := &inspection{
		URI: snap.URI, Summary: snap.Summary(), Committed: snap.Time, Writer: snap.Writer, StableRowIDs: snap.StableRowIDs(),
		Indices: []indexInspection{}, Tags: snap.Tags, Branches: snap.Branches, Config: snap.Config,
	}
	for _, x := range snap.Indices {
		unindexed, _ := snap.Unindexed(x)
		found.Indices = append(found.Indices, indexInspection{
			Name: x.Name, Type: x.Type, Columns: x.Columns, Segments: len(x.Segments),
			IndexedRows: found.Rows - unindexed, UnindexedRows: unindexed,
		})
	}
	found.Name = config.Name(snap.URI)
	for _, s := range plan.Snapshots(snap) {
		held, err := reader.ReadAt(ctx, s.Version)
		if err != nil {
			found.Problems = append(found.Problems, fmt.Sprintf("snapshot %s cannot be read: %v", s.Tag, err))
			continue
		}
		found.Snapshots = append(found.Snapshots, snapshotInspection{s, held.Summary().Rows, held.Summary().Bytes})
	}
	found.Problems = append(found.Problems, snap.BadRefs...)
	if snap.Disturbed() {
		found.Problems = append(found.Problems,
			`rows that awaited a remap have moved again, so indexed queries may miss rows; run "lancekeeper remap"`)
	}
	dirs, err := reader.IndexDirs(ctx)
	found.IndexDirs = len(dirs)
	if err == nil {
		err = a.measureDisk(ctx, found, reader, snap, config)
	}
	if err != nil {
		found.Problems = append(found.Problems, "disk use is unknown: "+err.Error())
	}
	return found, nil
}

func (a *app) measureDisk(ctx context.Context, found *inspection, reader *table.Table, snap *table.Snapshot, config *policy.Config) error {
	runner, closeAll, err := a.newRunner(ctx, config, true)
	if err != nil {
		found.Problems = append(found.Problems, "what is reclaimable is unknown: "+err.Error())
		found.Disk, err = reader.DiskUse(ctx, snap, snap.Version)
		return err
	}
	defer closeAll()
	outlook, err := runner.Inspect(ctx, reader, snap, config.Rules(snap.URI))
	found.Disk = outlook.Disk
	found.Reclaimable = outlook.Reclaimable
	found.Clients = outlook.Clients
	return err
}

func describeReclaimable(r pass.Reclaimable) []string {
	lines := []string{size(r.Now) + " now"}
	if r.Later > 0 {
		lines = append(lines, size(r.Later)+" later, from "+moment(r.From))
	}
	if r.Later > 0 && r.Until.Sub(r.From) > time.Minute {
		lines[1] += " to " + moment(r.Until)
	}
	if r.Inherited > 0 {
		lines = append(lines, size(r.Inherited)+" from before lancekeeper first saw the table, once the policy sets prune.keep")
	}
	if r.Snapshots > 0 {
		lines = append(lines, size(r.Snapshots)+" stays for snapshots alone")
		r.Kept -= r.Snapshots
	}
	if r.Kept > 0 && len(r.Withheld) == 0 {
		lines = append(lines, size(r.Kept)+" stays for tags, branches or keep_versions")
	} else if r.Kept > 0 {
		lines = append(lines, size(r.Kept)+" stays")
	}
	for _, action := range slices.Sorted(maps.Keys(r.Withheld)) {
		lines = append(lines, string(action)+": "+r.Withheld[action])
	}
	return lines
}

func (i *inspection) print() error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) {
		fmt.Fprintf(out, "%s\t%s\n", name, plain(fmt.Sprintf(format, args...)))
	}
	row("table", "%s", heading(i.Name, i.URI))
	row("version", "%d of %d retained, written %s by Lance %s", i.Version, i.Versions, moment(i.Committed), i.Writer)
	if len(i.Clients.Writers) > 0 {
		row("clients", "%s", describeClients(i.Clients))
	}
	row("rows", "%s, and %s deleted", humanize.Comma(i.Rows), humanize.Comma(i.DeletedRows))
	row("fragments", "%d", i.Fragments)
	row("reuse versions", "%d", i.ReuseVersions)
	row("index directories", "%d", i.IndexDirs)
	row("disk", "%s: %s live, %s old versions, %s dead index directories, %s uncommitted, %s other", size(i.Disk.Total),
		size(i.Disk.Live), size(i.Disk.OldVersions), size(i.Disk.DeadIndices), size(i.Disk.Uncommitted), size(i.Disk.Other))
	if i.Disk.DeadColumns > 0 {
		row("dead columns", "%s more in columns that were dropped or replaced, until a compaction and its prune", size(i.Disk.DeadColumns))
	}
	if i.Disk.Elsewhere > 0 {
		row("other bases", "%s", size(i.Disk.Elsewhere))
	}
	label := "reclaimable"
	for _, line := range describeReclaimable(i.Reclaimable) {
		row(label, "%s", line)
		label = ""
	}
	tags := slices.DeleteFunc(slices.Sorted(maps.Keys(i.Tags)), func(tag string) bool {
		return slices.ContainsFunc(i.Snapshots, func(s snapshotInspection) bool { return s.Tag == tag })
	})
	if len(tags) > 0 {
		row("tags", "%s", strings.Join(tags, ", "))
	}
	if len(i.Branches) > 0 {
		row("branches", "%s", strings.Join(slices.Sorted(maps.Keys(i.Branches)), ", "))
	}
	for _, problem := range i.Problems {
		row("problem", "%s", problem)
	}
	for _, risk := range i.Clients.Risks {
		row("risk", "%s", risk)
	}
	if len(i.Indices) > 0 {
		fmt.Fprintln(out, "\nINDEX\tTYPE\tCOLUMNS\tSEGMENTS\tINDEXED\tUNINDEXED")
	}
	for _, x := range i.Indices {
		fmt.Fprintf(out, "%s\t%s\t%s\t%d\t%s\t%s\n", plain(x.Name), plain(x.Type), plain(strings.Join(x.Columns, ", ")),
			x.Segments, humanize.Comma(x.IndexedRows), humanize.Comma(x.UnindexedRows))
	}
	if len(i.Snapshots) > 0 {
		fmt.Fprintln(out, "\nSNAPSHOT\tTAKEN\tVERSION\tROWS\tSIZE")
	}
	for _, s := range i.Snapshots {
		fmt.Fprintf(out, "%s\t%s\t%d\t%s\t%s\n", s.Tag, moment(s.Time), s.Version, humanize.Comma(s.Rows), size(s.Bytes))
	}
	return out.Flush()
}
