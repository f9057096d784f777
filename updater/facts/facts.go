// Package facts answers the planner's questions about upstreams. It joins the
// registry client, which fetches packages, to the scanner, which reads them.
package facts

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/scan"
)

// Facts serves one run, and is safe for concurrent use. It reads each folder of
// each package once, and keeps the result for good if the package cannot change.
type Facts struct {
	*registryclient.Client
	// Changelogs is for descriptions too, so that a run reads each one once.
	Changelogs *changelog.Finder

	store *cache.Store
	needs cache.Memo[needsKey, *scan.Needs]
}

type needsKey struct {
	addr    source.Addr
	release string
	tool    source.Tool
}

// New returns the facts for a run.
func New(client *registryclient.Client, store *cache.Store) *Facts {
	return &Facts{Client: client, store: store, Changelogs: changelog.NewFinder(client, store)}
}

// Needs reads what addr.Subdir of a release requires.
func (f *Facts) Needs(ctx context.Context, addr source.Addr, release registryclient.Release, tool source.Tool) (*scan.Needs, error) {
	return f.needs.Do(ctx, needsKey{addr, release.Name, tool}, func() (*scan.Needs, error) {
		pkg, err := f.Package(ctx, addr, release)
		if err != nil {
			return nil, err
		}
		key := fmt.Sprintf("%q %q %s %s", pkg.ID, addr.Subdir, tool, f.store.Build())
		if needs, ok := cache.Get[*scan.Needs](f.store, "needs", key); ok {
			return needs, nil
		}
		files, dir, err := pkg.Open(ctx)
		if err != nil {
			return nil, err
		}
		needs, err := scan.Package(ctx, files, path.Join(dir, addr.Subdir), tool)
		if err == nil && pkg.ID != "" && !slices.ContainsFunc(needs.Calls, func(c scan.Call) bool { return c.Addr.Login != "" }) {
			cache.Put(f.store, "needs", key, needs)
		}
		return needs, err
	})
}

// Guide names the upgrade guide from one release to another, if there is one that can be found.
func (f *Facts) Guide(ctx context.Context, addr source.Addr, from, to registryclient.Release) string {
	addr.Subdir = "" // The guide is asked for when that folder is gone.
	guides := f.Changelogs.Find(ctx, changelog.Range{Addr: addr, From: from, To: to}).Guides
	if len(guides) == 0 {
		return ""
	}
	last := guides[len(guides)-1]
	return cmp.Or(last.URL, last.Name)
}
