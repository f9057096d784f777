package github

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
)

const pullFields = "id number url title body state isDraft headRefName headRefOid baseRefName isCrossRepository viewerDidAuthor"

type pullNode struct {
	Number                                      int
	ID, URL, Title, Body, State                 string
	HeadRefName, HeadRefOID, BaseRefName        string
	IsDraft, IsCrossRepository, ViewerDidAuthor bool
}

func (p *pullNode) fromOurBranch() bool {
	return !p.IsCrossRepository && strings.HasPrefix(p.HeadRefName, scm.BranchPrefix)
}

// ours needs no login, which an installation's token cannot read from /user.
func (p *pullNode) ours() bool { return p.ViewerDidAuthor && p.fromOurBranch() }

func (p *pullNode) pull() scm.Pull {
	return scm.Pull{
		Number: p.Number, ID: p.ID, URL: p.URL, Branch: p.HeadRefName, Base: p.BaseRefName, Head: p.HeadRefOID,
		Title: p.Title, Body: p.Body, Draft: p.IsDraft,
	}
}

// find returns our pull requests in a state, newest first, from one branch
// unless that is empty.
func (r repository) find(ctx context.Context, state, branch string) (pulls []scm.Pull, err error) {
	filter, vars := "states: ["+state+"]", variables{}
	if branch != "" {
		filter, vars["branch: String"] = filter+", headRefName: $branch", branch
	}
	field := "pullRequests(" + filter + ", first: 100" + after + ", orderBy: {field: CREATED_AT, direction: DESC}) {" + pageInfo + " nodes {" + pullFields + "}}"
	nodes, err := drain[pullNode](ctx, r, field, vars, nil)
	for _, p := range nodes {
		if p.ours() {
			pulls = append(pulls, p.pull())
		}
	}
	return pulls, err
}

type closedPulls struct {
	Stamp string
	Pulls []scm.Pull
}

// Closed costs no request while the repository's stamp stays the same.
func (f *forge) Closed(ctx context.Context, repo *scm.Repo) ([]scm.Pull, error) {
	if repo.Stamp == noneClosed {
		return nil, nil
	}
	const bucket = "github-closed"
	key := fmt.Sprint(f.web, " ", repo.ID, " ", f.login(), " ", f.opts.Cache.Build())
	if known, ok := cache.Get[closedPulls](f.opts.Cache, bucket, key); ok && repo.Stamp != "" && known.Stamp == repo.Stamp {
		return known.Pulls, nil
	}
	r, err := f.reach(ctx, repo)
	if err != nil {
		return nil, err
	}
	pulls, err := r.find(ctx, "CLOSED", "")
	if err == nil {
		cache.Put(f.opts.Cache, bucket, key, closedPulls{repo.Stamp, pulls})
	}
	return pulls, err
}

func (f *forge) Merged(ctx context.Context, repo *scm.Repo, branch string) ([]scm.Pull, error) {
	r, err := f.reach(ctx, repo)
	if err != nil {
		return nil, err
	}
	return r.find(ctx, "MERGED", branch)
}

func (r repository) reader(ctx context.Context, pull scm.Pull) func() (scm.Standing, error) {
	return func() (scm.Standing, error) {
		p, err := get[pullNode](ctx, r, "pullRequest(number: $number) {"+pullFields+"}", variables{"number: Int!": pull.Number})
		return scm.Standing{Pull: p.pull(), Open: p.State == "OPEN", Merged: p.State == "MERGED"}, err
	}
}

func (f *forge) Open(ctx context.Context, repo *scm.Repo, p scm.Proposal) (scm.Pull, []string, error) {
	r, err := f.reach(ctx, repo)
	if err == nil {
		err = r.reserve(ctx, 1+writesFor(p.Extras))
	}
	if err != nil {
		return scm.Pull{}, nil, err
	}
	body := cmp.Or(p.Interim, p.Body)
	create := func() (scm.Pull, error) {
		var made restPull
		request := gh.NewPullRequest{Head: &p.Branch, Base: &p.Base, Title: &p.Title, Body: &body, Draft: &p.Draft}
		err := r.send(ctx, "POST", "pulls", request, &made)
		return scm.Pull{
			Number: made.Number, ID: made.NodeID, URL: made.URL, Branch: p.Branch, Base: p.Base, Head: made.Head.SHA,
			Title: p.Title, Body: body, Draft: p.Draft,
		}, err
	}
	find := func() (scm.Pull, bool, error) {
		open, err := r.find(ctx, "OPEN", p.Branch)
		if len(open) == 0 {
			return scm.Pull{}, false, err
		}
		return open[0], true, nil
	}
	var warnings []string
	pull, existed, err := f.opts.OpenOnce(ctx, create, find)
	if p.Draft && lacksDrafts(err) {
		p.Draft, warnings = false, []string{"it is not a draft, as the repository's plan has none"}
		pull, existed, err = f.opts.OpenOnce(ctx, create, find)
	}
	if err != nil || existed && !p.Unfinished(pull) {
		return pull, nil, err
	}
	if f.login() == actionsBot && !f.warnedOfActions.Swap(true) {
		warnings = append(warnings, "GitHub does not run workflows by itself for pull requests that a workflow's GITHUB_TOKEN opens: set TFBUMP_TOKEN to an App's or a user's token to have them checked")
	}
	add := r.add
	if existed {
		add = r.topUp
	}
	refused, err := add(ctx, pull.Number, p.Extras)
	if err == nil {
		err = scm.Finish(ctx, f, repo, pull, p)
	}
	return pull, append(warnings, refused...), err
}

// restPull stands in for go-github's type, which holds a repository's, and so
// fails on a custom property with several values.
type restPull struct {
	Number int
	NodeID string `json:"node_id"`
	URL    string `json:"html_url"`
	Head   struct{ SHA string }
}

func lacksDrafts(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Draft pull requests are not supported")
}

func (f *forge) Edit(ctx context.Context, repo *scm.Repo, pull scm.Pull, edit scm.Edit) error {
	r, err := f.reach(ctx, repo)
	if err != nil {
		return err
	}
	writes := 1 + writesFor(edit.Add)
	if edit.Draft != nil {
		writes++
	}
	if err := r.reserve(ctx, writes); err != nil {
		return err
	}
	var refused scm.Warnings
	err = f.opts.EditOnce(ctx, pull, edit, r.reader(ctx, pull), func(now scm.Standing) (err error) {
		// The text goes last: it holds the record that the edit was made.
		if refused, err = r.topUp(ctx, pull.Number, edit.Add); err != nil {
			return err
		}
		if edit.Draft != nil && *edit.Draft != now.Draft {
			mutation := "markPullRequestReadyForReview"
			if *edit.Draft {
				mutation = "convertPullRequestToDraft"
			}
			if err := r.mutate(ctx, mutation, map[string]string{"pullRequestId": now.ID}); err != nil && !lacksDrafts(err) {
				return err
			}
		}
		request := map[string]string{"title": edit.Title, "body": edit.Body}
		if edit.Close {
			request["state"] = "closed"
		}
		return r.send(ctx, "PATCH", fmt.Sprint("pulls/", pull.Number), request, nil)
	})
	return cmp.Or(err, refused.Err())
}
