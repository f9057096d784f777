package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/describe/markup"
	"github.com/tfbump/tfbump/updater/moddiff"
)

const (
	// shownEntries is how many lifted entries of one kind stand in the open; the rest are folded.
	shownEntries = 15
	// openChangelog is the size, in lines, up to which a changelog is not folded.
	openChangelog = 40
)

// lifted is an entry outside its section.
type lifted struct {
	changelog.Entry
	version version.Version
	used    bool // it names a type in use
}

// lift returns a changelog's entries, less a provider's that are only about types not in use.
func (up upstream) lift(keep func(changelog.Entry) bool) (all []lifted) {
	types, prefixes := map[string]bool{}, map[string]bool{}
	for _, name := range up.Types {
		prefix, _, _ := strings.Cut(name, "_")
		types[name], prefixes[prefix] = true, true
	}
	for _, section := range up.excerpt.Sections {
		for _, e := range section.Entries {
			if !keep(e) {
				continue
			}
			if used, others := e.Concerns(types, prefixes); !others {
				all = append(all, lifted{e, section.Version, used})
			}
		}
	}
	first := map[bool]int{true: -1}
	slices.SortStableFunc(all, func(a, b lifted) int { return first[a.used] - first[b.used] })
	return all
}

func (up upstream) entries(kind changelog.Kind) []lifted {
	return up.lift(func(e changelog.Entry) bool { return e.Kind == kind })
}

// marksBreaking reports whether any entry is breaking, also one about a type not in use.
func (up upstream) marksBreaking() bool {
	return slices.ContainsFunc(up.excerpt.Sections, func(s changelog.Section) bool {
		return slices.ContainsFunc(s.Entries, func(e changelog.Entry) bool { return e.Kind == changelog.Breaking })
	})
}

// relevant returns the entries that name a type in use.
func (up upstream) relevant() []lifted {
	if len(up.Types) == 0 {
		return nil
	}
	return slices.DeleteFunc(up.lift(func(changelog.Entry) bool { return true }), func(e lifted) bool { return !e.used })
}

// highlights lifts what should be read first out of the changelog.
func (p *page) highlights(up upstream) {
	if up.private {
		return
	}
	add := func(r rank, title string, entries []lifted) {
		var items []string
		for _, e := range entries {
			// What does not start with a paragraph needs a line of its own.
			gap := " "
			if strings.Contains(e.Markdown, "\n") && strings.ContainsAny(e.Markdown[:1], "`|>-1") {
				gap = "\n\n"
			}
			items = append(items, markup.Item("-", "**"+e.version.String()+":**"+gap+e.Markdown))
		}
		shown := min(len(items), shownEntries)
		p.list(part{rank: r, head: "### " + title + strings.Replace(up.of, " of ", ": ", 1) + "\n\n", items: items[:shown], more: up.excerpt.URL})
		p.list(part{rank: r, fold: fmt.Sprint(len(items)-shown, " more"), items: items[shown:], more: up.excerpt.URL})
	}
	add(rankBreaking, "Breaking changes", up.entries(changelog.Breaking))
	add(rankRelevant, "Upgrade notes", up.entries(changelog.Migration))
	add(rankDeprecation, "Deprecations", up.entries(changelog.Deprecation))
	add(rankRelevant, "Changes to the resource types in use", slices.DeleteFunc(up.relevant(), func(e lifted) bool { return e.Kind != changelog.Other }))
}

func (p *page) interfaceChanges(up upstream, c *comparison) {
	if up.private || len(c.changes) == 0 {
		return
	}
	breaking := 0
	var items []string
	for _, change := range c.changes {
		what := string(change.Action)
		if change.Bump == moddiff.Major {
			breaking++
			what = "**" + what + "**"
		}
		items = append(items, markup.Row(string(change.Kind)+" "+markup.Code(change.Name+change.Path), what,
			markup.Code(shorten(change.From, 80)), markup.Code(shorten(change.To, 160))))
	}
	step, of := c.step(), ""
	if up.of != "" || step.Addr.Subdir != "" {
		of = " of " + htmlCode(ModuleName(step.Addr))
	}
	p.list(part{
		rank: rankInterface, items: items, head: markup.Header("What", "Change", "From", "To"),
		fold: fmt.Sprintf("<b>Interface changes</b>%s from %s to %s: %d, of which %d breaking", of, step.From.Version, step.To.Version, len(items), breaking),
	})
}

func (p *page) changelog(up upstream) {
	e := up.excerpt
	span := "after " + up.From.Version.String() + " up to " + up.To.Version.String()
	if up.From.Version.IsZero() {
		span = "for " + up.To.Version.String()
	}
	switch {
	case !moves(up.Move):
		return
	case up.unsure:
		p.say(rankNote, "The changelog"+up.of+" and other upstream text are left out for now, as a host did not say whether they are public. The next run will try again.")
		return
	case up.private:
		p.say(rankNote, "The changelog"+up.of+" and other upstream text are left out, as this repository is public and reading them may need credentials.")
		return
	case len(e.Sections) == 0:
		text := gaps(e, up.of)
		if e.Err == nil && e.Compare != "" {
			text += " " + markup.Link("Compare the tags", e.Compare) + "."
		} else if e.Err == nil {
			text += " A rule's `source_url` can name the repository that has them."
		}
		p.say(rankNote, text)
		return
	}
	title := [...]string{changelog.File: "Changelog", changelog.Notes: "Release notes", changelog.Commits: "Commits"}[e.Origin]
	intro := gaps(e, up.of)
	if e.URL != "" {
		intro += " " + markup.Link(map[bool]string{true: "Compare the tags", false: "Read it upstream"}[e.Origin == changelog.Commits], e.URL) + "."
	}
	l := part{rank: rankChangelog, unit: "release", more: e.URL}
	lines := 0
	for _, section := range e.Sections {
		text := writeSection(section, e.Origin != changelog.Commits)
		l.items, lines = append(l.items, text), lines+strings.Count(text, "\n")
	}
	if lines > openChangelog || up.Dep.Kind == source.KindProvider && len(up.relevant()) > 0 {
		l.fold = "<b>" + title + "</b>, " + span
		if up.of != "" {
			l.fold = "<b>" + title + "</b> of " + htmlCode(up.Dep.Name) + ", " + span
		}
	} else {
		l.head = "### " + title + up.of + ", " + span + "\n\n"
	}
	if intro != "" {
		l.head += strings.TrimSpace(intro) + "\n\n"
	}
	p.list(l)
}

// gaps says what an excerpt lacks, if anything. It is plain text if of is.
func gaps(e *changelog.Excerpt, of string) string {
	switch {
	case len(e.Sections) == 0 && e.Err != nil:
		return "The changelog" + of + " is missing, as " + cause(e.Err) + "."
	case len(e.Sections) == 0:
		return "No changelog or release notes" + of + " were found."
	}
	var lacks []string
	if e.Origin == changelog.Commits {
		lacks = append(lacks, "No changelog or release notes were found, so these are commits.")
	}
	if len(e.Missing) > 0 {
		lacks = append(lacks, "Nothing was found on "+several(distinct(e.Missing, version.Version.String), 6)+".")
	}
	if e.Retry() {
		lacks = append(lacks, "Some of it could not be read, and the next run will try again.")
	}
	return strings.Join(lacks, " ")
}

// htmlCode writes a name in HTML, where code spans do not work.
func htmlCode(name string) string {
	return "<code>" + strings.Map(func(r rune) rune {
		if r < 128 && (r == '/' || r == '.' || r == '-' || r == '_' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z') {
			return r
		}
		return '?'
	}, name) + "</code>"
}

func writeSection(s changelog.Section, titled bool) string {
	var out strings.Builder
	if titled {
		out.WriteString("#### " + s.Version.String())
		if s.Date != "" {
			out.WriteString(" (" + markup.Text(s.Date) + ")")
		}
		out.WriteString("\n\n")
	}
	previous := changelog.Entry{}
	for _, e := range s.Entries {
		if previous.Item && (!e.Item || e.Group != previous.Group) {
			out.WriteString("\n")
		}
		if e.Group != previous.Group && e.Group != "" {
			out.WriteString("*" + strings.TrimSpace(markup.Text(shorten(e.Group, 200))) + "*\n\n")
		}
		if previous = e; e.Item {
			out.WriteString(markup.Item("-", e.Markdown))
		} else {
			out.WriteString(e.Markdown + "\n\n")
		}
	}
	return strings.TrimRight(out.String(), "\n") + "\n\n"
}
