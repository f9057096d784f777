package registryclient

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Public reports whether anyone can read the upstream, and its package, with
// no credentials. In doubt it says no, with an error if the doubt may pass.
func (c *Client) Public(ctx context.Context, addr source.Addr, release Release) (bool, error) {
	if addr.Type == source.Core {
		return true, nil
	}
	if public, err := c.anonymous(ctx, addr); !public {
		return false, err
	}
	if addr.Type == source.Registry {
		from, err := c.origin(ctx, registryKey(addr, release))
		if err != nil || from.Login {
			return false, optional(err)
		}
		if from.Addr.Type != source.Archive {
			if public, err := c.anonymous(ctx, from.Addr); !public {
				return false, err
			}
		}
	}
	// Any registry can name a private repository as its source, and we might be
	// able to read it. One that we cannot read gives nothing away.
	repo, ok, err := c.SourceRepository(ctx, addr, release)
	if !ok {
		return err == nil, optional(err)
	}
	if public, err := c.anonymous(ctx, repo); public || err != nil {
		return public, err
	}
	_, err = c.gitRefs(ctx, repo)
	return isDenied(err), optional(err)
}

// anonymous reports whether an upstream answers a request without credentials.
func (c *Client) anonymous(ctx context.Context, addr source.Addr) (bool, error) {
	if addr.Login != "" {
		return false, nil
	}
	addr = addr.Package()
	return c.public.Do(ctx, addr, func() (bool, error) {
		err := c.askAnonymously(ctx, addr)
		return err == nil, optional(err)
	})
}

func (c *Client) askAnonymously(ctx context.Context, addr source.Addr) error {
	switch addr.Type {
	case source.Registry, source.Provider:
		if addr.Host == source.TerraformRegistry || addr.Host == source.OpenTofuRegistry {
			if _, moved := c.opts.CLI.services[addr.Host]; !moved && c.opts.CLI.tokens[addr.Host].token == "" {
				return nil
			}
		}
		_, err := askRegistry(ctx, c, addr, func(r request) (struct{}, error) {
			r.auth = credential{}
			return getJSON[struct{}](ctx, c, r.at("versions"), maxListing)
		})
		return err
	case source.Git:
		u, err := url.Parse(c.gitRoutes(addr)[0].url)
		if err != nil || u.Scheme != "https" && u.Scheme != "http" {
			return unreadable(addr)
		}
		// Version 2 of git's protocol answers this with a few lines, and no refs.
		r := request{url: u}.at("info/refs")
		r.url.RawQuery, r.header = "service=git-upload-pack", http.Header{"Git-Protocol": {"version=2"}}
		return c.get(ctx, r, maxListing, func(resp *http.Response) error {
			if resp.Header.Get("Content-Type") != "application/x-git-upload-pack-advertisement" {
				return errMalformed // A sign-in page.
			}
			return nil
		})
	case source.OCI:
		if err := c.newImage(addr, nil).Tags(ctx, "", func([]string) error { return fs.SkipAll }); err != nil && !errors.Is(err, fs.SkipAll) {
			return c.ociError(ctx, addr, err)
		}
		return nil
	}
	// The URL of an archive may itself be the secret.
	return unreadable(addr)
}
