// Command tfbump keeps the version pins of Terraform and OpenTofu up to date.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Small images and Windows have no zone files.

	"github.com/tfbump/tfbump/cmd/internal/cli"
	"github.com/tfbump/tfbump/cmd/internal/wire"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(cli.Main(ctx, os.Args[1:], wire.System{Env: os.Environ()}, os.Stdout, os.Stderr))
}
