package transport

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits on the real clock, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Backoff is the pause after a failed attempt, counted from 0. It is jittered so
// that callers that failed together do not come back together.
func Backoff(attempt int) time.Duration {
	step := 200 * time.Millisecond << min(attempt, 6)
	return step + rand.N(step)
}
