package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/scan"
)

// scene is what a change must fit.
type scene struct {
	under  []*patch // changes that are made with it
	rivals []*draft // pull requests that may or may not be merged with it
}

func (sc scene) with(c *patch) scene {
	sc.under = append(slices.Clip(sc.under), c)
	return sc
}

// verdict says whether a change installs.
type verdict struct {
	conflict  *conflict
	already   bool   // the conflict's root was broken before
	rival     *draft // the conflict arises only with this pull request
	err       error  // a failure that may pass hid the answer
	unchecked []string
}

func (v *verdict) fits() bool { return v.conflict == nil && v.err == nil }

// miss records a failed look-up: a refusal lasts, so the change goes ahead unchecked.
func (v *verdict) miss(err error) {
	if !errors.Is(err, transport.ErrDenied) {
		v.err = err
	} else if !slices.Contains(v.unchecked, err.Error()) {
		v.unchecked = append(v.unchecked, err.Error())
	}
}

func (v *verdict) explain(mover *slot) string {
	switch text := v.conflict.explain(mover); {
	case v.rival != nil:
		return fmt.Sprintf("the update of %s goes first, and with it: %s", v.rival.key.Dep.Name, v.conflict.sentence(mover))
	case v.already:
		return fmt.Sprintf("%s does not install as it is: %s", v.conflict.root, text)
	default:
		return text
	}
}

// fit judges an attempt in a scene.
func (p *planner) fit(a *attempt, sc scene) *verdict {
	v := a.alone
	if a.overlaps(sc.under) {
		v = p.judge(a.patch, sc.under)
	} else if v == nil {
		v = p.judge(a.patch, nil)
		a.alone = v
	}
	if v.fits() {
		if clash := p.contend(a.patch, sc); clash != nil {
			return clash
		}
	}
	return v
}

// judge decides whether every root that c changes installs afterwards. A root
// that was broken already does not hold up the sound ones.
func (p *planner) judge(c *patch, under []*patch) *verdict {
	v := &verdict{}
	layers := append(slices.Clip(under), c)
	var stillBroken *conflict
	sound := false
	for _, r := range c.roots {
		before, after := p.resolve(r, under...), p.resolve(r, layers...)
		if len(after.conflicts) > 0 && len(before.conflicts) > 0 {
			stillBroken = after.conflicts[0]
			if i := slices.IndexFunc(after.conflicts, func(now *conflict) bool { return slices.ContainsFunc(before.conflicts, now.same) }); i >= 0 {
				stillBroken, v.already = after.conflicts[i], true
			}
			continue
		}
		sound = true
		if len(after.conflicts) > 0 {
			return &verdict{conflict: after.conflicts[0]}
		}
		if p.released(v, r, before, after, layers); !v.fits() {
			v.already = false
			return v
		}
		if p.blindSpots(v, r, c, before, after); v.err != nil {
			return v
		}
	}
	if !sound {
		v.conflict = stillBroken
	}
	return v
}

// released checks that a release really exists for each provider and core
// whose demands changed and whose version init will choose.
func (p *planner) released(v *verdict, r *root, before, after *resolution, layers []*patch) {
	check := func(w want, old []demand, isNew bool) {
		if !v.fits() || !isNew && !narrows(old, w.demands) {
			return
		}
		listing, err := p.Facts.Releases(p.ctx, w.addr)
		possible := func(demands []demand) bool {
			_, ok := newest(listing.Releases, demands)
			return ok
		}
		switch {
		case err != nil && !isNew: // The numbers agree, and that will do for what is known to exist.
		case err != nil && r.Lock == nil:
			v.miss(fmt.Errorf("cannot list the releases of %s: %w", w.addr, err))
		case err != nil:
			v.err = err // Its lock entry cannot be written.
		case possible(w.demands):
		case len(w.demands) == 0:
			v.err = fmt.Errorf("%s has no stable release", w.addr)
		default:
			v.conflict = clash(r, w, possible)
		}
	}
	for _, w := range after.providers {
		if !locked(layers, r, w.addr).IsZero() {
			continue
		}
		if was := before.provider(w.addr); was != nil {
			check(w, was.demands, false)
		} else {
			check(w, nil, true)
		}
	}
	if len(after.runs) > 0 {
		return
	}
	if check(want{r.Tool.Addr(), after.core}, before.core, false); v.fits() {
		v.conflict = p.downgradesCore(r, before, after)
	}
}

// downgradesCore finds a module's cap that rules out the core version in use.
// Where nothing names one, that is the newest that the root admitted.
func (p *planner) downgradesCore(r *root, before, after *resolution) *conflict {
	caps := slices.DeleteFunc(slices.Clone(after.core), func(d demand) bool {
		_, bounded := d.set.Ceiling()
		return d.pin != nil || !bounded && !d.set.HasGaps()
	})
	if !narrows(before.core, caps) {
		return nil
	}
	listing, err := p.Facts.Releases(p.ctx, r.Tool.Addr())
	if err != nil {
		return nil // As in released, the numbers agree.
	}
	was, _ := newest(listing.Releases, before.core)
	now, _ := newest(listing.Releases, after.core)
	if d := refuser(caps, was.Version); d != nil && now.Version.Less(was.Version) {
		return &conflict{root: r, addr: r.Tool.Addr(), a: *d, b: demand{by: r.slots[r.Tool.Addr()]}, has: was.Version}
	}
	return nil
}

// blindSpots records the packages that could not be read, if they matter: the
// changed module's own always do, and the others when the change takes away a
// version that they might depend on.
func (p *planner) blindSpots(v *verdict, r *root, c *patch, before, after *resolution) {
	if !after.unread {
		return
	}
	tightens := !slices.Equal(before.runs, after.runs) || len(after.runs) == 0 && narrows(before.core, after.core)
	for _, w := range after.providers {
		was := before.provider(w.addr)
		_, relocked := c.locks[lockKey{r, w.addr}]
		entry := r.Lock != nil && r.Lock.Find(w.addr) != nil
		tightens = tightens || relocked || was == nil && !entry || !entry && narrows(was.demands, w.demands)
	}
	for i, in := range after.installs {
		_, changed := c.pins[r.calls[i].Version.Pin]
		for _, err := range in.unread {
			if changed || tightens {
				v.miss(err)
			}
		}
	}
}

// contend checks c beside each earlier pull request and beside all of them.
// Demands are ranges, so what fits in pairs fits in any larger subset.
func (p *planner) contend(c *patch, sc scene) *verdict {
	for _, r := range c.roots {
		own := append(touching(sc.under, r), c)
		try := func(rivals []*patch) *conflict {
			layers := slices.Concat(rivals, own)
			res := p.resolve(r, layers...)
			if len(res.conflicts) == 0 {
				var v verdict // Each alone has met any failure.
				p.released(&v, r, r.base(), res, layers)
				return v.conflict
			}
			if len(p.resolve(r, own...).conflicts) == 0 {
				return res.conflicts[0]
			}
			return nil
		}
		var all []*patch
		var last *draft
		for _, d := range sc.rivals {
			if !d.touched[r] {
				continue
			}
			all, last = append(all, d.patch), d
			if found := try(all[len(all)-1:]); found != nil {
				return &verdict{conflict: found, rival: d}
			}
			if addr, twice := p.lockedTwice(r, d.patch, own); twice {
				return &verdict{conflict: &conflict{root: r, addr: addr, twice: true}, rival: d}
			}
		}
		if len(all) > 1 {
			if found := try(all); found != nil {
				return &verdict{conflict: found, rival: last}
			}
		}
	}
	return nil
}

// capped is a quick test that a demand which the slot cannot edit rules a
// release out, to spare the full attempt on each of a provider's many releases.
func (p *planner) capped(s *slot, r release, sc scene) bool {
	if s.root == nil || r.Version.Pre != "" {
		return false
	}
	res := p.resolve(s.root, sc.under...)
	demands := res.core
	if w := res.provider(s.addr); w != nil {
		demands = w.demands
	} else if s.dep.Kind != source.KindCore {
		return false
	}
	for i, d := range demands {
		if d.pin == nil && refuser(demands[i:i+1], r.Version) != nil {
			return true
		}
	}
	return false
}

// unchanged reports whether a release leaves every called subdirectory, and all
// that it calls, as it is.
func (p *planner) unchanged(s *slot, a *attempt) bool {
	same := func(call *scan.Call, tool source.Tool) bool {
		was, now := p.install(keyOf(tool, call, nil)), p.install(keyOf(tool, call, []*patch{a.patch}))
		return call.Addr.Subdir != "" && was.digest != "" && was.digest == now.digest
	}
	return len(s.uses) > 0 && a.moves[s].Version != s.current.Version &&
		!slices.ContainsFunc(s.uses, func(u use) bool { return !same(u.call, u.root.Tool) })
}
