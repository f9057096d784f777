package scmtest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

func (g *GitHub) graphQL(c *gitHubCall) (int, any) {
	if g.TimesOutAbove > 0 && c.body.child("variables").number("size") > g.TimesOutAbove {
		return http.StatusBadGateway, refusal("We couldn't respond to your request in time.")
	}
	if strings.HasPrefix(c.body.text("query"), "mutation") {
		return http.StatusOK, runGraphQL(g.t, c.body, object{
			"updateRefs":                    g.mutation(c.who, "repositoryId", g.updateRefs),
			"convertPullRequestToDraft":     g.mutation(c.who, "pullRequestId", g.setDraft(true)),
			"markPullRequestReadyForReview": g.mutation(c.who, "pullRequestId", g.setDraft(false)),
		})
	}
	owned := func(prefix string) []*fakeRepo {
		return slices.DeleteFunc(slices.Clone(g.Fake.repos), func(r *fakeRepo) bool {
			return !c.who.reads(r) || len(r.name) < len(prefix) || !strings.EqualFold(r.name[:len(prefix)], prefix)
		})
	}
	node := func(r *fakeRepo) object { return g.repoNode(c.who, r) }
	owner := func(prefix string) object {
		return object{"login": c.who.login, "repositories": resolver(func(args object) any { return connection(args, owned(prefix), node) })}
	}
	return http.StatusOK, runGraphQL(g.t, c.body, object{
		"viewer": owner(""),
		"repositoryOwner": resolver(func(args object) any {
			if login := args.text("login"); strings.EqualFold(login, g.Owner) || len(owned(login+"/")) > 0 {
				return owner(login + "/")
			}
			return nil
		}),
		"repository": resolver(func(args object) any {
			name := args.text("owner") + "/" + args.text("name")
			if r := g.Fake.find(name); c.who.reads(r) {
				return node(r)
			}
			return graphError{Type: "NOT_FOUND", Message: "Could not resolve to a Repository with the name '" + name + "'."}
		}),
	})
}

func (g *GitHub) repoNode(who *grant, r *fakeRepo) object {
	ref := func(branch string) any {
		if r.branches[branch] == "" {
			return nil
		}
		return object{"name": branch, "target": object{"oid": r.branches[branch]}}
	}
	var permission any // null for an App
	if !who.isBot() {
		if permission = "WRITE"; r.kind == ReadOnly {
			permission = "READ"
		}
	}
	return object{
		"id": fmt.Sprint("R_", r.id), "nameWithOwner": r.name, "url": g.URL + "/" + r.name, "diskUsage": max(r.size>>10, 1),
		"isPrivate": r.kind != Public, "isArchived": r.kind == Archived, "isFork": r.kind == Fork, "isMirror": r.kind == Mirror,
		"isDisabled": false, "isLocked": false, "hasPullRequestsEnabled": r.kind != NoPulls,
		"viewerPermission": permission, "viewerDefaultMergeMethod": "MERGE",
		"defaultBranchRef": ref(r.main),
		"ref":              resolver(func(args object) any { return ref(strings.TrimPrefix(args.text("qualifiedName"), "refs/heads/")) }),
		"refs": resolver(func(args object) any {
			prefix := strings.TrimPrefix(args.text("refPrefix"), "refs/heads/")
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.branches)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
			return connection(args, names, func(name string) object {
				return object{"name": name[len(prefix):], "target": object{"oid": r.branches[name]}}
			})
		}),
		"pullRequest": resolver(func(args object) any {
			if p := r.pull(args.number("number")); p != nil {
				return who.pullNode(p)
			}
			return graphError{Type: "NOT_FOUND", Message: "Could not resolve to a PullRequest."}
		}),
		"pullRequests": resolver(func(args object) any { return connection(args, selectPulls(r, args), who.pullNode) }),
		"issues": resolver(func(args object) any {
			author := args.child("filterBy").text("createdBy")
			issues := slices.DeleteFunc(slices.Clone(r.issues), func(issue *Issue) bool { return author != "" && issue.Author != author })
			return connection(args, issues, func(issue *Issue) object {
				return object{
					"number": issue.Number, "url": issue.URL, "title": issue.Title, "body": issue.Body,
					"closed": !issue.Open, "viewerDidAuthor": issue.Author == who.login,
				}
			})
		}),
	}
}

func selectPulls(r *fakeRepo, args object) []*Pull {
	pulls := slices.DeleteFunc(slices.Clone(r.pulls), func(p *Pull) bool {
		return args["states"] != nil && !slices.Contains(args.texts("states"), strings.ToUpper(string(p.State))) ||
			args["headRefName"] != nil && args.text("headRefName") != p.Branch
	})
	order := args.child("orderBy")
	if order.text("field") == "UPDATED_AT" {
		slices.SortFunc(pulls, func(a, b *Pull) int { return a.Updated.Compare(b.Updated) })
	}
	if order.text("direction") == "DESC" {
		slices.Reverse(pulls)
	}
	return pulls
}

func (who *grant) pullNode(p *Pull) object {
	return object{
		"id": p.ID, "number": p.Number, "url": p.URL, "title": p.Title, "body": p.Body, "state": strings.ToUpper(string(p.State)),
		"isDraft": p.Draft, "headRefName": p.Branch, "headRefOid": p.Head, "baseRefName": p.Base,
		"isCrossRepository": p.Fork, "viewerDidAuthor": p.Author == who.login, "updatedAt": p.Updated,
	}
}

// mutation finds the repository from the node ID under key, and checks access.
func (g *GitHub) mutation(who *grant, key string, apply func(r *fakeRepo, input object) (problem string)) resolver {
	return func(args object) any {
		input, index := args.child("input"), 0
		_, numbers, _ := strings.Cut(input.text(key), "_")
		if _, err := fmt.Sscanf(numbers, "%d", &index); err != nil || index < 1 || index > len(g.Fake.repos) {
			return graphError{Type: "NOT_FOUND", Message: "Could not resolve to a node."}
		}
		r := g.Fake.repos[index-1]
		if !who.writes(r) {
			return graphError{Type: "FORBIDDEN", Message: who.forbidden()}
		}
		if problem := apply(r, input); problem != "" {
			return graphError{Type: "UNPROCESSABLE", Message: problem}
		}
		return object{"clientMutationId": nil}
	}
}

func (g *GitHub) setDraft(draft bool) func(*fakeRepo, object) string {
	return func(r *fakeRepo, input object) string {
		i := slices.IndexFunc(r.pulls, func(p *Pull) bool { return p.ID == input.text("pullRequestId") })
		if draft && g.NoDrafts {
			return "Draft pull requests are not supported in this repository."
		}
		r.pulls[i].Draft = draft
		g.Fake.touch(r, r.pulls[i])
		return ""
	}
}

// updateRefs is atomic.
func (g *GitHub) updateRefs(r *fakeRepo, input object) (problem string) {
	none, moves := strings.Repeat("0", 40), map[string]string{}
	for _, item := range input.list("refUpdates") {
		update := object(item.(map[string]any))
		branch, after := strings.TrimPrefix(update.text("name"), "refs/heads/"), update.text("afterOid")
		switch tip := r.branches[branch]; {
		case update["beforeOid"] != nil && update.text("beforeOid") != cmp.Or(tip, none):
			return "A ref is not at the expected commit."
		case after == none:
			after = ""
		case !r.git.has(after):
			return "Object does not exist."
		case tip != "" && !update.flag("force") && !r.git.contains(after, tip):
			return "Update is not a fast forward."
		}
		moves[branch] = after
	}
	for branch, commit := range moves {
		r.git.setBranch(branch, commit)
	}
	g.Fake.refresh(r)
	return ""
}
