package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// resolution is what init would find in a root.
type resolution struct {
	installs  []*install // one for each of the root's calls
	providers []want
	core      []demand
	runs      []version.Version // the binaries that version files name
	conflicts []*conflict
	unread    bool // a package could not be read, so there may be more
}

func (res *resolution) provider(addr source.Addr) *want {
	for i := range res.providers {
		if res.providers[i].addr == addr {
			return &res.providers[i]
		}
	}
	return nil
}

func (res *resolution) require(addr source.Addr) *want {
	if w := res.provider(addr); w != nil {
		return w
	}
	res.providers = append(res.providers, want{addr: addr})
	return &res.providers[len(res.providers)-1]
}

// complete reports whether every provider that the root needs is known.
func (res *resolution) complete(r *root) bool {
	return !r.Unit && !res.unread && !slices.ContainsFunc(res.installs, func(in *install) bool { return in.fault != "" })
}

// resolveBase resolves a root as it stands. Where part of it cannot be read,
// the lock's constraints are the only trace of what that part demands.
func (p *planner) resolveBase(r *root) *resolution {
	res := p.resolveFresh(r, nil)
	if r.Lock == nil || !r.Unit && !res.unread {
		return res
	}
	for _, entry := range r.Lock.Entries {
		var known []string
		if w := res.provider(entry.Addr); w != nil {
			known = strings.Split(canonical(w.demands), ", ")
		}
		unseen := want{addr: entry.Addr}
		for text := range strings.SplitSeq(entry.Constraints, ", ") {
			if set, err := p.parse(source.KindProvider, text); err == nil && text != "" && set.Admits(entry.Version) && !slices.Contains(known, text) {
				unseen.demands = append(unseen.demands, demand{set: set, who: "something that only " + r.Lock.Path + " records"})
			}
		}
		if len(unseen.demands) > 0 {
			r.unseen = append(r.unseen, unseen)
		}
	}
	return p.resolveFresh(r, nil)
}

func canonical(demands []demand) string {
	sets := make([]*constraint.Set, len(demands))
	for i, d := range demands {
		sets[i] = d.set
	}
	return constraint.Canonical(sets...)
}

// resolve resolves a root with the layers laid over it.
func (p *planner) resolve(r *root, layers ...*patch) *resolution {
	base := r.base()
	if layers = touching(layers, r); len(layers) == 0 {
		return base
	}
	return p.resolveFresh(r, layers)
}

func (p *planner) resolveFresh(r *root, layers []*patch) *resolution {
	res := &resolution{installs: make([]*install, len(r.calls))}
	local := func(kind source.Kind, m *scan.Module, constraints []scan.Constraint, into *[]demand) {
		for _, c := range constraints {
			d := demand{who: m.Dir, lapses: c.Ignored && r.Tool == source.OpenTofu}
			text := c.Text
			if c.Pin != scan.NoPin {
				d.pin = p.pin(c.Pin)
				d.by = d.pin.slotIn(r)
				if value, ok := pinValue(layers, c.Pin); ok {
					text = value
				}
			}
			// The scan has reported a constraint that does not parse.
			if d.set, _ = p.parse(kind, text); d.set != nil && text != "" {
				*into = append(*into, d)
			}
		}
	}
	for _, m := range r.modules {
		for _, req := range m.Providers {
			local(source.KindProvider, m, req.Constraints, &res.require(req.Addr.On(r.Tool)).demands)
		}
		local(source.KindCore, m, m.Core, &res.core)
	}
	for _, id := range r.Runs {
		if n := p.pin(id); n.Form == scan.Range {
			local(source.KindCore, r.modules[0], []scan.Constraint{{Text: n.Value, Pin: id}}, &res.core)
		} else if v := p.running(r, n, layers); !v.IsZero() {
			res.runs = append(res.runs, v)
		}
	}

	for i, call := range r.calls {
		in := p.install(keyOf(r.Tool, call, layers))
		res.installs[i] = in
		res.unread = res.unread || len(in.unread) > 0
		var by *slot
		if call.Version.Pin != scan.NoPin {
			by = p.pin(call.Version.Pin).slotIn(r)
		}
		if in.fault != "" {
			res.conflicts = append(res.conflicts, &conflict{root: r, install: in, call: call, a: demand{by: by}})
		}
		inherit := func(into *[]demand, demands []demand) {
			for _, d := range demands {
				d.by = by
				*into = append(*into, d)
			}
		}
		for _, w := range in.providers {
			inherit(&res.require(w.addr).demands, w.demands)
		}
		inherit(&res.core, in.core)
	}
	for _, w := range r.unseen {
		into := res.require(w.addr)
		into.demands = append(into.demands, w.demands...)
	}

	for _, w := range res.providers {
		res.check(r, w, layers, locked(layers, r, w.addr))
	}
	core := want{r.Tool.Addr(), res.core}
	if len(res.runs) == 0 {
		res.check(r, core, layers, version.Version{})
	}
	for _, v := range res.runs {
		res.check(r, core, layers, v)
	}
	return res
}

// running returns the binary that a version file names.
func (p *planner) running(r *root, n *pin, layers []*patch) version.Version {
	value, _ := pinValue(layers, n.id)
	v, parts := version.Parse(cmp.Or(value, n.Value))
	if parts == 1 || parts == 2 {
		if listing, err := p.Facts.Releases(p.ctx, r.Tool.Addr()); err == nil {
			return latestWithPrefix(listing.Releases, v, parts)
		}
	}
	return v
}

// check records the conflicts over one provider or core, whose version is has
// or, if that is zero, init's choice.
func (res *resolution) check(r *root, w want, layers []*patch, has version.Version) {
	s := r.slots[w.addr]
	if to, moved := movedTo(layers, s); moved && has.IsZero() {
		has = to.Version // A pull request must deliver the version that it names.
	}
	if has.IsZero() {
		if !satisfiable(w.demands) {
			res.conflicts = append(res.conflicts, clash(r, w, satisfiable))
		}
		return
	}
	for demands := w.demands; ; {
		d := refuser(demands, has)
		if d == nil || has.Pre != "" && refuser(w.demands, has) == nil {
			return
		}
		res.conflicts = append(res.conflicts, &conflict{root: r, addr: w.addr, a: *d, b: demand{by: s}, has: has})
		demands = demands[slices.IndexFunc(demands, func(other demand) bool { return other == *d })+1:]
	}
}
