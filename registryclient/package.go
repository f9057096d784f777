package registryclient

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
)

// Package is a module package. It is cheap to get: Open does the download.
type Package struct {
	// ID is the same for the same content, reached in the same way, so that what
	// is derived from the package can be cached for good. It is empty if the
	// content may change.
	ID string
	// Commit is set if the files are a git repository's at that commit.
	Commit string
	// Open returns the files, and the folder in them that the address without
	// its Subdir stands for ("." unless the registry points into a package).
	// The FS may have scan's Prefetch and ObjectID methods.
	Open func(ctx context.Context) (files fs.FS, dir string, err error)
}

// Package locates a module release. With a zero release, it locates what
// addr.Ref or an Archive address names. A Type that cannot be read is denied.
func (c *Client) Package(ctx context.Context, addr source.Addr, release Release) (*Package, error) {
	switch addr.Type {
	case source.Registry:
		return c.registryPackage(ctx, registryKey(addr, release))
	case source.Git:
		addr.Ref = cmp.Or(release.Commit, release.Name, addr.Ref)
		commit, _, err := c.resolve(ctx, addr)
		if err != nil {
			return nil, err
		}
		return c.gitPackage(addr, commit), nil
	case source.OCI:
		addr.Ref = cmp.Or(release.Name, addr.Ref)
		return c.ociPackage(ctx, addr)
	case source.Archive:
		return &Package{Open: func(ctx context.Context) (fs.FS, string, error) {
			at, err := c.follow(ctx, location{addr: addr.Package()})
			if err != nil {
				return nil, "", err
			}
			return c.open(ctx, at)
		}}, nil
	}
	return nil, unreadable(addr)
}

func unreadable(addr source.Addr) error {
	return denied("%s has no constant registry, git, HTTP or OCI source, and no other can be read", addr)
}

func registryKey(addr source.Addr, release Release) releaseKey {
	if release.isZero() {
		return releaseKey{addr.Package(), addr.Ref}
	}
	return releaseKey{addr.Package(), release.number()}
}

// contentID names a commit or digest together with the way to it. Any source can
// claim a hash, and must not get for it what another's login fetched.
func contentID(kind, hash string, addr source.Addr) string {
	return fmt.Sprintf("%s %s/%x", kind, hash, sha256.Sum256([]byte(addr.Host+"/"+addr.Path+" "+addr.Login)))
}

func (c *Client) gitPackage(addr source.Addr, commit string) *Package {
	return &Package{ID: contentID("git", commit, addr), Commit: commit, Open: func(ctx context.Context) (fs.FS, string, error) {
		repo, err := c.fetch(ctx, addr, packageFilter(addr), commit)
		if err != nil {
			return nil, "", err
		}
		tree, err := repo.Tree(ctx, commit)
		if err != nil {
			return nil, "", err
		}
		return tree, ".", nil
	}}
}

// origin is what the cache keeps of where a registry's version lives. It
// leaves out download URLs and logins, which are secrets and expire.
type origin struct {
	Addr  source.Addr // of git, with the commit as Ref; of an archive, only Type and Subdir
	Login bool        // the location needs credentials, so it must be asked for again
}

// origin is kept for good, since a published version does not change, unless
// its location is a branch.
func (c *Client) origin(ctx context.Context, key releaseKey) (origin, error) {
	return c.origins.Do(ctx, key, func() (origin, error) {
		if kept, ok := cache.Get[origin](c.opts.Cache, "origins", key.String()); ok {
			return kept, nil
		}
		at, err := c.locate(ctx, key)
		if err != nil {
			return origin{}, err
		}
		found, branch := origin{at.addr, at.addr.Login != ""}, false
		found.Addr.Login = ""
		switch at.addr.Type {
		case source.Archive:
			r, err := at.request()
			found.Addr = source.Addr{Type: source.Archive, Subdir: at.addr.Subdir}
			found.Login = err != nil || c.opts.CLI.withNetrc(r).hasCredentials()
		case source.Git:
			if found.Addr.Ref, branch, err = c.resolve(ctx, at.addr); err != nil {
				return origin{}, err
			}
		}
		if !branch {
			cache.Put(c.opts.Cache, "origins", key.String(), found)
		}
		return found, nil
	})
}

// withLogin completes a git or OCI origin with its login, if it has one.
func (c *Client) withLogin(ctx context.Context, key releaseKey, from origin) (source.Addr, error) {
	if !from.Login {
		return from.Addr, nil
	}
	at, err := c.locate(ctx, key)
	if at.addr.Host == from.Addr.Host {
		from.Addr.Login = at.addr.Login
	}
	return from.Addr, err
}

func (c *Client) registryPackage(ctx context.Context, key releaseKey) (*Package, error) {
	from, err := c.origin(ctx, key)
	if err != nil {
		return nil, err
	}
	id, commit := "registry "+key.String(), ""
	if from.Addr.Type == source.Git {
		way := from.Addr
		if from.Login {
			way.Login = id // The registry's login may change with each request.
		}
		id, commit = contentID("git", way.Ref, way)+way.Subdir, way.Ref
	}
	return &Package{ID: id, Commit: commit, Open: func(ctx context.Context) (fs.FS, string, error) {
		if from.Addr.Type != source.Archive {
			addr, err := c.withLogin(ctx, key, from)
			if err != nil {
				return nil, "", err
			}
			return c.open(ctx, location{addr: addr})
		}
		files, err := c.archive(ctx, id, true, func(w *packer) error {
			at, err := c.locate(ctx, key)
			if err != nil {
				return err
			}
			return c.download(ctx, at, w)
		})
		return within(files, from.Addr.Subdir, err)
	}}, nil
}

// open reads a location that a registry or a web page gave.
func (c *Client) open(ctx context.Context, at location) (fs.FS, string, error) {
	if at.addr.Type == source.Archive {
		files, err := c.archive(ctx, at.addr.Login+" "+at.addr.URL, false, func(w *packer) error { return c.download(ctx, at, w) })
		return within(files, at.addr.Subdir, err)
	}
	pkg, err := c.Package(ctx, at.addr, Release{})
	if err != nil {
		return nil, "", err
	}
	files, _, err := pkg.Open(ctx)
	return within(files, at.addr.Subdir, err)
}

// within finds the folder that a location points into. It may be a pattern, as
// a forge's tarballs have one top folder with a commit in its name.
func within(files fs.FS, pattern string, err error) (fs.FS, string, error) {
	if err != nil || pattern == "" {
		return files, ".", err
	}
	matches, _ := fs.Glob(files, pattern) // A bad pattern matches nothing.
	if len(matches) != 1 {
		if _, err := fs.ReadDir(files, "."); err != nil {
			return nil, "", err
		}
		return nil, "", denied("the package's location names the folder %q, which matches %d folders in it", pattern, len(matches))
	}
	return files, matches[0], nil
}

// download reads an archive into w.
func (c *Client) download(ctx context.Context, at location, w *packer) error {
	r, err := at.request()
	if err != nil {
		return err
	}
	return c.get(ctx, c.opts.CLI.withNetrc(r), maxArchive, func(resp *http.Response) error { return c.unpack(w, at.addr.Format, resp.Body) })
}
