package plan

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/lock"
	"github.com/tfbump/tfbump/updater/scan"
)

// slot is what has one version, and so takes one step: a provider or core in
// one root, with all its pins and its lock entry; or any other single pin.
type slot struct {
	dep   source.Dep
	addr  source.Addr // with its host
	pins  []*pin
	fixed []*pin  // those of them that must stay as they are
	roots []*root // that it reaches
	root  *root   // set for a provider or core of a root
	entry *lock.Entry
	uses  []use // of a module
	dir   string

	rules       []config.Settings // one for each way in which it is reached
	strategy    constraint.Strategy
	environment string
	majors      config.Majors
	hold        string // why it must not move
	selected    bool
	batch       *batch // nil if it is not being planned

	// What load learns.
	loaded   bool
	err      error
	skip     string // why it is no version pin after all
	unused   bool   // a lock entry that nothing requires
	listing  *registryclient.Listing
	releases []release // those that the pin could name, oldest first
	byLine   []line
	current  release
	floats   bool
	notes    []string

	attempts map[version.Version]*attempt
	steps    map[constraint.Line]step // the latest search of each line
	drafts   []*draft                 // that move it
}

// use is a module call as one root reaches it.
type use struct {
	root   *root
	call   *scan.Call
	shared bool
}

func (p *planner) newSlot(addr source.Addr) *slot {
	s := &slot{
		dep: addr.Dep(), addr: addr,
		attempts: map[version.Version]*attempt{}, steps: map[constraint.Line]step{},
	}
	p.slots = append(p.slots, s)
	return s
}

func (s *slot) add(n *pin) {
	if !slices.Contains(s.pins, n) {
		s.pins = append(s.pins, n)
		n.slots = append(n.slots, s)
	}
}

// adopt adds one more root's settings; the stricter of each prevails.
func (s *slot) adopt(rules config.Settings) {
	first := len(s.rules) == 0
	s.rules = append(s.rules, rules)
	if first || rules.Strategy.Stricter(s.strategy) {
		s.strategy, s.environment = rules.Strategy, ""
		if rules.Environment != nil {
			s.environment = rules.Environment.Name
		}
	}
	if first || rules.Majors == config.MajorsNever || s.majors == config.MajorsLatest {
		s.majors = rules.Majors
	}
	if rules.Ignore {
		s.hold = cmp.Or(s.hold, "a rule ignores it")
	}
}

func (s *slot) scope() string {
	switch s.rules[0].Split {
	case config.SplitEnvironment:
		return s.environment
	case config.SplitRoot:
		return s.dir
	}
	return ""
}

// place is where to report something of the slot.
func (s *slot) place() (file string, line int) {
	if len(s.pins) > 0 {
		return s.pins[0].Site.File, s.pins[0].Site.Line
	}
	return s.root.Lock.Path, s.entry.Line
}

func (s *slot) line(r release) constraint.Line { return constraint.LineOf(s.dep, r.Version) }

// load learns the slot's releases and its current one, and reports whether it may move.
func (p *planner) load(s *slot) bool {
	if !s.loaded {
		s.err = p.list(s)
		s.loaded = true
	}
	return s.err == nil && s.skip == "" && s.hold == "" && !s.unused
}

func (p *planner) list(s *slot) (err error) {
	if s.entry != nil {
		base := s.root.base()
		s.unused = base.provider(s.addr) == nil && base.complete(s.root)
	}
	if s.unused {
		return nil
	}
	// What a person holds still is not looked up: that may be why they hold it.
	s.listing = &registryclient.Listing{}
	if s.hold == "" {
		if s.listing, err = p.Facts.Releases(p.ctx, s.addr.Package()); err != nil {
			return err
		}
	}
	s.releases = s.listing.Releases
	switch {
	case s.root != nil:
		p.locateInRoot(s)
	case s.addr.Type == source.Git || s.addr.Type == source.OCI:
		s.locateRef()
	default:
		return p.locatePin(s)
	}
	return nil
}

// locateInRoot finds the version of a provider or core that the root would use.
func (p *planner) locateInRoot(s *slot) {
	base := s.root.base()
	var demands []demand
	if s.dep.Kind == source.KindCore {
		demands = base.core
		if len(base.runs) > 0 {
			s.current = s.find(slices.MinFunc(base.runs, version.Version.Compare))
			return
		}
	} else if w := base.provider(s.addr); w != nil {
		demands = w.demands
	}
	own := slices.DeleteFunc(slices.Clone(demands), func(d demand) bool { return d.pin == nil })
	for _, d := range own {
		if v, ok := d.set.Exact(); ok {
			s.current = s.find(v)
			return
		}
	}
	if s.entry != nil && refuser(own, s.entry.Version) == nil {
		s.current = s.find(s.entry.Version)
		return
	}
	s.floats = s.entry == nil
	for _, demands := range [][]demand{demands, own} {
		if r, ok := newest(s.releases, demands); ok {
			s.current = r
			return
		}
	}
	s.current = s.find(floor(own))
}

func (p *planner) locatePin(s *slot) error {
	n := s.pins[0]
	if n.Form != scan.Range {
		v, parts := version.Parse(n.Value)
		if parts == 0 {
			s.skip = fmt.Sprintf("%q is not a version", n.Value)
		}
		s.current, s.floats = s.find(latestWithPrefix(s.releases, v, parts)), parts < 3
		return nil
	}
	set, err := p.parse(s.dep.Kind, n.Value)
	if err != nil {
		return err
	}
	_, exact := set.Exact()
	s.floats = !exact
	var found bool
	if s.current, found = newest(s.releases, []demand{{set: set}}); !found {
		s.current = s.find(set.Floor())
	}
	return nil
}

// find returns the release of a version, made up if it is not listed: a
// withdrawn release can still be moved away from.
func (s *slot) find(v version.Version) release {
	if r, ok := find(s.releases, v); ok {
		return r
	}
	return release{Version: v, Name: v.String(), Parts: 3}
}

func find(releases []release, v version.Version) (release, bool) {
	if i := from(releases, v); i < len(releases) && releases[i].Version.Compare(v) == 0 {
		return releases[i], true
	}
	return release{}, false
}

// from returns the index of the first release that is not older than v.
func from(releases []release, v version.Version) int {
	return sort.Search(len(releases), func(i int) bool { return !releases[i].Version.Less(v) })
}

// newest returns the release that init would choose.
func newest(releases []release, demands []demand) (release, bool) {
	for i := len(releases) - 1; i >= 0; i-- {
		v := releases[i].Version
		if (v.Pre == "" || names(demands, v)) && refuser(demands, v) == nil {
			return releases[i], true
		}
	}
	return release{}, false
}

// latestWithPrefix resolves a version of fewer than three parts as version
// managers do: "1.9" is the newest 1.9.x.
func latestWithPrefix(releases []release, v version.Version, parts int) version.Version {
	for i := len(releases) - 1; i >= 0 && parts > 0 && parts < 3; i-- {
		if w := releases[i].Version; w.Pre == "" && w.Short(parts) == v.Short(parts) {
			return w
		}
	}
	return v
}
