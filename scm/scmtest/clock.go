package scmtest

import (
	"context"
	"sync/atomic"
	"time"
)

// Clock starts at the present and moves only when told to, or slept on.
type Clock struct {
	start   time.Time
	elapsed atomic.Int64
}

// NewClock returns a clock.
func NewClock() *Clock { return &Clock{start: time.Now().Truncate(time.Second)} }

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return c.start.Add(time.Duration(c.elapsed.Load())) }

// Advance moves the clock on.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(max(d, 0))) }

// Sleep advances the clock and returns at once.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	c.Advance(d)
	return context.Cause(ctx)
}
