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
	switch {
	case s.Pull.Draft || marker.Unready || marker.Retry:
		return "it is a draft, or was not fully checked"
	case marker.Breaking || slices.ContainsFunc(s.Offer.Update.Moves, func(m plan.Move) bool { return m.Breaking }):
		return "it is a breaking update"
	case s.Expect != marker.Head || s.Pull.Head != marker.Head:
		return "its head is not the commit that tfbump pushed"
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
	now := s.Pull.Marker
	return slices.ContainsFunc(merged, func(p Pull) bool {
		then := p.Marker
		if !p.Marked {
			return p.Title == s.Offer.Title
		}
		sameEnvironment := slices.ContainsFunc(now.Environments, func(name string) bool { return slices.Contains(then.Environments, name) })
		return then.Target == now.Target || sameEnvironment && slices.ContainsFunc(now.Targets(), func(t plan.Target) bool {
			return slices.ContainsFunc(then.Targets(), func(was plan.Target) bool { return was.Dep == t.Dep && !was.Version.Less(t.Version) })
		})
	})
}
