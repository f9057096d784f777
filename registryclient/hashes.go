package registryclient

import (
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Limits on a provider's zips.
const (
	maxProvider         = 2 << 30
	maxProviderUnpacked = 8 << 30
	maxDownloads        = 6 // at a time, for the whole run
)

// hashBucket is trimmed last: its entries are tiny, and cost a download each.
const hashBucket = "hashes"

var (
	// Nothing else may reach a lock file.
	lockHash     = regexp.MustCompile(`^(h1:[A-Za-z0-9+/]{43}=|zh:[0-9a-f]{64})$`)
	platformName = regexp.MustCompile(`^[a-z0-9]+_[a-z0-9]+$`)
)

// buildKey names a provider release in one source, or one part of it.
type buildKey struct {
	providerSource
	version string
	part    string // a platform, as a rule
}

func (k buildKey) String() string {
	return k.mirror + " " + releaseKey{k.addr, k.version}.String() + " " + k.part
}

func (k buildKey) on(part string) buildKey {
	k.part = part
	return k
}

// Hashes returns a provider release's lock hashes, sorted: every verified zh:
// and the h1: of each of these platforms that is built. Nil means every platform.
// Where the registry lists the h1: of other platforms, those are included too,
// as OpenTofu would add them.
func (c *Client) Hashes(ctx context.Context, addr source.Addr, release Release, platforms []string) ([]string, error) {
	sources, err := c.providerSources(ctx, addr.Package())
	if err != nil {
		return nil, err
	}
	var hashes, done []string
	pending := func(built []string) []string {
		return slices.DeleteFunc(slices.Clone(built), func(platform string) bool {
			return !platformName.MatchString(platform) || slices.Contains(done, platform) || platforms != nil && !slices.Contains(platforms, platform)
		})
	}
	for _, from := range sources {
		i := slices.IndexFunc(from.Releases, func(r Release) bool { return r.number() == release.number() })
		if i < 0 {
			continue
		}
		key := buildKey{providerSource: from.providerSource, version: release.number()}
		var found, built []string
		if from.mirror == "" {
			// Not every registry lists platforms.
			if built = from.Releases[i].Platforms; len(built) == 0 {
				built = slices.Concat(platforms, []string{"darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"})
			}
			found, err = c.registryHashes(ctx, key, built, pending(built))
		} else {
			found, built, err = c.mirrorHashes(ctx, key, pending)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot lock %s %s: %w", addr, key.version, err)
		}
		hashes, done = append(hashes, found...), append(done, built...)
	}
	if len(hashes) == 0 {
		return nil, fmt.Errorf("cannot lock %s %s: it is not published for any of the lock's platforms", addr, release.number())
	}
	slices.Sort(hashes)
	return slices.Compact(hashes), nil
}

// eachPlatform hashes the zips of several platforms side by side, each once for good.
func (c *Client) eachPlatform(ctx context.Context, key buildKey, platforms []string, hash func(platform string) ([]string, error)) ([]string, error) {
	found, errs := make([][]string, len(platforms)), make([]error, len(platforms))
	var wg sync.WaitGroup
	for i, platform := range platforms {
		wg.Go(func() {
			found[i], errs[i] = forGood(ctx, c, &c.zips, hashBucket, key.on(platform), func() ([]string, error) { return hash(platform) })
		})
	}
	wg.Wait()
	return slices.Concat(found...), cmp.Or(errs...)
}

// mirrorArchive is one platform in a network mirror's list for a version.
type mirrorArchive struct {
	URL    string
	Hashes []string
}

// mirrorHashes takes the mirror's word where it gives an h1:, since the
// operator chose it. It also returns the platforms that the mirror has.
func (c *Client) mirrorHashes(ctx context.Context, key buildKey, pending func(built []string) []string) (hashes, built []string, err error) {
	r, err := c.mirrorRequest(ctx, key.providerSource, key.version+".json")
	if err != nil {
		return nil, nil, err
	}
	// Platforms are added to a mirror one by one, so its list is not kept.
	archives, err := c.mirrored.Do(ctx, key, func() (map[string]mirrorArchive, error) {
		reply, err := getJSON[struct{ Archives map[string]mirrorArchive }](ctx, c, r, maxDocument)
		return reply.Archives, err
	})
	if err != nil {
		return nil, nil, err
	}
	built = slices.Sorted(maps.Keys(archives))
	hashes, err = c.eachPlatform(ctx, key, pending(built), func(platform string) ([]string, error) {
		offered := validHashes(archives[platform].Hashes)
		if slices.ContainsFunc(offered, isH1) {
			return offered, nil
		}
		download, err := r.link(archives[platform].URL)
		if err != nil {
			return nil, err
		}
		return c.hashZip(ctx, download, offered)
	})
	return hashes, built, err
}

func isH1(hash string) bool { return strings.HasPrefix(hash, "h1:") }

func validHashes(hashes []string) []string {
	return slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return !lockHash.MatchString(hash) })
}

// hashZip downloads a zip, which must have one of the expected zh: if there are
// any, and returns its h1: and zh:. Terraform checks a mirror's zip before it
// unpacks it, and by then only the zh: can match one with entries for folders.
func (c *Client) hashZip(ctx context.Context, r request, expected []string) ([]string, error) {
	if err := c.downloads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.downloads.Release(1)
	var h1, zh string
	err := c.get(ctx, c.opts.CLI.withNetrc(r), maxProvider, func(resp *http.Response) error {
		sum := sha256.New()
		return c.withZip(io.TeeReader(resp.Body, sum), maxProviderUnpacked, func(z *zip.Reader) (err error) {
			if zh = fmt.Sprintf("zh:%x", sum.Sum(nil)); len(expected) > 0 && !slices.Contains(expected, zh) {
				return fmt.Errorf("the download's checksum is %s, but %s was published", zh, expected[0])
			}
			h1, err = hashFiles(z)
			return err
		})
	})
	if err != nil {
		return nil, passing(err)
	}
	return []string{h1, zh}, nil
}

// passing keeps the refusal of a provider's download from counting as lasting:
// no lock can do without it, so a draft would not install.
func passing(err error) error {
	if isDenied(err) {
		return errors.New(err.Error())
	}
	return err
}

// hashFiles hashes what unpacking would leave. dirhash.HashZip would count the
// entries of folders too.
func hashFiles(z *zip.Reader) (string, error) {
	files := map[string]*zip.File{}
	for _, f := range z.File {
		if f.Mode().IsDir() {
			continue
		}
		name, err := entryPath(f.Name)
		if err != nil {
			return "", err
		}
		files[name] = f
	}
	return dirhash.Hash1(slices.Collect(maps.Keys(files)), func(name string) (io.ReadCloser, error) { return files[name].Open() })
}
