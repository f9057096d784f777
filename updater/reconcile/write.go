package reconcile

import (
	"slices"

	"github.com/tfbump/tfbump/scm"
)

// Description is a new text with its verdict.
type Description struct {
	Text     string
	Draft    bool
	Breaking bool
	Retry    bool // a failure that may pass left something out
}

// Overhead is how many bytes of the forge's limit the marker and a notice may take.
func (s *State) Overhead(step *Step) int {
	marker := s.marker(step, &Description{})
	marker.Pending = step.Offer.extras()
	return len(marker.String()) + 1024
}

// marker is the step's marker after a write. A nil description keeps the old one.
func (s *State) marker(step *Step, d *Description) Marker {
	var m Marker
	if step.Pull != nil {
		m = step.Pull.Marker
	}
	offer, key := step.Offer, step.Offer.Update.Key
	m.Branch, m.Base, m.Default = step.Branch, step.Base.Name, step.Base.Name == s.Repo.DefaultBranch
	m.Kind, m.Name, m.Line, m.Scope = key.Dep.Kind, key.Dep.Name, key.Line, key.Scope
	m.Moves = nil
	for _, t := range offer.Update.Targets() {
		m.Moves = append(m.Moves, MarkedTarget{Kind: t.Dep.Kind, Name: t.Dep.Name, Version: t.Version.String(), NewLine: t.NewLine})
	}
	m.Environments = offer.environments()
	m.Head, m.Target, m.Inputs, m.Broken = step.Head, offer.Target, offer.Inputs, step.Base.broken()
	m.Title = digest(offer.Title)
	m.Labels = slices.Concat(m.Labels, missing(offer.Update.Labels, m.Labels))
	m.Frozen, m.Withdrawn, m.Pending = false, false, scm.Extras{}
	if d != nil {
		m.Breaking, m.Unready, m.Retry = d.Breaking, d.Draft, d.Retry
	}
	return m
}

func missing(wanted, have []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(label string) bool { return slices.Contains(have, label) })
}

// Proposal is the pull request for an Open step whose Head is set.
func (s *State) Proposal(step *Step, d *Description) scm.Proposal {
	marker, update := s.marker(step, d), step.Offer.Update
	marker.Draft = d.Draft
	marker.Beside = slices.ContainsFunc(s.siblings(update.Key, step.Base.Name), s.waiting)
	p := scm.Proposal{
		Branch: step.Branch, Base: step.Base.Name, Title: step.Offer.Title, Body: seal("", d.Text, &marker), Draft: d.Draft,
		Extras: step.Offer.extras(),
	}
	if marker.Pending = p.Extras; !marker.Pending.IsZero() {
		p.Interim = seal("", d.Text, &marker)
	}
	return p
}

// Refresh is the edit for a Rebuild or Rewrite step whose Head is set; d is nil
// unless the step Describes. It is not needed if the marker would stay the same,
// as when a second try at a description fails too.
func (s *State) Refresh(step *Step, d *Description) (edit scm.Edit, needed bool) {
	pull, old := step.Pull, step.Pull.Marker
	marker := s.marker(step, d)
	edit = scm.Edit{Title: step.Offer.Title, Add: old.Pending}
	if pull.Marked { // Otherwise there is no telling which labels are new.
		edit.Add.Labels = slices.Concat(edit.Add.Labels, missing(step.Offer.Update.Labels, old.Labels))
	}
	if marker.Title == old.Title {
		edit.Title = pull.Title // A person's title stays until ours has something new to say.
	}

	// While the state differs from the one that we last set, it is a person's.
	if want := marker.Unready || marker.Retry && pull.Draft; pull.Draft == old.Draft && pull.Draft != want {
		marker.Draft, edit.Draft = want, &want
	}

	text := Text(pull.Body)
	if d != nil {
		text = d.Text
	}
	edit.Body = seal("", text, &marker)
	return edit, marker.String() != old.String()
}

// Notice is the edit for a Freeze or Withdraw step. It does not close.
func (s *Step) Notice() scm.Edit {
	marker := s.Pull.Marker
	if !s.Pull.Marked {
		marker = Marker{Branch: s.Branch, Base: s.Pull.Base}
	}
	marker.Frozen, marker.Withdrawn = s.Action == Freeze, s.Action == Withdraw
	notice := "**Withdrawn by tfbump:** " + s.Reason + ". This does not decline the update."
	var add scm.Extras
	if marker.Frozen {
		add, marker.Pending = marker.Pending, scm.Extras{} // No later edit would.
		notice = "**tfbump will not update or close this pull request:** " + s.Reason + ". Merge it, or close it to decline this version."
	}
	return scm.Edit{Title: s.Pull.Title, Body: seal(notice, Text(s.Pull.Body), &marker), Add: add}
}
