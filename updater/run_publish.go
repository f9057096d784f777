package updater

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/reconcile"
)

var errWaiting = errors.New("another pull request must be closed first")

func doing(actions ...reconcile.Action) func(*reconcile.Step) bool {
	return func(s *reconcile.Step) bool { return slices.Contains(actions, s.Action) }
}

// publish makes the writes, in an order that may be cut off anywhere. If a base
// branch has moved since the plan, it removes nothing.
func (v *visit) publish(ctx context.Context, moved bool) {
	if moved {
		for _, j := range v.pending(doing(reconcile.Withdraw, reconcile.Delete)) {
			j.err = errChanged
		}
	}

	// Deleting a branch closes its pull request, so the mark comes first. Unlike
	// closing, deleting fails if someone has pushed meanwhile.
	v.write(ctx, v.pending(func(s *reconcile.Step) bool { return s.Action == reconcile.Withdraw && s.Removes() }), func(j *job) error {
		if j.Pull.Marker.Withdrawn {
			return nil
		}
		return ignoreClosed(v.forge.Edit(ctx, v.repo, j.Pull.Pull, j.Notice()))
	})
	v.holdWaiting()
	v.moveBranches(ctx, v.pending(func(s *reconcile.Step) bool { return s.Pushes() || s.Removes() }))
	v.write(ctx, v.pending(doing(reconcile.Withdraw)), func(j *job) error {
		edit := j.Notice()
		edit.Close, edit.Deleted = true, j.deleted
		return v.forge.Edit(ctx, v.repo, j.Pull.Pull, edit)
	})
	v.holdWaiting()

	v.write(ctx, v.pending(doing(reconcile.Rebuild, reconcile.Rewrite, reconcile.Freeze)), func(j *job) error {
		if j.Action == reconcile.Freeze {
			return v.edit(ctx, j, j.Notice())
		}
		edit, _ := v.state.Refresh(j.Step, j.description)
		return v.edit(ctx, j, edit)
	})
	v.write(ctx, v.pending(doing(reconcile.Open)), func(j *job) error {
		pull, warnings, err := v.forge.Open(ctx, v.repo, v.state.Proposal(j.Step, j.description))
		j.url, j.warnings = pull.URL, warnings
		if errors.Is(err, scm.ErrClosedMeanwhile) {
			opened := reconcile.Read([]scm.Pull{pull})[0]
			opened.Body = pull.Body
			return v.restoreWithdrawal(ctx, &opened)
		}
		return err
	})
}

// edit changes an open pull request.
func (v *visit) edit(ctx context.Context, j *job, edit scm.Edit) error {
	err := v.forge.Edit(ctx, v.repo, j.Pull.Pull, edit)
	if refused, ok := errors.AsType[scm.Warnings](err); ok {
		j.warnings = append(j.warnings, refused...)
		return nil
	}
	if errors.Is(err, scm.ErrClosedMeanwhile) {
		return v.restoreWithdrawal(ctx, j.Pull)
	}
	return err
}

// restoreWithdrawal is for a pull request that was closed as its text was
// written. If its branch is gone, another run withdrew it, and the mark is put back.
func (v *visit) restoreWithdrawal(ctx context.Context, pull *reconcile.Pull) error {
	now, err := v.relist(ctx)
	if err == nil && now.Branches[pull.Branch] == "" {
		withdrawal := reconcile.Step{Action: reconcile.Withdraw, Reason: "the update is no longer offered", Pull: pull, Branch: pull.Branch}
		edit := withdrawal.Notice()
		edit.Close, edit.Deleted = true, true
		err = v.forge.Edit(ctx, v.repo, pull.Pull, edit)
	}
	return cmp.Or(err, errChanged)
}

// ignoreClosed is for an edit that is right for a closed pull request too.
func ignoreClosed(err error) error {
	if errors.Is(err, scm.ErrClosedMeanwhile) {
		return nil
	}
	return err
}

// write makes one write for each job, until the run halts. A stop lets a branch
// that is pushed get its pull request, or its new text: the two are one change.
func (v *visit) write(ctx context.Context, jobs []*job, do func(*job) error) {
	for _, j := range jobs {
		if j.err = v.halted(); j.err == nil || errors.Is(j.err, errStopped) && j.pushed {
			j.err = explain(ctx, do(j))
			v.spent(j.err)
		}
	}
}

// holdWaiting keeps a failed withdrawal from leaving a duplicate, or too many open.
func (v *visit) holdWaiting() {
	if slices.ContainsFunc(v.jobs, func(j *job) bool { return j.Action == reconcile.Withdraw && j.err != nil }) {
		for _, j := range v.pending(func(s *reconcile.Step) bool { return s.Action == reconcile.Open && s.Waits }) {
			j.err = errWaiting
		}
	}
}

// moveBranches pushes and deletes the jobs' branches together.
func (v *visit) moveBranches(ctx context.Context, jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	local, err := v.clone.open(ctx)
	if err = errors.Join(err, v.halted()); err != nil {
		for _, j := range jobs {
			j.err = err
		}
		return
	}
	how := v.Config.Commit
	changes := make([]scm.Change, len(jobs))
	for i, j := range jobs {
		changes[i] = scm.Change{Branch: j.Branch, Expect: j.Expect}
		if j.Pushes() {
			changes[i].Commit = &git.Draft{
				Parent: j.Base.Head, Files: j.files, Message: reconcile.Message(j.Offer, j.Base.Head, how),
				Author: git.Person{Name: how.AuthorName, Email: how.AuthorEmail}, Time: v.Now(), SigningKey: how.SigningKey,
			}
		}
	}
	for i, published := range v.forge.Publish(ctx, v.repo, local, changes) {
		j := jobs[i]
		j.Head, j.files, j.pushed = published.Head, nil, j.Pushes()
		v.spent(published.Err)
		// A rule against deleting branches must not keep pull requests open.
		if j.Action == reconcile.Withdraw && errors.Is(published.Err, transport.ErrDenied) {
			j.warnings = append(j.warnings, published.Err.Error())
		} else {
			j.err, j.deleted = explain(ctx, published.Err), j.Removes()
		}
	}
}
