package plan

import (
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/constraint"
)

// draft is an update while it is being planned.
type draft struct {
	*patch
	key       Key
	unchecked []string
	together  bond
	// waiting marks an open major that is a draft or carries someone's commits.
	waiting bool
	line    constraint.Line
}

// context is what a later step of one of the draft's slots must fit: the
// other dependencies' moves, if there are any.
func (d *draft) context() scene {
	if d.together.reason == "" {
		return scene{}
	}
	return scene{under: []*patch{d.patch}}
}

// scene returns what a batch's changes must fit: its group's, or in a
// cumulative plan all before it, are made with it, and the rest are rivals.
// Its own other pull request is neither, as the two cannot both be merged.
func (p *planner) scene(b *batch) (sc scene) {
	for _, d := range p.drafts {
		switch {
		case p.Cumulative || b.group != "" && d.key == b.groupKey():
			sc.under = append(sc.under, d.patch)
		case !slices.Contains(b.drafts, d):
			sc.rivals = append(sc.rivals, d)
		}
	}
	return sc
}

func (b *batch) groupKey() Key {
	return Key{Dep: source.Dep{Kind: KindGroup, Name: b.group}, Scope: b.scope}
}

// taken reports whether another batch's update moves the slot.
func (b *batch) taken(s *slot) bool {
	return slices.ContainsFunc(s.drafts, func(d *draft) bool { return !slices.Contains(b.drafts, d) })
}

// free reports whether the batch may move one of its slots: no other update
// has taken it along, and none that is made first has dropped its lock entry.
func (b *batch) free(s *slot, sc scene) bool {
	return !b.taken(s) && (s.entry == nil || !locked(sc.under, s.root, s.addr).IsZero())
}

// keepOpen plans a batch's open pull requests again, each in its own line.
func (p *planner) keepOpen(b *batch) {
	type open struct {
		Pull
		target Target
	}
	var opens []open
	for _, pull := range p.Open {
		ours := pull.Key == b.groupKey() || b.group == "" && pull.Key.Dep == b.dep && pull.Key.Scope == b.scope
		if i := slices.IndexFunc(pull.Targets, func(t Target) bool { return t.Dep == b.dep }); ours && i >= 0 {
			opens = append(opens, open{pull, pull.Targets[i]})
		}
	}
	slices.SortFunc(opens, func(a, b open) int { return b.target.Version.Compare(a.target.Version) })
	for _, o := range opens {
		var how search
		if o.Frozen {
			how.upTo = o.target.Version
		}
		d, failed := p.advance(b, constraint.LineOf(b.dep, o.target.Version), how)
		if d == nil && !failed && len(o.Targets) > 1 {
			d, failed = p.gatherSet(b)
		}
		if failed {
			// Planned without the part that failed, it would lose edits.
			b.doubt = true
		}
		if d != nil {
			d.waiting = o.target.NewLine && (o.Draft || o.Frozen) && b.group == ""
			p.commit(b, d)
		}
	}
}

// takeStep gives a batch its pull request: the slots whose step lies in the lowest line.
func (p *planner) takeStep(b *batch) {
	sc := p.scene(b)
	var lowest *constraint.Line
	for _, s := range b.slots {
		if !b.free(s, sc) || len(s.drafts) > 0 && !s.drafts[0].waiting {
			continue
		}
		if st := p.firstStep(s, sc); st.attempt != nil && (lowest == nil || st.line.Compare(*lowest) < 0) {
			lowest = &st.line
		}
	}
	// Only a major that waits lets a second pull request by, for an older line.
	if lowest == nil || b.doubt || slices.ContainsFunc(b.drafts, func(d *draft) bool { return !d.waiting || d.line.Compare(*lowest) <= 0 }) {
		return
	}
	if d, _ := p.advance(b, *lowest, search{ownStep: true}); d != nil {
		p.commit(b, d)
	}
}

// advance moves every slot of a batch that can move in a line. failed is set
// if a look-up hid the answer for any.
func (p *planner) advance(b *batch, in constraint.Line, how search) (d *draft, failed bool) {
	d = &draft{patch: newPatch(), line: in}
	sc := p.scene(b).with(d.patch)
	take := func(s *slot, how search) {
		if d.has(s) || !b.free(s, sc) {
			return
		}
		st, known := s.steps[in]
		if how.ownStep && (!known || st.attempt == nil) {
			return
		}
		if !how.ownStep || st.attempt.overlaps([]*patch{d.patch}) {
			st = p.stepIn(s, in, sc, how)
		}
		failed = failed || st.err != nil
		if st.attempt != nil {
			d.merge(st.attempt.patch)
			d.unchecked = append(d.unchecked, st.unchecked...)
		}
	}
	for _, s := range b.slots {
		take(s, how)
	}
	if d.empty() {
		return nil, failed
	}
	// A registry module has one version for all its folders, so the calls of
	// unchanged ones keep up with the rest.
	for _, s := range b.slots {
		if st, known := s.steps[in]; known && st.empty && s.addr.Type == source.Registry {
			take(s, search{upTo: how.upTo, unchanged: true})
		}
	}
	return d, failed
}

// commit adds a draft to the plan, or to its group's draft.
func (p *planner) commit(b *batch, d *draft) {
	sc := p.scene(b)
	p.settleLocks(d.patch, sc.under)
	d.key = Key{Dep: b.dep, Line: d.line.String(), Scope: b.scope}
	slots := d.slots
	if b.group != "" {
		d.key = b.groupKey()
	}
	if i := slices.IndexFunc(p.drafts, func(other *draft) bool { return other.key == d.key }); i >= 0 && !p.Cumulative {
		p.drafts[i].merge(d.patch)
		p.drafts[i].unchecked = append(p.drafts[i].unchecked, d.unchecked...)
		d = p.drafts[i]
	} else {
		p.drafts = append(p.drafts, d)
	}
	for _, s := range slots {
		s.drafts = append(s.drafts, d)
		// A slot of the same dependency in another scope is only taken along.
		if owner := s.batch; owner != nil && (owner == b || s.dep != b.dep) && !slices.Contains(owner.drafts, d) {
			owner.drafts = append(owner.drafts, d)
		}
	}
}
