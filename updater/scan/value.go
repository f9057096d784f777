package scan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// HCL's own evaluation forgets where text came from, and a few nested loops keep
// it busy for ever. So constants are worked out here, within these limits.
const (
	maxSteps  = 500
	maxLength = 8192
)

// A term is an expression, with what its names mean.
type term struct {
	expr  hcl.Expression
	file  *file
	scope scope // nil where references are not allowed
	// adrift marks part of a JSON string with escapes, whose ranges are not the file's.
	adrift bool
	// within has the block, argument and keys around it, if the file may have a tfbump:ignore.
	within []place
}

func (t term) under(p place) term {
	if t.file.marked {
		t.within = append(slices.Clip(t.within), p)
	}
	return t
}

func (t term) with(expr hcl.Expression) term { t.expr = expr; return t }
func (t term) place() place                  { return place{t.file, t.expr.Range().Start} }

// A scope gives meaning to references and functions.
type scope interface {
	// lookup resolves the start of a reference and returns the steps that are left.
	lookup(steps []string) (def definition, rest []string, ok bool)
	// call gives a function's result, if it is a constant string.
	call(name string, args []string) (string, bool)
}

// A definition is a local value or a variable's default.
type definition struct {
	term
	owner string // the folder or file in which its name is known
	name  []string
}

// A piece is a part of a constant string.
type piece struct {
	text   string
	from   place
	within []place
	site   edit.Site // zero if the text is not written out in one place
	via    []hop
}

// A hop is a reference that was followed on the way to a piece.
type hop struct {
	at     offset
	owner  string
	target []string // the definition's name, then the keys within it
}

type offset struct {
	file string
	byte int
}

type constant []piece

func (c constant) String() string {
	var text strings.Builder
	for _, p := range c {
		text.WriteString(p.text)
	}
	return text.String()
}

// constant works out a string from literals, locals and variables' defaults.
func (t term) constant() (constant, bool) { return new(evaluation).constant(t, nil) }

type evaluation struct{ steps int }

func (e *evaluation) constant(t term, via []hop) (constant, bool) {
	t, via, ok := e.follow(t, via)
	if !ok {
		return nil, false
	}
	span := t.expr.Range()
	site := edit.Site{File: t.file.path, Line: span.Start.Line, Start: span.Start.Byte, End: span.End.Byte, Syntax: t.file.syntax}
	switch expr := t.expr.(type) {
	case *hclsyntax.TemplateExpr:
		var whole constant
		for _, part := range expr.Parts {
			pieces, ok := e.constant(t.with(part), via)
			if whole = append(whole, pieces...); !ok || len(whole.String()) > maxLength {
				return nil, false
			}
		}
		return whole, true
	case *hclsyntax.FunctionCallExpr:
		args, ok := e.arguments(t, expr)
		if !ok {
			return nil, false
		}
		text, ok := t.scope.call(expr.Name, args)
		return constant{{text: text, from: t.place()}}, ok
	case *hclsyntax.LiteralValueExpr:
		if expr.Val.Type() == cty.Number && t.file.syntax == edit.HCL { // In JSON it would be within a string.
			site.Shape = edit.Number
		}
	case hclsyntax.Expression:
		return nil, false
	default: // JSON
		if first := t.file.content[site.Start]; first == '"' {
			site.Start, site.End = site.Start+1, site.End-1
		} else {
			site.Shape = edit.Number
		}
	}
	if site.Shape == edit.Number {
		text, ok := site.Read(t.file.content)
		return constant{{text, t.place(), t.within, site, via}}, ok
	}
	text, ok := stringOf(t.expr)
	if written, plain := site.Read(t.file.content); t.adrift || !plain || written != text {
		site = edit.Site{}
	}
	return constant{{text, t.place(), t.within, site, via}}, ok
}

// stringOf is for a literal, whose evaluation is safe.
func stringOf(literal hcl.Expression) (string, bool) {
	value, diags := literal.Value(nil)
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}

func (e *evaluation) arguments(t term, call *hclsyntax.FunctionCallExpr) ([]string, bool) {
	args := make([]string, len(call.Args))
	for i, arg := range call.Args {
		value, ok := e.constant(t.with(arg), nil)
		if !ok {
			return nil, false
		}
		args[i] = value.String()
	}
	return args, t.scope != nil
}

// follow goes through references and keys to the expression that they name.
func (e *evaluation) follow(t term, via []hop) (term, []hop, bool) {
	var keys []string
	for ; e.steps < maxSteps; e.steps++ {
		at := offset{t.file.path, t.expr.Range().Start.Byte}
		var reference []string
		switch expr := t.expr.(type) {
		case *hclsyntax.ParenthesesExpr:
			t.expr = expr.Expression
		case *hclsyntax.TemplateWrapExpr:
			t.expr = expr.Wrapped
		case *hclsyntax.RelativeTraversalExpr:
			t.expr, keys = expr.Source, append(stepsOf(expr.Traversal), keys...)
		case *hclsyntax.IndexExpr:
			e.steps++
			key, ok := e.constant(t.with(expr.Key), nil)
			if !ok {
				return t, nil, false
			}
			t.expr, keys = expr.Collection, append([]string{key.String()}, keys...)
		case *hclsyntax.ScopeTraversalExpr:
			reference = append(stepsOf(expr.Traversal), keys...)
		default:
			if template, ok := t.template(); ok {
				t = template
				continue
			}
			if len(keys) == 0 {
				e.steps++
				return t, via, true
			}
			if call, ok := expr.(*hclsyntax.FunctionCallExpr); ok {
				// What a function returns is named like a reference: by its name and first argument.
				if len(call.Args) == 0 {
					return t, nil, false
				}
				e.steps++
				arg, ok := e.constant(t.with(call.Args[0]), nil)
				if !ok {
					return t, nil, false
				}
				reference = append([]string{call.Name + "()", arg.String()}, keys...)
				break
			}
			item, ok := t.item(keys[0])
			if !ok {
				return t, nil, false
			}
			t, keys = item, keys[1:]
		}
		if reference == nil {
			continue
		}
		if t.scope == nil {
			break
		}
		def, rest, ok := t.scope.lookup(reference)
		if !ok {
			break
		}
		t, keys = def.term, rest
		via = append(slices.Clip(via), hop{at, def.owner, slices.Concat(def.name, rest)})
	}
	return t, nil, false
}

// item indexes an object once, as a table of versions may serve many calls.
func (t term) item(key string) (term, bool) {
	index := t.file.objects[t.expr]
	if index == nil {
		index = map[string]entry{}
		for _, e := range entriesOf(t) {
			index[e.name] = e
		}
		t.file.objects[t.expr] = index
	}
	e, ok := index[key]
	return t.with(e.expr).under(e.key), ok && key != ""
}

// template parses a JSON string that holds an interpolation.
func (t term) template() (term, bool) {
	span := t.expr.Range()
	if _, native := t.expr.(hclsyntax.Expression); native || t.file.content[span.Start.Byte] != '"' {
		return t, false
	}
	text, _ := stringOf(t.expr)
	if !strings.Contains(text, "${") && !strings.Contains(text, "%{") {
		return t, false
	}
	t.adrift = len(text) != span.End.Byte-span.Start.Byte-2
	span.Start.Byte++
	expr, diags := syntax.Template(t.file.path, text, span.Start)
	if diags.HasErrors() {
		expr = &hclsyntax.AnonSymbolExpr{SrcRange: span} // which is no constant
	}
	return t.with(expr), true
}

// stepsOf gives a reference's names and keys; a key that is no string is empty.
func stepsOf(traversal hcl.Traversal) []string {
	steps := make([]string, len(traversal))
	for i, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			steps[i] = step.Name
		case hcl.TraverseAttr:
			steps[i] = step.Name
		case hcl.TraverseIndex:
			steps[i], _ = stringOf(hcl.StaticExpr(step.Key, step.SrcRange))
		}
	}
	return steps
}

// An entry is an argument of a block or an item of an object.
type entry struct {
	name string // empty if it is not constant
	key  place
	term
}

type entries []entry

// find gives the last of a name, which is the one that counts.
func (all entries) find(name string) (entry, bool) {
	for _, e := range slices.Backward(all) {
		if e.name == name && name != "" {
			return e, true
		}
	}
	return entry{}, false
}

// entriesOf gives an object's items; it is nil for anything else.
func entriesOf(object term) entries {
	pairs, diags := hcl.ExprMap(object.expr)
	if diags.HasErrors() {
		return nil
	}
	all := make(entries, len(pairs))
	for i, pair := range pairs {
		key := term{expr: pair.Key, file: object.file}
		all[i] = entry{hcl.ExprAsKeyword(pair.Key), key.place(), object.with(pair.Value)}
		if wrapped, ok := pair.Key.(*hclsyntax.ObjectConsKeyExpr); ok {
			key.expr = wrapped.Wrapped
		}
		if all[i].name == "" {
			all[i].name, _ = key.literal()
		}
	}
	return all
}

// literal gives a string that is written out, with no reference or interpolation.
func (t term) literal() (string, bool) {
	switch expr := t.expr.(type) {
	case *hclsyntax.TemplateExpr:
		if !expr.IsStringLiteral() {
			return "", false
		}
	case hclsyntax.Expression:
		return "", false
	}
	return stringOf(t.expr)
}

// argumentsOf gives a block's arguments in the file's order, less JSON's comments.
func argumentsOf(block *hcl.Block, f *file, names scope) entries {
	attrs, _ := block.Body.JustAttributes() // It complains of nested blocks, but gives the rest.
	all := make(entries, 0, len(attrs))
	for name, attr := range attrs {
		key, value := place{f, attr.NameRange.Start}, term{expr: attr.Expr, file: f, scope: names}
		if block.Type != "" { // The file's own arguments are in no block.
			value = value.under(place{f, block.DefRange.Start})
		}
		all = append(all, entry{name, key, value.under(key)})
	}
	slices.SortFunc(all, func(a, b entry) int { return a.key.pos.Byte - b.key.pos.Byte })
	return all
}

// braceOf gives the "{" of a block's body.
func braceOf(block *hcl.Block, f *file) place {
	at := block.DefRange.End
	if f.syntax == edit.JSON { // There it is the brace, or the bracket of an array of bodies.
		at = block.DefRange.Start
	}
	return place{f, at}.advance(at.Byte + bytes.IndexByte(f.content[at.Byte:], '{'))
}
