// Package registryclient answers questions about upstreams: which releases a
// module, provider or tool has, when they came out, what a module's package
// holds and which hashes a provider has.
package registryclient

import (
	"context"
	"io/fs"
	"net/http"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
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

// CLIConfig is what Terraform's own configuration says of credentials, hosts and mirrors.
type CLIConfig struct{}

// LoadCLIConfig reads it from the environment (as os.Environ gives it) and the files that it names.
func LoadCLIConfig(env []string) (*CLIConfig, error) { return &CLIConfig{}, nil }

// Hosts lists every host that the operator named there.
func (c *CLIConfig) Hosts() []string { panic("todo") }

// Client serves one run: it makes each look-up once, failures included, and
// never trusts an earlier run's release list without asking the server. It is
// safe for concurrent use. Addresses must have a host (source.Addr.On). A
// lasting refusal matches transport.ErrDenied; any other error may pass.
type Client struct{}

// New returns a client.
func New(Options) *Client { return &Client{} }

// Close releases the git repositories that the client opened.
func (c *Client) Close() error { panic("todo") }

// Release is one published version.
type Release struct {
	Version version.Version
	// Name is the upstream's own spelling: the listed version, or the tag.
	Name   string
	Family string // of a tag: see version.Tag
	Parts  int    // numbers in Name
	Commit string // of a git tag, peeled
	// Platforms (linux_amd64) and Protocols are a provider's, where listed.
	Platforms, Protocols []string
	Deprecation          string // the registry's notice, with its link
}

// Listing is an upstream's releases. It is shared, so callers must not change it.
type Listing struct {
	Releases []Release         // oldest first; what is no version is left out
	Branches map[string]string // of a git upstream, commit by name
	Warnings []string
}

// Releases lists a Registry, Git, OCI, Provider or Core address.
func (c *Client) Releases(ctx context.Context, addr source.Addr) (*Listing, error) { panic("todo") }

// Published returns a release's date, from its registry or else its tag, or
// the zero time if neither has one.
func (c *Client) Published(ctx context.Context, addr source.Addr, release Release) (time.Time, error) {
	panic("todo")
}

// Package is a module package. It is cheap to get: Open does the download.
type Package struct {
	// ID is the same for the same content and differs otherwise, so that what is
	// derived from the package can be cached for good. It is empty if the
	// content may change.
	ID string
	// Open returns the files, and the folder in them that the address without
	// its Subdir stands for ("." unless the registry points into a package).
	// The FS may have scan's Prefetch and ObjectID methods.
	Open func(ctx context.Context) (files fs.FS, dir string, err error)
}

// Package locates a module release. With a zero release, it locates what
// addr.Ref or an Archive address names. A Type that cannot be read is denied.
func (c *Client) Package(ctx context.Context, addr source.Addr, release Release) (*Package, error) {
	panic("todo")
}

// Hashes returns a provider release's lock hashes, sorted: every verified zh:
// and the h1: of each of these platforms that is built. Nil means every platform.
func (c *Client) Hashes(ctx context.Context, addr source.Addr, release Release, platforms []string) ([]string, error) {
	panic("todo")
}

// SourceRepository returns the git repository in which an upstream is
// developed, as a Git address; ok is false if none is known.
func (c *Client) SourceRepository(ctx context.Context, addr source.Addr, release Release) (repo source.Addr, ok bool, err error) {
	panic("todo")
}

// Repository opens a Git address with the right credentials. The client closes it.
func (c *Client) Repository(ctx context.Context, addr source.Addr) (*git.Repo, *git.Refs, error) {
	panic("todo")
}

// Public reports whether anyone can read the upstream, and its package, with
// no credentials. In doubt it says no.
func (c *Client) Public(ctx context.Context, addr source.Addr, release Release) bool { panic("todo") }
