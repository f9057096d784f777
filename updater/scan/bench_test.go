package scan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/updater/scan"
)

func BenchmarkTree(b *testing.B) {
	root := map[string]string{
		"versions.tf": "terraform {\n  required_version = \"~> 1.9\"\n  required_providers {\n    cloud = {\n      source  = \"acme/cloud\"\n      version = \"4.2.0\"\n    }\n  }\n}\n",
		"main.tf": "module \"net\" {\n  source  = \"acme/net/aws\"\n  version = \"1.2.0\"\n  name    = var.name\n}\n" +
			"module \"db\" {\n  source = \"github.com/acme/mods//db?ref=v1.2.0\"\n  net    = module.net.id\n}\nmodule \"tags\" {\n  source = \"../../modules/tags\"\n}\n",
		"things.tf":           strings.Repeat("resource \"cloud_thing\" \"a\" {\n  name = \"${var.name}-thing\"\n  net  = module.net.id\n  tags = { team = \"platform\", size = 3 }\n}\n", 10),
		"variables.tf":        strings.Repeat("variable \"name\" {\n  description = \"What to call the things of this root.\"\n  type        = string\n}\n", 5),
		"outputs.tf":          "output \"id\" {\n  value = module.db.id\n}\n",
		".terraform.lock.hcl": "provider \"registry.terraform.io/acme/cloud\" {\n  version = \"4.2.0\"\n  hashes = [\n" + strings.Repeat("    \"zh:"+strings.Repeat("0a", 32)+"\",\n", 14) + "  ]\n}\n",
	}
	for _, roots := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(roots, " roots"), func(b *testing.B) {
			dir := b.TempDir()
			write(b, filepath.Join(dir, "modules/tags/main.tf"), root["versions.tf"])
			for i := range roots {
				for name, content := range root {
					write(b, filepath.Join(dir, "envs", fmt.Sprint(i), name), content)
				}
			}
			for b.Loop() {
				if result := mustScan(b, os.DirFS(dir), scan.Options{}); len(result.Roots) != roots {
					b.Fatal(len(result.Roots))
				}
			}
		})
	}
}

func write(t testing.TB, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}
