// Package lock reads and edits .terraform.lock.hcl.
package lock

import "github.com/tfbump/tfbump/registryclient/source"
import "github.com/tfbump/tfbump/registryclient/version"

// Name is the lock file's name in a root.
const Name = ".terraform.lock.hcl"

// File is a lock file, less its hashes.
type File struct {
	Path    string
	Tool    source.Tool // as its header or hosts show; empty if they do not
	Entries []Entry
}

// Entry is one provider's block.
type Entry struct {
	Addr        source.Addr // with its host
	Version     version.Version
	Constraints string
	H1          int // how many platforms have an h1: hash
	Line        int // of the version
}

// Parse reads a lock file. The error is an hcl.Diagnostics, so it has a position.
func Parse(path string, content []byte) (*File, error) { panic("todo") }
