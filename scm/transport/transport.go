// Package transport is the one HTTP layer: time-outs, bounded retries, rate
// limits, redirects that leave credentials behind, and the address guard.
package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

// Options configures [New]. The zero value is usable.
type Options struct {
	// Getenv supplies HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE.
	Getenv func(string) string
	// Guard, if set, refuses private addresses that the operator did not name.
	Guard *Guard
	// Base replaces the network, for the demo and tests. The guard then has no part.
	Base http.RoundTripper
	// Dial replaces only the making of connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Now and Sleep replace the clock.
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
	// Quota, if set, is told what a host says is left of its rate limit.
	Quota func(host, resource string, remaining int)
	// Stall is how long a server may stay silent; 0 means 45 seconds. It limits
	// silence and not duration, so that a large download can finish.
	Stall time.Duration
}

// New returns a client that retries reads, and retries a write only when the
// server refused it outright. Callers set credentials on each request; they
// are dropped when a redirect leaves the origin, and a write is never redirected.
// All of that happens inside the client's Transport, so it holds as well for a
// library that wraps the Transport to add its credentials.
func New(opts Options) *http.Client {
	opts.Now, opts.Sleep = clock(opts.Now, opts.Sleep)
	opts.Stall = cmp.Or(opts.Stall, 45*time.Second)
	if opts.Base == nil {
		opts.Base = newNetwork(opts)
	}
	return &http.Client{Transport: &layer{opts: opts, slots: map[string]chan struct{}{}, blocks: map[bucket]block{}}}
}

type layer struct {
	opts Options

	mu     sync.Mutex
	slots  map[string]chan struct{} // by host
	blocks map[bucket]block
}

type idempotentKey struct{}

// Idempotent marks requests made with the context as safe to repeat although
// they are not GETs, such as GraphQL queries.
func Idempotent(ctx context.Context) context.Context {
	return context.WithValue(ctx, idempotentKey{}, true)
}

func isGet(req *http.Request) bool {
	return req.Method == "" || req.Method == http.MethodGet || req.Method == http.MethodHead
}

func isRead(req *http.Request) bool { return isGet(req) || req.Context().Value(idempotentKey{}) != nil }

// ErrDenied matches a lasting refusal: no credentials, weak ones, a hidden or
// missing resource, or an address that the guard forbids. Any other failure
// may pass.
var ErrDenied = errors.New("access denied")

// ErrPlainHTTP refuses to send credentials in the clear. It matches [ErrDenied].
var ErrPlainHTTP = fmt.Errorf("%w: credentials are not sent over plain HTTP; use https, or add the host to allowed_hosts", ErrDenied)

// QuotaError means that a host's rate limit is spent for longer than a run waits.
type QuotaError struct {
	Host  string
	Until time.Time
}

func (e *QuotaError) Error() string {
	return fmt.Sprintf("the rate limit of %s is spent; run again after %s", e.Host, e.Until.UTC().Format(time.RFC3339))
}
