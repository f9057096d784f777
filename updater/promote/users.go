package promote

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/plan"
)

// users is who has which dependency in one environment now.
type users struct {
	byDep map[source.Dep][]user
	// unknown is why there may be more, if there may.
	unknown error

	timelines cache.Memo[timelineKey, *timeline]
}

// none reports that the environment is known to have no pins here.
func (u *users) none() bool { return len(u.byDep) == 0 && u.unknown == nil }

type user struct {
	Branch
	holdings []plan.Holding
}

func findUsers(ctx context.Context, branches []Branch, environment string) *users {
	surveys, errs := make([]plan.Environment, len(branches)), make([]error, len(branches))
	var group errgroup.Group
	group.SetLimit(8)
	for i, b := range branches {
		group.Go(func() error {
			// One repository's panic must not take the others' runs down.
			defer func() {
				if cause := recover(); cause != nil {
					errs[i] = fmt.Errorf("a bug in tfbump: %v", cause)
				}
			}()
			surveys[i], errs[i] = b.Survey(ctx, b.Head(), environment)
			return nil
		})
	}
	_ = group.Wait() // Failures are in errs.

	found := &users{byDep: map[source.Dep][]user{}}
	for i, b := range branches {
		if errs[i] != nil {
			found.unknown = fmt.Errorf("%s: %w", b.Name(), errs[i])
		} else if broken := surveys[i].Broken; broken != "" {
			found.unknown = fmt.Errorf("%s of %s does not parse", broken, b.Name())
		}
		for dep, holdings := range surveys[i].Holdings {
			found.byDep[dep] = append(found.byDep[dep], user{b, holdings})
		}
	}
	return found
}
