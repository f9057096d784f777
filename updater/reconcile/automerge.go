package reconcile

import (
	"slices"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/updater/plan"
)

// Automerges reports whether the rules ask to merge a pull request that this
// run left as it was. One that was just written has had no checks yet.
func (s *Step) Automerges() bool { return s.Action == Unchanged && s.Offer.Update.Automerge }

// Unmergeable says why such a pull request must be left to a person, as far as
// the listing shows, or nothing.
func (s *Step) Unmergeable() string {
	marker := s.Pull.Marker
	recorded := Description{
		Draft: s.Pull.Draft || marker.Unready, Retry: marker.Retry,
		Breaking: marker.Breaking || slices.ContainsFunc(s.Offer.Update.Moves, func(m plan.Move) bool { return m.Breaking }),
	}
	if obstacle := recorded.Unmergeable(); obstacle != "" {
		return obstacle
	}
	if s.Expect != marker.Head || s.Pull.Head != marker.Head {
		return "its head is not the commit that tfbump pushed"
	}
	return ""
}

// Unmergeable says why the verdict does not allow a merge, or nothing.
func (d *Description) Unmergeable() string {
	switch {
	case d.Draft || d.Retry:
		return "it is a draft, or was not fully checked"
	case d.Breaking:
		return "it is a breaking update"
	}
	return ""
}

// Unchecked says why checks do not allow a merge, or nothing.
func Unchecked(checks scm.Checks) string {
	switch {
	case checks.Failed > 0:
		return "a check failed"
	case checks.Pending > 0:
		return "a check is pending"
	case checks.Passed == 0:
		return "no check has passed"
	}
	return ""
}

// Reverted reports whether one of the branch's merged pull requests already
// brought this release, or a later one, to one of the same environments.
func (s *Step) Reverted(merged []Pull) bool {
	environments := s.Offer.environments()
	return slices.ContainsFunc(merged, func(p Pull) bool {
		then := p.Marker
		if !p.Marked {
			return p.Title == s.Offer.Title
		}
		sameEnvironment := slices.ContainsFunc(environments, func(name string) bool { return slices.Contains(then.Environments, name) })
		return then.Target == s.Offer.Target || sameEnvironment && slices.ContainsFunc(s.Offer.Update.Targets(), func(t plan.Target) bool {
			return slices.ContainsFunc(then.Targets(), func(was plan.Target) bool { return was.Dep == t.Dep && !was.Version.Less(t.Version) })
		})
	})
}
