package plan

import (
	"fmt"
	"strings"
)

// attempt is what it takes to move a slot to one release.
type attempt struct {
	*patch
	// shadowed is set if the written pin would install another release.
	shadowed bool
	refusal  string // why a pin, or a slot that must move along, may not
	err      error
	alone    *verdict // on the repository as it stands, once asked
}

// attempt rewrites a slot's pins and lock entry, and those of every root that
// shares one of them: they move together or not at all.
func (p *planner) attempt(s *slot, r release) *attempt {
	if a := s.attempts[r.Version]; a != nil {
		return a
	}
	a := &attempt{patch: newPatch()}
	a.move(s, r)
	for i := 0; i < len(a.slots); i++ {
		next := a.slots[i]
		to := a.moves[next]
		// Each of them would find the same set, so each gets this answer.
		next.attempts[r.Version] = a
		if next.entry != nil && next.entry.Version != to.Version {
			a.relock(next.root, next.addr, to)
			a.touch(next.root)
			for _, user := range p.lockUsers[next.root.Lock.Path] {
				if other := user.slots[next.addr]; user.Broken == "" && !a.has(other) {
					p.join(a, other, user.Lock.Path, r)
				}
			}
		}
		for _, n := range next.pins {
			if _, done := a.pins[n.id]; done {
				continue
			}
			value, ok := p.write(next, n, to)
			a.shadowed = a.shadowed || !ok
			if value == n.Value {
				continue
			}
			if !strings.HasPrefix(value, n.Site.Prefix) {
				a.refusal = fmt.Sprintf("the tag %s lacks the %q that the source puts before the value at %s; change both by hand", value, n.Site.Prefix, n.place())
			}
			a.pins[n.id] = value
			for _, reached := range n.roots {
				a.touch(reached)
			}
			for _, other := range n.slots {
				if other.dep == s.dep && !a.has(other) {
					p.join(a, other, n.place(), r)
				}
			}
		}
	}
	return a
}

func (p *planner) join(a *attempt, s *slot, shared string, r release) {
	reason, err := s.hold, error(nil)
	if p.load(s) {
		to, listed := find(s.releases, r.Version)
		if reason = "its registry does not have it"; listed {
			reason, err = p.refusal(s, to)
		}
		if reason == "" && err == nil {
			a.move(s, to)
			return
		}
	}
	if err == nil {
		err = s.err
	}
	switch {
	case err != nil:
		a.err = err
	case reason != "" && a.refusal == "":
		a.refusal = fmt.Sprintf("%s also serves %s, where %s", shared, s.root, reason)
	}
}
