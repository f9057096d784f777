package registryclient_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/transport"
)

// world is a stand-in and a cache that outlives each run.
type world struct {
	*registrytest.Server
	t     *testing.T
	cache string
	forge *registryclient.Forge
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{Server: registrytest.Start(t), t: t, cache: t.TempDir()}
}

// run starts a run, and the counts with it.
func (w *world) run(env ...string) *registryclient.Client {
	opts := w.Options(w.cache, env...)
	opts.Forge = w.forge
	c := registryclient.New(opts)
	w.t.Cleanup(func() {
		if err := c.Close(); err != nil {
			w.t.Error(err)
		}
	})
	w.ResetCounts()
	return c
}

func (w *world) reply(pattern, body string) {
	w.Handle(pattern, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, body) }))
}

func (w *world) wantRequests(match string, want int) {
	w.t.Helper()
	if got := w.Requests(match); len(got) != want {
		w.t.Errorf("%d requests match %q, want %d: %v", len(got), match, want, got)
	}
}

// cached lists the files of one of the cache's buckets.
func (w *world) cached(bucket string) []string {
	return must(filepath.Glob(filepath.Join(filepath.Dir(must(cache.Open(w.cache)).Path(bucket, "")), "*")))
}

func (w *world) wantNotCached(secret string) {
	w.t.Helper()
	check(w.t, filepath.WalkDir(w.cache, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
			w.t.Errorf("%s holds %q", path, secret)
		}
		return err
	}))
}

func module(text string) source.Addr   { return must(source.ParseModule(text)).On(source.Terraform) }
func provider(text string) source.Addr { return must(source.ParseProvider(text)).On(source.Terraform) }

func release(name string) registryclient.Release {
	return registryclient.Release{Name: name, Version: version.Must(name)}
}

func day(n int) time.Time { return time.Date(2025, 3, n, 10, 0, 0, 0, time.UTC) }

func mainFile(content string) registrytest.Files { return registrytest.Files{"main.tf": content} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const lasting, passing = true, false

func wantError(t *testing.T, err error, denied bool, parts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, transport.ErrDenied) != denied {
		t.Fatalf("got %v, want an error with lasting = %v", err, denied)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("%q shows a secret", err)
	}
}

func names(t *testing.T, c *registryclient.Client, addr source.Addr) string {
	t.Helper()
	listing, err := c.Releases(t.Context(), addr)
	check(t, err)
	var names []string
	for _, r := range listing.Releases {
		names = append(names, r.Name)
	}
	return strings.Join(names, " ")
}

// readMain reads the main.tf that a source stands for, at a version if one is given.
func readMain(t *testing.T, c *registryclient.Client, text, at string) (string, error) {
	addr, r := module(text), registryclient.Release{Name: at}
	pkg, err := c.Package(t.Context(), addr, r)
	if err != nil {
		return "", err
	}
	files, dir, err := pkg.Open(t.Context())
	if err != nil {
		return "", err
	}
	data, err := fs.ReadFile(files, path.Join(dir, addr.Subdir, "main.tf"))
	return string(data), err
}

func wantMain(t *testing.T, c *registryclient.Client, text, at, want string) {
	t.Helper()
	if got, err := readMain(t, c, text, at); err != nil || got != want {
		t.Errorf("%s %s: got %q, %v; want %q", text, at, got, err, want)
	}
}

// home writes files into a new home folder, and returns the variable that names it.
func home(t *testing.T, files registrytest.Files) string {
	dir := t.TempDir()
	for name, content := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	return "HOME=" + dir
}
