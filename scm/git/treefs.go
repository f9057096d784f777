package git

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"
)

var (
	errLink   = errors.New("is a symbolic link, which is not followed")
	errFolder = errors.New("is a folder")
	errFile   = errors.New("is not a folder")
)

// Open implements fs.FS. A file is fetched when it is first read.
func (t *Tree) Open(path string) (fs.File, error) {
	e, err := t.find("open", path)
	if err != nil {
		return nil, err
	}
	return &file{info: info{t, e}, path: path}, nil
}

// Stat implements fs.StatFS. Like Lstat, it describes a link itself.
func (t *Tree) Stat(path string) (fs.FileInfo, error) {
	e, err := t.find("stat", path)
	if err != nil {
		return nil, err
	}
	return info{t, e}, nil
}

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(path string) (fs.FileInfo, error) { return t.Stat(path) }

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(path string) (string, error) {
	e, err := t.find("readlink", path)
	if err != nil {
		return "", err
	}
	if !e.is(modeLink) {
		return "", pathError("readlink", path, fs.ErrInvalid)
	}
	o, err := t.blob(e)
	return string(o.data), pathError("readlink", path, err)
}

// ReadFile implements fs.ReadFileFS.
func (t *Tree) ReadFile(path string) ([]byte, error) {
	e, err := t.find("read", path)
	switch {
	case err != nil:
		return nil, err
	case e.is(modeTree):
		return nil, pathError("read", path, errFolder)
	case e.is(modeLink):
		return nil, pathError("read", path, errLink)
	}
	o, err := t.blob(e)
	return o.data, pathError("read", path, err)
}

func (t *Tree) blob(e entry) (object, error) { return t.repo.object(t.ctx, e.id, NoTrees, 0) }

// ReadDir implements fs.ReadDirFS.
func (t *Tree) ReadDir(path string) ([]fs.DirEntry, error) {
	dir, err := t.find("readdir", path)
	if err != nil {
		return nil, err
	}
	if !dir.is(modeTree) {
		return nil, pathError("readdir", path, errFile)
	}
	entries, err := t.repo.entries(t.ctx, dir.id)
	list := make([]fs.DirEntry, 0, len(entries))
	for i, e := range entries {
		// A crafted tree may repeat a name, or hold one that leads out of it.
		if !e.is(modeSubmodule) && fs.ValidPath(e.name) && e.name != "." && !strings.Contains(e.name, "/") && (i == 0 || entries[i-1].name != e.name) {
			list = append(list, fs.FileInfoToDirEntry(info{t, e}))
		}
	}
	return list, pathError("readdir", path, err)
}

type info struct {
	tree  *Tree
	entry entry
}

func (i info) Name() string       { return i.entry.name }
func (i info) IsDir() bool        { return i.entry.is(modeTree) }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	switch {
	case i.IsDir():
		return fs.ModeDir | 0o755
	case i.entry.is(modeLink):
		return fs.ModeSymlink | 0o777
	case i.entry.mode&0o100 != 0:
		return 0o755
	}
	return 0o644
}

// Size needs the blob, as a tree does not record it.
func (i info) Size() int64 {
	if i.IsDir() {
		return 0
	}
	o, _ := i.tree.blob(i.entry) // Reading the file reports the failure.
	return o.size
}

type file struct {
	info    info
	path    string
	content *bytes.Reader
	unread  []fs.DirEntry
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *file) Close() error               { return nil }

func (f *file) Read(p []byte) (int, error) {
	if f.content == nil {
		data, err := f.info.tree.ReadFile(f.path)
		if err != nil {
			return 0, err
		}
		f.content = bytes.NewReader(data)
	}
	return f.content.Read(p)
}

func (f *file) ReadDir(n int) (list []fs.DirEntry, err error) {
	if f.unread == nil {
		if list, err = f.info.tree.ReadDir(f.path); err != nil {
			return nil, err
		}
		f.unread = list
	}
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	list, f.unread = f.unread[:n:n], f.unread[n:]
	return list, nil
}
