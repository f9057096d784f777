// Package promote holds a release back from an environment until an earlier one
// has had it for a while. It reads that from first-parent history, so it needs
// no state of its own.
package promote

import (
	"context"
	"fmt"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/plan"
)

// Branch is a base branch at one commit. It is safe for concurrent use.
type Branch interface {
	Name() string // for messages
	Public() bool // anyone can read it
	Head() string
	// Survey returns what an environment, as defined at Head, had at a commit.
	Survey(ctx context.Context, commit, environment string) (plan.Environment, error)
	// Log is git.Repo.Log.
	Log(ctx context.Context, tip string, limit int) ([]git.Commit, error)
	// Differs reports whether any of the paths differs between two logged commits.
	Differs(ctx context.Context, a, b string, paths []string) (bool, error)
}

// Promoter serves one run, and is safe for concurrent use.
type Promoter struct {
	Facts plan.Facts
	Cache *cache.Store
	Now   time.Time
	// Fleet lists the base branches of all repositories. It is called at most
	// once, and is nil where only one folder can be seen.
	Fleet func(context.Context) ([]Branch, error)

	fleet cache.Memo[struct{}, []Branch]
	users cache.Memo[string, *users]
}

// Gate returns the gate for the environments of one branch, which may be nil
// for a folder with no history.
func (p *Promoter) Gate(own Branch) plan.Gate { return &gate{Promoter: p, own: own} }

type gate struct {
	*Promoter
	own   Branch
	local cache.Memo[string, *users]
}

// Wait looks for the earlier environment in the branch itself and, only if it
// has none, in the fleet.
func (g *gate) Wait(ctx context.Context, dep source.Dep, env *config.Environment, v version.Version) (string, error) {
	if g.own == nil {
		return fmt.Sprintf("%s comes after %s, and this folder has no git history to show what %[2]s has had", env.Name, env.After), nil
	}
	earlier, err := g.local.Do(ctx, env.After, func() (*users, error) { return findUsers(ctx, []Branch{g.own}, env.After), ctx.Err() })
	if err == nil && earlier.none() {
		if g.Fleet == nil {
			return fmt.Sprintf("%s comes after %s, which is not in this repository; tfbump run looks for it in the others", env.Name, env.After), nil
		}
		earlier, err = g.fleetUsers(ctx, env.After)
	}
	if err != nil {
		return "", err
	}
	if earlier.none() {
		// It may be out of the token's sight, or of a CI job's one repository.
		return fmt.Sprintf("%s comes after %s, which is in none of the repositories; list the one that has it under repositories", env.Name, env.After), nil
	}

	var best stay
	var where string
	for _, u := range earlier.byDep[dep] {
		t, err := earlier.timelines.Do(ctx, timelineKey{u.Branch, env.After, dep}, func() (*timeline, error) {
			return g.newTimeline(u, env.After, dep), nil
		})
		if err != nil {
			return "", err
		}
		s, err := t.stay(ctx, v, env.Soak)
		if err != nil {
			return "", fmt.Errorf("cannot read what %s has had in %s: %w", env.After, u.Name(), err)
		}
		if s.soaked {
			return "", nil
		}
		if where == "" || s.better(best) {
			// The reason is posted, so a public repository names no private one.
			if best, where = s, env.After; u.Branch != g.own && (u.Public() || !g.own.Public()) {
				where += " (" + u.Name() + ")"
			}
		}
	}
	switch {
	case where != "":
		return best.explain(where, env.Soak), nil
	case earlier.unknown != nil:
		return "", fmt.Errorf("cannot tell whether %s uses %s: %w", env.After, dep.Name, earlier.unknown)
	}
	return "", nil
}

func (p *Promoter) fleetUsers(ctx context.Context, environment string) (*users, error) {
	return p.users.Do(ctx, environment, func() (*users, error) {
		branches, err := p.fleet.Do(ctx, struct{}{}, func() ([]Branch, error) { return p.Fleet(ctx) })
		if err != nil {
			return nil, fmt.Errorf("cannot list the repositories to find %s: %w", environment, err)
		}
		return findUsers(ctx, branches, environment), ctx.Err()
	})
}
