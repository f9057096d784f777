package updater

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfbump/tfbump/scm"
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
	if v.opts.DryRun {
		return "", nil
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
