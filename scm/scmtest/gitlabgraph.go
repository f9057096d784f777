package scmtest

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

func (g *GitLab) graphQL(c *gitLabCall) (int, any) {
	_, selection, _ := strings.Cut(c.body.text("query"), "{")
	parser := graphParser{graphToken.FindAllString(selection, -1), c.body.child("variables")}
	if cost := complexity(parser.fields()); cost > g.MaxComplexity {
		message := fmt.Sprintf("Query has complexity of %d, which exceeds max complexity of %d", cost, g.MaxComplexity)
		return http.StatusOK, object{"errors": []graphError{{Message: message}}}
	}
	return http.StatusOK, runGraphQL(g.t, c.body, object{
		"currentUser": userNode(fakeBot),
		"projects": resolver(func(args object) any {
			var found []*fakeRepo
			for _, id := range slices.Backward(args.texts("ids")) {
				if r := g.project(path.Base(id)); r != nil {
					found = append(found, r)
				}
			}
			return connection(args, found, projectNode)
		}),
	})
}

// complexity follows GitLab's rules: a field costs 1, or more if it reads the
// repository or sorts, and a connection adds a hundredth for each row asked for.
func complexity(fields []field) (total int) {
	for _, f := range fields {
		own := cmp.Or(map[string]int{"branchNames": 170, "lastCommit": 10, "tree": 2, "diffHeadSha": 2, "projects": 2, "mergeRequests": 2}[f.name], 1)
		total += (own + complexity(f.fields)) * (100 + f.args.number("first")) / 100
	}
	return total
}

func userNode(name string) object {
	return object{"id": fmt.Sprint("gid://gitlab/User/", slices.Index(gitLabUsers(), name)+1)}
}

func projectNode(r *fakeRepo) object {
	return object{
		"id":              fmt.Sprint("gid://gitlab/Project/", r.id),
		"userPermissions": object{"pushCode": r.writable()},
		"repository": object{
			"branchNames": resolver(func(args object) any {
				names := branchesWhere(r, func(name string) bool {
					return strings.HasPrefix(name, strings.TrimSuffix(args.text("searchPattern"), "*"))
				})
				return names[:min(len(names), args.number("limit"))]
			}),
			"tree": resolver(func(args object) any {
				if tip := r.branches[cmp.Or(strings.TrimPrefix(args.text("ref"), "refs/heads/"), r.main)]; tip != "" {
					return object{"lastCommit": object{"sha": tip}}
				}
				return object{"lastCommit": nil}
			}),
		},
		"mergeRequests": resolver(func(args object) any {
			found := slices.DeleteFunc(slices.Clone(r.pulls), func(p *Pull) bool {
				return gitLabState(p) != args.text("state") || args["sourceBranches"] != nil && !slices.Contains(args.list("sourceBranches"), any(p.Branch))
			})
			if args.text("sort") == "UPDATED_DESC" {
				slices.SortFunc(found, func(a, b *Pull) int { return a.Updated.Compare(b.Updated) })
			}
			slices.Reverse(found)
			page := connection(args, found, func(p *Pull) object {
				return object{
					"iid": strconv.Itoa(p.Number), "webUrl": p.URL, "title": gitLabTitle(p), "description": p.Body, "updatedAt": p.Updated,
					"sourceBranch": p.Branch, "targetBranch": p.Base, "diffHeadSha": p.Head, "sourceProjectId": sourceProject(r, p), "author": userNode(p.Author),
				}
			})
			if page, ok := page.(object); ok {
				page["count"] = len(found)
			}
			return page
		}),
	}
}
