package updater

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/lock"
	"github.com/tfbump/tfbump/updater/plan"
)

// render returns the new content of each file that the updates, made in order,
// change. It fetches provider hashes, so it may be slow and may fail.
func (u *Updater) render(ctx context.Context, base fs.FS, updates ...*plan.Update) (map[string][]byte, error) {
	pins, locks := map[string][]edit.Change{}, map[string][]lock.Change{}
	for _, update := range updates {
		for _, e := range update.Edits {
			file := e.Change.Site.File
			pins[file] = append(pins[file], e.Change)
			if e.Comment != nil && e.Comment.Old != e.Comment.New {
				pins[file] = append(pins[file], *e.Comment)
			}
		}
		changes, err := u.lockChanges(ctx, update)
		if err != nil {
			return nil, err
		}
		for i, l := range update.Locks {
			locks[l.File] = append(locks[l.File], changes[i])
		}
	}

	files := map[string][]byte{}
	for _, file := range slices.Concat(slices.Sorted(maps.Keys(pins)), slices.Sorted(maps.Keys(locks))) {
		content, err := fs.ReadFile(base, file)
		if err != nil {
			return nil, err
		}
		if changes, ok := pins[file]; ok {
			files[file], err = edit.Apply(content, changes)
		} else {
			files[file], err = lock.Apply(file, content, locks[file])
		}
		if err != nil {
			return nil, fmt.Errorf("cannot edit %s: %w", file, err)
		}
	}
	return files, nil
}

// lockChanges adds the hashes to an update's lock changes.
func (u *Updater) lockChanges(ctx context.Context, update *plan.Update) ([]lock.Change, error) {
	changes := make([]lock.Change, len(update.Locks))
	var group errgroup.Group
	group.SetLimit(8) // Most changes of one update wait for the same download.
	for i, l := range update.Locks {
		changes[i] = lock.Change{Addr: l.Addr, Version: l.To.Version, Constraints: l.Constraints}
		if l.To.Version.IsZero() || l.To.Version == l.From {
			continue
		}
		group.Go(func() (err error) {
			changes[i].Hashes, err = u.Registry.Hashes(ctx, l.Addr, l.To, l.Platforms)
			return err
		})
	}
	return changes, group.Wait()
}

// patch is a unified diff from base to files, with credentials masked.
func patch(base fs.FS, files map[string][]byte) (string, error) {
	var out strings.Builder
	for _, file := range slices.Sorted(maps.Keys(files)) {
		old, err := fs.ReadFile(base, file)
		if err != nil {
			return "", err
		}
		out.Write(diff.Diff("a/"+file, old, "b/"+file, files[file]))
	}
	return transport.Mask(out.String()), nil
}
