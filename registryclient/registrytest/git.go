package registrytest

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Repo is a git repository, served read-only at https://HOST/OWNER/REPO[.git].
// Its objects are written directly, so that publishing starts no process.
type Repo struct {
	dir string

	mu       sync.Mutex
	branches map[string]string
	written  map[string]bool
	packer   *zlib.Writer
}

// Repo returns the repository HOST/OWNER/REPO, creating it if need be. Its
// default branch is main.
func (s *Server) Repo(name string) *Repo {
	name = strings.ToLower(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.repos[name] == nil {
		r := &Repo{
			dir:      filepath.Join(s.dir, "git", fmt.Sprint(len(s.repos))),
			branches: map[string]string{}, written: map[string]bool{},
			packer: must(zlib.NewWriterLevel(nil, zlib.BestSpeed)),
		}
		r.write("HEAD", []byte("ref: refs/heads/main\n"))
		r.write("config", []byte("[core]\nbare = true\n[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"))
		check(os.Mkdir(filepath.Join(r.dir, "objects"), 0o755))
		check(os.Mkdir(filepath.Join(r.dir, "refs"), 0o755))
		s.repos[name] = r
	}
	return s.repos[name]
}

// Commit is a commit to be made.
type Commit struct {
	Files     Files // the whole tree, not a change to it
	Links     Files // symbolic links and their targets
	Message   string
	Date      time.Time // defaults to the start of 2020
	Branch    string    // defaults to main, from which a new branch starts
	Tag       string
	Annotated bool      // the tag is an object of its own
	Tagged    time.Time // an annotated tag's date; defaults to Date
}

// Commit adds a commit to its branch, and returns its ID.
func (r *Repo) Commit(c Commit) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	leaves := map[string]treeEntry{}
	for mode, files := range map[string]Files{"100644": c.Files, "120000": c.Links} {
		for name, content := range files {
			leaves[name] = treeEntry{mode, r.object("blob", content)}
		}
	}
	if c.Date.IsZero() {
		c.Date = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	branch := cmp.Or(c.Branch, "main")
	const ident = "Upstream <upstream@example.test> %d +0000"
	person, tagger := fmt.Sprintf(ident, c.Date.Unix()), fmt.Sprintf(ident, cmp.Or(c.Tagged, c.Date).Unix())
	text := "tree " + r.tree(leaves) + "\n"
	if parent := cmp.Or(r.branches[branch], r.branches["main"]); parent != "" {
		text += "parent " + parent + "\n"
	}
	message := cmp.Or(c.Message, strings.TrimSpace("Release "+c.Tag))
	id := r.object("commit", text+"author "+person+"\ncommitter "+person+"\n\n"+message+"\n")
	r.branches[branch] = id
	r.write("refs/heads/"+branch, []byte(id))
	switch {
	case c.Tag != "" && c.Annotated:
		r.Tag(c.Tag, r.object("tag", "object "+id+"\ntype commit\ntag "+c.Tag+"\ntagger "+tagger+"\n\n"+message+"\n"))
	case c.Tag != "":
		r.Tag(c.Tag, id)
	}
	return id
}

// Tag creates or moves a light tag.
func (r *Repo) Tag(name, commit string) { r.write("refs/tags/"+name, []byte(commit)) }

type treeEntry struct{ mode, id string }

func (r *Repo) tree(leaves map[string]treeEntry) string {
	entries, folders := map[string]treeEntry{}, map[string]map[string]treeEntry{}
	for name, leaf := range leaves {
		folder, rest, nested := strings.Cut(name, "/")
		if !nested {
			entries[name] = leaf
			continue
		}
		if folders[folder] == nil {
			folders[folder] = map[string]treeEntry{}
		}
		folders[folder][rest] = leaf
	}
	for name, folder := range folders {
		entries[name+"/"] = treeEntry{"40000", r.tree(folder)} // Git sorts a folder as if a slash followed it.
	}
	var tree []byte
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		tree = fmt.Appendf(tree, "%s %s\x00%s", entries[name].mode, strings.TrimSuffix(name, "/"), must(hex.DecodeString(entries[name].id)))
	}
	return r.object("tree", string(tree))
}

func (r *Repo) object(kind, content string) string {
	data := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	id := fmt.Sprintf("%x", sha1.Sum(data))
	if !r.written[id] {
		var packed bytes.Buffer
		r.packer.Reset(&packed)
		must(r.packer.Write(data))
		check(r.packer.Close())
		r.write("objects/"+id[:2]+"/"+id[2:], packed.Bytes())
		r.written[id] = true
	}
	return id
}

// write replaces a file in one step, as git may be reading it.
func (r *Repo) write(name string, data []byte) {
	path := filepath.Join(r.dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path+".lock", data, 0o644))
	check(os.Rename(path+".lock", path))
}

// gitTarget returns the repository that a request of git's is for, or nil.
func (s *Server) gitTarget(r *http.Request) (repo *Repo, service string) {
	for _, service := range []string{"/info/refs", "/git-upload-pack"} {
		if name, ok := strings.CutSuffix(r.URL.Path, service); ok {
			return read(s, s.repos, strings.ToLower(r.Host+strings.TrimSuffix(name, ".git"))), service
		}
	}
	return nil, ""
}

func (r *Repo) serve(w http.ResponseWriter, req *http.Request, service string) {
	// CGI needs the length of a body, which git may send in chunks.
	body, err := io.ReadAll(req.Body)
	if err != nil {
		refuse(w, http.StatusBadRequest)
		return
	}
	req.Body, req.ContentLength, req.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	req.URL.Path = "/" + filepath.Base(r.dir) + service
	(&cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Dir: r.dir,
		Env:    []string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.dir), "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
		Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
	}).ServeHTTP(w, req)
}
