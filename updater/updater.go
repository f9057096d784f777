// Package updater runs the pipeline, each stage of which is a subpackage:
//
//	scm (list, fetch) → scan → plan → edit + lock → describe → reconcile → scm (publish)
package updater

import (
	"cmp"
	"context"
	"io/fs"
	"log/slog"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe"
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
	return &Updater{Options: opts, describer: describe.New(opts.Registry, opts.Cache)}
}

// FolderOptions selects what Plan and Apply work on.
type FolderOptions struct {
	Dir    string   // slash-separated, below the top; empty for all
	Only   []string // dependency names
	Bodies bool     // write descriptions, which needs changelogs
	Diff   bool     // add patches, which needs provider hashes
}

// Plan shows the updates for the folder top, under Config.Policy as it is.
func (u *Updater) Plan(ctx context.Context, top string, opts FolderOptions) (*Result, error) {
	panic("todo")
}

// Apply writes each dependency's next step into the folder top, checked
// against what the ones before it left.
func (u *Updater) Apply(ctx context.Context, top string, opts FolderOptions) (*Result, error) {
	panic("todo")
}

// render returns the new content of each file that an update changes. It
// fetches provider hashes, so it may be slow and may fail.
func (u *Updater) render(ctx context.Context, base fs.FS, update *plan.Update) (map[string][]byte, error) {
	panic("todo")
}

// newResult carries over all of a plan but its updates.
func newResult(p *plan.Plan) *Result { panic("todo") }

// newUpdate fills in what the plan and the review say; review may be nil.
func newUpdate(update *plan.Update, policy *config.Policy, review *describe.Review) Update {
	panic("todo")
}
