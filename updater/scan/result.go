package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
)

// An assembly puts drafts together into a Result.
type assembly struct {
	*scanner
	versions versionFiles
	roots    []root
	shared   map[string]bool // folders
	digests  map[string]string

	taken           map[*findings]bool
	pins            map[offset]*candidate
	skipped, errors []Note
}

func newAssembly(s *scanner, versions versionFiles) *assembly {
	return &assembly{
		scanner: s, versions: versions, shared: map[string]bool{}, digests: map[string]string{},
		taken: map[*findings]bool{}, pins: map[offset]*candidate{},
	}
}

const excluded = "the file is excluded"

func (p *Pin) offset() offset { return offset{p.Site.File, p.Site.Start} }

// take adds findings. All who see one place must agree on what it is.
func (a *assembly) take(f *findings) {
	if a.taken[f] {
		return
	}
	a.taken[f] = true
	a.skipped, a.errors = append(a.skipped, f.skipped...), append(a.errors, f.errors...)
	for _, pin := range f.pins {
		first := a.pins[pin.offset()]
		if first == nil {
			a.pins[pin.offset()] = &pin
			continue
		}
		first.Hold, first.refusal = cmp.Or(first.Hold, pin.Hold), cmp.Or(first.refusal, pin.refusal)
		if first.Addr.Dep() != pin.Addr.Dep() || first.Site != pin.Site || first.Form != pin.Form {
			first.refusal = fmt.Sprintf("this is the version of both %s and %s; give each its own", first.Label, pin.Label)
		}
	}
}

// addLoose takes the roots' findings, and then accounts for all the others.
func (a *assembly) addLoose(loose ...*findings) {
	for _, r := range a.roots {
		for _, d := range r.drafts {
			a.take(&d.findings)
		}
	}
	for _, f := range append(loose, a.versions.findings) {
		a.take(f)
	}
	for _, dir := range slices.Sorted(maps.Keys(a.folders)) {
		f := a.folders[dir]
		// The tests of a module that is no root are still run by someone.
		if tests := f.tests.opentofu; !a.taken[&tests.findings] && !a.taken[&f.tests.terraform.findings] {
			a.take(&findings{pins: tests.pins, skipped: slices.Concat(tests.skipped, tests.errors)})
		}
		for _, v := range []views{f.module, f.tests} {
			if v.terraform != v.opentofu {
				a.skipUnread(v.terraform, "OpenTofu runs here, and reads a .tofu file in place of this")
				a.skipUnread(v.opentofu, "Terraform runs here, and does not read .tofu files")
			}
		}
	}
}

func (a *assembly) skipUnread(d *draft, why string) {
	for _, pin := range d.pins {
		if a.pins[pin.offset()] == nil {
			a.skipped = append(a.skipped, Note{pin.Site.File, pin.Site.Line, why})
		}
	}
}

func (a *assembly) offsets() []offset {
	return slices.SortedFunc(maps.Keys(a.pins), func(x, y offset) int { return cmp.Or(strings.Compare(x.file, y.file), x.byte-y.byte) })
}

func (a *assembly) result() *Result {
	result := &Result{Digests: a.digests, Above: a.above.Load()}
	ids := map[offset]PinID{}
	for _, at := range a.offsets() {
		pin := a.pins[at]
		if pin.refusal != "" {
			a.skipped = append(a.skipped, Note{pin.Site.File, pin.Site.Line, pin.refusal})
			continue
		}
		if !a.selects(at.file) {
			pin.Hold = excluded
		}
		result.Pins, result.Digests[at.file] = append(result.Pins, pin.Pin), pin.digest
		result.Secrets = result.Secrets || isSecret(pin.Addr)
		ids[at] = PinID(len(result.Pins))
	}
	idIn := func(f *findings) func(PinID) PinID {
		return func(own PinID) PinID {
			if own == NoPin {
				return NoPin
			}
			return ids[f.pins[own-1].offset()]
		}
	}

	type view struct {
		draft *draft
		tool  source.Tool
	}
	indexes := map[view]int{}
	for _, r := range a.roots {
		for _, d := range r.drafts {
			index, known := indexes[view{d, r.Tool}]
			if !known {
				index = len(result.Modules)
				module := d.module(r.Tool, idIn(&d.findings))
				module.Shared = a.shared[d.Dir] && d == a.folders[d.Dir].module.of(r.Tool)
				result.Modules, indexes[view{d, r.Tool}] = append(result.Modules, module), index
				for i, call := range module.Calls {
					if result.Secrets = result.Secrets || isSecret(call.Addr); !a.selects(call.File) {
						module.Calls[i].Hold = excluded
					}
				}
			}
			r.Modules = append(r.Modules, index)
		}
		for _, run := range r.runs {
			if id := idIn(a.versions.findings)(run.pin); id != NoPin {
				r.Runs = append(r.Runs, id)
			}
		}
		result.Roots = append(result.Roots, r.Root)
	}
	result.Skipped = sorted(slices.DeleteFunc(a.skipped, func(n Note) bool { return !a.selects(n.File) }))
	result.Errors = sorted(a.errors)
	return result
}

// isSecret counts an archive's query, which may be a signature.
func isSecret(addr source.Addr) bool { return addr.Login != "" || strings.Contains(addr.URL, "?") }

func sorted(notes []Note) []Note {
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Message, b.Message))
	})
	if len(notes) == 0 {
		return nil
	}
	return slices.Compact(notes)
}

// module copies a draft, giving its pins their lasting IDs.
func (d *draft) module(tool source.Tool, id func(PinID) PinID) Module {
	renumber := func(limits []Constraint) (kept []Constraint) {
		for _, c := range limits {
			if c.Pin, c.Ignored = id(c.Pin), c.Ignored && tool == source.OpenTofu; c.Text != "" || c.Pin != NoPin {
				kept = append(kept, c)
			}
		}
		return kept
	}
	m := Module{Dir: d.Dir, Calls: slices.Clone(d.Calls), Core: renumber(d.Core), Types: d.Types, File: d.File, Line: d.Line}
	for i := range m.Calls {
		m.Calls[i].Version.Pin = id(m.Calls[i].Version.Pin)
	}
	for _, required := range d.Providers {
		required.Constraints = renumber(required.Constraints)
		m.Providers = append(m.Providers, required)
	}
	return m
}
