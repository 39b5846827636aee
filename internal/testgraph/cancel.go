package testgraph

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

// Cancel reports, as "ms-to-stop", the longest that call runs on after its context is
// cancelled. It tries moments spread over the call's first three seconds, and logs
// where a call still was 100 ms after the cancel.
func Cancel(b *testing.B, call func(ctx context.Context)) {
	b.Helper()
	const moments, longest, promise = 8, 3 * time.Second, 100 * time.Millisecond
	var worst time.Duration
	var stacks atomic.Pointer[string]
	try := func(after time.Duration) time.Duration {
		// Not a deadline, which would also lift the limit on effort.
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		start := time.Now()
		defer time.AfterFunc(after, cancel).Stop()
		defer time.AfterFunc(after+promise, func() {
			buf := make([]byte, 1<<13)
			stacks.Store(new(string(buf[:runtime.Stack(buf, true)])))
		}).Stop()
		call(ctx)
		took := time.Since(start)
		worst = max(worst, took-after)
		return took
	}
	whole := min(try(longest), longest)
	// Squared, because set-up comes first and is short beside the rest.
	for i := range time.Duration(moments) {
		try(whole * i * i / (moments * moments))
	}
	if late := stacks.Load(); late != nil {
		b.Log(*late)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worst.Seconds()*1e3, "ms-to-stop")
}

// EachCancel runs call with a context that is cancelled at its first look at it, then
// at later and later looks, until call finishes first. It fails if a goroutine
// outlives a call.
func EachCancel(t *testing.T, call func(ctx context.Context)) {
	t.Helper()
	before := runtime.NumGoroutine()
	for looks := int64(0); ; looks += 1 + looks/4 {
		inner, cancel := context.WithCancel(context.Background())
		ctx := &countdown{Context: inner, cancel: cancel}
		ctx.left.Store(looks)
		call(ctx)
		finished := inner.Err() == nil
		cancel()
		for wait := 0; runtime.NumGoroutine() > before; wait++ {
			if wait == 5000 {
				t.Fatalf("a goroutine outlived a call cancelled after %d looks", looks)
			}
			time.Sleep(time.Millisecond)
		}
		if finished {
			return
		}
	}
}

type countdown struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}
