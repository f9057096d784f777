package updater

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/reconcile"
)

// automerge merges at most one pull request: the others were checked against a
// base that then no longer exists.
func (v *visit) automerge(ctx context.Context) {
	for _, j := range v.pending((*reconcile.Step).Automerges) {
		var obstacle string
		obstacle, j.err = v.merge(ctx, j)
		v.spent(j.err)
		if obstacle == "" {
			j.merged = j.err == nil
			return // After a failure too, as the merge may have happened.
		}
		j.Reason = "not merged: " + obstacle
	}
}

// merge merges a pull request, or says what stands in the way.
func (v *visit) merge(ctx context.Context, j *job) (obstacle string, err error) {
	if obstacle = j.Unmergeable(); obstacle != "" {
		return obstacle, nil
	}
	if err := v.halted(); err != nil {
		return "", err
	}
	checks, err := v.forge.Checks(ctx, v.repo, j.Pull.Pull)
	if err != nil {
		return "", fmt.Errorf("cannot read its checks: %w", err)
	}
	if obstacle = reconcile.Unchecked(checks); obstacle != "" {
		return obstacle, nil
	}
	merged, err := v.merged(ctx, j.Branch)
	if err != nil {
		return "", err
	}
	if j.Reverted(merged) {
		return "it was merged before, and reverted", nil
	}
	// Anyone who can edit the marker can change its verdict.
	verdict, err := v.describe(ctx, j, v.describer.Review(ctx, j.Offer.Update))
	if err != nil {
		return "", err
	}
	if obstacle = verdict.Unmergeable(); obstacle != "" {
		return obstacle, nil
	}
	if v.opts.DryRun {
		return "", nil
	}

	if own, err := v.onlyOurEdits(ctx, j); err != nil {
		return "", err
	} else if !own {
		return "its head is not just tfbump's edits on a commit of the base branch", nil
	}

	now, err := v.relist(ctx)
	if err != nil {
		return "", err
	}
	if v.moved(now) || !v.state.Recheck(j.Step, now) || j.Unmergeable() != "" {
		return "", errChanged
	}
	if err := v.forge.Merge(ctx, v.repo, j.Pull.Pull); errors.Is(err, scm.ErrNotMergeable) {
		return scm.ErrNotMergeable.Error(), nil
	} else if err != nil {
		return "", err
	}
	// If this fails, the next run finds a stray branch.
	v.moveBranches(ctx, []*job{{Step: &reconcile.Step{Action: reconcile.Delete, Branch: j.Branch, Expect: j.Expect}}})
	return "", nil
}

// maxBehind is how many commits the base branch may have gained since a pull
// request was built, if that is to be merged.
const maxBehind = 2000

// onlyOurEdits makes the head's content again. Whoever can push can write a
// marker and a trailer, and must not get their own commit merged with our rights.
func (v *visit) onlyOurEdits(ctx context.Context, j *job) (bool, error) {
	if err := v.renderJob(ctx, j); err != nil {
		return false, err
	}
	local, err := v.clone.open(ctx)
	if err != nil {
		return false, err
	}
	head, err := local.Log(ctx, j.Expect, 1)
	if err != nil || len(head[0].Parents) != 1 {
		return false, err
	}
	parent := head[0].Parents[0]
	for _, depth := range []int{1, 50, maxBehind + 1} {
		base, err := local.Log(ctx, j.Base.Head, depth)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(base, func(c git.Commit) bool { return c.ID == parent }) {
			tree, err := local.WriteTree(ctx, git.Draft{Parent: parent, Files: j.files})
			return tree == head[0].Tree, err
		}
	}
	return false, nil
}
