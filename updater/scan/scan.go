package scan

import (
	"context"
	"io/fs"
	"slices"
	"sync"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Options is the part of the policy that changes a scan.
type Options struct {
	// Include and Exclude are globs. Include adds to what is scanned anyway: text
	// files with tfbump:track, and folders that are skipped by default.
	Include, Exclude []string
	Tool             source.Tool // empty to detect it for each root
	// TerragruntHost is the registry of a tfr:/// source; empty for the tool's own.
	TerragruntHost string
}

// Prefetcher is an fs.FS on which reading many files at once is cheaper.
type Prefetcher interface {
	Prefetch(paths []string) error
}

// Identifier is an fs.FS that knows a hash of a file or folder without reading it.
type Identifier interface {
	ObjectID(path string) (string, error)
}

// A scanner holds one scan's state. Only its tree is safe for concurrent use.
type scanner struct {
	*tree
	selection
	folders map[string]*folder
	locks   sync.Map        // *lock.File, by digest
	sourced map[string]bool // the units whose module is elsewhere
	// whole is unset for a package, whose tests and lock files play no part.
	whole bool
}

// Tree scans a repository or folder. Faults of single files go into the
// result; the error is for a tree that cannot be read or is past a limit.
func Tree(ctx context.Context, files fs.FS, opts Options) (*Result, error) {
	s := &scanner{tree: newTree(ctx, files), selection: selection{Options: opts}, folders: map[string]*folder{}, whole: true}
	defer s.stop(nil)
	found, err := s.walk()
	if err != nil {
		return nil, err
	}
	s.prefetch(found.wanted)
	versions := s.readVersionFiles(found.versionFiles)
	units, loose, marked := s.readTerragrunt(found)
	dirs := slices.Clone(found.modules)
	for _, u := range units {
		s.resolveCalls(u.draft)
		dirs = append(append(dirs, u.Dir), u.callees()...)
	}
	if s.load(dirs); s.err() != nil {
		return nil, s.err()
	}
	s.refuseOverridden(found.variables, units)

	a := newAssembly(s, versions)
	a.findRoots(found.modules, units)
	a.addLoose(loose, &findings{errors: found.errors})
	a.track(found.tracked, marked)
	result := a.result()
	if err := s.err(); err != nil {
		return nil, err
	}
	return result, nil
}
