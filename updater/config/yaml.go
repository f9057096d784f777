package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest config, in bytes.
const MaxSize = 256 << 10

const (
	maxDepth  = 32
	maxValues = 10_000 // with aliases written out
)

type shape uint8

const (
	null shape = iota
	scalar
	sequence
	mapping
)

// node is YAML with aliases resolved, and scalars as they were typed: 6.10
// must not become 6.1.
type node struct {
	shape    shape
	key      string // that it, or its list, is the value of
	line     int
	text     string
	children []*node
}

// reader turns one file into nodes.
type reader struct {
	*decoder
	lines   []string
	anchors map[string]*node
	values  int
}

// document reads the file. After a fault it returns an empty one.
func (d *decoder) document(content []byte) *node {
	empty := &node{line: 1}
	if len(content) > MaxSize {
		d.failAt(1, "the file is larger than %d KiB", MaxSize>>10)
		return empty
	}
	content, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content) // It replaces what it cannot read.
	// Text copied from a page brings no-break spaces.
	text := strings.NewReplacer("\r\n", "\n", "\u00a0", " ").Replace(string(content))
	r := &reader{decoder: d, lines: strings.Split(text, "\n"), anchors: map[string]*node{}}
	tokens := lexer.Tokenize(text)
	if !r.withinLimits(tokens) {
		return empty
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		line, message := 1, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok {
			line, message = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		r.syntax(line, message)
		return empty
	}
	top := empty
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if top != empty {
			d.failAt(doc.Body.GetToken().Position.Line, "a second YAML document starts here; remove the --- above it")
		}
		top = r.read(doc.Body, "")
	}
	if len(d.errs) > 0 {
		return empty
	}
	return top
}

// withinLimits looks before the parser does, whose cost grows with the square
// of the depth. It also catches what YAML would read without complaint, but
// not as meant: !x is a tag to it, and >5 an empty block of text.
func (r *reader) withinLimits(tokens token.Tokens) bool {
	var indents []int
	flow, values := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow = max(flow-1, 0)
		case token.CollectEntryType:
			values++
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType, token.AnchorType:
			column := t.Position.Column
			if t.Type == token.MappingValueType && t.Prev != nil {
				column = t.Prev.Position.Column
			}
			if flow == 0 {
				values++
				outer, _ := slices.BinarySearch(indents, column)
				indents = append(indents[:outer], column)
			}
		case token.TagType, token.FoldedType:
			if t.Type == token.TagType || strings.ContainsAny(t.Value, "0123456789") {
				r.syntax(t.Position.Line, "YAML tags are not supported")
				return false
			}
		}
		if flow+len(indents) > maxDepth {
			r.failAt(t.Position.Line, "values are nested more than %d deep", maxDepth)
			return false
		}
		if values > maxValues {
			r.tooMany(t.Position.Line)
			return false
		}
	}
	return true
}

func (r *reader) tooMany(line int) {
	r.failAt(line, "the file has more than %d values, with its aliases written out", maxValues)
}

// unquoted finds a value that starts with one of YAML's own signs, as
// constraints, globs, schedules, handles and templates do.
var unquoted = regexp.MustCompile(`^\s*(?:- +)*(?:(?:\w+: +)?([>!*@%][^#]*|\{\w+\}[^#]+)|[^#]*?[\[{,:] *([>!*@][^#,\]}]*))`)

// syntax puts the usual causes in the user's terms.
func (r *reader) syntax(line int, message string) {
	text := r.lines[min(max(line, 1), len(r.lines))-1]
	switch m := unquoted.FindStringSubmatch(text); {
	case m != nil:
		value := strings.TrimSpace(m[1] + m[2])
		r.failAt(line, "YAML gives a leading %c a meaning of its own; put the value in quotes: %q", value[0], value)
	case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
		r.failAt(line, "the line is indented with a tab; YAML needs spaces")
	case strings.HasPrefix(text, "```"):
		r.failAt(line, "this is a Markdown fence, copied with the YAML; remove it")
	case strings.Contains(text, `"`) && strings.Contains(text, `\`):
		r.failAt(line, "a backslash has a meaning of its own in double quotes; write / instead, or use single quotes")
	case strings.Contains(message, "already defined"):
		r.failAt(line, "%s; keep one of them", message)
	default:
		r.failAt(line, "this is not valid YAML (%s); check the indentation, and put a value that holds \": \" or a bracket in quotes", message)
	}
}

func (r *reader) read(from ast.Node, key string) *node {
	n := &node{key: key, line: from.GetToken().Position.Line}
	if !r.count(n.line) {
		return n
	}
	switch from := from.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = r.read(from.Value, key)
		r.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if target := r.anchors[name]; target != nil {
			return r.copy(target, key, n.line)
		}
		r.syntax(n.line, "no anchor is named "+name)
	case *ast.SequenceNode:
		n.shape = sequence
		for _, item := range from.Values {
			n.children = append(n.children, r.read(item, key))
		}
	case *ast.MappingNode:
		r.entries(n, from.Values)
	case *ast.MappingValueNode:
		r.entries(n, []*ast.MappingValueNode{from})
	case *ast.LiteralNode:
		n.shape, n.text = scalar, from.Value.Value
	default:
		n.shape, n.text = scalar, from.GetToken().Value
	}
	return n
}

func (r *reader) entries(n *node, entries []*ast.MappingValueNode) {
	n.shape = mapping
	var merged []*node
	for _, entry := range entries {
		key := entry.Key.GetToken()
		value := r.read(entry.Value, key.Value)
		value.line = key.Position.Line
		switch {
		case !entry.Key.IsMergeKey():
			n.children = append(n.children, value)
		case value.shape == sequence:
			merged = append(merged, value.children...)
		default:
			merged = append(merged, value)
		}
	}
	for _, from := range merged {
		if from.shape != mapping {
			r.failAt(from.line, "<< takes the alias of a set of keys")
		}
		for _, value := range from.children {
			if n.child(value.key) == nil {
				n.children = append(n.children, value)
			}
		}
	}
}

// copy writes an alias out, so that it counts for all that it stands for.
func (r *reader) copy(from *node, key string, line int) *node {
	n := &node{shape: from.shape, key: key, line: from.line, text: from.text}
	for _, child := range from.children {
		if !r.count(line) {
			break
		}
		childKey := key
		if from.shape == mapping {
			childKey = child.key
		}
		n.children = append(n.children, r.copy(child, childKey, line))
	}
	return n
}

func (r *reader) count(line int) bool {
	if r.values++; r.values == maxValues+1 {
		r.tooMany(line)
	}
	return r.values <= maxValues
}

func (n *node) child(key string) *node {
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.key == key }); i >= 0 {
		return n.children[i]
	}
	return nil
}
