package scm

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/scm/transport"
)

const globChars = "*?[{"

// Concurrency is how many requests a listing keeps in flight.
const Concurrency = 16

// Matches reports whether the patterns and Keep select a repository. Letter
// case is ignored. A glob or an exclusion that matches a group covers all that
// is below it, so acme/* includes subgroups.
func (s Selection) Matches(name string) bool {
	return !s.drops(name) && slices.ContainsFunc(s.Patterns, func(pattern string) bool {
		if isGlob(pattern) {
			return !strings.HasPrefix(pattern, "!") && covers(pattern, name)
		}
		return strings.EqualFold(pattern, name)
	})
}

func (s Selection) drops(name string) bool {
	return s.Keep != nil && !s.Keep(name) || slices.ContainsFunc(s.Patterns, func(pattern string) bool {
		excluded, ok := strings.CutPrefix(pattern, "!")
		return ok && covers(excluded, name)
	})
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, globChars) }

func covers(pattern, name string) bool {
	pattern = strings.ToLower(pattern)
	for name = strings.ToLower(name); name != "." && name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(pattern, name) {
			return true
		}
	}
	return false
}

// Catalog is a forge's part in a listing. Its functions run concurrently, and
// set Skip on a repository that cannot have pull requests.
type Catalog struct {
	// Owner lists an organisation, a user, or a group with its subgroups. The
	// empty owner stands for everything that the token is a member of. It may
	// return some repositories with an error.
	Owner func(ctx context.Context, owner string) ([]*Repo, error)
	// Named finds one repository, under its present name if it was renamed.
	Named func(ctx context.Context, name string) (*Repo, error)
	// Complete, if set, adds what the other two left out. It is called only for
	// selected repositories that have neither Skip nor Err.
	Complete func(ctx context.Context, repo *Repo) error
	// Nested says that owners have subgroups, so that acme/infra/* can be listed
	// as acme/infra.
	Nested bool
}

// List does for any forge what [Forge.List] promises.
func (s Selection) List(ctx context.Context, catalog Catalog) ([]*Repo, error) {
	owners, err := s.owners(catalog.Nested)
	if err != nil {
		return nil, err
	}
	var (
		names   = s.Names()
		byOwner = make([][]*Repo, len(owners))
		byName  = make([]*Repo, len(names))
	)
	err = each(ctx, len(owners)+len(names), func(ctx context.Context, i int) (err error) {
		if i < len(owners) {
			byOwner[i], err = s.globbed(ctx, catalog, owners[i])
			return err
		}
		i -= len(owners)
		if byName[i], err = catalog.Named(ctx, names[i]); err != nil {
			byName[i] = &Repo{Name: names[i], Err: err}
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	repos := slices.Concat(byName, slices.Concat(byOwner...))
	slices.SortStableFunc(repos, func(a, b *Repo) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	repos = slices.CompactFunc(repos, func(a, b *Repo) bool { return strings.EqualFold(a.Name, b.Name) })

	err = each(ctx, len(repos), func(ctx context.Context, i int) error {
		if r := repos[i]; catalog.Complete != nil && r.Skip == "" && r.Err == nil {
			r.Err = catalog.Complete(ctx, r)
			s.ShortenBodies(r)
		}
		return repos[i].Err
	})
	if err != nil {
		return nil, err
	}
	return repos, nil
}

func (s Selection) globbed(ctx context.Context, catalog Catalog, owner string) ([]*Repo, error) {
	repos, err := catalog.Owner(ctx, owner)
	repos = slices.DeleteFunc(repos, func(r *Repo) bool { return r.Skip != "" || r.Fork || !s.Matches(r.Name) })
	if SkipsReadOnly(repos) {
		repos = slices.DeleteFunc(repos, func(r *Repo) bool { return r.ReadOnly })
	}
	if err != nil {
		repos = append(repos, &Repo{Name: path.Join(owner, "*"), Err: err})
	}
	return repos, err
}

// SkipsReadOnly reports whether globs leave out the read-only ones among repos.
// A bot that may write to some repositories is not meant for the others. One
// that may write to none is there for reports, or must be told that it is weak.
func SkipsReadOnly(repos []*Repo) bool {
	return slices.ContainsFunc(repos, func(r *Repo) bool { return !r.ReadOnly && r.Err == nil && r.Skip == "" })
}

// Names returns the repositories that are asked for by name.
func (s Selection) Names() []string {
	return slices.DeleteFunc(slices.Clone(s.Patterns), func(pattern string) bool {
		return strings.HasPrefix(pattern, "!") || isGlob(pattern) || s.drops(pattern)
	})
}

// owners returns what must be listed for the globs.
func (s Selection) owners(nested bool) (owners []string, err error) {
	for _, pattern := range s.Patterns {
		if !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("the repository pattern %q is malformed: write OWNER/REPO or a glob such as acme/*", pattern)
		}
		if i := strings.IndexAny(pattern, globChars); i >= 0 && !strings.HasPrefix(pattern, "!") {
			end := strings.Index(pattern[:i], "/")
			if nested {
				end = strings.LastIndex(pattern[:i], "/")
			}
			owners = append(owners, strings.ToLower(pattern[:max(end, 0)]))
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners), nil
}

// each runs n jobs concurrently, and stops at a failure that spoils them all.
func each(parent context.Context, n int, job func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(Concurrency)
	for i := range n {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			err := job(ctx, i)
			if _, spent := errors.AsType[*transport.QuotaError](err); spent || Status(err) == 401 {
				return err
			}
			return context.Cause(parent)
		})
	}
	return group.Wait()
}

// ShortenBodies applies Shorten to a repository's pull requests.
func (s Selection) ShortenBodies(repo *Repo) {
	if s.Shorten != nil {
		for i := range repo.Pulls {
			repo.Pulls[i].Body = s.Shorten(repo.Pulls[i].Body)
		}
	}
}

// SplitName divides OWNER/REPO, for forges without subgroups.
func SplitName(name string) (owner, repo string, err error) {
	owner, repo, _ = strings.Cut(name, "/")
	if owner == "" || repo == "" || strings.Contains(repo, "/") {
		return "", "", fmt.Errorf("%q is not a repository's name: write OWNER/REPO, or OWNER/* for all of an owner's", name)
	}
	return owner, repo, nil
}

// SetBranches fills Heads and Branches from all of a repository's branches.
func (r *Repo) SetBranches(all map[string]string, bases []string) {
	r.Heads, r.Branches = map[string]string{}, map[string]string{}
	for name, commit := range all {
		if name == r.DefaultBranch || slices.Contains(bases, name) {
			r.Heads[name] = commit
		} else if strings.HasPrefix(name, BranchPrefix) {
			r.Branches[name] = commit
		}
	}
}
