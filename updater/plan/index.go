package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// root is a scanned root that parses.
type root struct {
	*scan.Root
	modules []*scan.Module
	calls   []*scan.Call
	slots   map[source.Addr]*slot // of its providers and its core
	base    func() *resolution    // as the root stands
	// unseen holds constraints that the lock records and no file that we can read has.
	unseen []want
}

func (r *root) String() string {
	if r.Dir == "." {
		return "the top folder"
	}
	return r.Dir
}

// pin is a scanned pin with the places that it reaches.
type pin struct {
	*scan.Pin
	id    scan.PinID
	roots []*root
	slots []*slot
	// home is the root whose own pin this is, if no other reaches it.
	home   *root
	broken string // why its only roots are left out
}

func (p *planner) pin(id scan.PinID) *pin { return &p.pins[id-1] }

func (n *pin) place() string { return fmt.Sprintf("%s:%d", n.Site.File, n.Site.Line) }

// slotIn returns the slot through which the pin moves in a root.
func (n *pin) slotIn(r *root) *slot {
	switch n.Addr.Type {
	case source.Core:
		return r.slots[r.Tool.Addr()]
	case source.Provider:
		return r.slots[n.Addr.On(r.Tool)]
	}
	return n.slots[0]
}

// batch is the slots that share a pull request.
type batch struct {
	batchKey
	slots  []*slot
	drafts []*draft
	// doubt is set if a failure hid what an open pull request should hold.
	doubt bool
}

type batchKey struct {
	dep          source.Dep
	scope, group string
}

// index turns the scan into roots, slots and batches. It looks nothing up.
func (p *planner) index() {
	p.lockUsers = map[string][]*root{}
	p.pins = make([]pin, len(p.Scan.Pins))
	for i := range p.pins {
		p.pins[i] = pin{Pin: &p.Scan.Pins[i], id: scan.PinID(i + 1)}
	}
	for i := range p.Scan.Roots {
		p.indexRoot(&p.Scan.Roots[i])
	}
	for _, r := range p.roots {
		for _, s := range r.slots {
			p.settleRootSlot(s)
		}
	}
	for i := range p.pins {
		n := &p.pins[i]
		if len(n.roots) == 0 && n.broken == "" {
			addr := n.Addr.On(cmp.Or(p.Policy.Tool, source.Terraform))
			if addr.Type == source.Core && addr.Path == "" {
				addr = cmp.Or(p.Policy.Tool, source.Terraform).Addr()
			}
			p.newSlot(addr).add(n)
		}
		if len(n.slots) > 0 && n.slots[0].root == nil {
			p.settlePinSlot(n.slots[0], n)
		}
	}
	p.indexBatches()
}

func (p *planner) indexRoot(scanned *scan.Root) {
	r := &root{Root: scanned, slots: map[source.Addr]*slot{}}
	r.base = sync.OnceValue(func() *resolution { return p.resolveBase(r) })
	reach := func(id scan.PinID, own bool) *pin {
		if id == scan.NoPin {
			return nil
		}
		n := p.pin(id)
		if r.Broken != "" {
			n.broken = fmt.Sprintf("%s cannot be read: %s", r, r.Broken)
			return nil
		}
		if len(n.roots) == 0 || n.roots[len(n.roots)-1] != r {
			n.roots = append(n.roots, r)
			n.home = nil
			if own && len(n.roots) == 1 {
				n.home = r
			}
		}
		return n
	}
	rootSlot := func(addr source.Addr) *slot {
		if r.slots[addr] == nil {
			s := p.newSlot(addr)
			s.root, s.roots = r, []*root{r}
			r.slots[addr] = s
		}
		return r.slots[addr]
	}

	for i, index := range r.Modules {
		m := &p.Scan.Modules[index]
		r.modules = append(r.modules, m)
		own := i == 0 && !m.Shared
		for j := range m.Calls {
			call := &m.Calls[j]
			r.calls = append(r.calls, call)
			if n := reach(call.Version.Pin, own); n != nil {
				if len(n.slots) == 0 {
					p.newSlot(call.Addr.On(r.Tool)).add(n)
				}
				s := n.slots[0]
				s.roots = n.roots
				s.uses = append(s.uses, use{r, call, m.Shared || i > 0})
			}
		}
		for _, req := range m.Providers {
			for _, c := range req.Constraints {
				if n := reach(c.Pin, own); n != nil {
					rootSlot(req.Addr.On(r.Tool)).add(n)
				}
			}
		}
		for _, c := range m.Core {
			if n := reach(c.Pin, own); n != nil {
				rootSlot(r.Tool.Addr()).add(n)
			}
		}
	}
	for _, id := range r.Runs {
		if n := reach(id, true); n != nil {
			rootSlot(r.Tool.Addr()).add(n)
		}
	}
	if r.Lock != nil {
		p.lockUsers[r.Lock.Path] = append(p.lockUsers[r.Lock.Path], r)
	}
	if r.Broken != "" {
		return
	}
	if r.Lock != nil {
		for i := range r.Lock.Entries {
			rootSlot(r.Lock.Entries[i].Addr).entry = &r.Lock.Entries[i]
		}
	}
	p.roots = append(p.roots, r)
}

func (p *planner) settings(r *root, file, label string, dep source.Dep) config.Settings {
	subject := config.Subject{Repository: p.Repository, Path: file, File: file, Label: label, Dep: dep}
	if r != nil {
		subject.Path = path.Join(r.Dir, path.Base(file))
	}
	return p.Policy.Settings(subject)
}

// settleRootSlot gives a provider or core of one root its policy.
func (p *planner) settleRootSlot(s *slot) {
	r := s.root
	file := path.Join(r.Dir, "main.tf")
	if s.entry != nil {
		file = r.Lock.Path
	}
	s.selected = p.within(r.Dir)
	for _, n := range slices.Backward(s.pins) {
		s.selected = s.selected || p.within(n.Site.File) && len(n.roots) > 0 && n.home == nil && path.Dir(n.Site.File) != "."
		local := path.Dir(n.Site.File) == r.Dir
		if local {
			file = n.Site.File
		}
		// A held pin elsewhere only constrains this root; its own holds it still.
		switch {
		case n.Hold != "" && local:
			s.hold = n.Hold
		case n.Hold != "" || !local && p.settings(r, n.Site.File, "", s.dep).Ignore:
			s.fixed = append(s.fixed, n)
		}
	}
	s.adopt(p.settings(r, file, "", s.dep))
	s.dir = r.Dir
}

// settlePinSlot gives a module's pin, or one that stands alone, the strictest
// policy of the roots that reach it.
func (p *planner) settlePinSlot(s *slot, n *pin) {
	s.hold, s.selected, s.dir = n.Hold, p.within(n.Site.File), path.Dir(n.Site.File)
	if len(s.uses) == 0 {
		s.adopt(p.settings(nil, n.Site.File, "", s.dep))
	}
	shared := false
	for _, u := range s.uses {
		s.adopt(p.settings(u.root, n.Site.File, u.call.Label, s.dep))
		shared = shared || u.shared
	}
	if set, err := p.parse(s.dep.Kind, n.Value); shared && n.Form == scan.Range && err == nil && set.Width().Stricter(s.strategy) {
		s.strategy = constraint.Preserve
	}
}

func (p *planner) indexBatches() {
	byKey := map[batchKey]*batch{}
	for _, s := range p.slots {
		// Pull requests must fit each other whatever Only shows of them, but what
		// is made at once must not rest on what is left out.
		if !s.selected || p.Cumulative && (!p.wanted(s.dep) || slices.Contains(p.Except, s.dep)) {
			continue
		}
		key := batchKey{dep: s.dep, scope: s.scope(), group: s.rules[0].Group}
		if byKey[key] == nil {
			byKey[key] = &batch{batchKey: key}
			p.batches = append(p.batches, byKey[key])
		}
		s.batch = byKey[key]
		s.batch.slots = append(s.batch.slots, s)
	}
	slices.SortFunc(p.batches, func(a, b *batch) int {
		return cmp.Or(compareDeps(a.dep, b.dep), cmp.Compare(a.scope, b.scope), cmp.Compare(a.group, b.group))
	})
}
