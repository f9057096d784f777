package moddiff

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"

	"github.com/tfbump/tfbump/updater/scan"
	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// checkCost refuses a file that is not safe to hand to tfconfig.
func checkCost(file scan.File) hcl.Diagnostics {
	if body, ok := file.Body.(*hclsyntax.Body); ok {
		diags := checkBlocks(body.Blocks)
		slices.SortFunc(diags, func(a, b *hcl.Diagnostic) int { return a.Subject.Start.Line - b.Subject.Start.Line })
		return diags
	}
	whole, _ := json.ParseExpression(file.Bytes, file.Path) // It has parsed once.
	return syntax.CheckCost(whole)
}

// checkBlocks checks the attributes that tfconfig evaluates.
func checkBlocks(blocks hclsyntax.Blocks) (diags hcl.Diagnostics) {
	evaluated := map[string][]string{
		"variable": {"type", "default", "description", "deprecated", "sensitive"}, "output": {"type", "description", "deprecated", "sensitive"},
		"module": {"source", "version"}, "provider": {"version", "alias"}, "resource": {"provider"}, "data": {"provider"},
	}
	for _, block := range blocks {
		for name, attribute := range block.Body.Attributes {
			if block.Type == "terraform" || block.Type == "required_providers" || slices.Contains(evaluated[block.Type], name) {
				diags = append(diags, syntax.CheckCost(attribute.Expr)...)
			}
		}
		if block.Type == "terraform" {
			diags = append(diags, checkBlocks(block.Body.Blocks)...)
		}
	}
	return diags
}
