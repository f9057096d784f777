package scmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// object is a JSON object. In a GraphQL result its values may be objects, lists
// of them, plain values, errors, or resolvers that give any of these.
type object map[string]any

type resolver func(args object) any

func (o object) text(key string) string { s, _ := o[key].(string); return s }
func (o object) flag(key string) bool   { b, _ := o[key].(bool); return b }
func (o object) number(key string) int  { n, _ := o[key].(float64); return int(n) }
func (o object) list(key string) []any  { l, _ := o[key].([]any); return l }

func (o object) child(key string) object {
	m, _ := o[key].(map[string]any)
	return m
}

func (o object) texts(key string) (texts []string) {
	for _, v := range o.list(key) {
		texts = append(texts, fmt.Sprint(v))
	}
	return texts
}

// graphError nulls a field and is listed beside the data.
type graphError struct {
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
	Path    []any  `json:"path,omitempty"`
}

type field struct {
	alias, name string
	args        object
	fields      []field
}

var graphToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\$?\w+|[^\s,]`)

// graphParser reads one operation, without fragments or directives.
type graphParser struct {
	tokens    []string
	variables object
}

func (p *graphParser) next() (token string) {
	if len(p.tokens) > 0 {
		token, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return token
}

func (p *graphParser) accept(token string) bool {
	ok := len(p.tokens) > 0 && p.tokens[0] == token
	if ok {
		p.next()
	}
	return ok
}

func (p *graphParser) until(end string) bool { return len(p.tokens) > 0 && !p.accept(end) }

func (p *graphParser) fields() (fields []field) {
	for p.until("}") {
		f := field{name: p.next()}
		if p.accept(":") {
			f.alias, f.name = f.name, p.next()
		}
		if p.accept("(") {
			f.args = p.pairs(")")
		}
		if p.accept("{") {
			f.fields = p.fields()
		}
		fields = append(fields, f)
	}
	return fields
}

func (p *graphParser) pairs(end string) map[string]any {
	pairs := map[string]any{}
	for p.until(end) {
		name := p.next()
		p.accept(":")
		pairs[name] = p.value()
	}
	return pairs
}

func (p *graphParser) value() (value any) {
	switch token := p.next(); {
	case token == "{":
		return p.pairs("}")
	case token == "[":
		var list []any
		for p.until("]") {
			list = append(list, p.value())
		}
		return list
	case strings.HasPrefix(token, "$"):
		return p.variables[token[1:]]
	case json.Unmarshal([]byte(token), &value) != nil:
		return token // an enum
	}
	return value
}

// runGraphQL answers a request's body from root. An unknown field fails the test.
func runGraphQL(t T, request, root object) object {
	_, selection, _ := strings.Cut(request.text("query"), "{")
	parser := graphParser{graphToken.FindAllString(selection, -1), request.child("variables")}
	var (
		problems []graphError
		project  func(value any, f field, path []any) any
	)
	project = func(value any, f field, path []any) any {
		switch value := value.(type) {
		case resolver:
			return project(value(f.args), f, path)
		case graphError:
			value.Path = append([]any(nil), path...)
			problems = append(problems, value)
			return nil
		case []object:
			list := make([]any, len(value))
			for i, item := range value {
				list[i] = project(item, f, append(path, i))
			}
			return list
		case object:
			result := object{}
			for _, inner := range f.fields {
				child, known := value[inner.name]
				if !known {
					t.Errorf("scmtest: the fake has no GraphQL field %s in %v", inner.name, path)
				}
				key := cmp.Or(inner.alias, inner.name)
				result[key] = project(child, inner, append(path, key))
			}
			return result
		}
		return value
	}
	answer := object{"data": project(root, field{fields: parser.fields()}, nil)}
	if problems != nil {
		answer["errors"] = problems
	}
	return answer
}

// connection returns the page of items that first and after ask for.
func connection[Item any](args object, items []Item, node func(Item) object) any {
	first := args.number("first")
	if first < 1 || first > 100 {
		return graphError{Type: "EXCESSIVE_PAGINATION", Message: "first must be between 1 and 100"}
	}
	start, _ := strconv.Atoi(args.text("after"))
	end := min(start+first, len(items))
	nodes := []object{}
	for _, item := range items[min(start, end):end] {
		nodes = append(nodes, node(item))
	}
	return object{"totalCount": len(items), "nodes": nodes, "pageInfo": object{"hasNextPage": end < len(items), "endCursor": strconv.Itoa(end)}}
}
