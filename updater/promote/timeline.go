package promote

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/plan"
)

// MaxCommits bounds how far back history is read. What was there before that
// counts from then, which can only make a release wait longer.
const MaxCommits = 5000

// timeline is what one environment of a branch has had of one dependency,
// newest first. It is read back only as far as questions need.
type timeline struct {
	*Promoter
	timelineKey
	cacheKey string

	mu   sync.Mutex
	past past
}

type timelineKey struct {
	branch      Branch
	environment string
	dep         source.Dep
}

// past is the part of a timeline that has been read.
type past struct {
	Periods []period
	Oldest  string // the oldest commit read, where the last period may go on from
	Commits int
	Ended   bool
}

// period lasts from Since until the one before it in the list begins.
type period struct {
	Since    time.Time
	Holdings []plan.Holding
}

func (p *Promoter) newTimeline(u user, environment string, dep source.Dep) *timeline {
	t := &timeline{Promoter: p, timelineKey: timelineKey{u.Branch, environment, dep}}
	// The holdings stand for the policy, which decides what is in the environment.
	t.cacheKey = fmt.Sprint(p.Cache.Build(), u.Head(), environment, dep, u.holdings)
	var ok bool
	if t.past, ok = cache.Get[past](p.Cache, "timeline", t.cacheKey); !ok {
		t.past = past{Periods: []period{{Since: p.Now, Holdings: u.holdings}}, Oldest: u.Head()}
	}
	return t
}

// deepen reads another page of history, each larger than the one before.
func (t *timeline) deepen(ctx context.Context) error {
	limit := min(max(t.past.Commits, 16), 512)
	log, err := t.branch.Log(ctx, t.past.Oldest, limit)
	if err != nil {
		return err
	}
	periods := slices.Clone(t.past.Periods)
	for i, commit := range log {
		last := &periods[len(periods)-1]
		if i > 0 {
			var paths []string
			for _, h := range last.Holdings {
				paths = append(paths, h.Paths...)
			}
			differs, err := t.branch.Differs(ctx, log[i-1].ID, commit.ID, paths)
			if err != nil {
				return err
			}
			if differs {
				env, err := t.branch.Survey(ctx, commit.ID, t.environment)
				if err != nil {
					return err
				}
				periods = append(periods, period{Since: last.Since, Holdings: env.Holdings[t.dep]})
				last = &periods[len(periods)-1]
			}
		}
		if len(last.Holdings) == 0 {
			break // Before the environment had the dependency, nothing counts.
		}
		if commit.Time.Before(last.Since) {
			last.Since = commit.Time
		}
	}
	commits := t.past.Commits + len(log) - 1
	t.past = past{
		Periods: periods, Oldest: log[len(log)-1].ID, Commits: commits,
		Ended: len(log) < limit || commits >= MaxCommits || len(periods[len(periods)-1].Holdings) == 0,
	}
	// A commit dated in the future leaves Since at this run's clock, which must not be kept.
	if periods[0].Since.Before(t.Now) {
		cache.Put(t.Cache, "timeline", t.cacheKey, t.past)
	}
	return nil
}
