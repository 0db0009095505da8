package pass

import (
	"context"
	"syscall"
	"time"

	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
)

func addFigure(run *state.Run, name string, value int64) {
	if value == 0 {
		return
	}
	if run.Figures == nil {
		run.Figures = map[string]int64{}
	}
	run.Figures[name] += value
}

// cpuSoFar is that of this whole process, so a step is also charged for the looks beside it.
func cpuSoFar() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// vanished measures what a prune removed before it was cut short, and so could not tell.
func (p *pass) vanished(ctx context.Context) (bytes int64) {
	if len(p.doomed) == 0 {
		return 0
	}
	present := map[string]bool{}
	err := store.WalkTimes(context.WithoutCancel(ctx), p.reader.Store(), func(e store.Entry, _ store.Times) { present[e.Name] = true })
	if err != nil {
		return 0
	}
	for _, file := range p.doomed {
		if !present[file.Name] {
			bytes += file.Bytes
		}
	}
	return bytes
}
