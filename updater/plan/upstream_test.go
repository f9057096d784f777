package plan_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/scan"
)

func now() time.Time { return time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC) }

// upstreams is plan.Facts in memory. Each release is one line:
//
//	NAME VERSION[,VERSION…] [KEY=VALUE; …]
//
// NAME is a dependency's name, without any //subdir. A key is a provider's
// address or "terraform", with the constraint that a module puts on it; "call",
// with "SOURCE VERSION"; or age (days), commit, digest, platforms, missing, or
// fail (denied or down). The version "branch:NAME" is a branch, and the
// versions "denied" and "down" make the whole listing fail.
type upstreams struct {
	listings map[string]*registryclient.Listing
	traits   map[string]map[string]string // by "NAME VERSION"

	mu   sync.Mutex
	read map[string]bool // the packages that were asked for
}

func newUpstreams() *upstreams {
	return &upstreams{listings: map[string]*registryclient.Listing{}, traits: map[string]map[string]string{}, read: map[string]bool{}}
}

func (u *upstreams) add(line string) {
	fields := strings.SplitN(line, " ", 3)
	name, traits := fields[0], map[string]string{}
	for pair := range strings.SplitSeq(strings.Join(fields[2:], ""), "; ") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			traits[key] = value
		}
	}
	listing := cmp.Or(u.listings[name], &registryclient.Listing{Branches: map[string]string{}})
	u.listings[name] = listing
	for text := range strings.SplitSeq(fields[1], ",") {
		u.traits[name+" "+text] = traits
		if branch, ok := strings.CutPrefix(text, "branch:"); ok {
			listing.Branches[branch] = "0"
		} else if tag, ok := version.ParseTag(text); ok {
			commit := strings.Repeat(cmp.Or(traits["commit"], strconv.Itoa(len(listing.Releases))+"f"), 40)[:40]
			listing.Releases = append(listing.Releases, registryclient.Release{
				Version: tag.Version, Name: text, Family: tag.Family, Parts: tag.Parts, Commit: commit, Platforms: strings.Fields(traits["platforms"]),
			})
		}
	}
	slices.SortStableFunc(listing.Releases, func(a, b registryclient.Release) int { return a.Version.Compare(b.Version) })
}

func failure(how string) error {
	switch how {
	case "denied":
		return transport.ErrDenied
	case "down":
		return errors.New("503 Service Unavailable")
	}
	return nil
}

func (u *upstreams) Releases(_ context.Context, addr source.Addr) (*registryclient.Listing, error) {
	name := addr.Package().String()
	for _, how := range []string{"denied", "down"} {
		if u.traits[name+" "+how] != nil {
			return nil, fmt.Errorf("%s: %w", name, failure(how))
		}
	}
	if u.listings[name] == nil {
		return nil, fmt.Errorf("%s does not exist: %w", name, transport.ErrDenied)
	}
	return u.listings[name], nil
}

func (u *upstreams) Published(_ context.Context, addr source.Addr, r registryclient.Release) (time.Time, error) {
	days, dated := u.traits[addr.String()+" "+r.Name]["age"]
	if !dated {
		return time.Time{}, nil
	}
	n, err := strconv.Atoi(days)
	return now().AddDate(0, 0, -n), err
}

func (u *upstreams) Guide(context.Context, source.Addr, registryclient.Release, registryclient.Release) string {
	return "UPGRADE.md"
}

func (u *upstreams) Needs(ctx context.Context, addr source.Addr, r registryclient.Release, _ source.Tool) (*scan.Needs, error) {
	listing, err := u.Releases(ctx, addr)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(r.Name, addr.Ref)
	if i := slices.IndexFunc(listing.Releases, func(r registryclient.Release) bool { return r.Commit == name }); i >= 0 {
		name = listing.Releases[i].Name
	}
	id := addr.Package().String() + " " + name
	u.mu.Lock()
	u.read[id] = true
	u.mu.Unlock()

	traits := u.traits[id]
	needs := &scan.Needs{Digest: cmp.Or(traits["digest"], id), Missing: traits["missing"] != ""}
	for key, value := range traits {
		switch {
		case key == "terraform":
			needs.Core = []scan.Constraint{{Text: value}}
		case key == "call":
			text, constraint, _ := strings.Cut(value, " ")
			called, err := source.ParseModule(text)
			if err != nil {
				return nil, err
			}
			needs.Calls = []scan.Call{{Addr: called, Version: scan.Constraint{Text: constraint}}}
		case strings.Contains(key, "/"):
			needs.Providers = append(needs.Providers, scan.Requirement{
				Addr: source.Addr{Type: source.Provider, Path: key}, Constraints: []scan.Constraint{{Text: value}},
			})
		}
	}
	slices.SortFunc(needs.Providers, func(a, b scan.Requirement) int { return cmp.Compare(a.Addr.Path, b.Addr.Path) })
	return needs, failure(traits["fail"])
}
