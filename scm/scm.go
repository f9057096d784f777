// Package scm is what tfbump needs of a forge. Each subpackage named after a
// forge implements [Forge]; git, transport and cache are the plumbing that
// registryclient shares.
package scm

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
)

// BranchPrefix starts the name of every branch that tfbump makes.
const BranchPrefix = "tfbump/"

// Options is what every forge's New takes.
type Options struct {
	URL      string // the web address; for local, the folder that holds the repositories
	Token    string
	TokenVar string // the variable that the token came from, for messages
	App      *App   // GitHub only, instead of Token
	HTTP     *http.Client
	Git      *git.Client
	Cache    *cache.Store
	// Shards is how many processes share the token's write budget; 0 means 1.
	Shards int
	// Now and Sleep replace the clock that paces writes.
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
}

// App identifies a GitHub App. Installations are found by owner.
type App struct {
	ID         int64
	PrivateKey []byte
}

// Forge is safe for concurrent use. A write whose outcome is unknown is
// repeated only after a look at whether it took effect.
type Forge interface {
	// Traits describes the forge.
	Traits() Traits
	// List returns the selected repositories in name order. One that cannot be
	// read, or a pattern that cannot be listed, has Err set; the error is for
	// failures that spoil everything, such as a bad token.
	List(ctx context.Context, sel Selection) ([]*Repo, error)
	// Remote says how git reaches a repository now.
	Remote(ctx context.Context, repo *Repo) (git.Remote, error)
	// Closed returns our pull requests that were closed unmerged, newest first,
	// as they stood when the repository was listed or later.
	Closed(ctx context.Context, repo *Repo) ([]Pull, error)
	// Merged returns our merged pull requests from a branch, newest first.
	Merged(ctx context.Context, repo *Repo, branch string) ([]Pull, error)
	// Publish makes or deletes branches, and answers for each in order.
	Publish(ctx context.Context, repo *Repo, local *git.Repo, changes []Change) []Published
	// Open opens a pull request, or returns ours that is open for the branch.
	// Labels and people that the forge refuses come back as warnings. With an
	// error, the pull request is set if it was opened but not finished.
	Open(ctx context.Context, repo *Repo, proposal Proposal) (pull Pull, warnings []string, err error)
	// Edit changes a pull request's text and state; closing and the new text
	// are one request. A draft stays a draft unless the edit says otherwise.
	// The error matches git.ErrStale, and nothing is written, if the pull request
	// is no longer open, or is to be closed and its head is no longer pull.Head.
	// It is ErrClosedMeanwhile if the text reached one that was closed just then,
	// and [Warnings] if only labels or people were refused.
	Edit(ctx context.Context, repo *Repo, pull Pull, edit Edit) error
	// Checks sums up the checks on a pull request's head.
	Checks(ctx context.Context, repo *Repo, pull Pull) (Checks, error)
	// Merge merges now, and only if the head is still pull.Head. Any refusal for
	// the state that it is in matches ErrNotMergeable.
	Merge(ctx context.Context, repo *Repo, pull Pull) error
	// Dashboard creates or updates our one open issue with this title, and
	// writes nothing if it already has this body or a person has closed it.
	Dashboard(ctx context.Context, repo *Repo, title, body string) (url string, err error)
}

// Traits is what differs between forges for those who write text for them.
type Traits struct {
	Type      string // github, gitlab, gitea or local
	URL       string // the web address, however platform.url spells it; empty for local
	BodyLimit int    // bytes that a description may have
}

// Selection says which repositories to list.
type Selection struct {
	// Patterns are names or globs (acme/*, acme/**), less those after a "!".
	// Globs skip archived, empty, forked and mirrored repositories, and read-only
	// ones unless there are no others.
	Patterns []string
	// Bases are the branches whose heads are wanted besides the default one.
	Bases []string
	// Keep, if set, drops repositories before any request is spent on them alone.
	Keep func(name string) bool
	// Shorten, if set, replaces each description as soon as it is read: those of
	// a large fleet would not fit in memory together.
	Shorten func(body string) string
}

// Repo is a repository as one listing saw it.
type Repo struct {
	ID            string // lasts through a rename
	Name          string // OWNER/REPO, with any subgroups
	WebURL        string
	CloneURL      string
	Public        bool
	Fork          bool
	ReadOnly      bool  // the token's account is known to lack write access
	Size          int64 // bytes, roughly; 0 if unknown
	DefaultBranch string
	Heads         map[string]string // commit by base branch, the default included
	Branches      map[string]string // commit by branch under BranchPrefix, full names
	Pulls         []Pull            // open, opened by us, from such a branch of this repository
	// Taken names our branches from which someone else has an open pull request.
	Taken []string
	// Stamp changes when a pull request is closed or reopened. It is for the
	// forge's own use, and may be empty.
	Stamp string
	Skip  string // why a repository asked for by name cannot have pull requests
	Err   error
}

// The usual values of [Repo.Skip].
const (
	SkipArchived = "it is archived"
	SkipEmpty    = "it is empty"
	SkipMirror   = "it is a mirror"
	SkipNoPulls  = "it has pull requests turned off"
)

// Pull is a pull request of ours.
type Pull struct {
	Number       int
	ID           string // the forge's own, where its API wants one
	URL          string
	Branch, Base string
	Head         string // commit
	Title        string // without a draft prefix
	Body         string
	Draft        bool
}

// Change sets a branch to one new commit, or deletes it if Commit is nil.
type Change struct {
	Branch string
	Expect string // the tip that it must have now; empty if it must not exist
	Commit *git.Draft
}

// Published answers a Change. Err matches git.ErrStale if the tip was not the
// expected one.
type Published struct {
	Head string
	Err  error
}

// Proposal is a pull request to open.
type Proposal struct {
	Branch, Base string
	Title, Body  string
	Draft        bool
	Extras
	// Interim, if set, is the description for as long as extras that need
	// requests of their own may be missing. It lets a later run finish the work.
	Interim string
}

// Edit is a pull request's new text and state.
type Edit struct {
	Title, Body string
	// Replaces, if set, is the description that it must still have, under Title.
	Replaces string
	Draft    *bool // nil leaves it
	// Add is added no later than the text, which records it. Where that takes
	// requests of its own, what the pull request has had before is left out.
	// People are added only on forges that use [Proposal.Interim].
	Add   Extras
	Close bool
	// Deleted goes with Close if we have just deleted the branch. The forge may
	// have closed the pull request for that, and it gets the text all the same.
	Deleted bool
}

// Checks counts the statuses, check runs or jobs of a commit. Skipped ones count as none.
type Checks struct{ Passed, Pending, Failed int }

// ErrNotMergeable means that the forge will not merge a pull request as it stands.
var ErrNotMergeable = errors.New("the forge will not merge it yet")
