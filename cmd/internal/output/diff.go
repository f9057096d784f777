package output

import (
	"fmt"
	"strings"

	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/moddiff"
)

// Diff is two versions of a module, compared.
type Diff struct {
	Name, From, To string
	Range          changelog.Range // with a zero release for a folder or a branch
	Changes        []moddiff.Change
	Excerpt        *changelog.Excerpt // nil unless both are releases, in order
}

type diffDocument struct {
	Name         string            `json:"name"`
	From         string            `json:"from"`
	To           string            `json:"to"`
	Bump         moddiff.Bump      `json:"bump"`
	Next         string            `json:"next,omitempty"`
	BreaksSemver bool              `json:"breaks_semver"`
	Changes      []moddiff.Change  `json:"changes"`
	Changelog    []diffEntry       `json:"changelog"`
	Guides       []changelog.Guide `json:"guides"`
}

type diffEntry struct {
	Version string         `json:"version"`
	Group   string         `json:"group,omitempty"`
	Kind    changelog.Kind `json:"kind,omitempty"`
	Text    string         `json:"text"`
}

func (d *Diff) document() diffDocument {
	from, to := d.Range.From.Version, d.Range.To.Version
	doc := diffDocument{
		Name: d.Name, From: d.From, To: d.To, Bump: moddiff.BumpFor(d.Changes), BreaksSemver: moddiff.BreaksSemver(d.Changes, from, to),
		Changes: d.Changes, Changelog: []diffEntry{}, Guides: []changelog.Guide{},
	}
	if !from.IsZero() && from.Pre == "" && to.IsZero() {
		doc.Next = next(from, doc.Bump).String()
	}
	if d.Excerpt != nil {
		doc.Guides = append(doc.Guides, d.Excerpt.Guides...)
		for _, section := range d.Excerpt.Sections {
			for _, e := range section.Entries {
				doc.Changelog = append(doc.Changelog, diffEntry{section.Version.String(), e.Group, e.Kind, e.Text})
			}
		}
	}
	return doc
}

// next is the least release after v that may hold such a change. In 0.x, minors may break.
func next(v version.Version, bump moddiff.Bump) version.Version {
	switch {
	case bump == moddiff.Patch:
		return version.Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch + 1}
	case bump == moddiff.Minor || v.Major == 0:
		return version.Version{Major: v.Major, Minor: v.Minor + 1}
	}
	return version.Version{Major: v.Major + 1}
}

// Diff writes the bump, the interface changes and the changelog.
func (v View) Diff(out Stream, d *Diff) error {
	doc := d.document()
	if v.Format == JSON {
		return WriteJSON(out, doc)
	}
	colors := map[moddiff.Bump]Color{moddiff.Major: Red, moddiff.Minor: Yellow, moddiff.Patch: Green}
	p := NewPage(out, v.Format)
	p.Heading(colors[doc.Bump], fmt.Sprintf("%s from %s to %s: %s", d.Name, d.From, d.To, doc.Bump))
	var rows [][]Cell
	for _, c := range d.Changes {
		values := c.To
		if c.From != "" {
			values = strings.TrimSuffix(c.From+" → "+c.To, " → ")
		}
		if runes := []rune(values); len(runes) > 120 && !v.All {
			values = string(runes[:119]) + "…"
		}
		rows = append(rows, []Cell{
			{Text: string(c.Bump), Color: colors[c.Bump]}, {Text: string(c.Kind)}, {Text: c.Name + c.Path, Code: true}, {Text: string(c.Action)}, {Text: values, Code: true},
		})
	}
	p.Table([]string{"Bump", "Kind", "Name", "Change", "Values"}, rows)
	verdict := map[moddiff.Bump]string{
		moddiff.Major: "These changes can break callers, and call for a major release.",
		moddiff.Minor: "These changes call for a minor release.",
		moddiff.Patch: "The interface is unchanged, so a patch release will do. What the module's resources do was not compared.",
	}[doc.Bump]
	if doc.Next != "" {
		verdict += " The next version is " + doc.Next + "."
	}
	if doc.BreaksSemver {
		verdict += " " + d.To + " is not one, which breaks semantic versioning."
	}
	var none Color
	p.Paragraph(none, verdict)

	switch {
	case d.Excerpt == nil:
	case v.Format == Markdown:
		p.Body(describe.Changelog(d.Range, d.Excerpt))
	default:
		if gaps := describe.Gaps(d.Excerpt); gaps != "" {
			p.Paragraph(none, gaps)
		}
		for i, e := range doc.Changelog {
			if i == 0 || e.Version != doc.Changelog[i-1].Version {
				p.Heading(none, e.Version)
			}
			if e.Kind == changelog.Other {
				p.List(none, "-", e.Text)
			} else {
				p.List(Yellow, "!", string(e.Kind)+": "+e.Text)
			}
		}
	}
	if v.Format == Table {
		for _, guide := range doc.Guides {
			p.Paragraph(none, strings.TrimSpace("Upgrade guide: "+guide.Name+" "+guide.URL))
		}
	}
	return p.Flush()
}
