package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/scan"
)

// update turns the draft at an index into plain data.
func (p *planner) update(index int) Update {
	d := p.drafts[index]
	var under []*patch
	final := []*patch{d.patch}
	if p.Cumulative {
		final = nil
		for _, other := range p.drafts {
			final = append(final, other.patch)
		}
		under = final[:index]
	}
	u := Update{
		Key: d.key, Together: d.together.reason, TogetherQuotes: d.together.quotes, Unchecked: sortedSet(d.unchecked),
		Locks: p.lockChanges(d, under, final), Automerge: len(d.slots) > 0,
	}

	byDep := map[source.Dep][]*slot{}
	var deps []source.Dep
	edited := map[*pin]bool{}
	for _, s := range d.slots {
		if byDep[s.dep] == nil {
			deps = append(deps, s.dep)
		}
		byDep[s.dep] = append(byDep[s.dep], s)
		for _, n := range s.pins {
			if value, ok := d.pins[n.id]; ok && !edited[n] {
				edited[n] = true
				u.Edits = append(u.Edits, s.edit(n, value, d.moves[s]))
			}
		}
		u.Notes = append(u.Notes, s.notes...)
		for _, rules := range s.rules {
			u.Labels, u.Reviewers = append(u.Labels, rules.Labels...), append(u.Reviewers, rules.Reviewers...)
			u.Teams, u.Assignees = append(u.Teams, rules.Teams...), append(u.Assignees, rules.Assignees...)
			u.Automerge = u.Automerge && rules.Automerge
		}
	}
	u.Labels, u.Reviewers, u.Teams, u.Assignees = sortedSet(u.Labels), sortedSet(u.Reviewers), sortedSet(u.Teams), sortedSet(u.Assignees)
	slices.SortFunc(u.Edits, func(a, b Edit) int {
		return cmp.Or(cmp.Compare(a.Change.Site.File, b.Change.Site.File), cmp.Compare(a.Change.Site.Start, b.Change.Site.Start))
	})
	if len(deps) > 0 {
		slices.SortFunc(deps[1:], compareDeps)
	}
	for _, dep := range deps {
		u.Moves = append(u.Moves, p.move(d, byDep[dep]))
	}
	u.Notes = append(u.Notes, p.rootNotes(d, under)...)
	return u
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}

func (s *slot) edit(n *pin, value string, to release) Edit {
	e := Edit{
		Dep: s.dep, Environment: s.environment, From: s.leaves().Version, To: to.Version,
		Change: edit.Change{Site: n.Site, Old: n.Value, New: value},
	}
	if len(n.slots) > 1 {
		e.Environment = strings.Join(n.environments(), ", ")
	}
	if n.Form == scan.Commit && n.CommentSite != (edit.Site{}) {
		e.Comment = &edit.Change{Site: n.CommentSite, Old: n.Comment, New: respell(n.Comment, to.Name)}
	}
	return e
}

func (n *pin) environments() []string {
	names := []string{}
	for _, s := range n.slots {
		names = s.appendEnvironments(names)
	}
	return names
}

func (s *slot) appendEnvironments(names []string) []string {
	for _, rules := range s.rules {
		if env := rules.Environment; env != nil && !slices.Contains(names, env.Name) {
			names = append(names, env.Name)
		}
	}
	return names
}

// leaves is the release that a move leaves behind: the locked one, if a person
// has raised the pin past it.
func (s *slot) leaves() release {
	if s.entry != nil && s.entry.Version.Less(s.current.Version) {
		return s.find(s.entry.Version)
	}
	return s.current
}

func (p *planner) move(d *draft, slots []*slot) Move {
	first := slots[0]
	m := Move{Dep: first.dep, Addr: first.addr, Tool: source.Terraform, From: first.leaves(), To: d.moves[first], Warnings: first.listing.Warnings}
	if len(first.roots) > 0 {
		m.Tool = first.roots[0].Tool
	}
	called := map[*scan.Call]bool{}
	types := map[string]bool{}
	for _, s := range slots {
		from, to := s.leaves(), d.moves[s]
		if from.Version.Less(m.From.Version) {
			m.From = from
		}
		if m.To.Version.Less(to.Version) {
			m.To = to
		}
		m.NewLine = m.NewLine || s.line(from) != s.line(to)
		m.Breaking = m.Breaking || m.NewLine || to.Version.Major == 0 && from.Version.Minor != to.Version.Minor
		for _, rules := range s.rules {
			m.SourceURL = cmp.Or(m.SourceURL, rules.SourceURL)
		}
		for _, u := range s.uses {
			if !called[u.call] {
				called[u.call] = true
				m.Callers = append(m.Callers, Caller{Call: *u.call, Addr: u.call.Addr.On(u.root.Tool), Tool: u.root.Tool, From: from, To: to})
			}
		}
		if s.root != nil && s.dep.Kind == source.KindProvider {
			for _, module := range s.root.modules {
				addAll(types, module.Types)
			}
			for _, in := range s.root.base().installs {
				addAll(types, in.types)
			}
		}
	}
	for name := range types {
		m.Types = append(m.Types, name)
	}
	slices.Sort(m.Types)
	return m
}

func addAll(set map[string]bool, names []string) {
	for _, name := range names {
		set[name] = true
	}
}

// rootNotes tells the reviewer of roots whose runners need a newer binary, and
// of those that were broken.
func (p *planner) rootNotes(d *draft, under []*patch) (notes []string) {
	type rise struct {
		tool source.Tool
		to   version.Version
	}
	var rises []rise
	where := map[rise][]string{}
	var mended, broken []string
	for _, r := range d.roots {
		before, after := p.resolve(r, under...), p.resolve(r, append(slices.Clip(under), d.patch)...)
		if len(after.conflicts) > 0 {
			broken = append(broken, r.String())
		} else if len(before.conflicts) > 0 {
			mended = append(mended, r.String())
		}
		// An exact pin names the binary as a version file does, and "or newer" would not do.
		pinned := slices.ContainsFunc(after.core, func(d demand) bool {
			_, exact := d.set.Exact()
			return exact && d.pin != nil
		})
		if up := (rise{r.Tool, floor(after.core)}); len(after.runs) == 0 && !pinned && floor(before.core).Less(up.to) {
			if where[up] == nil {
				rises = append(rises, up)
			}
			where[up] = append(where[up], r.String())
		}
	}
	for _, up := range rises {
		tool := map[source.Tool]string{source.Terraform: "Terraform", source.OpenTofu: "OpenTofu"}[up.tool]
		notes = append(notes, fmt.Sprintf("Runners need %s %s or newer for %s.", tool, up.to, some(where[up])))
	}
	if len(mended) > 0 {
		notes = append(notes, fmt.Sprintf("This mends %s, where init fails without it.", some(mended)))
	}
	if len(broken) > 0 {
		notes = append(notes, fmt.Sprintf("In %s, init fails with or without this change.", some(broken)))
	}
	return notes
}

// some names the first few of a list, and counts the rest.
func some(names []string) string {
	const shown = 3
	if len(names) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
