// Package check finds the pins that break the policy. It reads only a scan, so
// it needs no network, and it reports only what it can be sure of without one.
package check

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/check/rules"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// Finding is one breach of a rule.
type Finding struct {
	Rule    rules.ID `json:"rule"`
	File    string   `json:"file"`
	Line    int      `json:"line"`
	Message string   `json:"message"`
	Fix     string   `json:"fix"`
}

type checker struct {
	*scan.Result
	policy   *config.Policy
	findings []Finding
}

// Run checks the roots at or below dir with all that they call, and the files
// there. An empty dir selects everything. Findings are in the order of their places.
func Run(result *scan.Result, policy *config.Policy, dir string) []Finding {
	c := &checker{Result: result, policy: policy}
	reached := map[scan.PinID]bool{}
	for _, root := range result.Roots {
		for _, index := range root.Modules {
			module := &result.Modules[index]
			for _, call := range module.Calls {
				if reached[call.Version.Pin] = true; within(dir, root.Dir) || within(dir, call.File) {
					c.call(&root, call, module.Dir == root.Dir)
				}
			}
		}
		// What a broken root requires is not all known, and a tool may read no file of a folder.
		if within(dir, root.Dir) && root.Broken == "" && result.Modules[root.Modules[0]].File != "" {
			c.root(&root)
		}
	}
	for i, pin := range result.Pins {
		if pin.Form == scan.Tag && !reached[scan.PinID(i+1)] && pin.Hold == "" && within(dir, pin.Site.File) {
			if s := c.subject(path.Dir(pin.Site.File), pin.Site.File, pin.Site.Line, pin.Label, pin.Addr); !s.Ignore {
				c.tag(s, pin.Value)
			}
		}
	}
	slices.SortFunc(c.findings, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Rule, b.Rule), strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(c.findings)
}

// Errors gives the scan's errors that bear on dir, less those that a rule covers.
func Errors(result *scan.Result, dir string) []scan.Note {
	covered, breaking := map[scan.Note]bool{}, map[string]bool{}
	for _, module := range result.Modules {
		for _, call := range module.Calls {
			if hasStrayVersion(call) {
				covered[scan.Note{File: call.Version.File, Line: call.Version.Line}] = true
			}
		}
	}
	for _, root := range result.Roots {
		breaking[root.Broken] = breaking[root.Broken] || within(dir, root.Dir)
	}
	return slices.DeleteFunc(slices.Clone(result.Errors), func(note scan.Note) bool {
		return covered[scan.Note{File: note.File, Line: note.Line}] || !within(dir, note.File) && !breaking[note.String()]
	})
}

func within(dir, name string) bool {
	return dir == "" || dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// A subject is a dependency at a place, with the policy for it.
type subject struct {
	config.Settings
	dep  source.Dep
	file string
	line int
}

func (c *checker) subject(root, file string, line int, label string, addr source.Addr) subject {
	asked := config.Subject{Path: path.Join(root, path.Base(file)), File: file, Label: label, Dep: addr.Dep()}
	return subject{c.policy.Settings(asked), addr.Dep(), file, line}
}

func (s subject) at(file string, line int) subject {
	s.file, s.line = file, line
	return s
}

// report says whether the rule is on.
func (c *checker) report(rule rules.ID, s subject, fix, format string, args ...any) bool {
	on := !slices.Contains(c.policy.DisabledChecks, rule)
	if on {
		c.findings = append(c.findings, Finding{rule, s.file, s.line, fmt.Sprintf(format, args...), fix})
	}
	return on
}

// width checks how much a range admits, and reports its worst fault.
func (c *checker) width(s subject, set *constraint.Set, inRoot bool, fix string) {
	ceiling, bounded := set.Ceiling()
	if !bounded && inRoot {
		bound := `add an upper bound, with "~>" or "<"`
		if s.Strategy != constraint.Preserve {
			bound = fix
		}
		if c.report(rules.OpenRange, s, bound, "%s admits every future major version: %s", s.dep.Name, set) {
			return
		}
	}
	width := set.Width()
	// Any minor release of 0.x may break, so there the range strategies stop at one.
	anyMinor := s.Strategy != constraint.Preserve && width == constraint.Minor && ceiling == version.Version{Major: 1}
	if s.Strategy.Stricter(width) || anyMinor {
		c.report(rules.LoosePin, s, fix, "%s is at %s, but %s", s.dep.Name, set, s.asks())
	}
}

func (s subject) asks() string {
	who := "the policy"
	if s.Environment != nil {
		who = s.Environment.Name
	}
	if s.Strategy == constraint.Exact {
		return who + " asks for an exact version"
	}
	return fmt.Sprintf("%s asks for %s", who, s.Strategy)
}

func (s subject) apply() string { return "run tfbump apply --only " + s.dep.Name }

// stable counts as production any environment that has its name or its strategy.
func (c *checker) stable(s subject, v version.Version) {
	env := s.Environment
	if v.Pre != "" && !s.Prereleases && env != nil && (env.Strategy == constraint.Exact || slices.Contains([]string{"prod", "production", "prd"}, strings.ToLower(env.Name))) {
		c.report(rules.Prerelease, s, "move to a stable release, or allow it with a rule that sets prereleases: true", "%s uses the pre-release %s of %s", env.Name, v, s.dep.Name)
	}
}

// Roots counts the roots that dir selects.
func Roots(result *scan.Result, dir string) (count int) {
	for _, root := range result.Roots {
		if within(dir, root.Dir) {
			count++
		}
	}
	return count
}
