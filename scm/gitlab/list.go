package gitlab

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	sdk "github.com/xanzy/go-gitlab"
	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/transport"
)

// List takes projects from REST, which alone says what is a mirror, and then
// their heads, branches and merge requests from GraphQL, many projects at a time.
func (f *forge) List(ctx context.Context, sel scm.Selection) ([]*scm.Repo, error) {
	var named sync.Map
	repos, err := sel.List(ctx, scm.Catalog{
		Nested: true,
		Owner:  f.owner,
		Named: func(ctx context.Context, name string) (*scm.Repo, error) {
			var p project
			if _, err := f.get(ctx, "projects/"+sdk.PathEscape(name), url.Values{"statistics": {"true"}}, &p); err != nil {
				return nil, err
			}
			named.Store(strconv.Itoa(p.ID), true)
			return f.repo(p), nil
		},
	})
	if err != nil {
		return nil, err
	}
	usable := slices.DeleteFunc(slices.Clone(repos), func(r *scm.Repo) bool { return r.Skip != "" || r.Err != nil })
	rest, err := f.completeTogether(ctx, usable, sel)
	if err != nil {
		return nil, err
	}
	err = inBatches(ctx, rest, 1, func(ctx context.Context, one []*scm.Repo) error {
		f.takeStamp(one[0]) // It would miss what is closed between then and this look.
		one[0].Err = f.completeAlone(ctx, one[0], sel.Bases)
		sel.ShortenBodies(one[0])
		return one[0].Err
	})
	if err != nil {
		return nil, err
	}
	skipReadOnly := scm.SkipsReadOnly(repos)
	return slices.DeleteFunc(repos, func(r *scm.Repo) bool {
		_, asked := named.Load(r.ID)
		return (r.Skip != "" || r.ReadOnly && skipReadOnly) && !asked
	}), nil
}

// inBatches runs job concurrently, and returns only a failure that spoils the whole listing.
func inBatches(parent context.Context, repos []*scm.Repo, size int, job func(context.Context, []*scm.Repo) error) error {
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(scm.Concurrency)
	for batch := range slices.Chunk(repos, size) {
		group.Go(func() error {
			err := job(ctx, batch)
			if _, spent := errors.AsType[*transport.QuotaError](err); spent || scm.Status(err) == http.StatusUnauthorized {
				return err
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), context.Cause(parent))
}

type project struct {
	ID            int
	Path          string `json:"path_with_namespace"`
	DefaultBranch string `json:"default_branch"`
	Visibility    string
	Archived      bool
	Mirror        bool
	Empty         bool      `json:"empty_repo"`
	ForkedFrom    *struct{} `json:"forked_from_project"`
	DeletedAt     string    `json:"marked_for_deletion_at"`
	DeletedOn     string    `json:"marked_for_deletion_on"`
	MergeRequests string    `json:"merge_requests_access_level"`
	Statistics    struct {
		Size int64 `json:"repository_size"`
	}
}

func (f *forge) repo(p project) *scm.Repo {
	// The addresses start with the configured one, so that the token goes nowhere else.
	web := f.opts.URL + "/" + p.Path
	r := &scm.Repo{
		ID: strconv.Itoa(p.ID), Name: p.Path, WebURL: web, CloneURL: web + ".git", DefaultBranch: p.DefaultBranch,
		Public: p.Visibility == "public", Fork: p.ForkedFrom != nil, Size: p.Statistics.Size,
	}
	switch {
	case p.Archived:
		r.Skip = "it is archived"
	case p.DeletedAt != "" || p.DeletedOn != "":
		r.Skip = "it is marked for deletion"
	case p.Mirror:
		r.Skip = "it is a mirror"
	case p.Empty:
		r.Skip = "it is empty"
	case p.MergeRequests == "disabled":
		r.Skip = "its merge requests are turned off"
	case p.DefaultBranch == "":
		r.Skip = "the token may not read its code"
	}
	return r
}

func (f *forge) owner(ctx context.Context, owner string) ([]*scm.Repo, error) {
	if owner == "" {
		return f.projects(ctx, "projects", "membership=true")
	}
	repos, err := f.projects(ctx, "groups/"+sdk.PathEscape(owner)+"/projects", "include_subgroups=true&with_shared=false")
	if scm.Status(err) == http.StatusNotFound && !strings.Contains(owner, "/") {
		return f.projects(ctx, "users/"+sdk.PathEscape(owner)+"/projects", "")
	}
	return repos, err
}

// projects reads the pages together where GitLab says how many there are, as
// each is slow. The order by ID keeps them from shifting meanwhile.
func (f *forge) projects(parent context.Context, path, filter string) ([]*scm.Repo, error) {
	var (
		mu    sync.Mutex
		repos []*scm.Repo
	)
	page := func(ctx context.Context, number int) (*sdk.Response, error) {
		query, _ := url.ParseQuery(filter + "&archived=false&statistics=true&order_by=id&sort=asc")
		query.Set("per_page", strconv.Itoa(pageSize))
		query.Set("page", strconv.Itoa(number))
		var projects []project
		resp, err := f.get(ctx, path, query, &projects)
		mu.Lock()
		defer mu.Unlock()
		for _, p := range projects {
			repos = append(repos, f.repo(p))
		}
		return resp, err
	}
	for next := 1; next != 0; {
		resp, err := page(parent, next)
		if err != nil {
			return nil, err
		}
		group, ctx := errgroup.WithContext(parent)
		group.SetLimit(scm.Concurrency)
		// The last page is left to the outer loop, in case more have come.
		for next = resp.NextPage; next != 0 && next < resp.TotalPages; next++ {
			number := next
			group.Go(func() error { _, err := page(ctx, number); return err })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return repos, nil
}

// completeAlone asks REST about one project that GraphQL could not settle.
func (f *forge) completeAlone(ctx context.Context, repo *scm.Repo, bases []string) error {
	pattern := "^" + scm.BranchPrefix
	for _, base := range append([]string{repo.DefaultBranch}, bases...) {
		pattern += "|^" + regexp.QuoteMeta(base) + "$"
	}
	branches, err := collect(f, func(page sdk.ListOptions) ([]*sdk.Branch, *sdk.Response, error) {
		return f.api.Branches.ListBranches(repo.ID, &sdk.ListBranchesOptions{ListOptions: page, Regex: &pattern}, sdk.WithContext(ctx))
	})
	if err != nil {
		return err
	}
	tips := map[string]string{}
	for _, b := range branches {
		if b.Commit != nil {
			tips[b.Name] = b.Commit.ID
		}
	}
	repo.SetBranches(tips, bases)
	if repo.Pulls, repo.Taken = nil, nil; len(repo.Branches) == 0 {
		return nil
	}
	me, err := f.userID(ctx, "")
	if err != nil {
		return err
	}
	open, err := f.mergeRequests(ctx, repo, "opened", "all", "")
	for _, mr := range open {
		file(repo, pullOf(mr), mr.Author != nil && mr.Author.ID == me)
	}
	return err
}

// file records an open merge request from one of the project's own branches.
func file(repo *scm.Repo, pull scm.Pull, ours bool) {
	if ours {
		repo.Pulls = append(repo.Pulls, pull)
		slices.SortFunc(repo.Pulls, func(a, b scm.Pull) int { return a.Number - b.Number })
	} else if !slices.Contains(repo.Taken, pull.Branch) {
		repo.Taken = append(repo.Taken, pull.Branch)
	}
}
