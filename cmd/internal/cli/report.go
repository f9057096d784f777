package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/report"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [OWNER/REPO...]",
		Short: "Show who is on which version, across the fleet",
		Long: `Show each dependency by repository and environment: its version, how far behind
it is, its pull request, and what holds it. It needs the config and the token
that run does, and writes nothing to the forge.`,
		Example: `  tfbump report --only vpc
  tfbump report --format html > report.html`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := formatFlag(cmd, output.HTML)
	names := cmd.Flags().StringSlice("only", nil, "show only dependencies whose name contains `TEXT`; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := a.fleetConfig(args)
		if err != nil {
			return err
		}
		// Everything is planned, since what holds one dependency is often another.
		fleet, err := a.runFleet(cmd.Context(), cfg, updater.RunOptions{Repositories: args, DryRun: true})
		if err := errors.Join(err, cmd.Context().Err()); err != nil {
			return err
		}
		view := a.view(*format)
		if err := view.Report(a.stdout, report.New(fleet.Repositories, *names, time.Now())); err != nil {
			return err
		}
		failed := view.Errors(a.stderr, fleet.Repositories...)
		if !fleet.ResumeAt.IsZero() {
			return errors.New("the forge's quota is spent, so the report is incomplete; run again after " + fleet.ResumeAt.UTC().Format(time.RFC3339))
		} else if failed {
			return exitFailed
		}
		return nil
	}
	return cmd
}
