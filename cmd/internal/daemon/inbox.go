package daemon

import (
	"sync"
	"time"

	"github.com/tfbump/tfbump/scm/webhook"
)

const (
	// burst is how long the first delivery waits for those that follow it: one
	// merge or release sends several.
	burst = time.Second
	// maxLetters bounds the inbox. Past it, one run over everything stands for all.
	maxLetters = 10_000
)

// letter is a delivery that waits for its run.
type letter struct {
	webhook.Event
	round int // how often it has been run before, for a registry that lags behind its tag
}

// inbox coalesces deliveries, those that arrive during a run too.
type inbox struct {
	arrived chan struct{}

	mu         sync.Mutex
	due        map[letter]time.Time
	overflowed bool
}

func newInbox() *inbox {
	return &inbox{arrived: make(chan struct{}, 1), due: map[letter]time.Time{}}
}

func (b *inbox) add(l letter, wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch _, waiting := b.due[l]; {
	case waiting:
	case len(b.due) < maxLetters:
		b.due[l] = time.Now().Add(wait)
		signal(b.arrived)
	default:
		b.overflowed = true
	}
}

// first says when a letter is next due.
func (b *inbox) first() (first time.Time, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, due := range b.due {
		if !ok || due.Before(first) {
			first, ok = due, true
		}
	}
	return first, ok
}

// take removes the letters that are due, and the rest of their burst.
func (b *inbox) take() (letters []letter, overflowed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l, due := range b.due {
		if time.Until(due) <= burst {
			letters = append(letters, l)
			delete(b.due, l)
		}
	}
	overflowed, b.overflowed = b.overflowed, false
	return letters, overflowed
}
