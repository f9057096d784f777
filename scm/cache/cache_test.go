package cache_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfbump/tfbump/scm/cache"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *cache.Store {
	t.Helper()
	store, err := cache.Open(dir)
	must(t, err)
	return store
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func age(t *testing.T, path string, hours time.Duration) string {
	t.Helper()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-hours*time.Hour)))
	return path
}

// put adds an entry of about a kilobyte that was last used hours ago.
func put(t *testing.T, store *cache.Store, bucket, key string, hours time.Duration) string {
	cache.Put(store, bucket, key, strings.Repeat("x", 1000))
	return age(t, store.Path(bucket, key), hours)
}

func TestDamageReadsAsAMiss(t *testing.T) {
	store := open(t, t.TempDir())
	cache.Put(store, "b", "../any key", []string{"value"})
	if got, ok := cache.Get[[]string](store, "b", "../any key"); !ok || got[0] != "value" {
		t.Fatalf("got %v, %v", got, ok)
	}
	if _, ok := cache.Get[int](store, "b", "../any key"); ok {
		t.Error("read an entry of another type")
	}
	path := store.Path("b", "../any key")
	data, err := os.ReadFile(path)
	must(t, err)
	for _, damaged := range []string{"", string(data[:len(data)-1]), strings.Replace(string(data), "value", "wrong", 1)} {
		must(t, os.WriteFile(path, []byte(damaged), 0o600))
		if got, ok := cache.Get[[]string](store, "b", "../any key"); ok {
			t.Errorf("read %v from %q", got, damaged)
		}
	}
}

func TestEntriesArePrivateInAnExistingFolder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := t.TempDir()
	root := filepath.Dir(filepath.Dir(open(t, dir).Path("b", "k")))
	must(t, errors.Join(os.Chmod(dir, 0o777), os.Chmod(root, 0o777)))
	open(t, dir)
	if info, err := os.Stat(root); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("%v, %v", info.Mode(), err)
	}
	must(t, errors.Join(os.RemoveAll(root), os.Symlink(t.TempDir(), root)))
	if _, err := cache.Open(dir); err == nil {
		t.Error("followed a link that someone put in the store's place")
	}
}

func TestTrimEvictsTheLeastRecentlyUsedAndHashesLast(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	hashes, read, old, recent := put(t, store, "hashes", "h", 9), put(t, store, "b", "read", 8), put(t, store, "b", "old", 7), put(t, store, "c", "recent", 6)
	stale, fresh, foreign := old+".tmp", filepath.Join(filepath.Dir(old), "tmp-1"), filepath.Join(dir, "notes.txt")
	for _, path := range []string{stale, fresh, foreign} {
		must(t, os.WriteFile(path, nil, 0o600))
	}
	age(t, stale, 2)
	age(t, foreign, 99)
	cache.Get[string](store, "b", "read")
	for i, next := range []string{old, recent, read, hashes} {
		if !exists(next) {
			t.Fatalf("entry %d went too early", i)
		}
		if must(t, store.Trim(int64(3-i)*1100)); exists(next) {
			t.Fatalf("entry %d stayed", i)
		}
	}
	if exists(stale) || !exists(fresh) || !exists(foreign) {
		t.Errorf("left behind: %v, being written: %v, not ours: %v", exists(stale), exists(fresh), exists(foreign))
	}
}

func TestTrimWalksOnlyWhenTheRunsTogetherMayPassTheLimit(t *testing.T) {
	dir := t.TempDir()
	run := func(key string, hours time.Duration) string {
		store := open(t, dir)
		path := put(t, store, "b", key, hours)
		must(t, store.Trim(2900))
		return path
	}
	first := run("first", 3)
	litter := first + ".tmp"
	must(t, os.WriteFile(litter, nil, 0o600))
	age(t, litter, 2)
	if run("second", 2); !exists(litter) {
		t.Error("walked a store that had room")
	}
	if run("third", 1); exists(first) || exists(litter) {
		t.Error("did not trim a full store")
	}
}

func TestHeldFoldersAreLeftAlone(t *testing.T) {
	dir, tidied := t.TempDir(), 0
	var holds []*cache.Folder
	for range 2 {
		folder, err := open(t, dir).Hold(t.Context(), "git", "repo", func(string) { tidied++ })
		must(t, err)
		holds = append(holds, folder)
	}
	file := filepath.Join(holds[0].Path, "pack")
	must(t, os.WriteFile(file, []byte("data"), 0o600))
	for _, hold := range holds {
		if must(t, open(t, dir).Trim(0)); !exists(file) || tidied != 1 {
			t.Fatalf("while held: exists %v, tidied %d times", exists(file), tidied)
		}
		must(t, hold.Release())
	}
	must(t, open(t, dir).Trim(0))
	if left, _ := os.ReadDir(filepath.Dir(holds[0].Path)); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func TestMemoSharesAResultButNotACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			memo  cache.Memo[string, int]
			all   sync.WaitGroup
			calls int
		)
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		all.Go(func() { _, _ = memo.Do(short, "k", func() (int, error) { <-short.Done(); return 0, short.Err() }) })
		synctest.Wait()
		for range 5 {
			all.Go(func() {
				if got, err := memo.Do(t.Context(), "k", func() (int, error) { calls++; return 7, nil }); got != 7 || err != nil {
					t.Errorf("got %d, %v", got, err)
				}
			})
		}
		if all.Wait(); calls != 1 {
			t.Errorf("computed %d times", calls)
		}
	})
}
