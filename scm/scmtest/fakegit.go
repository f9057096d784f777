package scmtest

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
)

// serveGit speaks git's smart HTTP protocol through the real programs.
func (f *Fake) serveGit(w http.ResponseWriter, r *http.Request, name, rest string) {
	service, advertise := rest, rest == "info/refs"
	if advertise {
		service = r.URL.Query().Get("service")
	}
	push := service == "git-receive-pack"
	if !push && service != "git-upload-pack" {
		http.NotFound(w, r)
		return
	}
	repo, status := f.admitGit(r, name, push)
	if status != http.StatusOK {
		w.Header().Set("WWW-Authenticate", `Basic realm="fake"`)
		http.Error(w, http.StatusText(status), status)
		return
	}

	cmd := repo.git.command(strings.TrimPrefix(service, "git-"), "--stateless-rpc", ".")
	protocol := r.Header.Get("Git-Protocol")
	cmd.Env, cmd.Stdin = append(cmd.Env, "GIT_PROTOCOL="+protocol), r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, err := gzip.NewReader(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		cmd.Stdin = body
	}
	kind, preamble := "result", ""
	if advertise {
		kind, cmd.Stdin, cmd.Args = "advertisement", nil, append(cmd.Args, "--advertise-refs")
		if line := "# service=" + service + "\n"; push || !strings.Contains(protocol, "version=2") {
			preamble = fmt.Sprintf("%04x%s0000", len(line)+4, line)
		}
	} else if push {
		// A push and its effect on pull requests are one step, done before the reply.
		f.mu.Lock()
		defer f.mu.Unlock()
	}
	out, _ := cmd.Output() // Git reports a failure to its client, in the output.
	if push && !advertise {
		f.refresh(repo)
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-"+kind)
	_, _ = w.Write(append([]byte(preamble), out...))
}

func (f *Fake) admitGit(r *http.Request, name string, push bool) (*fakeRepo, int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	repo := f.find(name)
	_, token, given := r.BasicAuth()
	switch {
	case !given && repo != nil && repo.kind == Public && !push:
		return repo, http.StatusOK
	case !given:
		return nil, http.StatusUnauthorized
	case repo == nil:
		return nil, http.StatusNotFound
	}
	switch read, write := f.dialect.access(token, repo); {
	case !read:
		return nil, http.StatusUnauthorized
	case push && (!write || !repo.writable()):
		return nil, http.StatusForbidden
	}
	return repo, http.StatusOK
}

func (r *fakeRepo) writable() bool {
	return r.kind != Archived && r.kind != Mirror && r.kind != ReadOnly
}
