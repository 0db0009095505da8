package engine

import (
	"time"

	"go.uber.org/zap"
)

// progressEvery spaces the log lines of a long job.
const progressEvery = 15 * time.Second

// Progress is how far a job has come.
type Progress struct {
	Table string `json:"-"`
	// Stage says what is being done, such as "building body_idx".
	Stage string `json:"stage"`
	// Done runs from 0 to 1. It stays 0 where Lance does not tell.
	Done    float64       `json:"done"`
	Elapsed time.Duration `json:"-"`
}

// Display is a log core that can show progress better than log lines would.
type Display interface {
	// Show is called several times a second while a job runs.
	Show(Progress)
	Hide(table string)
}

// meter follows one job.
type meter struct {
	Progress
	log           *zap.Logger
	display       Display
	start, logged time.Time
}

func newMeter(log *zap.Logger, uri, stage string) *meter {
	display, _ := log.Core().(Display)
	now := time.Now()
	return &meter{Progress: Progress{Table: uri, Stage: stage}, log: log, display: display, start: now, logged: now}
}

// tick takes what the worker said last, if it has said anything.
func (m *meter) tick(now time.Time, latest *Progress) {
	if m == nil {
		return
	}
	if latest != nil {
		m.Stage = latest.Stage
		m.Done = latest.Done
	}
	m.Elapsed = now.Sub(m.start)
	if m.display != nil {
		m.display.Show(m.Progress)
	} else if now.Sub(m.logged) >= progressEvery {
		m.logged = now
		m.log.Info("still working", zap.String("table", m.Table), zap.String("stage", m.Stage),
			zap.Int("percent", int(100*m.Done)), zap.Duration("elapsed", m.Elapsed.Round(time.Second)))
	}
}

func (m *meter) stop() {
	if m.display != nil {
		m.display.Hide(m.Table)
	}
}
