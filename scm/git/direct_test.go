package git_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

func directOptions(t *testing.T, env ...string) git.Options {
	opts := options(t, env...)
	opts.HTTP = transport.New(transport.Options{Sleep: opts.Sleep})
	t.Cleanup(opts.HTTP.CloseIdleConnections)
	return opts
}

// wantSenders checks who sent the requests since the last call.
func (o *origin) wantSenders(want string) {
	o.t.Helper()
	var senders []string
	for _, r := range o.seen() {
		name, _, _ := strings.Cut(r.UserAgent(), "/")
		senders = append(senders, name)
	}
	if got := strings.Join(senders, " "); got != want {
		o.t.Errorf("the requests came from %q, want %q", got, want)
	}
}

func TestOneRequestListsWhatGitDoes(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit("a", "one")
	o.git("tag", "light")
	o.git("tag", "-am", "Release", "v1.0.0")
	o.git("branch", "other")
	o.git("update-ref", "refs/pull/1/head", commit)
	want, err := git.New(options(t)).Refs(t.Context(), git.Remote{URL: o.url})
	must(t, err)
	o.wantSenders("git git")
	got, err := git.New(directOptions(t)).Refs(t.Context(), git.Remote{URL: o.url})
	must(t, err)
	o.wantSenders("tfbump")
	if !reflect.DeepEqual(got, want) || got.Branches["other"] != commit {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOneRequestFetches(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			o := newOrigin(t, "--object-format="+format)
			o.intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				if user, password, _ := r.BasicAuth(); user != "bot" || password != "s3cret" {
					t.Errorf("the login is %q, %q", user, password)
				}
				return false
			})
			o.commit("a/b", "old")
			commit, repo := o.commit("a/b", "new", "c", "other"), o.open(directOptions(t))
			tree := treeAt(t, repo, git.NoBlobs, commit)
			o.wantSenders("tfbump")
			wantFile(t, tree, "a/b", "new")
			o.wantSenders("tfbump")
			next := commitAll(t, repo, draft(commit, "a/b", "newer"))[0]
			must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "next", New: next}})...)
		})
	}
}

func TestGitTakesOverFromAnythingButSuccess(t *testing.T) {
	cut := func(bytes int) func(http.ResponseWriter, *http.Request, http.Handler) {
		return func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
			whole := httptest.NewRecorder()
			backend.ServeHTTP(whole, r)
			w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()-bytes])
		}
	}
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request, http.Handler){
		"a demand for credentials": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusUnauthorized) },
		"a web page":               func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "0000") },
		"a reply cut short":        cut(30),
		"a redirect": func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"an older protocol": func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
			r.Header.Del("Git-Protocol")
			backend.ServeHTTP(w, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrigin(t)
			commit := o.commit("a", "one")
			o.intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) bool {
				if r.UserAgent() == "tfbump" {
					answer(w, r, backend)
				}
				return r.UserAgent() == "tfbump"
			})
			refs, err := git.New(directOptions(t)).Refs(t.Context(), git.Remote{URL: o.url})
			if err != nil || refs.Branches["trunk"] != commit {
				t.Fatalf("got %+v, %v", refs, err)
			}
			o.wantSenders("tfbump git git")
			wantFile(t, treeAt(t, o.open(directOptions(t)), git.NoBlobs, commit), "a", "one")
			o.wantSenders("tfbump git git git git")
		})
	}
}

func TestGitsOwnHTTPSettingsAreNeverBypassed(t *testing.T) {
	o := newOrigin(t)
	o.commit("a", "one")
	for _, env := range [][]string{
		{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=X-Team: platform"},
		{"GIT_SSL_CAINFO=/etc/own-authority.pem"},
	} {
		_, err := git.New(directOptions(t, env...)).Refs(t.Context(), git.Remote{URL: o.url})
		must(t, err)
		o.wantSenders("git git")
	}
}

func TestCallersShareFetchesButNotFaults(t *testing.T) {
	o := newOrigin(t)
	var commits []string
	for i := range 6 {
		commits = append(commits, o.commit("a", fmt.Sprint(i)))
	}
	o.intercept(func(http.ResponseWriter, *http.Request, http.Handler) bool {
		time.Sleep(500 * time.Millisecond) // The others arrive meanwhile.
		return false
	})
	fetchAll := func(repo *git.Repo, ids []string) []error {
		errs := make([]error, len(ids))
		var wg sync.WaitGroup
		for i, id := range ids {
			wg.Go(func() { errs[i] = repo.Fetch(t.Context(), git.Whole, 1, id) })
		}
		wg.Wait()
		return errs
	}

	repo := o.open(directOptions(t))
	must(t, fetchAll(repo, commits)...)
	for i, commit := range commits {
		wantFile(t, treeAt(t, repo, git.Whole, commit), "a", fmt.Sprint(i))
	}
	if got := len(o.seen()); got > 2 {
		t.Errorf("six commits took %d requests", got)
	}

	errs := fetchAll(o.open(directOptions(t)), []string{commits[0], commits[1], strings.Repeat("1", 40), commits[2]})
	if must(t, errs[0], errs[1], errs[3]); !errors.Is(errs[2], transport.ErrDenied) {
		t.Errorf("a commit that does not exist: %v", errs[2])
	}
}
