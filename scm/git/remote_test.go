package git_test

import (
	"context"
	"encoding/pem"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

// withHome returns options for a user with these files at home.
func withHome(t *testing.T, files ...string) git.Options {
	home := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		write(t, filepath.Join(home, files[i]), files[i+1])
	}
	return options(t, "HOME="+home)
}

func (o *origin) requireLogin() {
	o.intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		if _, password, _ := r.BasicAuth(); password == "s3cret" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
}

func TestWhichCredentialsAreUsed(t *testing.T) {
	o := newOrigin(t)
	o.commit("a", "1")
	o.requireLogin()
	withLogin := strings.Replace(o.url, "//", "//bot:s3cret@", 1)
	const helper = "[credential]\nhelper = \"!f() { echo username=me; echo password=s3cret; }; f\"\n"
	const header = "[http]\nextraHeader = Authorization: Basic Ym90OnMzY3JldA==\n"
	const netrc = "machine 127.0.0.1 login me password s3cret\n"
	rewrite := "[url \"" + withLogin + "\"]\ninsteadOf = https://git.example.test/net\n"
	for name, c := range map[string]struct {
		remote git.Remote
		home   []string
		works  bool
	}{
		"ours":                          {git.Remote{URL: o.url, Password: "s3cret", Trusted: true}, nil, true},
		"ours, wrong":                   {git.Remote{URL: o.url, Password: "wr0ng", Trusted: true}, []string{".gitconfig", helper}, false},
		"ours, beside the user's":       {git.Remote{URL: o.url, Password: "s3cret", Trusted: true}, []string{".gitconfig", "[http]\nextraHeader = Authorization: Basic eDp5\n"}, true},
		"ours, untrusted and not https": {git.Remote{URL: o.url, Password: "s3cret"}, nil, false},
		"ours, rewritten elsewhere":     {git.Remote{URL: "https://git.example.test/net", Password: "s3cret"}, []string{".gitconfig", strings.Replace(rewrite, "bot:s3cret@", "", 1)}, false},
		"ours, beside a rewrite's":      {git.Remote{URL: o.url, Password: "s3cret", Trusted: true}, []string{".gitconfig", "[url \"" + strings.Replace(withLogin, "s3cret", "weak", 1) + "\"]\ninsteadOf = " + o.url + "\n"}, true},
		"none":                          {git.Remote{URL: o.url, Trusted: true}, nil, false},
		"in the source":                 {git.Remote{URL: withLogin}, nil, true},
		"helper":                        {git.Remote{URL: o.url, Trusted: true}, []string{".gitconfig", helper}, true},
		"header":                        {git.Remote{URL: o.url, Trusted: true}, []string{".gitconfig", header}, true},
		"netrc":                         {git.Remote{URL: o.url, Trusted: true}, []string{".netrc", netrc}, true},
		"netrc, untrusted, not https":   {git.Remote{URL: o.url}, []string{".netrc", netrc}, false},
		"insteadOf":                     {git.Remote{URL: "https://git.example.test/net"}, []string{".gitconfig", rewrite}, true},
		"anonymous":                     {git.Remote{URL: withLogin, Trusted: true, Anonymous: true}, []string{".gitconfig", helper + header, ".netrc", netrc}, false},
		"anonymous, insteadOf":          {git.Remote{URL: "https://git.example.test/net", Anonymous: true}, []string{".gitconfig", rewrite}, false},
	} {
		_, err := git.New(withHome(t, c.home...)).Refs(t.Context(), c.remote)
		if (err == nil) != c.works || err != nil && (!errors.Is(err, transport.ErrDenied) || strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "wr0ng")) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAHeaderForEveryHostGoesOnlyToNamedOnes(t *testing.T) {
	o := newOrigin(t)
	o.commit("a", "1")
	secure := httptest.NewTLSServer(o.server.Config.Handler)
	defer secure.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	write(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	for name, c := range map[string]struct {
		section string
		guard   *transport.Guard
		want    string
	}{
		"for every host":        {"http", nil, ""},
		"for this host":         {`http "` + secure.URL + `"`, nil, "Bearer s3cret"},
		"for every host, named": {"http", transport.NewGuard(secure.Listener.Addr().String()), "Bearer s3cret"},
	} {
		opts := withHome(t, ".gitconfig", "["+c.section+"]\nextraHeader = Authorization: Bearer s3cret\n")
		opts.Env, opts.Guard = append(opts.Env, "SSL_CERT_FILE="+authority), c.guard
		_, err := git.New(opts).Refs(t.Context(), git.Remote{URL: secure.URL + "/repo"})
		must(t, err)
		if got := o.seen()[0].Header.Get("Authorization"); got != c.want {
			t.Errorf("%s: sent %q, want %q", name, got, c.want)
		}
	}
}

func TestASourcesLoginGoesInTheClearOnlyToANamedHost(t *testing.T) {
	o := newOrigin(t)
	o.commit("a", "1")
	o.requireLogin()
	for guard, want := range map[*transport.Guard]error{nil: transport.ErrPlainHTTP, transport.NewGuard(o.server.Listener.Addr().String()): nil} {
		opts := options(t)
		opts.Guard = guard
		if _, err := git.New(opts).Refs(t.Context(), git.Remote{URL: o.url, Password: "s3cret"}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestCredentialsReachNoArgumentOrFile(t *testing.T) {
	o := newOrigin(t)
	commit, trace := o.commit("a", "1"), filepath.Join(t.TempDir(), "trace")
	o.requireLogin()
	opts := options(t, "GIT_TRACE="+trace)
	folder := opts.Cache.Path("git", o.url)
	o.url = strings.Replace(o.url, "//", "//bot:s3cret@", 1)
	repo := o.open(opts)
	must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "x", New: commitAll(t, repo, draft(commit, "a", "2"))[0]}})...)
	for _, root := range []string{trace, folder} {
		must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), "s3cret") || strings.Contains(string(data), "Ym90OnMzY3JldA") {
				t.Errorf("%s holds the password", path)
			}
			return err
		}))
	}
	data, err := os.ReadFile(trace)
	must(t, err)
	// Each of fetch and push starts a helper (two processes) and one packer.
	if started := strings.Count(string(data), "run_command: git "); started > 6 {
		t.Errorf("git started %d of its own commands:\n%s", started, data)
	}
}

func TestRedirects(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit("a", "1")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, o.server.URL+r.URL.RequestURI(), http.StatusFound)
	}))
	defer other.Close()
	o.intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		rest, renamed := strings.CutPrefix(r.URL.RequestURI(), "/old/")
		if renamed {
			http.Redirect(w, r, "/repo/"+rest, http.StatusMovedPermanently)
		}
		return renamed
	})
	for url, keepsLogin := range map[string]bool{o.server.URL + "/old": true, other.URL + "/repo": false} {
		o.url = url
		repo := o.open(options(t))
		wantFile(t, treeAt(t, repo, git.NoBlobs, commit), "a", "1")
		requests := o.seen()
		for _, r := range requests {
			if _, _, given := r.BasicAuth(); given != keepsLogin {
				t.Errorf("by way of %s, %s had a login: %v", url, r.URL, given)
			}
		}
		if len(requests) > 5 {
			t.Errorf("%d requests: the redirect was met more than once", len(requests))
		}
	}
}

func TestUntrustedAddressesNeverReachGit(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "trace")
	opts := withHome(t, ".gitconfig", "[url \"https://\"]\ninsteadOf = git://\n[url \"/srv/mirror/\"]\ninsteadOf = https://mirror.test/\n"+
		"[url \"https://corp.test\"]\ninsteadOf = https://alias.test\n")
	// Should a check fail, git finds no helper and no ssh to connect with.
	opts.Env = append(opts.Env, "GIT_TRACE="+trace, "GIT_EXEC_PATH="+t.TempDir(), "PATH="+t.TempDir())
	opts.Guard = transport.NewGuard()
	opts.Guard.Lookup = func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
	}
	client := git.New(opts)
	for _, url := range []string{
		"ext::true", "fd::0", "foo://host.test/a", "-u./x", "ssh://-oBad/a", "ssh://-x@host.test/a", "git@host.test:-x", "file:///srv/a", "/srv/a", "../a", "",
		"https://host.test/a\nb", `https://host.test\@other.test/a`, "ssh://host.test/a@[other.test]/b", "https://mirror.test/../a",
		"https://host.test/a", "git@host.test:a", "git://host.test/a", "https://alias.test.other.test/a", "https://alias.test@other.test/a",
	} {
		if _, err := client.Refs(t.Context(), git.Remote{URL: url}); !errors.Is(err, transport.ErrDenied) {
			t.Errorf("%q: %v", url, err)
		}
	}
	if data, _ := os.ReadFile(trace); strings.Contains(string(data), "ls-remote") {
		t.Errorf("git ran:\n%s", data)
	}
}

// withHelper returns options under which git runs a script instead of connecting.
func withHelper(t *testing.T, script string) git.Options {
	helpers := t.TempDir()
	write(t, filepath.Join(helpers, "git-remote-https"), "#!/bin/sh\n"+script+"\nexit 1\n")
	must(t, os.Chmod(filepath.Join(helpers, "git-remote-https"), 0o755))
	return options(t, "GIT_EXEC_PATH="+helpers)
}

func TestAnEndlessFetchIsStopped(t *testing.T) {
	opts := withHelper(t, `printf 'Receiving objects:  12%% (12/99), 2.01 GiB | 90.00 MiB/s\r' >&2; sleep 60`)
	if _, err := git.New(opts).Refs(t.Context(), git.Remote{URL: "https://host.test/a"}); !errors.Is(err, transport.ErrDenied) || !strings.Contains(err.Error(), "2 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestGitIsHeldToTheAddressesThatTheGuardSaw(t *testing.T) {
	opts := withHelper(t, "git config http.curloptResolve >&2")
	opts.Guard = transport.NewGuard()
	opts.Guard.Lookup = func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("2001:db8::1")}, nil
	}
	_, err := git.New(opts).Refs(t.Context(), git.Remote{URL: "https://host.test/a"})
	if err == nil || !strings.Contains(err.Error(), "host.test:443:203.0.113.7,[2001:db8::1]") {
		t.Errorf("got %v", err)
	}
}

func TestLocalSourcesNeedLeave(t *testing.T) {
	o := newOrigin(t)
	o.commit("a", "1")
	mine, mapped := options(t), withHome(t, ".gitconfig", "[url \""+filepath.Dir(o.dir)+"/\"]\ninsteadOf = https://git.example.test/\n")
	mine.LocalSources = true
	for url, opts := range map[string]git.Options{"file://" + o.dir: mine, "https://git.example.test/repo": mapped} {
		if refs, err := git.New(opts).Refs(t.Context(), git.Remote{URL: url}); err != nil || len(refs.Branches) != 1 {
			t.Errorf("%s: %v, %v", url, refs, err)
		}
	}
}

func TestUsersOwnSSHProxyAndAuthority(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit("a", "1")
	secure := httptest.NewTLSServer(o.server.Config.Handler)
	defer secure.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	write(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	for url, env := range map[string][]string{
		secure.URL + "/repo":           {"SSL_CERT_FILE=" + authority},
		"http://git.example.test/repo": {"http_proxy=" + o.server.URL},
		"git@alias:" + o.dir:           {"GIT_SSH_VARIANT=simple", `GIT_SSH_COMMAND=f() { /usr/bin/env -i PATH="$PATH" /bin/sh -c "$2"; }; f`},
	} {
		o.url = url
		wantFile(t, treeAt(t, o.open(options(t, env...)), git.Whole, commit), "a", "1")
	}
}

func TestFailuresAreClassifiedAndRetried(t *testing.T) {
	o := newOrigin(t)
	o.commit("a", "1")
	for _, c := range []struct {
		status, times, requests int
		retryAfter, want        string
	}{
		{502, 2, 4, "", "ok"}, {429, 1, 3, "5", "ok"}, {500, 9, 3, "", "passing"}, {429, 9, 1, "3600", "quota"}, {403, 9, 1, "", "denied"}, {404, 9, 1, "", "denied"},
	} {
		var calls atomic.Int32
		o.intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
			if int(calls.Add(1)) > c.times {
				return false
			}
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
			return true
		})
		_, err := git.New(options(t)).Refs(t.Context(), git.Remote{URL: o.url})
		got := "passing"
		if _, spent := errors.AsType[*transport.QuotaError](err); spent {
			got = "quota"
		} else if errors.Is(err, transport.ErrDenied) {
			got = "denied"
		} else if err == nil {
			got = "ok"
		}
		if got != c.want || int(calls.Load()) != c.requests {
			t.Errorf("%+v: %v after %d requests", c, err, calls.Load())
		}
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	o := newOrigin(t)
	o.intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool { <-r.Context().Done(); return true })
	opts := options(t)
	opts.Stall = 300 * time.Millisecond
	// The server closes only once git's helper is dead too.
	if _, err := git.New(opts).Refs(t.Context(), git.Remote{URL: o.url}); err == nil || !strings.Contains(err.Error(), "no answer") || errors.Is(err, transport.ErrDenied) {
		t.Errorf("got %v", err)
	}
}

func TestTheUsersRepositoryAndSettingsChangeNothing(t *testing.T) {
	o := newOrigin(t)
	commit, hooks := o.commit("a", "1"), t.TempDir()
	for _, hook := range []string{"pre-push", "reference-transaction"} {
		write(t, filepath.Join(hooks, hook), "#!/bin/sh\nexit 1\n")
		must(t, os.Chmod(filepath.Join(hooks, hook), 0o755))
	}
	odd := withHome(t, ".gitconfig", "[core]\nautocrlf = true\nhooksPath = "+hooks+"\n[commit]\ngpgSign = true\n[user]\nname = Me\n[safe]\nbareRepository = explicit\n"+
		"[push]\ngpgSign = true\nfollowTags = true\npushOption = ci.skip\n[fetch]\nprune = true\npruneTags = true\n[transfer]\nfsckObjects = true\n[protocol]\nversion = 0\n[color]\nui = always\n")
	elsewhere := t.TempDir()
	odd.Env = append(odd.Env, "GIT_DIR="+elsewhere, "GIT_OBJECT_DIRECTORY="+elsewhere, "GIT_INDEX_FILE="+elsewhere+"/index", "GIT_NAMESPACE=x", "LANG=de_DE.UTF-8",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=X-Mine: kept")
	want := commitAll(t, o.open(options(t)), draft(commit, "a", "x\r\n"))[0]
	o.seen()
	repo := o.open(odd)
	must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "x", New: commitAll(t, repo, draft(commit, "a", "x\r\n"))[0]}})...)
	if left, _ := os.ReadDir(elsewhere); o.git("rev-parse", "x") != want || len(left) > 0 || o.seen()[0].Header.Get("X-Mine") != "kept" {
		t.Errorf("pushed %s, want %s; wrote %v", o.git("rev-parse", "x"), want, left)
	}
}
