package updater

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/plan"
	"github.com/tfbump/tfbump/updater/reconcile"
)

// visit is one attempt at a repository.
type visit struct {
	*run
	repo  *scm.Repo
	clone *clone
	state *reconcile.State
	bases []*baseBranch
	// policy is the first readable base's. It sets what belongs to the whole repository.
	policy *config.Policy
	jobs   []*job
}

// baseBranch is a base branch with what is known of it.
type baseBranch struct {
	reconcile.Base
	*snapshot
	err error
}

// attempts bounds how often a repository is planned in one run while its base
// branches keep moving.
const attempts = 3

// tend brings one repository's pull requests in line with its plans.
func (r *run) tend(ctx context.Context, repo *scm.Repo) ([]*Result, error) {
	local := r.newClone(r.forge, repo)
	defer local.close()
	reads, stop := r.untilStopped(ctx)
	defer stop()
	heads := repo.Heads
	for attempt := 1; ; attempt++ {
		v := &visit{run: r, repo: repo, clone: local}
		if err := v.decide(reads, heads); err != nil {
			return nil, explain(reads, err)
		}
		v.each(v.jobs, func(j *job) error { return explain(reads, v.prepare(reads, j)) })
		if !r.opts.DryRun {
			// Only the heads are taken from the later listing. A pull request that
			// changed since the first may be a newer run's, with releases unknown to us.
			if heads = v.recheck(reads); heads != nil && attempt < attempts {
				continue
			}
			v.publish(ctx, heads != nil)
		}
		v.automerge(ctx)
		results := v.results()
		v.keepDashboard(ctx, results)
		return results, nil
	}
}

// decide loads and plans each base branch, and makes the jobs.
func (v *visit) decide(ctx context.Context, heads map[string]string) error {
	wanted := v.Config.BaseBranches
	if len(wanted) == 0 {
		wanted = []string{v.repo.DefaultBranch}
	}
	var names []string
	for _, name := range wanted {
		if heads[name] == "" || slices.Contains(names, name) {
			continue // Not every repository of a fleet has every base branch.
		}
		b := &baseBranch{Base: reconcile.Base{Name: name, Head: heads[name]}}
		b.snapshot, b.err = v.clone.load(ctx, b.Head)
		if b.err = explain(ctx, b.err); b.err == nil && v.policy == nil {
			v.policy = b.Policy
		}
		names, v.bases = append(names, name), append(v.bases, b)
	}
	if v.policy == nil {
		return nil
	}
	v.state = reconcile.NewState(v.repo, names)
	if err := v.clone.judge(ctx, v.state, v.policy.IgnoredAuthors); err != nil {
		return err
	}

	// The remembered history serves only to find that there is nothing to write.
	key := fmt.Sprint(v.repo.CloneURL, v.repo.ID, heads, v.Cache.Build())
	past, known := cache.Get[remembered](v.Cache, "history", key)
	loose := v.state.Loose()
	known = known && v.Now().Sub(past.Asked) < historyLife && !slices.ContainsFunc(loose, func(branch string) bool {
		_, asked := past.History.Merged[branch]
		return !asked || past.Tips[branch] != v.repo.Branches[branch]
	})
	if known {
		v.state.History = past.History
	}
	steps, err := v.plan(ctx, nil)
	if err != nil {
		return err
	}
	matters := len(loose) > 0 || v.policy.Dashboard || slices.ContainsFunc(steps, func(s *reconcile.Step) bool { return s.Pull == nil })
	if matters && !known || slices.ContainsFunc(steps, (*reconcile.Step).Writes) {
		assumed := map[string][]plan.Pull{}
		for _, name := range names {
			assumed[name] = v.state.Declined(name)
		}
		if err := v.askHistory(ctx, loose); err != nil {
			return err
		}
		cache.Put(v.Cache, "history", key, remembered{v.state.History, v.repo.Branches, v.Now()})
		if steps, err = v.plan(ctx, assumed); err != nil {
			return err
		}
	}
	for _, step := range steps {
		v.jobs = append(v.jobs, &job{Step: step})
	}
	return nil
}

// remembered is a history as it was while the base branches had certain heads.
// A new decline shows as an update with no pull request, and a reopening shows
// in the listing, so it hides nothing but what another run did to both.
type remembered struct {
	History reconcile.History
	Tips    map[string]string
	Asked   time.Time
}

const historyLife = 24 * time.Hour

func (v *visit) askHistory(ctx context.Context, loose []string) error {
	if err := v.halted(); err != nil {
		return err
	}
	closed, err := v.forge.Closed(ctx, v.repo)
	if err != nil {
		return fmt.Errorf("cannot list the closed pull requests: %w", err)
	}
	v.state.History = reconcile.History{Closed: reconcile.Read(closed), Merged: map[string][]reconcile.Pull{}}
	for _, branch := range loose {
		if v.state.History.Merged[branch], err = v.merged(ctx, branch); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) merged(ctx context.Context, branch string) ([]reconcile.Pull, error) {
	pulls, err := v.forge.Merged(ctx, v.repo, branch)
	if err != nil {
		return nil, fmt.Errorf("cannot list the merged pull requests of %s: %w", branch, err)
	}
	return reconcile.Read(pulls), nil
}

// plan plans the bases, except those already planned with the present declines.
func (v *visit) plan(ctx context.Context, assumed map[string][]plan.Pull) ([]*reconcile.Step, error) {
	var planned []*reconcile.Base
	for _, b := range v.bases {
		if b.err != nil {
			continue
		}
		planned = append(planned, &b.Base)
		declined := v.state.Declined(b.Name)
		if b.Plan != nil && reflect.DeepEqual(declined, assumed[b.Name]) {
			continue
		}
		p, err := plan.Make(ctx, plan.Input{
			Repository: v.repo.Name, Scan: b.Scan, Policy: b.Policy, Facts: v.facts, Now: v.Now(),
			Open: v.state.Open(b.Name), Declined: declined, Only: v.opts.Only,
			Gate: v.promoter.Gate(&history{clone: v.clone, head: b.Head, policy: b.Policy}),
		})
		if err != nil {
			return nil, err
		}
		b.Plan, b.Offers = p, nil
		for i := range p.Updates {
			update := &p.Updates[i]
			b.Offers = append(b.Offers, reconcile.NewOffer(v.repo, update, describe.Title(update, b.Policy), b.Scan.Digests))
		}
	}
	return v.state.Decide(planned, v.limits(v.policy.MaxOpenPRs)), nil
}

// errChanged puts a write off to the next run, which will see what happened.
var errChanged = errors.New("someone, or another run, changed it meanwhile")

// relist returns the repository as it is now.
func (v *visit) relist(ctx context.Context) (*scm.Repo, error) {
	if err := v.halted(); err != nil {
		return nil, err
	}
	repos, err := v.forge.List(ctx, scm.Selection{Patterns: []string{v.repo.Name}, Bases: v.Config.BaseBranches})
	switch {
	case err != nil:
		return nil, err
	case len(repos) != 1 || repos[0].Err == nil && (repos[0].ID != v.repo.ID || repos[0].Skip != ""):
		return nil, errChanged
	}
	return repos[0], repos[0].Err
}

// recheck looks at the repository again before anything is written, since the
// listing may be an hour old by now. It stops the jobs that were overtaken, and
// returns the new heads if a base branch has moved.
func (v *visit) recheck(ctx context.Context) (moved map[string]string) {
	writes := v.pending((*reconcile.Step).Writes)
	if len(writes) == 0 {
		return nil
	}
	now, err := v.relist(ctx)
	for _, j := range writes {
		if j.err = explain(ctx, err); err == nil && !v.state.Recheck(j.Step, now) {
			j.err = errChanged
		}
	}
	if err == nil && v.moved(now) {
		return now.Heads
	}
	return nil
}

func (v *visit) moved(now *scm.Repo) bool {
	return slices.ContainsFunc(v.bases, func(b *baseBranch) bool { return now.Heads[b.Name] != b.Head })
}

// results reports on each base branch, and on the repository if it has none.
func (v *visit) results() []*Result {
	if len(v.bases) == 0 {
		result := emptyResult(v.repo.Name, "")
		result.Skipped = append(result.Skipped, Skipped{Reason: "it has none of the base branches: " + strings.Join(v.Config.BaseBranches, ", ")})
		return []*Result{result}
	}
	var results []*Result
	for i, b := range v.bases {
		result := emptyResult(v.repo.Name, b.Name)
		if b.err != nil {
			v.recordLoad(result, b.err)
		} else {
			result = newResult(b.Plan)
			result.Repository, result.Base = v.repo.Name, b.Name
		}
		for _, j := range v.jobs {
			if j.Base == &b.Base || j.Base == nil && i == 0 {
				v.report(result, b, j)
			}
		}
		results = append(results, result)
	}
	return results
}

// recordLoad gives each fault of a repository's own config its place.
func (v *visit) recordLoad(result *Result, err error) {
	faults := config.Faults(err)
	if faults == nil {
		v.record(result, err)
	}
	for _, fault := range faults {
		v.record(result, errors.New(fault.Message))
		placed := &result.Errors[len(result.Errors)-1]
		placed.File, placed.Line = fault.File, fault.Line
	}
}
