// Package plan decides which pins move where. It takes a scan, the policy and
// the pull requests so far, asks [Facts] about upstreams, and returns plain
// data; it writes nothing.
package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/scan"
)

// Facts is read-only, memoised and safe for concurrent use. A lasting refusal
// matches transport.ErrDenied.
type Facts interface {
	Releases(ctx context.Context, addr source.Addr) (*registryclient.Listing, error)
	Published(ctx context.Context, addr source.Addr, release registryclient.Release) (time.Time, error)
	// Needs reads addr.Subdir of a release or, for a zero release, of addr.Ref.
	Needs(ctx context.Context, addr source.Addr, release registryclient.Release, tool source.Tool) (*scan.Needs, error)
	// Guide names the upgrade guide from one release to another, if there is one.
	Guide(ctx context.Context, addr source.Addr, from, to registryclient.Release) string
}

// Gate holds releases back from an environment that comes after another.
type Gate interface {
	// Wait says why env may not have v yet, or nothing if it may.
	Wait(ctx context.Context, dep source.Dep, env *config.Environment, v version.Version) (reason string, err error)
}

// Input is one base branch of a repository, or a folder.
type Input struct {
	Repository string
	Scan       *scan.Result
	Policy     *config.Policy
	Facts      Facts
	Gate       Gate // nil holds nothing back
	Now        time.Time
	Open       []Pull
	Declined   []Pull
	// Dir, if set, selects the roots and pins at or below it.
	Dir string
	// Only, if set, selects dependencies by name.
	Only []string
	// Cumulative fits each update on top of those before it, for a caller that
	// makes them all at once. Except leaves dependencies out of that.
	Cumulative bool
	Except     []source.Dep
}

// Key identifies a pull request within a base branch, whatever release it offers.
type Key struct {
	Dep   source.Dep // Kind is KindGroup for a group
	Line  string     // "7.x"; empty for a group and for a lock repair
	Scope string     // the environment or root under split
}

// KindGroup is the kind in the key of a group's pull request.
const KindGroup source.Kind = "group"

// Target is a version that a pull request moves a dependency to.
type Target struct {
	Dep     source.Dep
	Version version.Version
	NewLine bool // it leaves the line that was in use
}

// Pull is an open or declined pull request.
type Pull struct {
	Key     Key
	Targets []Target
	Draft   bool
	Frozen  bool // it carries someone's commits, so it stays at its targets
}

// Plan is what to do, and why the rest is not done.
type Plan struct {
	Updates []Update // in the order in which they were fitted
	Held    []Held
	Pins    []Status // every selected pin, and every lock entry that no pin names
	Skipped []scan.Note
	Errors  []scan.Note
	Hints   []string
	// Doubts are the dependencies of which something could not be learnt. They
	// have no update, and their pull requests must be left as they are.
	Doubts map[source.Dep]bool
	// Partial is set if a root was left out as broken, so that the absence of
	// an update proves nothing.
	Partial bool
}

// Update is one pull request: a set of dependency moves.
type Update struct {
	Key   Key
	Moves []Move // the one that names the update first; none for a lock repair
	Edits []Edit
	Locks []LockChange
	// Together says why several dependencies move at once, unless they are a group.
	Together       string
	TogetherQuotes Quotes
	// Unchecked says what could not be checked for lack of access. It makes a draft.
	Unchecked []string
	Notes     []string // sentences for the reviewer
	Next      []Held   // steps that follow this one
	Held      []Held   // newer releases that are not offered

	Labels, Reviewers, Teams, Assignees []string
	Automerge                           bool // every moved pin's rules ask for it
}

// Targets is what a later run needs to know of the update.
func (u *Update) Targets() []Target {
	targets := make([]Target, len(u.Moves))
	for i, m := range u.Moves {
		targets[i] = Target{Dep: m.Dep, Version: m.To.Version, NewLine: m.NewLine}
	}
	if len(u.Moves) == 0 {
		for _, l := range u.Locks {
			if t := (Target{Dep: l.Addr.Dep(), Version: cmp.Or(l.To.Version, l.From)}); !slices.Contains(targets, t) {
				targets = append(targets, t)
			}
		}
	}
	return targets
}

// Move is one dependency's part of an update.
type Move struct {
	Dep  source.Dep
	Addr source.Addr // with its host, and the Subdir of the first call
	Tool source.Tool
	// From is the oldest release being left and To the newest being taken. They
	// are equal where only the form of a pin changes.
	From, To  registryclient.Release
	NewLine   bool
	Breaking  bool     // a new major, or a new minor of 0.x
	Callers   []Caller // of a module
	Types     []string // of a provider: resource and data source types in use, modules' included
	Warnings  []string // the registry's
	SourceURL string   // from a rule
}

// Caller is a module call that a move changes.
type Caller struct {
	Call     scan.Call
	Addr     source.Addr // with its host
	Tool     source.Tool
	From, To registryclient.Release
}

// Edit is a change to a pin.
type Edit struct {
	Dep         source.Dep
	Environment string
	Change      edit.Change
	Comment     *edit.Change // moves with a commit pin
	// From and To are the releases before and after, which a range or commit does not show.
	From, To version.Version
}

// LockChange sets, adds or drops one entry of a lock file.
type LockChange struct {
	File        string
	Line        int // 0 for a new entry
	Environment string
	Addr        source.Addr
	From        version.Version        // zero for a new entry
	To          registryclient.Release // zero to drop the entry; equal to From if only Constraints change
	// Constraints is the canonical text, and OldConstraints what the entry had.
	Constraints, OldConstraints string
	Platforms                   []string // for h1: hashes; nil means all
}

// Held is a release that is not offered now.
type Held struct {
	Dep     source.Dep
	Version version.Version // zero if it is not known
	Reason  string
	Quotes  Quotes
}

// Quotes says whose words a reason may hold besides the repository's own, since
// not everyone may be allowed to read them.
type Quotes struct {
	Modules []Module // their constraints, calls, file names or faults
	Failure bool     // an error, with whatever a host answered
}

// Module is one release of a module or, for a zero release, Addr.Ref.
type Module struct {
	Addr    source.Addr
	Release registryclient.Release
}

// State is what became of a pin.
type State string

// The states.
const (
	Updated  State = "updated"
	Current  State = "current"
	Floating State = "floating" // a range with no lock
	IsHeld   State = "held"
	Skipped  State = "skipped"
)

// Status accounts for one pin.
type Status struct {
	Dep          source.Dep
	Addr         source.Addr // with its host
	File         string
	Line         int
	Environments []string // of the roots that it reaches
	Value        string
	State        State
	Reason       string          // for a held or skipped pin
	Current      version.Version // zero if unknown
	Latest       version.Version
	Behind       int // stable releases after Current
}
