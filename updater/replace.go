package updater

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// replaceFiles writes every new file beside its old one before it renames any,
// so that a failure or a kill leaves each file whole, and a full disk leaves
// them all as they were.
func replaceFiles(root *os.Root, files map[string][]byte) error {
	var mu sync.Mutex
	staged := map[string]string{}
	defer func() {
		for _, temp := range staged {
			_ = root.Remove(temp) // Terraform ignores a dot file that stays.
		}
	}()

	var group errgroup.Group
	group.SetLimit(32) // Concurrent syncs share one flush of the disk.
	for name, content := range files {
		group.Go(func() error {
			temp := path.Join(path.Dir(name), ".tfbump-"+rand.Text())
			mu.Lock()
			staged[name] = temp
			mu.Unlock()
			if err := stage(root, name, temp, content); err != nil {
				return fmt.Errorf("cannot write %s, so nothing was changed: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := root.Rename(staged[name], name); err != nil {
			return fmt.Errorf("cannot replace %s; the files before it by name were changed: %w", name, err)
		}
		delete(staged, name)
	}
	return nil
}

func stage(root *os.Root, name, temp string, content []byte) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	file, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(info.Mode().Perm()), file.Sync(), file.Close())
}
