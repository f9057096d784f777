package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
)

const (
	// A query has ten seconds. A page is halved when it takes longer.
	fullPage, leastPage = 50, 3
	namesPerQuery       = 25
)

// listing is one call of List.
type listing struct {
	*forge
	sel     scm.Selection
	batches cache.Memo[string, map[string]*scm.Repo]
}

func (f *forge) List(ctx context.Context, sel scm.Selection) ([]*scm.Repo, error) {
	var installed []string
	if f.app != nil {
		var err error
		if installed, err = f.app.discover(ctx); err != nil {
			return nil, err
		}
	}
	l := &listing{forge: f, sel: sel}
	batchOf := batchNames(sel.Names())
	return sel.List(ctx, scm.Catalog{
		Owner: func(ctx context.Context, owner string) (repos []*scm.Repo, err error) {
			if owner != "" || f.app == nil {
				return l.owned(ctx, owner)
			}
			for _, owner := range installed {
				more, ownerErr := l.owned(ctx, owner)
				repos, err = append(repos, more...), errors.Join(err, ownerErr)
			}
			return repos, err
		},
		Named: func(ctx context.Context, name string) (*scm.Repo, error) {
			if _, _, err := scm.SplitName(name); err != nil {
				return nil, err
			}
			batch := batchOf[name]
			repos, err := l.batches.Do(ctx, batch[0], func() (map[string]*scm.Repo, error) { return l.named(ctx, batch) })
			return repos[name], err
		},
	})
}

// batchNames gives each name the names of one owner that are asked for with it.
func batchNames(names []string) map[string][]string {
	byOwner, batchOf := map[string][]string{}, map[string][]string{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if owner, _, err := scm.SplitName(name); err == nil {
			byOwner[owner] = append(byOwner[owner], name)
		}
	}
	for _, names := range byOwner {
		for batch := range slices.Chunk(names, namesPerQuery) {
			for _, name := range batch {
				batchOf[name] = batch
			}
		}
	}
	return batchOf
}

// ask runs a query that selects repositories' fields.
func (l *listing) ask(ctx context.Context, a *account, selection func(fields string) string, vars variables, data any) (problems, error) {
	fields, all := repoFields, maps.Clone(vars)
	for i, base := range l.sel.Bases {
		fields += fmt.Sprintf(" %s%d: ref(qualifiedName: $%[1]s%[2]d) {%[3]s}", baseAlias, i, refFields)
		all[fmt.Sprintf("%s%d: String!", baseAlias, i)] = "refs/heads/" + base
	}
	if !l.lacksPullsSwitch.Load() {
		ps, err := a.partial(ctx, "me: viewer {login} "+selection(fields+" "+pullsSwitch), all, data)
		if !slices.ContainsFunc(ps, func(p problem) bool { return strings.Contains(p.Message, pullsSwitch) }) {
			return ps, err
		}
		l.lacksPullsSwitch.Store(true)
	}
	return a.partial(ctx, "me: viewer {login} "+selection(fields), all, data)
}

type viewer struct{ Login string }

func (f *forge) notice(me *viewer) {
	if me != nil {
		f.viewer.Store(&viewer{me.Login})
	}
}

// login is empty before the first listing.
func (f *forge) login() string {
	if me := f.viewer.Load(); me != nil {
		return me.Login
	}
	return ""
}

func (l *listing) owned(ctx context.Context, owner string) ([]*scm.Repo, error) {
	a, err := l.account(ctx, owner)
	if err != nil {
		return nil, err
	}
	repos, err := l.walk(ctx, a, owner)
	if l.app != nil && err == nil {
		var i *installation
		if i, err = l.app.installation(ctx, owner); err == nil {
			err = i.markUnselected(ctx, repos)
		}
	}
	return repos, err
}

// walk goes through an owner's repositories in an order that activity does not change.
func (l *listing) walk(ctx context.Context, a *account, owner string) (repos []*scm.Repo, unreadable error) {
	root, affiliations := "viewer", "OWNER, ORGANIZATION_MEMBER, COLLABORATOR"
	vars := variables{"after: String": nil}
	if owner != "" {
		root, affiliations, vars["owner: String!"] = "repositoryOwner(login: $owner)", "OWNER", owner
	}
	selection := func(fields string) string {
		return "owner: " + root + " {repositories(first: $size, after: $after, ownerAffiliations: [" + affiliations +
			"], orderBy: {field: CREATED_AT, direction: ASC}) {" + pageInfo + " nodes {" + fields + "}}}"
	}
	for size := fullPage; ; {
		var data struct {
			Me    *viewer
			Owner *struct{ Repositories *connection[repoNode] }
		}
		vars["size: Int!"] = size
		ps, err := l.ask(ctx, a, selection, vars, &data)
		if heavy := scm.Status(err) >= http.StatusInternalServerError || slices.ContainsFunc(ps, func(p problem) bool { return !p.lasting() }); heavy && size > leastPage {
			size /= 2
			continue
		}
		l.notice(data.Me)
		switch {
		case err != nil:
			return repos, err
		case data.Owner == nil && len(ps) == 0:
			return repos, l.refusal(http.StatusNotFound, "there is no organisation or user named "+owner)
		case data.Owner == nil || data.Owner.Repositories == nil:
			return repos, errors.Join(l.failure(ps), errIncomplete)
		}
		page := data.Owner.Repositories
		for i, node := range page.Nodes {
			var own problems
			own, ps = ps.under("owner", "repositories", "nodes", float64(i))
			if node == nil {
				unreadable = fmt.Errorf("a repository cannot be read: %w", errors.Join(l.failure(own), errIncomplete))
			} else if l.sel.Matches(node.NameWithOwner) {
				repos = append(repos, l.repo(ctx, a, node, own))
			}
		}
		if len(ps) > 0 {
			return repos, l.failure(ps)
		}
		if !page.PageInfo.HasNextPage {
			return repos, unreadable
		}
		vars["after: String"] = page.PageInfo.EndCursor
	}
}

// named looks up repositories of one owner together.
func (l *listing) named(ctx context.Context, names []string) (map[string]*scm.Repo, error) {
	owner, _, _ := strings.Cut(names[0], "/")
	a, err := l.account(ctx, owner)
	if err != nil {
		return nil, err
	}
	vars := variables{"owner: String!": owner}
	for i, name := range names {
		vars[fmt.Sprintf("r%d: String!", i)] = name[len(owner)+1:]
	}
	var data map[string]*repoNode
	ps, err := l.ask(ctx, a, func(fields string) (selection string) {
		for i := range names {
			selection += fmt.Sprintf("r%d: repository(owner: $owner, name: $r%[1]d) {%s} ", i, fields)
		}
		return selection
	}, vars, &data)
	if err != nil {
		return nil, err
	}
	if me := data["me"]; me != nil {
		l.notice(&me.viewer)
	}
	repos := map[string]*scm.Repo{}
	for i, name := range names {
		alias := fmt.Sprint("r", i)
		own, _ := ps.under(alias)
		switch node := data[alias]; {
		case node != nil:
			repos[name] = l.repo(ctx, a, node, own)
		case len(own) > 0:
			repos[name] = &scm.Repo{Name: name, Err: l.failure(own)}
		default:
			return nil, errors.Join(l.failure(ps), errIncomplete)
		}
	}
	return repos, nil
}
