package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// grace is how long writes in flight may take after a signal. Kubernetes kills
// a pod after 30 s unless told otherwise.
const grace = 25 * time.Second

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [OWNER/REPO...]",
		Short: "Open and maintain pull requests, once",
		Long: `Open and maintain pull requests in the repositories named, or else in those of
the config. The token comes from TFBUMP_TOKEN, or else from GITHUB_TOKEN,
GITLAB_TOKEN or GITEA_TOKEN to match. In GitHub Actions, GitLab CI and Gitea
Actions no config is needed: the forge and the repository are the job's.`,
		Example: `  tfbump run --dry-run
  tfbump run acme/infra --only hashicorp/aws`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var opts updater.RunOptions
	format, shard := formatFlag(cmd), shardFlag(cmd)
	onlyFlag(cmd, &opts.Only)
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show what would be done, and write nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Repositories, opts.Shard, opts.Shards = args, shard.index, shard.count
		opts.Bodies = *format == output.JSON
		return a.run(cmd.Context(), opts, a.view(*format))
	}
	return cmd
}

func (a *app) run(ctx context.Context, opts updater.RunOptions, view output.View) error {
	cfg, err := a.fleetConfig(opts.Repositories)
	if err != nil {
		return err
	}
	notifier, err := a.notifier()
	if err != nil {
		return err
	}
	fleet, err := a.runFleet(ctx, cfg, opts)
	if !opts.DryRun {
		if err := notifier.Send(context.WithoutCancel(ctx), fleet, err); err != nil {
			a.note("%v", err)
		}
	}
	job := a.Job()
	advice := job.Advice(cfg.Platform, fleet)
	if err != nil {
		for _, text := range advice {
			err = fmt.Errorf("%w\n%s", err, text)
		}
		return err
	}
	if err := view.Fleet(a.stdout, fleet, nil); err != nil {
		return err
	}
	if len(fleet.Repositories) == 0 && opts.Shards < 2 && fleet.ResumeAt.IsZero() {
		advice = append(advice, "No repository matched. Check the patterns, and that the token can see the repositories; "+
			"a glob passes over archived, empty, forked and mirrored ones.")
	}
	for _, name := range opts.Only {
		if len(fleet.Repositories) > 0 && opts.Shards < 2 && !uses(fleet, name) {
			advice = append(advice, fmt.Sprintf("No dependency is named %q. tfbump report lists their names.", name))
		}
	}
	for _, text := range advice {
		a.note("%s", text)
	}
	if job != nil && job.Summary != "" {
		if err := appendSummary(a.Path(job.Summary), fleet, advice); err != nil {
			a.note("Could not write the job's summary: %v", err)
		}
	}
	switch failed := view.Errors(a.stderr, fleet.Repositories...); {
	case ctx.Err() != nil:
		return errors.New("interrupted; the next run goes on from here")
	case failed || !fleet.ResumeAt.IsZero():
		return exitFailed
	}
	return nil
}

// uses reports whether a run met the dependency, or may have missed it.
func uses(fleet *updater.Fleet, name string) bool {
	return !fleet.ResumeAt.IsZero() || slices.ContainsFunc(fleet.Repositories, func(r *updater.Result) bool {
		return len(r.Errors) > 0 || slices.ContainsFunc(r.Pins, func(pin updater.Pin) bool { return strings.EqualFold(pin.Name, name) })
	})
}

// runFleet makes one run. The end of ctx stops it between writes.
func (a *app) runFleet(ctx context.Context, cfg *config.Config, opts updater.RunOptions) (*updater.Fleet, error) {
	options := a.options(cfg)
	options.Shards = opts.Shards
	pipeline, err := wire.Fleet(options)
	if err != nil {
		return nil, err
	}
	defer pipeline.Close()
	if !opts.DryRun {
		work, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		windDown := sync.OnceFunc(func() {
			a.note("Finishing the writes in flight. Interrupt again to stop at once.")
			time.AfterFunc(grace, cancel)
		})
		defer context.AfterFunc(ctx, windDown)()
		// A run that stops at once must not overtake the note.
		defer func(signalled context.Context) {
			if signalled.Err() != nil {
				windDown()
			}
		}(ctx)
		opts.Stop, ctx = ctx.Done(), work
	}
	defer a.progress.Start("Listing repositories")()
	return pipeline.Run(ctx, pipeline.Forge, opts)
}

func appendSummary(path string, fleet *updater.Fleet, advice []string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(output.View{Format: output.Markdown}.Fleet(output.Stream{Writer: file}, fleet, advice), file.Close())
}
