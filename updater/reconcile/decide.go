package reconcile

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/plan"
)

// Action is what to do about one branch.
type Action string

// The actions. Those from Open on write.
const (
	Unchanged Action = "unchanged"
	Keep      Action = "keep"  // not ours to change, or we cannot tell what is right
	Defer     Action = "defer" // max_open_prs
	Open      Action = "open"
	Rebuild   Action = "rebuild" // push, then rewrite the text
	Rewrite   Action = "rewrite" // the text alone
	Freeze    Action = "freeze"  // say in the text that we leave it alone
	Withdraw  Action = "withdraw"
	Delete    Action = "delete" // a stray branch
)

// Step is one decision.
type Step struct {
	Action Action
	Reason string
	Base   *Base  // nil for Delete
	Offer  *Offer // nil if the plan has no update for the branch
	Pull   *Pull  // nil if none is open
	Branch string
	Expect string // the branch's tip; empty if it does not exist
	// Head is our commit. It is empty for Rebuild and most of Open until the push.
	Head string
	// Shared is set if the branch of a withdrawn duplicate serves another pull request.
	Shared bool
	// Waits is set on an Open that needs this run's withdrawals done first.
	Waits bool
}

// Writes reports whether the step changes anything on the forge.
func (s *Step) Writes() bool { return s.Action != Unchanged && s.Action != Keep && s.Action != Defer }

// Pushes reports whether the step still needs a commit.
func (s *Step) Pushes() bool { return (s.Action == Open || s.Action == Rebuild) && s.Head == "" }

// Removes reports whether the step deletes its branch.
func (s *Step) Removes() bool {
	return s.Action == Delete || s.Action == Withdraw && !s.Shared && s.Expect != ""
}

// Describes reports whether the step needs a new description.
func (s *Step) Describes() bool {
	if s.Action == Rebuild || s.Action == Rewrite {
		return s.Pull.Marker.Inputs != s.Offer.Inputs || s.Pull.Marker.Retry
	}
	return s.Action == Open
}

// Limits is what bounds the decisions.
type Limits struct {
	MaxOpen int  // 0 means no limit
	Only    bool // the plans cover only some dependencies
	Now     time.Time
	// Timeout is the longest that a run works on a repository, and so the longest
	// that it may take from pushing a branch to opening its pull request.
	Timeout time.Duration
}

const (
	reasonCommits = "it has someone else's commits"
	reasonTaken   = "someone else has a pull request open from its branch"
)

// Decide returns a step for each offer, for each open pull request on these
// bases, and for each stray branch.
func (s *State) Decide(bases []*Base, limits Limits) []*Step {
	var steps []*Step
	for _, base := range bases {
		steps = append(steps, s.decideBase(base, limits)...)
	}
	s.ration(steps, limits.MaxOpen)
	if limits.Only || len(bases) < len(s.Bases) {
		return steps // A branch may be wanted by what was not planned.
	}
	for _, branch := range s.Loose() {
		wanted := slices.ContainsFunc(steps, func(step *Step) bool { return step.Branch == branch && step.Action != Defer })
		if !wanted && s.stray(branch, bases, limits) {
			steps = append(steps, &Step{Action: Delete, Branch: branch, Expect: s.Repo.Branches[branch]})
		}
	}
	return steps
}

func (s *State) decideBase(base *Base, limits Limits) []*Step {
	steps := make([]*Step, len(base.Offers))
	byKey, byBranch := map[plan.Key]*Step{}, map[string]*Step{}
	for i, offer := range base.Offers {
		steps[i] = &Step{Base: base, Offer: offer, Branch: Branch(offer.Update.Key, base.Name)}
		byKey[offer.Update.Key], byBranch[steps[i].Branch] = steps[i], steps[i]
	}
	var unplanned []*Step
	for i := range s.Pulls {
		pull := &s.Pulls[i]
		if s.home(pull) != base.Name {
			continue
		}
		// The branch name differs from the key's after the base was renamed.
		step := byBranch[pull.Branch]
		if step == nil && pull.Marked {
			step = byKey[pull.Marker.Key()]
		}
		// One that a person has retargeted still stands for its update.
		if step != nil && step.Pull == nil && (pull.Base == base.Name || s.taken(pull) != "") {
			step.Pull, step.Branch = pull, pull.Branch
			continue
		}
		left := &Step{Base: base, Pull: pull, Branch: pull.Branch, Expect: s.Repo.Branches[pull.Branch]}
		s.decideUnplanned(left, step, limits)
		unplanned = append(unplanned, left)
	}
	for _, step := range steps {
		step.Expect = s.Repo.Branches[step.Branch]
		if step.Pull != nil {
			s.decideOpen(step, limits)
		} else {
			s.decideNew(step, unplanned, limits)
		}
	}
	return append(steps, unplanned...)
}

// leave keeps a pull request that is not ours to change or that the plan cannot
// speak for, and reports whether it did.
func (s *State) leave(step *Step, limits Limits) bool {
	pull, p := step.Pull, step.Base.Plan
	step.Action = Keep
	if step.Reason = s.taken(pull); step.Reason != "" {
		if pull.Marked && !pull.Marker.Frozen && step.Reason != reasonTaken {
			step.Action = Freeze
		}
		return true
	}
	if limits.Only && !selected(pull, p) {
		step.Reason = "the run is limited to other dependencies"
		return true
	}
	// With no targets to go by, any failure may be the one that matters.
	targets := pull.Marker.Targets()
	if len(targets) == 0 && len(p.Doubts) > 0 || p.Doubts[pull.Marker.Key().Dep] ||
		slices.ContainsFunc(targets, func(t plan.Target) bool { return p.Doubts[t.Dep] }) {
		step.Reason = "a look-up failed"
		return true
	}
	return false
}

// selected reports whether a limited plan covers all that a pull request moves.
func selected(pull *Pull, p *plan.Plan) bool {
	targets := pull.Marker.Targets()
	return len(targets) > 0 && !slices.ContainsFunc(targets, func(t plan.Target) bool { return len(pinsOf(p, t.Dep)) == 0 })
}

func pinsOf(p *plan.Plan, dep source.Dep) []plan.Status {
	var pins []plan.Status
	for _, pin := range p.Pins {
		if pin.Dep == dep {
			pins = append(pins, pin)
		}
	}
	return pins
}

// decideOpen is for an update that has a pull request.
func (s *State) decideOpen(step *Step, limits Limits) {
	if s.leave(step, limits) {
		return
	}
	marker, tip := step.Pull.Marker, s.Tips[s.head(step.Pull)]
	// A withdrawal may be under way, and only a push can overtake it safely.
	if tip.Target != step.Offer.Target || step.Expect == "" || marker.Withdrawn {
		step.Action = Rebuild
		return
	}
	step.Action, step.Head = Unchanged, tip.Own
	if marker.Inputs != step.Offer.Inputs || marker.Head != tip.Own || marker.Retry || marker.Frozen || !marker.Pending.IsZero() {
		step.Action = Rewrite
	}
}

// decideUnplanned is for a pull request that no update needs. twin is the step
// that has its update, if there is one.
func (s *State) decideUnplanned(step, twin *Step, limits Limits) {
	if s.leave(step, limits) {
		return
	}
	pull, broken := step.Pull, step.Base.broken()
	switch {
	case twin != nil && twin.Pull != nil:
		step.Action, step.Reason = Withdraw, "an older pull request makes the same update"
		step.Shared = twin.Branch == step.Branch
	case pull.Base != step.Base.Name:
		step.Action, step.Reason = Withdraw, "another branch is now the default"
	// What was broken when the pull request was written cannot be why its update is gone.
	case broken != "" && broken != pull.Marker.Broken:
		step.Reason = "part of the repository could not be read"
	case slices.ContainsFunc(step.Base.Offers, func(o *Offer) bool { return sharesDep(o, pull, false) }):
		step.Action, step.Reason = Withdraw, "another pull request takes its place"
	default:
		step.Action, step.Reason = Withdraw, "the base branch has this update, or the update is no longer offered"
	}
}

// sharesDep reports whether both move one dependency, optionally within one major version.
func sharesDep(offer *Offer, pull *Pull, sameMajor bool) bool {
	return slices.ContainsFunc(pull.Marker.Targets(), func(t plan.Target) bool {
		return slices.ContainsFunc(offer.Update.Moves, func(m plan.Move) bool {
			return m.Dep == t.Dep && (!sameMajor || m.To.Version.Major == t.Version.Major)
		})
	})
}

// decideNew is for an update that has no pull request.
func (s *State) decideNew(step *Step, unplanned []*Step, limits Limits) {
	step.Action = Keep
	if slices.Contains(s.Repo.Taken, step.Branch) {
		step.Reason = reasonTaken
		return
	}
	if other := s.pullFrom(step.Branch); other != nil {
		step.Reason = "its branch serves " + other.URL
		return
	}
	for _, closed := range s.History.Closed {
		// With its marker gone, the plan cannot know of this decline.
		if !closed.Marked && closed.Branch == step.Branch && closed.Title == step.Offer.Title {
			step.Reason = "declined in " + closed.URL
			return
		}
	}
	for _, old := range unplanned {
		// After a change of split or group, the old pull request has the same edits.
		was, is := old.Pull.Marker.Scope, step.Offer.Update.Key.Scope
		if old.Action == Withdraw {
			step.Waits = step.Waits || sharesDep(step.Offer, old.Pull, false)
		} else if sharesDep(step.Offer, old.Pull, true) && (was == is || was == "" || is == "") {
			step.Reason = old.Pull.URL + " is still open for it"
			return
		}
	}
	if step.Expect != "" {
		tip, used := s.Tips[step.Expect], s.closedAt(step.Branch) != nil || s.mergedAt(step.Branch)
		if tip.Foreign() && !used {
			step.Reason = "its branch has someone else's commits; delete the branch to get the pull request"
			return
		}
		// Another run has just pushed the very commit, and no run deletes it yet.
		if !used && tip.Own == step.Expect && tip.Target == step.Offer.Target && tip.Parent == step.Base.Head &&
			limits.Now.Sub(tip.Time) < limits.Timeout {
			step.Head = tip.Own
		}
	}
	step.Action = Open
}

// ration defers the new pull requests that are over the limit.
func (s *State) ration(steps []*Step, limit int) {
	if limit == 0 {
		return
	}
	open, closing := len(s.Pulls), 0
	for _, step := range steps {
		if step.Action == Withdraw {
			closing++
		}
	}
	for _, step := range steps {
		switch {
		case step.Action != Open:
		case open-closing >= limit:
			step.Action, step.Reason = Defer, fmt.Sprintf("max_open_prs is %d", limit)
		default:
			step.Waits = step.Waits || open >= limit
			open++
		}
	}
}

// closedAt returns the closed pull request that keeps a branch's tip on the forge.
func (s *State) closedAt(branch string) *Pull {
	for i, p := range s.History.Closed {
		if p.Branch == branch && p.Head == s.Repo.Branches[branch] {
			return &s.History.Closed[i]
		}
	}
	return nil
}

func (s *State) mergedAt(branch string) bool {
	return slices.ContainsFunc(s.History.Merged[branch], func(p Pull) bool { return p.Head == s.Repo.Branches[branch] })
}

// stray reports whether a branch that no update wants may be deleted.
func (s *State) stray(branch string, bases []*Base, limits Limits) bool {
	tip, closed := s.Tips[s.Repo.Branches[branch]], s.closedAt(branch)
	switch {
	case s.mergedAt(branch):
		return true
	case tip.Foreign():
		return false
	case closed == nil:
		// Its run may be about to open a pull request, which the deletion would
		// close like a decline. A second run may have adopted it for as long again.
		return limits.Now.Sub(tip.Time) > 2*limits.Timeout
	case closed.Marker.Withdrawn:
		return true
	}
	// GitHub and GitLab reopen only what has its branch.
	i := slices.IndexFunc(bases, func(b *Base) bool { return b.Name == s.home(closed) })
	return i >= 0 && !bases[i].Plan.Partial && passed(closed, bases[i].Plan)
}

// passed reports whether every pin is beyond what a closed pull request offered.
func passed(closed *Pull, p *plan.Plan) bool {
	return len(closed.Marker.Moves) > 0 && !slices.ContainsFunc(closed.Marker.Targets(), func(t plan.Target) bool {
		return slices.ContainsFunc(pinsOf(p, t.Dep), func(pin plan.Status) bool { return !t.Version.Less(pin.Current) })
	})
}

// InForce returns the declines that still hold something back on a base: the
// newest of each branch, unless a later pull request is open or the pins have passed it.
func (s *State) InForce(base *Base) []Pull {
	var pulls []Pull
	seen := map[string]bool{}
	for _, p := range s.History.Closed {
		if s.home(&p) == base.Name && s.declines(&p) && !seen[p.Branch] && s.pullFrom(p.Branch) == nil && !passed(&p, base.Plan) &&
			!slices.ContainsFunc(base.Offers, func(o *Offer) bool { return o.Update.Key == p.Marker.Key() }) {
			pulls, seen[p.Branch] = append(pulls, p), true
		}
	}
	return pulls
}
