package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/updater/check"
	"github.com/tfbump/tfbump/updater/check/rules"
	"github.com/tfbump/tfbump/updater/scan"
)

func (a *app) checkCommand() *cobra.Command {
	var list strings.Builder
	for _, rule := range rules.All() {
		fmt.Fprintf(&list, "\n  %-15s %s", rule.ID, rule.Description)
	}
	cmd := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Report pins that break the policy, offline",
		Long: `Report the pins that break the policy. It needs no network, and exits with 2 if
it finds any. Inside a git repository it reads from the top level, and DIR only selects.

Rules:` + list.String(),
		Example: `  tfbump check envs/prod --disable no-lock
  tfbump check --format sarif > tfbump.sarif`,
		Args:              arguments(0, 1),
		ValidArgsFunction: completeFolder,
	}
	format := formatFlag(cmd, output.SARIF, output.GitHub)
	disabled := cmd.Flags().StringSlice("disable", nil, "turn off `RULE`, as disabled_checks does; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f, err := a.folder(cmd.Context(), args)
		if err != nil {
			return err
		}
		policy := *f.config.Policy
		for _, name := range *disabled {
			id, err := rules.Parse(name)
			if err != nil {
				return err
			}
			policy.DisabledChecks = append(policy.DisabledChecks, id)
		}
		scanned, err := scan.Tree(cmd.Context(), os.DirFS(f.top), scan.Options{Include: policy.Include, Exclude: policy.Exclude, Tool: policy.Tool})
		if err != nil {
			return err
		}
		result := output.Checked{
			Findings: check.Run(scanned, &policy, f.dir), Errors: check.Errors(scanned, f.dir),
			Roots: check.Roots(scanned, f.dir), Version: buildVersion(),
		}
		if err := result.Write(a.stdout, *format); err != nil {
			return err
		}
		for _, note := range result.Errors {
			a.note("%s", note)
		}
		switch {
		case len(result.Errors) > 0:
			return exitFailed
		case len(result.Findings) > 0:
			return exitFound
		}
		return nil
	}
	return cmd
}
