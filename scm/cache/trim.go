package cache

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	tempPrefix = "tmp-"
	// tempAge is when a temporary file counts as left behind by a killed process.
	tempAge = time.Hour
	// preciousBucket is evicted last: a few bytes of it stand for a large download.
	preciousBucket = "hashes"
	// ledgerBucket holds the ledger, and is never evicted.
	ledgerBucket = "ledger"
)

// ledger spares most runs the walk over the whole store.
type ledger struct {
	Size   int64 // an overestimate
	Walked time.Time
}

// Trim removes the entries least recently used until the store holds at most
// limit bytes, not counting folders that someone holds. It is cheap to call
// after every run: it measures only what this process may have added, unless
// that could pass the limit or a day has gone by.
func (s *Store) Trim(limit int64) (err error) {
	if s == nil {
		return nil
	}
	lock := flock.New(s.Path(ledgerBucket, "") + lockSuffix)
	if alone, err := lock.TryLock(); !alone {
		return err // Another process is at it.
	}
	defer lock.Close()

	book, _ := Get[ledger](s, ledgerBucket, "")
	for path := range s.handedOut.Range {
		s.handedOut.Delete(path)
		book.Size += sizeOf(path.(string))
	}
	if book.Size > limit || time.Since(book.Walked).Abs() > 24*time.Hour {
		book.Walked = time.Now()
		book.Size, err = s.evict(limit)
	}
	Put(s, ledgerBucket, "", book)
	return err
}

type entry struct {
	path string
	size int64
	used time.Time
	rank int // the higher stays longer
}

// evict returns the size of what is left.
func (s *Store) evict(limit int64) (total int64, err error) {
	entries, err := s.entries()
	for _, e := range entries {
		total += e.size
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.rank-b.rank, a.used.Compare(b.used)) })
	var held int64
	for _, e := range entries {
		if total <= limit {
			break
		}
		gone, removeErr := remove(e.path)
		err = errors.Join(err, removeErr)
		// A held folder will go in its turn; newer entries need not pay for it now.
		if total -= e.size; !gone {
			held += e.size
		}
	}
	return total + held, err
}

// entries lists the store, and removes what killed processes left in it.
func (s *Store) entries() (entries []entry, err error) {
	buckets, err := os.ReadDir(s.dir)
	for _, bucket := range buckets {
		files, _ := os.ReadDir(filepath.Join(s.dir, bucket.Name()))
		for _, file := range files {
			path := filepath.Join(s.dir, bucket.Name(), file.Name())
			info, err := file.Info()
			switch {
			case err != nil, strings.HasSuffix(path, lockSuffix):
			case len(file.Name()) != len(filepath.Base(s.path("", ""))):
				if time.Since(info.ModTime()) > tempAge {
					_ = os.RemoveAll(path)
				}
			case bucket.Name() == preciousBucket:
				entries = append(entries, entry{path, sizeOf(path), info.ModTime(), 1})
			case bucket.Name() != ledgerBucket:
				entries = append(entries, entry{path, sizeOf(path), info.ModTime(), 0})
			}
		}
	}
	return entries, err
}

func sizeOf(path string) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// remove takes an entry away in one step, unless it is held.
func remove(path string) (gone bool, err error) {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return true, os.RemoveAll(path)
	}
	lock := flock.New(path + lockSuffix)
	if alone, err := lock.TryLock(); !alone {
		return false, err
	}
	defer lock.Close()
	defer os.Remove(lock.Path())
	bin := filepath.Join(filepath.Dir(path), tempPrefix+filepath.Base(path))
	_ = os.RemoveAll(bin)
	if err := os.Rename(path, bin); err != nil {
		return false, err
	}
	return true, os.RemoveAll(bin)
}
