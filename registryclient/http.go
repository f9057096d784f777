package registryclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/transport"
)

// Limits on replies, in bytes.
const (
	maxDocument = 1 << 20  // discovery, download replies, checksums, signatures
	maxListing  = 64 << 20 // release lists and details
)

// maxValues bounds memory, as a value takes far more of it than its bytes in a reply.
const maxValues = 1_000_000

// deniedError is a lasting refusal in its own words.
type deniedError struct{ error }

func (deniedError) Is(target error) bool { return target == transport.ErrDenied }
func (e deniedError) Unwrap() error      { return e.error }

func denied(format string, args ...any) error { return deniedError{fmt.Errorf(format, args...)} }

func isDenied(err error) bool { return errors.Is(err, transport.ErrDenied) }

// statusError is a reply that is no success.
type statusError struct {
	url    string
	status int
	advice string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.url, e.status, http.StatusText(e.status))
	if e.advice != "" && isDenied(e) {
		text += "; " + e.advice
	} else if e.status >= http.StatusInternalServerError {
		text += "; run again once the server is back"
	}
	return text
}

// Is counts a 404 as a refusal, since private hosts hide what they refuse.
func (e *statusError) Is(target error) bool {
	return target == transport.ErrDenied && lasting(e.status)
}

func lasting(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusGone
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
}

var (
	errMalformed = errors.New("the reply is not the JSON that a registry sends")
	// HCP Terraform signs its downloads in the path.
	signedSegment = regexp.MustCompile(`/[\w=%+-]{100,}`)
)

// show writes a URL without the parts that can hold a secret.
func show(u *url.URL) string {
	return u.Scheme + "://" + u.Host + signedSegment.ReplaceAllString(u.EscapedPath(), "/…")
}

// request is a GET.
type request struct {
	url    *url.URL
	auth   credential
	header http.Header
}

func site(host string, path ...string) request {
	return request{url: (&url.URL{Scheme: "https", Host: host, Path: "/"}).JoinPath(path...)}
}

// at returns the request for a path below this one.
func (r request) at(path ...string) request {
	r.url = r.url.JoinPath(path...)
	return r
}

// link resolves a URL that the reply to r gave. No token goes there.
func (r request) link(text string) (request, error) {
	u, err := r.url.Parse(text)
	if err != nil || text == "" || u.Scheme != "https" && u.Scheme != "http" {
		return request{}, r.failed(errors.New("the reply lacks a URL, or has one that is not HTTP"))
	}
	return request{url: u}, nil
}

func (r request) hasCredentials() bool { return r.auth.token != "" || r.url.User != nil }

func (r request) failed(err error) error { return fmt.Errorf("%s: %w", show(r.url), err) }

// get hands read the reply, if it is a success, with a body that ends in an
// error past limit.
func (c *Client) get(ctx context.Context, r request, limit int64, read func(*http.Response) error) error {
	req := (&http.Request{Method: http.MethodGet, URL: r.url, Header: http.Header{}}).WithContext(ctx)
	maps.Copy(req.Header, r.header)
	if r.auth.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.auth.token)
	}
	resp, err := c.opts.HTTP.Do(req)
	if err != nil {
		if e, ok := errors.AsType[*url.Error](err); ok {
			err = e.Err // It quotes the whole URL.
		}
		return r.failed(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return &statusError{url: show(r.url), status: resp.StatusCode, advice: r.auth.advice}
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, limit)
	if resp.ContentLength <= limit {
		err = read(resp)
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok || resp.ContentLength > limit {
		err = denied("the reply is larger than the limit of %d MiB", limit>>20)
	}
	if err != nil {
		return r.failed(err)
	}
	return nil
}

// getFile downloads a small file.
func (c *Client) getFile(ctx context.Context, r request) (data []byte, err error) {
	err = c.get(ctx, c.opts.CLI.withNetrc(r), maxDocument, func(resp *http.Response) error {
		data, err = io.ReadAll(resp.Body)
		return err
	})
	return data, err
}

func getJSON[T any](ctx context.Context, c *Client, r request, limit int64) (value T, err error) {
	err = c.get(ctx, r, limit, func(resp *http.Response) error { return decode(resp.Body, &value) })
	return value, err
}

func decode[T any](body io.Reader, value *T) error {
	data, err := io.ReadAll(body)
	if bytes.Count(data, []byte(",")) > maxValues {
		return denied("the reply has more values than the limit of %d", maxValues)
	}
	if err == nil && json.Unmarshal(data, value) != nil {
		return errMalformed
	}
	return err
}

// getListing asks whether a list has changed since an earlier run. The cache
// holds the parsed form, as some lists are megabytes of JSON.
func getListing[T any](ctx context.Context, c *Client, r request, parse func(T) *Listing) (*Listing, error) {
	type entry struct {
		Conditions http.Header
		Listing    Listing
	}
	key := c.opts.Cache.Build() + r.url.String()
	kept, ok := cache.Get[entry](c.opts.Cache, "listings", key)
	r.header = kept.Conditions
	err := c.get(ctx, r, maxListing, func(resp *http.Response) error {
		var reply T
		if err := decode(resp.Body, &reply); err != nil {
			return err
		}
		kept = entry{conditions(resp.Header), *parse(reply).sorted()}
		if kept.Conditions != nil {
			cache.Put(c.opts.Cache, "listings", key, kept)
		}
		return nil
	})
	if err != nil && (!ok || statusOf(err) != http.StatusNotModified) {
		return nil, err
	}
	return &kept.Listing, nil
}

func conditions(reply http.Header) http.Header {
	if etag := reply.Get("ETag"); etag != "" {
		return http.Header{"If-None-Match": {etag}}
	}
	// A date would hide a second change within the same second.
	modified, err := http.ParseTime(reply.Get("Last-Modified"))
	if now, _ := http.ParseTime(reply.Get("Date")); err == nil && now.Sub(modified) > time.Second {
		return http.Header{"If-Modified-Since": {reply.Get("Last-Modified")}}
	}
	return nil
}

// tempFile makes a file in the cache, which a container with a read-only root
// can write to, and which is trimmed if the process dies.
func (c *Client) tempFile() (*os.File, error) {
	dir := ""
	if c.opts.Cache != nil {
		dir = filepath.Dir(c.opts.Cache.Path("downloads", ""))
	}
	return os.CreateTemp(dir, "tmp-")
}

func discard(file *os.File) error {
	_ = file.Close() // Nothing in it is wanted.
	return os.Remove(file.Name())
}
