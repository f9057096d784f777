package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/tfbump/tfbump/scm/scmtest/realprog"
	"github.com/tfbump/tfbump/updater/config"
)

func projectFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func place(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

type podTemplate struct {
	Spec struct{ Containers []struct{ Args []string } }
}

// renderChart returns the container's arguments, with the config written where they look for it.
func (o *organisation) renderChart(values string) (args []string) {
	helm := exec.Command(realprog.Need(o.t, "helm"), "template", "../../deploy/helm/tfbump", "--kube-version=1.30.0", "--values=-")
	helm.Stdin = strings.NewReader(values + "\nimage: {repository: tfbump, tag: dev}\nsecretName: tfbump\nconfig:\n  " + strings.ReplaceAll(o.Config(), "\n", "\n  "))
	rendered, err := helm.Output()
	if err != nil {
		o.t.Fatal(err)
	}
	mount := o.t.TempDir()
	for decoder := yaml.NewDecoder(bytes.NewReader(rendered)); ; {
		var object struct {
			Data map[string]string
			Spec struct {
				Template    podTemplate
				JobTemplate struct {
					Spec struct{ Template podTemplate }
				} `yaml:"jobTemplate"`
			}
		}
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return args
		} else if err != nil {
			o.t.Fatal(err)
		}
		for name, content := range object.Data {
			place(o.t, filepath.Join(mount, name), content)
		}
		for _, container := range slices.Concat(object.Spec.Template.Spec.Containers, object.Spec.JobTemplate.Spec.Template.Spec.Containers) {
			for _, arg := range container.Args {
				args = append(args, strings.ReplaceAll(arg, "/etc/tfbump", mount))
			}
		}
	}
}

func TestChartsArgumentsAndConfigRun(t *testing.T) {
	o := newOrganisation(t, "github", "")
	repos := o.consumers(2)
	o.dir = t.TempDir()

	d := o.daemon(o.renderChart("dryRun: true")[1:]...)
	if run := d.await("run finished"); run.Outcome != "success" || o.open(repos...) != nil {
		t.Errorf("the dry daemon: %+v", run)
	}
	sharded := strings.Join(o.renderChart("mode: cronjob\ncronjob: {shards: 2}"), "\n")
	for _, index := range []string{"0", "1"} {
		o.output(strings.Split(strings.ReplaceAll(sharded, "$(SHARD)", index), "\n")...)
	}
	if pulls := o.open(repos...); len(pulls) != 2 {
		t.Errorf("the job opened %q", pulls)
	}
}

// actionlint reads an action's definition only when a workflow uses it by path.
func TestWorkflowAndActionPassActionlint(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	workflow := projectFile(t, "deploy/github/workflow.yml")
	place(t, filepath.Join(top, ".git/HEAD"), "")
	place(t, filepath.Join(top, "deploy/github/action.yml"), projectFile(t, "deploy/github/action.yml"))
	place(t, filepath.Join(top, ".github/workflows/as-is.yml"), workflow)
	place(t, filepath.Join(top, ".github/workflows/by-path.yml"), strings.Replace(workflow, "YOUR-ORG/tfbump/deploy/github@main", "./deploy/github", 1))
	lint := exec.Command(realprog.Need(t, "actionlint"))
	lint.Dir = top
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestActionNeedsOnlyAToken(t *testing.T) {
	o := newOrganisation(t, "github", "")
	repos := o.consumers(2)
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	if err := yaml.Unmarshal([]byte(projectFile(t, "deploy/github/action.yml")), &action); err != nil {
		t.Fatal(err)
	}
	temp := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(temp, "tfbump-bin"), 0o700), os.Symlink(o.command().Path, filepath.Join(temp, "tfbump-bin/tfbump"))); err != nil {
		t.Fatal(err)
	}
	summary := filepath.Join(temp, "summary")
	step := exec.Command(realprog.Need(t, "bash"), "-eo", "pipefail", "-c", action.Runs.Steps[len(action.Runs.Steps)-1].Run)
	step.Dir, step.Env = t.TempDir(), append(o.env, "RUNNER_TEMP="+temp, "COMMAND=run", "ARGS=--only\nacme/net/aws",
		"GITHUB_ACTIONS=true", "GITHUB_SERVER_URL="+o.URL, "GITHUB_REPOSITORY="+repos[1], "GITHUB_STEP_SUMMARY="+summary)
	if out, err := step.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	o.expectOpen(repos[1], "1.1.0")
	if written, _ := os.ReadFile(summary); o.open(repos[0]) != nil || !bytes.Contains(written, []byte("1.1.0")) {
		t.Errorf("another repository was touched, or the summary lacks the update:\n%s", written)
	}
}

func TestOperatorsPagesShowValidConfigs(t *testing.T) {
	for _, page := range []string{"docs/daemon.md", "docs/migrating.md"} {
		example := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindStringSubmatch(projectFile(t, page))
		if _, err := config.Parse(page, []byte(example[1])); err != nil {
			t.Error(err)
		}
	}
}
