package updater

import (
	"cmp"

	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/plan"
)

func shown(v version.Version) string {
	if v.IsZero() {
		return ""
	}
	return v.String()
}

func newHeld(h plan.Held) Held {
	return Held{Name: h.Dep.Name, Version: shown(h.Version), Reason: transport.Mask(h.Reason)}
}

// newResult carries over all of a plan but its updates.
func newResult(p *plan.Plan) *Result {
	r := &Result{Updates: []Update{}, Held: []Held{}, Skipped: []Skipped{}, Errors: []Error{}, Hints: p.Hints}
	for _, h := range p.Held {
		r.Held = append(r.Held, newHeld(h))
	}
	for _, n := range p.Skipped {
		r.Skipped = append(r.Skipped, Skipped{File: n.File, Line: n.Line, Reason: transport.Mask(n.Message)})
	}
	for _, n := range p.Errors {
		r.Errors = append(r.Errors, Error{File: n.File, Line: n.Line, Message: transport.Mask(n.Message)})
	}
	r.Pins = make([]Pin, len(p.Pins))
	for i, s := range p.Pins {
		r.Pins[i] = Pin{
			Name: s.Dep.Name, Kind: s.Dep.Kind, File: s.File, Line: s.Line, Environments: s.Environments, Value: s.Value,
			State: s.State, Reason: transport.Mask(s.Reason), Current: shown(s.Current), Latest: shown(s.Latest), Behind: s.Behind,
		}
	}
	return r
}

// newUpdate fills in what the plan and the review say; review may be nil.
func newUpdate(update *plan.Update, policy *config.Policy, review *describe.Review) Update {
	out := Update{
		Name: update.Key.Dep.Name, Kind: update.Key.Dep.Kind, Title: describe.Title(update, policy),
		Draft: len(update.Unchecked) > 0, Edits: make([]Edit, 0, len(update.Edits)+len(update.Locks)),
	}
	for _, m := range update.Moves {
		out.Breaking = out.Breaking || m.Breaking
		if m.Dep == update.Key.Dep {
			out.From, out.To = shown(m.From.Version), shown(m.To.Version)
		}
	}
	if review != nil {
		out.Draft, out.Breaking, out.Problems = review.Draft, out.Breaking || review.Breaking, review.Problems
	}
	for _, e := range update.Edits {
		c := e.Change
		out.Edits = append(out.Edits, Edit{Name: e.Dep.Name, File: c.Site.File, Line: c.Site.Line, Environment: e.Environment, Old: c.Old, New: c.New})
	}
	for _, l := range update.Locks {
		e := Edit{Name: l.Addr.Dep().Name, File: l.File, Line: l.Line, Environment: l.Environment, Old: shown(l.From), New: shown(l.To.Version)}
		if e.Old == e.New {
			e.Old, e.New = cmp.Or(l.OldConstraints, "no constraints"), l.Constraints
		}
		out.Edits = append(out.Edits, e)
	}
	return out
}
