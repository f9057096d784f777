package registryclient

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
)

// detail is what a registry says of a release, outside the protocol.
type detail struct {
	Date   time.Time
	Source string
}

// sourceURL keeps only a repository's address, with no login.
func sourceURL(text string) string {
	repo, _ := repositoryAt(text)
	return repo.URL
}

func (c *Client) detail(ctx context.Context, key releaseKey) (detail, error) {
	// Where a mirror stands in for the registry, that may be out of reach for good.
	if key.addr.Type == source.Provider && !slices.Contains(c.opts.CLI.mirrors(key.addr), "") {
		found, _ := c.findDetail(ctx, key)
		return found, nil
	}
	return c.findDetail(ctx, key)
}

func (c *Client) findDetail(ctx context.Context, key releaseKey) (detail, error) {
	var all catalog
	if key.addr.Host == source.TerraformRegistry || key.addr.Host == source.OpenTofuRegistry {
		for _, fresh := range []bool{false, true} {
			var err error
			if all, err = c.catalog(ctx, catalogKey{key.addr, fresh}); err != nil {
				return detail{}, err
			}
			if date, ok := all.Dates[key.name]; ok {
				return detail{date, all.Source}, nil
			}
		}
	}
	if key.addr.Host == source.OpenTofuRegistry || key.addr == source.OpenTofu.Addr() || listed(key.name).Parts == 0 {
		return detail{Source: all.Source}, nil
	}
	found, err := forGood(ctx, c, &c.details, "dates", key, func() (detail, error) {
		type reply struct {
			Published string `json:"published_at"`
			Created   string `json:"timestamp_created"`
			Source    string
		}
		ask := func(r request) (detail, error) {
			found, err := getJSON[reply](ctx, c, r.at(key.name), maxListing)
			return detail{parseDate(cmp.Or(found.Published, found.Created)), sourceURL(found.Source)}, optional(err)
		}
		if key.addr.Type == source.Core {
			return ask(site("api.releases.hashicorp.com", "v1/releases/terraform"))
		}
		return askRegistry(ctx, c, key.addr, ask)
	})
	found.Source = cmp.Or(found.Source, all.Source)
	return found, optional(err)
}

// catalog is the dates of all versions, which the public registries give in one reply.
type catalog struct {
	Dates  map[string]time.Time
	Source string
}

type catalogKey struct {
	addr  source.Addr
	fresh bool // from the registry, not from an earlier run
}

func (c *Client) catalog(ctx context.Context, key catalogKey) (catalog, error) {
	return c.catalogs.Do(ctx, key, func() (catalog, error) {
		name := releaseKey{addr: key.addr}.String()
		if !key.fresh {
			kept, _ := cache.Get[catalog](c.opts.Cache, "dates", name)
			return kept, nil
		}
		found, err := c.getCatalog(ctx, key.addr)
		if err == nil {
			cache.Put(c.opts.Cache, "dates", name, found)
		}
		return found, optional(err)
	})
}

func (c *Client) getCatalog(ctx context.Context, addr source.Addr) (catalog, error) {
	kind, found := string(addr.Dep().Kind), catalog{Dates: map[string]time.Time{}}
	add := func(version, text string) {
		if date := parseDate(text); !date.IsZero() {
			found.Dates[strings.TrimPrefix(version, "v")] = date
		}
	}
	if addr.Host == source.OpenTofuRegistry {
		reply, err := getJSON[tofuVersions](ctx, c, site("api.opentofu.org", "registry/docs", kind+"s", addr.Path, "index.json"), maxListing)
		for _, v := range reply.Versions {
			add(v.ID, v.Published)
		}
		return found, err
	}
	type resource struct {
		Attributes struct {
			Source, Version string
			Published       string `json:"published-at"`
		}
	}
	r := site(addr.Host, "v2", kind+"s", addr.Path)
	r.url.RawQuery = "include=" + kind + "-versions"
	reply, err := getJSON[struct {
		Data     resource
		Included []resource
	}](ctx, c, r, maxListing)
	for _, v := range reply.Included {
		add(v.Attributes.Version, v.Attributes.Published)
	}
	found.Source = sourceURL(reply.Data.Attributes.Source)
	return found, err
}
