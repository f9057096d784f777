package check

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/check/rules"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// A need is all that a root's local modules ask of a provider or the core.
type need struct {
	addr   source.Addr
	limits []scan.Constraint
	// file and line are in the root's own folder, where a fault is mended.
	file      string
	line      int
	own, held bool
}

// A survey is what a root needs.
type survey struct {
	*scan.Root
	core      need
	providers []*need
	remote    bool // it calls modules that we cannot read offline, which may need more
	// library marks a module that nothing here calls. It is never run, so it
	// rightly has no lock and no ceilings.
	library bool
}

func (c *checker) survey(root *scan.Root) *survey {
	first := c.Modules[root.Modules[0]]
	s := &survey{Root: root, core: need{addr: root.Tool.Addr(), file: first.File, line: first.Line}}
	s.library = root.Lock == nil && !root.Unit && strings.Contains("/"+root.Dir+"/", "/modules/")
	add := func(n *need, module scan.Module, limits []scan.Constraint) {
		for _, limit := range limits {
			if module.Dir == root.Dir && limit.Pin != scan.NoPin && c.Pin(limit.Pin).Hold != "" {
				n.held = true
			}
			if limit.Text == "" {
				continue
			}
			if n.limits = append(n.limits, limit); module.Dir == root.Dir && !n.own {
				n.file, n.line, n.own = limit.File, limit.Line, true
			}
		}
	}
	for _, index := range root.Modules {
		module := c.Modules[index]
		s.remote = s.remote || len(module.Calls) > 0
		add(&s.core, module, module.Core)
		for _, required := range module.Providers {
			n := s.find(required.Addr.On(root.Tool))
			if n == nil {
				n = &need{addr: required.Addr.On(root.Tool), file: first.File, line: first.Line}
				if s.providers = append(s.providers, n); module.Dir == root.Dir {
					n.file, n.line = required.File, required.Line
				}
			}
			add(n, module, required.Constraints)
		}
	}
	return s
}

func (s *survey) find(addr source.Addr) *need {
	if at := slices.IndexFunc(s.providers, func(n *need) bool { return n.addr == addr }); at >= 0 {
		return s.providers[at]
	}
	return nil
}

func (c *checker) root(root *scan.Root) {
	s := c.survey(root)
	c.core(s)
	for _, n := range s.providers {
		about := c.subject(root.Dir, n.file, n.line, "", n.addr)
		fix := about.apply()
		if !n.own {
			fix = "give it a version in this root's required_providers"
		}
		c.need(s, n, about, fix, "give it a version in required_providers")
	}
	switch {
	case root.Lock != nil:
		c.lock(s)
	case !s.library && (s.remote || len(s.providers) > 0):
		first := c.Modules[root.Modules[0]]
		c.report(rules.NoLock, subject{file: first.File, line: first.Line}, fmt.Sprintf("run %s init there, and commit .terraform.lock.hcl", s.program()),
			"%s has no lock file, so each init may take other provider versions", describe(root))
	}
}

func describe(root *scan.Root) string {
	if root.Dir == "." {
		return "this root"
	}
	return root.Dir
}

func (s *survey) program() string {
	switch {
	case s.Unit:
		return "terragrunt"
	case s.Tool == source.OpenTofu:
		return "tofu"
	}
	return "terraform"
}

// core is content with a version file, which says what runs whatever the range admits.
func (c *checker) core(s *survey) {
	about := c.subject(s.Dir, s.core.file, s.core.line, "", s.core.addr)
	for _, id := range s.Runs {
		if pin := c.Pin(id); pin.Hold == "" && !about.Ignore {
			runs, _ := version.Parse(pin.Value)
			c.stable(about.at(pin.Site.File, pin.Site.Line), runs)
		}
	}
	if len(s.Runs) == 0 {
		setting := "required_version"
		if s.Unit {
			setting = "terraform_version_constraint"
		}
		fix := fmt.Sprintf("say which version runs, in %s or a .%s-version file", setting, s.Tool)
		c.need(s, &s.core, about, fix, fix)
	}
}

// need checks the constraints together, since the tightest decides.
func (c *checker) need(s *survey, n *need, about subject, tighten, add string) {
	var texts []string
	for _, limit := range n.limits {
		if !slices.Contains(texts, limit.Text) {
			texts = append(texts, limit.Text)
		}
	}
	set, err := constraint.Parse(about.dep.Kind, strings.Join(texts, ", "))
	switch {
	case n.held || about.Ignore || err != nil:
	case len(texts) > 0 && !s.library:
		c.width(about, set, true, tighten)
		exact, _ := set.Exact()
		c.stable(about, exact)
	case len(texts) == 0 && (!s.Unit || !s.remote): // A unit's pins may all be in its module.
		c.report(rules.NoPin, about, add, "%s has no version in %s", about.dep.Name, describe(s.Root))
	}
}

func (c *checker) lock(s *survey) {
	top := subject{file: s.Lock.Path, line: 1}
	for _, n := range s.providers {
		entry := s.Lock.Find(n.addr)
		if entry == nil {
			c.report(rules.LockMismatch, top, fmt.Sprintf("run %s init", s.program()), "%s needs %s, which the lock file lacks", describe(s.Root), n.addr.Host+"/"+n.addr.Path)
			continue
		}
		for _, limit := range n.limits {
			// The pin that names a pre-release lets the others' ranges take it too.
			if set, err := constraint.Parse(source.KindProvider, limit.Text); err == nil && !set.Contains(entry.Version) {
				c.report(rules.LockMismatch, top.at(top.file, entry.Line), fmt.Sprintf("run %s init -upgrade", s.program()),
					"%s is locked at %s, but %s:%d asks for %s", n.addr, entry.Version, limit.File, limit.Line, limit.Text)
				break
			}
		}
	}
	for _, entry := range s.Lock.Entries {
		// A lock that is a link may serve other roots as well.
		if s.find(entry.Addr) == nil && !s.remote && !s.Unit && path.Dir(s.Lock.Path) == s.Dir {
			c.report(rules.LockMismatch, top.at(top.file, entry.Line), fmt.Sprintf("run %s init", s.program()), "%s is locked, but nothing needs it", entry.Addr.Host+"/"+entry.Addr.Path)
		}
	}
}
