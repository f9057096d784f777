package plan

import (
	"fmt"
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/constraint"
)

// maxSetMoves bounds the search for dependencies that must move together.
const maxSetMoves = 100

// bond is why a set moves together.
type bond struct {
	reason string
	quotes Quotes
}

// breakDeadlock gives a batch that is blocked by others which cannot move
// either one pull request with them.
func (p *planner) breakDeadlock(b *batch) {
	if len(b.drafts) > 0 || b.doubt {
		return
	}
	if d, _ := p.gatherSet(b); d != nil {
		p.commit(b, d)
	}
}

// gatherSet follows each blocked slot's blockers to a fixed point, and keeps
// the sets that then fit. failed is set if a look-up hid the answer for any.
func (p *planner) gatherSet(b *batch) (d *draft, failed bool) {
	d = &draft{patch: newPatch()}
	outer := p.scene(b)
	sc := outer.with(d.patch)
	for _, s := range b.slots {
		if d.has(s) || !b.free(s, sc) {
			continue
		}
		if len(s.steps) == 0 {
			p.firstStep(s, outer)
		}
		start := s.firstBlocked()
		if start == nil {
			continue
		}
		set, why, v := p.follow(b, s, start, sc)
		if v.err != nil {
			failed = true
			s.steps[s.line(start.moves[s])] = step{err: v.err}
		}
		if set == nil {
			continue
		}
		if in := s.line(set.moves[s]); d.empty() {
			d.line, d.together = in, why
		} else if in != d.line {
			continue
		}
		d.merge(set)
		for _, member := range set.slots {
			clear(member.steps) // What blocked it alone no longer does.
		}
		d.unchecked = append(d.unchecked, v.unchecked...)
	}
	if d.empty() {
		return nil, failed
	}
	return d, failed
}

// firstBlocked returns the newest release, of the lowest line, that only a conflict keeps from the slot.
func (s *slot) firstBlocked() *attempt {
	var lowest *constraint.Line
	for in, st := range s.steps {
		if st.blocked != nil && (lowest == nil || in.Compare(*lowest) < 0) {
			lowest = &in
		}
	}
	if lowest == nil {
		return nil
	}
	return s.steps[*lowest].blocked
}

// follow starts from one slot's move, and moves a party to each conflict in
// turn until none is left. The set is nil if that fails.
func (p *planner) follow(b *batch, lead *slot, start *attempt, sc scene) (set *patch, why bond, v *verdict) {
	set = newPatch()
	set.merge(start.patch)
	last := lead
	for range maxSetMoves {
		if v = p.judge(set, sc.under); v.conflict == nil {
			break
		}
		// The party that has not moved gives way or, if both have, the earlier.
		next, other := v.conflict.a.by, v.conflict.b.by
		if next == last || set.has(next) && !set.has(other) {
			next = other
		}
		if next == nil || next == last || !p.mayJoin(b, next) {
			return nil, bond{}, v
		}
		a, err := p.serve(next, v.conflict, sc.with(set), set)
		if a == nil {
			return nil, bond{}, &verdict{err: err}
		}
		if why.reason == "" && next.dep != lead.dep {
			why = p.sayWhy(v.conflict, lead, set.moves[lead], next, a, sc)
		}
		set.merge(a.patch)
		last = next
	}
	if !v.fits() || slices.ContainsFunc(set.slots, b.taken) || p.contend(set, sc) != nil {
		return nil, bond{}, v
	}
	return set, why, v
}

// mayJoin reports whether a blocker is free to move in another's pull request.
// One that has its own is waited for.
func (p *planner) mayJoin(b *batch, s *slot) bool {
	return s.batch != nil && len(s.drafts) == 0 && (s.batch == b || len(s.batch.drafts) == 0 && !s.batch.doubt) && p.load(s)
}

// serve finds the release that lifts a conflict for a slot: in its lowest line
// that has one, the newest that adds no conflict, else the newest.
func (p *planner) serve(s *slot, c *conflict, sc scene, set *patch) (*attempt, error) {
	at, moved := set.moves[s]
	if !moved {
		at = s.current
	}
	known := p.resolve(c.root, sc.under...).conflicts
	tried := 0
	for _, l := range s.lines() {
		var serves *attempt
		for _, r := range l.releases {
			if !at.Version.Less(r.Version) {
				break
			}
			reason, err := p.refusal(s, r)
			if err != nil {
				return nil, err
			}
			a := p.attempt(s, r)
			if reason != "" || a.refusal != "" || a.err != nil || a.shadowed {
				continue
			}
			if tried++; tried > maxDownloads && s.dep.Kind == source.KindModule {
				return serves, nil
			}
			conflicts := p.resolve(c.root, sc.with(a.patch).under...).conflicts
			if slices.ContainsFunc(conflicts, func(now *conflict) bool {
				return now.install != nil && now.a.by == s || c.same(now) && !outgrows(now, s)
			}) {
				// In a line that does not serve at its newest, a module's older releases will not either.
				if s.dep.Kind == source.KindModule && serves == nil && !outgrows(c, s) {
					break
				}
				continue
			}
			if !slices.ContainsFunc(conflicts, func(now *conflict) bool { return c.same(now) || !slices.ContainsFunc(known, now.same) }) {
				return a, nil
			}
			if serves == nil {
				serves = a
			}
		}
		if serves != nil {
			return serves, nil
		}
	}
	return nil, nil
}

// outgrows reports whether a conflict is that s asks for a newer version than
// the other party has, which that party can mend by moving on.
func outgrows(c *conflict, s *slot) bool {
	mine, theirs := c.a, c.b
	if theirs.by == s {
		mine, theirs = theirs, mine
	}
	if mine.set == nil || mine.pin != nil {
		return false
	}
	if theirs.set == nil {
		return c.has.Less(mine.set.Floor())
	}
	ceiling, bounded := theirs.set.Ceiling()
	return bounded && !mine.set.Floor().Less(ceiling)
}

func (p *planner) sayWhy(first *conflict, lead *slot, to release, blocker *slot, a *attempt, sc scene) bond {
	quoted := first.quotes()
	why := fmt.Sprintf("%s %s does not install alone: %s.", lead.dep.Name, to.Name, first.sentence(lead))
	if v := p.judge(a.patch, sc.under); v.conflict != nil {
		why += fmt.Sprintf(" Nor does %s %s: %s.", blocker.dep.Name, a.moves[blocker].Name, v.conflict.sentence(blocker))
		quoted = append(quoted, v.conflict.quotes()...)
	}
	return bond{why, Quotes{Modules: quoted}}
}
