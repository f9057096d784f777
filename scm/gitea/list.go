package gitea

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/scm"
)

// List costs two requests a repository. Nothing in Gitea's listing shows for
// sure that one is unchanged.
func (f *forge) List(ctx context.Context, sel scm.Selection) ([]*scm.Repo, error) {
	// Only the pull requests need the answer, so it is asked beside the repositories.
	whoami := sync.OnceValues(func() (*sdk.User, error) { return f.whoami(ctx) })
	go func() { _, _ = whoami() }()
	repos, err := sel.List(ctx, scm.Catalog{
		Owner: f.owned,
		Named: f.named,
		Complete: func(ctx context.Context, repo *scm.Repo) error {
			bot, err := whoami()
			if err != nil {
				return err
			}
			return f.complete(ctx, repo, bot, sel.Bases)
		},
	})
	if _, err := whoami(); err != nil {
		return nil, err
	}
	return repos, err
}

func (f *forge) owned(ctx context.Context, owner string) (repos []*scm.Repo, err error) {
	found, err := all(f, func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		if owner == "" {
			return f.client(ctx).ListMyRepos(sdk.ListReposOptions{ListOptions: page})
		}
		// An organisation is a kind of user.
		return f.client(ctx).ListUserRepos(owner, sdk.ListReposOptions{ListOptions: page})
	})
	for _, r := range found {
		repos = append(repos, f.repo(r))
	}
	return repos, err
}

func (f *forge) named(ctx context.Context, fullName string) (*scm.Repo, error) {
	owner, name, err := scm.SplitName(fullName)
	if err != nil {
		return nil, err
	}
	r, resp, err := f.client(ctx).GetRepo(owner, name)
	if err := f.check(resp, err); err != nil {
		return nil, err
	}
	return f.repo(r), nil
}

// repo derives the clone URL from platform.url: that is where the token may go,
// and the server may know itself by a name that is not reachable from here.
func (f *forge) repo(r *sdk.Repository) *scm.Repo {
	repo := &scm.Repo{
		ID: strconv.FormatInt(r.ID, 10), Name: r.FullName, WebURL: r.HTMLURL, CloneURL: f.url + "/" + r.FullName + ".git",
		Public: !r.Private && !r.Internal, Fork: r.Fork, ReadOnly: r.Permissions != nil && !r.Permissions.Push,
		Size: int64(r.Size) << 10, DefaultBranch: r.DefaultBranch,
	}
	switch {
	case r.Archived:
		repo.Skip = scm.SkipArchived
	case r.Mirror:
		repo.Skip = scm.SkipMirror
	case r.Empty:
		repo.Skip = scm.SkipEmpty
	case !r.HasPullRequests:
		repo.Skip = scm.SkipNoPulls
	}
	return repo
}

// complete reads pull requests before heads. The other way round, a merge in
// between would show an update that is neither in the base nor open.
func (f *forge) complete(ctx context.Context, repo *scm.Repo, bot *sdk.User, bases []string) error {
	open, err := f.openPulls(ctx, repo)
	if err != nil {
		return err
	}
	owner, name := split(repo)
	refs, resp, err := f.client(ctx).GetRepoRefs(owner, name, "heads")
	if err := f.check(resp, err); scm.Status(err) == http.StatusNotFound {
		repo.Skip = scm.SkipEmpty
		return nil
	} else if err != nil {
		return err
	}
	branches := map[string]string{}
	for _, ref := range refs {
		branches[strings.TrimPrefix(ref.Ref, "refs/heads/")] = ref.Object.SHA
	}
	repo.SetBranches(branches, bases)
	for _, p := range open {
		pull := standing(p).Pull
		if head, ok := branches[pull.Branch]; ok {
			pull.Head = head
		}
		if isBy(p, bot) {
			repo.Pulls = append(repo.Pulls, pull)
		} else {
			repo.Taken = append(repo.Taken, pull.Branch)
		}
	}
	return nil
}

// openPulls returns anyone's that come from our branches, oldest first.
func (f *forge) openPulls(ctx context.Context, repo *scm.Repo) ([]*sdk.PullRequest, error) {
	owner, name := split(repo)
	pulls, err := all(f, func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return f.client(ctx).ListRepoPullRequests(owner, name, sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateOpen, Sort: "oldest"})
	})
	return slices.DeleteFunc(pulls, func(p *sdk.PullRequest) bool { return !fromOurBranch(p) }), err
}

func fromOurBranch(p *sdk.PullRequest) bool {
	return p != nil && p.Head != nil && p.Base != nil && p.Head.RepoID == p.Base.RepoID && strings.HasPrefix(p.Head.Name, scm.BranchPrefix)
}

func isBy(p *sdk.PullRequest, user *sdk.User) bool { return p.Poster != nil && p.Poster.ID == user.ID }
