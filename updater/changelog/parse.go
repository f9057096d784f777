// Package changelog finds what an upstream says of a range of releases, and
// turns it into entries of Markdown that are safe to post.
//
// Nothing of the source is copied through: entries are written afresh from the
// syntax tree, with package markup.
package changelog

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfbump/tfbump/registryclient/version"
)

// Section is what is said of one release.
type Section struct {
	Version version.Version
	// Family is what the heading has before the version, as [family] writes it.
	Family  string
	Date    string // as written; it is not Markdown
	Entries []Entry
}

// Entry is one item of a list, or one other block.
type Entry struct {
	Group    string // the heading above it, such as "Bug fixes"; it is not Markdown
	Kind     Kind
	Markdown string
	Text     string // without markup
	Item     bool
	Guides   []Guide  // that it links to
	Names    []string // in a provider's excerpt, the words that may be resource types
}

// Guide is an upgrade guide.
type Guide struct {
	Name string `json:"name"` // it is not Markdown
	URL  string `json:"url"`  // empty if the upstream has no pages
}

// Limits, which bound the parser's work on text that is made to be slow.
const (
	maxFile  = 4 << 20 // bytes read of a file, whose newest entries come first
	maxLine  = 4 << 10
	maxRun   = 32 << 10 // bytes of lines with no blank one or list item between them
	maxDepth = 12
)

// Parse reads a changelog file. Relative links are resolved against base, the
// file's address, or become text if that is empty.
func Parse(content []byte, base string) []Section {
	var sections []Section
	var current *outline
	level := 0
	w, document := parse(content, base)
	for block := document.FirstChild(); block != nil; block = block.NextSibling() {
		if heading, ok := block.(*ast.Heading); ok {
			title := w.plain(heading)
			s, parts := readHeading(title)
			// Within a release, "### Terraform 1.5 support" is a topic. Level alone does not
			// tell, as some generators put patch releases a level down.
			if topic := current != nil && heading.Level > level && (parts < 3 || s.Family != current.section.Family); parts > 0 && !topic {
				sections = append(sections, s)
				current, level = &outline{section: &sections[len(sections)-1]}, heading.Level
				continue
			}
			if notRelease.MatchString(title) {
				current = nil
			}
		}
		if current != nil {
			current.add(w, block)
		}
	}
	return sections
}

// parseNote reads text that is about one release.
func parseNote(v version.Version, content, base string) Section {
	o := outline{section: &Section{Version: v}}
	w, document := parse([]byte(content), base)
	for block := document.FirstChild(); block != nil; block = block.NextSibling() {
		if block.Kind() == ast.KindHeading {
			if s, parts := readHeading(w.plain(block)); parts > 0 && s.Version == v {
				o.section.Date = s.Date
				continue
			}
		}
		o.add(w, block)
	}
	return *o.section
}

var (
	nesting   = regexp.MustCompile(`^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){13}`)
	startsRun = regexp.MustCompile(`^[ \t]*(?:[-+*] |$)`)
)

func parse(content []byte, base string) (*writer, ast.Node) {
	content, _, _ = transform.Bytes(encoding.BOMOverride(encoding.UTF8.NewDecoder()), content) // It replaces what is invalid.
	source, run := make([]byte, 0, len(content)+1), 0
	for line := range bytes.Lines(content) {
		line = bytes.TrimRight(line, "\r\n")
		if len(line) > maxLine {
			line = append(bytes.ToValidUTF8(line[:maxLine:maxLine], nil), "…"...)
		}
		if startsRun.Match(line) {
			run = 0
		} else if run > maxRun {
			source, run = append(source, '\n'), 0
		}
		if nesting.Match(line) {
			line = []byte("…")
		}
		source, run = append(append(source, line...), '\n'), run+len(line)
	}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Parser()
	return newWriter(source, base), parser.Parse(text.NewReader(source))
}

var (
	notRelease = regexp.MustCompile(`(?i)^\W*(unreleased|upcoming|(previous|prior|older|earlier) (releases|versions|changes|changelogs))`)
	date       = regexp.MustCompile(`(?i)\d{4}[-/]\d\d[-/]\d\d|(?:\d\d? )?\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? (?:\d\d?(?:st|nd|rd|th)?,? )?\d{4}`)
	filler     = regexp.MustCompile(`(?i)^(v|version|release|released|tag|changelog|\PL*)$`)
	topicWord  = regexp.MustCompile(`(?i)^(upgrad.*|migrat.*|from|to|since|before|after|with|of|requires?|supports?|adds?|drops?)$`)
)

// readHeading finds the release that a heading names, and how many of its numbers are written.
func readHeading(title string) (Section, int) {
	var before []string
	for _, word := range strings.FieldsFunc(title, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("[]():,", r) }) {
		if tag, ok := version.ParseTag(strings.TrimRight(strings.ToLower(word[:1])+word[1:], ".")); ok && tag.Parts > 1 {
			return Section{Version: tag.Version, Family: family(strings.Join(append(before, tag.Family), "-")), Date: date.FindString(title)}, tag.Parts
		}
		if topicWord.MatchString(word) || len(before) == 4 {
			break
		}
		if !filler.MatchString(word) {
			before = append(before, word)
		}
	}
	return Section{}, 0
}

// family makes "net-", "net/", "Net: " and "@net@" the same.
func family(prefix string) string {
	words := strings.FieldsFunc(strings.ToLower(prefix), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "release" || word == "version" }), "-")
}

// outline adds blocks to a section, under the headings that are open.
type outline struct {
	section *Section
	open    []group
}

type group struct {
	level int
	title string
	kind  Kind
}

// label matches a paragraph that serves as a heading: "BUG FIXES:" or "**Merged:**".
var label = regexp.MustCompile(`^(?:\PL*\p{Lu}[\p{Lu} /&-]{3,40}:?|(?:\*\*|__)[^*_.\n]{3,40}(?:\*\*|__):?|\p{Lu}\pL+(?: \pL+){0,2}:)\s*$`)

func (o *outline) add(w *writer, block ast.Node) {
	switch block := block.(type) {
	case *ast.Heading:
		o.enter(block.Level, w.plain(block))
	case *ast.List:
		for item := block.FirstChild(); item != nil; item = item.NextSibling() {
			o.entry(w, item, true)
		}
	case *ast.Paragraph:
		if block.Lines().Len() == 1 && label.Match(block.Lines().Value(w.source)) {
			o.enter(7, w.plain(block))
			return
		}
		o.entry(w, block, false)
	default:
		o.entry(w, block, false)
	}
}

func (o *outline) enter(level int, title string) {
	g := group{level, strings.TrimRight(title, ": "), kindOfGroup(title)}
	// "Before:" above an example does not end "BREAKING CHANGES:".
	if level == 7 && g.kind == Other && title != strings.ToUpper(title) && example.MatchString(title) {
		g.level++
	}
	o.open = slices.DeleteFunc(o.open, func(open group) bool { return open.level >= g.level })
	if len(o.open) > 0 && g.kind == Other && !ordinaryGroup.MatchString(title) {
		g.kind = o.open[len(o.open)-1].kind
	}
	o.open = append(o.open, g)
}

func (o *outline) entry(w *writer, block ast.Node, item bool) {
	w.guides = nil
	e := Entry{Markdown: w.block(block, 0), Text: w.plain(block), Item: item}
	if e.Markdown == "" || generated.MatchString(e.Text) {
		return
	}
	var under group
	if len(o.open) > 0 {
		under = o.open[len(o.open)-1]
	}
	e.Group, e.Kind, e.Guides = under.title, kindOfEntry(e.Text, under.kind), w.guides
	o.section.Entries = append(o.section.Entries, e)
}
