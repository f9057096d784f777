package registryclient

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
)

// Release is one published version.
type Release struct {
	Version version.Version
	// Name is the upstream's own spelling: the listed version, or the tag.
	Name   string
	Family string // of a tag: see version.Tag
	Parts  int    // numbers in Name
	Commit string // of a git tag, peeled
	// Platforms (linux_amd64) and Protocols are a provider's, where listed.
	Platforms, Protocols []string
	Deprecation          string // the registry's notice, with its link
}

// number is the release in a registry's URLs, where it never has a "v".
func (r Release) number() string {
	return cmp.Or(strings.TrimPrefix(r.Name, "v"), r.Version.String())
}

func (r Release) isZero() bool { return r.Name == "" && r.Version.IsZero() }

// listed is a release that a list names; its Parts is zero if it is no version.
func listed(name string) Release {
	v, parts := version.Parse(name)
	return Release{Version: v, Name: name, Parts: parts}
}

func tagged(name, commit string) Release {
	tag, _ := version.ParseTag(name)
	return Release{Version: tag.Version, Name: name, Family: tag.Family, Parts: tag.Parts, Commit: commit}
}

// Listing is an upstream's releases. It is shared, so callers must not change it.
type Listing struct {
	Releases []Release         // oldest first; what is no version is left out
	Branches map[string]string // of a git upstream, commit by name
	Warnings []string
	// Repository is the URL of a module's source, if the list gives it; see [Client.SourceRepository].
	Repository string
}

// sorted drops what is no version. Of releases with one name, the first stays.
func (l *Listing) sorted() *Listing {
	l.Releases = slices.DeleteFunc(l.Releases, func(r Release) bool { return r.Parts == 0 })
	slices.SortStableFunc(l.Releases, func(a, b Release) int {
		return cmp.Or(a.Version.Compare(b.Version), cmp.Compare(a.Parts, b.Parts), strings.Compare(a.Name, b.Name))
	})
	l.Releases = slices.CompactFunc(l.Releases, func(a, b Release) bool { return a.Name == b.Name })
	return l
}

// Releases lists a Registry, Git, OCI, Provider or Core address.
func (c *Client) Releases(ctx context.Context, addr source.Addr) (*Listing, error) {
	addr = addr.Package()
	return c.listings.Do(ctx, addr, func() (*Listing, error) {
		listing, err := c.list(ctx, addr)
		// Only tags can be lacking. Taken at its word, an error that a registry
		// sends with status 200 would close every pull request.
		if err == nil && len(listing.Releases) == 0 && addr.Type != source.Git && addr.Type != source.OCI {
			return nil, denied("the registry lists no release of %s; check the address, and that the token may read it", addr)
		}
		return listing, err
	})
}

func (c *Client) list(ctx context.Context, addr source.Addr) (*Listing, error) {
	switch addr.Type {
	case source.Registry:
		return askRegistry(ctx, c, addr, func(r request) (*Listing, error) {
			return getListing(ctx, c, r.at("versions"), moduleVersions.listing)
		})
	case source.Provider:
		return c.providerReleases(ctx, addr)
	case source.Git:
		return c.gitReleases(ctx, addr)
	case source.OCI:
		return c.ociReleases(ctx, addr)
	case source.Core:
		if addr == source.OpenTofu.Addr() {
			return getListing(ctx, c, site("get.opentofu.org", "tofu/api.json"), tofuVersions.listing)
		}
		return getListing(ctx, c, site("releases.hashicorp.com", "terraform/index.json"), versionIndex.listing)
	}
	return nil, denied("%s has no list of releases", addr)
}

type moduleVersions struct {
	Modules []struct {
		Source   string // GitLab's is the project's URL
		Versions []struct {
			Version     string
			Deprecation *struct{ Reason, Link string }
		}
	}
}

func (m moduleVersions) listing() *Listing {
	l := &Listing{}
	if len(m.Modules) == 0 {
		return l
	}
	// Any further modules are this one's dependencies.
	if repo, ok := repositoryAt(m.Modules[0].Source); ok {
		l.Repository = repo.URL
	}
	for _, v := range m.Modules[0].Versions {
		release := listed(v.Version)
		if v.Deprecation != nil {
			release.Deprecation = strings.TrimSpace(cmp.Or(v.Deprecation.Reason, "This version is deprecated.") + " " + v.Deprecation.Link)
		}
		l.Releases = append(l.Releases, release)
	}
	return l
}

// versionIndex is the list of HashiCorp's releases site, and of a network mirror.
type versionIndex struct{ Versions map[string]struct{} }

func (i versionIndex) listing() *Listing {
	l := &Listing{}
	for name := range i.Versions {
		l.Releases = append(l.Releases, listed(name))
	}
	return l
}

// tofuVersions is the list of OpenTofu's releases, and of its registry's dates.
type tofuVersions struct {
	Versions []struct{ ID, Published string }
}

func (t tofuVersions) listing() *Listing {
	l := &Listing{}
	for _, v := range t.Versions {
		l.Releases = append(l.Releases, listed(v.ID))
	}
	return l
}
