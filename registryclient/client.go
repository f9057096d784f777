// Package registryclient answers questions about upstreams: which releases a
// module, provider or tool has, when they came out, what a module's package
// holds and which hashes a provider has.
package registryclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
)

// Options configures [New].
type Options struct {
	HTTP  *http.Client
	Git   *git.Client
	Cache *cache.Store
	CLI   *CLIConfig // nil means no credentials, host blocks or mirrors
	Forge *Forge     // the forge that this run works on, if any
	// GitHubToken is for release notes on github.com; it is optional.
	GitHubToken string
	Now         func() time.Time
}

// Forge lets sources on the forge's own host be read with the forge's token.
type Forge struct {
	Type string // github, gitlab or gitea
	URL  string
	// Login returns git's user and the token for a repository (OWNER/REPO).
	Login func(ctx context.Context, repository string) (user, token string, err error)
}

// Client serves one run: it makes each look-up once, failures included, and
// never trusts an earlier run's release list without asking the server. It is
// safe for concurrent use. Addresses must have a host (source.Addr.On). A
// lasting refusal matches transport.ErrDenied; any other error may pass.
type Client struct {
	opts Options

	tokens      cache.Memo[string, credential]
	discoveries cache.Memo[discoveryKey, discovery]

	listings         cache.Memo[source.Addr, *Listing]
	providerListings cache.Memo[providerSource, *Listing]
	public           cache.Memo[source.Addr, bool]

	catalogs cache.Memo[catalogKey, catalog]
	details  cache.Memo[releaseKey, detail]
	dates    cache.Memo[releaseKey, time.Time]

	refs     cache.Memo[refsKey, listedRefs]
	repos    cache.Memo[gitRoute, *git.Repo]
	routes   sync.Map // the gitRoute that listed the refs, by source.Addr
	fetches  cache.Memo[source.Addr, *git.Repo]
	images   sync.Map // *remote.Repository, by source.Addr
	layers   cache.Memo[source.Addr, ociModule]
	archives cache.Memo[string, fs.FS]

	locations cache.Memo[releaseKey, location]
	origins   cache.Memo[releaseKey, origin]
	pages     cache.Memo[source.Addr, source.Addr]

	builds    cache.Memo[buildKey, *providerBuild]
	checksums cache.Memo[buildKey, map[string]string]
	offers    cache.Memo[buildKey, offer]
	zips      cache.Memo[buildKey, []string]
	mirrored  cache.Memo[buildKey, map[string]mirrorArchive]
	downloads *semaphore.Weighted

	mu      sync.Mutex
	closers []func() error
}

// New returns a client.
func New(opts Options) *Client {
	opts.CLI = cmp.Or(opts.CLI, &CLIConfig{})
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Client{opts: opts, downloads: semaphore.NewWeighted(maxDownloads)}
}

// Close releases the git repositories and archives that the client opened.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, release := range c.closers {
		errs = append(errs, release())
	}
	c.closers = nil
	return errors.Join(errs...)
}

func (c *Client) onClose(release func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closers = append(c.closers, release)
}

// releaseKey names one release of an upstream.
type releaseKey struct {
	addr source.Addr
	name string
}

// String is the key in the cache, which holds no Login.
func (k releaseKey) String() string {
	return fmt.Sprint(k.addr.Type, " ", k.addr.Host, "/", k.addr.Path, " ", k.name)
}

// forGood computes a fact that cannot change: once in a run, and never again
// while the cache keeps it. Failures and zero values are not kept.
func forGood[K interface {
	comparable
	fmt.Stringer
}, V any](ctx context.Context, c *Client, memo *cache.Memo[K, V], bucket string, key K, compute func() (V, error)) (V, error) {
	return memo.Do(ctx, key, func() (V, error) {
		name := fmt.Sprintf("%T %s", *new(V), key)
		if value, ok := cache.Get[V](c.opts.Cache, bucket, name); ok {
			return value, nil
		}
		value, err := compute()
		if err == nil && !reflect.ValueOf(value).IsZero() {
			cache.Put(c.opts.Cache, bucket, name, value)
		}
		return value, err
	})
}
