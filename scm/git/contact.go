package git

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"

	"github.com/tfbump/tfbump/scm/transport"
)

// peer is a remote over a series of contacts.
type peer struct {
	ask   func(context.Context) (Remote, error)
	moved sync.Map // the Location that a URL answered with, so that it is met only once
}

func fixed(remote Remote) *peer {
	return &peer{ask: func(context.Context) (Remote, error) { return remote, nil }}
}

const (
	maxAttempts  = 3
	maxRedirects = 3
)

// read runs a git command that only reads from the remote, and repeats it after
// a failure that may pass.
func (c *Client) read(ctx context.Context, to *peer, command func(*route) (string, error)) (string, error) {
	for attempt := 0; ; attempt++ {
		out, err := c.contact(ctx, to, command)
		if err == nil || !c.pause(ctx, err, attempt) {
			return out, err
		}
	}
}

// pause reports whether another attempt is worthwhile, and waits for it.
func (c *Client) pause(ctx context.Context, err error, attempt int) bool {
	var f *failure
	if attempt+1 >= maxAttempts || !errors.As(err, &f) || !f.passing() {
		return false
	}
	return c.opts.Sleep(ctx, max(f.retryAfter, transport.Backoff(attempt))) == nil
}

// contact runs a git command against the remote, or against where it has moved.
func (c *Client) contact(ctx context.Context, to *peer, command func(*route) (string, error)) (string, error) {
	remote, err := to.ask(ctx)
	if err != nil {
		return "", err
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	name := transport.Mask(remote.URL)
	for range maxRedirects + 1 {
		r, err := c.route(ctx, remote)
		if err != nil {
			return "", err
		}
		location, known := to.moved.Load(remote.URL)
		if !known {
			out, err := command(r)
			var f *failure
			if !errors.As(err, &f) {
				return out, err
			}
			if f.status/100 != 3 || f.location == "" {
				return out, f.explain(name, r)
			}
			location = f.location
			to.moved.Store(remote.URL, location)
		}
		if remote, err = redirect(remote, r.url, location.(string)); err != nil {
			return "", err
		}
	}
	return "", refuse(name, "redirects too often")
}

// redirect returns the remote that a Location header points at. Only the same
// origin inherits credentials and trust.
func redirect(remote Remote, from *url.URL, location string) (Remote, error) {
	to, err := from.JoinPath("info/refs").Parse(location)
	if err != nil || to.Scheme != "https" && to.Scheme != from.Scheme {
		return remote, refuse(remote.URL, "redirects to an address that is not https")
	}
	path, ok := strings.CutSuffix(to.Path, "/info/refs")
	if !ok {
		return remote, refuse(remote.URL, "redirects to a page that is no git repository, perhaps to sign in")
	}
	to = &url.URL{Scheme: to.Scheme, Host: to.Host, Path: path}
	if !transport.SameOrigin(from, to) {
		return Remote{URL: to.String(), Anonymous: remote.Anonymous}, nil
	}
	to.User = from.User
	remote.URL = to.String()
	return remote, nil
}
