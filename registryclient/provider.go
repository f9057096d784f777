package registryclient

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/tfbump/tfbump/registryclient/source"
)

// providerSource is one place that a provider installs from.
type providerSource struct {
	addr   source.Addr
	mirror string // a network mirror's URL; empty for the provider's own registry
}

// offered is what one source lists.
type offered struct {
	providerSource
	*Listing
}

// providerSources asks every source that provider_installation allows. As in
// Terraform, one that lacks the provider is passed over.
func (c *Client) providerSources(ctx context.Context, addr source.Addr) ([]offered, error) {
	var sources []offered
	var missing error
	for _, mirror := range c.opts.CLI.mirrors(addr) {
		from := providerSource{addr, mirror}
		listing, err := c.providerListings.Do(ctx, from, func() (*Listing, error) { return c.listProvider(ctx, from) })
		switch {
		case statusOf(err) == http.StatusNotFound, errors.Is(err, errNoService):
			missing = cmp.Or(missing, err)
		case err != nil:
			return nil, err
		default:
			sources = append(sources, offered{from, listing})
		}
	}
	if len(sources) == 0 {
		return nil, cmp.Or(missing, denied("no method in the CLI configuration's provider_installation includes %s", addr))
	}
	return sources, nil
}

func (c *Client) providerReleases(ctx context.Context, addr source.Addr) (*Listing, error) {
	sources, err := c.providerSources(ctx, addr)
	if err != nil {
		return nil, err
	}
	all := &Listing{}
	for _, from := range sources {
		all.Releases = append(all.Releases, from.Releases...)
		all.Warnings = append(all.Warnings, from.Warnings...)
	}
	return all.sorted(), nil
}

func (c *Client) listProvider(ctx context.Context, from providerSource) (*Listing, error) {
	if from.mirror == "" {
		return askRegistry(ctx, c, from.addr, func(r request) (*Listing, error) {
			return getListing(ctx, c, r.at("versions"), providerVersions.listing)
		})
	}
	r, err := c.mirrorRequest(ctx, from, "index.json")
	if err != nil {
		return nil, err
	}
	return getListing(ctx, c, r, versionIndex.listing)
}

func (c *Client) mirrorRequest(ctx context.Context, from providerSource, file string) (request, error) {
	base, _ := url.Parse(from.mirror) // LoadCLIConfig checked it.
	auth, err := c.token(ctx, normalHost(base.Host))
	return request{url: base, auth: auth}.at(from.addr.Host, from.addr.Path, file), err
}

type providerVersions struct {
	Versions []struct {
		Version   string
		Protocols []string
		Platforms []struct{ OS, Arch string }
	}
	Warnings []string
}

func (p providerVersions) listing() *Listing {
	l := &Listing{Warnings: p.Warnings}
	for _, v := range p.Versions {
		release := listed(v.Version)
		release.Protocols = v.Protocols
		for _, platform := range v.Platforms {
			release.Platforms = append(release.Platforms, platform.OS+"_"+platform.Arch)
		}
		l.Releases = append(l.Releases, release)
	}
	return l
}
