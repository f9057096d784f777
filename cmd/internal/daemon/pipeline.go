package daemon

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// Pipeline is the daemon's way to the outside.
type Pipeline interface {
	// Run tells quota what the forge says is left of its rate limits.
	Run(ctx context.Context, cfg *config.Config, opts updater.RunOptions, quota func(resource string, remaining int)) (*updater.Fleet, error)
	// Sources returns the repository (OWNER/REPO) in which a registry says that
	// each dependency is developed, or "" if none does. Look-ups that may
	// succeed later are left out.
	Sources(ctx context.Context, cfg *config.Config, deps []source.Dep) map[source.Dep]string
}

// Wired is the real [Pipeline]. It is built afresh for each call, so that
// nothing that one run learnt of upstreams outlives it.
type Wired wire.Options

// Run implements [Pipeline].
func (w Wired) Run(ctx context.Context, cfg *config.Config, opts updater.RunOptions, quota func(string, int)) (*updater.Fleet, error) {
	w.Config, w.Quota, w.Shards = cfg, quota, opts.Shards
	pipeline, err := wire.Fleet(wire.Options(w))
	if err != nil {
		return nil, err
	}
	defer pipeline.Close()
	return pipeline.Run(ctx, pipeline.Forge, opts)
}

// Sources implements [Pipeline].
func (w Wired) Sources(ctx context.Context, cfg *config.Config, deps []source.Dep) map[source.Dep]string {
	w.Config = cfg
	pipeline, err := wire.Fleet(wire.Options(w))
	if err != nil {
		return nil // The next run says why.
	}
	defer pipeline.Close()
	var (
		group   errgroup.Group
		mu      sync.Mutex
		sources = map[source.Dep]string{}
	)
	group.SetLimit(scm.Concurrency)
	for _, dep := range deps {
		group.Go(func() error {
			return survive(w.Log, func() error {
				repository, err := developedIn(ctx, pipeline.Registry, dep)
				if err != nil && !errors.Is(err, transport.ErrDenied) {
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				sources[dep] = repository
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		w.Log.Warn("a registry did not say where a dependency is developed", "error", err)
	}
	return sources
}

// developedIn asks private registries only: the public ones insist on conventional names.
func developedIn(ctx context.Context, registry *registryclient.Client, dep source.Dep) (string, error) {
	parse := source.ParseModule
	if dep.Kind == source.KindProvider {
		parse = source.ParseProvider
	}
	addr, _ := parse(dep.Name) // What does not parse is in no registry.
	if addr.Host == "" || addr.Type != source.Registry && addr.Type != source.Provider {
		return "", nil
	}
	listing, err := registry.Releases(ctx, addr)
	if err != nil || len(listing.Releases) == 0 {
		return "", err
	}
	repo, _, err := registry.SourceRepository(ctx, addr, listing.Releases[len(listing.Releases)-1])
	return repo.Path, err
}
