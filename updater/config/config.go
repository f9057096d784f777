// Package config reads renovate-like.yaml and answers which policy applies to a pin.
package config

import (
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/check/rules"
	"github.com/tfbump/tfbump/updater/constraint"
)

// FileName is the config's default name, and its name in a consumer repository.
const FileName = "renovate-like.yaml"

// Config is the operator's file, with defaults filled in.
type Config struct {
	Platform     Platform
	Repositories []string
	Schedule     string // as cron.ParseStandard reads it; empty if not set
	Timezone     string // as time.LoadLocation reads it; empty if not set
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

// Platform says where the repositories are. What the file leaves out is empty,
// since a CI job may supply it.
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
	DisabledChecks   []rules.ID

	defaults Settings // before environments and rules
	rules    []rule
	title    string
}

// Environment is a named set of pins with a strategy.
type Environment struct {
	Name     string
	Strategy constraint.Strategy
	After    string // the environment that must have had a version first
	Soak     time.Duration

	// With none of these, it is the default environment of its name.
	paths, modules, repositories patterns
}

// Default is the config when there is no file.
func Default() *Config {
	return &Config{
		CacheSize:         2 << 30,
		Concurrency:       8,
		RepositoryTimeout: 15 * time.Minute,
		Commit:            Commit{AuthorName: "tfbump", AuthorEmail: "tfbump@noreply.invalid"},
		Policy: &Policy{
			Environments:  defaultEnvironments(),
			LockPlatforms: []string{"darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"},
			MaxOpenPRs:    10,
			defaults:      Settings{Strategy: constraint.Preserve, Majors: MajorsStep, Split: SplitNone},
		},
	}
}

// Parse reads the operator's file; name is for messages, which give the line.
// [Faults] takes the error apart.
func Parse(name string, content []byte) (*Config, error) {
	c := Default()
	d := &decoder{file: name}
	top := d.document(content)
	d.policy(top, c.Policy, d.operatorKeys(c))
	if len(d.errs) == 0 && len(c.Repositories) > 0 {
		values(d, top.child("repositories"), func(name string) (string, error) { return name, c.Platform.CheckOwner(name) })
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// With lays a repository's own file over the policy: its keys replace ours, and
// its rules follow ours. Keys that only the operator may set have no effect, so
// that the repository which holds the operator's file can be scanned too.
func (p *Policy) With(name string, content []byte) (*Policy, error) {
	own := *p
	d := &decoder{file: name}
	ignored := d.operatorKeys(Default())
	for key := range ignored {
		ignored[key] = func(*node) {}
	}
	d.policy(d.document(content), &own, ignored)
	if err := d.err(); err != nil {
		return nil, err
	}
	return &own, nil
}
