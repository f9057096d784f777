package output

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/updater"
)

// Fleet writes what a run did: by repository or, where that would be too much
// to read, by update. The table leaves the errors to [View.Errors].
func (v View) Fleet(out Stream, fleet *updater.Fleet, advice []string) error {
	if v.Format == JSON {
		return WriteJSON(out, fleet)
	}
	p := NewPage(out, v.Format)
	pulls := gather(fleet.Repositories, func(r *updater.Result) []updater.Update { return r.Updates })
	shown := pulls
	if len(pulls) > long && !v.All {
		shown = slices.DeleteFunc(slices.Clone(pulls), func(u found[updater.Update]) bool { return u.item.Action == updater.Unchanged })
	}
	if len(shown) > long && !v.All {
		v.byUpdate(p, shown, fleet.DryRun)
	} else {
		v.byRepository(p, shown, fleet.DryRun)
	}
	v.held(p, fleet.Repositories)
	v.skipped(p, fleet.Repositories)
	v.closing(p, fleet.Repositories)
	for _, text := range advice {
		p.Paragraph(Yellow, text)
	}
	p.Paragraph(Bold, fleetSummary(fleet, pulls))
	return p.Flush()
}

func (v View) byRepository(p *Page, pulls []found[updater.Update], dryRun bool) {
	var rows [][]Cell
	var remarks []string
	for i, pull := range pulls {
		u := pull.item
		rows = append(rows, []Cell{action(u.Action, dryRun), {Text: title(u)}, {Text: u.URL, Color: Dim}})
		if u.Reason != "" && u.Action != updater.Failed {
			remarks = append(remarks, u.Name+": "+u.Reason)
		}
		remarks = append(remarks, v.some(u.Problems)...)
		if i == len(pulls)-1 || pulls[i+1].repository != pull.repository {
			section(p, "", pull.repository, []string{"Action", "Pull request", "Link"}, rows)
			p.List(Yellow, "!", remarks...)
			rows, remarks = nil, nil
		}
	}
}

func (v View) byUpdate(p *Page, pulls []found[updater.Update], dryRun bool) {
	key := func(u found[updater.Update]) [2]string { return [2]string{string(u.item.Action), u.item.Title} }
	counts := map[[2]string]int{}
	for _, pull := range pulls {
		counts[key(pull)]++
	}
	slices.SortStableFunc(pulls, func(a, b found[updater.Update]) int { return counts[key(b)] - counts[key(a)] })
	section(p, "", "Pull requests", []string{"Action", "Pull request", "Repositories"}, fold(v, pulls, key, func(u found[updater.Update], others int) []Cell {
		return []Cell{action(u.item.Action, dryRun), {Text: u.item.Title}, {Text: andMore(u.repository, others), Color: Dim}}
	}))
}

func action(a updater.Action, dryRun bool) Cell {
	cell := Cell{Text: string(a), Color: Yellow}
	switch a {
	case updater.Created, updater.Refreshed, updater.Merged:
		cell.Color = Green
	case updater.Unchanged:
		cell.Color = Dim
	case updater.Failed:
		cell.Color = Red
	}
	if dryRun && (cell.Color == Green || a == updater.Closed) {
		cell.Text = "would " + strings.TrimSuffix(cell.Text, "d")
	}
	return cell
}

func fleetSummary(fleet *updater.Fleet, pulls []found[updater.Update]) string {
	repositories, errors := map[string]bool{}, 0
	for _, r := range fleet.Repositories {
		repositories[r.Repository] = true
		errors += len(failures(r))
	}
	counts := map[updater.Action]int{}
	for _, pull := range pulls {
		counts[pull.item.Action]++
	}
	var parts []string
	for _, a := range []updater.Action{
		updater.Created, updater.Refreshed, updater.Merged, updater.Closed, updater.Unchanged, updater.Kept, updater.Deferred, updater.Failed,
	} {
		if counts[a] > 0 {
			parts = append(parts, fmt.Sprint(counts[a], " ", strings.Replace(action(a, fleet.DryRun).Text, "would", "to", 1)))
		}
	}
	text := Count(len(repositories), "repository") + ", " + Count(len(pulls), "pull request")
	if len(parts) > 0 {
		text += ": " + strings.Join(parts, ", ")
	}
	if errors > 0 {
		text += ". " + Count(errors, "error")
	}
	if fleet.DryRun {
		text += ". This was a dry run, so nothing was written"
	}
	if !fleet.ResumeAt.IsZero() {
		text += ". The forge's quota is spent: a run after " + fleet.ResumeAt.UTC().Format(time.RFC3339) + " will go on from here"
	}
	return text + "."
}
