// Package daemon runs the updater on a schedule and on webhooks, and serves
// its health, its metrics and the fleet report.
//
// One goroutine starts every run, so runs never overlap. The server and the
// config's watcher only leave word for it.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/cmd/internal/notify"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// firstRetry follows a run that could not start; it doubles up to the schedule.
const firstRetry = time.Minute

// Options configures [New].
type Options struct {
	ReadConfig func() ([]byte, error)
	// ParseConfig refuses a config that cannot run.
	ParseConfig   func(content []byte) (*config.Config, error)
	Pipeline      Pipeline
	Shard, Shards int // as in updater.RunOptions
	DryRun        bool
	Grace         time.Duration // how long writes in flight may take once the daemon is told to stop
	WebhookSecret string        // empty turns webhooks off
	ListenToken   string
	Notifier      *notify.Notifier // nil tells nobody
	Log           *slog.Logger
}

// Daemon serves once.
type Daemon struct {
	Options
	settings atomic.Pointer[settings]
	reloaded chan struct{}
	inbox    *inbox
	fleet    fleet
	metrics  *metrics

	// These are the loop's own, and last as long as the config.
	sources map[source.Dep]string // what Pipeline.Sources has answered
	sought  map[string]bool       // unknown repositories that have had their listing
}

// New reads the config, which must be good to begin with.
func New(opts Options) (*Daemon, error) {
	d := &Daemon{Options: opts, reloaded: make(chan struct{}, 1), inbox: newInbox(), metrics: newMetrics()}
	content, err := d.ReadConfig()
	if err == nil {
		err = d.load(content)
	}
	return d, err
}

// Config is the config in use.
func (d *Daemon) Config() *config.Config { return d.settings.Load().Config }

// Serve runs until ctx ends, and then until the writes in flight are done.
func (d *Daemon) Serve(ctx context.Context, listener net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	server := &http.Server{
		Handler:           d.handler(ctx, listener.Addr()),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(d.Log.Handler(), slog.LevelWarn),
	}
	d.Log.Info("listening", "address", listener.Addr().String(), "webhooks", d.WebhookSecret != "", "token", d.ListenToken != "")
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		d.watchConfig(ctx)
		return nil
	})
	group.Go(func() error {
		d.loop(ctx)
		d.Log.Info("stopped")
		return server.Close()
	})
	return group.Wait()
}

func (d *Daemon) loop(ctx context.Context) {
	var (
		current *settings
		due     time.Time // of the next run over all repositories
		trigger string    // why it is due
		paused  time.Time // until the quota is back
		retry   = firstRetry
	)
	for ctx.Err() == nil {
		if s := d.settings.Load(); s != current {
			// What the old config selected says nothing of what this one does.
			due, trigger = time.Now(), "config"
			if current == nil {
				trigger = "start"
			}
			current = s
			d.fleet.reset()
			d.metrics.outdated.Reset()
			d.sources, d.sought = map[source.Dep]string{}, map[string]bool{}
		}
		wake := due
		if first, ok := d.inbox.first(); ok && first.Before(wake) {
			wake = first
		}
		if wait := max(time.Until(wake), time.Until(paused)); wait > 0 {
			select {
			case <-ctx.Done():
			case <-d.reloaded:
			case <-d.inbox.arrived:
			case <-time.After(min(wait, time.Minute)): // Timers stand still while a machine sleeps.
			}
			continue
		}

		letters, overflowed := d.inbox.take()
		d.learnSources(ctx, current.Config, letters)
		job := job{trigger: trigger, all: true}
		if time.Now().Before(due) {
			job = d.route(current.Config, letters)
			job.all = job.all || overflowed
		}
		var resume time.Time
		var err error
		if job.all || len(job.repositories) > 0 {
			resume, err = d.run(ctx, current.Config, job)
		}
		d.awaitRegistries(letters)

		now := time.Now()
		if job.trigger != byWebhook {
			// Counting from the end skips the times that a long run covered.
			due, trigger = current.next(now), "schedule"
		}
		switch {
		case !resume.IsZero():
			paused = now.Add(max(resume.Sub(now), time.Second))
			due, trigger = paused, "quota"
		case err == nil:
			retry = firstRetry
		case now.Add(retry).Before(due):
			due, trigger = now.Add(retry), "retry"
			retry *= 2
		}
		d.metrics.nextRun.Set(float64(due.Unix()))
		if job.trigger != byWebhook && ctx.Err() == nil {
			d.Log.Info("waiting", "until", due, "trigger", trigger)
		}
	}
}

const byWebhook = "webhook"

// job is one run.
type job struct {
	trigger      string
	all          bool
	repositories []string // unless all
}

// run returns when the quota is back, if it ran out, and why the run could not start.
func (d *Daemon) run(ctx context.Context, cfg *config.Config, job job) (resume time.Time, err error) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		d.Log.Info("stopping: finishing the writes in flight")
		select {
		case <-work.Done():
		case <-time.After(d.Grace):
			cancel()
		}
	})()

	opts := updater.RunOptions{DryRun: d.DryRun, Shard: d.Shard, Shards: d.Shards, Stop: ctx.Done()}
	if !job.all {
		opts.Repositories = job.repositories
	}
	d.Log.Info("run started", "trigger", job.trigger, "only", opts.Repositories)
	start := time.Now()
	result := &updater.Fleet{}
	err = survive(d.Log, func() error {
		fleet, err := d.Pipeline.Run(work, cfg, opts, d.metrics.setQuota)
		if err == nil {
			result = fleet
		}
		return err
	})
	if quota, ok := errors.AsType[*transport.QuotaError](err); ok {
		result.ResumeAt, err = quota.Until, nil
	}

	outcome := outcomeOf(result, err, ctx.Err() != nil)
	d.fleet.record(result.Repositories, job.all, outcome.complete())
	d.metrics.record(job, outcome, time.Since(start), result)
	d.metrics.survey(cfg.Policy, d.fleet.results())
	d.logRun(job, outcome, time.Since(start), result, err)
	if outcome == stopped {
		err = nil // Nobody need hear that a run was told to stop.
	}
	if err := d.Notifier.Send(work, result, err); err != nil {
		d.Log.Warn("notice not sent", "error", err)
	}
	// A fleet's worth of garbage would otherwise stay resident until the next run.
	if job.all {
		debug.FreeOSMemory()
	}
	return result.ResumeAt, err
}

// survive turns a panic into an error. Those of one repository the updater catches itself.
func survive(log *slog.Logger, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			log.Error("panic", "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	return f()
}

type outcome string

const (
	succeeded    outcome = "success"
	partlyFailed outcome = "partial" // some repositories have errors
	failed       outcome = "failure" // the run could not start
	outOfQuota   outcome = "quota"
	stopped      outcome = "stopped"
)

// complete reports whether the run got to every repository that it was given.
func (o outcome) complete() bool { return o == succeeded || o == partlyFailed }

func outcomeOf(fleet *updater.Fleet, err error, stopping bool) outcome {
	switch {
	case stopping:
		return stopped
	case err != nil:
		return failed
	case !fleet.ResumeAt.IsZero():
		return outOfQuota
	case slices.ContainsFunc(fleet.Repositories, func(r *updater.Result) bool { return len(r.Errors) > 0 }):
		return partlyFailed
	}
	return succeeded
}

func (d *Daemon) logRun(job job, outcome outcome, took time.Duration, fleet *updater.Fleet, err error) {
	actions := map[updater.Action]int{}
	for _, result := range fleet.Repositories {
		for _, u := range result.Updates {
			actions[u.Action]++
		}
		for _, e := range result.Errors {
			if e.File != "" { // The updater has logged the others.
				d.Log.Error("failed", "repository", result.Repository, "error", e.String())
			}
		}
	}
	if err != nil {
		d.Log.Error("run failed", "error", err)
	}
	d.Log.Info("run finished", "trigger", job.trigger, "outcome", outcome, "seconds", took.Seconds(),
		"repositories", len(fleet.Repositories), "pull_requests", actions, "dry_run", d.DryRun)
}
