package syntax

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// The limits of a constant that HCL itself evaluates.
const (
	maxLoop     = 2 << 10 // bytes of one that holds a for expression
	maxExponent = 1024    // of a number, in bits, as a float64 has it
)

// CheckCost refuses an expression that is not safe to evaluate without a context.
// Loops multiply, and 1e500000000 is half a gigabyte as text, so a line can fill all memory.
func CheckCost(expr hcl.Expression) hcl.Diagnostics {
	span := expr.Range()
	native, ok := expr.(hclsyntax.Expression)
	if !ok {
		return checkJSONCost(expr)
	}
	loops, vast := 0, false
	_ = hclsyntax.VisitAll(native, func(n hclsyntax.Node) hcl.Diagnostics {
		switch n := n.(type) {
		case *hclsyntax.ForExpr: // A template's loop is one too.
			loops++
		case *hclsyntax.LiteralValueExpr:
			vast = vast || isVast(n.Val)
		case *hclsyntax.RelativeTraversalExpr:
			vast = vast || slices.ContainsFunc(n.Traversal, func(step hcl.Traverser) bool {
				index, ok := step.(hcl.TraverseIndex)
				return ok && isVast(index.Key)
			})
		}
		return nil
	})
	switch {
	case vast:
		return tooVast(span)
	case loops > 1 || loops == 1 && span.End.Byte-span.Start.Byte > maxLoop:
		return fault(span.Filename, span.Start.Line, fmt.Sprintf("A constant may hold only one for expression, in at most %d bytes", maxLoop), "Write its value out.")
	}
	return nil
}

// checkJSONCost looks only for numbers: with no context, strings are taken as they are.
func checkJSONCost(expr hcl.Expression) hcl.Diagnostics {
	items, notList := hcl.ExprList(expr)
	pairs, notMap := hcl.ExprMap(expr)
	if notList.HasErrors() && notMap.HasErrors() {
		if value, _ := expr.Value(nil); isVast(value) {
			return tooVast(expr.Range())
		}
	}
	for _, pair := range pairs {
		items = append(items, pair.Value)
	}
	for _, item := range items {
		if diags := checkJSONCost(item); diags != nil {
			return diags
		}
	}
	return nil
}

func isVast(value cty.Value) bool {
	if value.Type() != cty.Number || value.IsNull() || !value.IsKnown() {
		return false
	}
	exponent := value.AsBigFloat().MantExp(nil)
	return max(exponent, -exponent) > maxExponent
}

func tooVast(span hcl.Range) hcl.Diagnostics {
	return fault(span.Filename, span.Start.Line, "A number has an exponent past 308", "Write a smaller one.")
}
