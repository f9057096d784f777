// Package syntax parses HCL and its JSON form within limits, so that no file
// can exhaust the stack or memory.
package syntax

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
)

// The limits of one file.
const (
	MaxSize = 4 << 20
	// MaxDepth counts open brackets and the operators chained inside them, since
	// the parser recurses for both.
	MaxDepth = 1000
)

// BOM is the mark that some editors put at the start of a file.
const BOM = "\ufeff"

// Parse reads a file. Its ranges are offsets into content, with or without a BOM.
func Parse(name string, content []byte, isJSON bool) (*hcl.File, hcl.Diagnostics) {
	if diags := Check(name, content, isJSON); diags != nil {
		return nil, diags
	}
	if !isJSON {
		return hclsyntax.ParseConfig(content, name, hcl.InitialPos)
	}
	if rest, ok := bytes.CutPrefix(content, []byte(BOM)); ok {
		content = append(bytes.Repeat([]byte{' '}, len(BOM)), rest...)
	}
	return json.Parse(content, name)
}

// Template reads the text of a JSON string, which begins at start.
func Template(name, text string, start hcl.Pos) (hcl.Expression, hcl.Diagnostics) {
	if diags := checkDepth(name, []byte(text), hclsyntax.LexTemplate); diags != nil {
		return nil, diags
	}
	return hclsyntax.ParseTemplate([]byte(text), name, start)
}

// Check refuses content that is not safe to parse.
func Check(name string, content []byte, isJSON bool) hcl.Diagnostics {
	if isJSON {
		if diags := checkBytes(name, content); diags != nil {
			return diags
		}
		return checkJSON(name, content)
	}
	if diags := CheckText(name, content); diags != nil {
		return diags
	}
	return checkDepth(name, content, hclsyntax.LexConfig)
}

// CheckText refuses content that is too large or is not lines of text.
func CheckText(name string, content []byte) hcl.Diagnostics {
	diags := checkBytes(name, content)
	// It would be one line, all hidden by a comment at its start.
	if text := bytes.TrimSpace(content); diags == nil && bytes.ContainsRune(text, '\r') && !bytes.ContainsRune(text, '\n') {
		return fault(name, 1, "The file's lines end with a carriage return alone", "Save it with LF or CRLF line endings.")
	}
	return diags
}

func checkBytes(name string, content []byte) hcl.Diagnostics {
	switch {
	case len(content) > MaxSize:
		return fault(name, 1, fmt.Sprintf("The file is larger than %d MiB", MaxSize>>20), "Split it, or exclude its folder.")
	case !utf8.Valid(content):
		return fault(name, 1, "The file is not UTF-8", "Save it as UTF-8.")
	}
	return nil
}

func fault(name string, line int, summary, remedy string) hcl.Diagnostics {
	at := hcl.Pos{Line: line, Column: 1}
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: remedy, Subject: &hcl.Range{Filename: name, Start: at, End: at}}}
}

func tooDeep(name string, line int) hcl.Diagnostics {
	return fault(name, line, fmt.Sprintf("Brackets and operators are nested more than %d deep", MaxDepth), "Split the expression, or exclude its folder.")
}

func checkDepth(name string, content []byte, lex func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)) hcl.Diagnostics {
	// Most files have too few such characters to need the lexer.
	marks := 0
	for _, c := range content {
		switch c {
		case '[':
			marks += 2
		case '(', '{', '!', '-', '?', '+', '*', '/', '%', '<', '>', '&', '|':
			marks++
		}
	}
	if marks+bytes.Count(content, []byte("==")) <= MaxDepth {
		return nil
	}
	// Tokens take a hundred times the room of their text, so look at the start first.
	if head := 1 << 16; len(content) > 8*head {
		if diags := checkDepth(name, content[:head], lex); diags != nil {
			return diags
		}
	}
	type level struct {
		closer hclsyntax.TokenType
		base   int // the depth just inside the bracket
	}
	open, depth := []level{{hclsyntax.TokenNil, 0}}, 0
	push := func(closer hclsyntax.TokenType) {
		depth++
		open = append(open, level{closer, depth})
	}
	tokens, _ := lex(content, name, hcl.InitialPos) // The parser reports these faults.
	for _, token := range tokens {
		switch top := open[len(open)-1]; token.Type {
		case top.closer:
			open, depth = open[:len(open)-1], top.base-1
		case hclsyntax.TokenEqual, hclsyntax.TokenComma:
			depth = top.base
		case hclsyntax.TokenOParen:
			push(hclsyntax.TokenCParen)
		case hclsyntax.TokenOBrace:
			push(hclsyntax.TokenCBrace)
		case hclsyntax.TokenTemplateInterp:
			push(hclsyntax.TokenTemplateSeqEnd)
		case hclsyntax.TokenOBrack: // a[b][c] and %{if}%{if} nest although each is closed.
			depth++
			push(hclsyntax.TokenCBrack)
		case hclsyntax.TokenTemplateControl:
			depth++
			push(hclsyntax.TokenTemplateSeqEnd)
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenPlus, hclsyntax.TokenStar,
			hclsyntax.TokenSlash, hclsyntax.TokenPercent, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
			hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			depth++
		}
		if depth > MaxDepth {
			return tooDeep(name, token.Range.Start.Line)
		}
	}
	return nil
}

func checkJSON(name string, content []byte) hcl.Diagnostics {
	var open []byte // the closers that are due
	line, quote := 1, -1
	for i := 0; i < len(content); i++ {
		switch c := content[i]; {
		case c == '\n':
			line++
			quote = -1
		case quote >= 0 && c == '\\':
			i++
		case quote >= 0 && c == '"':
			// A string is a template, which is parsed when its references are listed.
			if text := content[quote : i+1]; len(text) > MaxDepth/2 && checkDepth(name, []byte(unquote(text)), hclsyntax.LexTemplate) != nil {
				return tooDeep(name, line)
			}
			quote = -1
		case quote >= 0:
		case c == '"':
			quote = i
		case c == '[':
			open = append(open, ']')
		case c == '{':
			open = append(open, '}')
		case len(open) > 0 && c == open[len(open)-1]:
			open = open[:len(open)-1]
		}
		if len(open) > MaxDepth {
			return tooDeep(name, line)
		}
	}
	return nil
}

// unquote gives nothing for an invalid string, which the parser then refuses.
func unquote(quoted []byte) (text string) {
	_ = stdjson.Unmarshal(quoted, &text)
	return text
}
