package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// eligible drops the pre-releases that nobody asked for.
func (s *slot) eligible(r release) bool {
	if r.Version.Pre == "" || r.Version == s.current.Version || !slices.ContainsFunc(s.rules, func(rules config.Settings) bool { return !rules.Prereleases }) {
		return true
	}
	if s.current.Version.Pre == "" || r.Version.Release() != s.current.Version.Release() {
		return false
	}
	return !slices.ContainsFunc(s.releases[from(s.releases, s.current.Version):], func(r release) bool { return r.Version.Pre == "" })
}

// line is a slot's eligible releases in one line, newest first.
type line struct {
	constraint.Line
	releases []release
}

// lines returns the eligible releases from the current one up, oldest line first.
func (s *slot) lines() []line {
	if s.byLine != nil {
		return s.byLine
	}
	s.byLine = []line{{Line: s.line(s.current)}}
	for _, r := range s.releases[from(s.releases, s.current.Version):] {
		if !s.eligible(r) {
			continue
		}
		if l := s.line(r); l != s.byLine[len(s.byLine)-1].Line {
			s.byLine = append(s.byLine, line{Line: l})
		}
		last := &s.byLine[len(s.byLine)-1]
		last.releases = append(last.releases, r)
	}
	for _, l := range s.byLine {
		slices.Reverse(l.releases)
	}
	return s.byLine
}

// excluded says why the files or the rules forbid a release outright.
func (p *planner) excluded(s *slot, r release) string {
	for _, n := range s.pins {
		if n.Form != scan.Range {
			continue
		}
		set, err := p.parse(s.dep.Kind, n.Value)
		switch {
		case err != nil:
		case set.Excludes(r.Version):
			return n.place() + ` excludes it with "!="`
		case s.addr == source.Terraform.Addr() && set.StopsAtLicence() && !r.Version.Release().Less(version.Version{Major: 1, Minor: 6}):
			return n.place() + " stops at Terraform's licence change"
		}
	}
	for _, rules := range s.rules {
		if rules.Allowed != nil && !rules.Allowed.Allows(r.Version) {
			return fmt.Sprintf("a rule allows only %s", rules.Allowed)
		}
	}
	return ""
}

// withheld says why a release that is not excluded may not be taken now.
func (p *planner) withheld(s *slot, r release) (string, error) {
	if s.majors == config.MajorsNever && s.line(r) != s.line(s.current) {
		return "majors is set to never", nil
	}
	if reason := p.declined(s, r); reason != "" || r.Version == s.current.Version {
		return reason, nil
	}
	for _, platform := range p.Policy.LockPlatforms {
		if s.entry != nil && len(r.Platforms) > 0 && slices.Contains(s.current.Platforms, platform) && !slices.Contains(r.Platforms, platform) {
			return fmt.Sprintf("it is not built for %s, which lock_platforms lists", platform), nil
		}
	}
	var minAge time.Duration
	for _, rules := range s.rules {
		minAge = max(minAge, rules.MinAge)
	}
	if reason, err := p.tooYoung(s.addr, r, minAge); reason != "" || err != nil {
		return reason, err
	}
	for _, rules := range s.rules {
		if env := rules.Environment; p.Gate != nil && env != nil && env.After != "" {
			if reason, err := p.Gate.Wait(p.ctx, s.dep, env, r.Version); err != nil {
				return "", err
			} else if reason != "" {
				return reason + p.sharedWith(s, env.After, r), nil
			}
		}
	}
	return "", nil
}

// sharedWith names a pin that keeps the earlier environment from going first.
func (p *planner) sharedWith(s *slot, earlier string, r release) string {
	for _, n := range s.pins {
		if value, _ := p.write(s, n, r); value != n.Value && slices.Contains(n.environments(), earlier) {
			return fmt.Sprintf("; %s is the pin of %s too, so give each environment its own", n.place(), earlier)
		}
	}
	return ""
}

func (p *planner) tooYoung(addr source.Addr, r release, minAge time.Duration) (string, error) {
	if minAge == 0 {
		return "", nil
	}
	published, err := p.Facts.Published(p.ctx, addr.Package(), r)
	switch {
	case err != nil:
		return "", err
	case published.IsZero():
		return "it has no release date, so min_age cannot be checked", nil
	case p.Now.Sub(published) < minAge:
		return "it is younger than min_age until " + published.Add(minAge).UTC().Format("2006-01-02 15:04 UTC"), nil
	}
	return "", nil
}

// declined applies the pull requests that people closed: each declines its
// version and the older ones of its line or, if it led into a new line, that
// line and all beyond.
func (p *planner) declined(s *slot, r release) string {
	for _, pull := range p.Declined {
		if scope := pull.Key.Scope; pull.Key == repairKey() || scope != "" && scope != s.environment && scope != s.dir {
			continue
		}
		for _, t := range pull.Targets {
			if t.Dep != s.dep {
				continue
			}
			line := constraint.LineOf(t.Dep, t.Version)
			if t.NewLine && s.line(s.current).Compare(line) < 0 && s.line(r).Compare(line) >= 0 {
				return fmt.Sprintf("%s was declined; reopen its pull request to get it", line)
			}
			if s.line(r) == line && !t.Version.Less(r.Version) {
				return fmt.Sprintf("the pull request for %s was declined", t.Version)
			}
		}
	}
	return ""
}

// refusal is excluded and withheld together.
func (p *planner) refusal(s *slot, r release) (string, error) {
	if reason := p.excluded(s, r); reason != "" {
		return reason, nil
	}
	return p.withheld(s, r)
}
