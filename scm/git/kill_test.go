package git_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
)

// The test runs itself again as the process that is killed.
func TestAKilledProcessLeavesTheCacheUsable(t *testing.T) {
	const variable = "TFBUMP_TEST_FETCH"
	sharing := func(dir string) git.Options {
		opts := options(t)
		var err error
		opts.Cache, err = cache.Open(dir)
		must(t, err)
		return opts
	}
	if args := strings.Split(os.Getenv(variable), "\n"); len(args) == 3 {
		repo, err := git.New(sharing(args[0])).Open(t.Context(), func(context.Context) (git.Remote, error) { return git.Remote{URL: args[1]}, nil })
		must(t, err)
		must(t, repo.Fetch(t.Context(), git.Whole, 1, args[2]))
		return
	}

	o, dir := newOrigin(t), t.TempDir()
	noise := make([]byte, 400<<10)
	_, _ = rand.Read(noise)
	commit := o.commit("a", "1", "noise", string(noise))
	// The pack stops half way.
	cut, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	o.intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) bool {
		whole := httptest.NewRecorder()
		backend.ServeHTTP(whole, r)
		w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
		_, _ = w.Write(whole.Body.Next(len(noise) / 2))
		if whole.Body.Len() > 0 {
			<-cut.Done()
		}
		return true
	})
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), variable+"="+dir+"\n"+o.url+"\n"+commit, "TMPDIR="+t.TempDir())
	must(t, victim.Start())
	count := func(pattern string) int {
		found, _ := filepath.Glob(filepath.Join(dir, "*", "git", pattern))
		return len(found)
	}
	const halfPack = "*/objects/pack/tmp_*"
	for start := time.Now(); count(halfPack) == 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the fetch did not start")
		}
	}
	if must(t, sharing(dir).Cache.Trim(0)); count(halfPack) == 0 {
		t.Error("trimmed what another process has open")
	}
	must(t, victim.Process.Kill())
	_ = victim.Wait() // It was killed.

	// Its git lives on, beside ours.
	o.intercept(nil)
	opts := sharing(dir)
	repo := o.open(opts)
	if left := count(halfPack) + count("*/tmp/*"); left > 0 {
		t.Errorf("%d of its files were left", left)
	}
	wantFile(t, treeAt(t, repo, git.Whole, commit), "a", "1")
	if must(t, repo.Close(), opts.Cache.Trim(0)); count("*") > 0 {
		t.Error("the killed process still holds its folder")
	}
}
