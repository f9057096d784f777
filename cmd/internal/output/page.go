package output

import (
	"fmt"
	"io"
	"slices"
	"strings"

	eastasian "golang.org/x/text/width"

	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/describe/markup"
)

// Cell is untrusted text in a table.
type Cell struct {
	Text  string
	Color Color
	Code  bool // Markdown shows it as code
}

// Page collects a result in the table or the Markdown format. All text given
// to it is untrusted.
type Page struct {
	stream   Stream
	markdown bool
	text     strings.Builder
}

// NewPage returns an empty page, which Flush writes to the stream.
func NewPage(stream Stream, format Format) *Page {
	return &Page{stream: stream, markdown: format == Markdown}
}

// Flush writes the page.
func (p *Page) Flush() error {
	_, err := io.WriteString(p.stream, p.text.String())
	p.text.Reset()
	return err
}

func plain(text string) string { return markup.Plain(transport.Mask(text)) }

func prose(text string) string { return markup.Text(transport.Mask(text)) }

// gap leaves one blank line after what is there.
func (p *Page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

// Heading starts a section.
func (p *Page) Heading(color Color, text string) {
	p.gap()
	if p.markdown {
		p.text.WriteString("## " + prose(text) + "\n")
		return
	}
	p.text.WriteString(p.stream.Paint(Bold, p.stream.Paint(color, plain(text))) + "\n")
}

// Paragraph adds text that stands alone.
func (p *Page) Paragraph(color Color, text string) {
	p.gap()
	if p.markdown {
		p.text.WriteString(prose(text) + "\n")
		return
	}
	p.text.WriteString(p.wrap(color, plain(text), 0) + "\n")
}

// List adds a section's remarks, each after the mark on a terminal.
func (p *Page) List(color Color, mark string, items ...string) {
	if p.markdown && len(items) > 0 {
		p.gap()
	}
	for _, item := range items {
		if p.markdown {
			p.text.WriteString("- " + prose(item) + "\n")
		} else {
			p.text.WriteString("  " + p.stream.Paint(color, mark) + " " + p.wrap(color, plain(item), 3+width(mark)) + "\n")
		}
	}
}

// Table adds rows to a section, less the columns that are empty throughout.
// Only Markdown shows the header.
func (p *Page) Table(header []string, rows [][]Cell) {
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(plain(cell.Text)))
		}
	}
	if p.markdown && len(rows) > 0 {
		p.markdownTable(header, rows, widths)
		return
	}
	for _, row := range rows {
		line, column := "  ", 2
		for i, cell := range row {
			text := plain(cell.Text)
			if i == len(row)-1 {
				line += p.lastCell(cell, text, column)
			} else if widths[i] > 0 {
				line += p.stream.Paint(cell.Color, text) + strings.Repeat(" ", widths[i]-width(text)+2)
				column += widths[i] + 2
			}
		}
		for part := range strings.Lines(line) {
			p.text.WriteString(strings.TrimRight(part, " \n") + "\n")
		}
	}
}

// lastCell wraps in its column or, where too little room is left, below the row.
// Code is never broken, so that it can be copied.
func (p *Page) lastCell(cell Cell, text string, column int) string {
	const indent, narrow = 6, 40
	room := p.stream.Width - column
	start := ""
	if p.stream.Width > 0 && width(text) > room && (room < narrow || cell.Code || !strings.Contains(text, " ")) {
		start, column = "\n"+strings.Repeat(" ", indent), indent
	}
	if cell.Code {
		return start + p.stream.Paint(cell.Color, text)
	}
	return start + p.wrap(cell.Color, text, column)
}

func (p *Page) markdownTable(header []string, rows [][]Cell, widths []int) {
	used := func(cells []string) (kept []string) {
		for i, cell := range cells {
			if widths[i] > 0 {
				kept = append(kept, cell)
			}
		}
		return kept
	}
	p.gap()
	p.text.WriteString(markup.Header(used(header)...))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = prose(cell.Text); cell.Code {
				cells[i] = markup.Code(transport.Mask(cell.Text))
			}
		}
		p.text.WriteString(markup.Row(used(cells)...))
	}
}

// Body adds Markdown that is safe already, such as a description.
func (p *Page) Body(markdown string) {
	p.gap()
	p.text.WriteString(strings.TrimSpace(markdown) + "\n")
}

// Diff adds a patch. Its tabs and line ends stay, so that git apply takes it.
func (p *Page) Diff(patch string) {
	if patch == "" {
		return
	}
	p.gap()
	if p.markdown {
		p.text.WriteString(markup.Block("diff", transport.Mask(patch)) + "\n")
		return
	}
	for line := range strings.Lines(transport.Mask(patch)) {
		text := strings.TrimRight(line, "\r\n")
		fields := strings.Split(text, "\t")
		for i := range fields {
			fields[i] = markup.Plain(fields[i])
		}
		color := map[byte]Color{'+': Green, '-': Red, '@': Cyan}[line[0]]
		p.text.WriteString(p.stream.Paint(color, strings.Join(fields, "\t")) + line[len(text):])
	}
}

// wrap breaks text that starts in a column between words, on a terminal only.
func (p *Page) wrap(color Color, text string, column int) string {
	lines := []string{text}
	if room := min(p.stream.Width, 140) - column; p.stream.Width > 0 && width(text) > room {
		lines = nil
		for word := range strings.FieldsSeq(text) {
			if last := len(lines) - 1; last >= 0 && width(lines[last])+1+width(word) <= room {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
	}
	for i := range lines {
		lines[i] = p.stream.Paint(color, lines[i])
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", column))
}

// width is how many columns text takes.
func width(text string) (columns int) {
	for _, r := range text {
		if columns++; r > 0x1000 && slices.Contains([]eastasian.Kind{eastasian.EastAsianWide, eastasian.EastAsianFullwidth}, eastasian.LookupRune(r).Kind()) {
			columns++
		}
	}
	return columns
}

// Count writes a number and its noun.
func Count(n int, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "y"); ok && n != 1 {
		noun = stem + "ies"
	} else if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
