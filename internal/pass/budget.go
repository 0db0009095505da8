package pass

import (
	"sync"
	"time"
)

// Budget spreads what steps write over time. Lance writes as fast as it can, so
// each step runs up a debt, and the next waits until that is paid. A nil Budget sets no limit.
type Budget struct {
	mu sync.Mutex
	// rate is in bytes a second, and 0 for no limit.
	rate int64
	paid time.Time
}

// SetRate keeps the debt that there is, in bytes.
func (b *Budget) SetRate(bytesPerSecond int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	owed := max(time.Until(b.paid).Seconds(), 0) * float64(b.rate)
	b.rate = bytesPerSecond
	b.paid = time.Now().Add(b.timeFor(owed))
}

func (b *Budget) timeFor(bytes float64) time.Duration {
	const mostSeconds = 1e9 // short of an overflow
	if b.rate == 0 {
		return 0
	}
	return time.Duration(min(bytes/float64(b.rate), mostSeconds) * float64(time.Second))
}

// Wait is how long it is until another step may write.
func (b *Budget) Wait() time.Duration {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(time.Until(b.paid), 0)
}

// charge takes a step's estimate. The function that it returns puts the true figure in its place.
func (b *Budget) charge(estimate int64) (correct func(written int64)) {
	if b == nil {
		return func(int64) {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.paid = time.Now().Add(max(time.Until(b.paid), 0) + b.timeFor(float64(estimate)))
	return func(written int64) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.paid = b.paid.Add(b.timeFor(float64(written - estimate)))
	}
}
