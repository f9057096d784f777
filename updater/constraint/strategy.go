package constraint

import (
	"slices"
	"strings"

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

// Stricter reports whether s admits less than t. Preserve asks for nothing, so
// it is the least strict.
func (s Strategy) Stricter(t Strategy) bool {
	order := []Strategy{Exact, Patch, Minor, Major, Preserve}
	return slices.Index(order, s) < slices.Index(order, t)
}

// Width returns the strictest strategy whose ranges are as wide as the set, or
// Preserve if the set reaches beyond one major version.
func (s *Set) Width() Strategy {
	if _, ok := s.Exact(); ok {
		return Exact
	}
	ceiling, bounded := s.Ceiling()
	switch next := successor(s.Floor(), 1); {
	case !bounded || next.Less(ceiling):
		return Preserve
	case ceiling.Less(next):
		return Patch
	}
	return Minor
}

// InForm reports whether the set is written as the strategy writes a release
// of dep, whichever release that was.
func (s *Set) InForm(strategy Strategy, dep source.Dep) bool {
	t, ok := s.only()
	switch {
	case strategy == Preserve:
		return true
	case !ok:
		return false
	case strategy == Exact:
		return t.op == "="
	case strategy == Patch || LineOf(dep, t.version).narrow() && t.parts == 3:
		return t.op == "~>" && t.parts == 3
	}
	return t.op == "~>" && t.parts == 2
}

// only returns the set's one term besides its exclusions.
func (s *Set) only() (only term, ok bool) {
	count := 0
	for _, t := range s.terms {
		if t.op != "!=" {
			only = t
			count++
		}
	}
	return only, count == 1
}

// Write returns the constraint that takes a pin of dep to the release v. The
// result admits v unless the set excludes it, or its floor is above it.
func (s *Set) Write(strategy Strategy, dep source.Dep, v version.Version) string {
	if s.kind == source.KindCore {
		v = v.Release()
	}
	line := LineOf(dep, v)
	switch {
	case v.Pre != "" && s.Admits(v):
		return s.text
	case v.Pre != "":
		return v.String() // No range selects a pre-release, and for a module no operator does.
	case strategy == Preserve:
		return s.preserve(line, v)
	case strategy == Exact:
		if old, ok := s.only(); ok && old.op == "=" && old.parts == 3 && old.holds(s.kind, v) {
			return s.text
		}
		return s.reform(term{op: "=", version: v}, v.String())
	}
	return s.pessimistic(strategy, line, v)
}

// pessimistic writes one of the three "~>" forms.
func (s *Set) pessimistic(strategy Strategy, line Line, v version.Version) string {
	want := term{op: "~>", version: v.Release(), parts: 2}
	if strategy == Patch || line.narrow() {
		want.parts = 3
	} else {
		want.version.Patch = 0
	}
	if strategy != Major {
		return s.reform(want, want.version.Short(want.parts))
	}

	if old, ok := s.only(); ok && old.op == "~>" && old.parts == want.parts && old.holds(s.kind, v) {
		return s.text
	}
	want.version.Patch = 0
	if want.parts == 2 {
		want.version.Minor = 0
	}
	// A core floor stands for language features in use, so it is never lowered.
	floor := s.Floor()
	if s.kind != source.KindCore || !want.version.Less(floor) {
		return s.reform(want, want.version.Short(want.parts))
	}
	want.version = floor
	text := s.reform(want, floor.Short(want.parts))
	if want.parts == 2 && floor.Patch > 0 {
		text += ", >= " + floor.String()
	}
	return text
}

// reform makes want, spelled text, the set's one term besides the exclusions
// that still apply: those from its version up, which later steps must skip too.
func (s *Set) reform(want term, text string) string {
	terms := []string{strings.TrimPrefix(want.op+" "+text, "= ")}
	for _, t := range s.terms {
		if t.op == "!=" && !t.version.Less(want.version) {
			terms = append(terms, "!= "+s.text[t.start:t.end])
		}
	}
	// Where the form stays, so do the writer's spacing and order.
	if old, ok := s.only(); ok && old.op == want.op && (len(terms) == len(s.terms) || s.text[old.start:old.end] == text) {
		return s.splice(func(t term) string {
			if t == old {
				return text
			}
			return ""
		})
	}
	return strings.Join(terms, ", ")
}

// preserve changes only the terms that stand in the way of v.
func (s *Set) preserve(line Line, v version.Version) string {
	return s.splice(func(t term) string {
		if t.holds(s.kind, v) {
			return ""
		}
		switch t.op {
		case "=":
			return v.String()
		case "<=":
			if v.Patch > 0 {
				return v.Short(3)
			}
			return v.Short(max(t.parts, 2))
		case "<":
			part := 1
			if t.version.Patch > 0 {
				part = 3
			} else if t.version.Minor > 0 {
				part = 2
			}
			if next := successor(v, part); !line.mpl || part > 1 {
				return next.Short(t.parts)
			}
			return licenceChange().Short(max(t.parts, 2))
		case "~>":
			if t.parts == 3 || line.mpl {
				return v.Short(2) + ".0"
			}
			return version.Version{Major: v.Major}.Short(t.parts)
		}
		return ""
	})
}

// splice replaces the version of each term for which replace returns text.
func (s *Set) splice(replace func(term) string) string {
	var out strings.Builder
	at := 0
	for _, t := range s.terms {
		if text := replace(t); text != "" {
			out.WriteString(s.text[at:t.start])
			out.WriteString(text)
			at = t.end
		}
	}
	return out.String() + s.text[at:]
}
