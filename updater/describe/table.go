package describe

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/describe/markup"
	"github.com/tfbump/tfbump/updater/plan"
)

// tableRows is how many edits are listed one by one; more are summed up.
const tableRows = 12

// row is one edit. Its change is Markdown.
type row struct {
	rowChange
	file string
	line int
}

type rowChange struct {
	name, environment, from, to string
	lock                        bool
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

func pinCell(value string, v version.Version) string {
	switch {
	case value == "":
		return "none"
	case commitID.MatchString(value) && !v.IsZero():
		return markup.Code(value[:7]) + " (" + v.String() + ")"
	}
	return markup.Code(value)
}

func rows(u *plan.Update) []row {
	var all []row
	for _, e := range u.Edits {
		all = append(all, row{
			rowChange{name: e.Dep.Name, environment: e.Environment, from: pinCell(e.Change.Old, e.From), to: pinCell(e.Change.New, e.To)},
			e.Change.Site.File, e.Change.Site.Line,
		})
	}
	for _, l := range u.Locks {
		c := rowChange{name: l.Addr.Dep().Name, environment: l.Environment, lock: true}
		c.from, c.to = pinCell(spell(l.From), l.From), cmp.Or(markup.Code(spell(l.To.Version)), "removed")
		if l.From == l.To.Version {
			c.to += ", with constraints " + cmp.Or(markup.Code(l.Constraints), "removed")
		}
		all = append(all, row{c, l.File, l.Line})
	}
	order := distinct(u.Moves, func(m plan.Move) string { return m.Dep.Name })
	position := func(r row) uint { return uint(slices.Index(order, r.name)) } // Others come last.
	slices.SortStableFunc(all, func(a, b row) int {
		return cmp.Or(cmp.Compare(position(a), position(b)), compareEnvironments(a.environment, b.environment))
	})
	return all
}

// table adds the edits, with only the columns that say something.
func (p *page) table(u *plan.Update) {
	all := rows(u)
	named := len(u.Moves) != 1 || u.Key.Dep.Kind == plan.KindGroup ||
		slices.ContainsFunc(all, func(r row) bool { return r.name != u.Moves[0].Dep.Name })
	placed := len(environments(u)) > 0
	columns := func(name, environment string, rest ...string) []string {
		if placed {
			rest = slices.Insert(rest, 0, environment)
		}
		if named {
			rest = slices.Insert(rest, 0, name)
		}
		return rest
	}
	write := func(r row, others int) string {
		where := markup.Code(place(r.file, r.line))
		if others > 0 {
			where += fmt.Sprintf(" and %d more", others)
		}
		return markup.Row(columns(markup.Code(r.name), markup.Text(r.environment), where, r.from, r.to)...)
	}
	head := markup.Header(columns("Dependency", "Environment", "File", "From", "To")...)

	var each, summary []string
	for _, r := range all {
		each = append(each, write(r, 0))
	}
	groups := groupBy(all, func(r row) rowChange { return r.rowChange })
	if len(all) <= tableRows {
		p.list(part{rank: rankTable, head: head, items: each})
		return
	}
	for _, group := range groups[:min(len(groups), 2*tableRows)] {
		summary = append(summary, write(group[0], len(group)-1))
	}
	p.list(part{rank: rankTable, head: head, items: summary})
	if len(summary) < len(all) {
		p.list(part{rank: rankDetail, fold: fmt.Sprintf("All %d edits", len(all)), head: head, items: each})
	}
}
