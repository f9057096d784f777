// Package scan reads a tree of files once and gives its roots, their module
// graphs and their pins, as plain data that can be cached by commit. It reads
// an fs.FS, so that a folder, a git tree and a module package share one path.
package scan

import (
	"fmt"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/lock"
)

// Result is one tree. Everything in it is in a fixed order.
type Result struct {
	Roots   []Root
	Modules []Module
	Pins    []Pin
	Skipped []Note // what looks like a pin but cannot be one, with the reason
	Errors  []Note
	// Digests has a content hash of each file that holds a pin or is a lock.
	Digests map[string]string
	// Secrets is set if a source holds a login, so the result must not be stored.
	Secrets bool
	// Above is set if a call, link or include may lead above the top of the tree.
	Above bool
}

// Note says something of a place.
type Note struct {
	File    string
	Line    int
	Message string
}

func (n Note) String() string { return fmt.Sprintf("%s:%d: %s", n.File, n.Line, n.Message) }

// Root is a folder in which the tool is run: one that nothing calls, one with
// its own lock file or backend, or a Terragrunt unit.
type Root struct {
	Dir  string // "." for the top
	Tool source.Tool
	// Modules indexes Result.Modules: the root's own first, then every local
	// module that it reaches, its tests' included, each once.
	Modules []int
	// Runs holds the pins that say which binary runs here: version files and the like.
	Runs []PinID
	// Lock is nil if there is none. Where it is a link, its Path is the real
	// file's, which several roots may share.
	Lock *lock.File
	// Unit marks a Terragrunt unit, whose generated files we cannot see: its
	// lock may rightly have entries that nothing here requires.
	Unit bool
	// Broken says why init cannot work here: a file of one of its modules does
	// not parse, a local module is missing. Result.Errors has the place.
	Broken string
}

// Module is a folder as one tool reads it, with overrides applied.
type Module struct {
	Dir       string
	Shared    bool // another folder calls it
	Calls     []Call
	Providers []Requirement // implied ones included, built-in ones not
	Core      []Constraint
	Types     []string // resource and data source types, sorted
	// File and Line are where its settings are or would go: its terraform block,
	// or else the top of its first file.
	File string
	Line int
}

// Call is a call of a module that is not local.
type Call struct {
	Label string
	File  string
	Line  int
	Addr  source.Addr // Type Other if the source or version is not constant
	// Version is the version argument, or tfr's version. Pin can change it or Addr.Ref.
	Version Constraint
	// Args are the input variables that the call sets, and Outputs the
	// references to its outputs. Opaque is set if not all inputs can be seen.
	Args, Outputs []Use
	Opaque        bool
	Providers     []Use  // the keys of its providers argument, such as aws.dns
	Hold          string // as a Pin's, which the call may lack
}

// Use is a name used at a place.
type Use struct {
	Name string
	File string
	Line int
}

// Requirement is one provider that a module needs.
type Requirement struct {
	Addr        source.Addr
	Constraints []Constraint
	File        string // where it is declared, or else first used
	Line        int
}

// Constraint is a version constraint in force.
type Constraint struct {
	Text string // empty if there is none
	Pin  PinID  // NoPin if it cannot be edited
	// Ignored marks a required_version outside a .tofu file, which OpenTofu
	// stops checking at 1.12.
	Ignored bool
	File    string // of the argument; empty if Text is
	Line    int
}

// PinID is an index of Result.Pins, plus one.
type PinID int

// NoPin is the PinID of what cannot be edited.
const NoPin PinID = 0

// Pin returns a pin.
func (r *Result) Pin(id PinID) *Pin { return &r.Pins[id-1] }

// Form is what a pin's place can hold.
type Form uint8

// The forms.
const (
	Range  Form = iota // any constraint; Value is empty where one can be added
	Exact              // one version: a version file, tfr://, a tracked string. Value may have a "v" or fewer parts
	Tag                // a git ref or OCI tag, which may turn out to be a branch
	Commit             // a commit ID, perhaps with a version comment
)

// Pin is one place that holds a version. Several calls or roots may share it.
// A pin that no root refers to (a tracked string, a tfe_workspace) stands alone.
type Pin struct {
	Addr  source.Addr // for core, Path is empty where the root's tool decides
	Form  Form
	Value string
	Site  edit.Site
	Label string // of the block or entry
	// Comment is the version in a Commit pin's comment, if CommentSite is set.
	Comment     string
	CommentSite edit.Site
	// Hold says why the pin must stay as it is: tfbump:ignore, a generated or
	// excluded file. It still constrains the others.
	Hold string
}

// Needs is what one folder of a module package requires, with the local
// modules that it reaches. Its Pin fields are all NoPin.
type Needs struct {
	Missing   bool   // the package has no module in that folder
	Broken    string // why init would reject it
	Calls     []Call
	Providers []Requirement
	Core      []Constraint
	Types     []string
	// Digest covers every file of those folders and below them, except
	// changelogs: equal digests mean that a release changed nothing there.
	Digest string
}
