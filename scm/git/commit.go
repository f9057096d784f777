package git

import (
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"
)

// Draft is a commit to be made on one parent. Files replace existing files and
// keep their modes; one that does not exist is added as a plain file.
type Draft struct {
	Parent  string
	Files   map[string][]byte
	Message func(tree string) string // the trailer records the tree's ID
	Author  Person
	Time    time.Time
	// SigningKey, if set, is the path of an SSH or armoured OpenPGP private key.
	SigningKey string
}

// Commit writes the drafts together and returns their IDs. The objects are
// written here, not by git: that starts no process, and leaves the user's hooks,
// identity and line-ending settings no way in.
func (r *Repo) Commit(ctx context.Context, drafts []Draft) ([]string, error) {
	ids := make([]string, len(drafts))
	for i, d := range drafts {
		tree, err := r.WriteTree(ctx, d)
		if err != nil {
			return nil, err
		}
		if d.Time.IsZero() {
			d.Time = time.Now()
		}
		who := fmt.Sprintf("%s <%s> %d +0000", identityPart(d.Author.Name), identityPart(d.Author.Email), d.Time.Unix())
		headers := fmt.Sprintf("tree %s\nparent %s\nauthor %s\ncommitter %s\n", tree, d.Parent, who, who)
		body := "\n" + strings.TrimSuffix(strings.ReplaceAll(d.Message(tree), "\x00", ""), "\n") + "\n"
		if d.SigningKey != "" {
			signature, err := sign(d.SigningKey, []byte(headers+body))
			if err != nil {
				return nil, fmt.Errorf("cannot sign with %s: %w", d.SigningKey, err)
			}
			name := map[int]string{sha1Length: "gpgsig", sha256Length: "gpgsig-sha256"}[len(tree)]
			headers += name + " " + strings.ReplaceAll(strings.TrimSpace(signature), "\n", "\n ") + "\n"
		}
		if ids[i], err = r.write("commit", []byte(headers+body), tree); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// identityPart drops what would end a name or address early.
func identityPart(s string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r < ' ' || r == '<' || r == '>' {
			return -1
		}
		return r
	}, s))
}

// WriteTree writes a draft's files and returns the ID of the tree that its commit has.
func (r *Repo) WriteTree(ctx context.Context, d Draft) (string, error) {
	parent, err := r.Tree(ctx, d.Parent)
	if err != nil {
		return "", err
	}
	paths := slices.Collect(maps.Keys(d.Files))
	for _, path := range paths {
		if !fs.ValidPath(path) || path == "." || strings.Contains(path, "\x00") || strings.Contains("/"+strings.ToLower(path)+"/", "/.git/") {
			return "", pathError("write", path, fs.ErrInvalid)
		}
	}
	if _, err := parent.findAll(paths); err != nil {
		return "", err
	}
	return parent.rewrite(parent.root.id, "", d.Files)
}

// rewrite stores the folder at prefix with files put in it. An empty id is a new folder.
func (t *Tree) rewrite(id, prefix string, files map[string][]byte) (_ string, err error) {
	var entries []entry
	if id != "" {
		if entries, err = t.repo.entries(t.ctx, id); err != nil {
			return "", err
		}
		entries = slices.Clone(entries)
	}
	slot := func(name string, mode uint64) (*entry, error) {
		i, ok := slices.BinarySearchFunc(entries, name, byName)
		if !ok {
			entries = slices.Insert(entries, i, entry{name: name, mode: mode})
		}
		if !entries[i].is(mode & modeType) {
			return nil, fmt.Errorf("cannot write %s: a link, a submodule or another kind of entry is in the way", prefix+name)
		}
		return &entries[i], nil
	}
	folders := map[string]map[string][]byte{}
	for path, content := range files {
		if name, rest, nested := strings.Cut(path, "/"); nested {
			if folders[name] == nil {
				folders[name] = map[string][]byte{}
			}
			folders[name][rest] = content
			continue
		}
		e, err := slot(path, modeFile|0o644)
		if err == nil {
			e.id, err = t.repo.write("blob", content, t.root.id)
		}
		if err != nil {
			return "", err
		}
	}
	for name, inside := range folders {
		e, err := slot(name, modeTree)
		if err == nil {
			e.id, err = t.rewrite(e.id, prefix+name+"/", inside)
		}
		if err != nil {
			return "", err
		}
	}
	return t.repo.write("tree", encodeTree(entries), t.root.id)
}

func encodeTree(entries []entry) (data []byte) {
	// Git sorts a folder as if its name ended in a slash.
	key := func(e entry) string {
		if e.is(modeTree) {
			return e.name + "/"
		}
		return e.name
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(key(a), key(b)) })
	for _, e := range entries {
		data = fmt.Appendf(data, "%o %s\x00", e.mode, e.name)
		data, _ = hex.AppendDecode(data, []byte(e.id))
	}
	return data
}
