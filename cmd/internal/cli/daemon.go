package cli

import (
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/daemon"
	"github.com/tfbump/tfbump/cmd/internal/notify"
	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/config"
)

func (a *app) daemonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Open and maintain pull requests, on a schedule and on webhooks",
		Long: `Do what run does: at start, on the config's schedule (hourly by default), and
when a webhook arrives. Serve the fleet report at /, and /webhook, /metrics,
/healthz and /readyz. The config is read again when it changes.

  TFBUMP_WEBHOOK_SECRET  turns webhooks on
  TFBUMP_LISTEN_TOKEN    guards the report, which beyond loopback is off without it
  TFBUMP_SLACK_WEBHOOK   is told of opened pull requests and failures`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	listen := cmd.Flags().String("listen", "127.0.0.1:8080", "serve on `ADDR`; :8080 means every interface")
	dryRun := cmd.Flags().Bool("dry-run", false, "plan and report, and write nothing")
	shard := shardFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		notifier, err := a.notifier()
		if err != nil {
			return err
		}
		if *dryRun {
			notifier = nil
		}
		log := a.jsonLog()
		options := wire.Options{System: a.System, Log: log}
		d, err := daemon.New(daemon.Options{
			ReadConfig:  func() ([]byte, error) { return a.readConfig(a.configName()) },
			ParseConfig: a.daemonConfig,
			Pipeline:    daemon.Wired(options),
			Shard:       shard.index, Shards: shard.count, DryRun: *dryRun, Grace: grace,
			WebhookSecret: a.Getenv("TFBUMP_WEBHOOK_SECRET"),
			ListenToken:   a.Getenv("TFBUMP_LISTEN_TOKEN"),
			Notifier:      notifier,
			Log:           log,
		})
		if err != nil {
			return err
		}
		// What the environment lacks, such as a token, no later run would have either.
		options.Config = d.Config()
		pipeline, err := wire.Fleet(options)
		if err != nil {
			return err
		}
		pipeline.Close()
		listener, err := net.Listen("tcp", *listen)
		if err != nil {
			return fmt.Errorf("%w; give --listen another HOST:PORT, such as 127.0.0.1:8081", err)
		}
		return d.Serve(cmd.Context(), listener)
	}
	return cmd
}

func (a *app) notifier() (*notify.Notifier, error) {
	return notify.New(a.Getenv(notify.Variable), a.HTTP())
}

func (a *app) daemonConfig(content []byte) (*config.Config, error) {
	cfg, err := config.Parse(a.configName(), content)
	if err == nil {
		err = a.Resolve(cfg, a.configName())
	}
	if err == nil && len(cfg.Repositories) == 0 && cfg.Platform.Type != "local" {
		err = fmt.Errorf(`which repositories? Set repositories: ["OWNER/*"] in %s`, a.configName())
	}
	return cfg, err
}

func (a *app) jsonLog() *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == "error" {
			return slog.String(attr.Key, transport.Mask(attr.Value.String()))
		}
		return attr
	}}
	if a.verbose {
		options.Level = slog.LevelDebug
	}
	return slog.New(slog.NewJSONHandler(a.stderr, options))
}
