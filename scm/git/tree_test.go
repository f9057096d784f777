package git_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

func TestTreeIsAFileSystem(t *testing.T) {
	o := newOrigin(t)
	must(t, os.Symlink("a.tf", filepath.Join(o.dir, "link")))
	plain := o.commit("a.tf", "one", "a/b/c.tf", "two", "a-b/empty", "", "ü b", "three")
	o.git("update-index", "--add", "--cacheinfo", "160000,"+plain+",a/submodule")
	o.git("rm", "-q", "link")
	o.git("commit", "-qm", "Add a submodule")
	repo := o.open(options(t))
	tree := treeAt(t, repo, git.Whole, o.git("rev-parse", "HEAD"))
	must(t, fstest.TestFS(tree, "a.tf", "a/b/c.tf", "a-b/empty", "ü b"))
	o.wantRounds(1)
	if _, err := tree.Stat("a/submodule"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the submodule: %v", err)
	}
	if id, err := tree.ObjectID("a/b"); err != nil || id != o.git("rev-parse", "HEAD:a/b") {
		t.Errorf("ObjectID: %s, %v", id, err)
	}

	tree = treeAt(t, repo, git.Whole, plain)
	info, err := tree.Stat("link")
	must(t, err)
	target, err := fs.ReadLink(tree, "link")
	must(t, err)
	if data, err := tree.ReadFile("link"); err == nil || target != "a.tf" || info.Mode().Type() != fs.ModeSymlink {
		t.Errorf("the link: %v to %q, read as %q", info.Mode(), target, data)
	}
}

func TestOnlyWhatIsReadIsFetched(t *testing.T) {
	o := newOrigin(t)
	var files, paths []string
	for i := range 30 {
		paths = append(paths, fmt.Sprintf("envs/%d/main.tf", i))
		files = append(files, paths[i], paths[i])
	}
	commit := o.commit(append(files, "other/deep/big", "big")...)

	opts := options(t)
	tree := treeAt(t, o.open(opts), git.NoBlobs, commit)
	must(t, fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, _ error) error { _, err := fs.Stat(tree, path); return err }))
	o.wantRounds(1)
	must(t, tree.Prefetch(append(paths, "missing", "envs/0/main.tf/x")))
	o.wantRounds(1)

	tree = treeAt(t, o.open(opts), git.NoTrees, commit)
	must(t, tree.Prefetch(paths))
	for _, path := range paths {
		wantFile(t, tree, path, path)
	}
	o.wantRounds(0)
	wantFile(t, tree, "other/deep/big", "big")
	o.wantRounds(1)

	repo := o.open(options(t))
	tree = treeAt(t, repo, git.NoTrees, commit)
	must(t, tree.Prefetch(paths))
	o.wantRounds(5) // the commit, three levels of folders, the files
	wantFile(t, tree, "other/deep/big", "big")
	o.wantRounds(3)
}

func TestAWiderFilterFetchesTheRest(t *testing.T) {
	o := newOrigin(t)
	commit, repo := o.commit("a/b/c", "text"), o.open(options(t))
	treeAt(t, repo, git.NoTrees, commit)
	wantFile(t, treeAt(t, repo, git.Whole, commit), "a/b/c", "text")
	o.wantRounds(2)
}

func TestGrudgingServers(t *testing.T) {
	for name, config := range map[string]string{
		"ignores filters": "[uploadpack]\nallowFilter = false\n",
		"refuses filters": "[uploadpackfilter]\nallow = false\n",
		"gives only tips": "",
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrigin(t)
			o.configure(config)
			if config == "" {
				o.intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
					r.Header.Del("Git-Protocol")
					return false
				})
			}
			old := o.commit("a/b", "old")
			tip, repo := o.commit("a/b", "new"), o.open(options(t))
			wantFile(t, treeAt(t, repo, git.NoTrees, tip), "a/b", "new")
			wantFile(t, treeAt(t, repo, git.NoTrees, old), "a/b", "old")
			if _, err := repo.Tree(t.Context(), strings.Repeat("1", 40)); !errors.Is(err, transport.ErrDenied) {
				t.Errorf("a commit that does not exist: %v", err)
			}
		})
	}
}

func TestAHugeFileIsRefused(t *testing.T) {
	o := newOrigin(t)
	tree := treeAt(t, o.open(options(t)), git.Whole, o.commit("huge", strings.Repeat("x", git.MaxFileSize+1), "small", "s"))
	if _, err := tree.ReadFile("huge"); !errors.Is(err, git.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	wantFile(t, tree, "small", "s")
}

func TestDamageCostsOnlyTime(t *testing.T) {
	flip := func(path string) error {
		data, err := os.ReadFile(path)
		for i := len(data) / 3; i < len(data)-45; i++ {
			data[i] ^= 0x55
		}
		return errors.Join(err, os.Remove(path), os.WriteFile(path, data, 0o600))
	}
	garble := func(path string) error {
		return errors.Join(os.RemoveAll(path), os.WriteFile(path, []byte("junk"), 0o600))
	}
	for name, c := range map[string]struct {
		glob   string
		damage func(string) error
	}{
		"pack flipped": {"objects/pack/*.pack", flip}, "index flipped": {"objects/pack/*.idx", flip}, "pack gone": {"objects/pack/*.pack", os.Remove},
		"packs garbled": {"objects/pack/*", garble}, "loose garbled": {"objects/??/*", garble}, "objects garbled": {"objects", garble},
		"notes garbled": {"fetched", garble}, "all garbled": {".", garble},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrigin(t)
			commit, opts := o.commit("a/b", "text", "c", "more"), options(t)
			repo := o.open(opts)
			treeAt(t, repo, git.Whole, commit)
			commitAll(t, repo, draft(commit, "c", "new"))
			must(t, repo.Close())
			paths, _ := filepath.Glob(filepath.Join(opts.Cache.Path("git", o.url), c.glob))
			if len(paths) == 0 {
				t.Fatal("nothing to damage")
			}
			for _, path := range paths {
				must(t, c.damage(path))
			}
			repo = o.open(opts)
			tree := treeAt(t, repo, git.Whole, commit)
			must(t, tree.Prefetch([]string{"a/b"}))
			wantFile(t, tree, "a/b", "text")
			must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "x", New: commitAll(t, repo, draft(commit, "c", "new"))[0]}})...)
		})
	}
}

func TestSeveralUsersOfOneCache(t *testing.T) {
	o := newOrigin(t)
	commits, opts := []string{o.commit("a/b", "0"), o.commit("a/b", "1")}, options(t)
	var all sync.WaitGroup
	for i := range 4 {
		repo := o.open(opts) // a client of its own, as in another process
		for j, commit := range commits {
			all.Go(func() {
				wantFile(t, treeAt(t, repo, git.Filter(i%3), commit), "a/b", fmt.Sprint(j))
				must(t, opts.Cache.Trim(0))
			})
		}
	}
	all.Wait()
}

func TestLogAndTags(t *testing.T) {
	o := newOrigin(t)
	first, second, tip := o.commit("a", "1"), o.commit("a", "2"), o.commit("a", "3")
	o.git("tag", "light", first)
	o.git("tag", "-a", "-m", "Release", "net/v1", second)
	o.git("update-ref", "refs/pull/1/head", first)
	opts := options(t)
	refs, err := git.New(opts).Refs(t.Context(), git.Remote{URL: o.url})
	must(t, err)
	if got, want := fmt.Sprint(refs.Head, refs.Branches, refs.Tags), fmt.Sprintf("trunkmap[trunk:%s] map[light:%s net/v1:%s]", tip, first, second); got != want {
		t.Errorf("refs: %s, want %s", got, want)
	}
	o.wantRounds(1)

	repo := o.open(opts)
	log, err := repo.Log(t.Context(), tip, 1)
	if must(t, err); len(log) != 1 || log[0].Parents[0] != second || log[0].Author.Name != "Author" || log[0].Committer.Email != "committer@example.test" || log[0].Message != "Change\n\nBody\n" {
		t.Errorf("at the boundary: %+v", log)
	}
	if log, err = repo.Log(t.Context(), tip, 10); err != nil || len(log) != 3 || log[2].ID != first {
		t.Errorf("deepened: %+v, %v", log, err)
	}
	o.wantRounds(2)

	// Made by hand, to have a date other than its commit's.
	write(t, filepath.Join(o.dir, "tag"), "object "+tip+"\ntype commit\ntag late\ntagger T <t@example.test> 1700000000 +0100\n\nLate\n")
	o.git("update-ref", "refs/tags/late", o.git("hash-object", "-w", "-t", "tag", "tag"))
	refs, err = git.New(opts).Refs(t.Context(), git.Remote{URL: o.url})
	must(t, err)
	repo = o.open(options(t))
	for tag, year := range map[string]int{"late": 2023, "light": 2021} {
		if date, err := repo.TagDate(t.Context(), refs, tag); err != nil || date.Year() != year {
			t.Errorf("%s: %v, %v", tag, date, err)
		}
	}
	wantFile(t, treeAt(t, repo, git.NoBlobs, refs.TagObjects["net/v1"]), "a", "2")
}
