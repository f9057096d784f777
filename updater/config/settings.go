package config

import (
	"slices"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/constraint"
)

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

// Settings is the policy for one subject, after all rules. Its lists are
// shared, so callers must not change them.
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

// A rule applies where all of its conditions hold; an empty one always holds.
type rule struct {
	names, paths, repositories patterns
	kinds                      []source.Kind
	environments               []string
	changes                    []change
}

// A change sets one field.
type change func(*Settings)

// Settings resolves the environment and the rules. It is called for every pin
// of every repository, so it is cheap.
func (p *Policy) Settings(subject Subject) Settings {
	s := p.defaults
	if s.Environment = p.environment(subject); s.Environment != nil {
		s.Strategy = s.Environment.Strategy
	}
	for i := range p.rules {
		if r := &p.rules[i]; r.matches(subject, s.Environment) {
			for _, apply := range r.changes {
				apply(&s)
			}
		}
	}
	return s
}

func (r *rule) matches(s Subject, env *Environment) bool {
	return (r.kinds == nil || slices.Contains(r.kinds, s.Dep.Kind)) &&
		(r.environments == nil || env != nil && slices.Contains(r.environments, env.Name)) &&
		(r.names == nil || r.names.match(foldName, s.Dep.Name)) &&
		(r.repositories == nil || r.repositories.match(foldRepository, s.Repository)) &&
		(r.paths == nil || r.paths.match(verbatim, s.Path, s.File))
}
