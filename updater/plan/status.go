package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// account gives every selected pin, and every lock entry that no pin names, its status.
func (p *planner) account(plan *Plan, outcomes map[*slot]outcome, shown map[*draft]bool) {
	statuses := map[*slot]Status{}
	for _, s := range p.slots {
		o, planned := outcomes[s]
		if !planned || s.unused {
			continue
		}
		status := s.status(o)
		statuses[s] = status
		if s.skip != "" {
			file, line := s.place()
			plan.Skipped = append(plan.Skipped, scan.Note{File: file, Line: line, Message: s.skip})
		}
		if len(s.pins) == 0 {
			status.File, status.Line = s.place()
			status.Value, status.Environments = s.entry.Version.String(), s.appendEnvironments([]string{})
			plan.Pins = append(plan.Pins, status)
		}
	}

	urgency := []State{Current, Floating, Skipped, IsHeld, Updated}
	for i := range p.pins {
		n := &p.pins[i]
		var status Status
		for _, s := range n.slots {
			mine, planned := statuses[s]
			if !planned {
				continue
			}
			edited := slices.ContainsFunc(s.drafts, func(d *draft) bool { _, ok := d.pins[n.id]; return ok && shown[d] })
			switch {
			case slices.Contains(s.fixed, n):
				mine.State, mine.Reason = IsHeld, cmp.Or(n.Hold, "a rule ignores it")
			case mine.State == Updated && !edited && (n.home == nil || s.entry == nil):
				mine.State = s.restingState()
			}
			if slices.Index(urgency, mine.State) > slices.Index(urgency, status.State) {
				status = mine
			}
		}
		if len(n.slots) == 0 && p.within(n.Site.File) {
			addr := n.Addr.On(source.Terraform)
			if addr.Type == source.Core && addr.Path == "" {
				addr = source.Terraform.Addr()
			}
			if p.wanted(addr.Dep()) {
				status = Status{Dep: addr.Dep(), Addr: addr, State: IsHeld, Reason: n.broken}
				plan.Held = append(plan.Held, Held{Dep: addr.Dep(), Reason: n.broken})
			}
		}
		if status.State != "" {
			status.File, status.Line, status.Value, status.Environments = n.Site.File, n.Site.Line, n.Value, n.environments()
			plan.Pins = append(plan.Pins, status)
		}
	}
	plan.Held = mergeHeld(plan.Held)
	slices.SortStableFunc(plan.Pins, func(a, b Status) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
}

func (s *slot) restingState() State {
	if s.floats {
		return Floating
	}
	return Current
}

func (s *slot) status(o outcome) Status {
	status := Status{Dep: s.dep, Addr: s.addr, State: s.restingState(), Current: s.current.Version}
	if s.err == nil && s.skip == "" && s.hold == "" {
		status.Latest = s.latest().Version
		for _, r := range s.releases[from(s.releases, s.current.Version):] {
			if r.Version.Pre == "" && s.current.Version.Less(r.Version) {
				status.Behind++
			}
		}
	}
	switch {
	case o.moved:
		status.State = Updated
	case s.skip != "":
		status.State, status.Reason = Skipped, s.skip
	case o.err != nil:
		status.State, status.Reason = IsHeld, o.err.Error()
	case len(o.next) > 0:
		status.State, status.Reason = IsHeld, fmt.Sprintf("%s is next, after the earlier update of %s", o.next[0].Version, s.dep.Name)
	case s.hold != "":
		status.State, status.Reason = IsHeld, s.hold
	case len(o.held) > 0:
		status.State, status.Reason = IsHeld, fmt.Sprintf("%s: %s", o.held[0].Version, o.held[0].Reason)
	}
	return status
}

func (p *planner) hints(outcomes map[*slot]outcome) (hints []string) {
	anyEnvironment := false
	var guessed []string
	for _, s := range p.slots {
		o, planned := outcomes[s]
		if !planned {
			continue
		}
		anyEnvironment = anyEnvironment || len(s.appendEnvironments(nil)) > 0
		if !o.moved {
			hints = append(hints, s.notes...)
		}
		if s.dep.Kind != source.KindCore || !s.floats || s.strategy == constraint.Preserve || s.hold != "" {
			continue
		}
		for _, n := range s.pins {
			if set, err := p.parse(source.KindCore, n.Value); err == nil && n.home != nil && !set.InForm(s.strategy, s.dep) {
				guessed = append(guessed, n.place())
			}
		}
	}
	if len(guessed) > 0 {
		hints = append(hints, fmt.Sprintf("required_version keeps its form at %s, as nothing says which version runs there. "+
			"To say so, add a .terraform-version or .opentofu-version file, or pin it exactly.", some(guessed)))
	}
	if len(outcomes) > 0 && !anyEnvironment {
		hints = append(hints, "No folder matched an environment. Name folders prod, staging or dev, "+
			"or set environments in renovate-like.yaml (tfbump init writes one).")
	}
	if len(p.Scan.Pins) == 0 && len(p.slots) == 0 && len(p.Scan.Errors) == 0 {
		hints = append(hints, "No Terraform or OpenTofu pins were found.")
	} else if len(outcomes) == 0 && len(p.Only) == 0 && len(p.Scan.Errors) == 0 && !p.within("") {
		hints = append(hints, fmt.Sprintf("No pins were found in %s, but the repository has some elsewhere.", p.Dir))
	}
	for _, name := range p.Only {
		if p.Repository == "" && !slices.ContainsFunc(p.slots, func(s *slot) bool { return sameName(name, s.dep) }) {
			hints = append(hints, fmt.Sprintf("No dependency is named %q.%s", name, p.meant(name)))
		}
	}
	return hints
}

// meant suggests a dependency for a part of its name, or its name with a host.
func (p *planner) meant(name string) string {
	name = strings.ToLower(name)
	for _, s := range p.slots {
		if full := strings.ToLower(s.dep.Name); strings.Contains(full, name) || strings.HasSuffix(name, "/"+full) {
			return fmt.Sprintf(" Did you mean %s?", s.dep.Name)
		}
	}
	return ""
}
