package cache

import (
	"context"
	"os"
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
	for {
		if _, err := lock.TryRLockContext(ctx, 5*time.Millisecond); err != nil {
			return nil, err
		}
		// Trim may have removed the lock file just as we opened it.
		held, _ := lock.Stat()
		if current, err := os.Stat(lock.Path()); err == nil && os.SameFile(held, current) {
			break
		}
		_ = lock.Unlock()
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		_ = lock.Unlock()
		return nil, err
	}
	return &Folder{Path: path, lock: lock}, nil
}

// Release ends the hold.
func (f *Folder) Release() error {
	if f.lock == nil {
		return os.RemoveAll(f.Path)
	}
	return f.lock.Close()
}
