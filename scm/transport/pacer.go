package transport

import (
	"context"
	"sync"
	"time"
)

// Budget allows Writes in any stretch of time of length Per.
type Budget struct {
	Writes int
	Per    time.Duration
}

// Pacer spaces out writes as a forge asks. Set its fields before the first use;
// it is then safe for concurrent use. A nil Pacer never waits.
type Pacer struct {
	Host    string // for the QuotaError
	Budgets []Budget
	// Shards is how many processes share the budgets; 0 means 1.
	Shards int
	// Now and Sleep replace the clock.
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error

	mu    sync.Mutex
	turns []time.Time // given out so far, in order
}

// Wait returns when it is the caller's turn to write. If a budget is spent for
// longer than a run waits, it returns a [*QuotaError] at once.
func (p *Pacer) Wait(ctx context.Context) error {
	if p == nil {
		return nil
	}
	now, sleep := clock(p.Now, p.Sleep)
	wait, err := p.reserve(now())
	if err != nil || wait <= 0 {
		return err
	}
	return sleep(ctx, wait)
}

func (p *Pacer) reserve(now time.Time) (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	earliest := now
	if n := len(p.turns); n > 0 && p.turns[n-1].After(now) {
		earliest = p.turns[n-1]
	}
	turn, remember, shards := earliest, 0, max(p.Shards, 1)
	for _, b := range p.Budgets {
		writes, per := b.Writes/shards, b.Per
		if writes == 0 {
			writes, per = 1, b.Per*time.Duration(shards)/time.Duration(max(b.Writes, 1))
		}
		remember = max(remember, writes)
		if i := len(p.turns) - writes; i >= 0 && p.turns[i].Add(per).After(turn) {
			turn = p.turns[i].Add(per)
		}
	}
	// Standing in a queue that moves is not being out of quota.
	if turn.Sub(earliest) > MaxWait {
		return 0, &QuotaError{Host: p.Host, Until: turn}
	}
	p.turns = append(p.turns, turn)
	p.turns = p.turns[max(0, len(p.turns)-remember):]
	return turn.Sub(now), nil
}

// MaxWait is the longest that a run waits for a rate limit to lift.
const MaxWait = 2 * time.Minute

func clock(now func() time.Time, sleep func(context.Context, time.Duration) error) (func() time.Time, func(context.Context, time.Duration) error) {
	if now == nil {
		now = time.Now
	}
	if sleep == nil {
		sleep = Sleep
	}
	return now, sleep
}
