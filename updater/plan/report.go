package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// outcome is what is left to say of a slot once all drafts are made.
type outcome struct {
	moved      bool
	held, next []Held
	err        error
}

func note(file string, line int, err error) scan.Note {
	return scan.Note{File: file, Line: line, Message: err.Error()}
}

func (p *planner) report() *Plan {
	plan := &Plan{Doubts: map[source.Dep]bool{}}
	for _, r := range p.Scan.Roots {
		plan.Partial = plan.Partial || r.Broken != ""
	}
	plan.Partial = plan.Partial || len(p.Scan.Errors) > 0

	shown := p.shownDrafts(plan)
	outcomes := map[*slot]outcome{}
	for _, b := range p.batches {
		for _, s := range b.slots {
			if !p.wanted(b.dep) && !slices.ContainsFunc(s.drafts, func(d *draft) bool { return shown[d] }) {
				continue
			}
			o := p.outcome(s, shown)
			outcomes[s] = o
			plan.Held = append(plan.Held, o.held...)
			if o.err != nil {
				file, line := s.place()
				plan.Errors = append(plan.Errors, note(file, line, o.err))
				plan.Doubts[b.dep] = plan.Doubts[b.dep] || len(b.drafts) == 0
			}
		}
	}
	for i, d := range p.drafts {
		if !shown[d] {
			continue
		}
		u := p.update(i)
		for _, b := range p.batches {
			if !slices.Contains(b.drafts, d) {
				continue
			}
			for _, s := range b.slots {
				u.Held, u.Next = append(u.Held, outcomes[s].held...), append(u.Next, outcomes[s].next...)
			}
		}
		u.Held, u.Next = mergeHeld(u.Held), mergeHeld(u.Next)
		plan.Updates = append(plan.Updates, u)
	}
	// One pull request of a dependency may stand while another is in doubt.
	for _, u := range plan.Updates {
		for _, m := range u.Moves {
			if plan.Doubts[m.Dep] {
				plan.Partial = true
				delete(plan.Doubts, m.Dep)
			}
		}
	}
	maps.DeleteFunc(plan.Doubts, func(_ source.Dep, doubt bool) bool { return !doubt })

	p.account(plan, outcomes, shown)
	p.reportRoots(plan, shown)
	plan.Hints = p.hints(outcomes)
	plan.Skipped = tidy(plan.Skipped, p.selectedNotes(p.Scan.Skipped), false)
	plan.Errors = tidy(plan.Errors, p.selectedNotes(p.Scan.Errors), true)
	return plan
}

// shownDrafts picks the drafts that become updates: those that Only selects,
// less those of which a part is in doubt.
func (p *planner) shownDrafts(plan *Plan) map[*draft]bool {
	shown := map[*draft]bool{}
	for _, d := range p.drafts {
		shown[d] = p.wanted(d.key.Dep) || slices.ContainsFunc(d.slots, func(s *slot) bool { return p.wanted(s.dep) })
	}
	for _, b := range p.batches {
		if !b.doubt {
			continue
		}
		plan.Doubts[b.dep] = true
		for _, d := range p.drafts {
			if slices.Contains(b.drafts, d) || d.key == b.groupKey() {
				shown[d] = false
				for _, s := range d.slots {
					plan.Doubts[s.dep] = true
				}
			}
		}
	}
	return shown
}

func (p *planner) outcome(s *slot, shown map[*draft]bool) (o outcome) {
	if !p.load(s) {
		if o.err = s.err; s.hold != "" && !s.unused && s.skip == "" {
			o.held = []Held{{Dep: s.dep, Reason: s.hold}}
		}
		return o
	}
	reached := s.current.Version
	for _, d := range s.drafts {
		if to := d.moves[s]; shown[d] {
			o.moved = true
			p.preview(s, s.line(to), d.context())
			if reached.Less(to.Version) {
				reached = to.Version
			}
		}
	}
	for _, in := range slices.SortedFunc(maps.Keys(s.steps), constraint.Line.Compare) {
		st := s.steps[in]
		o.err = cmp.Or(o.err, st.err)
		for _, h := range append([]Held{st.held}, st.sooner...) {
			if h.Reason != "" && (reached.Less(h.Version) || !o.moved) {
				o.held = append(o.held, h)
			}
		}
		if st.attempt == nil {
			continue
		}
		if v := st.attempt.moves[s].Version; reached.Less(v) || !o.moved {
			o.next = append(o.next, Held{Dep: s.dep, Version: v, Reason: "it follows this update"})
		}
	}
	if o.err != nil && !o.moved {
		o.held = append(o.held, Held{Dep: s.dep, Version: s.latest().Version, Reason: o.err.Error(), Quotes: Quotes{Failure: true}})
	}
	return o
}

// latest returns the newest stable release, or the current one if that is newer.
func (s *slot) latest() release {
	if r, ok := newest(s.releases, nil); ok && s.current.Version.Less(r.Version) {
		return r
	}
	return s.current
}

// mergeHeld leaves one entry for each release, with its first reason. Each
// pin's own reason is in its status.
func mergeHeld(all []Held) []Held {
	slices.SortStableFunc(all, func(a, b Held) int { return cmp.Or(compareDeps(a.Dep, b.Dep), a.Version.Compare(b.Version)) })
	return slices.CompactFunc(all, func(a, b Held) bool { return a.Dep == b.Dep && a.Version == b.Version })
}

// reportRoots reports the roots that do not install and that no update mends,
// and the packages that a passing failure kept from us.
func (p *planner) reportRoots(plan *Plan, shown map[*draft]bool) {
	if len(p.Only) > 0 {
		return
	}
	plan.Errors = append(plan.Errors, p.lockErrors...)
	unsure := len(p.lockErrors) > 0
	for _, r := range p.roots {
		if !p.within(r.Dir) {
			continue
		}
		base := r.base()
		for i, in := range base.installs {
			for _, err := range in.unread {
				if errors.Is(err, transport.ErrDenied) {
					continue
				}
				unsure = unsure || r.Lock != nil
				// If the module's own listing failed, its pin has said so.
				if id := r.calls[i].Version.Pin; id == scan.NoPin || p.pin(id).slots[0].err == nil {
					plan.Errors = append(plan.Errors, note(r.calls[i].File, r.calls[i].Line, err))
				}
			}
		}
		if len(base.conflicts) == 0 || slices.ContainsFunc(p.drafts, func(d *draft) bool { return shown[d] && len(p.resolve(r, d.patch).conflicts) == 0 }) {
			continue
		}
		plan.Partial = true
		c := base.conflicts[0]
		file, line := c.place()
		plan.Errors = append(plan.Errors, note(file, line, fmt.Errorf("%s does not install as it is: %s", r, c.explain(nil))))
	}
	if unsure {
		plan.Doubts[repairKey().Dep] = true
		plan.Updates = slices.DeleteFunc(plan.Updates, func(u Update) bool {
			return u.Key == repairKey() && slices.ContainsFunc(p.Open, func(pull Pull) bool { return pull.Key == u.Key })
		})
		if slices.ContainsFunc(plan.Updates, func(u Update) bool { return u.Key == repairKey() }) {
			delete(plan.Doubts, repairKey().Dep)
		}
	}
}

func (c *conflict) place() (file string, line int) {
	switch {
	case c.call != nil:
		return c.call.File, c.call.Line
	case c.a.pin != nil:
		return c.a.pin.Site.File, c.a.pin.Site.Line
	case c.a.by != nil:
		return c.a.by.place()
	case c.b.by != nil:
		return c.b.by.place()
	}
	return c.root.Dir, 0
}

// selectedNotes keeps the notes on files in Dir, or in a module that a root there calls.
func (p *planner) selectedNotes(notes []scan.Note) (kept []scan.Note) {
	dirs := map[string]bool{}
	for _, r := range p.Scan.Roots {
		for _, index := range r.Modules {
			if p.within(r.Dir) {
				dirs[p.Scan.Modules[index].Dir] = true
			}
		}
	}
	for _, n := range notes {
		if n.File == "" || p.within(n.File) || dirs[path.Dir(n.File)] {
			kept = append(kept, n)
		}
	}
	return kept
}

// tidy joins our notes to the scan's, in file order. With once, a message of
// ours is given at its first place only: one dead registry is one error.
func tidy(ours, scanned []scan.Note, once bool) []scan.Note {
	seen := map[string]bool{}
	for _, n := range ours {
		if !once || !seen[n.Message] {
			seen[n.Message] = true
			scanned = append(scanned, n)
		}
	}
	slices.SortStableFunc(scanned, func(a, b scan.Note) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return scanned
}
