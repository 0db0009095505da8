package matrix

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

// result is one row of the table of clients.
type result struct {
	client string
	lance  string
	upkeep
	differences int
	verdict     string
}

var results []*result

// newResult returns a row that gets its verdict when the test ends.
func newResult(t *testing.T, client, success string) *result {
	r := &result{client: client}
	results = append(results, r)
	t.Cleanup(func() {
		switch {
		case r.differences > 0:
			r.verdict = fmt.Sprintf("**Failed** in %d of its steps", r.differences)
		case t.Failed():
			r.verdict = "**Failed**"
		default:
			r.verdict = success
		}
	})
	return r
}

// work leaves out the counts, which depend on how the daemon's races with the client went.
func (u *upkeep) work() string {
	switch {
	case u.carried:
		return "Compacted over deletes, and indexed"
	case u.compactions > 0 && u.indexUpdates > 0:
		return "Compacted and indexed"
	case u.compactions > 0:
		return "Compacted"
	case u.indexUpdates > 0:
		return "Indexed"
	default:
		return "No commit"
	}
}

func printReport() {
	fmt.Println()
	fmt.Println("| Client | Its Lance | Engine | What lancekeeper did | Result |")
	fmt.Println("|---|---|---|---|---|")
	for _, r := range results {
		engines := cmp.Or(strings.Join(r.engines, ", "), "None")
		fmt.Printf("| %s | %s | %s | %s | %s |\n", r.client, r.lance, engines, r.work(), r.verdict)
	}
}
