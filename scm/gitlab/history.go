package gitlab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
)

// closedStamp changes whenever a project's closed merge requests do. The listing
// brings it, so that an idle project needs no request of its own for them.
type closedStamp struct {
	User   string
	Count  int
	Newest int64 // in Unix seconds
}

func (f *forge) noteClosed(p projectDetails, me node) {
	if p.Closed == nil {
		return
	}
	stamp := closedStamp{User: me.ID, Count: p.Closed.Count}
	if len(p.Closed.Nodes) > 0 {
		stamp.Newest = p.Closed.Nodes[0].UpdatedAt.Unix()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed[p.number()] = stamp
}

// takeStamp lets a listing vouch for one answer only.
func (f *forge) takeStamp(repo *scm.Repo) (stamp closedStamp, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	stamp, ok = f.closed[repo.ID]
	delete(f.closed, repo.ID)
	return stamp, ok
}

func (f *forge) Closed(ctx context.Context, repo *scm.Repo) ([]scm.Pull, error) {
	type record struct {
		Stamp closedStamp
		Pulls []scm.Pull
	}
	const bucket = "gitlab-closed"
	key := fmt.Sprint(f.opts.URL, " ", repo.ID, " ", f.opts.Cache.Build())
	stamp, stamped := f.takeStamp(repo)
	if stamped && stamp.Count == 0 {
		return nil, nil
	}
	if kept, ok := cache.Get[record](f.opts.Cache, bucket, key); ok && stamped && kept.Stamp == stamp {
		return kept.Pulls, nil
	}
	closed, err := f.mergeRequests(ctx, repo, "closed", "created_by_me", "")
	if err != nil {
		return nil, err
	}
	pulls, after := pullsOf(closed), time.Unix(stamp.Newest+1, 0)
	if stamped && !slices.ContainsFunc(closed, func(mr *sdk.MergeRequest) bool { return mr.UpdatedAt == nil || !mr.UpdatedAt.Before(after) }) {
		cache.Put(f.opts.Cache, bucket, key, record{stamp, pulls})
	}
	return pulls, nil
}

func (f *forge) Merged(ctx context.Context, repo *scm.Repo, branch string) ([]scm.Pull, error) {
	merged, err := f.mergeRequests(ctx, repo, "merged", "created_by_me", branch)
	return pullsOf(merged), err
}

// mergeRequests lists those from the project's own branches under our prefix, or
// from one of them, newest first.
func (f *forge) mergeRequests(ctx context.Context, repo *scm.Repo, state, scope, branch string) ([]*sdk.MergeRequest, error) {
	query := &sdk.ListProjectMergeRequestsOptions{State: &state, Scope: &scope, OrderBy: new("created_at"), Sort: new("desc")}
	if branch != "" {
		query.SourceBranch = &branch
	}
	all, err := collect(f, func(page sdk.ListOptions) ([]*sdk.MergeRequest, *sdk.Response, error) {
		query.ListOptions = page
		return f.api.MergeRequests.ListProjectMergeRequests(repo.ID, query, sdk.WithContext(ctx))
	})
	return slices.DeleteFunc(all, func(mr *sdk.MergeRequest) bool {
		return mr.SourceProjectID != mr.TargetProjectID || !strings.HasPrefix(mr.SourceBranch, scm.BranchPrefix)
	}), err
}

func pullsOf(all []*sdk.MergeRequest) (pulls []scm.Pull) {
	for _, mr := range all {
		pulls = append(pulls, pullOf(mr))
	}
	return pulls
}

func pullOf(mr *sdk.MergeRequest) scm.Pull {
	pull := scm.Pull{Number: mr.IID, URL: mr.WebURL, Branch: mr.SourceBranch, Base: mr.TargetBranch, Head: mr.SHA, Body: mr.Description}
	pull.Title, pull.Draft = splitDraft(mr.Title)
	return pull
}
