package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
)

// usage points from a mistake on the command line to the command's help.
func usage(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath())
}

// arguments allows from least to most arguments.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usage(cmd, fmt.Errorf("got %s; the form is: %s", output.Count(len(args), "argument"), cmd.UseLine()))
		}
		return nil
	}
}

func completeFolder(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

type formatValue struct {
	format  *output.Format
	choices []string
}

// formatFlag adds --format: table, JSON, Markdown and any more.
func formatFlag(cmd *cobra.Command, more ...output.Format) *output.Format {
	value := formatValue{format: new(output.Table)}
	for _, format := range append([]output.Format{output.Table, output.JSON, output.Markdown}, more...) {
		value.choices = append(value.choices, string(format))
	}
	cmd.Flags().VarP(value, "format", "f", strings.Join(value.choices, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(value.choices, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return value.format
}

func (v formatValue) Type() string   { return "FORMAT" }
func (v formatValue) String() string { return string(*v.format) }

func (v formatValue) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(v.choices, text) {
		return errors.New("use one of " + strings.Join(v.choices, ", "))
	}
	*v.format = output.Format(text)
	return nil
}

func onlyFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "only", nil, "take only the dependency `NAME`; may be repeated")
}

// shard is the value of --shard. The zero value takes every repository.
type shard struct{ index, count int }

func shardFlag(cmd *cobra.Command) *shard {
	s := &shard{}
	cmd.Flags().Var(s, "shard", "of N shares of the repositories, take share I (from 0)")
	return s
}

func (s *shard) Type() string { return "I/N" }

func (s *shard) String() string {
	if s.count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

func (s *shard) Set(text string) error {
	i, n, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(i)
	count, countErr := strconv.Atoi(n)
	if indexErr != nil || countErr != nil || index < 0 || index >= count {
		return errors.New("write I/N with I from 0 to N-1; the three shards of three are 0/3, 1/3 and 2/3")
	}
	s.index, s.count = index, count
	return nil
}
