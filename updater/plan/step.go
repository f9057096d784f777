package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/constraint"
)

// maxDownloads is how many releases of a module's line are tried, newest first.
const maxDownloads = 40

// step is the outcome of searching one line for a slot.
type step struct {
	line      constraint.Line
	attempt   *attempt // nil if the slot cannot or need not move in this line
	unchecked []string
	err       error

	held    Held     // the newest release that was passed over
	sooner  []Held   // older ones that wait for something else, such as an earlier date
	blocked *attempt // the newest that failed on a conflict, which other moves might lift
	// empty means that the line has nothing for the slot, and never will, so
	// that it does not stand in the way of the next.
	empty bool
}

// search narrows a search.
type search struct {
	upTo      version.Version // zero for no bound
	firstOnly bool            // stop at the first release that does not fit
	ownStep   bool            // move only the slots whose own step, already found, is in the line
	unchanged bool            // take a release even if it changes nothing that is called
}

// step finds the newest release of a line that the slot may take and that fits.
func (p *planner) step(s *slot, l line, sc scene, how search) step {
	st := p.walk(s, l, sc, how)
	s.steps[l.Line] = st
	return st
}

func (p *planner) walk(s *slot, l line, sc scene, how search) step {
	st := step{line: l.Line, empty: true}
	pass := func(r release, reason string, quoted ...Module) {
		if st.held.Reason == "" && (r.Version != s.current.Version || !p.attempt(s, r).empty()) {
			st.held = Held{Dep: s.dep, Version: r.Version, Reason: reason, Quotes: Quotes{Modules: quoted}}
		}
	}
	tried := 0
	for _, r := range l.releases {
		if !how.upTo.IsZero() && how.upTo.Less(r.Version) {
			continue
		}
		if reason := p.excluded(s, r); reason != "" {
			pass(r, reason)
			continue
		}
		st.empty = false
		if st.blocked != nil && p.capped(s, r, sc) {
			continue
		}
		reason, err := p.withheld(s, r)
		if reason != "" {
			pass(r, reason)
			if r.Version != s.current.Version && reason != st.held.Reason && !slices.ContainsFunc(st.sooner, func(h Held) bool { return h.Reason == reason }) {
				st.sooner = append(st.sooner, Held{Dep: s.dep, Version: r.Version, Reason: reason})
			}
			continue
		}
		a := p.attempt(s, r)
		switch {
		case err != nil || a.err != nil:
			st.err = cmp.Or(err, a.err)
			return st
		case a.refusal != "":
			pass(r, a.refusal)
			continue
		case a.shadowed:
			continue
		case a.empty():
			return st
		case !how.firstOnly && slices.ContainsFunc(a.slots, s.batch.taken):
			pass(r, "it shares a pin with a root whose own update goes first")
			continue
		}
		if tried++; tried > maxDownloads && s.dep.Kind == source.KindModule {
			st.held.Reason += fmt.Sprintf(" (only the newest %d releases of %s were tried)", maxDownloads, l.Line)
			return st
		}
		if !how.unchanged && p.unchanged(s, a) {
			pass(r, fmt.Sprintf("%s and all that it calls are unchanged since %s", s.addr.Subdir, s.current.Name))
			st.empty = st.blocked == nil
			return st
		}
		v := p.fit(a, sc)
		switch {
		case v.err != nil:
			st.err = v.err
			return st
		case v.fits():
			st.attempt, st.unchecked = a, v.unchecked
			return st
		}
		if st.held.Reason == "" {
			pass(r, v.explain(s)+p.guide(v.conflict, s, r), v.conflict.quotes()...)
		}
		if st.blocked == nil && v.rival == nil {
			st.blocked = a
		}
		// No other release of a module mends a root that is broken elsewhere.
		if how.firstOnly || v.already && v.conflict.a.by != s && v.conflict.b.by != s {
			return st
		}
	}
	return st
}

// guide points to the upgrade guide of a release that dropped the called folder.
func (p *planner) guide(c *conflict, s *slot, r release) string {
	if c.install == nil || !c.install.missing || c.a.by != s {
		return ""
	}
	if guide := p.Facts.Guide(p.ctx, s.addr, s.current, r); guide != "" {
		return "; see the upgrade guide, " + guide
	}
	return ""
}

// firstStep finds the slot's step: in its own line if it can move there, else
// in the next. Under majors: latest it is the newest that fits.
func (p *planner) firstStep(s *slot, sc scene) step {
	if !p.load(s) {
		return step{err: s.err}
	}
	lines := s.lines()
	if s.majors == config.MajorsLatest {
		lines = slices.Clone(lines)
		slices.Reverse(lines)
	}
	for i, l := range lines {
		st := p.step(s, l, sc, search{})
		if st.attempt != nil || st.err != nil || i > 0 && !st.empty && s.majors != config.MajorsLatest {
			return st
		}
	}
	return step{}
}

// stepIn finds the slot's step in a given line, if it may go straight there.
func (p *planner) stepIn(s *slot, target constraint.Line, sc scene, how search) step {
	if !p.load(s) {
		return step{err: s.err}
	}
	for i, l := range s.lines() {
		if l.Line == target {
			return p.step(s, l, sc, how)
		}
		if l.Compare(target) > 0 {
			break
		}
		if i > 0 && s.majors != config.MajorsLatest {
			if st := p.step(s, l, sc, search{firstOnly: true}); !st.empty {
				return step{err: st.err}
			}
		}
	}
	return step{}
}

// preview looks at the newest release of the line after the one being moved
// in, to tell the reviewer whether it is next or held.
func (p *planner) preview(s *slot, after constraint.Line, sc scene) {
	for _, l := range s.lines() {
		if l.Compare(after) > 0 {
			if _, seen := s.steps[l.Line]; !seen {
				st := p.walk(s, l, sc, search{firstOnly: true})
				st.err = nil // Nothing rests on the answer.
				s.steps[l.Line] = st
			}
			return
		}
	}
}
