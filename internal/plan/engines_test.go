package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

func TestTheEngineFollowsTheApplicationsCommits(t *testing.T) {
	for _, c := range []struct {
		name, policy string
		// commits are a release and an age in hours each. A star marks upkeep.
		commits string
		text    bool
		// want is the engines, or a part of the reason for having none.
		want string
	}{
		{"one writer", "", "8.0.0 1", false, "[8]"},
		{"a writer that is long quiet", "", "8.0.0 9000", false, "[8]"},
		{"the oldest engine", "", "0.39.0 1", false, "[0.39]"},
		{"older than that", "", "0.38.2 1", false, "the oldest engine is 0.39"},
		{"newer upkeep", "", "4.0.0 5 *15.0.0 1", false, "[4]"},
		{"older upkeep", "", "15.0.0 5 *4.0.0 1", false, "Lance 4 and 15 both"},
		{"one write from a notebook", "", "8.0.0 5 15.0.0 1", false, "set oldest_client: 15"},
		{"an upgrade a week ago", "", "8.0.0 170 15.0.0 1", false, "[15]"},
		{"an upgrade that is vouched for", "oldest_client: 15", "8.0.0 5 15.0.0 1", false, "[15]"},
		{"a writer that contradicts it", "oldest_client: 15", "8.0.0 5 15.0.0 3 8.0.0 2 15.0.0 1", false, "upgrade the writer on 8"},
		{"only that writer", "oldest_client: 15", "8.0.0 5", false, "[8]"},
		{"an old table that is vouched for", "oldest_client: 15", "0.21.0 9000", false, "[15]"},
		{"an older reader", "oldest_client: 8", "15.0.0 1", false, "raise oldest_client"},
		{"a reader before 0.39", `oldest_client: "0.25"`, "0.39.0 1", false, "Lance 0.25 uses"},
		{"a rolling upgrade", "", "10.0.0 5 11.0.0 1", false, "[10]"},
		{"one across the new stemmer", "", "10.0.0 5 11.0.0 1", true, "index text differently"},
		{"a release with a stand-in", "", "13.0.0 1", false, "[13 15]"},
		{"that release, with deferred remaps", "oldest_client: 13", "13.0.0 1", true, "[15]"},
		{"that release beside its stand-in", "oldest_client: 13", "15.0.0 1", true, "[15]"},
		{"a release after the newest", "", "15.0.0 5 16.0.0 1", false, "[15]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := plan.Input{Table: &table.Snapshot{}, History: &plan.History{}, Settings: &rulesOf(t, c.policy).Settings, Now: noon}
			if c.text {
				in.Table.Indices = []table.Index{{Type: lance.FullText}}
			}
			in.History.Resurveys()
			words := strings.Fields(c.commits)
			for i := 0; i < len(words); i += 2 {
				release, upkeep := strings.CutPrefix(words[i], "*")
				age, _ := time.ParseDuration(words[i+1] + "h")
				commit := &table.Commit{Writer: lance.Release(release), Change: table.Change{Upkeep: upkeep}}
				in.History.Note(table.Version{Number: uint64(i + 1), Time: noon.Add(-age)}, commit)
			}
			audience := in.Audience("")
			if got := fmt.Sprint(audience.Engines, audience.Misfit); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
