package updater

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/plan"
	"github.com/tfbump/tfbump/updater/promote"
	"github.com/tfbump/tfbump/updater/reconcile"
)

// RunOptions selects what a run works on.
type RunOptions struct {
	Repositories []string // instead of the config's
	Only         []string // dependency names
	DryRun       bool
	Bodies       bool // in a dry run, write descriptions too
	// Shard, counted from 0, of Shards takes the repositories whose hash falls to it.
	Shard, Shards int
	// Stop, once closed, lets the writes in flight finish and starts no more.
	Stop <-chan struct{}
}

// run is what the repositories of one Run share.
type run struct {
	*Updater
	forge scm.Forge
	opts  RunOptions
	quota atomic.Pointer[transport.QuotaError]

	promoter *promote.Promoter
}

// Run opens and maintains pull requests. A repository's failure goes into its
// result; the error is for a run that could not start.
func (u *Updater) Run(ctx context.Context, forge scm.Forge, opts RunOptions) (*Fleet, error) {
	promoter, end := u.fleetPromoter(forge, opts.Repositories)
	defer end()
	r := &run{Updater: u, forge: forge, opts: opts, promoter: promoter}
	// The listing comes before every look-up, so that no pull request in it
	// offers a release that this run cannot see.
	reads, stop := r.untilStopped(ctx)
	defer stop()
	repos, err := forge.List(reads, r.selection())
	if err = explain(reads, err); err != nil && !r.spent(err) {
		return nil, maskedError{err}
	}

	results := make([][]*Result, len(repos))
	var (
		group errgroup.Group
		done  atomic.Int64
	)
	group.SetLimit(max(u.Config.Concurrency, 1))
	for i, repo := range repos {
		repos[i] = nil // Its listing can go as soon as it is done.
		group.Go(func() error {
			results[i] = r.repository(ctx, repo)
			u.Progress(int(done.Add(1)), len(results), repo.Name)
			return nil
		})
	}
	_ = group.Wait() // Failures are in the results.

	fleet := &Fleet{DryRun: opts.DryRun, Repositories: append([]*Result{}, slices.Concat(results...)...)}
	if quota := r.quota.Load(); quota != nil {
		fleet.ResumeAt = quota.Until
	}
	return fleet, nil
}

func (r *run) selection() scm.Selection {
	sel := scm.Selection{Patterns: r.Config.Repositories, Bases: r.Config.BaseBranches, Shorten: reconcile.Shorten}
	if len(r.opts.Repositories) > 0 {
		sel.Patterns = r.opts.Repositories
	}
	if r.opts.Shards > 1 {
		sel.Keep = func(name string) bool { return shardOf(name, r.opts.Shards) == r.opts.Shard }
	}
	return sel
}

// shardOf must not change between versions, which overlap during a roll-out.
func shardOf(name string, shards int) int {
	sum := sha256.Sum256([]byte(strings.ToLower(name)))
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(shards))
}

// errStopped is why nothing more is started once RunOptions.Stop is closed.
var errStopped = errors.New("the run was stopped")

// untilStopped returns the context for reads, which RunOptions.Stop cuts short:
// a download may outlast the time that a process is given to exit.
func (r *run) untilStopped(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-r.opts.Stop:
			cancel(errStopped)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// halted says why the run starts nothing more, or is nil.
func (r *run) halted() error {
	if quota := r.quota.Load(); quota != nil {
		return quota
	}
	select {
	case <-r.opts.Stop:
		return errStopped
	default:
		return nil
	}
}

// spent reports whether err only puts work off, and halts the run if it is the quota.
func (r *run) spent(err error) bool {
	quota, ok := errors.AsType[*transport.QuotaError](err)
	if ok {
		r.quota.CompareAndSwap(nil, quota)
	}
	return ok || errors.Is(err, errStopped)
}

// hangGrace is how long a repository may ignore its time-out before it is left behind.
const hangGrace = 10 * time.Second

// repository does one repository within its time-out, and never panics.
func (r *run) repository(ctx context.Context, repo *scm.Repo) []*Result {
	failed := func(err error) []*Result {
		result := emptyResult(repo.Name, "")
		r.record(result, err)
		return []*Result{result}
	}
	if err := errors.Join(repo.Err, context.Cause(ctx), r.halted()); err != nil {
		return failed(err)
	}
	if repo.Skip != "" {
		result := emptyResult(repo.Name, "")
		result.Skipped = append(result.Skipped, Skipped{Reason: repo.Skip})
		return []*Result{result}
	}

	timeout := r.Config.RepositoryTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the repository took longer than %s; raise repository_timeout", timeout))
	defer cancel()
	finished := make(chan []*Result, 1)
	go func() {
		var results []*Result
		if err := r.safely(func() (err error) { results, err = r.tend(ctx, repo); return err }); err != nil {
			results = failed(err)
		}
		finished <- results
	}()
	select {
	case results := <-finished:
		return results
	case <-ctx.Done():
	}
	select {
	case results := <-finished:
		return results
	case <-time.After(hangGrace):
		return failed(context.Cause(ctx))
	}
}

// explain replaces a failure that came as the context ended with the reason why it did.
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// safely turns a panic into an error.
func (r *run) safely(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in tfbump stopped this; the log has the stack: %v", cause)
			r.Log.Error("panic", "error", transport.Mask(err.Error()), "stack", string(debug.Stack()))
		}
	}()
	return do()
}

// stepsAtOnce bounds the renders and descriptions of one repository.
const stepsAtOnce = 8

// each works on jobs concurrently, and fails those for which do fails or panics.
func (r *run) each(jobs []*job, do func(*job) error) {
	var (
		group sync.WaitGroup
		slots = make(chan struct{}, stepsAtOnce)
	)
	for _, j := range jobs {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			j.err = r.safely(func() error { return do(j) })
		})
	}
	group.Wait()
}

func emptyResult(repository, base string) *Result {
	result := newResult(&plan.Plan{})
	result.Repository, result.Base = repository, base
	return result
}

// record adds a failure to a result, or the note that work was put off.
func (r *run) record(result *Result, err error) {
	message := transport.Mask(err.Error())
	if r.spent(err) {
		result.Skipped = append(result.Skipped, Skipped{Reason: string(Deferred) + ": " + message})
		return
	}
	result.Errors = append(result.Errors, Error{Message: message})
	r.Log.Error("failed", "repository", result.Repository, "error", message)
}

// maskedError hides credentials, and can still be matched.
type maskedError struct{ error }

func (e maskedError) Error() string { return transport.Mask(e.error.Error()) }
func (e maskedError) Unwrap() error { return e.error }

func (r *run) limits(maxOpen int) reconcile.Limits {
	return reconcile.Limits{MaxOpen: maxOpen, Only: len(r.opts.Only) > 0, Now: r.Now(), Timeout: r.Config.RepositoryTimeout}
}
