package scmtest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func (g *GitLab) routePulls(mux *http.ServeMux) {
	const pulls, issues = " /api/v4/projects/{project}/merge_requests", " /api/v4/projects/{project}/issues"
	onPull := func(pattern string, serve func(*gitLabCall, *Pull) (int, any)) {
		g.handle(mux, pattern, nil, func(c *gitLabCall) (int, any) {
			if p := c.repo.pull(c.iid()); p != nil {
				return serve(c, p)
			}
			return problem(http.StatusNotFound, "404 Not found")
		})
	}
	g.handle(mux, "GET"+pulls, nil, func(c *gitLabCall) (int, any) {
		found := slices.DeleteFunc(slices.Clone(c.repo.pulls), func(p *Pull) bool {
			return !c.selects("state", gitLabState(p)) || !c.selects("source_branch", p.Branch) || !c.inScope(p.Author)
		})
		slices.Reverse(found)
		return gitLabPage(c, found, func(p *Pull) any { return mergeRequest(c.repo, p) })
	})
	g.handle(mux, "POST"+pulls, nil, g.createMergeRequest)
	onPull("GET"+pulls+"/{iid}", func(c *gitLabCall, p *Pull) (int, any) {
		mr := mergeRequest(c.repo, p)
		mr["head_pipeline"] = g.Pipeline
		return http.StatusOK, mr
	})
	onPull("PUT"+pulls+"/{iid}", func(c *gitLabCall, p *Pull) (int, any) {
		if !g.setFields(c, p) {
			return problem(http.StatusBadRequest, object{"title": []string{"is too long (maximum is 255 characters)"}})
		}
		if c.body.text("state_event") == "close" && p.State == Open {
			p.State = Closed
		}
		g.Fake.touch(c.repo, p)
		return http.StatusOK, mergeRequest(c.repo, p)
	})
	onPull("PUT"+pulls+"/{iid}/merge", func(c *gitLabCall, p *Pull) (int, any) {
		switch sha := c.body.text("sha"); {
		case g.MaintainersMerge:
			return problem(http.StatusUnauthorized, "401 Unauthorized")
		case sha != "" && sha != p.Head:
			return problem(http.StatusConflict, "SHA does not match HEAD of source branch: "+p.Head)
		case g.Fake.mergePull(c.repo, p, fakeBot) != nil:
			return problem(http.StatusMethodNotAllowed, "405 Method Not Allowed")
		}
		return http.StatusOK, mergeRequest(c.repo, p)
	})

	g.handle(mux, "GET"+issues, nil, func(c *gitLabCall) (int, any) {
		return gitLabPage(c, slices.DeleteFunc(slices.Clone(c.repo.issues), func(i *Issue) bool { return !c.inScope(i.Author) }), gitLabIssue)
	})
	g.handle(mux, "POST"+issues, nil, func(c *gitLabCall) (int, any) {
		return http.StatusCreated, gitLabIssue(g.Fake.addIssue(c.repo, fakeBot, c.body.text("title"), g.description(c)))
	})
	g.handle(mux, "PUT"+issues+"/{iid}", nil, func(c *gitLabCall) (int, any) {
		issue := c.repo.issue(c.iid())
		issue.Body = g.description(c)
		return http.StatusOK, gitLabIssue(issue)
	})
}

func (c *gitLabCall) iid() int {
	n, _ := strconv.Atoi(c.PathValue("iid"))
	return n
}

func (c *gitLabCall) selects(parameter, value string) bool {
	return c.FormValue(parameter) == "" || c.FormValue(parameter) == value
}

func (c *gitLabCall) inScope(author string) bool {
	return c.FormValue("scope") != "created_by_me" || author == fakeBot
}

func (g *GitLab) createMergeRequest(c *gitLabCall) (int, any) {
	p := Pull{Author: fakeBot}
	p.Branch, p.Base = c.body.text("source_branch"), c.body.text("target_branch")
	g.UnseenBranch--
	switch other := c.repo.duplicate(p.Branch, p.Base); {
	case c.repo.kind == NoPulls:
		return problem(http.StatusForbidden, "403 Forbidden")
	case c.repo.branches[p.Branch] == "" || g.UnseenBranch >= 0:
		return problem(http.StatusBadRequest, object{"source_branch": []string{"does not exist"}})
	case c.repo.branches[p.Base] == "":
		return problem(http.StatusBadRequest, object{"target_branch": []string{"does not exist"}})
	case other != nil:
		return problem(http.StatusConflict, []string{fmt.Sprint("Another open merge request already exists for this source branch: !", other.Number)})
	case !g.setFields(c, &p):
		return problem(http.StatusBadRequest, object{"title": []string{"is too long (maximum is 255 characters)"}})
	}
	return http.StatusCreated, mergeRequest(c.repo, g.Fake.addPull(c.repo, p))
}

// setFields applies what creating and updating have in common.
func (g *GitLab) setFields(c *gitLabCall, p *Pull) (valid bool) {
	if title := c.body.text("title"); utf8.RuneCountInString(title) > 255 {
		return false
	} else if title != "" {
		p.Title, p.Draft = strings.CutPrefix(title, "Draft: ")
	}
	if c.body["description"] != nil {
		p.Body = g.description(c)
	}
	p.Labels = union(p.Labels, strings.FieldsFunc(c.body.text("labels")+","+c.body.text("add_labels"), func(r rune) bool { return r == ',' })...)
	for key, people := range map[string]*[]string{"reviewer_ids": &p.Reviewers, "assignee_ids": &p.Assignees} {
		for i, name := range gitLabUsers() {
			if slices.Contains(c.body.texts(key), strconv.Itoa(i+1)) {
				*people = union(*people, name)
			}
		}
	}
	return true
}

var (
	quickAction = regexp.MustCompile(`(?im)^/(close|merge|approve|label|assign|draft|ready|title|target_branch)\b`)
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
)

// description returns the text as GitLab stores it. A quick action in it would
// run with the bot's rights, so it fails the test.
func (g *GitLab) description(c *gitLabCall) string {
	text := strings.TrimRight(strings.ReplaceAll(c.body.text("description"), "\r", ""), " \t\n")
	if action := quickAction.FindString(fencedCode.ReplaceAllString(text, "")); action != "" || strings.Contains(text, "\x00") {
		g.t.Errorf("scmtest: the description has a NUL or the quick action %q", action)
	}
	return text
}

func gitLabState(p *Pull) string {
	if p.State == Open {
		return "opened"
	}
	return string(p.State)
}

func gitLabTitle(p *Pull) string {
	if p.Draft {
		return "Draft: " + p.Title
	}
	return p.Title
}

func sourceProject(r *fakeRepo, p *Pull) int {
	if p.Fork {
		return 1_000_000 + r.id
	}
	return r.id
}

func mergeRequest(r *fakeRepo, p *Pull) object {
	users := func(names []string) (list []any) {
		for _, name := range names {
			list = append(list, gitLabUser(name))
		}
		return list
	}
	return object{
		"iid": p.Number, "web_url": p.URL, "title": gitLabTitle(p), "description": p.Body, "state": gitLabState(p), "updated_at": p.Updated,
		"source_branch": p.Branch, "target_branch": p.Base, "sha": p.Head, "source_project_id": sourceProject(r, p), "target_project_id": r.id,
		"author": gitLabUser(p.Author), "labels": p.Labels, "reviewers": users(p.Reviewers), "assignees": users(p.Assignees),
	}
}

func gitLabIssue(i *Issue) any {
	state := "closed"
	if i.Open {
		state = "opened"
	}
	return object{"id": i.Number, "iid": i.Number, "web_url": i.URL, "title": i.Title, "description": i.Body, "state": state}
}
