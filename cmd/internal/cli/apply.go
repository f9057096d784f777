package cli

import (
	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/updater"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [DIR]",
		Short: "Write the updates into a folder",
		Long: `Write each dependency's next step into the folder, with its lock files, checked
against what the ones before it left. It commits nothing.`,
		Example:           `  tfbump apply envs/dev --only hashicorp/aws`,
		Args:              arguments(0, 1),
		ValidArgsFunction: completeFolder,
	}
	var opts updater.FolderOptions
	format := formatFlag(cmd)
	onlyFlag(cmd, &opts.Only)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := a.update(cmd.Context(), args, opts, *format, true)
		return err
	}
	return cmd
}
