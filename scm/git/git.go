// Package git drives the git program against bare, shallow repositories in
// the cache. Nothing is ever checked out.
package git

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/transport"
)

// Options configures [New].
type Options struct {
	Env   []string // of the git processes, as os.Environ gives it
	Cache *cache.Store
	Guard *transport.Guard
	// LocalSources lets remotes that are not Trusted be file:// URLs. It is for
	// commands that a person runs on their own folder.
	LocalSources bool
}

// Client is safe for concurrent use, and so are several processes on one cache.
type Client struct{}

// New returns a client.
func New(Options) *Client { return &Client{} }

// Remote is a repository and the way in. The password never reaches a URL, an
// argument, a file or another host.
type Remote struct {
	URL            string
	User, Password string
	Trusted        bool // named by the operator, not by a scanned file
	Anonymous      bool // use no credential helper, .netrc or configured header
}

// Refs is what a remote advertises. Values are commits: tags are peeled.
type Refs struct {
	Head     string // the default branch's name
	Branches map[string]string
	Tags     map[string]string
}

// Refs lists a remote with one ls-remote. A refusal matches transport.ErrDenied.
func (c *Client) Refs(ctx context.Context, remote Remote) (*Refs, error) { panic("todo") }

// Repo is a remote's bare copy in the cache. It is safe for concurrent use.
type Repo struct{}

// Open returns the copy, creating it if it is missing or damaged. It does not
// touch the network. remote is asked before each contact, as tokens expire.
func (c *Client) Open(ctx context.Context, remote func(context.Context) (Remote, error)) (*Repo, error) {
	panic("todo")
}

// Close stops the repository's helper processes.
func (r *Repo) Close() error { panic("todo") }

// Filter says how much of a commit comes with it; the rest comes on demand.
type Filter int

// The filters, from most to least.
const (
	Whole   Filter = iota // fewest requests, for small repositories
	NoBlobs               // trees only
	NoTrees               // the commit only, for a file or two of a huge repository
)

// Fetch makes commits (full IDs) available to the given depth, in one round,
// and does nothing for those that are already there.
func (r *Repo) Fetch(ctx context.Context, filter Filter, depth int, commits ...string) error {
	panic("todo")
}

// Tree is a commit's files as an fs.FS (also ReadDirFS, ReadFileFS, ReadLinkFS).
// Links are reported as such and never followed; submodules are left out.
type Tree struct{ fs.FS }

// Tree opens a fetched commit. ctx governs every later read.
func (r *Repo) Tree(ctx context.Context, commit string) (*Tree, error) { panic("todo") }

// Prefetch fetches the missing blobs of these files in one batch.
func (t *Tree) Prefetch(paths []string) error { panic("todo") }

// ObjectID returns the ID of a file's blob or a folder's tree, without reading it.
func (t *Tree) ObjectID(path string) (string, error) { panic("todo") }

// Person is an author or committer.
type Person struct{ Name, Email string }

// Commit is a commit as stored.
type Commit struct {
	ID, Tree          string
	Parents           []string // the real ones, also at a shallow boundary
	Author, Committer Person
	Time              time.Time // the committer's
	Message           string
}

// Log returns up to limit commits along first parents from tip, newest first,
// deepening the copy as needed. Fewer means that history ends there.
func (r *Repo) Log(ctx context.Context, tip string, limit int) ([]Commit, error) { panic("todo") }

// Draft is a commit to be made on one parent. Files replace existing files and
// keep their modes.
type Draft struct {
	Parent  string
	Files   map[string][]byte
	Message func(tree string) string // the trailer records the tree's ID
	Author  Person
	Time    time.Time
	// SigningKey, if set, is the path of an SSH or armoured OpenPGP private key.
	SigningKey string
}

// Commit writes the drafts together and returns their IDs.
func (r *Repo) Commit(ctx context.Context, drafts []Draft) ([]string, error) { panic("todo") }

// RefUpdate moves a branch from Old to New. An empty Old means that the branch
// must not exist, and an empty New deletes it.
type RefUpdate struct{ Branch, Old, New string }

// ErrStale means that a branch was not where the update expected it.
var ErrStale = errors.New("the branch moved meanwhile")

// Push sends the updates in one push, each under a lease, and answers for each.
func (r *Repo) Push(ctx context.Context, updates []RefUpdate) []error { panic("todo") }
