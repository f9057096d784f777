package registryclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/tfbump/tfbump/registryclient/source"
)

const (
	locationHeader = "X-Terraform-Get"
	maxPages       = 5 // that may each point at the next
)

// location is where a server says that a package is.
type location struct {
	addr source.Addr
	auth credential // for an archive, if its registry asks for that
}

func (l location) request() (request, error) {
	u, err := url.Parse(l.addr.URL)
	if err != nil {
		return request{}, unreadable(l.addr)
	}
	if user, password, _ := strings.Cut(l.addr.Login, ":"); l.addr.Login != "" {
		u.User = url.UserPassword(user, password)
	}
	return request{url: u, auth: l.auth}, nil
}

// locate asks a registry where a version is. The answer may be in a header or
// in the body, under 200 or 204.
func (c *Client) locate(ctx context.Context, key releaseKey) (location, error) {
	return c.locations.Do(ctx, key, func() (location, error) {
		if listed(key.name).Parts == 0 {
			return location{}, denied("%s needs an exact version, not %q", key.addr, key.name)
		}
		at, err := askRegistry(ctx, c, key.addr, func(r request) (at location, err error) {
			r = r.at(key.name, "download")
			err = c.get(ctx, r, maxDocument, func(resp *http.Response) error {
				var reply struct {
					Location       string
					UseCredentials bool `json:"use_registry_credentials"`
				}
				header := resp.Header.Get(locationHeader)
				if err := decode(resp.Body, &reply); err != nil && header == "" {
					return err
				}
				at.addr, err = parseLocation(r.url, cmp.Or(reply.Location, header))
				if reply.UseCredentials && strings.HasPrefix(at.addr.URL, r.url.Scheme+"://"+r.url.Host+"/") {
					at.auth = r.auth
				}
				return err
			})
			return at, err
		})
		if err != nil {
			return location{}, err
		}
		return c.follow(ctx, at)
	})
}

var relativeLocation = regexp.MustCompile(`^\.{0,2}/`)

// parseLocation reads a server's word, which never leads to this machine's files.
func parseLocation(base *url.URL, text string) (source.Addr, error) {
	if relativeLocation.MatchString(text) {
		if u, err := base.Parse(text); err == nil {
			text = u.String()
		}
	}
	addr, err := source.ParseModule(text)
	switch {
	case err != nil:
		return source.Addr{}, denied("the package's location is not valid: %w", err)
	case addr.Type != source.Git && addr.Type != source.Archive && addr.Type != source.OCI, strings.HasPrefix(addr.URL, "file:"):
		return source.Addr{}, fmt.Errorf("the package's location is refused: %w", unreadable(addr))
	}
	return addr, nil
}

// follow goes through web pages that only point at a package, which is what
// Terraform takes a URL for when it does not name an archive.
func (c *Client) follow(ctx context.Context, at location) (location, error) {
	for pages := 0; at.addr.Type == source.Archive && at.addr.Format == ""; pages++ {
		r, err := at.request()
		if err != nil {
			return location{}, err
		}
		if pages == maxPages {
			return location{}, r.failed(denied("more than %d pages point at one another", maxPages))
		}
		next, err := c.pages.Do(ctx, at.addr.Package(), func() (next source.Addr, err error) {
			r.url.RawQuery = strings.TrimPrefix(r.url.RawQuery+"&terraform-get=1", "&")
			err = c.get(ctx, c.opts.CLI.withNetrc(r), maxDocument, func(resp *http.Response) error {
				text := resp.Header.Get(locationHeader)
				if text == "" {
					if text, err = metaLocation(resp.Body); err != nil {
						return err
					}
				}
				next, err = parseLocation(r.url, text)
				return err
			})
			return next, err
		})
		if err != nil {
			return location{}, err
		}
		next.Subdir = path.Join(next.Subdir, at.addr.Subdir)
		at = location{addr: next}
	}
	return at, nil
}

func metaLocation(page io.Reader) (string, error) {
	tokens := html.NewTokenizer(page)
	for tokens.Next() != html.ErrorToken {
		token, values := tokens.Token(), map[string]string{}
		for _, attribute := range token.Attr {
			values[attribute.Key] = attribute.Val
		}
		if token.Data == "meta" && values["name"] == "terraform-get" {
			return values["content"], nil
		}
	}
	if err := tokens.Err(); !errors.Is(err, io.EOF) {
		return "", err
	}
	return "", denied("it points at no package; if it is an archive, add ?archive=zip or the like")
}
