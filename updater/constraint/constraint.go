// Package constraint reads version constraints as Terraform does, and rewrites
// them under a strategy.
package constraint

import (
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
)

// Strategy is the form in which a pin is written.
type Strategy string

// The strategies, strictest first.
const (
	Exact    Strategy = "exact"
	Patch    Strategy = "~> x.y.z"
	Minor    Strategy = "~> x.y"
	Major    Strategy = "~> x.0"
	Preserve Strategy = "preserve"
)

// Set is a parsed constraint: terms that must all hold.
type Set struct{}

// Parse reads a constraint by the rules of its kind. Empty text admits every stable release.
func Parse(kind source.Kind, text string) (*Set, error) { panic("todo") }

// Admits reports whether init would accept v.
func (s *Set) Admits(v version.Version) bool { panic("todo") }

// Contains is Admits without the rule that a pre-release must be named exactly.
func (s *Set) Contains(v version.Version) bool { panic("todo") }
