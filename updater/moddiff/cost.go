package moddiff

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// maxLoop is the size, in bytes, of the largest constant that may hold a for expression.
const maxLoop = 2 << 10

// costly reports whether a constant could be vast once evaluated: for
// expressions multiply, so a few lines of them can fill all memory.
func costly(expr hclsyntax.Expression) bool {
	loops := 0
	_ = hclsyntax.VisitAll(expr, func(n hclsyntax.Node) hcl.Diagnostics {
		if _, ok := n.(*hclsyntax.ForExpr); ok {
			loops++
		}
		return nil
	})
	return loops > 1 || loops == 1 && expr.Range().End.Byte-expr.Range().Start.Byte > maxLoop
}

// firstCostly returns the first line of a costly attribute that tfconfig would
// evaluate, or 0. It takes the strings of JSON files as they are.
func firstCostly(body hcl.Body) (line int) {
	evaluated := map[string][]string{
		"variable": {"type", "default", "description", "deprecated", "sensitive"}, "output": {"type", "description", "deprecated", "sensitive"},
		"module": {"source", "version"}, "provider": {"version", "alias"}, "resource": {"provider"}, "data": {"provider"},
	}
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return 0
	}
	for _, block := range native.Blocks {
		for name, attribute := range block.Body.Attributes {
			wanted := block.Type == "terraform" || block.Type == "required_providers" || slices.Contains(evaluated[block.Type], name)
			if at := attribute.SrcRange.Start.Line; wanted && costly(attribute.Expr) && (line == 0 || at < line) {
				line = at
			}
		}
		if line == 0 && block.Type == "terraform" {
			line = firstCostly(block.Body)
		}
	}
	return line
}
