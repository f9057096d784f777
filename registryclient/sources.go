package registryclient

import (
	"cmp"
	"context"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
)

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
		found, err = c.detail(ctx, registryKey(addr, release))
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
	key := registryKey(addr, release)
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
