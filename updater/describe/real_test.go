package describe

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
)

func TestTheVerdictAgreesWithTerraformValidate(t *testing.T) {
	terraform := realprog.Need(t, "terraform")
	w := newWorld(t)
	for v, text := range map[string]string{
		"1.0.0": "variable \"gone\" { default = 1 }\nvariable \"zones\" { default = \"a\" }\nvariable \"names\" {\n type = string\n default = \"a\"\n}\n" +
			"variable \"port\" {\n type = number\n default = 1\n}\noutput \"old\" { value = 1 }\noutput \"id\" { value = 1 }",
		"2.0.0": "variable \"zones\" {}\nvariable \"names\" {\n type = list(string)\n default = []\n}\n" +
			"variable \"port\" {\n type = string\n default = \"2\"\n}\noutput \"id\" { value = 1 }",
	} {
		w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Files: files{"main.tf": text}})
	}
	const builtIn = "terraform {\n required_providers {\n terraform = { source = \"terraform.io/builtin/terraform\"%s }\n }\n}\n"
	w.AddModule(registrytest.Module{Address: "acme/dns/aws", Version: "1.0.0", Files: files{"main.tf": ""}})
	w.AddModule(registrytest.Module{Address: "acme/dns/aws", Version: "2.0.0", Files: files{"main.tf": fmt.Sprintf(builtIn, ", configuration_aliases = [terraform.dns]")}})
	const passed = "  providers = { terraform.dns = terraform }\n"
	const zones = "  zones = 1\n"
	for name, c := range map[string]struct {
		arguments, rest string
		problems        int
	}{
		"alias passed":   {passed, "", 0},
		"alias required": {"", "", 1},
		"fits":           {zones + "  port = 1\n", `output "a" { value = module.m.id }`, 0},
		"removed input":  {zones + "  gone = 1\n", "", 1},
		"required input": {"", "", 1},
		"changed type":   {zones + "  names = \"a\"\n", "", 1},
		"removed output": {zones, `output "a" { value = module.m.old }`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, fitting := "acme/net/aws", zones
			if strings.HasPrefix(name, "alias") {
				address, fitting = "acme/dns/aws", passed
			}
			d, u := w.run(files{"main.tf": call(address, "1.0.0", c.arguments) + c.rest})
			var ours, theirs []string
			for _, problem := range d.Review(t.Context(), u).Problems {
				ours = append(ours, strings.Fields(problem)[0])
			}
			dir := t.TempDir()
			run := func(config string, args ...string) []byte {
				if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config+"\n"+fmt.Sprintf(builtIn, "")), 0o644); err != nil {
					t.Fatal(err)
				}
				cmd := exec.CommandContext(t.Context(), terraform, args...)
				cmd.Dir, cmd.Env = dir, append(w.Environ(), "CHECKPOINT_DISABLE=1")
				out, _ := cmd.Output() // The report says what failed.
				return out
			}
			run(call(address, "2.0.0", fitting), "get") // It installs nothing for a call with an unknown argument.
			out := run(call(address, "2.0.0", c.arguments)+c.rest, "validate", "-json")
			var report struct {
				Diagnostics []struct {
					Range struct {
						Filename string
						Start    struct{ Line int }
					}
				}
			}
			if err := json.Unmarshal(out, &report); err != nil {
				t.Fatal(err)
			}
			for _, diagnostic := range report.Diagnostics {
				theirs = append(theirs, place(diagnostic.Range.Filename, diagnostic.Range.Start.Line))
			}
			if !slices.Equal(ours, theirs) || strings.Contains(string(out), "not installed") || len(ours) != c.problems {
				t.Errorf("we name %v, and terraform says %s", ours, out)
			}
		})
	}
}

// Gitea acts on the changelog as it is written, which shows that the test can see an effect.
func TestUpstreamTextHasNoEffectOnGitea(t *testing.T) {
	realprog.Need(t, "gitea")
	w := newWorld(t)
	server, err := scmtest.StartGitea(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	site := server.NewSite(t, "acme")
	repo := site.CreateRepo("app", scmtest.Public, files{"main.tf": ""})
	site.OpenIssue(repo, "A bystander", "")
	text, err := os.ReadFile("../changelog/testdata/hostile.md")
	if err != nil {
		t.Fatal(err)
	}
	hostile := strings.NewReplacer("SITE", server.URL, "OWNER", site.Owner, "alice", scmtest.Bob).Replace(string(text))
	for _, v := range []string{"1.0.0", "1.1.0"} {
		w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Files: files{"main.tf": "# " + v, "CHANGELOG.md": hostile}})
	}
	_, d := w.describe(files{"@" + scmtest.Bob + " fixes #1/main.tf": call("acme/net/aws", "1.0.0", "")}, Audience{Forge: "gitea"})
	holds(t, d.Body, "Thanks")

	var numbers []int64
	for i, body := range []string{d.Body, hostile} {
		branch := []string{"safe", "raw"}[i]
		site.Commit(repo, scmtest.Commit{Branch: branch, Files: files{branch: ""}})
		numbers = append(numbers, int64(site.OpenPull(repo, scmtest.Pull{Author: scmtest.Alice, Pull: scm.Pull{Branch: branch, Title: branch, Body: body}})))
	}
	references, _, err := server.Admin("").ListIssueTimeline(site.Owner, "app", 1, sdk.ListIssueCommentOptions{})
	if err != nil || len(references) != 1 {
		t.Errorf("the issue has %d references, want only the raw text's; error %v", len(references), err)
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		mentions, _, err := server.Admin("").ListRepoIssues(site.Owner, "app", sdk.ListIssueOption{MentionedBy: scmtest.Bob, Type: sdk.IssueTypePull})
		if len(mentions) == 1 && mentions[0].Index == numbers[1] {
			break
		}
		if err != nil || len(mentions) > 0 || time.Now().After(deadline) {
			t.Fatalf("%d pull requests mention a user, want only the raw text's; error %v", len(mentions), err)
		}
	}
}
