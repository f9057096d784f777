// Package config reads renovate-like.yaml and answers which policy applies to a pin.
package config

import (
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/constraint"
)

// FileName is the config's default name, and its name in a consumer repository.
const FileName = "renovate-like.yaml"

// Config is the operator's file, with defaults filled in.
type Config struct {
	Platform     Platform
	Repositories []string
	Schedule     string
	Timezone     string
	// AllowedHosts may be reached by sources although their addresses are private.
	AllowedHosts []string
	CacheSize    int64 // bytes
	Concurrency  int   // repositories at once
	// RepositoryTimeout bounds the work on one repository.
	RepositoryTimeout time.Duration
	BaseBranches      []string // empty means each repository's default branch
	Commit            Commit
	Policy            *Policy
}

// Platform says where the repositories are.
type Platform struct {
	Type  string // github, gitlab, gitea or local
	URL   string
	AppID int64 // of a GitHub App; its key comes from the environment
}

// Commit says how our commits are made.
type Commit struct {
	AuthorName, AuthorEmail string
	SignOff                 bool
	SigningKey              string // path
}

// Policy is what a repository may also set for itself. It is read-only, and
// safe for concurrent use.
type Policy struct {
	Environments     []Environment // the configured ones, or the default three
	Include, Exclude []string
	Tool             source.Tool // empty to detect
	LockPlatforms    []string
	MaxOpenPRs       int // 0 means no limit
	IgnoredAuthors   []string
	Dashboard        bool
	DisabledChecks   []string
}

// Environment is a named set of pins with a strategy.
type Environment struct {
	Name     string
	Strategy constraint.Strategy
	After    string // the environment that must have had a version first
	Soak     time.Duration
}

// Default is the config when there is no file.
func Default() *Config { panic("todo") }

// Parse reads the operator's file; name is for messages, which give the line.
func Parse(name string, content []byte) (*Config, error) { panic("todo") }

// With lays a repository's own file over the policy: its keys replace ours, and
// its rules follow ours. Keys that only the operator may set have no effect, so
// that the repository which holds the operator's file can be scanned too.
func (p *Policy) With(name string, content []byte) (*Policy, error) { panic("todo") }

// Subject is a pin, seen from one root.
type Subject struct {
	Repository string // empty for a folder
	Path       string // a file in the root's folder: it decides the environment
	File       string // where the pin is; a rule's paths match this or Path
	Label      string // of a module block
	Dep        source.Dep
}

// Majors says how to cross into a new line.
type Majors string

// The values of majors.
const (
	MajorsStep   Majors = "step"
	MajorsLatest Majors = "latest"
	MajorsNever  Majors = "never"
)

// Split is the unit of a pull request within a repository.
type Split string

// The values of split.
const (
	SplitNone        Split = "none"
	SplitEnvironment Split = "environment"
	SplitRoot        Split = "root"
)

// Settings is the policy for one subject, after all rules.
type Settings struct {
	Environment                         *Environment // nil if none matches
	Strategy                            constraint.Strategy
	Ignore                              bool
	Allowed                             *constraint.Set // nil allows all
	Majors                              Majors
	MinAge                              time.Duration
	Prereleases                         bool
	Split                               Split
	Group                               string
	Automerge                           bool
	SourceURL                           string
	Labels, Reviewers, Teams, Assignees []string
}

// Settings resolves the environment and the rules. It is called for every pin
// of every repository, so it is cheap.
func (p *Policy) Settings(Subject) Settings { panic("todo") }

// Title is what a title template may use.
type Title struct {
	Default              string // the title without a template
	Name, Kind, From, To string
	Change               string // major, minor or patch
	Breaking             bool
	Environments         string // comma-separated
}

// Title applies the title template, if there is one.
func (p *Policy) Title(Title) string { panic("todo") }
