// Package updater runs the pipeline, each stage of which is a subpackage:
//
//	scm (list, fetch) → scan → plan → edit + lock → describe → reconcile → scm (publish)
package updater

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/facts"
	"github.com/tfbump/tfbump/updater/plan"
)

// Options is what the pipeline is given.
type Options struct {
	Config   *config.Config
	Registry *registryclient.Client
	Git      *git.Client
	Cache    *cache.Store
	Log      *slog.Logger     // nil logs nothing
	Now      func() time.Time // nil is the real clock
	// Progress, if set, is told of each step. It is called concurrently.
	Progress func(done, total int, what string)
}

// Updater serves one run: what it learns of upstreams, it learns once.
type Updater struct {
	Options
	facts     plan.Facts
	describer *describe.Describer
}

// New returns an Updater.
func New(opts Options) *Updater {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Progress == nil {
		opts.Progress = func(int, int, string) {}
	}
	known := facts.New(opts.Registry, opts.Cache)
	return &Updater{Options: opts, facts: known, describer: describe.New(opts.Registry, opts.Cache, known.Changelogs)}
}
