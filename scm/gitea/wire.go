package gitea

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"unicode/utf16"
	"unicode/utf8"
)

// wire mends the SDK's requests on their way to the HTTP layer.
type wire struct {
	client *http.Client
	poster string // adds the filter by author that the SDK lacks
}

func (w wire) httpClient() *http.Client {
	return &http.Client{Transport: w, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (w wire) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if w.poster != "" {
		req.URL.RawQuery += "&poster=" + url.QueryEscape(w.poster)
	}
	if req.ContentLength > 0 {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		body = escapeJSON(body)
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	resp, err := w.client.Do(req)
	return resp, errors.Unwrap(err) // The SDK's client names the URL again.
}

// escapeJSON leaves only ASCII. Gitea 1.25 stores U+FFFD for a character whose
// bytes lie across the end of its decoder's buffer.
func escapeJSON(text []byte) []byte {
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
