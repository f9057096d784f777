package plan

import (
	"cmp"
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/lock"
	"github.com/tfbump/tfbump/updater/scan"
)

// repairKey is the key of the pull request that gives locks the entries that
// they lack and takes those that nothing needs.
func repairKey() Key { return Key{Dep: source.Dep{Kind: source.KindProvider, Name: lock.Name}} }

func (p *planner) repairLocks() {
	if p.Cumulative && (len(p.Only) > 0 || slices.Contains(p.Except, repairKey().Dep)) {
		return
	}
	d := &draft{patch: newPatch(), key: repairKey()}
	for _, r := range p.roots {
		if r.Lock != nil && p.within(r.Dir) {
			p.lockErrors = append(p.lockErrors, p.settleLock(d.patch, r, nil)...)
		}
	}
	if !d.empty() {
		p.drafts = append(p.drafts, d)
	}
}

// settleLocks gives each lock that c touches exactly the entries that its root
// then needs. That includes any repair, or the pull request would not install.
func (p *planner) settleLocks(c *patch, under []*patch) {
	for _, r := range c.roots {
		if r.Lock != nil {
			p.lockErrors = append(p.lockErrors, p.settleLock(c, r, under)...)
		}
	}
}

func (p *planner) settleLock(c *patch, r *root, under []*patch) (errs []scan.Note) {
	layers := append(slices.Clip(under), c)
	base, res := r.base(), p.resolve(r, layers...)
	if len(res.conflicts) > 0 {
		return nil
	}
	// What was wrong before is mended only on full knowledge, and not against a person's will.
	repairable := func(addr source.Addr) bool {
		return base.complete(r) && !slices.ContainsFunc(p.Declined, func(pull Pull) bool {
			return pull.Key == repairKey() && slices.ContainsFunc(pull.Targets, func(t Target) bool { return t.Dep == addr.Dep() })
		})
	}
	set := func(addr source.Addr, to release) {
		c.relock(r, addr, to)
		c.touch(r)
	}
	for _, w := range res.providers {
		if !locked(layers, r, w.addr).IsZero() || base.provider(w.addr) != nil && !repairable(w.addr) {
			continue
		}
		w.demands, _ = p.lockDemands(r, w.addr, layers)
		if to, err := p.firstLock(r, w, layers); err != nil {
			errs = append(errs, note(r.Lock.Path, 0, err))
		} else if !to.Version.IsZero() {
			set(w.addr, to)
		}
	}
	var entries []source.Addr
	for _, entry := range r.Lock.Entries {
		entries = append(entries, entry.Addr)
	}
	for _, layer := range layers {
		entries = append(entries, layer.relocked[r]...) // An entry that was only just added can go again.
	}
	for _, addr := range entries {
		if res.provider(addr) != nil || locked(layers, r, addr).IsZero() {
			continue
		}
		if _, unused := p.lockDemands(r, addr, layers); unused && (base.provider(addr) != nil || r.Lock.Find(addr) == nil || repairable(addr)) {
			set(addr, release{})
		}
	}
	return errs
}

// lockDemands gathers the demands on a provider from all roots that use r's
// lock. unused is set if it is certain that none of them needs the provider.
func (p *planner) lockDemands(r *root, addr source.Addr, layers []*patch) (demands []demand, unused bool) {
	unused = true
	for _, user := range p.lockUsers[r.Lock.Path] {
		if user.Broken != "" {
			unused = false
			continue
		}
		res := p.resolve(user, layers...)
		w := res.provider(addr)
		if unused = unused && w == nil && res.complete(user); w != nil {
			demands = append(demands, w.demands...)
		}
	}
	return demands, unused
}

// lockedTwice finds an entry that both a rival and own add to a root's lock.
// Entries look so alike that git can place the two additions apart and keep
// both, which init rejects. It cannot if they change just the same entries.
func (p *planner) lockedTwice(r *root, rival *patch, own []*patch) (addr source.Addr, twice bool) {
	isNew := func(addr source.Addr) bool { return r.Lock.Find(addr) == nil }
	theirs := rival.relocked[r]
	if !slices.ContainsFunc(theirs, isNew) {
		return addr, false
	}
	settled := newPatch()
	for _, c := range own {
		settled.merge(c)
	}
	p.settleLock(settled, r, nil)
	ours := settled.relocked[r]
	i := slices.IndexFunc(ours, func(addr source.Addr) bool { return isNew(addr) && slices.Contains(theirs, addr) })
	if i < 0 || slices.Equal(ours, theirs) {
		return addr, false
	}
	return ours[i], true
}

// firstLock chooses the version for a new entry. Unless one is given, that is the
// newest that the rules allow or, as the entry must exist, the one that init would take.
func (p *planner) firstLock(r *root, w want, layers []*patch) (release, error) {
	if to, moved := movedTo(layers, r.slots[w.addr]); moved && refuser(w.demands, to.Version) == nil {
		return to, nil
	}
	listing, err := p.Facts.Releases(p.ctx, w.addr)
	if err != nil {
		return release{}, err
	}
	// A change of tool changes the host, which must not bring an upgrade with it.
	for _, entry := range r.Lock.Entries {
		if to, listed := find(listing.Releases, entry.Version); listed && entry.Addr.Dep() == w.addr.Dep() && refuser(w.demands, to.Version) == nil {
			return to, nil
		}
	}
	rules := p.settings(r, r.Lock.Path, "", w.addr.Dep())
	for releases := listing.Releases; ; {
		to, ok := newest(releases, w.demands)
		if !ok {
			to, _ = newest(listing.Releases, w.demands)
			return to, nil
		}
		young, err := p.tooYoung(w.addr, to, rules.MinAge)
		if err != nil || young == "" && (rules.Allowed == nil || rules.Allowed.Allows(to.Version)) {
			return to, err
		}
		releases = releases[:from(releases, to.Version)]
	}
}

// lockChanges lists what a draft does to lock files. under is what is made
// before it, and final all that is made with it.
func (p *planner) lockChanges(d *draft, under, final []*patch) (changes []LockChange) {
	keys := map[lockKey]bool{}
	for key := range d.locks {
		keys[key] = true
	}
	for _, s := range d.slots {
		if s.entry != nil {
			keys[lockKey{s.root, s.addr}] = true // Its constraints may be all that changes.
		}
	}
	for key := range keys {
		r := key.root
		change := LockChange{File: r.Lock.Path, Addr: key.addr, From: locked(under, r, key.addr), Platforms: p.Policy.LockPlatforms}
		to, relocked := d.locks[key]
		if change.To = to; !relocked {
			change.To = d.moves[r.slots[key.addr]]
		}
		demands, _ := p.lockDemands(r, key.addr, final)
		change.Constraints = canonical(demands)
		// Which platforms more h1: hashes were for cannot be told, so all are kept covered.
		peers := r.Lock.Entries
		if entry := r.Lock.Find(key.addr); entry != nil {
			change.Line, change.OldConstraints, peers = entry.Line, entry.Constraints, []lock.Entry{*entry}
			if change.From == change.To.Version && entry.Constraints == change.Constraints {
				continue
			}
		} else if change.From == change.To.Version {
			continue
		}
		if slices.ContainsFunc(peers, func(e lock.Entry) bool { return e.H1 > len(p.Policy.LockPlatforms) }) {
			change.Platforms = nil
		}
		if env := p.settings(r, r.Lock.Path, "", key.addr.Dep()).Environment; env != nil {
			change.Environment = env.Name
		}
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b LockChange) int {
		return cmp.Or(cmp.Compare(a.File, b.File), compareProviders(a.Addr, b.Addr), a.To.Version.Compare(b.To.Version), cmp.Compare(a.Environment, b.Environment))
	})
	return slices.CompactFunc(changes, func(a, b LockChange) bool { return a.File == b.File && a.Addr == b.Addr })
}

func compareProviders(a, b source.Addr) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Host, b.Host))
}
