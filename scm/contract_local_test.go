package scm_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/local"
	"github.com/tfbump/tfbump/scm/scmtest"
)

func TestLocalLeavesAWorkTreeAlone(t *testing.T) {
	site, dir := scmtest.NewLocal(t), filepath.Join(t.TempDir(), "my infra #1")
	ok(t, os.Mkdir(dir, 0o755))
	git := func(args ...string) string {
		t.Helper()
		cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.test"}, args...)...)
		cmd.Dir, cmd.Env = dir, scmtest.GitEnv()
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	git("clone", "--quiet", filepath.Join(site.URL, site.CreateRepo("infra", scmtest.Plain, seedFiles())+".git"), ".")
	git("switch", "--quiet", "--create", "work")
	ok(t, os.WriteFile(filepath.Join(dir, "docs", "keep.md"), []byte("unsaved"), 0o644))
	status := git("status", "--short", "--branch")

	opts := site.Options()
	opts.URL = dir
	b, name := newBot(t, site, opts), filepath.Base(dir)
	equal(t, "with no patterns", b.names(), []string{name})
	equal(t, "base", b.repo(name).DefaultBranch, "main")
	pull, _ := b.propose(name, proposal("tfbump/a"))
	equal(t, "status", git("status", "--short", "--branch"), status)

	text, err := os.ReadFile(pull.URL)
	ok(t, err)
	equal(t, "the file holds the description", strings.HasSuffix(string(text), "# "+pull.Title+"\n\n"+pull.Body), true)
	save := func(state string) {
		edited := strings.NewReplacer("state: open", "state: "+state, "\n", "\r\n").Replace(string(text))
		ok(t, os.WriteFile(pull.URL, []byte("\ufeff"+edited), 0o644))
	}
	save("Closed")
	equal(t, "declined in a Windows editor", b.closed(name), []int{1})
	save("shut")
	says(t, b.list(scm.Selection{})[0].Err, pull.URL, "shut")
	save("open")

	git("switch", "--quiet", "main")
	git("merge", "--quiet", "tfbump/a")
	git("branch", "--delete", "tfbump/a")
	merged, err := b.Merged(b.ctx, b.repo(name), "tfbump/a")
	ok(t, err)
	equal(t, "merged", merged, []scm.Pull{pull})

	_, err = local.New(scm.Options{URL: filepath.Join(dir, "missing")})
	says(t, err, "platform.url")
}
