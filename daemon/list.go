package daemon

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"lancekeeper/daemon/api"
)

// row is a table as it is sorted.
type row struct {
	uri, name string
	rank      int
	*tableStatus
}

var figuresBySort = map[string]func(row) int64{
	"unindexed_rows":    func(r row) int64 { return r.summary.UnindexedRows },
	"fragments":         func(r row) int64 { return int64(r.summary.Fragments) },
	"bytes":             func(r row) int64 { return r.summary.Bytes },
	"disk_bytes":        func(r row) int64 { return r.totals().DiskBytes },
	"reclaimable_bytes": func(r row) int64 { return r.totals().ReclaimableBytes },
}

func worstFirst(x, y row) int {
	order := cmp.Or(x.rank-y.rank, cmp.Compare(y.summary.UnindexedRows, x.summary.UnindexedRows), y.summary.Fragments-x.summary.Fragments)
	if order != 0 {
		return order
	}
	return strings.Compare(x.uri, y.uri)
}

func sortRows(rows []row, sort string) {
	key, reversed := strings.CutPrefix(sort, "-")
	figure := figuresBySort[key]
	switch {
	case figure != nil:
		slices.SortFunc(rows, func(x, y row) int { return cmp.Or(cmp.Compare(figure(y), figure(x)), strings.Compare(x.uri, y.uri)) })
	case key == "name":
		slices.SortFunc(rows, func(x, y row) int { return cmp.Or(strings.Compare(x.name, y.name), strings.Compare(x.uri, y.uri)) })
	default:
		slices.SortFunc(rows, worstFirst)
	}
	if reversed {
		slices.Reverse(rows)
	}
}

// matches goes by the name, or every table would match its root's. Search is in lower case.
func (r row) matches(search string) bool {
	isPath := strings.Contains(search, "/") || strings.Contains(search, ".lance") || strings.Contains(search, "$")
	return strings.Contains(r.name, search) || isPath && strings.Contains(strings.ToLower(r.uri), search)
}

// list fills in the counts, the disk and the tables of a status.
func (all *statuses) list(f api.Filter, now time.Time) api.Status {
	all.mu.Lock()
	defer all.mu.Unlock()
	status := api.Status{Paused: all.pauses.Covers(""), Counts: map[api.State]int{}, Tables: []api.Table{}}
	for _, state := range api.States {
		status.Counts[state] = 0
	}
	search := strings.ToLower(strings.TrimSpace(f.Search))
	rows := make([]row, 0, len(all.tables))
	for uri, s := range all.tables {
		state, _ := s.state(now, all.pauses.Covers(uri))
		status.Counts[state]++
		addDisk(&status.Totals, s.totals())
		r := row{uri: uri, rank: slices.Index(api.States, state), tableStatus: s}
		if search != "" || strings.HasSuffix(f.Sort, "name") {
			r.name = strings.ToLower(all.name(uri))
		}
		if (f.State == "" || f.State == state) && r.matches(search) {
			rows = append(rows, r)
		}
	}
	sortRows(rows, f.Sort)
	status.Total = len(rows)
	rows = rows[min(f.Offset, len(rows)):]
	for _, r := range rows[:min(f.Limit, len(rows))] {
		status.Tables = append(status.Tables, all.view(r.uri, r.tableStatus, now))
	}
	return status
}

func addDisk(sum *api.Totals, t api.Totals) {
	sum.DiskBytes += t.DiskBytes
	sum.ReclaimableBytes += t.ReclaimableBytes
	sum.Measured = latest(sum.Measured, t.Measured)
}

func (all *statuses) view(uri string, s *tableStatus, now time.Time) api.Table {
	t := s.view(uri, now, all.pauses.Covers(uri))
	t.Name = all.name(uri)
	return t
}

func (all *statuses) detail(uri string, now time.Time) (detail api.Detail, known bool) {
	known = all.ifKnown(uri, func(s *tableStatus) {
		detail = api.Detail{
			Table: all.view(uri, s, now), Decisions: s.allDecisions(),
			Warnings: s.warnings, Clients: s.clients, Declined: s.declined,
			Snapshots: s.snapshots, Verified: s.verified, Samples: slices.Clone(s.recent),
		}
	})
	return detail, known
}
