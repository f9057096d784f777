package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// locateRef finds which release a git or OCI pin is at, and narrows the slot's
// releases to that tag's family.
func (s *slot) locateRef() {
	n, all := s.pins[0], s.listing.Releases
	var at release
	var ok bool
	if n.Form == scan.Commit {
		if at, ok = s.releaseAtCommit(n); !ok {
			if s.hold == "" {
				s.skip = fmt.Sprintf("no version tag points at commit %.12s, so its version is unknown", n.Value)
			}
			return
		}
	} else if at, ok = named(all, n.Value); !ok {
		tag, isVersion := version.ParseTag(n.Value)
		if _, isBranch := s.listing.Branches[n.Value]; isBranch {
			s.skip = fmt.Sprintf("%q is a branch; pin a version tag to get updates", n.Value)
			return
		}
		if !isVersion {
			s.skip = fmt.Sprintf("%q is not a version tag; pin one to get updates", n.Value)
			return
		}
		at = release{Version: tag.Version, Name: n.Value, Family: tag.Family, Parts: tag.Parts}
	}

	s.releases = nil
	for _, r := range all {
		if r.Family != at.Family {
			continue
		}
		if _, floating := floatsTo(all, r); floating {
			continue
		}
		// Where a version is tagged twice, the pin keeps its spelling.
		if last := len(s.releases) - 1; last < 0 || s.releases[last].Version.Compare(r.Version) != 0 {
			s.releases = append(s.releases, r)
		} else if hasV(r) == hasV(at) {
			s.releases[last] = r
		}
	}
	s.current = at
	if target, floating := floatsTo(all, at); floating {
		s.current, s.floats = target, n.Form != scan.Commit
	}
}

func hasV(r release) bool { return strings.HasPrefix(r.Name[len(r.Family):], "v") }

func named(releases []release, name string) (release, bool) {
	if i := slices.IndexFunc(releases, func(r release) bool { return r.Name == name }); i >= 0 {
		return releases[i], true
	}
	return release{}, false
}

// floatsTo returns the release that a floating tag such as v2 stands for. A
// short tag on a commit of its own, as v2.0 beside v2.0.1, is a release itself.
func floatsTo(all []release, tag release) (target release, floating bool) {
	if tag.Parts == 3 {
		return target, false
	}
	for _, r := range all[from(all, tag.Version):] {
		if r.Version.Short(tag.Parts) != tag.Version.Short(tag.Parts) {
			break
		}
		if r.Family != tag.Family || r.Parts <= tag.Parts || r.Version.Pre != "" {
			continue
		}
		// Releases come oldest first, so one at the tag's own commit must not be displaced.
		if r.Commit == tag.Commit || tag.Parts == 1 && (!floating || target.Commit != tag.Commit) {
			target, floating = r, true
		}
	}
	return target, floating
}

// releaseAtCommit trusts the commit, and uses the comment only to choose among its tags.
func (s *slot) releaseAtCommit(n *pin) (best release, ok bool) {
	comment, commented := version.ParseTag(n.Comment)
	agrees := func(r release) bool { return commented && r.Version.Compare(comment.Version) == 0 }
	bestScore := -1
	for _, r := range s.listing.Releases {
		if !strings.HasPrefix(r.Commit, strings.ToLower(n.Value)) {
			continue
		}
		score := 0
		for _, good := range []bool{
			r.Name == n.Comment,
			agrees(r),
			s.addr.Subdir != "" && strings.HasSuffix(strings.TrimRight(r.Family, "-_/@"), path.Base(s.addr.Subdir)),
			r.Family == comment.Family,
			r.Version.Pre == "",
		} {
			score *= 2
			if good {
				score++
			}
		}
		if score >= bestScore {
			best, bestScore = r, score
		}
	}
	if bestScore >= 0 && commented && !agrees(best) {
		s.notes = append(s.notes, fmt.Sprintf("The comment at %s says %s, but the commit is %s; the commit was trusted.", n.place(), n.Comment, best.Name))
	}
	return best, bestScore >= 0
}

// writeTag returns the ref that takes a pin to a release; ok is false if the
// pin floats and its floating tag is at another release.
func (s *slot) writeTag(n *pin, r release) (ref string, ok bool) {
	if !s.floats || s.strategy == constraint.Exact || r.Version.Pre != "" {
		if !s.floats && r.Version == s.current.Version {
			return n.Value, true
		}
		return r.Name, true
	}
	old, _ := version.ParseTag(n.Value)
	ref = strings.TrimSuffix(n.Value, old.Version.Short(old.Parts)) + r.Version.Short(old.Parts)
	tag, exists := named(s.listing.Releases, ref)
	if !exists {
		return r.Name, true
	}
	target, floating := floatsTo(s.listing.Releases, tag)
	if !floating {
		target = tag
	}
	return ref, target.Version.Compare(r.Version) == 0
}

// respell writes a tag's version with old's prefix and "v", where old only
// mentions a release: in a commit's comment or a tracked string.
func respell(old, name string) string {
	was, ok := version.ParseTag(old)
	if !ok {
		return name
	}
	tag, _ := version.ParseTag(name)
	number := strings.TrimPrefix(name[len(tag.Family):], "v")
	if strings.HasPrefix(old[len(was.Family):], "v") {
		number = "v" + number
	}
	return was.Family + number
}
