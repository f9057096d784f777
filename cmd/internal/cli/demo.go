package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/demo"
	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/updater"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run on a built-in example, offline",
		Long: `Run the real pipeline on a built-in example, offline. The example's repository,
with the branches and descriptions that were made, stays in a temporary folder.`,
		Args: arguments(0, 0),
	}
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := os.MkdirTemp(a.Getenv("TMPDIR"), "tfbump-demo-")
		if err != nil {
			return err
		}
		example, err := demo.New(cmd.Context(), dir)
		if err != nil {
			return err
		}
		defer example.Close()
		a.System = example.System
		fleet, err := a.runFleet(cmd.Context(), example.Config, updater.RunOptions{})
		if err != nil {
			return err
		}
		view := a.view(*format)
		if view.Errors(a.stderr, fleet.Repositories...) || cmd.Context().Err() != nil {
			return exitFailed
		}
		if *format == output.JSON {
			return view.Fleet(a.stdout, fleet, nil)
		}
		return a.showDemo(view, example.Repository, fleet.Repositories[0])
	}
	return cmd
}

func (a *app) showDemo(view output.View, repository string, result *updater.Result) error {
	page := output.NewPage(a.stdout, view.Format)
	page.Paragraph("", fmt.Sprintf("tfbump ran on an example repository with prod, staging and dev, against a built-in registry, and opened %s.",
		output.Count(len(result.Updates), "pull request")))
	result.Repository = "" // There is only one.
	view.Sections(page, result)
	page.Heading("", "Look closer")
	var rows [][]output.Cell
	hint := func(why, command string) {
		rows = append(rows, []output.Cell{{Text: why, Color: output.Dim}, {Text: command, Code: true}})
	}
	hint("the repository", "cd "+repository)
	hint("the descriptions", "cat .git/pull-requests/*.md")
	hint("the commits", "git log --patch --branches=tfbump --not main")
	page.Table([]string{"To see", "Run"}, rows)
	page.Paragraph(output.Bold, "Next: tfbump plan DIR shows the updates for a folder of your own, and changes nothing.")
	return page.Flush()
}
