package registryclient

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Published returns a release's date, from its registry or else its tag, or
// the zero time if neither has one.
func (c *Client) Published(ctx context.Context, addr source.Addr, release Release) (time.Time, error) {
	switch addr.Type {
	case source.Git:
		return c.gitDate(ctx, addr, release.Commit, cmp.Or(release.Name, addr.Ref))
	case source.OCI:
		addr.Ref = cmp.Or(release.Name, addr.Ref)
		module, err := c.ociManifest(ctx, addr)
		return module.created, err
	case source.Registry, source.Provider, source.Core:
		found, err := c.detail(ctx, registryKey(addr, release))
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

// gitDate returns when the first of these tags that exists was made. Given a
// commit, only a tag of that commit counts, and the commit's date stands in for it.
func (c *Client) gitDate(ctx context.Context, addr source.Addr, commit string, tags ...string) (time.Time, error) {
	refs, err := c.gitRefs(ctx, addr)
	if err != nil {
		return time.Time{}, err
	}
	var tag string
	for _, name := range slices.Backward(tags) {
		if at, ok := refs.Tags[name]; ok && at == cmp.Or(commit, at) {
			tag = name
		}
	}
	id := cmp.Or(refs.TagObjects[tag], refs.Tags[tag], commit)
	if id == "" {
		return time.Time{}, nil
	}
	return forGood(ctx, c, &c.dates, "dates", releaseKey{addr.Package(), id}, func() (time.Time, error) {
		repo, _, err := c.Repository(ctx, addr)
		if err != nil {
			return time.Time{}, err
		}
		if tag != "" {
			return repo.TagDate(ctx, refs, tag)
		}
		log, err := repo.Log(ctx, commit, 1)
		if err != nil {
			return time.Time{}, err
		}
		return log[0].Time, nil
	})
}

// tagDate dates a registry's release by the tag that it was published from.
func (c *Client) tagDate(ctx context.Context, addr source.Addr, release Release) (time.Time, error) {
	key := registryKey(addr, release)
	return forGood(ctx, c, &c.dates, "dates", key, func() (time.Time, error) {
		repo, ok, err := c.SourceRepository(ctx, addr, release)
		if !ok {
			return time.Time{}, err
		}
		var commit string
		if addr.Type == source.Registry {
			if from, _ := c.origin(ctx, key); from.Addr.Type == source.Git {
				commit = from.Addr.Ref
			}
		}
		return c.gitDate(ctx, repo, commit, "v"+key.name, key.name)
	})
}
