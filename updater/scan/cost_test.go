package scan_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tfbump/tfbump/updater/scan"
)

func TestAVastExpressionIsNeverEvaluated(t *testing.T) {
	const list = "[1, 2, 3, 4, 5, 6, 7, 8]"
	for _, vast := range []string{
		strings.Repeat("[for a in "+list+" : ", 12) + "1" + strings.Repeat("]", 12),
		`"` + strings.Repeat("%{for a in "+list+"}", 12) + "1" + strings.Repeat("%{endfor}", 12) + `"`,
		`"v${1e99999999}"`,
	} {
		for _, test := range []struct{ name, content, broken string }{
			{".terraform.lock.hcl", `provider "a.test/b/c" { version = %s }`, "needs a version"},
			{"main.tf", "terraform {\n required_providers {\n a = { version = { a = \"1.0.0\", b = %s }.a }\n }\n}", "must be a string"},
			{"main.tf", "terraform { required_version = %s }", ""},
			{"main.tf", "module \"a\" { source = var.a }\nvariable \"a\" { default = %s }", ""},
			{"terragrunt.hcl", "terraform { source = local.a }\nlocals { a = %s }", ""},
		} {
			files := fstest.MapFS{test.name: {Data: fmt.Appendf(nil, test.content, vast)}, "other.tf": {}}
			if result := mustScan(t, files, scan.Options{}); !strings.Contains(result.Roots[0].Broken, test.broken) || len(result.Pins) > 0 {
				t.Errorf("%s with %.20s: %s", test.content, vast, render(result))
			}
		}
	}
}
