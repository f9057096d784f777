// Package constraint reads version constraints as Terraform does, and rewrites
// them under a strategy.
//
// Terraform has two dialects: hashicorp/go-version for modules and
// required_version, and apparentlymart/go-versions for providers. Neither
// library tells where a term stands in the text, which rewriting needs, so terms
// are parsed here and the tests hold the result against both.
package constraint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
)

// maxLength is far above any constraint that a person writes.
const maxLength = 1024

// Set is a parsed constraint: terms that must all hold. It is immutable.
type Set struct {
	kind  source.Kind
	text  string
	terms []term
}

type term struct {
	op         string // "=" where none is written
	version    version.Version
	parts      int
	start, end int // of the version in the text, after any "v"
}

var termSyntax = regexp.MustCompile(`^\s*(=|!=|>=|<=|>|<|~>|)(\s*)(v?)(\d\S*)\s*$`)

// Parse reads a constraint by the rules of its kind. Empty text admits every stable release.
func Parse(kind source.Kind, text string) (*Set, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("the version constraint is longer than %d bytes", maxLength)
	}
	s := &Set{kind: kind, text: text}
	if text == "" {
		return s, nil
	}
	offset := 0
	for piece := range strings.SplitSeq(text, ",") {
		t, fault := parseTerm(kind, piece)
		if fault != "" {
			return nil, fmt.Errorf("%q is not a version constraint: %s", text, fault)
		}
		t.start += offset
		t.end += offset
		s.terms = append(s.terms, t)
		offset += len(piece) + 1
	}
	return s, nil
}

func parseTerm(kind source.Kind, piece string) (t term, fault string) {
	const syntax = `write terms such as "1.2.0", "~> 1.2" or ">= 1.0", separated by commas`
	m := termSyntax.FindStringSubmatchIndex(piece)
	if m == nil {
		return t, syntax
	}
	group := func(i int) string { return piece[m[2*i]:m[2*i+1]] }
	t = term{op: group(1), start: m[8], end: m[9]}
	if t.op == "" {
		t.op = "="
	}
	t.version, t.parts = version.Parse(group(4))
	if t.parts == 0 && kind != source.KindProvider {
		// go-version takes a fourth number, which means nothing when it is zero.
		if v, parts := version.Parse(strings.TrimSuffix(group(4), ".0")); parts == 3 {
			t.version, t.parts = v, 3
		}
	}
	switch {
	case t.parts == 0:
		return t, syntax
	case kind == source.KindProvider && group(3) != "":
		return t, `a provider's version takes no "v"`
	case kind == source.KindProvider && len(group(2)) > 1:
		return t, "a provider's operator takes at most one space after it"
	case kind == source.KindCore && t.version.Pre != "":
		return t, "required_version takes no pre-release"
	}
	return t, ""
}

func (s *Set) String() string { return s.text }

// Admits reports whether init would accept v.
func (s *Set) Admits(v version.Version) bool {
	if s.kind == source.KindCore {
		return s.Contains(v.Release()) // A pre-release binary passes for its release.
	}
	if v.Pre != "" {
		if _, named := s.Exact(); !named {
			return false
		}
		if s.kind == source.KindModule && (len(s.terms) > 1 || strings.Contains(s.text, "= ")) {
			return false
		}
	}
	return s.Contains(v)
}

// Contains is Admits without the rule that a pre-release must be named exactly.
func (s *Set) Contains(v version.Version) bool {
	for _, t := range s.terms {
		if !t.holds(s.kind, v) {
			return false
		}
	}
	return true
}

// Allows is Contains for a rule's allowed, where "< 7" is meant to keep out all
// of 7, although its pre-releases sort before it.
func (s *Set) Allows(v version.Version) bool {
	return s.Contains(v) && !slices.ContainsFunc(s.terms, func(t term) bool { return t.op == "<" && t.version == v.Release() })
}

// Excludes reports whether a "!=" term names v.
func (s *Set) Excludes(v version.Version) bool {
	for _, t := range s.terms {
		if t.op == "!=" && !t.holds(s.kind, v) {
			return true
		}
	}
	return false
}

// HasGaps reports whether the set refuses a version from its Floor up to its Ceiling.
func (s *Set) HasGaps() bool {
	return slices.ContainsFunc(s.terms, func(t term) bool { return t.op == "!=" || t.op == ">" })
}

// Exact returns the one version that the set names, if it names one.
func (s *Set) Exact() (version.Version, bool) {
	for _, t := range s.terms {
		if t.op == "=" {
			return t.version, true
		}
	}
	return version.Version{}, false
}

// Floor returns the greatest lower bound, or zero if there is none.
func (s *Set) Floor() (floor version.Version) {
	for _, t := range s.terms {
		if t.op != "<" && t.op != "<=" && t.op != "!=" && floor.Less(t.version) {
			floor = t.version
		}
	}
	return floor
}

// Ceiling returns the least release above all that the set admits; ok is false
// for an open-ended set.
func (s *Set) Ceiling() (ceiling version.Version, ok bool) {
	for _, t := range s.terms {
		if c, bounded := t.ceiling(s.kind); bounded && (!ok || c.Less(ceiling)) {
			ceiling, ok = c, true
		}
	}
	return ceiling, ok
}

func (t term) ceiling(kind source.Kind) (version.Version, bool) {
	switch t.op {
	case "<":
		return t.version, true
	case "<=", "=":
		return successor(t.version, 3), true
	case "~>":
		// "~> 1" has a ceiling for providers only.
		return successor(t.version, max(t.parts-1, 1)), t.parts > 1 || kind == source.KindProvider
	}
	return version.Version{}, false
}

// successor adds one to a part (1 to 3) and zeroes those after it.
func successor(v version.Version, part int) version.Version {
	switch part {
	case 1:
		return version.Version{Major: v.Major + 1}
	case 2:
		return version.Version{Major: v.Major, Minor: v.Minor + 1}
	}
	return version.Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch + 1}
}

func (t term) holds(kind source.Kind, v version.Version) bool {
	c := v.Compare(t.version)
	same := c == 0 && (kind != source.KindProvider || v.Meta == t.version.Meta)
	switch t.op {
	case "=":
		return same
	case "!=":
		return !same
	case ">":
		return c > 0
	case ">=":
		return c >= 0
	case "<":
		return c < 0
	case "<=":
		return c <= 0
	}
	if kind != source.KindProvider && t.version.Pre != "" && v.Pre == "" {
		return false // In go-version, "~>" of a pre-release matches only pre-releases.
	}
	ceiling, bounded := t.ceiling(kind)
	return c >= 0 && (!bounded || v.Release().Less(ceiling))
}
