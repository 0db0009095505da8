package pass

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan/tuning"
)

func TestALongHistoryIsNotReadAgainAfterAWritersPause(t *testing.T) {
	s3 := lancetest.S3.Start(t)
	proxy := s3.Proxy(t)
	tb := lancetest.Lance(t).Create(t, s3.URI("db/t.lance"), lancetest.Spec{Rows: 100, Indices: []string{"btree"}})
	// Only old versions name the first index directory, which makes a sweep read them all.
	tb.RebuildIndex(t, "btree_idx")
	tb.Run(t, fmt.Sprintf(`
dataset = lance.dataset(path)
for n in range(%d):
    dataset.update_metadata({"n": str(n)})`, tuning.ShortHistory), nil)
	r := newRig(t, tb, "storage_options: "+proxy.YAML()+", sweep: {empty_after: 1s, allow_short_retention: true}")
	r.ahead = time.Minute
	readsAfterPause := func() (reads int) {
		for range 3 { // the last finds the table unchanged
			r.pass()
		}
		r.Append(t, 1)
		proxy.Take()
		r.pass()
		for _, request := range proxy.Take() {
			if strings.HasPrefix(request, "GET") && strings.Contains(request, ".manifest?") {
				reads++
			}
		}
		return reads
	}
	if reads := readsAfterPause(); reads > 5 {
		t.Errorf("%d manifests were read for one commit", reads)
	}
	r.ahead = 10 * time.Minute
	if reads := readsAfterPause(); reads < tuning.ShortHistory {
		t.Errorf("only %d manifests were read, so a table that fell quiet has kept its memory", reads)
	}
}
