package differential

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
)

// program is the real terraform or tofu.
type program struct {
	tool source.Tool
	path string
}

func command(tool source.Tool) string {
	if tool == source.OpenTofu {
		return "tofu"
	}
	return "terraform"
}

func findProgram(t *testing.T, tool source.Tool) program {
	return program{tool, realprog.Need(t, command(tool))}
}

func programs(t *testing.T) []program {
	return []program{findProgram(t, source.Terraform), findProgram(t, source.OpenTofu)}
}

func (p program) version(t *testing.T) string {
	cmd := exec.Command(p.path, "version", "-json")
	cmd.Env = []string{"HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1"}
	out, err := cmd.Output()
	check(t, err)
	var reply struct {
		Version string `json:"terraform_version"`
	}
	check(t, json.Unmarshal(out, &reply))
	return reply.Version
}

var complaint = regexp.MustCompile(`(?m)^(Warning|Error): .*`)

// run fails on a warning too, except that which provider blocks with a version always get.
func (p program) run(env []string, dir string, args ...string) error {
	cmd := exec.Command(p.path, append(args, "-no-color")...)
	// Most of a short run goes on the collector, idle threads and the system's certificates.
	cmd.Dir, cmd.Env = dir, append(slices.Clip(env), "GOGC=off", "GOMAXPROCS=1", "SSL_CERT_DIR="+filepath.Join(dir, "none"))
	out, err := cmd.CombinedOutput()
	if err != nil || slices.ContainsFunc(complaint.FindAllString(string(out), -1), func(line string) bool {
		return !strings.Contains(line, "Version constraints inside provider configuration blocks are deprecated")
	}) {
		return fmt.Errorf("%s %s:\n%s", p.tool, args, out)
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeTree(t *testing.T, files tree) string {
	top := t.TempDir()
	for name, content := range files {
		check(t, os.MkdirAll(filepath.Join(top, path.Dir(name)), 0o755))
		check(t, os.WriteFile(filepath.Join(top, name), []byte(content), 0o644))
	}
	return top
}

func readFile(t *testing.T, elements ...string) string {
	content, err := os.ReadFile(filepath.Join(elements...))
	check(t, err)
	return string(content)
}

func readTree(t *testing.T, top string) tree {
	files := tree{}
	check(t, fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = readFile(t, top, name)
		}
		return err
	}))
	return files
}

// view is the files that decide a root's verdict.
func (w *world) view(files tree, root string) tree {
	n, err := w.needs(files, root)
	seen := tree{}
	for name, content := range files {
		if err != nil || slices.Contains(n.dirs, path.Dir(name)) && path.Ext(name) == ".tf" || name == path.Join(root, lockName) {
			seen[name] = content
		}
	}
	return seen
}

// init runs init in a fresh copy of a root, and returns the lock that it leaves.
func (p program) init(t *testing.T, s *registrytest.Server, files tree, root string, readonlyFirst bool) (lock string, err error) {
	dir := filepath.Join(writeTree(t, files), root)
	run := func(args ...string) error { return p.run(s.Environ(), dir, append(args, "-input=false")...) }
	if readonlyFirst {
		if err := run("init", "-lockfile=readonly"); err != nil {
			return "", err
		}
	}
	if err := run("init"); err != nil {
		return "", err
	}
	content, _ := os.ReadFile(filepath.Join(dir, lockName)) // A root with no provider gets none.
	return string(content), nil
}

func (c *trial) init(files tree, root string, readonlyFirst bool) (lock string, err error) {
	if c.count["inits"]++; readonlyFirst {
		c.count["inits"]++
	}
	return c.program.init(c.t, c.server, files, root, readonlyFirst)
}

// judge has the real program confirm what the model predicts for a root.
func (c *trial) judge(files tree, root string, readonlyFirst bool) {
	view := c.view(files, root)
	key := fmt.Sprint(root, view)
	if wasReadonly, done := c.judged[key]; done && (wasReadonly || !readonlyFirst) || *modelOnly {
		return
	}
	c.judged[key] = readonlyFirst
	want, why := c.predict(files, root, c.core)
	before, locked := view[path.Join(root, lockName)]
	after, err := c.init(view, root, readonlyFirst && locked && want == clean)
	got := clean
	if err != nil {
		got = fails
	} else if locked && after != before {
		got = rewrite
	}
	if got != want {
		c.fail(view, "in %s, init %s (%v)\n%s\nthe model says that it %s (%v)", root, got, err, after, want, why)
	}
}

// require fails the case unless every root is at least as good as least.
func (c *trial) require(what string, files tree, least func(root string) verdict) {
	for _, root := range c.roots {
		c.judge(files, root, least(root) == clean)
		if got, why := c.fits(files, root); got < least(root) {
			c.fail(files, "after %s, init %s in %s: %v", what, got, root, why)
		}
	}
}

var hashList = regexp.MustCompile(`(?s) +hashes = \[.*?\]\n`)

// compareConstraints makes init write a lock afresh, as it does not mend stale
// constraints alone, and compares the entries that a pull request wrote.
func (c *trial) compareConstraints(base, files tree, root string) {
	name := path.Join(root, lockName)
	view := c.view(files, root)
	view[name] = hashList.ReplaceAllString(files[name], "")
	fresh, err := c.init(view, root, false)
	if err != nil {
		c.fail(view, "%v", err)
	}
	for address, release := range lockedVersions(files[name]) {
		ours, theirs := lockedConstraints(files[name])[address], lockedConstraints(fresh)[address]
		if lockedVersions(base[name])[address] == release && lockedConstraints(base[name])[address] == ours {
			continue
		}
		if c.count["constraints compared"]++; ours != theirs {
			c.fail(files, "in %s, %s has the constraints %q, and init writes %q", root, address, ours, theirs)
		}
	}
}
