package cache

import (
	"context"
	"sync"
)

// Memo computes each key once and shares the result, failures included, with
// every caller. The zero value is ready, and it is safe for concurrent use.
type Memo[K comparable, V any] struct {
	mu    sync.Mutex
	calls map[K]*call[V]
}

type call[V any] struct {
	done      chan struct{}
	value     V
	err       error
	abandoned bool
}

// Do returns the result for key. A computation that ends because its own
// caller's context did, or in a panic, is left to the next caller: one
// repository's time-out must not become every repository's answer.
func (m *Memo[K, V]) Do(ctx context.Context, key K, compute func() (V, error)) (V, error) {
	for {
		m.mu.Lock()
		c, running := m.calls[key]
		if !running {
			if m.calls == nil {
				m.calls = map[K]*call[V]{}
			}
			c = &call[V]{done: make(chan struct{}), abandoned: true}
			m.calls[key] = c
		}
		m.mu.Unlock()
		if !running {
			m.run(ctx, key, c, compute)
			return c.value, c.err
		}
		select {
		case <-c.done:
			if !c.abandoned {
				return c.value, c.err
			}
		case <-ctx.Done():
			var zero V
			return zero, context.Cause(ctx)
		}
	}
}

func (m *Memo[K, V]) run(ctx context.Context, key K, c *call[V], compute func() (V, error)) {
	defer func() {
		if c.abandoned {
			m.mu.Lock()
			delete(m.calls, key)
			m.mu.Unlock()
		}
		close(c.done)
	}()
	c.value, c.err = compute()
	c.abandoned = c.err != nil && ctx.Err() != nil
}
