// Package cache keeps what is expensive to learn again: on disk between runs
// ([Store]) and in memory within one ([Memo]). Everything in it is disposable,
// so a damaged entry reads as a missing one and a failed write is ignored.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Store is a folder that only its user can read. It is safe for concurrent
// use, by several processes too. A nil Store keeps nothing.
type Store struct {
	dir   string
	build string

	handedOut sync.Map // paths that may have grown since the last Trim
}

// Open creates the folder if need be. The entries go in a subfolder that is the
// user's alone, as dir may be a volume or a folder that others share.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = privateFolder(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache folder (set TFBUMP_CACHE_DIR to another): %w", err)
	}
	return &Store{dir: dir, build: buildID()}, nil
}

func privateFolder(parent string) (string, error) {
	dir := filepath.Join(parent, fmt.Sprint("user-", max(os.Getuid(), 0)))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || !ownedByUs(info) {
		return "", fmt.Errorf("%s is a link or belongs to another user", dir)
	}
	if info.Mode().Perm() != 0o700 {
		err = os.Chmod(dir, 0o700)
	}
	return dir, err
}

func buildID() string {
	if path, err := os.Executable(); err == nil {
		if info, err := os.Stat(path); err == nil {
			return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
	}
	return time.Now().String()
}

// Build identifies the running program. It belongs in the key of whatever our
// own code derives, such as a scan, so that a new build derives it again.
func (s *Store) Build() string {
	if s == nil {
		return ""
	}
	return s.build
}

// Path returns where the entry for key lives, as a file or a folder, and
// creates its parent. Keys are hashed, so they may hold any text. It counts as
// a use of the entry.
func (s *Store) Path(bucket, key string) string {
	path := s.path(bucket, key)
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // The caller's own write reports the failure.
	touch(path)
	s.handedOut.Store(path, true)
	return path
}

// touch records a use in the modification time, as access times are seldom kept.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

func (s *Store) path(bucket, key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(s.dir, bucket, hex.EncodeToString(sum[:16]))
}

// Get reads an entry that [Put] wrote.
func Get[T any](s *Store, bucket, key string) (value T, ok bool) {
	if s == nil {
		return value, false
	}
	path := s.path(bucket, key)
	data, err := os.ReadFile(path)
	if err != nil || len(data) < crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return value, false
	}
	var decoded T
	if gob.NewDecoder(bytes.NewReader(data[crc32.Size:])).Decode(&decoded) != nil {
		return value, false
	}
	touch(path)
	return decoded, true
}

// Put replaces an entry in one step. Only exported fields are kept.
func Put[T any](s *Store, bucket, key string, value T) {
	if s == nil {
		return
	}
	buf := bytes.NewBuffer(make([]byte, crc32.Size))
	if gob.NewEncoder(buf).Encode(value) != nil {
		return
	}
	data := buf.Bytes()
	binary.BigEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))

	path := s.Path(bucket, key)
	tmp, err := os.CreateTemp(filepath.Dir(path), tempPrefix)
	if err != nil {
		return
	}
	_, err = tmp.Write(data)
	if closeErr := tmp.Close(); err != nil || closeErr != nil || os.Rename(tmp.Name(), path) != nil {
		_ = os.Remove(tmp.Name())
	}
}
