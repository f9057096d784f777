package output

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tfbump/tfbump/updater/report"
)

// HTML is a format of the fleet report only.
const HTML Format = "html"

// Report writes the fleet report. The table leaves the errors to [View.Errors].
func (v View) Report(out Stream, r *report.Report) error {
	switch v.Format {
	case JSON:
		return WriteJSON(out, r)
	case HTML:
		return r.WriteHTML(out)
	}
	p := NewPage(out, v.Format)
	uses, behind := 0, 0
	for _, dep := range r.Dependencies {
		var shares []string
		for _, share := range dep.Adoption {
			band := share.Band
			if share.Lag == report.LagMinor {
				band = "an older " + band
			}
			shares = append(shares, fmt.Sprintf("%d on %s", share.Uses, band))
		}
		p.Heading("", fmt.Sprintf("%s (latest %s): %s", dep.Name, cmp.Or(dep.Latest, "unknown"), strings.Join(shares, ", ")))
		rows := make([][]Cell, len(dep.Uses))
		for i, use := range dep.Uses {
			rows[i] = useRow(use)
			uses, behind = uses+1, behind+min(use.Behind, 1)
		}
		p.Table([]string{"Repository", "Environment", "Version", "Behind", "Pull request", "Link", "Held"}, rows)
	}
	if v.Format == Markdown && len(r.Errors) > 0 {
		p.Heading(Red, "Errors")
		var lines []string
		for _, failure := range r.Errors {
			lines = append(lines, failure.Repository+": "+failure.Message)
		}
		p.List(Red, "!", lines...)
	}
	p.Paragraph(Bold, fmt.Sprintf("%s in %s: %d of %s behind.",
		Count(len(r.Dependencies), "dependency"), Count(r.Repositories, "repository"), behind, Count(uses, "use")))
	return p.Flush()
}

func useRow(use report.Use) []Cell {
	var behind, pull string
	if use.Behind > 0 {
		behind = fmt.Sprint(use.Behind, " behind")
	}
	if use.Pull.To != "" {
		pull = "to " + use.Pull.To
		if use.Pull.URL == "" {
			pull += ", not opened"
		} else if use.Pull.Draft {
			pull += ", draft"
		}
	}
	color := map[report.Lag]Color{report.LagNone: Green, report.LagMinor: Yellow, report.LagMajor: Red}[use.Lag]
	return []Cell{
		{Text: strings.TrimSpace(use.Repository + " " + use.Base)}, {Text: use.Environment},
		{Text: cmp.Or(use.Version, "unknown"), Color: color}, {Text: behind},
		{Text: pull}, {Text: use.Pull.URL, Color: Dim}, {Text: use.Held, Color: Dim},
	}
}
