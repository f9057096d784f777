package output

import (
	"fmt"
	"io"
	"strings"

	"github.com/tfbump/tfbump/updater/check"
	"github.com/tfbump/tfbump/updater/scan"
)

// The formats that only check has.
const (
	SARIF  Format = "sarif"
	GitHub Format = "github" // workflow commands, which become annotations
)

// Checked is what check found.
type Checked struct {
	Findings []check.Finding
	Errors   []scan.Note
	Roots    int
	Version  string // of tfbump
}

// Write shows every finding: a gate must not fold what it fails for. The table
// and Markdown leave the errors to stderr.
func (c Checked) Write(out Stream, format Format) error {
	switch format {
	case JSON:
		return c.writeJSON(out)
	case SARIF:
		return WriteJSON(out, c.sarif())
	case GitHub:
		return c.annotate(out)
	}
	p := NewPage(out, format)
	var rows [][]Cell
	for _, f := range c.Findings {
		at, rule := Cell{Text: place(f.File, f.Line), Code: true}, Cell{Text: string(f.Rule), Color: Yellow, Code: true}
		if format == Markdown {
			rows = append(rows, []Cell{at, rule, {Text: f.Message}, {Text: f.Fix}})
			continue
		}
		// Editors follow lines that start with file:line.
		fmt.Fprintf(&p.text, "%s: %s %s\n", out.Paint(Bold, plain(at.Text)), plain(f.Message), out.Paint(Yellow, "["+rule.Text+"]"))
		p.List(Dim, "fix:", f.Fix)
	}
	p.Table([]string{"Place", "Rule", "Problem", "Fix"}, rows)
	p.Paragraph(Bold, c.summary())
	return p.Flush()
}

func (c Checked) summary() string {
	found := "No problems"
	if len(c.Findings) > 0 {
		found = Count(len(c.Findings), "problem")
	}
	switch {
	case len(c.Errors) > 0:
		return fmt.Sprintf("%s in %s; %s kept the check from seeing all.", found, Count(c.Roots, "root"), Count(len(c.Errors), "error"))
	case c.Roots == 0 && len(c.Findings) == 0:
		return "No problems: there is no Terraform, OpenTofu or Terragrunt root here."
	}
	return fmt.Sprintf("%s in %s.", found, Count(c.Roots, "root"))
}

func (c Checked) writeJSON(out io.Writer) error {
	type fault struct {
		File    string `json:"file"`
		Line    int    `json:"line"`
		Message string `json:"message"`
	}
	document := struct {
		Findings []check.Finding `json:"findings"`
		Errors   []fault         `json:"errors"`
	}{append([]check.Finding{}, c.Findings...), []fault{}}
	for _, note := range c.Errors {
		document.Errors = append(document.Errors, fault{note.File, note.Line, plain(note.Message)})
	}
	return WriteJSON(out, document)
}

func (c Checked) annotate(out io.Writer) error {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	var text strings.Builder
	write := func(file string, line int, title, message string) {
		fmt.Fprintf(&text, "::error file=%s,line=%d,title=%s::%s\n", property.Replace(plain(file)), line, title, data.Replace(message))
	}
	for _, f := range c.Findings {
		write(f.File, f.Line, "tfbump "+string(f.Rule), plain(f.Message)+"\nFix: "+plain(f.Fix))
	}
	for _, note := range c.Errors {
		write(note.File, note.Line, "tfbump", plain(note.Message))
	}
	_, err := io.WriteString(out, text.String()+c.summary()+"\n")
	return err
}
