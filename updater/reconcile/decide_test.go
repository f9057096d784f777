package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/updater/plan"
)

// scene is a repository with one pull request, which offers net 1.1.0.
type scene struct {
	repo   *scm.Repo
	base   *Base
	branch string
	tips   map[string]Tip
	closed []scm.Pull
	limits Limits
}

func newScene() *scene {
	offer := offerOf("net", "1.1.0")
	s := &scene{
		repo: &scm.Repo{DefaultBranch: "main"}, branch: Branch(offer.Update.Key, "main"), limits: Limits{Now: time.Unix(1e9, 0), Timeout: time.Minute},
		base: &Base{Name: "main", Head: "base", Plan: &plan.Plan{}, Offers: []*Offer{offer}},
	}
	s.tips = map[string]Tip{"ours": {Own: "ours", Target: offer.Target, Parent: "base", Time: s.limits.Now}}
	proposal := NewState(s.repo, nil).Proposal(&Step{Base: s.base, Offer: offer, Branch: s.branch, Head: "ours"}, &Description{Text: "Text"})
	s.repo.Branches = map[string]string{s.branch: "ours"}
	s.repo.Pulls = []scm.Pull{{Number: 1, Branch: s.branch, Base: "main", Head: "ours", Title: proposal.Title, Body: proposal.Body}}
	return s
}

func (s *scene) decide() (*State, []*Step) {
	state := NewState(s.repo, []string{s.base.Name})
	for _, commit := range state.Unjudged() {
		state.Tips[commit] = s.tips[commit]
	}
	state.History.Closed = Read(s.closed)
	return state, state.Decide([]*Base{s.base}, s.limits)
}

func (s *scene) close() { s.closed, s.repo.Pulls = s.repo.Pulls, nil }

func TestDecide(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"nothing changed":           {func(*scene) {}, "unchanged"},
		"retargeted":                {func(s *scene) { s.repo.Pulls[0].Base = "develop"; s.base.Offers[0] = offerOf("net", "1.2.0") }, "freeze"},
		"retargeted and not needed": {func(s *scene) { s.repo.Pulls[0].Base, s.base.Offers = "develop", nil }, "freeze"},
		"default branch renamed": {func(s *scene) {
			s.repo.DefaultBranch, s.repo.Pulls[0].Base, s.base.Name = "trunk", "trunk", "trunk"
		}, "unchanged"},
		"another default branch":  {func(s *scene) { s.repo.DefaultBranch, s.base.Name = "develop", "develop" }, "open waits, withdraw"},
		"reopened with no branch": {func(s *scene) { s.repo.Branches = nil }, "rebuild"},
		"opened twice in a race": {func(s *scene) {
			s.repo.Pulls = append(s.repo.Pulls, s.repo.Pulls[0])
			s.repo.Pulls[1].Number = 2
		}, "unchanged, withdraw shared"},
		"a member is in doubt": {func(s *scene) {
			s.base.Plan.Doubts, s.base.Offers[0] = map[source.Dep]bool{module("acme/net/aws"): true}, offerOf("net", "1.2.0")
		}, "keep"},
		"another is in doubt": {func(s *scene) {
			s.base.Plan.Doubts, s.base.Offers = map[source.Dep]bool{module("acme/db/aws"): true}, nil
		}, "withdraw"},
		"split while frozen":         {func(s *scene) { s.repo.Branches[s.branch], s.base.Offers[0].Update.Key.Scope = "theirs", "prod" }, "keep, freeze"},
		"a slot is freed":            {func(s *scene) { s.limits.MaxOpen, s.base.Offers[0] = 1, offerOf("db", "1.1.0") }, "open waits, withdraw"},
		"just pushed by another run": {func(s *scene) { s.repo.Pulls = nil }, "open adopts"},
		"pushed long ago":            {func(s *scene) { s.repo.Pulls, s.limits.Now = nil, s.limits.Now.Add(time.Minute) }, "open"},
		"fresh stray":                {func(s *scene) { s.repo.Pulls, s.base.Offers = nil, nil }, ""},
		"old stray":                  {func(s *scene) { s.repo.Pulls, s.base.Offers, s.limits.Now = nil, nil, s.limits.Now.Add(time.Hour) }, "delete"},
		"old stray in a limited run": {func(s *scene) {
			s.repo.Pulls, s.base.Offers, s.limits.Now, s.limits.Only = nil, nil, s.limits.Now.Add(time.Hour), true
		}, ""},
		"declined, and still ahead of the pin": {func(s *scene) { s.close(); s.pinAt("1.0.0") }, ""},
		"declined, and passed":                 {func(s *scene) { s.close(); s.pinAt("1.2.0") }, "delete"},
	} {
		s := newScene()
		test.change(s)
		_, steps := s.decide()
		var got []string
		for _, step := range steps {
			text := string(step.Action)
			for flag, set := range map[string]bool{" waits": step.Waits, " shared": step.Shared, " adopts": step.Action == Open && !step.Pushes()} {
				if set {
					text += flag
				}
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func (s *scene) pinAt(v string) {
	s.base.Offers, s.base.Plan.Pins = nil, []plan.Status{{Dep: module("acme/net/aws"), Current: version.Must(v)}}
}

func TestADeclineOutlivesARenameOfTheDefaultBranch(t *testing.T) {
	s := newScene()
	s.close()
	s.repo.DefaultBranch, s.base.Name = "trunk", "trunk"
	if state, _ := s.decide(); len(state.Declined("trunk")) != 1 {
		t.Error("the decline is lost")
	}
}

func TestReopeningTakesBackALaterDecline(t *testing.T) {
	s := newScene()
	state, _ := s.decide()
	later := state.Proposal(&Step{Base: s.base, Offer: offerOf("net", "1.2.0"), Branch: s.branch}, &Description{})
	s.closed = []scm.Pull{{Number: 2, Branch: s.branch, Base: "main", Body: later.Body}}
	if state, _ = s.decide(); len(state.Declined("main")) != 0 {
		t.Error("the reopened pull request would be closed again")
	}
}

// Each letter is an event: we want a draft (d) or not (r), or cannot tell (?);
// a person makes it a draft (D) or ready (R).
func TestDraftState(t *testing.T) {
	for events, want := range map[string]bool{"d": true, "dr": false, "d?": true, "d?r": false, "?": false, "Dr": true, "Ddr": true, "dRd": false, "dRrd": false} {
		s := newScene()
		pull := &s.repo.Pulls[0]
		for i, event := range events {
			if event == 'D' || event == 'R' {
				pull.Draft = event == 'D'
				continue
			}
			s.base.Offers[0].Inputs = fmt.Sprint(i)
			state, steps := s.decide()
			edit, _ := state.Refresh(steps[0], &Description{Draft: event == 'd', Retry: event == '?'})
			if pull.Body = edit.Body; edit.Draft != nil {
				pull.Draft = *edit.Draft
			}
		}
		if pull.Draft != want {
			t.Errorf("after %s, draft is %t", events, pull.Draft)
		}
	}
}

func TestARebuildKeepsACompleteDescription(t *testing.T) {
	s := newScene()
	s.repo.Branches = nil
	state, steps := s.decide()
	if !state.Recheck(steps[0], s.repo) || steps[0].Describes() {
		t.Fatal("it would be described again")
	}
	if edit, _ := state.Refresh(steps[0], nil); Text(edit.Body) != "Text" {
		t.Errorf("the body is %q", edit.Body)
	}
}

func TestPromotionIsNoRevert(t *testing.T) {
	s := newScene()
	_, steps := s.decide()
	merged := slices.Clone(Read(s.repo.Pulls))
	merged[0].Marker.Target = "other edits"
	if !steps[0].Reverted(merged) {
		t.Error("the same release in the same environment is no revert")
	}
	if merged[0].Marker.Environments = []string{"staging"}; steps[0].Reverted(merged) {
		t.Error("the same release in another environment is a revert")
	}
}
