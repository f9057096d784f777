package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/check"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/scan"
)

func scanned(t *testing.T, files string, tool source.Tool) *scan.Result {
	t.Helper()
	fsys, err := txtar.FS(txtar.Parse([]byte(files)))
	if err != nil {
		t.Fatal(err)
	}
	result, err := scan.Tree(t.Context(), fsys, scan.Options{Tool: tool})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func net(version string) string {
	return fmt.Sprintf("module \"net\" {\n  source  = \"acme/net/aws\"\n  version = %q\n}\n", version)
}

func from(source string) string { return fmt.Sprintf("module \"net\" { source = %q }\n", source) }

func cloud(version string) string {
	return fmt.Sprintf("terraform {\n  required_providers {\n    cloud = { source = \"acme/cloud\", version = %q }\n  }\n}\n", version)
}

func locked(dir, host, version string) string {
	return fmt.Sprintf("-- %s/.terraform.lock.hcl --\nprovider \"%s/acme/cloud\" {\n  version = %q\n}\n", dir, host, version)
}

func TestRules(t *testing.T) {
	const runs, public = "-- .terraform-version --\n1.9.0\n", "registry.terraform.io"
	// root has what a root needs besides its pins.
	root := func(dir, main string) string {
		return runs + "-- " + dir + "/main.tf --\n" + main + locked(dir, public, "4.2.0")
	}
	for _, test := range []struct{ name, files, config, want string }{
		{name: "pins in their environment's form", files: root("prod", net("1.2.0")+cloud("4.2.0"))},
		{name: "a pin tighter than asked", files: root("dev", net("1.2.0")+cloud("~> 4.2.0"))},
		{name: "a bounded range in no environment", files: root("app", net(">= 1.0, < 4.0"))},
		{name: "a module with no version", files: root("app", from("acme/net/aws")), want: "app/main.tf:1 no-pin"},
		{name: "an implied provider", files: runs + "-- modules/a/main.tf --\n\nresource \"cloud_thing\" \"a\" {}\n", want: "modules/a/main.tf:2 no-pin"},
		{name: "no core version", files: "-- main.tf --\n\nterraform {}\n", want: "main.tf:2 no-pin"},
		{name: "an open core range", files: "-- main.tf --\nterraform { required_version = \">= 1.0\" }\n", want: "main.tf:1 open-range"},
		{name: "an open core range with a version file", files: runs + "-- prod/main.tf --\nterraform { required_version = \">= 1.0\" }\n"},
		{name: "open ranges", files: root("prod", net("~> 1")+cloud(">= 4.0")), want: "prod/main.tf:3 open-range, prod/main.tf:7 open-range"},
		{name: "an open range is also loose", files: root("prod", net(">= 1")), config: "disabled_checks: [open-range]", want: "prod/main.tf:3 loose-pin"},
		{name: "a child's floor under a root's pin", files: root("prod", cloud("4.2.0")+from("../modules/a")) + "-- modules/a/main.tf --\n" + cloud(">= 4.0")},
		{name: "a child's pin under a root's floor", files: root("prod", cloud(">= 4.0")+from("../modules/a")) + "-- modules/a/main.tf --\n" + cloud("4.2.0")},
		{name: "a child's floor alone", files: root("app", from("../modules/a")) + "-- modules/a/main.tf --\n" + cloud(">= 4.0"), want: "app/main.tf:1 open-range"},
		{name: "a module that nothing calls", files: runs + "-- modules/a/main.tf --\n" + cloud(">= 4.0")},
		{name: "ranges in prod", files: root("prod", net("~> 1.2.0")+cloud("~> 4.2")), want: "prod/main.tf:3 loose-pin, prod/main.tf:7 loose-pin"},
		{name: "a range in a module that prod calls", files: root("prod", from("../a")) + "-- a/main.tf --\n" + net("~> 1.2"), want: "a/main.tf:3 loose-pin"},
		{name: "two majors in staging", files: root("staging", net(">= 1.0, < 3.0")), want: "staging/main.tf:3 loose-pin"},
		{name: "all of 0.x in dev", files: root("dev", net("~> 0.4")), want: "dev/main.tf:3 loose-pin"},
		{name: "a floating tag in prod", files: root("prod", from("github.com/a/b?ref=v2")), want: "prod/main.tf:1 loose-pin"},
		{name: "a floating tag in dev", files: root("dev", from("github.com/a/b?ref=v2"))},
		{name: "a commit", files: root("prod", from("github.com/a/b?ref=0123abc"))},
		{name: "a branch", files: root("app", from("github.com/a/b?ref=main")), want: "app/main.tf:1 branch-ref"},
		{name: "a branch in a stack", files: "-- terragrunt.stack.hcl --\nunit \"a\" { source = \"github.com/a/b?ref=main\" }\n", want: "terragrunt.stack.hcl:1 branch-ref"},
		{name: "no ref", files: root("app", from("github.com/a/b")), want: "app/main.tf:1 no-ref"},
		{name: "a version on git", files: root("app", "module \"a\" {\n  source  = \"github.com/a/b\"\n  version = \"1.0.0\"\n}\n"), want: "app/main.tf:3 version-on-git"},
		{name: "pre-releases in prod", files: root("prod", net("2.0.0-rc1")) + "-- prod/git.tf --\n" + from("github.com/a/b?ref=v2.0.0-rc1"), want: "prod/git.tf:1 prerelease, prod/main.tf:3 prerelease"},
		{name: "a pre-release that a rule allows", files: root("prod", net("2.0.0-rc1")), config: "prereleases: true"},
		{name: "a pre-release in dev", files: root("dev", net("2.0.0-rc1"))},
		{name: "no lock", files: runs + "-- main.tf --\n" + cloud("4.2.0"), want: "main.tf:1 no-lock"},
		{name: "nothing to lock", files: runs + "-- main.tf --\n"},
		{name: "a lock outside the pin", files: root("app", cloud("4.3.0")), want: "app/.terraform.lock.hcl:2 lock-mismatch"},
		{name: "a lock entry that nothing needs", files: root("app", ""), want: "app/.terraform.lock.hcl:2 lock-mismatch"},
		{
			name: "a lock of the other tool", files: root("app", cloud("4.2.0")) + "-- .opentofu-version --\n1.9.0\n", config: "tool: opentofu",
			want: "app/.terraform.lock.hcl:1 lock-mismatch, app/.terraform.lock.hcl:2 lock-mismatch",
		},
		{name: "a unit with no version", files: "-- app/terragrunt.hcl --\nterraform { source = \"tfr:///a/b/c\" }\n" + locked("app", public, "4.2.0"), want: "app/terragrunt.hcl:1 no-pin"},
		{name: "ignored by comments", files: root("prod", "# tfbump:ignore\n"+from("github.com/a/b")+"# tfbump:ignore\n"+cloud(">= 4.0"))},
		{name: "ignored by a rule", files: root("prod", net(">= 1.0")), config: "rules: [{match: {names: [acme/net/aws]}, ignore: true}]"},
		{name: "a rule's strategy", files: root("prod", net("~> 1.2")), config: "rules: [{match: {kinds: [module]}, strategy: preserve}]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			cfg, err := config.Parse(config.FileName, []byte(test.config))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, f := range check.Run(scanned(t, test.files, cfg.Policy.Tool), cfg.Policy, "") {
				got = append(got, fmt.Sprintf("%s:%d %s", f.File, f.Line, f.Rule))
			}
			if diff := cmp.Diff(test.want, strings.Join(got, ", ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAFolderSelectsItsRootsAndWhatTheyCall(t *testing.T) {
	result := scanned(t, "-- .terraform-version --\n1.9.0\n"+
		"-- app/a/main.tf --\n"+from("../../modules/branch")+"-- app/b/main.tf --\n"+from("../../modules/broken")+
		"-- modules/branch/main.tf --\n"+from("github.com/a/b?ref=main")+"-- modules/broken/main.tf --\n{\n"+
		"-- apple/main.tf --\n"+from("github.com/a/b")+"-- other/main.tf --\n{\n", "")
	var got []string
	for _, f := range check.Run(result, config.Default().Policy, "app") {
		got = append(got, f.File)
	}
	for _, note := range check.Errors(result, "app") {
		got = append(got, note.File)
	}
	if diff := cmp.Diff([]string{"app/a/main.tf", "modules/branch/main.tf", "modules/broken/main.tf"}, got); diff != "" || check.Roots(result, "app") != 2 {
		t.Error(diff)
	}
}
