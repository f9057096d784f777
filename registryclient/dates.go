package registryclient

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
)

// Published returns a release's date, from its registry or else its tag, or
// the zero time if neither has one.
func (c *Client) Published(ctx context.Context, addr source.Addr, release Release) (time.Time, error) {
	switch addr.Type {
	case source.Git:
		addr.Ref = cmp.Or(release.Commit, release.Name, addr.Ref)
		return c.commitDate(ctx, addr, packageFilter(addr))
	case source.OCI:
		addr.Ref = cmp.Or(release.Name, addr.Ref)
		module, err := c.ociManifest(ctx, addr)
		return module.created, err
	case source.Registry, source.Provider, source.Core:
		found, err := c.detail(ctx, moduleKey(addr, release))
		if err != nil || !found.Date.IsZero() {
			return found.Date, err
		}
		date, err := c.tagDate(ctx, addr, release)
		return date, optional(err)
	}
	return time.Time{}, nil
}

// optional forgives a lasting failure to get what no protocol promises. A
// passing one stays, lest a release look older or younger than it is.
func optional(err error) error {
	status := statusOf(err)
	unknownRoute := status == http.StatusBadRequest || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
	if isDenied(err) || unknownRoute || errors.Is(err, errMalformed) {
		return nil
	}
	return err
}

// parseDate gives the zero time for what is no date, and for the epoch that
// reproducible builds write.
func parseDate(text string) time.Time {
	if date, err := time.Parse(time.RFC3339, text); err == nil && date.Year() > 1980 {
		return date.UTC()
	}
	return time.Time{}
}

func (c *Client) commitDate(ctx context.Context, addr source.Addr, filter git.Filter) (time.Time, error) {
	commit, _, err := c.resolve(ctx, addr)
	if err != nil {
		return time.Time{}, err
	}
	return forGood(ctx, c, &c.dates, "dates", releaseKey{repositoryKey(addr), commit}, func() (time.Time, error) {
		repo, err := c.fetch(ctx, addr, filter, commit)
		if err != nil {
			return time.Time{}, err
		}
		log, err := repo.Log(ctx, commit, 1)
		if err != nil || len(log) == 0 {
			return time.Time{}, err
		}
		return log[0].Time.UTC(), nil
	})
}

// tagDate dates a release by the commit that it was published from.
func (c *Client) tagDate(ctx context.Context, addr source.Addr, release Release) (time.Time, error) {
	key := moduleKey(addr, release)
	return forGood(ctx, c, &c.dates, "dates", key, func() (time.Time, error) {
		if addr.Type == source.Registry {
			from, err := c.origin(ctx, key)
			if optional(err) != nil {
				return time.Time{}, err
			}
			if from.Addr.Type == source.Git {
				repo, err := c.withLogin(ctx, key, from)
				if err != nil {
					return time.Time{}, err
				}
				return c.commitDate(ctx, repo, packageFilter(repo))
			}
		}
		repo, ok, err := c.SourceRepository(ctx, addr, release)
		if !ok {
			return time.Time{}, err
		}
		refs, err := c.gitRefs(ctx, repo)
		if err != nil {
			return time.Time{}, err
		}
		if repo.Ref = cmp.Or(refs.Tags["v"+key.name], refs.Tags[key.name]); repo.Ref == "" {
			return time.Time{}, nil
		}
		return c.commitDate(ctx, repo, git.NoTrees)
	})
}

// SourceRepository returns the git repository in which an upstream is
// developed, as a Git address; ok is false if none is known.
func (c *Client) SourceRepository(ctx context.Context, addr source.Addr, release Release) (repo source.Addr, ok bool, err error) {
	var link string
	switch parts := strings.Split(addr.Path, "/"); {
	case addr.Type == source.Git:
		return addr.Package(), true, nil
	case addr == source.Terraform.Addr():
		link = "https://github.com/hashicorp/terraform"
	case addr == source.OpenTofu.Addr():
		link = "https://github.com/opentofu/opentofu"
	case addr.Type == source.Provider && addr.Host == source.OpenTofuRegistry:
		link = "https://github.com/" + parts[0] + "/terraform-provider-" + parts[1]
	case addr.Type == source.Provider:
		var found detail
		found, err = c.detail(ctx, moduleKey(addr, release))
		link = found.Source
	case addr.Type == source.Registry:
		return c.moduleRepository(ctx, addr, release)
	case addr.Type == source.OCI:
		addr.Ref = cmp.Or(release.Name, addr.Ref)
		var module ociModule
		module, err = c.ociManifest(ctx, addr)
		link = module.source
	}
	repo, ok = repositoryAt(link)
	return repo, ok, optional(err)
}

// moduleRepository prefers the package's own repository, which costs no request
// once the package has been located.
func (c *Client) moduleRepository(ctx context.Context, addr source.Addr, release Release) (source.Addr, bool, error) {
	key := moduleKey(addr, release)
	from, err := c.origin(ctx, key)
	if optional(err) != nil {
		return source.Addr{}, false, err
	}
	if from.Addr.Type == source.Git {
		repo, err := c.withLogin(ctx, key, from)
		return repo.Package(), err == nil, err
	}
	listing, err := c.Releases(ctx, addr)
	if err != nil {
		return source.Addr{}, false, err
	}
	found := detail{Source: listing.Repository}
	if parts := strings.Split(addr.Path, "/"); addr.Host == source.OpenTofuRegistry {
		found.Source = "https://github.com/" + parts[0] + "/terraform-" + parts[2] + "-" + parts[1]
	} else if found.Source == "" {
		found, err = c.detail(ctx, key)
	}
	repo, ok := repositoryAt(found.Source)
	return repo, ok, err
}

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
	// A mirror is there because the registry is out of reach, or out of bounds.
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
