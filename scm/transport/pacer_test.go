package transport_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfbump/tfbump/scm/transport"
)

func TestPacerSpacesWritesUntilTheBudgetIsSpent(t *testing.T) {
	for _, shards := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			pacer := &transport.Pacer{Shards: shards, Budgets: []transport.Budget{{Writes: 1, Per: time.Second}, {Writes: 500, Per: time.Hour}}}
			start := time.Now()
			var all sync.WaitGroup
			for range 500 / shards {
				all.Go(func() {
					if err := pacer.Wait(t.Context()); err != nil {
						t.Error(err)
					}
				})
			}
			if all.Wait(); time.Since(start) != time.Duration(500-shards)*time.Second {
				t.Errorf("one of %d shards took %s", shards, time.Since(start))
			}
			quota, ok := errors.AsType[*transport.QuotaError](pacer.Wait(t.Context()))
			if !ok || !quota.Until.Equal(start.Add(time.Hour)) {
				t.Fatalf("past the budget: %v", quota)
			}
			time.Sleep(time.Until(quota.Until))
			if err := pacer.Wait(t.Context()); err != nil {
				t.Errorf("an hour on: %v", err)
			}
		})
	}
}
