package changelog

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"

	"github.com/tfbump/tfbump/updater/describe/markup"
)

// writer turns a syntax tree into safe Markdown.
type writer struct {
	source []byte
	base   *url.URL
	guides []Guide // linked to since it was last cleared
}

func newWriter(source []byte, base string) *writer {
	u, err := url.Parse(base)
	if err != nil {
		u = &url.URL{}
	}
	return &writer{source: source, base: u}
}

var (
	// layout matches comments and the tags that only arrange text. Other tags stay
	// as text, since "<name>" is more often a placeholder.
	layout   = regexp.MustCompile(`(?is)<!--.*?(?:-->|$)|</?(?:a|b|br|code|details|div|em|h[1-6]|hr|i|img|kbd|li|ol|p|pre|span|strong|sub|summary|sup|table|td|th|tr|ul)(?:\s[^<>]*)?/?>`)
	siteRoot = regexp.MustCompile(`^.*/(?:blob|src(?:/commit)?)/[^/]+`)
)

func (w *writer) block(n ast.Node, depth int) string {
	if depth > maxDepth {
		return markup.Text(w.plain(n))
	}
	switch n := n.(type) {
	case *ast.Paragraph, *ast.TextBlock, *ast.Heading:
		return strings.TrimSpace(w.inline(n, 0, false))
	case *ast.FencedCodeBlock:
		return markup.Block(string(n.Language(w.source)), string(n.Lines().Value(w.source)))
	case *ast.CodeBlock:
		return markup.Block("", string(n.Lines().Value(w.source)))
	case *ast.HTMLBlock:
		return markup.Text(w.plain(n))
	case *extast.Table:
		return w.table(n)
	}
	var out strings.Builder
	number := 0
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		text := w.block(child, depth+1)
		if text == "" {
			continue
		}
		if list, ok := n.(*ast.List); ok {
			marker := "-"
			if number++; list.IsOrdered() {
				marker = fmt.Sprint(number, ".")
			}
			out.WriteString(markup.Item(marker, text))
			continue
		}
		if out.Len() > 0 {
			out.WriteString("\n")
			// A list right below its paragraph keeps the outer list tight.
			if child.Kind() != ast.KindList || child.PreviousSibling().Kind() != ast.KindTextBlock {
				out.WriteString("\n")
			}
		}
		out.WriteString(text)
	}
	text := strings.TrimSuffix(out.String(), "\n")
	if n.Kind() == ast.KindBlockquote && text != "" {
		return "> " + strings.ReplaceAll(text, "\n", "\n> ")
	}
	return text
}

func (w *writer) table(table *extast.Table) string {
	var out strings.Builder
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			cells = append(cells, w.inline(cell, 0, false))
		}
		if row == table.FirstChild() {
			out.WriteString(markup.Header(cells...))
		} else {
			out.WriteString(markup.Row(cells...))
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// inline writes a node's children. Text is gathered before it is escaped, as
// the parser splits words at entities, comments and stray delimiters.
func (w *writer) inline(parent ast.Node, depth int, inLink bool) string {
	var pieces []string
	var text strings.Builder
	prose := markup.Text
	if inLink {
		prose = markup.Label
	}
	add := func(piece string) {
		if piece != "" {
			pieces = append(pieces, prose(text.String()), piece)
			text.Reset()
		}
	}
	wrap := func(mark string, n ast.Node) {
		if inner := strings.TrimSpace(w.inline(n, depth+1, inLink)); inner != "" {
			add(mark + inner + mark)
		}
	}
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if depth > maxDepth {
			w.gather(&text, n, 0)
			continue
		}
		switch n := n.(type) {
		case *ast.CodeSpan:
			add(markup.Code(w.plain(n)))
		case *ast.Emphasis:
			// Only the outermost is kept: runs of marks could be read as a rule or a list.
			if depth > 0 {
				wrap("", n)
			} else {
				wrap(strings.Repeat("*", n.Level), n)
			}
		case *extast.Strikethrough:
			if depth > 0 || n.PreviousSibling() != nil && text.Len() == 0 {
				wrap("", n) // Three tildes would open a code block.
			} else {
				wrap("~~", n)
			}
		case *ast.Link:
			add(w.link(n, n.Destination, depth, inLink))
		case *ast.Image: // A link, so that reading the description loads nothing.
			add(w.link(n, n.Destination, depth, inLink))
		default:
			w.gather(&text, n, 0)
		}
	}
	return markup.Join(append(pieces, prose(text.String()))...)
}

func (w *writer) link(n ast.Node, destination []byte, depth int, inLink bool) string {
	label := w.inline(n, depth+1, true)
	written := unescape(destination)
	target, err := w.base.Parse(written)
	if err != nil || inLink {
		return label
	}
	if strings.HasPrefix(written, "/") && !strings.HasPrefix(written, "//") {
		target.Path = siteRoot.FindString(w.base.Path) + target.Path // Forges start these at the repository.
	}
	link := markup.Link(label, target.String())
	if name := w.plain(n); link != label && strings.ContainsAny(name+written, "gG") && guideLink.MatchString(name+" "+target.Path) {
		w.guides = append(w.guides, Guide{cmp.Or(name, "guide"), target.String()})
	}
	return link
}

// plain returns a node's text on one line.
func (w *writer) plain(n ast.Node) string {
	var text strings.Builder
	w.gather(&text, n, 0)
	return strings.Join(strings.Fields(text.String()), " ")
}

func (w *writer) gather(out *strings.Builder, n ast.Node, depth int) {
	switch n := n.(type) {
	case *ast.Text:
		if n.IsRaw() {
			out.Write(n.Value(w.source))
		} else {
			out.WriteString(unescape(n.Value(w.source)))
		}
		if n.SoftLineBreak() || n.HardLineBreak() {
			out.WriteByte(' ')
		}
	case *ast.AutoLink:
		out.Write(n.Label(w.source))
	case *ast.RawHTML:
		out.Write(layout.ReplaceAll(n.Segments.Value(w.source), nil))
	case *ast.HTMLBlock:
		html := n.Lines().Value(w.source)
		if n.HasClosure() {
			html = append(html, n.ClosureLine.Value(w.source)...)
		}
		out.WriteString(unescape(layout.ReplaceAll(html, []byte(" "))))
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		out.Write(n.Lines().Value(w.source))
	default:
		for child := n.FirstChild(); child != nil && depth < 8*maxDepth; child = child.NextSibling() {
			w.gather(out, child, depth+1)
			if child.Type() == ast.TypeBlock {
				out.WriteByte(' ')
			}
		}
	}
}

func unescape(text []byte) string {
	return string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(text))))
}
