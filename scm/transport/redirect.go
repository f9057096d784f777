package transport

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
)

const maxRedirects = 10

// RoundTrip follows redirects. The response's Request is the last one sent.
func (l *layer) RoundTrip(original *http.Request) (*http.Response, error) {
	req, err := l.prepare(original)
	if err != nil {
		return nil, err
	}
	for range maxRedirects + 1 {
		resp, err := l.retry(req)
		if err != nil {
			return nil, err
		}
		if !slices.Contains([]int{301, 302, 303, 307, 308}, resp.StatusCode) || resp.Header.Get("Location") == "" {
			return resp, nil
		}
		resp.Body.Close()
		if req, err = follow(req, resp.Header.Get("Location")); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w: more than %d redirects", ErrDenied, maxRedirects)
}

// prepare returns a copy of the request that can be sent more than once.
func (l *layer) prepare(original *http.Request) (*http.Request, error) {
	req := original.Clone(original.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set("User-Agent", "tfbump")
	if req.Body == nil || req.Body == http.NoBody {
		return req, nil
	}
	defer original.Body.Close()
	data, err := io.ReadAll(req.Body)
	req.ContentLength = int64(len(data))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return req, err
}

func follow(req *http.Request, location string) (*http.Request, error) {
	to, err := req.URL.Parse(location)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: redirected to a malformed address", ErrDenied)
	case !isGet(req):
		// Repeated as a GET, as browsers do, a write would seem to have succeeded.
		return nil, fmt.Errorf("%w: the %s was redirected to %s; if that is the new address, configure it", ErrDenied, req.Method, Mask(to.String()))
	case to.Scheme != "https" && to.Scheme != req.URL.Scheme:
		return nil, fmt.Errorf("%w: redirected to %s, which is not https", ErrDenied, Mask(to.String()))
	}
	next := req.Clone(req.Context())
	next.URL, next.Host = to, ""
	if !SameOrigin(req.URL, to) {
		// Any header may be a credential, so only known harmless ones go along.
		next.Header = http.Header{}
		for _, name := range []string{"Accept", "Accept-Encoding", "If-Modified-Since", "If-None-Match", "Range", "User-Agent"} {
			if values, ok := req.Header[name]; ok {
				next.Header[name] = values
			}
		}
	}
	return next, nil
}
