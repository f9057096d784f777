package gitea

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
)

func (f *forge) Closed(ctx context.Context, repo *scm.Repo) ([]scm.Pull, error) {
	return f.past(ctx, repo, func(p scm.Standing) bool { return !p.Open && !p.Merged })
}

func (f *forge) Merged(ctx context.Context, repo *scm.Repo, branch string) ([]scm.Pull, error) {
	return f.past(ctx, repo, func(p scm.Standing) bool { return p.Merged && p.Branch == branch })
}

// history is every pull request that the bot has opened in a repository. Gitea
// cannot list only the unmerged ones, and each that it lists costs it a
// millisecond or two, so the cache is topped up with those that changed.
type history struct {
	Pulls   map[int64]scm.Standing // zero for one that is not from our branch
	Updated time.Time              // of the latest
}

func (h *history) add(pulls []*sdk.PullRequest, bot *sdk.User) {
	for _, p := range pulls {
		if p == nil || p.Updated == nil {
			continue
		}
		if h.Pulls[p.Index] = (scm.Standing{}); fromOurBranch(p) && isBy(p, bot) {
			h.Pulls[p.Index] = standing(p)
		}
		if p.Updated.After(h.Updated) {
			h.Updated = *p.Updated
		}
	}
}

func (f *forge) past(ctx context.Context, repo *scm.Repo, keep func(scm.Standing) bool) (pulls []scm.Pull, err error) {
	h, err := f.history(ctx, repo)
	asked := map[string]bool{}
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(h.Pulls))) {
		p := h.Pulls[number]
		if p.Number == 0 || !keep(p) {
			continue
		}
		// Older versions give the branch's tip for the head, even after the end.
		// Work that was pushed since would pass for merged, and be deleted.
		if tip, exists := repo.Branches[p.Branch]; exists && tip == p.Head {
			if asked[p.Branch] {
				p.Head = "" // Only the branch's last pull request is worth a request.
			} else if p.Head, err = f.keptHead(ctx, repo, p.Number); err != nil {
				return nil, err
			}
			asked[p.Branch] = true
		}
		pulls = append(pulls, p.Pull)
	}
	return pulls, err
}

// keptHead returns the commit that the forge keeps for a pull request, if any.
func (f *forge) keptHead(ctx context.Context, repo *scm.Repo, number int) (string, error) {
	owner, name := split(repo)
	refs, resp, err := f.client(ctx).GetRepoRefs(owner, name, "pull/"+strconv.Itoa(number)+"/head")
	if err = f.check(resp, err); err != nil && scm.Status(err) != http.StatusNotFound {
		return "", err
	}
	if len(refs) != 1 || refs[0].Object == nil {
		return "", nil
	}
	return refs[0].Object.SHA, nil
}

const (
	historyBucket = "gitea-pulls"
	recentPulls   = 10
)

func (f *forge) history(ctx context.Context, repo *scm.Repo) (history, error) {
	bot, err := f.whoami(ctx)
	if err != nil {
		return history{}, err
	}
	client, key := f.client(ctx), f.url+" "+repo.ID+" "+bot.UserName+" "+f.opts.Cache.Build()
	client.SetHTTPClient(wire{f.opts.HTTP, bot.UserName}.httpClient())
	list := func(page sdk.ListOptions, sort string) ([]*sdk.PullRequest, *sdk.Response, error) {
		owner, name := split(repo)
		return client.ListRepoPullRequests(owner, name, sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateAll, Sort: sort})
	}

	if h, ok := cache.Get[history](f.opts.Cache, historyBucket, key); ok && len(h.Pulls) > recentPulls {
		recent, resp, err := list(sdk.ListOptions{Page: 1, PageSize: recentPulls}, "recentupdate")
		if err := f.check(resp, err); err != nil {
			return history{}, err
		}
		overlaps := slices.ContainsFunc(recent, func(p *sdk.PullRequest) bool { return p != nil && p.Updated != nil && p.Updated.Before(h.Updated) })
		// The count shows a pull request that was deleted.
		if h.add(recent, bot); overlaps && resp.Header.Get(totalHeader) == strconv.Itoa(len(h.Pulls)) {
			cache.Put(f.opts.Cache, historyBucket, key, h)
			return h, nil
		}
	}

	// What changes while the pages are read must be read again next time, so the
	// time of the latest change counts only up to the first page's date.
	var began time.Time
	pulls, err := all(f, func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		pulls, resp, err := list(page, "oldest")
		if err == nil && page.Page == 1 {
			began, _ = http.ParseTime(resp.Header.Get("Date"))
		}
		return pulls, resp, err
	})
	if err != nil {
		return history{}, err
	}
	h := history{Pulls: map[int64]scm.Standing{}}
	if h.add(pulls, bot); began.Before(h.Updated) {
		h.Updated = began
	}
	if len(h.Pulls) > recentPulls {
		cache.Put(f.opts.Cache, historyBucket, key, h)
	}
	return h, nil
}
