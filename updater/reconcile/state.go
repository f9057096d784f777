package reconcile

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/updater/plan"
)

// Pull is a pull request of ours with its marker read.
type Pull struct {
	scm.Pull
	Marker Marker
	Marked bool // a person may have deleted the marker
	Newer  bool // the marker is of a format that we cannot read
}

// Read parses the markers of pull requests, and drops their text.
func Read(pulls []scm.Pull) []Pull {
	read := make([]Pull, len(pulls))
	for i, pull := range pulls {
		marker, err := parseMarker(pull.Body, pull.Branch)
		pull.Body = ""
		read[i] = Pull{Pull: pull, Marker: marker, Marked: err == nil, Newer: errors.Is(err, errNewerMarker)}
	}
	return read
}

// History is what the listing does not show.
type History struct {
	Closed []Pull            // unmerged, newest first
	Merged map[string][]Pull // for each of State.Loose
}

// State is one repository as a run sees it.
type State struct {
	Repo  *scm.Repo
	Bases []string // those that the run works on
	Pulls []Pull   // open, oldest first
	// Tips has the verdicts by commit. The caller adds those of Unjudged.
	Tips    map[string]Tip
	History History
}

// NewState reads a listing.
func NewState(repo *scm.Repo, bases []string) *State {
	s := &State{Repo: repo, Bases: bases, Pulls: Read(repo.Pulls), Tips: map[string]Tip{}}
	slices.SortFunc(s.Pulls, func(a, b Pull) int { return a.Number - b.Number })
	for _, pull := range s.Pulls {
		if m := pull.Marker; m.Head != "" {
			s.Tips[m.Head] = Tip{Own: m.Head, Target: m.Target}
		}
	}
	return s
}

// Unjudged returns the commits that no marker vouches for.
func (s *State) Unjudged() []string {
	commits := slices.Collect(maps.Values(s.Repo.Branches))
	for i := range s.Pulls {
		commits = append(commits, s.head(&s.Pulls[i]))
	}
	slices.Sort(commits)
	return slices.DeleteFunc(slices.Compact(commits), func(commit string) bool {
		_, judged := s.Tips[commit]
		return judged || commit == ""
	})
}

// Loose returns the branches from which no pull request is open.
func (s *State) Loose() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Repo.Branches)), func(branch string) bool {
		return slices.Contains(s.Repo.Taken, branch) || s.pullFrom(branch) != nil
	})
}

func (s *State) pullFrom(branch string) *Pull {
	if i := slices.IndexFunc(s.Pulls, func(p Pull) bool { return p.Branch == branch }); i >= 0 {
		return &s.Pulls[i]
	}
	return nil
}

// head prefers the branch, as forges bring a pull request's head up to date in
// the background. Gitea can reopen a pull request that has no branch.
func (s *State) head(p *Pull) string { return cmp.Or(s.Repo.Branches[p.Branch], p.Head) }

// home returns the base branch that a pull request was made for. That is not
// its Base if a person has retargeted it.
func (s *State) home(p *Pull) string {
	switch m := p.Marker; {
	case !p.Marked:
		return p.Base
	case m.Default && !slices.Contains(s.Bases, m.Base):
		return s.Repo.DefaultBranch // It was renamed, or another was made the default.
	default:
		return m.Base
	}
}

// taken says why an open pull request is no longer ours to change, if it is not.
func (s *State) taken(p *Pull) string {
	switch {
	case p.Newer:
		return errNewerMarker.Error()
	case slices.Contains(s.Repo.Taken, p.Branch):
		return reasonTaken
	case p.Base != s.home(p) && p.Base != p.Marker.Base:
		return "someone changed its base branch"
	case s.Tips[s.head(p)].Foreign():
		return reasonCommits
	}
	return ""
}

// Open returns a base branch's open pull requests, for the plan.
func (s *State) Open(base string) []plan.Pull {
	var open []plan.Pull
	for i := range s.Pulls {
		if p := &s.Pulls[i]; p.Marker.Key() != (plan.Key{}) && s.home(p) == base && !s.outraced(p) {
			open = append(open, plan.Pull{Key: p.Marker.Key(), Targets: p.Marker.Targets(), Draft: p.Draft, Frozen: s.taken(p) != ""})
		}
	}
	return open
}

// siblings returns the open pull requests for other lines of a key's dependency.
func (s *State) siblings(key plan.Key, base string) []*Pull {
	var pulls []*Pull
	for i := range s.Pulls {
		p := &s.Pulls[i]
		if k := p.Marker.Key(); k.Dep == key.Dep && k.Scope == key.Scope && k.Line != key.Line && s.home(p) == base {
			pulls = append(pulls, p)
		}
	}
	return pulls
}

// waiting reports whether a pull request lets others of its dependency go past.
func (s *State) waiting(p *Pull) bool { return p.Draft || s.taken(p) != "" }

// outraced reports whether a lower line has a pull request that was not meant
// to stand beside this one: two runs saw different releases, or a person
// reopened it. The plan is not told of this one, so it gives way.
func (s *State) outraced(p *Pull) bool {
	ours := p.Marker.Targets()
	return len(ours) > 0 && !s.waiting(p) && slices.ContainsFunc(s.siblings(p.Marker.Key(), s.home(p)), func(other *Pull) bool {
		theirs := other.Marker.Targets()
		return !other.Marker.Beside && len(theirs) > 0 && theirs[0].Version.Less(ours[0].Version)
	})
}

// Declined returns the pull requests for a base branch that people closed.
func (s *State) Declined(base string) []plan.Pull {
	var declined []plan.Pull
	for i := range s.History.Closed {
		if p := &s.History.Closed[i]; p.Marked && s.home(p) == base && s.declines(p) {
			declined = append(declined, plan.Pull{Key: p.Marker.Key(), Targets: p.Marker.Targets()})
		}
	}
	return declined
}

// declines reports whether a closed pull request stands as a decline. Reopening
// it takes that back, and so does reopening an older one that it covers.
func (s *State) declines(closed *Pull) bool {
	return !closed.Marker.Withdrawn && !slices.ContainsFunc(s.Pulls, func(open Pull) bool {
		return open.Number == closed.Number ||
			open.Marked && open.Branch == closed.Branch && covers(closed.Marker.Targets(), open.Marker.Targets())
	})
}

func covers(declined, offered []plan.Target) bool {
	return !slices.ContainsFunc(offered, func(o plan.Target) bool {
		return !slices.ContainsFunc(declined, func(d plan.Target) bool {
			return d.Dep == o.Dep && (!d.Version.Less(o.Version) || d.NewLine && d.Version.Major == o.Version.Major)
		})
	})
}

// Recheck holds a step against a later listing. If its branch and pull request
// are as they were, it takes over the pull request's present text and state.
func (s *State) Recheck(step *Step, now *scm.Repo) bool {
	if now.Branches[step.Branch] != step.Expect || slices.Contains(now.Taken, step.Branch) != slices.Contains(s.Repo.Taken, step.Branch) {
		return false
	}
	if step.Pull == nil {
		// A new stamp may stand for a decline that the plan has not seen.
		return now.Stamp == s.Repo.Stamp && !slices.ContainsFunc(now.Pulls, func(p scm.Pull) bool { return p.Branch == step.Branch })
	}
	i := slices.IndexFunc(now.Pulls, func(p scm.Pull) bool { return p.Number == step.Pull.Number })
	if i < 0 {
		return false
	}
	pull := Read(now.Pulls[i : i+1])[0]
	if pull.Base != step.Pull.Base || pull.Newer != step.Pull.Newer || pull.Marker.String() != step.Pull.Marker.String() {
		return false
	}
	pull.Body = now.Pulls[i].Body
	step.Pull = &pull
	return true
}
