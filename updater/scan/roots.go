package scan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
)

// A root is a Root before the result is put together.
type root struct {
	Root
	drafts []*draft
	runs   []runner
}

// findRoots decides in which folders a tool is run.
func (a *assembly) findRoots(selected []string, units []*unit) {
	called, byUnit, linked := map[string]bool{}, map[string]bool{}, map[string]bool{}
	mark := func(set map[string]bool, d *draft) {
		for _, dir := range d.callees() {
			if dir != d.Dir {
				set[dir], a.shared[dir] = true, true
			}
		}
	}
	for _, u := range units {
		mark(byUnit, u.draft)
	}
	for dir, f := range a.folders {
		for _, d := range f.module.each() {
			mark(called, d)
			for _, name := range d.files {
				linked[name] = linked[name] || path.Dir(name) != dir
			}
		}
		for _, d := range f.tests.each() {
			mark(a.shared, d)
		}
	}

	isRoot, reached := map[string]bool{}, map[string]bool{}
	add := func(dir string, u *unit) {
		r := a.newRoot(a.folders[dir], u)
		isRoot[dir], a.roots = true, append(a.roots, r)
		for _, d := range r.drafts {
			reached[d.Dir] = true
		}
	}
	for _, u := range units {
		add(u.Dir, u)
	}
	for _, wanted := range []func(f *folder) bool{
		func(f *folder) bool {
			// A module that Terragrunt runs has an empty backend block for it to fill.
			return f.locked || !byUnit[f.dir] && f.module.opentofu.backend
		},
		func(f *folder) bool { return !a.shared[f.dir] },
		// What is left is called only by tests that no root runs, or from a loop.
		func(f *folder) bool { return !reached[f.dir] && !called[f.dir] },
		func(f *folder) bool { return !reached[f.dir] },
	} {
		for _, dir := range selected {
			if f := a.folders[dir]; !isRoot[dir] && wanted(f) && !onlyLinked(f, linked) {
				add(dir, nil)
			}
		}
	}
	slices.SortFunc(a.roots, func(x, y root) int { return strings.Compare(x.Dir, y.Dir) })
}

// onlyLinked reports whether a folder is just a store of files that others link to.
func onlyLinked(f *folder, linked map[string]bool) bool {
	return !slices.ContainsFunc(f.names, func(n fileName) bool { return !linked[n.path] })
}

func (a *assembly) newRoot(f *folder, u *unit) root {
	r := root{Root: Root{Dir: f.dir, Tool: a.toolOf(f, u), Lock: f.lock, Unit: u != nil}}
	var loops []Note
	r.drafts, loops = a.reach(r.Tool, seeds(f, u, r.Tool)...)
	faults := slices.Concat(f.lockFaults, loops)
	a.errors = append(a.errors, faults...)
	for _, d := range r.drafts {
		faults = append(faults, d.errors...)
	}
	if len(faults) > 0 {
		r.Broken = faults[0].String()
	}
	if f.lock != nil {
		a.digests[f.lock.Path] = f.lockDigest
	}
	r.runs = a.versions.nearest(f.dir, r.Tool)
	return r
}

// seeds are the drafts of a root's own folder.
func seeds(f *folder, u *unit, tool source.Tool) []*draft {
	var own []*draft
	if u != nil {
		own = append(own, u.draft)
	}
	if len(f.names) > 0 {
		own = append(own, f.module.of(tool))
	}
	if tests := f.tests.of(tool); len(tests.Calls)+len(tests.Providers)+len(tests.locals)+len(tests.errors) > 0 {
		own = append(own, tests)
	}
	return own
}

// toolOf goes by the surest sign that there is.
func (a *assembly) toolOf(f *folder, u *unit) source.Tool {
	switch {
	case a.Tool != "":
		return a.Tool
	case f.lock != nil && f.lock.Tool != "":
		return f.lock.Tool
	case u != nil && u.tool != "":
		return u.tool
	case hasTofu(f.names):
		return source.OpenTofu
	}
	// Terraform cannot run what only OpenTofu reads.
	reached, _ := a.reach(source.Terraform, seeds(f, u, source.Terraform)...)
	if slices.ContainsFunc(reached, func(d *draft) bool {
		own := a.folders[d.Dir]
		return d.tofu || d == own.module.terraform && len(d.files) == 0 && hasTofu(own.names)
	}) {
		return source.OpenTofu
	}
	return cmp.Or(a.versions.tool(f.dir), source.Terraform)
}
