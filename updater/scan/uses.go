package scan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"

	"github.com/tfbump/tfbump/registryclient/source"
)

// A reference is a use of a name, with the keys that follow it.
type reference struct {
	at    place
	steps []string
}

// references lists those in a file whose text has one of the words.
func (f *file) references(words ...string) []reference {
	if f.parsed == nil || !slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(f.content, []byte(word)) }) {
		return nil
	}
	var found []reference
	body, native := f.parsed.Body.(*hclsyntax.Body)
	if !native {
		// A JSON body does not show its values without a schema for each.
		whole, _ := json.ParseExpression(f.parsed.Bytes, f.path)
		for _, traversal := range whole.Variables() {
			found = append(found, reference{place{f, traversal.SourceRange().Start}, stepsOf(traversal)})
		}
		return found
	}
	visit := func(node hclsyntax.Node) hcl.Diagnostics {
		if steps := pathOf(node); len(steps) > 1 {
			found = append(found, reference{place{f, node.Range().Start}, steps})
		}
		return nil
	}
	_ = hclsyntax.VisitAll(body.Attributes, visit)
	for _, block := range body.Blocks {
		// A variable's validation reads the variable, but makes no use of it.
		if block.Type != "variable" {
			_ = hclsyntax.VisitAll(block, visit)
		}
	}
	// Attributes are visited in no order.
	slices.SortStableFunc(found, func(a, b reference) int { return a.at.pos.Byte - b.at.pos.Byte })
	return found
}

// pathOf gives the steps of a chain of names and keys; what is computed is empty.
func pathOf(node hclsyntax.Node) []string {
	switch node := node.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return stepsOf(node.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return append(pathOf(node.Source), stepsOf(node.Traversal)...)
	case *hclsyntax.IndexExpr:
		return append(pathOf(node.Collection), "")
	case *hclsyntax.SplatExpr:
		return append(pathOf(node.Source), pathOf(node.Each)...)
	case *hclsyntax.AnonSymbolExpr, *hclsyntax.FunctionCallExpr:
		return []string{""}
	}
	return nil
}

// uses holds references by the definition that they name.
type uses map[usedName][]reference

type usedName struct{ owner, kind, name string }

// anyOwner stands for a file that a reference reaches through another's locals.
const anyOwner = ""

func (u uses) add(owner string, r reference) {
	key := usedName{owner, r.steps[0], r.steps[1]}
	u[key] = append(u[key], r)
}

// refuseShared refuses each pin in a local or default that something other than
// its own dependency reads, since changing it would change that too.
func (u uses) refuseShared(all ...*findings) {
	type reading struct {
		at  offset
		dep source.Dep
	}
	explained := map[reading]bool{}
	for _, f := range all {
		for _, pin := range f.pins {
			for _, h := range pin.via {
				explained[reading{h.at, pin.Addr.Dep()}] = true
			}
		}
	}
	refusal := func(pin *candidate) string {
		dep := pin.Addr.Dep()
		for _, h := range pin.via {
			for _, owner := range []string{h.owner, anyOwner} {
				for _, r := range u[usedName{owner, h.target[0], h.target[1]}] {
					if overlap(r.steps, h.target) && !explained[reading{offset{r.at.file.path, r.at.pos.Byte}, dep}] {
						return fmt.Sprintf("%s sets the version of %s, but %s:%d uses it too; give the version a name of its own",
							strings.Join(h.target, "."), pin.Label, r.at.file.path, r.at.pos.Line)
					}
				}
			}
		}
		return ""
	}
	// Every unit of a Terragrunt tree may reach one pin by the same way.
	known := map[string]string{}
	for _, f := range all {
		for i := range f.pins {
			if pin := &f.pins[i]; len(pin.via) > 0 {
				key := fmt.Sprint(pin.via, pin.Addr)
				if _, ok := known[key]; !ok {
					known[key] = refusal(pin)
				}
				pin.refusal = known[key]
			}
		}
	}
}

// overlap reports whether one path may lie within the other.
func overlap(a, b []string) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] && a[i] != "" {
			return false
		}
	}
	return true
}
