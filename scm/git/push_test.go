package git_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tfbump/tfbump/scm/git"
)

func TestCommitAndPush(t *testing.T) {
	const odd = "a b/ü \"q\"\n.tf"
	for _, c := range []struct {
		format string
		filter git.Filter
		local  bool
	}{{"sha1", git.Whole, false}, {"sha1", git.NoBlobs, true}, {"sha1", git.NoTrees, false}, {"sha256", git.NoBlobs, false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			o := newOrigin(t, "--object-format="+c.format)
			if c.local {
				o.url = o.dir
			}
			o.commit("run.sh", "1", "a/x.tf", "2", "a.tf", "3", odd, "4", "other/deep/y", "5")
			must(t, os.Chmod(filepath.Join(o.dir, "run.sh"), 0o755))
			base := o.commit()
			repo := o.open(options(t))
			must(t, repo.Fetch(t.Context(), c.filter, 1, base))
			ids := commitAll(t, repo, draft(base, "run.sh", "new\r\n", odd, "odd", "new/file", "n"), draft(base, "a/x.tf", "x"))
			o.seen()
			must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "tfbump/one", New: ids[0]}, {Branch: "tfbump/two", New: ids[1]}})...)
			if !c.local {
				o.wantRounds(1)
			}

			must(t, os.WriteFile(filepath.Join(o.dir, "run.sh"), []byte("new\r\n"), 0))
			want := o.git("rev-parse", o.commit(odd, "odd", "new/file", "n")+"^{tree}")
			if got := o.git("log", "-1", "--format=%T %P %an %ce %ct %B", "tfbump/one"); got != want+" "+base+" tfbump bot@example.test 1700000000 Update\n\nTree: "+want {
				t.Errorf("the commit is %q, want the tree %s that git itself makes", got, want)
			}
			o.git("fsck", "--strict")
		})
	}
}

func TestPushAnswersEachLease(t *testing.T) {
	o := newOrigin(t)
	old := o.commit("a", "0")
	base := o.commit("a", "1")
	for _, branch := range []string{"move", "moved", "exists", "delete", "keep"} {
		o.git("branch", branch, old)
	}
	hook := filepath.Join(o.dir, ".git/hooks/update")
	write(t, hook, "#!/bin/sh\n[ $1 != refs/heads/locked ] || { echo GH013 ruleset; exit 1; }\n")
	must(t, os.Chmod(hook, 0o755))
	repo := o.open(options(t))
	id := commitAll(t, repo, draft(base, "a", "2"))[0]
	errs := repo.Push(t.Context(), []git.RefUpdate{
		{"move", old, id}, {"delete", old, ""}, {"moved", base, id}, {"exists", "", id}, {"keep", base, ""}, {"gone", old, id},
		{"locked", "", id}, {"a:b", "", id},
	})
	must(t, errs[:2]...)
	for i, err := range errs[2:] {
		if err == nil || errors.Is(err, git.ErrStale) != (i < 4) {
			t.Errorf("update %d: %v", i+2, err)
		}
	}
	if !strings.Contains(errs[6].Error(), "GH013") {
		t.Errorf("the refusal lacks the server's reason: %v", errs[6])
	}
	want := fmt.Sprintf("exists %s\nkeep %[1]s\nmove %s\nmoved %[1]s\ntrunk %[3]s", old, id, base)
	if got := o.git("branch", "--format=%(refname:short) %(objectname)"); got != want {
		t.Errorf("branches:\n%s\nwant:\n%s", got, want)
	}
}

func TestPushAfterTheBaseMovedOn(t *testing.T) {
	o := newOrigin(t)
	o.commit("a", "0")
	base := o.commit("a", "1", "never/fetched", "2")
	repo := o.open(options(t))
	must(t, repo.Fetch(t.Context(), git.NoBlobs, 1, base))
	id := commitAll(t, repo, draft(base, "a", "2"))[0]
	o.commit("b", "3")
	must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "x", New: id}})...)
	o.git("fsck", "--strict", id)
}

func TestPushWhoseAnswerIsLost(t *testing.T) {
	for _, tookEffect := range []bool{false, true} {
		t.Run(fmt.Sprint(tookEffect), func(t *testing.T) {
			o := newOrigin(t)
			base := o.commit("a", "1")
			o.git("branch", "old")
			repo := o.open(options(t))
			id := commitAll(t, repo, draft(base, "a", "2"))[0]
			var pushes atomic.Int32
			o.intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) bool {
				if !strings.HasSuffix(r.URL.Path, "git-receive-pack") || pushes.Add(1) > 1 {
					return false
				}
				if tookEffect {
					backend.ServeHTTP(httptest.NewRecorder(), r)
				}
				w.WriteHeader(http.StatusBadGateway)
				return true
			})
			must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "new", New: id}, {Branch: "old", Old: base}})...)
			if got := o.git("branch", "--format=%(refname:short)"); got != "new\ntrunk" || (pushes.Load() == 1) != tookEffect {
				t.Errorf("after %d pushes the branches are %q", pushes.Load(), got)
			}
		})
	}
}

func TestCommitRefusesWhatIsNoPlainFile(t *testing.T) {
	o := newOrigin(t)
	must(t, os.Symlink("dir", filepath.Join(o.dir, "link")))
	base := o.commit("dir/a", "1")
	repo := o.open(options(t))
	for _, path := range []string{"link", "link/a", "dir", "dir/a/b", "../x", "/x", ".GIT/config", "."} {
		if _, err := repo.Commit(t.Context(), []git.Draft{draft(base, path, "x")}); err == nil {
			t.Errorf("wrote %q", path)
		}
	}
}
