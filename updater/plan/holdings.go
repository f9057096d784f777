package plan

import (
	"path"
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/scan"
)

// Holding is what one place has of a dependency, as the files alone tell it.
// One of Version, Commit and Ranges says which release that is.
type Holding struct {
	Addr    source.Addr // with its host, and no login
	Version version.Version
	Commit  string
	Ranges  []string // the newest release that all of them admit
	Family  string   // of a tag
	// Paths are the files and folders that would have to change for this to.
	Paths []string
}

// Environment is what a tree has in one environment.
type Environment struct {
	Holdings map[source.Dep][]Holding
	// Broken names a root of the environment that could not be read, if there is one.
	Broken string
}

// Survey reads off a scan what an environment has. It looks nothing up.
func Survey(repository string, scanned *scan.Result, policy *config.Policy, environment string) Environment {
	p := &planner{Input: Input{Repository: repository, Scan: scanned, Policy: policy}}
	p.index()
	env := Environment{Holdings: map[source.Dep][]Holding{}}
	for _, s := range p.slots {
		if !slices.Contains(s.appendEnvironments(nil), environment) {
			continue
		}
		if h, ok := s.holding(); ok {
			env.Holdings[s.dep] = append(env.Holdings[s.dep], h)
		}
	}
	for i := range scanned.Roots {
		r := &root{Root: &scanned.Roots[i]}
		if r.Broken == "" {
			continue
		}
		if in := p.settings(r, "main.tf", "", source.Dep{}).Environment; in != nil && in.Name == environment {
			env.Broken = r.String()
		}
	}
	return env
}

func (s *slot) holding() (h Holding, ok bool) {
	h.Addr = s.addr.Package()
	h.Addr.Login = ""
	for _, r := range s.roots {
		h.Paths = append(h.Paths, r.Dir)
	}
	if s.entry != nil {
		h.Version = s.entry.Version
		return h, true
	}
	for _, n := range s.pins {
		h.Paths = append(h.Paths, path.Clean(n.Site.File))
		v, parts := version.Parse(n.Value)
		switch n.Form {
		case scan.Range:
			h.Ranges = append(h.Ranges, n.Value)
			continue
		case scan.Commit:
			h.Commit = n.Value
			continue
		case scan.Tag:
			tag, _ := version.ParseTag(n.Value)
			v, parts, h.Family = tag.Version, tag.Parts, tag.Family
		}
		switch parts {
		case 0:
			return h, false // A branch, or a word such as "latest".
		case 3:
			h.Version = v
		default:
			h.Ranges = append(h.Ranges, "~> "+v.Short(parts+1))
		}
	}
	return h, true
}
