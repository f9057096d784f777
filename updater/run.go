package updater

import (
	"context"

	"github.com/tfbump/tfbump/scm"
)

// RunOptions selects what a run works on.
type RunOptions struct {
	Repositories []string // instead of the config's
	Only         []string // dependency names
	DryRun       bool
	Bodies       bool // in a dry run, write descriptions too
	// Shard, counted from 0, of Shards takes the repositories whose hash falls to it.
	Shard, Shards int
	// Stop, once closed, lets the writes in flight finish and starts no more.
	Stop <-chan struct{}
}

// Run opens and maintains pull requests. A repository's failure goes into its
// result; the error is for a run that could not start.
func (u *Updater) Run(ctx context.Context, forge scm.Forge, opts RunOptions) (*Fleet, error) {
	panic("todo")
}
