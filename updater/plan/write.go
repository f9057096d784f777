package plan

import (
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// write returns the value that takes one of a slot's pins to a release. ok is
// false if init would then install another release, which must be judged instead.
func (p *planner) write(s *slot, n *pin, r release) (value string, ok bool) {
	switch {
	case slices.Contains(s.fixed, n):
		return n.Value, true
	case n.Form == scan.Commit && r.Version == s.current.Version:
		return n.Value, true
	case n.Form == scan.Commit:
		return r.Commit, true
	case s.addr.Type == source.Git || s.addr.Type == source.OCI:
		if value, ok = s.writeTag(n, r); n.Form == scan.Exact {
			value = respell(n.Value, value)
		}
		return value, ok
	case n.Form != scan.Range:
		return s.writeVersion(n, r.Version), true
	}
	old, err := p.parse(s.dep.Kind, n.Value)
	if err != nil || r.Version.Less(old.Floor()) && r.Version.Pre == "" {
		return n.Value, s.root != nil // A floor is never lowered; in a root, judging names it.
	}
	value = old.Write(p.strategyFor(s, n, old), s.dep, r.Version)
	if s.dep.Kind != source.KindModule {
		return value, true
	}
	written, err := p.parse(s.dep.Kind, value)
	if err != nil {
		return value, false
	}
	installs, _ := newest(s.releases, []demand{{set: written}})
	return value, installs.Version.Compare(r.Version) == 0
}

// writeVersion keeps a plain version's "v" and, unless the strategy is exact,
// the number of its parts.
func (s *slot) writeVersion(n *pin, v version.Version) string {
	old, parts := version.Parse(n.Value)
	text := v.String()
	if exact := s.strategy == constraint.Exact && len(n.slots) == 1; parts > 0 && parts < 3 && v.Pre == "" && !exact {
		text = v.Short(parts)
	}
	switch {
	case v.Less(old):
		return n.Value
	case strings.HasPrefix(n.Value, "v"):
		return "v" + text
	}
	return text
}

func (p *planner) strategyFor(s *slot, n *pin, set *constraint.Set) constraint.Strategy {
	switch {
	case s.root != nil && n.home == nil:
		return constraint.Preserve // It is shared, so no one root's strategy rules it.
	case s.dep.Kind != source.KindCore:
		return s.strategy
	case set.StopsAtLicence():
		return constraint.Preserve // Any other form would lose the ceiling.
	case s.floats && !set.InForm(s.strategy, s.dep):
		return constraint.Preserve // Nothing says which binary runs, and we do not guess.
	}
	return s.strategy
}
