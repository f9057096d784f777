package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/plan"
)

// A list longer than short is folded: items that say the same become one row.
// Of those, no more than long are shown.
const (
	short = 8
	long  = 40
)

// View says how to show a result.
type View struct {
	Format Format
	All    bool // fold nothing, and list every pin
}

// Folder writes what plan found or, if applied, what apply wrote. The table
// leaves the errors to [View.Errors].
func (v View) Folder(out Stream, r *updater.Result, applied bool) error {
	if v.Format == JSON {
		return WriteJSON(out, r)
	}
	p := NewPage(out, v.Format)
	v.Sections(p, r)
	p.Paragraph(Bold, folderSummary(r, applied))
	return p.Flush()
}

// Sections adds each update of a result in full, and then what was not updated.
func (v View) Sections(p *Page, r *updater.Result) {
	for _, u := range r.Updates {
		p.Heading(titleColor(u), title(u))
		if v.Format == Markdown && u.Body != "" {
			p.Body(u.Body)
		} else {
			v.edits(p, u)
			p.List(Yellow, "!", v.some(u.Problems)...)
		}
		p.Diff(u.Diff)
	}
	results := []*updater.Result{r}
	v.held(p, results)
	v.notes(p, "", "Waiting", gather(results, waiting))
	v.skipped(p, results)
	if v.All {
		pins(p, r.Pins)
	}
	v.closing(p, results)
}

func title(u updater.Update) string {
	if u.Draft && u.Action != "" {
		return u.Title + " [draft]"
	}
	return u.Title
}

func titleColor(u updater.Update) Color {
	if u.Breaking || u.Draft {
		return Yellow
	}
	return Green
}

func folderSummary(r *updater.Result, applied bool) string {
	text := Count(len(r.Updates), "update")
	switch {
	case len(r.Updates) == 0:
		text = "No updates"
	case applied:
		text = "Applied " + text
	}
	states := map[plan.State]int{}
	for _, pin := range r.Pins {
		states[pin.State]++
	}
	var parts []string
	for _, state := range []plan.State{plan.Updated, plan.Current, plan.Floating, plan.IsHeld, plan.Skipped} {
		word := string(state)
		if state == plan.Updated && !applied {
			word = "to update"
		}
		if states[state] > 0 {
			parts = append(parts, fmt.Sprint(states[state], " ", word))
		}
	}
	if len(parts) > 0 {
		text += ". " + Count(len(r.Pins), "pin") + ": " + strings.Join(parts, ", ")
	}
	if len(r.Errors) > 0 {
		text += ". " + Count(len(r.Errors), "error")
	}
	return text + "."
}

func place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// fold makes a row of each item or, if there are many, of each set of items
// with one key; others counts those that the row stands for besides its own.
func fold[T any, K comparable](v View, items []T, key func(T) K, row func(item T, others int) []Cell) (rows [][]Cell) {
	var firsts []T
	others := map[K]int{}
	for _, item := range items {
		if _, seen := others[key(item)]; seen && len(items) > short && !v.All {
			others[key(item)]++
		} else {
			others[key(item)] = 0
			firsts = append(firsts, item)
		}
	}
	for i, item := range firsts {
		if i == long && !v.All {
			cells := make([]Cell, len(rows[0]))
			cells[len(cells)-1] = Cell{Text: leftOut(len(firsts) - i), Color: Dim}
			return append(rows, cells)
		}
		rows = append(rows, row(item, others[key(item)]))
	}
	return rows
}

func leftOut(n int) string { return fmt.Sprintf("and %d more; --verbose lists all", n) }

func andMore(text string, others int) string {
	if others == 0 {
		return text
	}
	return fmt.Sprintf("%s and %d more", text, others)
}

func (v View) some(lines []string) []string {
	if v.All || len(lines) <= short {
		return lines
	}
	return append(slices.Clone(lines[:short]), leftOut(len(lines)-short))
}

func (v View) edits(p *Page, u updater.Update) {
	several := slices.ContainsFunc(u.Edits, func(e updater.Edit) bool { return e.Name != u.Edits[0].Name })
	kind := func(e updater.Edit) updater.Edit {
		e.File, e.Line = e.File[strings.LastIndexByte(e.File, '.')+1:], 0 // Locks stay apart from pins.
		return e
	}
	p.Table([]string{"Dependency", "Environment", "File", "From", "To"}, fold(v, u.Edits, kind, func(e updater.Edit, others int) []Cell {
		if !several {
			e.Name = ""
		}
		to := cmp.Or(e.New, "(none)")
		if !p.markdown {
			to = "→ " + to
		}
		return []Cell{
			{Text: e.Name}, {Text: e.Environment, Color: Cyan}, {Text: andMore(place(e.File, e.Line), others), Code: true},
			{Text: cmp.Or(e.Old, "(none)"), Color: Dim, Code: true}, {Text: to, Code: true},
		}
	}))
}

// found is an item of one result.
type found[T any] struct {
	repository string
	item       T
}

func gather[T any](results []*updater.Result, list func(*updater.Result) []T) (all []found[T]) {
	bases := map[string]int{}
	for _, r := range results {
		bases[r.Repository]++
	}
	for _, r := range results {
		name := r.Repository
		if bases[name] > 1 && r.Base != "" {
			name += " (" + r.Base + ")"
		}
		for _, item := range list(r) {
			all = append(all, found[T]{name, item})
		}
	}
	return all
}

func section(p *Page, color Color, title string, header []string, rows [][]Cell) {
	if len(rows) > 0 {
		p.Heading(color, title)
		p.Table(header, rows)
	}
}

func (v View) held(p *Page, results []*updater.Result) {
	held := gather(results, func(r *updater.Result) []updater.Held { return r.Held })
	release := func(h found[updater.Held]) string { return strings.TrimSpace(h.item.Name + " " + h.item.Version) }
	section(p, "", "Held", []string{"Repository", "Release", "Reason"}, fold(v, held, release, func(h found[updater.Held], others int) []Cell {
		if h.repository == "" {
			return []Cell{{}, {Text: release(h)}, {Text: andMore(h.item.Reason, others), Color: Dim}}
		}
		return []Cell{{Text: andMore(h.repository, others)}, {Text: release(h)}, {Text: h.item.Reason, Color: Dim}}
	}))
}

// waiting lists the held pins that neither a held release nor an error
// explains, such as one whose major comes after this update.
func waiting(r *updater.Result) (notes []updater.Error) {
	for _, pin := range r.Pins {
		held := func(h updater.Held) bool {
			return h.Name == pin.Name && (h.Reason == pin.Reason || strings.HasPrefix(pin.Reason, h.Version+": "))
		}
		failed := func(e updater.Error) bool { return strings.HasSuffix(pin.Reason, e.Message) }
		if pin.State == plan.IsHeld && !slices.ContainsFunc(r.Held, held) && !slices.ContainsFunc(r.Errors, failed) {
			notes = append(notes, updater.Error{File: pin.File, Line: pin.Line, Message: pin.Reason})
		}
	}
	return notes
}

// notes lists messages about places, folded by message.
func (v View) notes(p *Page, color Color, title string, notes []found[updater.Error]) {
	message := func(n found[updater.Error]) string { return n.item.Message }
	section(p, color, title, []string{"Where", "Reason"}, fold(v, notes, message, func(n found[updater.Error], others int) []Cell {
		where := strings.TrimSpace(n.repository + " " + place(n.item.File, n.item.Line))
		return []Cell{{Text: andMore(where, others), Code: true}, {Text: n.item.Message, Color: cmp.Or(color, Dim)}}
	}))
}

func (v View) skipped(p *Page, results []*updater.Result) {
	v.notes(p, "", "Skipped", gather(results, func(r *updater.Result) (notes []updater.Error) {
		for _, s := range r.Skipped {
			notes = append(notes, updater.Error{File: s.File, Line: s.Line, Message: s.Reason})
		}
		return notes
	}))
}

// failures adds the updates that failed, unless an error says the same.
func failures(r *updater.Result) []updater.Error {
	errs := slices.Clone(r.Errors)
	for _, u := range r.Updates {
		if u.Action == updater.Failed && !slices.ContainsFunc(r.Errors, func(e updater.Error) bool { return strings.Contains(e.Message, u.Reason) }) {
			errs = append(errs, updater.Error{Message: u.Name + ": " + u.Reason})
		}
	}
	return errs
}

// Errors writes what failed, for stderr, and reports whether anything did.
func (v View) Errors(out Stream, results ...*updater.Result) bool {
	p, errs := NewPage(out, Table), gather(results, failures)
	v.notes(p, Red, "Errors", errs)
	_ = p.Flush() // There is nowhere left to report to.
	return len(errs) > 0
}

// closing adds the hints and, to a document that stands alone, the errors.
func (v View) closing(p *Page, results []*updater.Result) {
	if v.Format == Markdown {
		v.notes(p, Red, "Errors", gather(results, failures))
	}
	hints := gather(results, func(r *updater.Result) []string { return r.Hints })
	section(p, "", "Hints", []string{"Repository", "Hint"}, fold(v, hints, func(h found[string]) string { return h.item },
		func(h found[string], others int) []Cell {
			return []Cell{{Text: andMore(h.repository, others)}, {Text: h.item}}
		}))
}

func pins(p *Page, pins []updater.Pin) {
	var rows [][]Cell
	for _, pin := range pins {
		rows = append(rows, []Cell{
			{Text: string(pin.State), Color: Cyan}, {Text: place(pin.File, pin.Line), Code: true}, {Text: pin.Name},
			{Text: pin.Value, Code: true}, {Text: pin.Reason, Color: Dim},
		})
	}
	section(p, "", "Pins", []string{"State", "File", "Dependency", "Pin", "Reason"}, rows)
}
