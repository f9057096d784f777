package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/transport"
)

// GitLab refuses a query whose complexity passes 250. A connection multiplies its
// fields' complexity by 1 + first/100, and branchNames alone has 170.
const (
	namesBatch  = 40
	detailBatch = 100
	// maxBases is how many other heads fit in the query for details.
	maxBases    = 3
	maxBranches = 100
)

var namesQuery = fmt.Sprintf(`query($ids: [ID!]) { projects(ids: $ids, first: %d) { nodes {
	id repository { branchNames(searchPattern: "%s*", offset: 0, limit: %d) } } } }`, namesBatch, scm.BranchPrefix, maxBranches)

func detailQuery(bases []string, withOpen bool) string {
	var parameters, heads, open string
	for i := range bases {
		parameters += fmt.Sprintf(", $base%d: String", i)
		heads += fmt.Sprintf(" base%d: tree(ref: $base%[1]d) { lastCommit { sha } }", i)
	}
	if withOpen {
		parameters += ", $branches: [String!]"
		open = fmt.Sprintf(`open: mergeRequests(state: opened, sourceBranches: $branches, first: %d) { pageInfo { hasNextPage }
			nodes { iid webUrl title description sourceBranch targetBranch diffHeadSha sourceProjectId author { id } } }`, maxBranches)
	}
	return fmt.Sprintf(`query($ids: [ID!]%s) { currentUser { id } projects(ids: $ids, first: %d) { nodes {
		id userPermissions { pushCode } repository { head: tree { lastCommit { sha } }%s }
		closed: mergeRequests(state: closed, sort: UPDATED_DESC, first: 1) { count nodes { updatedAt } } %s } } }`, parameters, detailBatch, heads, open)
}

// node is a part of a GraphQL reply. Its ID looks like gid://gitlab/Project/7.
type node struct{ ID string }

func (n node) number() string { return path.Base(n.ID) }

type reply[Project any] struct {
	CurrentUser node
	Projects    struct{ Nodes []Project }
}

// projectNames and projectDetails have nil for what GitLab withheld, which it
// does without an error.
type projectNames struct {
	node
	Repository struct{ BranchNames []string }
}

type projectDetails struct {
	node
	UserPermissions *struct{ PushCode bool }
	Repository      map[string]struct{ LastCommit struct{ SHA string } }
	Closed          *struct {
		Count int
		Nodes []struct{ UpdatedAt time.Time }
	}
	Open *struct {
		PageInfo struct{ HasNextPage bool }
		Nodes    []struct {
			IID                                     int `json:",string"`
			WebURL, Title, Description              string
			SourceBranch, TargetBranch, DiffHeadSHA string
			SourceProjectID                         int
			Author                                  node
		}
	}
}

// ask runs a query about a batch of projects.
func ask[Project any](ctx context.Context, f *forge, query string, batch []*scm.Repo, variables map[string]any) (none reply[Project], err error) {
	ids := make([]string, len(batch))
	for i, repo := range batch {
		ids[i] = "gid://gitlab/Project/" + repo.ID
	}
	variables["ids"] = ids
	req, err := f.api.NewRequest(http.MethodPost, "", map[string]any{"query": query, "variables": variables},
		[]sdk.RequestOptionFunc{sdk.WithContext(transport.Idempotent(ctx))})
	if err != nil {
		return none, err
	}
	req.URL = f.api.BaseURL().JoinPath("../graphql")
	var answer struct {
		Data   reply[Project]
		Errors []struct{ Message string }
	}
	if _, err := f.api.Do(req, &answer); err != nil {
		return none, f.explain(err)
	}
	if len(answer.Errors) > 0 {
		return none, errors.New(answer.Errors[0].Message)
	}
	return answer.Data, nil
}

// completeTogether fills in what GraphQL can tell, and returns the projects for
// which that was not everything. A query that fails leaves its whole batch, so
// an instance with other limits or an older schema is only slower.
func (f *forge) completeTogether(ctx context.Context, repos []*scm.Repo, sel scm.Selection) (rest []*scm.Repo, err error) {
	f.mu.Lock()
	for _, repo := range repos {
		delete(f.closed, repo.ID)
	}
	f.mu.Unlock()

	var mu sync.Mutex
	names := map[string][]string{}
	err = inBatches(ctx, repos, namesBatch, func(ctx context.Context, batch []*scm.Repo) error {
		answer, err := ask[projectNames](ctx, f, namesQuery, batch, map[string]any{})
		mu.Lock()
		defer mu.Unlock()
		for _, p := range answer.Projects.Nodes {
			names[p.number()] = p.Repository.BranchNames
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	asked, settled := sel.Bases[:min(len(sel.Bases), maxBases)], map[string]bool{}
	err = inBatches(ctx, repos, detailBatch, func(ctx context.Context, batch []*scm.Repo) error {
		variables, byID := map[string]any{}, map[string]*scm.Repo{}
		var branches []string
		for _, repo := range batch {
			byID[repo.ID], branches = repo, append(branches, names[repo.ID]...)
		}
		if slices.Sort(branches); len(branches) > 0 {
			variables["branches"] = slices.Compact(branches)
		}
		for i, base := range asked {
			variables[fmt.Sprint("base", i)] = "refs/heads/" + base // a tag may have the same name
		}
		answer, err := ask[projectDetails](ctx, f, detailQuery(asked, len(branches) > 0), batch, variables)
		mu.Lock()
		defer mu.Unlock()
		for _, p := range answer.Projects.Nodes {
			if repo := byID[p.number()]; repo != nil && answer.CurrentUser.ID != "" {
				f.noteClosed(p, answer.CurrentUser)
				settled[repo.ID] = p.fill(repo, names[repo.ID], asked, answer.CurrentUser) && len(asked) == len(sel.Bases)
				sel.ShortenBodies(repo)
			}
		}
		return err
	})
	return slices.DeleteFunc(slices.Clone(repos), func(r *scm.Repo) bool { return settled[r.ID] || r.Skip != "" }), err
}

// fill reports whether nothing is missing. GraphQL gives no branch's tip, so it
// is taken from the branch's merge request.
func (p projectDetails) fill(repo *scm.Repo, branches, bases []string, me node) bool {
	repo.ReadOnly = p.UserPermissions != nil && !p.UserPermissions.PushCode
	tips := map[string]string{repo.DefaultBranch: p.Repository["head"].LastCommit.SHA}
	for i, base := range bases {
		if tip := p.Repository[fmt.Sprint("base", i)].LastCommit.SHA; tip != "" {
			tips[base] = tip
		}
	}
	if p.Open != nil {
		for _, mr := range p.Open.Nodes {
			if strconv.Itoa(mr.SourceProjectID) != repo.ID || !slices.Contains(branches, mr.SourceBranch) {
				continue
			}
			pull := scm.Pull{Number: mr.IID, URL: mr.WebURL, Branch: mr.SourceBranch, Base: mr.TargetBranch, Head: mr.DiffHeadSHA, Body: mr.Description}
			pull.Title, pull.Draft = splitDraft(mr.Title)
			file(repo, pull, mr.Author == me)
			tips[mr.SourceBranch] = mr.DiffHeadSHA
		}
	}
	repo.SetBranches(tips, bases)
	return branches != nil && len(branches) < maxBranches && tips[repo.DefaultBranch] != "" && (p.Open == nil || !p.Open.PageInfo.HasNextPage) &&
		!slices.ContainsFunc(branches, func(name string) bool { return strings.HasPrefix(name, scm.BranchPrefix) && tips[name] == "" })
}
