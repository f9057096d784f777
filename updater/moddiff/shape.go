package moddiff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// Shape is a type constraint, whatever its layout, comments and order.
type Shape struct {
	Kind string // any, string, number, bool, list, set, tuple, map or object; or the text of an unknown type
	// Parts are an object's attributes, a tuple's elements by index, or under "*" a collection's element.
	Parts    map[string]Shape
	Optional bool
	Default  string // JSON, of an optional attribute
}

func shapeOf(text string) Shape {
	switch text = strings.TrimSpace(text); text {
	case "":
		text = "any"
	case "list", "map":
		text += "(any)"
	}
	// A type in quotes was only a string when its file was checked.
	if syntax.Check("", []byte(text), false) != nil {
		return Shape{Kind: "unreadable"}
	}
	expr, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	if !diags.HasErrors() && syntax.CheckCost(expr) == nil {
		if t, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr); !diags.HasErrors() {
			return shapeOfType(t, defaults)
		}
	}
	return Shape{Kind: strings.Join(strings.Fields(text), " ")}
}

func shapeOfType(t cty.Type, defaults *typeexpr.Defaults) Shape {
	defaults = cmp.Or(defaults, &typeexpr.Defaults{})
	s := Shape{Parts: map[string]Shape{}}
	switch {
	case t.IsObjectType():
		s.Kind = "object"
		for name, attribute := range t.AttributeTypes() {
			part := shapeOfType(attribute, defaults.Children[name])
			if value, ok := defaults.DefaultValues[name]; ok && !value.IsNull() {
				encoded, _ := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON() // Only infinity fails, and is left out.
				part.Default = string(encoded)
			}
			part.Optional = t.AttributeOptional(name)
			s.Parts[name] = part
		}
	case t.IsTupleType():
		s.Kind = "tuple"
		for i, element := range t.TupleElementTypes() {
			s.Parts[fmt.Sprint(i)] = shapeOfType(element, defaults.Children[fmt.Sprint(i)])
		}
	case t.IsCollectionType():
		s.Kind, _, _ = strings.Cut(t.FriendlyName(), " ")
		s.Parts["*"] = shapeOfType(t.ElementType(), defaults.Children[""])
	default:
		s.Kind = typeexpr.TypeString(t)
	}
	return s
}

// String leaves out the attributes of objects, which are compared one by one.
func (s Shape) String() string {
	if element, ok := s.Parts["*"]; ok {
		return s.Kind + "(" + element.String() + ")"
	}
	return s.Kind
}

// class groups the kinds between which Terraform converts values.
func (s Shape) class() string {
	switch s.Kind {
	case "string", "number", "bool":
		return "primitive"
	case "list", "set", "tuple":
		return "sequence"
	case "map", "object":
		return "mapping"
	}
	return ""
}

// widens reports whether a kind takes every value of the old one. A set would drop order and repeats.
func (s Shape) widens(old Shape) bool {
	return s.Kind == "any" || old.class() == "primitive" && s.Kind == "string" || old.Kind == "set" && s.Kind == "list"
}

// compareShapes reports the changes within the variable or attribute at path.
func compareShapes(path string, before, after Shape, report func(Change)) {
	if before.Kind != after.Kind || before.Kind == "tuple" && len(before.Parts) != len(after.Parts) {
		c := Change{Path: path, Action: TypeChanged, From: before.String(), To: after.String(), Bump: Major}
		c.refuses = path == "" && before.class() != "" && after.class() != "" && before.class() != after.class()
		if !after.widens(before) {
			report(c)
			return
		}
		c.Bump = Minor
		if report(c); after.Kind != "list" {
			return
		}
	}
	for _, name := range keys(before.Parts, after.Parts) {
		at := path + "." + name
		if before.Kind != "object" {
			at = path + "[" + name + "]"
		}
		was, had := before.Parts[name]
		now, has := after.Parts[name]
		switch {
		case !has:
			report(Change{Path: at, Action: Removed, Bump: Major})
		case !had && now.Optional:
			report(Change{Path: at, Action: Added, To: now.Default, Bump: Minor})
		case !had:
			report(Change{Path: at, Action: AddedRequired, Bump: Major})
		case was.Optional && !now.Optional:
			report(Change{Path: at, Action: NowRequired, Bump: Major})
		case !was.Optional && now.Optional:
			report(Change{Path: at, Action: NowOptional, To: now.Default, Bump: Minor})
		case was.Default != now.Default:
			report(Change{Path: at, Action: DefaultChanged, From: cmp.Or(was.Default, "null"), To: cmp.Or(now.Default, "null"), Bump: Minor})
		}
		if had && has {
			compareShapes(at, was, now, report)
		}
	}
}

// keys returns the keys of both maps, sorted.
func keys[V any](a, b map[string]V) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}
