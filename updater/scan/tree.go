package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// The limits of one tree. Those of one file are in package syntax.
const (
	maxEntries = 2_000_000 // files and folders listed
	maxFiles   = 200_000   // files read
	maxBytes   = 1 << 30   // bytes read
	maxFolders = 100       // folders within one another
	maxLinks   = 16        // links followed for one path
)

// ErrLimit means that a tree is too large to scan.
var ErrLimit = errors.New("too large to scan")

var errOutside = errors.New("it lies outside the tree")

// A tree reads an fs.FS within the limits and follows links only inside it. It
// is safe for concurrent use.
//
// A missing or forbidden file is that file's fault, and is returned. Any other
// failure may pass, so it must not end up in a cached result: it also cancels
// ctx, and whoever made the tree returns [tree.err].
type tree struct {
	fsys fs.FS
	ctx  context.Context
	stop context.CancelCauseFunc

	listings              sync.Map // of []fs.DirEntry, by folder
	entries, files, bytes atomic.Int64
	above                 atomic.Bool // something was looked for above the top
}

func newTree(ctx context.Context, fsys fs.FS) *tree {
	ctx, stop := context.WithCancelCause(ctx)
	return &tree{fsys: fsys, ctx: ctx, stop: stop}
}

func (t *tree) err() error { return context.Cause(t.ctx) }

func (t *tree) failed(err error) error {
	for _, fault := range []error{fs.ErrNotExist, fs.ErrPermission, fs.ErrInvalid} {
		if errors.Is(err, fault) {
			return fault
		}
	}
	t.stop(err)
	return err
}

func (t *tree) count(used *atomic.Int64, n, limit int, what string) {
	if used.Add(int64(n)) > int64(limit) {
		t.stop(fmt.Errorf("%w: more than %d %s; narrow it with exclude", ErrLimit, limit, what))
	}
}

// list gives a folder's entries by name. dir must have no links in it.
func (t *tree) list(dir string) ([]fs.DirEntry, error) {
	if known, ok := t.listings.Load(dir); ok {
		return known.([]fs.DirEntry), nil
	}
	if strings.Count(dir, "/") >= maxFolders {
		t.stop(fmt.Errorf("%w: folders are nested more than %d deep at %.80s; exclude them", ErrLimit, maxFolders, dir))
	}
	if err := t.err(); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(t.fsys, dir)
	if err != nil {
		return nil, t.failed(err)
	}
	t.count(&t.entries, len(entries), maxEntries, "files and folders")
	t.listings.Store(dir, entries)
	return entries, nil
}

func findEntry(entries []fs.DirEntry, name string) fs.DirEntry {
	at, ok := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
	if !ok {
		return nil
	}
	return entries[at]
}

// resolve gives the path without links that name stands for, and its type.
func (t *tree) resolve(name string) (string, fs.FileMode, error) {
	at, mode, links := ".", fs.ModeDir, 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		switch {
		case !mode.IsDir():
			return "", 0, fs.ErrNotExist
		case part == "" || part == ".":
			continue
		case part == ".." && at == ".":
			t.above.Store(true)
			return "", 0, errOutside
		case part == "..":
			at = path.Dir(at)
			continue
		}
		entries, err := t.list(at)
		if err != nil {
			return "", 0, err
		}
		entry := findEntry(entries, part)
		if entry == nil {
			return "", 0, fs.ErrNotExist
		}
		if entry.Type()&fs.ModeSymlink == 0 {
			at, mode = path.Join(at, part), entry.Type()
			continue
		}
		if links++; links > maxLinks {
			return "", 0, errors.New("its links form a loop")
		}
		target, err := fs.ReadLink(t.fsys, path.Join(at, part))
		if err != nil {
			return "", 0, t.failed(err)
		}
		if target = strings.ReplaceAll(target, `\`, "/"); path.IsAbs(target) || strings.Contains(target, ":/") {
			return "", 0, errOutside
		}
		rest = path.Join(target, rest)
	}
	return at, mode, nil
}

// folder resolves the path of a folder.
func (t *tree) folder(name string) (string, error) {
	dir, mode, err := t.resolve(name)
	if err == nil && !mode.IsDir() {
		return "", errors.New("it is not a folder")
	}
	return dir, err
}

// read gives a file's real path and its content, cut just past the size limit.
func (t *tree) read(name string) (string, []byte, error) {
	target, mode, err := t.resolve(name)
	if err != nil {
		return "", nil, err
	}
	if !mode.IsRegular() {
		return "", nil, errors.New("it is not a regular file")
	}
	t.count(&t.files, 1, maxFiles, "files to read")
	if err := t.err(); err != nil {
		return "", nil, err
	}
	f, err := t.fsys.Open(target)
	if err != nil {
		return "", nil, t.failed(err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, syntax.MaxSize+1))
	if err != nil {
		return "", nil, t.failed(err)
	}
	t.count(&t.bytes, len(content), maxBytes, "bytes to read")
	return target, content, nil
}

// prefetch asks for files in one batch, and for what their links name in another.
func (t *tree) prefetch(names []string) {
	prefetcher, ok := t.fsys.(Prefetcher)
	if len(names) > maxFiles {
		t.count(&t.files, len(names), maxFiles, "files to read")
	}
	if !ok || len(names) == 0 || t.err() != nil {
		return
	}
	err := prefetcher.Prefetch(names)
	var targets []string
	for _, name := range names {
		if target, mode, missing := t.resolve(name); missing == nil && target != name && mode.IsRegular() {
			targets = append(targets, target)
		}
	}
	if err == nil && len(targets) > 0 {
		err = prefetcher.Prefetch(targets)
	}
	if err != nil {
		t.stop(err)
	}
}

// inParallel maps items on every core, keeping their order.
func inParallel[In, Out any](items []In, work func(In) Out) []Out {
	results := make([]Out, len(items))
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(len(items), runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				results[i] = work(items[i])
			}
		})
	}
	group.Wait()
	return results
}
