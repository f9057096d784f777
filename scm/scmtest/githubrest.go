package scmtest

import (
	"encoding/base64"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/tfbump/tfbump/scm/git"
)

func (g *GitHub) routeREST(mux *http.ServeMux) {
	const repo = " /api/v3/repos/{owner}/{repo}"
	onPull := func(pattern string, serve func(*gitHubCall, *Pull) (int, any)) {
		g.handle(mux, pattern, func(c *gitHubCall) (int, any) {
			p := c.repo.pull(c.number())
			if p == nil {
				return http.StatusNotFound, refusal("Not Found")
			}
			defer g.Fake.touch(c.repo, p)
			return serve(c, p)
		})
	}
	g.handle(mux, "POST"+repo+"/pulls", g.createPull)
	onPull("PATCH"+repo+"/pulls/{number}", editPull)
	onPull("PUT"+repo+"/pulls/{number}/merge", g.mergePull)
	onPull("POST"+repo+"/pulls/{number}/requested_reviewers", requestReviews)
	onPull("POST"+repo+"/issues/{number}/labels", func(c *gitHubCall, p *Pull) (int, any) {
		p.Labels = union(p.Labels, c.body.texts("labels")...)
		c.record("labeled", "label", "name", c.body.texts("labels"))
		return http.StatusOK, []object{}
	})
	onPull("POST"+repo+"/issues/{number}/assignees", func(c *gitHubCall, p *Pull) (int, any) {
		// Those who cannot be assigned are dropped without a word.
		p.Assignees = union(p.Assignees, slices.DeleteFunc(c.body.texts("assignees"), isStranger)...)
		c.record("assigned", "assignee", "login", p.Assignees)
		var assignees []object
		for _, login := range p.Assignees {
			assignees = append(assignees, object{"login": login})
		}
		return http.StatusCreated, object{"assignees": assignees}
	})
	g.handle(mux, "GET"+repo+"/issues/{number}/events", func(c *gitHubCall) (int, any) {
		return http.StatusOK, c.page(c.repo.events[c.number()])
	})
	g.handle(mux, "POST"+repo+"/issues", func(c *gitHubCall) (int, any) {
		issue := g.Fake.addIssue(c.repo, c.who.login, c.body.text("title"), c.body.text("body"))
		return http.StatusCreated, object{"number": issue.Number, "html_url": issue.URL}
	})
	g.handle(mux, "PATCH"+repo+"/issues/{number}", func(c *gitHubCall) (int, any) {
		c.repo.issue(c.number()).Body = c.body.text("body")
		return http.StatusOK, object{"number": c.number()}
	})
	g.handle(mux, "GET"+repo+"/commits/{sha}/status", combinedStatus)
	g.handle(mux, "GET"+repo+"/commits/{sha}/check-runs", checkRuns)
	g.handle(mux, "POST"+repo+"/git/blobs", createBlob)
	g.handle(mux, "POST"+repo+"/git/trees", createTree)
	g.handle(mux, "POST"+repo+"/git/commits", g.createCommit)
}

// record adds an event for each name to the pull request in the path.
func (c *gitHubCall) record(event, field, key string, names []string) {
	for _, name := range names {
		c.repo.events[c.number()] = append(c.repo.events[c.number()], object{"event": event, field: object{key: name}})
	}
}

func isStranger(login string) bool { return login != Alice && login != Bob && login != fakeBot }

func invalid(detail string) (int, any) {
	return http.StatusUnprocessableEntity, refusal("Validation Failed", detail)
}

func tooLong(body object) bool {
	return utf8.RuneCountInString(body.text("title")) > 256 || utf8.RuneCountInString(body.text("body")) > 65536
}

func restPull(p *Pull) object {
	return object{
		"number": p.Number, "node_id": p.ID, "html_url": p.URL, "title": p.Title, "body": p.Body, "draft": p.Draft,
		"user": object{"login": p.Author}, "head": object{"ref": p.Branch, "sha": p.Head}, "base": object{"ref": p.Base},
	}
}

func (g *GitHub) createPull(c *gitHubCall) (int, any) {
	p := Pull{Author: c.who.login}
	p.Branch, p.Base, p.Draft = c.body.text("head"), c.body.text("base"), c.body.flag("draft")
	p.Title, p.Body = c.body.text("title"), c.body.text("body")
	switch head, base := c.repo.branches[p.Branch], c.repo.branches[p.Base]; {
	case bearer(c.Request) == GitHubActionsToken && !g.ActionsMayOpenPulls:
		return http.StatusForbidden, refusal("GitHub Actions is not permitted to create or approve pull requests.")
	case c.repo.kind == NoPulls:
		return http.StatusNotFound, refusal("Not Found")
	case head == "" || base == "":
		return invalid("head or base is invalid")
	case tooLong(c.body):
		return invalid("title or body is too long")
	case p.Draft && g.NoDrafts:
		return invalid("Draft pull requests are not supported in this repository.")
	case c.repo.duplicate(p.Branch, p.Base) != nil:
		return invalid("A pull request already exists for " + c.PathValue("owner") + ":" + p.Branch + ".")
	case c.repo.git.contains(base, head):
		return invalid("No commits between " + p.Base + " and " + p.Branch)
	}
	return http.StatusCreated, restPull(g.Fake.addPull(c.repo, p))
}

func editPull(c *gitHubCall, p *Pull) (int, any) {
	if tooLong(c.body) {
		return invalid("title or body is too long")
	}
	for key, text := range map[string]*string{"title": &p.Title, "body": &p.Body} {
		if c.body[key] != nil {
			*text = c.body.text(key)
		}
	}
	if c.body.text("state") == "closed" && p.State == Open {
		p.State = Closed
	}
	return http.StatusOK, restPull(p)
}

func (g *GitHub) mergePull(c *gitHubCall, p *Pull) (int, any) {
	if sha := c.body.text("sha"); sha != "" && sha != p.Head {
		return http.StatusConflict, refusal("Head branch was modified. Review and try the merge again.")
	}
	if g.Fake.mergePull(c.repo, p, c.who.login) != nil {
		return http.StatusMethodNotAllowed, refusal("Pull Request is not mergeable")
	}
	return http.StatusOK, object{"merged": true}
}

func requestReviews(c *gitHubCall, p *Pull) (int, any) {
	users, teams := c.body.texts("reviewers"), c.body.texts("team_reviewers")
	switch {
	case slices.Contains(users, p.Author):
		return http.StatusUnprocessableEntity, refusal("Review cannot be requested from pull request author.")
	case slices.ContainsFunc(users, isStranger), slices.ContainsFunc(teams, func(team string) bool { return team != Team }):
		return http.StatusUnprocessableEntity, refusal("Reviews may only be requested from collaborators.")
	}
	p.Reviewers, p.Teams = union(p.Reviewers, users...), union(p.Teams, teams...)
	c.record("review_requested", "requested_reviewer", "login", users)
	c.record("review_requested", "requested_team", "slug", teams)
	return http.StatusCreated, restPull(p)
}

// combinedStatus has half of a commit's checks, and checkRuns the rest.
func combinedStatus(c *gitHubCall) (int, any) {
	checks := c.repo.checks[c.PathValue("sha")]
	all := slices.Concat(
		slices.Repeat([]object{{"state": "success"}}, checks.Passed/2),
		slices.Repeat([]object{{"state": "pending"}}, checks.Pending/2),
		slices.Repeat([]object{{"state": "error"}}, checks.Failed/2))
	return http.StatusOK, object{"total_count": len(all), "statuses": c.page(all)}
}

func checkRuns(c *gitHubCall) (int, any) {
	if bearer(c.Request) == GitHubFineGrainedToken {
		return http.StatusForbidden, refusal(c.who.forbidden())
	}
	checks := c.repo.checks[c.PathValue("sha")]
	all := slices.Concat(
		[]object{{"status": "completed", "conclusion": "skipped"}},
		slices.Repeat([]object{{"status": "completed", "conclusion": "success"}}, (checks.Passed+1)/2),
		slices.Repeat([]object{{"status": "queued"}}, (checks.Pending+1)/2),
		slices.Repeat([]object{{"status": "completed", "conclusion": "timed_out"}}, (checks.Failed+1)/2))
	return http.StatusOK, object{"total_count": len(all), "check_runs": c.page(all)}
}

func createBlob(c *gitHubCall) (int, any) {
	data, err := base64.StdEncoding.DecodeString(c.body.text("content"))
	if err != nil || c.body.text("encoding") != "base64" {
		return invalid("content is not base64")
	}
	return http.StatusCreated, object{"sha": c.repo.git.write("blob", data)}
}

func createTree(c *gitHubCall) (int, any) {
	b, files := c.repo.git, map[string]entry{}
	if base := c.body.text("base_tree"); b.has(base) {
		files = b.entries(base)
	} else if base != "" {
		return invalid("base_tree is not a valid tree oid")
	}
	for _, item := range c.body.list("tree") {
		switch e := object(item.(map[string]any)); {
		case e["content"] != nil:
			files[e.text("path")] = entry{e.text("mode"), b.write("blob", []byte(e.text("content")))}
		case e["sha"] != nil:
			files[e.text("path")] = entry{e.text("mode"), e.text("sha")}
		default:
			delete(files, e.text("path"))
		}
	}
	return http.StatusCreated, object{"sha": b.writeTree(files)}
}

// createCommit names GitHub as the committer of a commit that it would sign.
func (g *GitHub) createCommit(c *gitHubCall) (int, any) {
	commit := git.Commit{
		Tree: c.body.text("tree"), Parents: c.body.texts("parents"), Message: c.body.text("message"),
		Author: person(c.who.login), Committer: person(c.who.login), Time: g.Clock.Now(),
	}
	if !c.repo.git.has(commit.Tree) {
		return invalid("Tree SHA does not exist")
	}
	if c.who.isBot() && c.body["author"] == nil && c.body["committer"] == nil && c.body["signature"] == nil {
		commit.Committer = person("GitHub")
	}
	return http.StatusCreated, object{"sha": c.repo.git.writeCommit(commit)}
}
