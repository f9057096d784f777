package scmtest

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tfbump/tfbump/scm/git"
)

const mainBranch = "main"

// bare is a real bare repository that is read and written without starting git,
// which keeps thousands of them cheap. Its settings keep objects and refs loose.
type bare struct {
	t   T
	dir string
}

const bareConfig = `[core]
	bare = true
	fsync = none
[transfer]
	unpackLimit = 1000000
[gc]
	auto = 0
[maintenance]
	auto = false
[receive]
	autogc = false
[uploadpack]
	allowFilter = true
	allowAnySHA1InWant = true
`

func newBare(t T, dir string) bare {
	b := bare{t, dir}
	must(t, os.MkdirAll(filepath.Join(dir, "objects"), 0o755))
	must(t, os.MkdirAll(filepath.Join(dir, "refs", "heads"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/"+mainBranch+"\n"), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "config"), []byte(bareConfig), 0o644))
	return b
}

func (b bare) command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = b.dir, GitEnv()
	return cmd
}

// put is atomic, as git may be reading.
func (b bare) put(name string, data []byte) {
	path, tmp := filepath.Join(b.dir, name), filepath.Join(b.dir, "incoming")
	must(b.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(b.t, os.WriteFile(tmp, data, 0o644))
	must(b.t, os.Rename(tmp, path))
}

func (b bare) branches() map[string]string {
	heads, branches := os.DirFS(filepath.Join(b.dir, "refs", "heads")), map[string]string{}
	must(b.t, fs.WalkDir(heads, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, ".lock") {
			var data []byte
			if data, err = fs.ReadFile(heads, name); err == nil {
				branches[name] = strings.TrimSpace(string(data))
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // A push deleted it just now.
			return nil
		}
		return err
	}))
	return branches
}

// setBranch deletes the branch if commit is empty.
func (b bare) setBranch(branch, commit string) {
	if commit == "" {
		must(b.t, os.RemoveAll(filepath.Join(b.dir, "refs", "heads", branch)))
		return
	}
	b.put("refs/heads/"+branch, []byte(commit+"\n"))
}

func (b bare) resolve(rev string) string {
	if commit, ok := b.branches()[rev]; ok {
		return commit
	}
	if !b.has(rev) {
		b.t.Fatalf("scmtest: there is no branch or commit %q", rev)
	}
	return rev
}

func objectPath(id string) string { return filepath.Join("objects", id[:2], id[2:]) }

func (b bare) has(id string) bool {
	if len(id) != 2*sha1.Size {
		return false
	}
	_, err := os.Stat(filepath.Join(b.dir, objectPath(id)))
	return err == nil
}

// A new compressor costs far more than a small object does.
var compressors = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.NoCompression)
	return w
}}

func (b bare) write(kind string, data []byte) string {
	object := append(fmt.Appendf(nil, "%s %d\x00", kind, len(data)), data...)
	id := fmt.Sprintf("%x", sha1.Sum(object))
	if !b.has(id) {
		var buf bytes.Buffer
		w := compressors.Get().(*zlib.Writer)
		defer compressors.Put(w)
		w.Reset(&buf)
		_, err := w.Write(object)
		must(b.t, errors.Join(err, w.Close()))
		b.put(objectPath(id), buf.Bytes())
	}
	return id
}

func (b bare) read(id string) []byte {
	file, err := os.ReadFile(filepath.Join(b.dir, objectPath(id)))
	must(b.t, err)
	r, err := zlib.NewReader(bytes.NewReader(file))
	must(b.t, err)
	object, err := io.ReadAll(r)
	must(b.t, err)
	_, data, _ := bytes.Cut(object, []byte{0})
	return data
}

type entry struct{ mode, id string }

const treeMode = "40000"

// entries returns the files at any depth of a tree, by path.
func (b bare) entries(tree string) map[string]entry {
	files := map[string]entry{}
	var walk func(prefix, tree string)
	walk = func(prefix, tree string) {
		for data := b.read(tree); len(data) > 0; {
			header, rest, _ := bytes.Cut(data, []byte{0})
			mode, name, _ := strings.Cut(string(header), " ")
			if id := hex.EncodeToString(rest[:sha1.Size]); mode == treeMode {
				walk(prefix+name+"/", id)
			} else {
				files[prefix+name] = entry{mode, id}
			}
			data = rest[sha1.Size:]
		}
	}
	walk("", tree)
	return files
}

func (b bare) filesOf(commit string) map[string]entry { return b.entries(b.commit(commit).Tree) }

func (b bare) writeTree(files map[string]entry) string {
	// Git sorts a folder as if its name ended in a slash.
	level, folders := map[string]entry{}, map[string]map[string]entry{}
	for path, e := range files {
		name, rest, nested := strings.Cut(path, "/")
		if !nested {
			level[name] = e
			continue
		}
		if folders[name] == nil {
			folders[name] = map[string]entry{}
		}
		folders[name][rest] = e
	}
	for name, inside := range folders {
		level[name+"/"] = entry{treeMode, b.writeTree(inside)}
	}
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(level)) {
		var err error
		data, err = hex.AppendDecode(fmt.Appendf(data, "%s %s\x00", level[name].mode, strings.TrimSuffix(name, "/")), []byte(level[name].id))
		must(b.t, err)
	}
	return b.write("tree", data)
}

func (b bare) commit(id string) git.Commit {
	header, message, _ := strings.Cut(string(b.read(id)), "\n\n")
	c := git.Commit{ID: id, Message: message}
	for line := range strings.SplitSeq(header, "\n") {
		key, value, _ := strings.Cut(line, " ")
		name, rest, _ := strings.Cut(value, " <")
		email, when, _ := strings.Cut(rest, "> ")
		switch key {
		case "tree":
			c.Tree = value
		case "parent":
			c.Parents = append(c.Parents, value)
		case "author":
			c.Author = git.Person{Name: name, Email: email}
		case "committer":
			seconds, err := strconv.ParseInt(strings.Fields(when)[0], 10, 64)
			must(b.t, err)
			c.Committer, c.Time = git.Person{Name: name, Email: email}, time.Unix(seconds, 0)
		}
	}
	return c
}

func (b bare) writeCommit(c git.Commit) string {
	data := fmt.Appendf(nil, "tree %s\n", c.Tree)
	for _, parent := range c.Parents {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	return b.write("commit", fmt.Appendf(data, "author %s <%s> %d +0000\ncommitter %s <%s> %[3]d +0000\n\n%[6]s",
		c.Author.Name, c.Author.Email, c.Time.Unix(), c.Committer.Name, c.Committer.Email, c.Message))
}
