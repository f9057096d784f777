// Package git drives the git program against bare, shallow repositories in
// the cache. Nothing is ever checked out.
//
// A cached repository is an object folder and nothing else. Each git process
// gets a scratch GIT_DIR of its own that points at it, so no ref, shallow file or
// lock file is ever shared: a kill leaves nothing stale, and processes need not
// take turns. Only a fetch is told that the remote is a promisor, so git never
// fetches missing objects one by one behind our back.
package git

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/transport"
)

// Options configures [New].
type Options struct {
	Env   []string // of the git processes, as os.Environ gives it
	Cache *cache.Store
	Guard *transport.Guard
	// HTTP, if set, lists and fetches where git is not needed for that. It must have the same Guard.
	HTTP *http.Client
	// LocalSources lets remotes that are not Trusted be file:// URLs, or get
	// credentials over plain HTTP. It is for commands that a person runs on their
	// own folder.
	LocalSources bool
	// Sleep replaces the pause between attempts.
	Sleep func(context.Context, time.Duration) error
	// Stall is how long git may stay silent before it is stopped; 0 means two minutes.
	Stall time.Duration
}

// Client is safe for concurrent use, and so are several processes on one cache.
type Client struct {
	opts     Options
	env      environment
	settings func() userSettings
	slots    chan struct{}
	indirect sync.Map // the URLs that needed git itself
}

// maxContacts bounds the git processes that talk to remotes at one time.
const maxContacts = 32

// New returns a client.
func New(opts Options) *Client {
	if opts.Sleep == nil {
		opts.Sleep = transport.Sleep
	}
	if opts.Stall == 0 {
		opts.Stall = 2 * time.Minute
	}
	c := &Client{opts: opts, env: newEnvironment(opts.Env), slots: make(chan struct{}, maxContacts)}
	c.settings = sync.OnceValue(c.readSettings)
	return c
}

// Remote is a repository and the way in. The password never reaches a URL, an
// argument, a file or another host.
type Remote struct {
	URL            string
	User, Password string
	Trusted        bool // named by the operator, not by a scanned file
	Anonymous      bool // use no credential helper, .netrc or configured header
}
