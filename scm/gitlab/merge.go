package gitlab

import (
	"context"
	"net/http"
	"slices"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/tfbump/tfbump/scm"
)

// Checks counts the head's jobs and outside statuses, and then lets the merge
// request's pipeline add what they do not show: a child pipeline's failure, a
// manual job that blocks, or a pipeline on the merged result.
func (f *forge) Checks(ctx context.Context, repo *scm.Repo, pull scm.Pull) (checks scm.Checks, err error) {
	statuses, err := collect(f, func(page sdk.ListOptions) ([]*sdk.CommitStatus, *sdk.Response, error) {
		return f.api.Commits.GetCommitStatuses(repo.ID, pull.Head, &sdk.GetCommitStatusesOptions{ListOptions: page}, sdk.WithContext(ctx))
	})
	if err != nil {
		return checks, err
	}
	for _, s := range statuses {
		if tally := counter(&checks, s.Status); tally != nil && (!s.AllowFailure || tally != &checks.Failed && s.Status != "manual") {
			*tally++
		}
	}

	mr, _, err := f.api.MergeRequests.GetMergeRequest(repo.ID, pull.Number, nil, sdk.WithContext(ctx))
	if err != nil || mr.HeadPipeline == nil {
		return checks, f.explain(err)
	}
	tally := counter(&checks, mr.HeadPipeline.Status)
	if tally == nil {
		return checks, nil
	}
	if mr.HeadPipeline.SHA != pull.Head {
		tested, _, err := f.api.Commits.GetCommit(repo.ID, mr.HeadPipeline.SHA, nil, sdk.WithContext(ctx))
		if err != nil {
			return checks, f.explain(err)
		}
		if !slices.Contains(tested.ParentIDs, pull.Head) {
			tally = &checks.Pending // That was an earlier head's pipeline; this one's is yet to come.
		}
	}
	*tally = max(*tally, 1)
	return checks, nil
}

// counter returns where a job's or pipeline's status counts, or nil for nowhere.
func counter(checks *scm.Checks, status string) *int {
	switch status {
	case "skipped":
		return nil
	case "success":
		return &checks.Passed
	case "failed", "canceled", "canceling":
		return &checks.Failed
	}
	return &checks.Pending
}

func (f *forge) Merge(ctx context.Context, repo *scm.Repo, pull scm.Pull) error {
	return f.opts.MergeOnce(ctx, func() error {
		_, _, err := f.api.MergeRequests.AcceptMergeRequest(repo.ID, pull.Number, &sdk.AcceptMergeRequestOptions{SHA: &pull.Head}, sdk.WithContext(ctx))
		if err = f.explain(err); scm.Status(err) == http.StatusUnauthorized {
			// Here 401 is about the branch's protection, not about the token.
			return f.opts.Refusal(http.StatusForbidden, "the merge was refused", "a role that may merge into "+pull.Base)
		}
		return err
	}, func() (scm.Standing, error) { return f.standing(ctx, repo, pull.Number) })
}
