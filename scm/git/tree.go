package git

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Tree is a commit's files as an fs.FS (also ReadDirFS, ReadFileFS, ReadLinkFS).
// Links are reported as such and never followed; submodules are left out. Stat
// and ReadDir fetch no file, but asking a file's Size does.
type Tree struct {
	ctx  context.Context
	repo *Repo
	root entry
}

// Tree opens a fetched commit. ctx governs every later read.
func (r *Repo) Tree(ctx context.Context, commit string) (*Tree, error) {
	c, err := r.commit(ctx, commit, NoBlobs, 1)
	if err != nil {
		return nil, err
	}
	return &Tree{ctx: ctx, repo: r, root: entry{name: ".", mode: modeTree, id: c.Tree}}, nil
}

const (
	modeType      = 0o170000
	modeTree      = 0o040000
	modeFile      = 0o100000
	modeLink      = 0o120000
	modeSubmodule = 0o160000
)

// entry is one line of a tree object.
type entry struct {
	name, id string
	mode     uint64
}

func (e entry) is(kind uint64) bool { return e.mode&modeType == kind }

func byName(e entry, name string) int { return strings.Compare(e.name, name) }

// entries returns a tree object's entries, sorted by name and shared.
func (r *Repo) entries(ctx context.Context, id string) ([]entry, error) {
	r.mu.Lock()
	entries, ok := r.trees[id]
	r.mu.Unlock()
	if ok {
		return entries, nil
	}
	o, err := r.object(ctx, id, NoTrees, 0)
	if err != nil {
		return nil, err
	}
	for data, size := o.data, len(id)/2; len(data) > 0; {
		head, rest, _ := bytes.Cut(data, []byte{0})
		digits, name, _ := strings.Cut(string(head), " ")
		mode, err := strconv.ParseUint(digits, 8, 32)
		if err != nil || len(rest) < size || o.kind != "tree" {
			return nil, fmt.Errorf("the git tree %s is malformed", id)
		}
		entries = append(entries, entry{name: name, mode: mode, id: hex.EncodeToString(rest[:size])})
		data = rest[size:]
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return byName(a, b.name) })
	r.mu.Lock()
	r.trees[id] = entries
	r.mu.Unlock()
	return entries, nil
}

// child finds a name in a folder.
func (t *Tree) child(dir entry, name string) (entry, error) {
	if !dir.is(modeTree) {
		return entry{}, fs.ErrNotExist
	}
	entries, err := t.repo.entries(t.ctx, dir.id)
	if err != nil {
		return entry{}, err
	}
	if i, ok := slices.BinarySearchFunc(entries, name, byName); ok && !entries[i].is(modeSubmodule) {
		return entries[i], nil
	}
	return entry{}, fs.ErrNotExist
}

func (t *Tree) find(op, path string) (e entry, err error) {
	if !fs.ValidPath(path) {
		return e, pathError(op, path, fs.ErrInvalid)
	}
	if e = t.root; path == "." {
		return e, nil
	}
	for name := range strings.SplitSeq(path, "/") {
		if e, err = t.child(e, name); err != nil {
			break
		}
	}
	return e, pathError(op, path, err)
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// ObjectID returns the ID of a file's blob or a folder's tree, without reading it.
func (t *Tree) ObjectID(path string) (string, error) {
	e, err := t.find("stat", path)
	return e.id, err
}

// Prefetch fetches the missing blobs of these files in one batch, after any
// missing folders on the way in one batch a level. It ignores paths that do not exist.
func (t *Tree) Prefetch(paths []string) error {
	found, err := t.findAll(paths)
	if err != nil {
		return err
	}
	return t.fetchMissing(found)
}

// findAll walks down all the paths in step.
func (t *Tree) findAll(paths []string) (found []entry, err error) {
	type walk struct {
		at   entry
		rest string
	}
	walks := make([]walk, len(paths))
	for i, path := range paths {
		walks[i] = walk{t.root, path}
	}
	for len(walks) > 0 {
		dirs := make([]entry, len(walks))
		for i, w := range walks {
			dirs[i] = w.at
		}
		if err := t.fetchMissing(dirs); err != nil {
			return nil, err
		}
		var deeper []walk
		for _, w := range walks {
			name, rest, _ := strings.Cut(w.rest, "/")
			switch e, err := t.child(w.at, name); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return nil, err
			case rest == "":
				found = append(found, e)
			case e.is(modeTree):
				deeper = append(deeper, walk{e, rest})
			}
		}
		walks = deeper
	}
	return found, nil
}

func (t *Tree) fetchMissing(entries []entry) error {
	var missing []string
	seen, damaged := map[string]bool{}, false
	for _, e := range entries {
		t.repo.mu.Lock()
		_, parsed := t.repo.trees[e.id]
		t.repo.mu.Unlock()
		if parsed || seen[e.id] {
			continue
		}
		seen[e.id] = true
		switch _, err := t.repo.local(e.id); {
		case errors.Is(err, errDamaged) && !damaged:
			damaged = true
			t.repo.discard()
			fallthrough
		case errors.Is(err, errMissing):
			missing = append(missing, e.id)
		case err != nil && !errors.Is(err, ErrTooLarge):
			return err
		}
	}
	return t.repo.download(t.ctx, NoTrees, 0, missing)
}
