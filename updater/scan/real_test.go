package scan_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
	"github.com/tfbump/tfbump/updater/lock"
	"github.com/tfbump/tfbump/updater/scan"
)

// run runs a real program in a copy of files, against upstreams, and returns the copy.
func run(t *testing.T, upstreams *registrytest.Server, files fstest.MapFS, command ...string) string {
	t.Helper()
	program, dir := realprog.Need(t, command[0]), t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, command[1:]...)
	cmd.Dir, cmd.Env = dir, upstreams.Environ()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
	return dir
}

// tools gives each program, with a file that only it accepts.
func tools(terraform, tofu string) map[string]string {
	return map[string]string{"terraform": terraform, "tofu": tofu}
}

func TestInitLocksTheProvidersThatTheScanFinds(t *testing.T) {
	const common = `
-- main.tf --
terraform {
  required_providers {
    declared = { source = "acme/first" }
    replaced = { source = "acme/gone" }
    empty    = {}
  }
}
provider "configured" {}
resource "declared_thing" "a" {}
resource "unused_thing" "a" { provider = chosen }
resource "overridden_thing" "a" {}
resource "terraform_data" "a" {}
data "terraform_remote_state" "a" {}
data "read_thing" "a" {}
ephemeral "brief_thing" "a" {}
check "a" {
  data "checked_thing" "a" {}
  assert {
    condition     = data.checked_thing.a.ok
    error_message = "No."
  }
}
import {
  to = imported_thing.a
  id = "a"
}
import {
  to = module.child.declared_thing.a
  id = "a"
}
removed {
  from = removed_thing.a
  lifecycle { destroy = false }
}
module "child" { source = "./child" }
-- override.tf --
terraform {
  required_providers {
    replaced = { version = "1.0.0" }
  }
}
resource "overridden_thing" "a" { provider = chosen }
-- extra.tf.json --
{"resource": {"json_thing": {"a": {}}}}
-- child/main.tf --
resource "declared_thing" "a" {}
-- child/child.tftest.hcl --
run "a" {
  module { source = "../uncalled" }
}
-- tests/a.tftest.hcl --
provider "tester" {}
provider "declared" {}
mock_provider "mocked" {}
run "a" {
  module { source = "./tests/setup" }
}
-- tests/setup/main.tf --
resource "setup_thing" "a" {}
-- uncalled/main.tf --
resource "uncalled_thing" "a" {}
`
	for program, own := range tools("-- action.tf --\naction \"acting_thing\" \"a\" {}\n", "-- a.tf --\nprovider \"hidden\" {}\n-- a.tofu --\nprovider \"shown\" {}\n") {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			files, upstreams := tree(common+own), registrytest.Start(t)
			result := mustScan(t, files, scan.Options{})
			var found, locked []string
			for _, index := range result.Roots[0].Modules {
				for _, required := range result.Modules[index].Providers {
					found = append(found, required.Addr.Path)
				}
			}
			slices.Sort(found)
			found = slices.Compact(found)
			// One that init wants beyond these is not published, so init fails.
			for _, name := range found {
				upstreams.AddProvider(registrytest.Provider{Address: name, Version: "1.0.0"})
			}
			content, _ := os.ReadFile(filepath.Join(run(t, upstreams, files, program, "init", "-no-color"), lock.Name))
			written, err := lock.Parse(lock.Name, content)
			if err != nil {
				t.Fatal(err)
			}
			for _, entry := range written.Entries {
				locked = append(locked, entry.Addr.Path)
			}
			if !slices.Equal(found, locked) {
				t.Errorf("found  %v\nlocked %v", found, locked)
			}
		})
	}
}

// edited publishes only new versions, so nothing installs unless its edit is
// right, and returns the files with every pin moved.
func edited(t *testing.T, text string) (*registrytest.Server, fstest.MapFS) {
	t.Helper()
	upstreams, module := registrytest.Start(t), registrytest.Files{
		"main.tf": "", "sub/main.tf": "", "unit/terragrunt.hcl": "",
		"stack/terragrunt.stack.hcl": "unit \"a\" {\n  source = \"./a\"\n  path = \"a\"\n}\n", "stack/a/terragrunt.hcl": "",
	}
	upstreams.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "2.0.0"})
	upstreams.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "2.0.0", Files: module})
	upstreams.AddOCI(registrytest.OCIModule{Repository: "oci.example.test/acme/net", Tag: "2.0.0", Files: module})
	commit := upstreams.Repo("git.example.test/acme/net").Commit(registrytest.Commit{Files: module, Tag: "net/v2.0.0+b"})
	upstreams.Repo("gitlab.com/acme/net").Commit(registrytest.Commit{Files: module, Tag: "2.0.0"})

	files := tree(text)
	if f := files["windows.tf"]; f != nil {
		f.Data = []byte("\ufeff" + strings.ReplaceAll(string(f.Data), "\n", "\r\n"))
	}
	files, err := bump(files, mustScan(t, files, scan.Options{}), func(pin scan.Pin) string {
		switch {
		case pin.Form == scan.Commit:
			return commit
		case pin.Addr.Host == "git.example.test":
			return "net/v2.0.0+b"
		case pin.Addr.Type == source.Core:
			return ">= 1.0"
		}
		return "2.0.0"
	})
	if err != nil {
		t.Fatal(err)
	}
	return upstreams, files
}

func TestInitAcceptsEachKindOfEdit(t *testing.T) {
	const common = `
-- main.tf --
terraform {
  required_version = "0.11.0"
  required_providers {
    cloud = { source = "acme/cloud" }
  }
}
locals { net = "1.0.0" }
module "bare" { source = "acme/net/aws" }
module "local" {
  source  = "acme/net/aws"
  version = local.net
}
module "number" {
  source  = "acme/net/aws"
  version = 1.1
}
-- windows.tf --
module "tag" { source = "git::https://git.example.test/acme/net.git//sub?ref=net%2Fv1.0.0&depth=1" }
module "tags" { source = "git::https://git.example.test/acme/net.git?ref=tags/net/v1.0.0" }
module "commit" {
	source = "git::https://git.example.test/acme/net.git?ref=0123abc" # v1.0.0
}
-- extra.tf.json --
{"module": {"json": {"source": "acme/net/aws", "version": "\u003c 2"}, "added": [{"source": "acme/net/aws"}]}}
`
	const variable = "module \"default\" {\n  source  = \"acme/net/aws\"\n  version = var.net\n}\nvariable \"net\" {\n  default = \"1.0.0\"\n"
	for program, own := range tools(
		"-- own.tf --\n"+variable+"  const = true\n}\n",
		"-- own.tofu --\n"+variable+"}\nmodule \"oci\" { source = \"oci://oci.example.test/acme/net?tag=1.0.0\" }\n",
	) {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			upstreams, files := edited(t, common+own)
			run(t, upstreams, files, program, "init", "-no-color")
		})
	}
}

func TestTerragruntAcceptsEachKindOfEdit(t *testing.T) {
	t.Parallel()
	terraform := realprog.Need(t, "terraform")
	upstreams, files := edited(t, `
-- root.hcl --
locals { base = "git::https://git.example.test/acme/net.git//sub" }
terraform_version_constraint = "0.11.0"
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<-EOF
    terraform {
      required_providers {
        cloud = { source = "acme/cloud", version = "1.0.0" }
      }
    }
  EOF
}
-- git/terragrunt.hcl --
include "root" {
  path   = find_in_parent_folders("root.hcl")
  expose = true
}
terraform { source = "${include.root.locals.base}?ref=net/v1.0.0" }
-- registry/terragrunt.hcl --
terraform { source = "tfr:///acme/net/aws//sub?version=1.0.0" }
-- gitlab/terragrunt.hcl --
terraform { source = "gitlab.com/acme/net//sub?ref=1.0.0" }
-- stack/terragrunt.stack.hcl --
locals { release = "net/v1.0.0" }
unit "direct" {
  source = "git::https://git.example.test/acme/net.git//unit?ref=net/v1.0.0"
  path   = "direct"
}
stack "nested" {
  source = "git::https://git.example.test/acme/net.git//stack?ref=${local.release}"
  path   = "nested"
}
`)
	generated := run(t, upstreams, files, "terragrunt", "stack", "generate", "--no-color", "--working-dir", "stack", "--tf-path", terraform)
	for _, name := range []string{"direct/terragrunt.hcl", "nested/terragrunt.stack.hcl"} {
		if _, err := os.Stat(filepath.Join(generated, "stack/.terragrunt-stack", name)); err != nil {
			t.Error(err)
		}
	}
	for _, unit := range []string{"git", "gitlab", "registry"} {
		run(t, upstreams, files, "terragrunt", "init", "--no-color", "--working-dir", unit, "--tf-path", terraform)
	}
}
