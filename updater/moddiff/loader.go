package moddiff

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/transport"
)

// Loader reads each release once in a run and, where its package cannot change,
// once for good. It is safe for concurrent use.
type Loader struct {
	client *registryclient.Client
	store  *cache.Store
	loaded cache.Memo[loadKey, *Interface]
}

type loadKey struct {
	addr         source.Addr
	name, commit string
	tool         source.Tool
}

// NewLoader returns a Loader.
func NewLoader(client *registryclient.Client, store *cache.Store) *Loader {
	return &Loader{client: client, store: store}
}

// Load reads addr.Subdir of a release or, for a zero release, of addr.Ref. The
// result is shared, so callers must not change it.
func (l *Loader) Load(ctx context.Context, addr source.Addr, release registryclient.Release, tool source.Tool) (*Interface, error) {
	if release.Name != "" {
		addr.Ref = ""
	}
	return l.loaded.Do(ctx, loadKey{addr, release.Name, release.Commit, tool}, func() (*Interface, error) {
		pkg, err := l.client.Package(ctx, addr, release)
		if err != nil {
			return nil, err
		}
		key := fmt.Sprintf("%q", []string{l.store.Build(), pkg.ID, addr.Subdir, string(tool)})
		if kept, ok := cache.Get[Interface](l.store, "interfaces", key); ok {
			return &kept, nil
		}
		files, dir, err := pkg.Open(ctx)
		if err != nil {
			return nil, err
		}
		read, err := Read(ctx, files, path.Join(dir, addr.Subdir), tool)
		if err == nil && pkg.ID != "" {
			cache.Put(l.store, "interfaces", key, *read)
		}
		return read, err
	})
}

// Lasting reports whether Load would fail in the same way again.
func Lasting(err error) bool {
	return errors.Is(err, transport.ErrDenied) || errors.Is(err, ErrUnreadable) || errors.Is(err, fs.ErrNotExist)
}
