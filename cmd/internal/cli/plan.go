package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/updater"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [DIR]",
		Short: "Show the updates for a folder",
		Long: `Show the updates for a folder. It changes nothing, and needs no token or config.
Inside a git repository it reads from the top level, and DIR only selects.`,
		Example: `  tfbump plan envs/prod --diff
  tfbump plan --only hashicorp/aws --format markdown`,
		Args:              arguments(0, 1),
		ValidArgsFunction: completeFolder,
	}
	var opts updater.FolderOptions
	format := formatFlag(cmd)
	onlyFlag(cmd, &opts.Only)
	cmd.Flags().BoolVar(&opts.Diff, "diff", false, "add patches; this may download providers")
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if updates are pending")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := a.update(cmd.Context(), args, opts, *format, false)
		if err == nil && *detailed && len(result.Updates) > 0 {
			return exitFound
		}
		return err
	}
	return cmd
}

// update plans or applies a folder's updates, and shows them.
func (a *app) update(ctx context.Context, args []string, opts updater.FolderOptions, format output.Format, apply bool) (*updater.Result, error) {
	f, err := a.folder(ctx, args)
	if err != nil {
		return nil, err
	}
	pipeline, err := wire.Folder(a.options(f.config))
	if err != nil {
		return nil, err
	}
	defer pipeline.Close()
	work := pipeline.Plan
	if apply {
		work = pipeline.Apply
	}
	opts.Dir, opts.Bodies = f.dir, format != output.Table
	stop := a.progress.Start("Looking for updates")
	result, err := work(ctx, f.top, opts)
	stop()
	if err != nil {
		return nil, err
	}
	view := a.view(format)
	if err := view.Folder(a.stdout, result, apply); err != nil {
		return nil, err
	}
	if view.Errors(a.stderr, result) {
		return nil, exitFailed
	}
	return result, nil
}
