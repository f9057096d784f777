package registryclient

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

// gitRoute is one way into a repository.
type gitRoute struct {
	url       string
	login     string // from the source
	onForge   string // OWNER/REPO, if the forge's token is to be sent
	anonymous bool
}

// gitRoutes lists the ways in, in the order to try them. HTTPS comes before
// SSH, which fails slowly where there is no key or its port is closed.
func (c *Client) gitRoutes(addr source.Addr) []gitRoute {
	written := gitRoute{url: addr.URL, login: addr.Login}
	u, err := url.Parse(addr.URL)
	if err != nil || addr.Login != "" {
		return []gitRoute{written}
	}
	switch forge := c.forgeURL(); {
	case u.Scheme == "ssh" && strings.EqualFold(u.Hostname(), forge.Hostname()):
		return []gitRoute{{url: forge.JoinPath(addr.Path + ".git").String(), onForge: addr.Path}, written}
	case u.Scheme == "ssh" && slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org"}, u.Hostname()):
		return []gitRoute{{url: "https://" + u.Hostname() + "/" + addr.Path + ".git", anonymous: true}, written}
	case transport.SameOrigin(u, forge):
		// A forge may live in a folder of its host.
		if name, ok := strings.CutPrefix("/"+addr.Path, strings.TrimSuffix(forge.Path, "/")+"/"); ok {
			return []gitRoute{{url: addr.URL, onForge: name}, written}
		}
	}
	return []gitRoute{written}
}

func (c *Client) remote(ctx context.Context, route gitRoute) (remote git.Remote, err error) {
	remote = git.Remote{URL: route.url, Anonymous: route.anonymous, Trusted: route.onForge != ""}
	switch user, password, paired := strings.Cut(route.login, ":"); {
	case route.onForge != "":
		remote.User, remote.Password, err = c.opts.Forge.Login(ctx, route.onForge)
	case paired:
		remote.User, remote.Password = user, password
	case user != "":
		remote.User, remote.Password = user, user // Forges look for a lone token in either.
	}
	return remote, err
}

// overGit takes the route that listed the refs, or else tries each in turn. A
// refusal is lasting only if every route gave one.
func overGit[T any](c *Client, addr source.Addr, use func(gitRoute) (T, error)) (T, error) {
	routes := c.gitRoutes(addr)
	if known, ok := c.routes.Load(addr.Package()); ok {
		routes = []gitRoute{known.(gitRoute)}
	}
	first := routes[0]
	value, err := use(first)
	if err == nil {
		return value, nil
	}
	if isDenied(err) && first.onForge != "" {
		err = fmt.Errorf("%w (the forge's token was used)", err)
	} else if isDenied(err) && first.login != "" {
		err = fmt.Errorf("%w (the credentials in the source were used)", err)
	}
	if len(routes) == 1 || !isDenied(err) && routes[1].url == first.url {
		return value, err
	}
	value, second := use(routes[1])
	switch {
	case second == nil || isDenied(err) && !isDenied(second):
		return value, second
	case isDenied(err) && routes[1].url != first.url:
		return value, fmt.Errorf("%w; %w", second, err)
	}
	return value, err
}

// refsKey names a listing. Unless exact, it is shared by the spellings of a URL
// with and without ".git".
type refsKey struct {
	route gitRoute
	exact bool
}

type listedRefs struct {
	*git.Refs
	url string // the spelling that was asked
}

func (c *Client) listRoute(ctx context.Context, route gitRoute) (*git.Refs, error) {
	list := func() (listedRefs, error) {
		found := listedRefs{url: route.url}
		remote, err := c.remote(ctx, route)
		if err == nil {
			found.Refs, err = c.opts.Git.Refs(ctx, remote)
		}
		return found, err
	}
	shared := route
	shared.url = strings.TrimSuffix(strings.TrimRight(route.url, "/"), ".git")
	found, err := c.refs.Do(ctx, refsKey{route: shared}, list)
	if isDenied(err) && found.url != route.url {
		found, err = c.refs.Do(ctx, refsKey{route, true}, list) // Some servers take only one spelling.
	}
	return found.Refs, err
}

func (c *Client) gitRefs(ctx context.Context, addr source.Addr) (*git.Refs, error) {
	return overGit(c, addr, func(route gitRoute) (*git.Refs, error) {
		refs, err := c.listRoute(ctx, route)
		if err == nil {
			c.routes.Store(addr.Package(), route)
		}
		return refs, err
	})
}

func (c *Client) gitReleases(ctx context.Context, addr source.Addr) (*Listing, error) {
	refs, err := c.gitRefs(ctx, addr)
	if err != nil {
		return nil, err
	}
	l := &Listing{Branches: refs.Branches}
	for name, commit := range refs.Tags {
		l.Releases = append(l.Releases, tagged(name, commit))
	}
	return l.sorted(), nil
}

func (c *Client) openRoute(ctx context.Context, route gitRoute) (*git.Repo, error) {
	return c.repos.Do(ctx, route, func() (*git.Repo, error) {
		repo, err := c.opts.Git.Open(ctx, func(ctx context.Context) (git.Remote, error) { return c.remote(ctx, route) })
		if err == nil {
			c.onClose(repo.Close)
		}
		return repo, err
	})
}

// Repository opens a Git address with the right credentials. The client closes it.
func (c *Client) Repository(ctx context.Context, addr source.Addr) (*git.Repo, *git.Refs, error) {
	refs, err := c.gitRefs(ctx, addr)
	if err != nil {
		return nil, nil, err
	}
	repo, err := overGit(c, addr, func(route gitRoute) (*git.Repo, error) { return c.openRoute(ctx, route) })
	return repo, refs, err
}

// fetch gets one commit, and lists no refs for it.
func (c *Client) fetch(ctx context.Context, addr source.Addr, filter git.Filter, commit string) (*git.Repo, error) {
	key := addr.Package()
	key.Ref = commit
	return c.fetches.Do(ctx, key, func() (*git.Repo, error) {
		return overGit(c, addr, func(route gitRoute) (*git.Repo, error) {
			repo, err := c.openRoute(ctx, route)
			if err != nil {
				return nil, err
			}
			return repo, repo.Fetch(ctx, filter, 1, commit)
		})
	})
}

var (
	fullCommit  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	shortCommit = regexp.MustCompile(`^[0-9a-f]{7,}$`)
)

// resolve finds the commit of addr.Ref, and says whether that is a branch.
func (c *Client) resolve(ctx context.Context, addr source.Addr) (commit string, branch bool, err error) {
	lower := strings.ToLower(addr.Ref)
	if fullCommit.MatchString(lower) {
		return lower, false, nil
	}
	refs, err := c.gitRefs(ctx, addr)
	if err != nil {
		return "", false, err
	}
	name := strings.TrimPrefix(addr.Ref, "refs/")
	if commit, ok := refs.Tags[strings.TrimPrefix(name, "tags/")]; ok {
		return commit, false, nil
	}
	if name == "" || name == "HEAD" {
		name = refs.Head
	}
	if commit, ok := refs.Branches[strings.TrimPrefix(name, "heads/")]; ok {
		return commit, true, nil
	}
	if !shortCommit.MatchString(lower) {
		return "", false, denied("%s has no tag or branch %q", addr.Package(), name)
	}
	for _, commit := range slices.Concat(slices.Collect(maps.Values(refs.Tags)), slices.Collect(maps.Values(refs.Branches))) {
		if strings.HasPrefix(commit, lower) {
			return commit, false, nil
		}
	}
	return "", false, denied("no tag or branch of %s is at %s, and git fetches other commits only by their full ID; write that in the source", addr.Package(), addr.Ref)
}

// packageFilter takes a repository that is one module in one fetch, and of a
// monorepo only the files that are read.
func packageFilter(addr source.Addr) git.Filter {
	if addr.Subdir == "" {
		return git.Whole
	}
	return git.NoBlobs
}

// repositoryAt reads the web address that a registry gives as a source.
func repositoryAt(text string) (source.Addr, bool) {
	if !strings.HasPrefix(text, "https://") {
		return source.Addr{}, false
	}
	addr, err := source.ParseModule("git::" + text)
	addr.Login = ""
	return addr.Package(), err == nil
}
