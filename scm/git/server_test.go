package git_test

import (
	"context"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
)

// origin is a real repository behind git's own HTTP back end.
type origin struct {
	t      *testing.T
	dir    string
	server *httptest.Server
	url    string

	mu       sync.Mutex
	requests []*http.Request
	// before, if it returns true, has answered in the back end's stead.
	before func(w http.ResponseWriter, r *http.Request, backend http.Handler) bool
}

func newOrigin(t *testing.T, initArgs ...string) *origin {
	t.Parallel()
	o := &origin{t: t, dir: filepath.Join(t.TempDir(), "repo")}
	must(t, os.Mkdir(o.dir, 0o755))
	o.git(append([]string{"init", "-q", "--template=", "-b", "trunk"}, initArgs...)...)
	o.configure("[uploadpack]\nallowFilter = true\n[http]\nreceivepack = true\n[receive]\nfsckObjects = true\nautogc = false\n[maintenance]\nauto = false\n")
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Stderr: t.Output(),
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(o.dir), "GIT_HTTP_EXPORT_ALL=1"}}
	o.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		o.requests = append(o.requests, r.Clone(context.Background()))
		before := o.before
		o.mu.Unlock()
		if before == nil || !before(w, r, backend) {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(o.server.Close)
	o.url = o.server.URL + "/repo"
	return o
}

func (o *origin) intercept(before func(http.ResponseWriter, *http.Request, http.Handler) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.before = before
}

func (o *origin) configure(text string) {
	path := filepath.Join(o.dir, ".git", "config")
	old, err := os.ReadFile(path)
	must(o.t, err)
	must(o.t, os.WriteFile(path, append(old, text...), 0o644))
}

// seen returns the requests since the last call.
func (o *origin) seen() []*http.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	requests := o.requests
	o.requests = nil
	return requests
}

// wantRounds checks the git commands that reached the server since the last call.
func (o *origin) wantRounds(want int) {
	o.t.Helper()
	if got := len(o.seen()); got != 2*want {
		o.t.Errorf("the server got %d requests, want %d rounds of two", got, want)
	}
}

func (o *origin) git(args ...string) string {
	o.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = o.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Author", "GIT_AUTHOR_EMAIL=author@example.test", "GIT_AUTHOR_DATE=2020-01-01T00:00:00Z",
		"GIT_COMMITTER_NAME=Committer", "GIT_COMMITTER_EMAIL=committer@example.test", "GIT_COMMITTER_DATE=2021-01-01T00:00:00Z"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		o.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit takes paths and contents in turn.
func (o *origin) commit(files ...string) string {
	o.t.Helper()
	for i := 0; i < len(files); i += 2 {
		write(o.t, filepath.Join(o.dir, files[i]), files[i+1])
	}
	o.git("add", "-A")
	o.git("commit", "-q", "--allow-empty", "-m", "Change\n\nBody")
	return o.git("rev-parse", "HEAD")
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func options(t *testing.T, env ...string) git.Options {
	store, err := cache.Open(t.TempDir())
	must(t, err)
	return git.Options{
		Env:   append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}, env...),
		Cache: store,
		Sleep: func(context.Context, time.Duration) error { return nil },
	}
}

func (o *origin) open(opts git.Options) *git.Repo {
	o.t.Helper()
	repo, err := git.New(opts).Open(o.t.Context(), func(context.Context) (git.Remote, error) {
		return git.Remote{URL: o.url, User: "bot", Password: "s3cret", Trusted: true}, nil
	})
	must(o.t, err)
	o.t.Cleanup(func() { _ = repo.Close() })
	return repo
}

func treeAt(t *testing.T, repo *git.Repo, filter git.Filter, commit string) *git.Tree {
	t.Helper()
	must(t, repo.Fetch(t.Context(), filter, 1, commit))
	tree, err := repo.Tree(t.Context(), commit)
	must(t, err)
	return tree
}

func wantFile(t *testing.T, tree *git.Tree, path, want string) {
	t.Helper()
	if got, err := tree.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func draft(parent string, files ...string) git.Draft {
	d := git.Draft{
		Parent: parent, Files: map[string][]byte{}, Time: time.Unix(1700000000, 0),
		Author:  git.Person{Name: "tfbump", Email: "bot@example.test"},
		Message: func(tree string) string { return "Update\n\nTree: " + tree },
	}
	for i := 0; i < len(files); i += 2 {
		d.Files[files[i]] = []byte(files[i+1])
	}
	return d
}

func commitAll(t *testing.T, repo *git.Repo, drafts ...git.Draft) []string {
	t.Helper()
	ids, err := repo.Commit(t.Context(), drafts)
	must(t, err)
	return ids
}
