package scan_test

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/scan"
)

const modules = `
-- db/main.tf --
terraform {
  required_version = ">= 1.3"
  required_providers {
    cloud = { source = "acme/cloud", version = ">= 4.0" }
  }
}
module "net" { source = "../net" }
-- db/db.tftest.hcl --
run "a" {
  module { source = "../dns" }
}
-- db/templates/init.sh --
-- db/policy.json -> ../policies/db.json --
-- db/CHANGELOG.md --
-- db/history.tf --
-- policies/db.json --
-- net/main.tf --
terraform {
  required_providers {
    other = { source = "Acme/Cloud", version = "< 5.0" }
  }
}
resource "random_pet" "a" {}
module "tags" {
  source  = "acme/tags/null"
  version = "1.0.0"
}
-- dns/a_override.tf --
-- dns/main.tf --
-- dns/main.tofu --
-- dns/z.tf.json --
{}
-- broken/main.tf --
module "a" { source = "../../outside" }
-- unparsable/main.tf --
{
-- docs/README.md --
`

func mustRead(t *testing.T, files fs.FS, dir string) *scan.Needs {
	t.Helper()
	needs, err := scan.Package(t.Context(), files, dir, source.Terraform)
	if err != nil {
		t.Fatal(err)
	}
	return needs
}

func TestPackage(t *testing.T) {
	files := &lazy{MapFS: tree(modules)}
	needs := mustRead(t, files, "db")
	got := render(&scan.Result{Modules: []scan.Module{{Dir: "db", Calls: needs.Calls, Providers: needs.Providers, Core: needs.Core, Types: needs.Types}}})
	want := `module 0 db [random_pet]
  call tags net/main.tf:7 acme/tags/null "1.0.0"
  provider acme/cloud ">= 4.0" "< 5.0"
  provider hashicorp/random
  core ">= 1.3"
`
	if got != want || needs.Missing || needs.Broken != "" {
		t.Errorf("%+v\n%s", needs, got)
	}
	if want := []string{"db/history.tf", "db/main.tf", "net/main.tf"}; !slices.Equal(files.opened, want) || files.unprepared != nil {
		t.Errorf("read %v, and %v one by one", files.opened, files.unprepared)
	}
	for _, dir := range []string{"docs", "nowhere", "../db", "db/main.tf"} {
		if !mustRead(t, files, dir).Missing {
			t.Errorf("%s is no module", dir)
		}
	}
	if broken := mustRead(t, files, "broken").Broken; !strings.Contains(broken, "outside the tree") {
		t.Error(broken)
	}
}

func TestDigestCoversWhatTheModuleReaches(t *testing.T) {
	before := tree(modules)
	for name, matters := range map[string]bool{
		"db/history.tf": true, "db/templates/init.sh": true, "db/new.txt": true, "net/main.tf": true, "policies/db.json": true,
		"db/CHANGELOG.md": false, "dns/main.tf": false, "README.md": false,
	} {
		after := maps.Clone(before)
		after[name] = &fstest.MapFile{Data: []byte("# changed\n")}
		for _, pair := range [][2]fs.FS{{before, after}, {&lazy{MapFS: before}, &lazy{MapFS: after}}} {
			if changed := mustRead(t, pair[0], "db").Digest != mustRead(t, pair[1], "db").Digest; changed != matters {
				t.Errorf("%s in a %T: changed is %v", name, pair[0], changed)
			}
		}
	}
}

func TestParseFolder(t *testing.T) {
	for tool, want := range map[source.Tool]string{
		source.Terraform: "dns/main.tf dns/z.tf.json dns/a_override.tf",
		source.OpenTofu:  "dns/main.tofu dns/z.tf.json dns/a_override.tf",
	} {
		files, err := scan.ParseFolder(t.Context(), tree(modules), "dns", tool)
		var names []string
		for _, f := range files {
			names = append(names, f.Path)
		}
		if err != nil || strings.Join(names, " ") != want || !files[2].Override || files[1].Override {
			t.Errorf("%s: %v, %v", tool, names, err)
		}
	}
	if _, err := scan.ParseFolder(t.Context(), tree(modules), "docs", source.Terraform); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	if _, err := scan.ParseFolder(t.Context(), tree(modules), "unparsable", source.Terraform); err == nil || !strings.HasPrefix(err.Error(), "unparsable/main.tf:1: ") {
		t.Error(err)
	}
}
