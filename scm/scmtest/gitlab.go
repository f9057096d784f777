package scmtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/gitlab"
)

// GitLabReadToken is the bot's token with the read_api scope only.
const GitLabReadToken = "read-token"

// GitLab is a fake GitLab. Set its fields between requests.
type GitLab struct {
	*Site
	// MaxComplexity is the limit on a GraphQL query, 250 unless changed.
	MaxComplexity int
	// NoTotals leaves out the page counts, as GitLab does past 10,000 rows.
	NoTotals bool
	// UnseenBranch is how many more merge requests are refused because the push
	// of their branch has not been noticed yet.
	UnseenBranch int
	// MaintainersMerge protects every base branch against the bot's merges.
	MaintainersMerge bool
	// Jobs are reported beside those of SetChecks, by commit.
	Jobs map[string][]GitLabJob
	// Pipeline, if set, is every merge request's head pipeline.
	Pipeline *GitLabPipeline
	// Refusals counts the requests that a rate limit turned away.
	Refusals int

	api, groupLists, projectReads window
}

// GitLabJob is a job of a pipeline.
type GitLabJob struct {
	Status       string `json:"status"`
	AllowFailure bool   `json:"allow_failure"`
}

// GitLabPipeline is a pipeline and the commit that it tests.
type GitLabPipeline struct {
	Status string `json:"status"`
	SHA    string `json:"sha"`
}

// NewGitLab starts a fake GitLab.
func NewGitLab(t T) *GitLab {
	g := &GitLab{
		MaxComplexity: 250,
		api:           window{limit: 2000, period: time.Minute},
		groupLists:    window{limit: 600, period: time.Minute},
		projectReads:  window{limit: 400, period: time.Minute},
	}
	mux := http.NewServeMux()
	g.routeProjects(mux)
	g.routePulls(mux)
	g.handle(mux, "POST /api/graphql", nil, g.graphQL)
	g.Site = newFake(t, dialect{api: mux, pullPath: "/-/merge_requests/",
		access: func(token string, _ *fakeRepo) (read, write bool) {
			return token == g.Token || token == GitLabReadToken, token == g.Token
		},
	})
	g.Type, g.Token, g.TokenVar, g.connect = "gitlab", "glpat-fake-token", "GITLAB_TOKEN", gitlab.New
	return g
}

// gitLabCall is an authenticated request.
type gitLabCall struct {
	*http.Request
	header http.Header // of the reply
	body   object
	repo   *fakeRepo // where the path names one
	totals bool
}

func problem(status int, message any) (int, any) { return status, object{"message": message} }

// handle adds a route behind authentication, access checks and rate limits: the
// general one, and the route's own, which no header announces.
func (g *GitLab) handle(mux *http.ServeMux, pattern string, own *window, serve func(*gitLabCall) (int, any)) {
	answer := func(c *gitLabCall) (int, any) {
		token := bearer(c.Request)
		if token != g.Token && token != GitLabReadToken {
			return problem(http.StatusUnauthorized, "401 Unauthorized")
		}
		if g.Fake.limited && !g.admit(c, own) {
			g.Refusals++
			return problem(http.StatusTooManyRequests, "Retry later")
		}
		if c.Method != http.MethodGet && json.NewDecoder(c.Body).Decode(&c.body) != nil {
			return problem(http.StatusBadRequest, "400 Bad request")
		}
		if id := c.PathValue("project"); id != "" {
			switch c.repo = g.project(id); {
			case c.repo == nil:
				return problem(http.StatusNotFound, "404 Project Not Found")
			case c.Method != http.MethodGet && (token != g.Token || !c.repo.writable()):
				return problem(http.StatusForbidden, "403 Forbidden")
			case !strings.Contains(id, "/") || strings.EqualFold(id, c.repo.name):
			case c.Method != http.MethodGet:
				return problem(http.StatusMethodNotAllowed, "Non GET methods are not allowed for moved projects")
			default:
				c.header.Set("Location", strings.Replace(c.URL.Path, id, strconv.Itoa(c.repo.id), 1)+"?"+c.URL.RawQuery)
				return problem(http.StatusMovedPermanently, "This resource has been moved permanently")
			}
		}
		return serve(c)
	}
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		status, body := answer(&gitLabCall{Request: r, header: w.Header(), totals: !g.NoTotals})
		reply(w, status, body)
	})
}

func (g *GitLab) admit(c *gitLabCall, own *window) bool {
	now := g.Clock.Now()
	allowed := g.api.spend(now, 1)
	c.header.Set("RateLimit-Limit", fmt.Sprint(g.api.limit))
	c.header.Set("RateLimit-Remaining", fmt.Sprint(g.api.limit-g.api.used))
	c.header.Set("RateLimit-Reset", fmt.Sprint(g.api.reset.Unix()))
	if !allowed {
		c.header.Set("Retry-After", fmt.Sprint(int(g.api.reset.Sub(now).Seconds())+1))
	}
	return allowed && (own == nil || own.spend(now, 1))
}

// project finds one by number or by path, and returns nil if there is none.
func (g *GitLab) project(id string) *fakeRepo {
	if n, err := strconv.Atoi(id); err == nil && n >= 1 && n <= len(g.Fake.repos) {
		return g.Fake.repos[n-1]
	}
	return g.Fake.find(id)
}

// gitLabPage answers with the items that the query asks for.
func gitLabPage[Item any](c *gitLabCall, all []Item, show func(Item) any) (int, any) {
	size, err := strconv.Atoi(c.FormValue("per_page"))
	if err != nil {
		size = 20
	}
	number, _ := strconv.Atoi(c.FormValue("page"))
	pages, number := slices.Collect(slices.Chunk(all, min(size, 100))), max(number, 1)
	if number < len(pages) {
		c.header.Set("X-Next-Page", strconv.Itoa(number+1))
	}
	if c.totals {
		c.header.Set("X-Total-Pages", strconv.Itoa(max(len(pages), 1)))
	}
	shown := []any{}
	if number <= len(pages) {
		for _, item := range pages[number-1] {
			shown = append(shown, show(item))
		}
	}
	return http.StatusOK, shown
}

// A user's ID is the place in this list, from 1.
func gitLabUsers() []string { return []string{fakeBot, Alice, Bob} }

func gitLabUser(name string) any {
	return object{"id": slices.Index(gitLabUsers(), name) + 1, "username": name}
}

func (g *GitLab) routeProjects(mux *http.ServeMux) {
	g.handle(mux, "GET /api/v4/user", nil, func(*gitLabCall) (int, any) { return http.StatusOK, gitLabUser(fakeBot) })
	g.handle(mux, "GET /api/v4/users", nil, func(c *gitLabCall) (int, any) {
		return gitLabPage(c, slices.DeleteFunc(gitLabUsers(), func(name string) bool { return !strings.EqualFold(name, c.FormValue("username")) }), gitLabUser)
	})
	g.handle(mux, "GET /api/v4/projects", nil, func(c *gitLabCall) (int, any) { return g.listProjects(c, "", true) })
	g.handle(mux, "GET /api/v4/users/{owner}/projects", nil, func(c *gitLabCall) (int, any) {
		if !slices.Contains(gitLabUsers(), c.PathValue("owner")) {
			return problem(http.StatusNotFound, "404 User Not Found")
		}
		return g.listProjects(c, c.PathValue("owner")+"/", false)
	})
	g.handle(mux, "GET /api/v4/groups/{owner}/projects", &g.groupLists, func(c *gitLabCall) (int, any) {
		group := strings.ToLower(c.PathValue("owner"))
		inside := func(r *fakeRepo) bool { return strings.HasPrefix(strings.ToLower(r.name), group+"/") }
		if slices.Contains(gitLabUsers(), group) || group != g.Owner && !slices.ContainsFunc(g.Fake.repos, inside) {
			return problem(http.StatusNotFound, "404 Group Not Found")
		}
		return g.listProjects(c, group+"/", c.FormValue("include_subgroups") == "true")
	})
	g.handle(mux, "GET /api/v4/projects/{project}", &g.projectReads, func(c *gitLabCall) (int, any) { return http.StatusOK, gitLabProject(c.repo) })

	const repository = "GET /api/v4/projects/{project}/repository"
	branch := func(r *fakeRepo, name string) any {
		return object{"name": name, "commit": object{"id": r.branches[name]}}
	}
	g.handle(mux, repository+"/branches", nil, func(c *gitLabCall) (int, any) {
		pattern, err := regexp.Compile(c.FormValue("regex"))
		if err != nil {
			return problem(http.StatusBadRequest, "Regex is invalid")
		}
		return gitLabPage(c, branchesWhere(c.repo, pattern.MatchString), func(name string) any { return branch(c.repo, name) })
	})
	g.handle(mux, repository+"/branches/{branch}", nil, func(c *gitLabCall) (int, any) {
		if c.repo.branches[c.PathValue("branch")] == "" {
			return problem(http.StatusNotFound, "404 Branch Not Found")
		}
		return http.StatusOK, branch(c.repo, c.PathValue("branch"))
	})
	g.handle(mux, repository+"/commits/{sha}", nil, func(c *gitLabCall) (int, any) {
		return http.StatusOK, object{"id": c.PathValue("sha"), "parent_ids": c.repo.git.commit(c.PathValue("sha")).Parents}
	})
	g.handle(mux, repository+"/commits/{sha}/statuses", nil, func(c *gitLabCall) (int, any) {
		jobs, checks := slices.Clone(g.Jobs[c.PathValue("sha")]), c.repo.checks[c.PathValue("sha")]
		for status, n := range map[string]int{"success": checks.Passed, "running": checks.Pending, "failed": checks.Failed, "skipped": 1} {
			jobs = append(jobs, slices.Repeat([]GitLabJob{{Status: status}}, n)...)
		}
		slices.SortStableFunc(jobs, func(a, b GitLabJob) int { return strings.Compare(a.Status, b.Status) })
		return gitLabPage(c, jobs, func(job GitLabJob) any { return job })
	})
}

func branchesWhere(r *fakeRepo, match func(string) bool) []string {
	names := []string{}
	for name := range r.branches {
		if match(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (g *GitLab) listProjects(c *gitLabCall, prefix string, deep bool) (int, any) {
	hideArchived := c.FormValue("archived") == "false"
	return gitLabPage(c, slices.DeleteFunc(slices.Clone(g.Fake.repos), func(r *fakeRepo) bool {
		rest, inside := strings.CutPrefix(strings.ToLower(r.name), prefix)
		return !inside || !deep && strings.Contains(rest, "/") || hideArchived && r.kind == Archived
	}), gitLabProject)
}

func gitLabProject(r *fakeRepo) any {
	p := object{
		"id": r.id, "path_with_namespace": r.name, "default_branch": r.main, "visibility": "private", "marked_for_deletion_at": nil,
		"archived": r.kind == Archived, "mirror": r.kind == Mirror, "empty_repo": len(r.branches) == 0,
		"merge_requests_access_level": "enabled", "statistics": object{"repository_size": max(r.size, 1024)},
	}
	switch r.kind {
	case Public:
		p["visibility"] = "public"
	case Fork:
		p["forked_from_project"] = object{"id": 0}
	case NoPulls:
		p["merge_requests_access_level"] = "disabled"
	}
	return p
}
