package updater

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/reconcile"
)

// job is a step being carried out.
type job struct {
	*reconcile.Step
	files       map[string][]byte
	review      *describe.Review
	description *reconcile.Description

	url      string // of the pull request that it opened
	pushed   bool   // its branch
	deleted  bool   // its branch
	merged   bool
	warnings []string
	err      error // once set, nothing more is done for the job
}

// pending returns the jobs that have not failed and whose steps match.
func (v *visit) pending(match func(*reconcile.Step) bool) []*job {
	var jobs []*job
	for _, j := range v.jobs {
		if j.err == nil && match(j.Step) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// prepare renders and describes as far as the step needs it.
func (v *visit) prepare(ctx context.Context, j *job) error {
	shown := v.opts.DryRun && v.opts.Bodies && j.Offer != nil
	if !shown && !j.Pushes() && !j.Describes() {
		return nil
	}
	if err := v.halted(); err != nil {
		return err
	}
	if j.Pushes() && !v.opts.DryRun {
		if err := v.renderJob(ctx, j); err != nil {
			return err
		}
	}
	if !shown && !j.Describes() {
		return nil
	}
	j.review = v.describer.Review(ctx, j.Offer.Update)
	if v.opts.DryRun && !shown {
		return nil
	}
	var err error
	if j.description, err = v.describe(ctx, j, j.review); err != nil {
		return err
	}
	if j.Action == reconcile.Rewrite && !v.opts.DryRun {
		if _, needed := v.state.Refresh(j.Step, j.description); !needed {
			j.Action = reconcile.Unchanged
		}
	}
	return context.Cause(ctx)
}

func (v *visit) describe(ctx context.Context, j *job, review *describe.Review) (*reconcile.Description, error) {
	traits := v.forge.Traits()
	audience := describe.Audience{Forge: traits.Type, Public: v.repo.Public}
	if traits.BodyLimit > 0 {
		if audience.Limit = traits.BodyLimit - v.state.Overhead(j.Step); audience.Limit <= 0 {
			return nil, errors.New("it moves more dependencies than a description can record; make the group smaller")
		}
	}
	d := v.describer.Describe(ctx, j.Offer.Update, review, audience)
	return &reconcile.Description{Text: d.Body, Draft: review.Draft, Breaking: d.Breaking, Retry: d.Retry || review.Retry}, nil
}

func (v *visit) renderJob(ctx context.Context, j *job) error {
	tree, err := v.clone.tree(ctx, j.Base.Head)
	if err != nil {
		return err
	}
	if err := tree.Prefetch(j.Offer.Files); err != nil {
		return err
	}
	j.files, err = v.render(ctx, tree, j.Offer.Update)
	if err != nil {
		// An upstream's rate limit fails this update, and is no reason to halt the run.
		return errors.New(err.Error())
	}
	return nil
}

// outcome is what users are told of an action that went well.
func outcome(action reconcile.Action) Action {
	switch action {
	case reconcile.Open:
		return Created
	case reconcile.Rebuild, reconcile.Rewrite:
		return Refreshed
	case reconcile.Keep, reconcile.Freeze:
		return Kept
	case reconcile.Withdraw:
		return Closed
	case reconcile.Defer:
		return Deferred
	}
	return Unchanged
}

// report adds a job's outcome to the result.
func (v *visit) report(result *Result, b *baseBranch, j *job) {
	update := Update{Edits: []Edit{}}
	if j.Offer != nil {
		update = newUpdate(j.Offer.Update, b.Policy, j.review)
	}
	update.Action, update.Reason, update.Branch, update.URL = outcome(j.Action), j.Reason, j.Branch, j.url
	if pull := j.Pull; pull != nil {
		update.URL = pull.URL
		if j.review == nil {
			update.Draft, update.Breaking = pull.Draft, update.Breaking || pull.Marker.Breaking
		}
		if j.Offer == nil {
			update.Name, update.Kind, update.Title = cmp.Or(pull.Marker.Name, j.Branch), pull.Marker.Kind, pull.Title
			if len(pull.Marker.Moves) > 0 {
				update.To = pull.Marker.Moves[0].Version
			}
		}
	}
	if d := j.description; d != nil {
		update.Body, update.Breaking = d.Text, d.Breaking
	}
	for _, warning := range j.warnings {
		result.Hints = append(result.Hints, transport.Mask(update.URL+": "+warning))
	}

	switch err := j.err; {
	case j.merged:
		update.Action = Merged
	case err == nil:
	case errors.Is(err, git.ErrStale):
		update.Action, update.Reason = Deferred, errChanged.Error()
	case v.spent(err) || errors.Is(err, errChanged) || errors.Is(err, errWaiting):
		update.Action, update.Reason = Deferred, err.Error()
	default:
		update.Action, update.Reason = Failed, transport.Mask(err.Error())
		v.record(result, fmt.Errorf("%s: %w", cmp.Or(update.Name, j.Branch), err))
	}
	if j.err == nil && (j.Writes() || j.merged) && !v.opts.DryRun {
		v.Log.Info(string(j.Action), "repository", v.repo.Name, "branch", j.Branch, "url", update.URL, "merged", j.merged)
	}
	if j.Action != reconcile.Delete {
		result.Updates = append(result.Updates, update)
	}
}
