package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate [FILE]",
		Short: "Check a config file",
		Long: `Check a config file, offline, and give the line and the remedy of each fault.
With --config as well, FILE is checked as a repository's own file, laid over that one.`,
		Args: arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			name := a.configName()
			if len(args) > 0 {
				name = args[0]
			}
			read := a.parseConfig
			if len(args) > 0 && a.configFile != "" {
				read = a.layeredConfig
			}
			if _, err := read(name); err != nil {
				return err
			}
			page := output.NewPage(a.stdout, output.Table)
			page.Paragraph(output.Green, fmt.Sprintf("%s is valid.", name))
			return page.Flush()
		},
	}
}
