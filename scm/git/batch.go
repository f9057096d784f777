package git

import (
	"context"
	"slices"
	"sync"
)

// batches lets callers share fetches. A fetch costs several processes and
// requests whatever it brings, and releases of one module differ little, so
// what is wanted while one runs goes into the next, together.
type batches struct {
	mu    sync.Mutex
	lanes map[fetchKind]*lane
}

// fetchKind is what the objects of one fetch have in common.
type fetchKind struct {
	filter Filter
	depth  int
}

type lane struct{ running, next *batch }

type batch struct {
	ids  []string // sorted
	done chan struct{}
	ok   bool
}

func (b *batch) has(ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool {
		_, found := slices.BinarySearch(b.ids, id)
		return !found
	})
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// join returns the batch that will bring ids. If it is new, the caller must lead it.
func (bs *batches) join(kind fetchKind, ids []string) (l *lane, b *batch, lead bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if bs.lanes == nil {
		bs.lanes = map[fetchKind]*lane{}
	}
	if l = bs.lanes[kind]; l == nil {
		l = &lane{}
		bs.lanes[kind] = l
	}
	if l.running != nil && l.running.has(ids) {
		return l, l.running, false
	}
	if lead = l.next == nil; lead {
		l.next = &batch{done: make(chan struct{})}
	}
	l.next.ids = union(l.next.ids, ids)
	return l, l.next, lead
}

// lead waits for the lane to be free, closes the batch to newcomers, and fetches it.
func (bs *batches) lead(ctx context.Context, l *lane, b *batch, fetch func([]string) error) error {
	defer func() {
		bs.mu.Lock()
		defer bs.mu.Unlock()
		if l.running == b {
			l.running = nil
		} else {
			l.next = nil
		}
		close(b.done)
	}()
	bs.mu.Lock()
	before := l.running
	bs.mu.Unlock()
	if before != nil {
		if err := before.wait(ctx); err != nil {
			return err
		}
	}
	bs.mu.Lock()
	l.running, l.next = b, nil
	bs.mu.Unlock()
	err := fetch(b.ids)
	b.ok = err == nil
	return err
}

func (b *batch) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// download fetches objects of any type by ID. Depth is 0 for trees and blobs.
func (r *Repo) download(ctx context.Context, filter Filter, depth int, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	ids = union(ids, nil)
	fetch := func(ids []string) error { return r.negotiate(ctx, filter, depth, ids) }
	l, b, lead := r.batches.join(fetchKind{filter, depth}, ids)
	if lead {
		if err := r.batches.lead(ctx, l, b, fetch); err == nil || len(b.ids) == len(ids) || ctx.Err() != nil {
			return err
		}
	} else if err := b.wait(ctx); err != nil || b.ok {
		return err
	}
	// The fault may lie with another caller's object, or its time-out.
	return fetch(ids)
}
