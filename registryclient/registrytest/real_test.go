package registrytest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
)

func TestRealProgramsInstallFromTheStandIn(t *testing.T) {
	for program, host := range map[string]string{"terraform": source.TerraformRegistry, "tofu": source.OpenTofuRegistry} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			path := realprog.Need(t, program)
			s := registrytest.Start(t)
			files := registrytest.Files{"main.tf": "", "a-b/x.tf": "", "a/x.tf": ""}
			s.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0", Files: registrytest.Files{"docs/": "", "docs/a.md": "a"}})
			s.AddModule(registrytest.Module{Address: "acme/archive/aws", Version: "1.0.0", Files: files})
			s.AddModule(registrytest.Module{Address: "acme/commit/aws", Version: "1.0.0", Files: files, Delivery: registrytest.GitCommit})
			s.AddModule(registrytest.Module{Address: "gitlab.com/acme/net/aws", Version: "1.0.0", Files: files})
			s.RequireToken("gitlab.com", "secret")
			s.SetFlavor("reg.example.test:8443", registrytest.Artifactory)
			s.AddModule(registrytest.Module{Address: "reg.example.test:8443/team__acme/net/aws", Version: "1.0.0", Files: files})
			s.Repo("git.example.test/acme/net").Commit(registrytest.Commit{Files: files, Tag: "net/v1", Annotated: true})
			s.AddOCI(registrytest.OCIModule{Repository: "oci.example.test/acme/net", Tag: "1.0.0", Files: files})

			config := `terraform {
  required_providers {
    cloud = { source = "acme/cloud" }
  }
}
module "archive" { source = "acme/archive/aws" }
module "commit" { source = "acme/commit/aws" }
module "gitlab" { source = "gitlab.com/acme/net/aws" }
module "artifactory" { source = "reg.example.test:8443/team__acme/net/aws" }
module "git" { source = "git::https://git.example.test/acme/net.git//a?ref=net/v1" }
`
			if program == "tofu" {
				config += `module "oci" { source = "oci://oci.example.test/acme/net?tag=1.0.0" }` + "\n"
			}
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config), 0o644); err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command(path, "init", "-no-color")
			cmd.Dir, cmd.Env = dir, append(s.Environ(), "TF_TOKEN_gitlab_com=secret")
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			lock, err := os.ReadFile(filepath.Join(dir, ".terraform.lock.hcl"))
			if err != nil {
				t.Fatal(err)
			}
			got := regexp.MustCompile(`(h1|zh):[^"]+`).FindAllString(string(lock), -1)
			one := s.Hashes(host+"/acme/cloud", "4.4.0", runtime.GOOS+"_"+runtime.GOARCH)
			// From 1.12, OpenTofu records every platform that its registry lists.
			if !slices.Equal(got, one) && !slices.Equal(got, s.Hashes(host+"/acme/cloud", "4.4.0")) {
				t.Errorf("locked:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(one, "\n"))
			}
		})
	}
}
