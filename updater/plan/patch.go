package plan

import (
	"maps"
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/scan"
)

// patch is a set of changes laid over the scan. A state of the repository is a
// list of patches, of which the later prevail, so that none is ever copied.
type patch struct {
	moves map[*slot]release
	pins  map[scan.PinID]string
	locks map[lockKey]release // a zero release drops the entry
	// relocked has the addresses in locks, by root and in order.
	relocked map[*root][]source.Addr

	// slots and roots are in the order in which they were touched.
	slots   []*slot
	roots   []*root
	touched map[*root]bool
}

type lockKey struct {
	root *root
	addr source.Addr
}

func newPatch() *patch {
	return &patch{moves: map[*slot]release{}, pins: map[scan.PinID]string{}, locks: map[lockKey]release{}, relocked: map[*root][]source.Addr{}, touched: map[*root]bool{}}
}

func (c *patch) empty() bool { return len(c.pins) == 0 && len(c.locks) == 0 }

func (c *patch) has(s *slot) bool {
	_, ok := c.moves[s]
	return ok
}

func (c *patch) move(s *slot, r release) {
	if !c.has(s) {
		c.slots = append(c.slots, s)
	}
	c.moves[s] = r
}

func (c *patch) touch(r *root) {
	if !c.touched[r] {
		c.touched[r] = true
		c.roots = append(c.roots, r)
	}
}

func (c *patch) merge(other *patch) {
	for _, s := range other.slots {
		c.move(s, other.moves[s])
	}
	for _, r := range other.roots {
		c.touch(r)
	}
	maps.Copy(c.pins, other.pins)
	for key, to := range other.locks {
		c.relock(key.root, key.addr, to)
	}
}

// relock sets, adds or drops an entry of a root's lock.
func (c *patch) relock(r *root, addr source.Addr, to release) {
	if i, known := slices.BinarySearchFunc(c.relocked[r], addr, compareProviders); !known {
		c.relocked[r] = slices.Insert(c.relocked[r], i, addr)
	}
	c.locks[lockKey{r, addr}] = to
}

// touching keeps the patches that change a root.
func touching(layers []*patch, r *root) (kept []*patch) {
	for _, c := range layers {
		if c.touched[r] {
			kept = append(kept, c)
		}
	}
	return kept
}

// overlaps reports whether any of the layers changes a root that c changes.
func (c *patch) overlaps(layers []*patch) bool {
	for _, r := range c.roots {
		if len(touching(layers, r)) > 0 {
			return true
		}
	}
	return false
}

func topmost[K comparable, V any](layers []*patch, of func(*patch) map[K]V, key K) (value V, ok bool) {
	for i := len(layers) - 1; i >= 0 && !ok; i-- {
		value, ok = of(layers[i])[key]
	}
	return value, ok
}

func pinValue(layers []*patch, id scan.PinID) (string, bool) {
	return topmost(layers, func(c *patch) map[scan.PinID]string { return c.pins }, id)
}

func movedTo(layers []*patch, s *slot) (release, bool) {
	return topmost(layers, func(c *patch) map[*slot]release { return c.moves }, s)
}

// locked returns a provider's version in a root's lock; zero if it has no entry.
func locked(layers []*patch, r *root, addr source.Addr) version.Version {
	if r.Lock == nil {
		return version.Version{}
	}
	if to, ok := topmost(layers, func(c *patch) map[lockKey]release { return c.locks }, lockKey{r, addr}); ok {
		return to.Version
	}
	if entry := r.Lock.Find(addr); entry != nil {
		return entry.Version
	}
	return version.Version{}
}
