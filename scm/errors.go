package scm

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tfbump/tfbump/scm/transport"
)

// APIError is a forge's refusal or failure. With status 401, 403 or 404 it
// matches transport.ErrDenied.
type APIError struct {
	Status  int
	Message string // the forge's own words
	Remedy  string
}

func (e *APIError) Error() string {
	// A proxy may answer with a whole page.
	text := fmt.Sprintf("%.300s (HTTP %d)", cmp.Or(strings.Join(strings.Fields(e.Message), " "), http.StatusText(e.Status)), e.Status)
	if e.Remedy != "" {
		text += ": " + e.Remedy
	}
	return text
}

// Is makes lasting refusals match transport.ErrDenied.
func (e *APIError) Is(target error) bool {
	return target == transport.ErrDenied &&
		(e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden || e.Status == http.StatusNotFound)
}

// Status returns the HTTP status of an [APIError], and 0 for any other error.
func Status(err error) int {
	if e, ok := errors.AsType[*APIError](err); ok {
		return e.Status
	}
	return 0
}

// Refusal makes the error for a status, naming the token's variable and the
// scopes that it needs where the token may be the cause.
func (o Options) Refusal(status int, message, scopes string) *APIError {
	e := &APIError{Status: status, Message: message}
	token := o.credential()
	switch status {
	case http.StatusUnauthorized:
		e.Remedy = fmt.Sprintf("%s is wrong or has expired; it needs %s", token, scopes)
	case http.StatusForbidden:
		e.Remedy = fmt.Sprintf("%s needs %s", token, scopes)
	case http.StatusNotFound:
		e.Remedy = fmt.Sprintf("check the name, and that %s has access; it needs %s", token, scopes)
	}
	return e
}

func (o Options) credential() string {
	if o.App != nil {
		return "the App's installation"
	}
	return "the token in " + cmp.Or(o.TokenVar, "TFBUMP_TOKEN")
}

// Explain adds to refused pushes what the token needs.
func (o Options) Explain(results []Published, scopes string) []Published {
	for i, result := range results {
		if errors.Is(result.Err, transport.ErrDenied) {
			results[i].Err = fmt.Errorf("%w; %s needs %s, and no rule may forbid pushes to %s*", result.Err, o.credential(), scopes, BranchPrefix)
		}
	}
	return results
}

// NoToken is the error for a forge that was given no token.
func NoToken(variable, scopes string) error {
	return fmt.Errorf("no token: set TFBUMP_TOKEN or %s to one with %s", variable, scopes)
}

// WebURL returns the forge's address, or fallback if there is none, without a
// final slash or the path of its API, which people often paste along.
func (o Options) WebURL(fallback, apiPath string) (*url.URL, error) {
	text := strings.TrimSuffix(strings.TrimRight(cmp.Or(o.URL, fallback), "/"), apiPath)
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.User != nil {
		return nil, fmt.Errorf("platform.url is %q: write the forge's web address, such as https://git.example.com, with no credentials in it", transport.Mask(text))
	}
	return address, nil
}
