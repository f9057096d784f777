package plan

import (
	"fmt"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/scan"
)

// conflict is a reason why init fails: a module that cannot be installed, a
// demand that the version in use does not meet, or two demands at odds.
type conflict struct {
	root *root
	addr source.Addr // of the provider or core
	a, b demand      // b has no set unless two demands are at odds
	has  version.Version

	install *install
	call    *scan.Call

	twice bool // a merge could give the lock two entries for addr
}

// clash finds the fewest demands that cannot be met: one, or else two.
func clash(r *root, w want, possible func([]demand) bool) *conflict {
	c := &conflict{root: r, addr: w.addr}
	for _, a := range w.demands {
		if c.a = a; !possible([]demand{a}) {
			return c
		}
	}
	for i, a := range w.demands {
		for _, b := range w.demands[:i] {
			if c.a, c.b = a, b; !possible([]demand{a, b}) {
				return c
			}
		}
	}
	return c
}

// same reports whether two conflicts are between the same parties.
func (c *conflict) same(other *conflict) bool {
	return c.root == other.root && c.addr == other.addr && c.call == other.call &&
		(c.a.by == other.a.by && c.b.by == other.b.by || c.a.by == other.b.by && c.b.by == other.a.by)
}

// explain words the conflict. If mover is a party, the text follows its name and version.
func (c *conflict) explain(mover *slot) string {
	if c.twice {
		return fmt.Sprintf("both would add %s to %s", c.addr, c.root.Lock.Path)
	}
	a, b := c.a, c.b
	if b.set != nil && (mover != nil && b.by == mover && b.pin == nil || a.pin != nil && b.pin == nil) {
		a, b = b, a
	}
	mine := mover != nil && a.by == mover && a.pin == nil
	if c.install != nil {
		if mine {
			return "it " + c.install.fault
		}
		return c.install.name + " " + c.install.fault
	}
	needs := fmt.Sprintf("needs %s %s", c.addr, a.set)
	if !mine {
		needs = a.origin() + " " + needs
	}
	switch {
	case b.set != nil && b.pin != nil:
		return fmt.Sprintf("%s; %s pins %s", needs, b.origin(), b.set)
	case b.set != nil:
		return fmt.Sprintf("%s; %s needs %s", needs, b.origin(), b.set)
	case c.has.IsZero():
		return needs + ", which no release matches"
	case mover != nil && mover.dep == c.addr.Dep():
		if c.root.Dir == "." {
			return needs
		}
		return fmt.Sprintf("%s, in %s", needs, c.root)
	}
	return fmt.Sprintf("%s; %s has %s", needs, c.root, c.has)
}

// quotes names the modules that explain may draw on. One that is public may
// have been reached through one that is not.
func (c *conflict) quotes() (modules []Module) {
	for _, in := range []*install{c.install, c.a.in, c.b.in} {
		if in != nil {
			modules = append(modules, in.modules...)
		}
	}
	return modules
}

// sentence is explain with a subject of its own.
func (c *conflict) sentence(mover *slot) string {
	text := c.explain(mover)
	if strings.HasPrefix(text, "needs ") {
		return "it " + text
	}
	return text
}
