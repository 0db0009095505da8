package pass

import (
	"context"
	"time"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
)

// adviceLifetime bounds how often every manifest is read for the advice.
const adviceLifetime = 10 * time.Minute

// advice is how to get the space that a table lacks.
type advice struct {
	text    string
	expires time.Time
}

func (p *pass) volume() *plan.Volume {
	free := p.free
	if free == nil {
		free = store.Free
	}
	bytes, inodes := free(p.reader.Store())
	return &plan.Volume{Bytes: bytes, Inodes: inodes, MinFree: p.Config.MinFree}
}

// adviseOnRoom names the keep that would free some bytes.
func (p *pass) adviseOnRoom(ctx context.Context, in plan.Input, bytes int64) string {
	if p.advice.expires.After(in.Now) {
		return p.advice.text
	}
	text := plan.RoomAdvice(in, bytes, func(firstKept uint64) int64 {
		use, err := p.reader.DiskUse(ctx, p.snap, firstKept)
		if err != nil {
			return 0
		}
		return use.OldVersions
	})
	*p.advice = advice{text, in.Now.Add(adviceLifetime)}
	return text
}
