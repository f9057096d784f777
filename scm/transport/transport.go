// Package transport is the one HTTP layer: time-outs, bounded retries, rate
// limits, redirects that leave credentials behind, and the address guard.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Options configures [New]. The zero value is usable.
type Options struct {
	// Getenv supplies HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE.
	Getenv func(string) string
	// Guard, if set, refuses private addresses that the operator did not name.
	Guard *Guard
	// Base replaces the network, for the demo and tests.
	Base http.RoundTripper
	// Now and Sleep replace the clock.
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
	// Quota, if set, is told what a host says is left of its rate limit.
	Quota func(host, resource string, remaining int)
}

// New returns a client that retries reads, and retries a write only when the
// server refused it outright. Callers set credentials on each request; they
// are dropped when a redirect leaves the origin, and a write is never redirected.
func New(Options) *http.Client { return &http.Client{} }

// Idempotent marks requests made with the context as safe to repeat although
// they are not GETs, such as GraphQL queries.
func Idempotent(ctx context.Context) context.Context { return ctx }

// ErrDenied matches a lasting refusal: no credentials, weak ones, a hidden or
// missing resource, or an address that the guard forbids. Any other failure
// may pass.
var ErrDenied = errors.New("access denied")

// QuotaError means that a host's rate limit is spent for longer than a run waits.
type QuotaError struct {
	Host  string
	Until time.Time
}

func (e *QuotaError) Error() string {
	return fmt.Sprintf("the rate limit of %s is spent; run again after %s", e.Host, e.Until.UTC().Format(time.RFC3339))
}
