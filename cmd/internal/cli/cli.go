// Package cli is the command line. Each command has a file, and a line in [app.commands].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe/markup"
)

// exit is the error of a command that has said all there is to say.
type exit int

const (
	exitFailed exit = 1 // something failed, after all that could be done was done
	exitFound  exit = 2 // check found something, or updates are pending
)

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// app is what every command shares.
type app struct {
	wire.System
	stdout, stderr output.Stream
	progress       *output.Progress // also the way to stderr while work goes on

	configFile string // empty without --config
	verbose    bool
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.planCommand(),
		a.applyCommand(),
		a.runCommand(),
		a.daemonCommand(),
		a.checkCommand(),
		a.reportCommand(),
		a.diffCommand(),
		a.demoCommand(),
		a.initCommand(),
		a.validateCommand(),
		a.versionCommand(),
	}
}

// Main runs the command that args name and returns the exit code. When ctx
// ends, commands that write to a forge finish the writes in flight.
func Main(ctx context.Context, args []string, system wire.System, stdout, stderr io.Writer) int {
	a := &app{System: system, stdout: output.NewStream(stdout, system.Getenv), stderr: output.NewStream(stderr, system.Getenv)}
	a.progress = output.NewProgress(a.stderr)
	root := &cobra.Command{
		Use:   "tfbump",
		Short: "Keep Terraform and OpenTofu pins up to date",
		Long: `tfbump keeps the module, provider and core versions of Terraform and OpenTofu
up to date, with pull requests that install and that say what will break.`,
		Example: `  tfbump demo     # see it work, offline
  tfbump plan     # see the updates for this folder
  tfbump init     # write a config, and then: tfbump run`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&a.configFile, "config", "c", "", "read the config from `FILE` (default "+config.FileName+")")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "log each step, and shorten no list")
	root.SetFlagErrorFunc(usage)
	root.SetVersionTemplate("tfbump {{.Version}}\n")
	root.AddCommand(a.commands()...)
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if code, silent := errors.AsType[exit](err); silent || err == nil {
		return int(code)
	}
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	prefix := a.stderr.Paint(output.Red, "tfbump:") + " "
	if config.Faults(err) != nil {
		prefix = "" // Editors follow lines that start with file:line.
	}
	a.say(prefix, err.Error())
	return int(exitFailed)
}

// say writes untrusted lines to stderr.
func (a *app) say(prefix, text string) {
	for line := range strings.Lines(transport.Mask(strings.TrimSpace(text))) {
		fmt.Fprintln(a.progress, prefix+strings.TrimRight(markup.Plain(line), " "))
		prefix = ""
	}
}

// note tells the user something that is not a result.
func (a *app) note(format string, args ...any) { a.say("", fmt.Sprintf(format, args...)) }

// options is what [wire.Folder] and [wire.Fleet] need.
func (a *app) options(cfg *config.Config) wire.Options {
	var handler slog.Handler = slog.NewTextHandler(a.progress, &slog.HandlerOptions{Level: slog.LevelDebug})
	if !a.verbose {
		handler = quiet{handler}
	}
	return wire.Options{System: a.System, Config: cfg, Log: slog.New(handler), Progress: a.progress.Step}
}

// quiet logs only what no result shows: warnings, and the stacks of panics.
type quiet struct{ slog.Handler }

func (q quiet) Handle(ctx context.Context, record slog.Record) error {
	shown := record.Level == slog.LevelWarn
	for attr := range record.Attrs {
		shown = shown || attr.Key == "stack"
	}
	if !shown {
		return nil
	}
	return q.Handler.Handle(ctx, record)
}

func (a *app) view(format output.Format) output.View {
	return output.View{Format: format, All: a.verbose}
}
