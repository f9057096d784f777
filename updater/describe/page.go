package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/updater/describe/markup"
)

// rank says what gives way when a description is too long: the lowest first.
type rank int

const (
	rankChangelog rank = iota
	rankDetail         // every place, where a summary stands above
	rankInterface
	rankNext
	rankDeprecation
	rankRelevant
	rankNote
	rankTable
	rankWarning
	rankBreaking
	rankVerdict
)

// part is a piece of a description that is well formed with any number of its
// items, so that it can be cut between them.
type part struct {
	rank rank
	// fold, if set, is the summary behind which the part is folded. It is HTML.
	fold  string
	head  string
	items []string // each ends in a newline
	// kept counts the items that stay, and more is where the others can be read.
	kept int
	more string
	unit string // what an item is, if that is not plain to see
}

func (p *part) String() string {
	var out strings.Builder
	if p.fold != "" {
		out.WriteString("<details>\n<summary>" + p.fold + "</summary>\n\n")
	}
	out.WriteString(p.head)
	for _, item := range p.items[:p.kept] {
		out.WriteString(item)
	}
	text := strings.TrimRight(out.String(), "\n") + "\n\n"
	if cut := len(p.items) - p.kept; cut > 0 {
		what := fmt.Sprint(cut, " more")
		if p.unit != "" {
			what = count(cut, "more "+p.unit, "more "+p.unit+"s")
		}
		text += "*" + what + " did not fit here.*"
		if p.more != "" {
			text += " " + markup.Link("Read the rest", p.more) + "."
		}
		text += "\n\n"
	}
	if p.fold != "" {
		text += "</details>\n\n"
	}
	return text
}

// page is a description's parts in reading order.
type page []*part

// list adds a part unless it has no items.
func (p *page) list(l part) {
	if len(l.items) > 0 {
		l.kept = len(l.items)
		*p = append(*p, &l)
	}
}

// say adds a paragraph.
func (p *page) say(r rank, text string) {
	if text != "" {
		*p = append(*p, &part{rank: r, head: text})
	}
}

// fit writes the page in at most limit bytes, if that is not 0. Items go
// first, from the least important part up, and only then whole parts.
func (p page) fit(limit int) string {
	texts, over := map[*part]string{}, -limit
	set := func(l *part, text string) {
		over += len(text) - len(texts[l])
		texts[l] = text
	}
	for _, l := range p {
		set(l, l.String())
	}
	order := slices.Clone(p)
	slices.Reverse(order)
	slices.SortStableFunc(order, func(a, b *part) int { return cmp.Compare(a.rank, b.rank) })

	trim := func(l *part) {
		for over > 0 && l.kept > 0 {
			for freed := 0; freed < over && l.kept > 0; freed += len(l.items[l.kept]) {
				l.kept--
			}
			set(l, l.String())
		}
	}
	drop := func(l *part) {
		if over > 0 {
			set(l, "")
		}
	}
	if limit > 0 {
		vital := slices.IndexFunc(order, func(l *part) bool { return l.rank >= rankBreaking })
		if vital < 0 {
			vital = len(order)
		}
		for _, l := range order[:vital] {
			trim(l)
		}
		// The headings and links that are left must not crowd out breaking changes.
		for _, l := range order {
			trim(l)
			drop(l)
		}
	}
	var out strings.Builder
	for _, l := range p {
		out.WriteString(texts[l])
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func bullets(lines []string) []string {
	items := make([]string, len(lines))
	for i, line := range lines {
		items[i] = markup.Item("-", line)
	}
	return items
}
