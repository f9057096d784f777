package cache

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockSuffix = ".lock"

// Folder is an entry that is a folder. While it is held, [Store.Trim] leaves it
// alone, in every process. The system lets go of it when a process is killed.
type Folder struct {
	Path string
	lock *flock.Flock // nil for a temporary folder
}

// Hold creates the folder for key if need be, and holds it together with anyone
// else who does. If nobody does, tidy is called first, with the folder to itself.
// A nil Store gives a temporary folder.
func (s *Store) Hold(ctx context.Context, bucket, key string, tidy func(path string)) (*Folder, error) {
	if s == nil {
		path, err := os.MkdirTemp("", "tfbump-")
		return &Folder{Path: path}, err
	}
	path := s.Path(bucket, key)
	lock := flock.New(path + lockSuffix)
	if alone, _ := lock.TryLock(); alone {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			_ = os.Remove(path)
		}
		tidy(path)
		_ = lock.Unlock()
	}
	if _, err := lock.TryRLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Clean(path), 0o700); err != nil {
		_ = lock.Close()
		return nil, err
	}
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return &Folder{Path: path, lock: lock}, nil
}

// Release ends the hold.
func (f *Folder) Release() error {
	if f.lock == nil {
		return os.RemoveAll(f.Path)
	}
	return f.lock.Close()
}
