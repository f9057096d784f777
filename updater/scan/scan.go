package scan

import (
	"context"
	"io/fs"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Options is the part of the policy that changes a scan.
type Options struct {
	Include, Exclude []string    // globs
	Tool             source.Tool // empty to detect it for each root
}

// Prefetcher is an fs.FS on which reading many files at once is cheaper.
type Prefetcher interface {
	Prefetch(paths []string) error
}

// Identifier is an fs.FS that knows a hash of a file or folder without reading it.
type Identifier interface {
	ObjectID(path string) (string, error)
}

// Tree scans a repository or folder. Faults of single files go into the
// result; the error is for a tree that cannot be read or is past a limit.
func Tree(ctx context.Context, files fs.FS, opts Options) (*Result, error) { panic("todo") }

// Package reads what the module in dir requires.
func Package(ctx context.Context, files fs.FS, dir string, tool source.Tool) (*Needs, error) {
	panic("todo")
}
