package scan

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// generated is a generate block of Terragrunt. The provider and core constraints
// in its heredoc bind the unit's lock like any others.
type generated struct {
	name     string
	contents entry
	// in is the file with all but the heredoc blanked, so that offsets stay true.
	in   *file
	body hcl.Body
}

func newGenerated(name string, contents entry) *generated {
	g := &generated{name: name, contents: contents}
	outer, span := contents.file, contents.expr.Range()
	template, ok := contents.expr.(*hclsyntax.TemplateExpr)
	if raw := span.SliceBytes(outer.content); !ok || !bytes.HasPrefix(raw, []byte("<<")) || !g.hasVersions() {
		return g
	}
	text := bytes.Map(func(c rune) rune {
		if c == '\n' {
			return c
		}
		return -1
	}, outer.content[:span.Start.Byte])
	text = append(bytes.Repeat([]byte{' '}, span.Start.Byte-len(text)), text...)
	for _, part := range template.Parts {
		literal, ok := part.(*hclsyntax.LiteralValueExpr)
		if !ok || literal.SrcRange.Start.Byte < len(text) {
			continue
		}
		text = append(appendGap(text, outer.content[len(text):literal.SrcRange.Start.Byte]), literal.SrcRange.SliceBytes(outer.content)...)
	}
	if parsed, diags := syntax.Parse(outer.path, text, false); !diags.HasErrors() {
		// It has no syntax tree of its own, since edit could not add a version to it.
		in := *outer
		in.parsed = nil
		g.in, g.body = &in, parsed.Body
	}
	return g
}

// appendGap adds what lies between a heredoc's literal parts. Within quotes an
// interpolation is valid as it is; elsewhere it is blanked, leaving a value if one is due.
func appendGap(text, gap []byte) []byte {
	line := text[bytes.LastIndexByte(text, '\n')+1:]
	if bytes.Count(line, []byte(`"`))%2 == 1 {
		return append(text, gap...)
	}
	for i, c := range gap {
		switch {
		case i == 0 && c == '$' && len(bytes.TrimSpace(line)) > 0:
			c = 'x'
		case c != '\n':
			c = ' '
		}
		text = append(text, c)
	}
	return text
}

func (g *generated) hasVersions() bool {
	raw := g.contents.expr.Range().SliceBytes(g.contents.file.content)
	return bytes.Contains(raw, []byte("required_")) || bytes.Contains(raw, []byte("provider ")) && bytes.Contains(raw, []byte(" version "))
}

// read adds the block's constraints to a unit.
func (g *generated) read(r *reader, names scope) {
	if g.body == nil {
		if g.hasVersions() {
			r.skip(g.contents.key, "the versions that %s generates cannot be known without running Terragrunt", g.name)
		}
		return
	}
	r.names = names
	r.readFile(g.in, g.body, fileName{})
}
