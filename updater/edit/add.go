package edit

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfbump/tfbump/updater/scan/syntax"
)

const versionKey = "version"

var errMoved = errors.New("the file no longer has a block without a version there; plan again")

// An adder puts a version after the source of a block or object that has none,
// so that a file which "terraform fmt" accepted stays so.
type adder struct {
	content []byte
	bodies  map[int]body // by the offset of their "{"
}

type body struct {
	object      bool
	open, close hcl.Pos // of the braces
	items       []item  // in the file's order
}

type item struct {
	name       string
	key, value hcl.Range
}

// add completes s, which has the new value and the offset of the "{".
func (a *adder) add(s splice) ([]splice, error) {
	if s.change.Site.Syntax == JSON {
		return a.addJSON(s)
	}
	if a.bodies == nil {
		a.index(s.change.Site.File)
	}
	b, ok := a.bodies[s.start]
	if !ok || slices.ContainsFunc(b.items, func(it item) bool { return it.name == versionKey }) {
		return nil, errMoved
	}
	s.after = `"`
	if len(b.items) == 0 {
		return []splice{a.addToEmpty(s, b)}, nil
	}
	at := max(0, slices.IndexFunc(b.items, func(it item) bool { return it.name == "source" }))
	anchor := b.items[at]
	s.start, s.end = anchor.value.End.Byte, anchor.value.End.Byte
	alone := anchor.key.Start.Line != b.open.Line && anchor.value.End.Line != b.close.Line &&
		(at+1 == len(b.items) || b.items[at+1].key.Start.Line != anchor.value.End.Line)
	switch {
	case alone:
		return a.addLine(s, b, at), nil
	case b.object:
		s.before = `, version = "`
		return []splice{s}, nil
	}
	// A block on one line may hold only one argument, so it is opened up.
	indent := a.newline() + a.indent(b.open.Byte)
	inner := indent + indentStep(indent)
	s.end += len(a.content[s.end:]) - len(bytes.TrimLeft(a.content[s.end:], " \t"))
	s.before, s.after = inner+`version = "`, `"`+indent
	start := len(bytes.TrimRight(a.content[:anchor.key.Start.Byte], " \t"))
	return append(a.align(b.items), splice{start: start, end: anchor.key.Start.Byte, before: inner}, s), nil
}

func (a *adder) addToEmpty(s splice, b body) splice {
	s.start, s.end = b.open.Byte+1, b.open.Byte+1
	if b.open.Line == b.close.Line {
		s.before = ` version = "`
		if s.start == b.close.Byte {
			s.after += " "
		}
		return s
	}
	s.start = bytes.LastIndexByte(a.content[:b.close.Byte], '\n') + 1
	indent := a.indent(b.open.Byte)
	s.end, s.before, s.after = s.start, indent+indentStep(indent)+`version = "`, `"`+a.newline()
	return s
}

// addLine puts the version on a line of its own after b.items[at].
func (a *adder) addLine(s splice, b body, at int) []splice {
	anchor := b.items[at]
	rest := a.content[s.start:]
	rest = bytes.TrimRight(rest[:bytes.IndexByte(rest, '\n')], "\r")
	if bytes.HasPrefix(bytes.TrimSpace(rest), []byte(",")) {
		s.after += ","
	}
	// The line's comment stays with the source, unless it runs on to other lines.
	if bytes.Count(rest, []byte("/*")) <= bytes.Count(rest, []byte("*/")) || bytes.Contains(rest, []byte("#")) {
		s.start += len(rest)
		s.end = s.start
	}
	// "terraform fmt" lines up the "=" of neighbouring one-line items.
	joined := func(upper, lower item) bool {
		return lower.key.Start.Line == upper.value.End.Line+1 && a.oneLine(upper) && a.oneLine(lower)
	}
	first, last := at, at
	for first > 0 && joined(b.items[first-1], b.items[first]) {
		first--
	}
	for last+1 < len(b.items) && joined(b.items[last], b.items[last+1]) {
		last++
	}
	sign, width := a.sign(anchor)
	pad := strings.Repeat(" ", max(1, width-len(versionKey)))
	s.before = a.newline() + a.indent(anchor.key.Start.Byte) + versionKey + pad + string(a.content[sign]) + ` "`
	return append(a.align(b.items[first:last+1]), s)
}

func (a *adder) oneLine(it item) bool {
	return it.key.Start.Line == it.value.End.Line || bytes.HasPrefix(a.content[it.value.Start.Byte:], []byte("<<"))
}

// sign finds an item's "=" or ":", and its distance from the start of the key.
func (a *adder) sign(it item) (offset, width int) {
	offset = it.key.End.Byte + bytes.IndexAny(a.content[it.key.End.Byte:], "=:")
	return offset, offset - it.key.Start.Byte
}

// align makes room for the new key among items that are lined up.
func (a *adder) align(items []item) []splice {
	var pads []splice
	_, common := a.sign(items[0])
	for _, it := range items {
		sign, width := a.sign(it)
		if width != common || width > len(versionKey) || a.content[sign-1] != ' ' {
			return nil
		}
		pads = append(pads, splice{start: sign, end: sign, before: strings.Repeat(" ", len(versionKey)+1-width)})
	}
	return pads
}

func (a *adder) index(name string) {
	a.bodies = map[int]body{}
	file, diags := syntax.Parse(name, a.content, false)
	if diags.HasErrors() {
		return
	}
	_ = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Block:
			b := body{open: node.OpenBraceRange.Start, close: node.CloseBraceRange.Start}
			for name, attr := range node.Body.Attributes {
				b.items = append(b.items, item{name, attr.NameRange, attr.Expr.Range()})
			}
			slices.SortFunc(b.items, func(x, y item) int { return x.key.Start.Byte - y.key.Start.Byte })
			a.bodies[b.open.Byte] = b
		case *hclsyntax.ObjectConsExpr:
			b := body{object: true, open: node.OpenRange.Start, close: node.SrcRange.End}
			b.close.Byte--
			for _, pair := range node.Items {
				key := pair.KeyExpr.Range()
				b.items = append(b.items, item{strings.Trim(string(key.SliceBytes(a.content)), `"`), key, pair.ValueExpr.Range()})
			}
			a.bodies[b.open.Byte] = b
		}
		return nil
	})
}

func (a *adder) addJSON(s splice) ([]splice, error) {
	open := s.start
	decoder := json.NewDecoder(bytes.NewReader(a.content[open:]))
	_, _ = decoder.Token() // Site.Read has seen the "{".
	s.start, s.before, s.after = open+1, `"version": "`, `"`
	for decoder.More() {
		key, err := decoder.Token()
		keyEnd := open + int(decoder.InputOffset())
		var value json.RawMessage
		if err != nil || key == versionKey || decoder.Decode(&value) != nil {
			return nil, errMoved
		}
		if key != "source" && s.start != open+1 {
			continue
		}
		s.start = open + int(decoder.InputOffset())
		colon := string(a.content[keyEnd : s.start-len(value)])
		gap := colon[strings.IndexByte(colon, ':')+1:]
		if bytes.ContainsRune(a.content[open:keyEnd], '\n') {
			gap = a.newline() + a.indent(keyEnd)
		}
		s.before = "," + gap + `"version"` + colon + `"`
	}
	s.end = s.start
	return []splice{s}, nil
}

func (a *adder) newline() string {
	if end := bytes.IndexByte(a.content, '\n'); end > 0 && a.content[end-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// indent is the white space that begins the line of an offset.
func (a *adder) indent(offset int) string {
	line := a.content[bytes.LastIndexByte(a.content[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

func indentStep(indent string) string {
	if strings.HasSuffix(indent, "\t") {
		return "\t"
	}
	return "  "
}
