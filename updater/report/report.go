// Package report turns a run's results round: for each dependency, which
// repository and environment is on which version, and what is being done about it.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/plan"
)

// Report is the fleet view. Its JSON form is part of the command line's
// interface; lists are never null.
type Report struct {
	Time         time.Time    `json:"time"`
	Repositories int          `json:"repositories"` // that were looked at
	Dependencies []Dependency `json:"dependencies"`
	Errors       []Failure    `json:"errors"`
}

// Dependency is a module, provider or core with all of its uses.
type Dependency struct {
	Name     string      `json:"name"`
	Kind     source.Kind `json:"kind"`
	Latest   string      `json:"latest"`
	Adoption []Share     `json:"adoption"` // newest first
	Uses     []Use       `json:"uses"`     // oldest version first
}

// Share counts the uses in one band of versions.
type Share struct {
	Band string `json:"band"` // the latest version itself, a line such as 5.x, or "unknown"
	Lag  Lag    `json:"lag"`
	Uses int    `json:"uses"`
}

// Lag is the kind of distance from the latest release.
type Lag string

// The lags.
const (
	LagNone    Lag = "none"
	LagMinor   Lag = "minor" // in the latest release's line
	LagMajor   Lag = "major" // in an older major, or an older minor of 0.x
	LagUnknown Lag = "unknown"
)

// Use stands for the pins of one environment of a repository that are at the
// same version for the same reason.
type Use struct {
	Repository  string   `json:"repository"`
	Base        string   `json:"base,omitempty"` // set if the repository has several
	Environment string   `json:"environment"`
	Version     string   `json:"version"` // empty if unknown
	Band        string   `json:"band"`
	Lag         Lag      `json:"lag"`
	Behind      int      `json:"behind"` // releases
	Pull        Pull     `json:"pull_request,omitzero"`
	Held        string   `json:"held,omitempty"`
	Places      []string `json:"places"` // file:line
}

// Pull is the update that moves a use.
type Pull struct {
	To    string `json:"to"`
	URL   string `json:"url,omitempty"` // empty until it is opened
	Draft bool   `json:"draft,omitempty"`
}

// Failure is something that the report may be missing.
type Failure struct {
	Repository string `json:"repository"`
	Message    string `json:"message"`
}

// New builds the report. With names, it has only the dependencies whose name
// contains one of them, in any letter case.
func New(results []*updater.Result, names []string, now time.Time) *Report {
	bases := map[string]int{}
	for _, result := range results {
		bases[result.Repository]++
	}
	r := &Report{Time: now.UTC().Truncate(time.Second), Repositories: len(bases), Dependencies: []Dependency{}, Errors: []Failure{}}
	deps := map[source.Dep]*Dependency{}
	for _, result := range results {
		for _, e := range result.Errors {
			r.Errors = append(r.Errors, Failure{result.Repository, e.String()})
		}
		base := ""
		if bases[result.Repository] > 1 {
			base = result.Base
		}
		addUses(deps, result, base, names)
	}
	for _, dep := range deps {
		dep.rank()
		r.Dependencies = append(r.Dependencies, *dep)
	}
	slices.SortFunc(r.Dependencies, func(a, b Dependency) int {
		return cmp.Or(cmp.Compare(len(b.Uses), len(a.Uses)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return r
}

func addUses(deps map[source.Dep]*Dependency, result *updater.Result, base string, names []string) {
	type key struct {
		dep                        *Dependency
		environment, version, held string
		pull                       Pull
	}
	index := map[key]int{}
	pulls := indexPulls(result.Updates)
	for _, pin := range result.Pins {
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
			return strings.Contains(strings.ToLower(pin.Name), strings.ToLower(name))
		}) {
			continue
		}
		id := source.Dep{Kind: pin.Kind, Name: pin.Name}
		dep := deps[id]
		if dep == nil {
			dep = &Dependency{Name: pin.Name, Kind: pin.Kind}
			deps[id] = dep
		}
		if dep.Latest == "" || parse(dep.Latest).Less(parse(pin.Latest)) {
			dep.Latest = pin.Latest
		}
		environments := pin.Environments
		if len(environments) == 0 {
			environments = []string{""}
		}
		for _, environment := range environments {
			k := key{dep, environment, pin.Current, held(result.Held, pin), pulls.find(pin, environment)}
			i, ok := index[k]
			if !ok {
				i, index[k] = len(dep.Uses), len(dep.Uses)
				dep.Uses = append(dep.Uses, Use{
					Repository: result.Repository, Base: base, Environment: environment,
					Version: pin.Current, Behind: pin.Behind, Pull: k.pull, Held: k.held,
					Lag: lag(pin),
				})
			}
			dep.Uses[i].Places = append(dep.Uses[i].Places, fmt.Sprintf("%s:%d", pin.File, pin.Line))
		}
	}
}

func parse(text string) version.Version {
	v, _ := version.Parse(text)
	return v
}

// line names the releases that can be taken without a breaking change.
func line(v version.Version) string {
	if v.Major == 0 {
		return v.Short(2) + ".x"
	}
	return v.Short(1) + ".x"
}

func lag(pin updater.Pin) Lag {
	switch {
	case pin.Current == "" || pin.Latest == "":
		return LagUnknown
	case pin.Behind == 0:
		return LagNone
	case line(parse(pin.Current)) == line(parse(pin.Latest)):
		return LagMinor
	}
	return LagMajor
}

// held gives the pin's own reason, else that of the nearest release kept from it.
func held(all []updater.Held, pin updater.Pin) string {
	if pin.Reason != "" || pin.Behind == 0 {
		return pin.Reason
	}
	current := parse(pin.Current)
	var nearest *updater.Held
	for i, h := range all {
		if h.Name == pin.Name && current.Less(parse(h.Version)) && (nearest == nil || parse(h.Version).Less(parse(nearest.Version))) {
			nearest = &all[i]
		}
	}
	if nearest == nil {
		return ""
	}
	return nearest.Version + ": " + nearest.Reason
}

// rank orders the uses and counts them by band.
func (d *Dependency) rank() {
	versions := map[string]version.Version{}
	for _, use := range d.Uses {
		if _, ok := versions[use.Version]; !ok {
			versions[use.Version] = parse(use.Version)
		}
	}
	slices.SortStableFunc(d.Uses, func(a, b Use) int {
		return cmp.Or(versions[a.Version].Compare(versions[b.Version]), cmp.Compare(a.Repository, b.Repository))
	})
	counts, newest := map[Share]int{}, map[Share]int{}
	for i := range d.Uses {
		use := &d.Uses[i]
		switch {
		case use.Version == "":
			use.Band = "unknown"
		case use.Lag == LagNone:
			use.Band = use.Version
		default:
			use.Band = line(versions[use.Version])
		}
		share := Share{Band: use.Band, Lag: use.Lag}
		counts[share]++
		newest[share] = i
	}
	d.Adoption = slices.SortedFunc(maps.Keys(counts), func(a, b Share) int { return newest[b] - newest[a] })
	for i, share := range d.Adoption {
		d.Adoption[i].Uses = counts[share]
	}
}

// spot is where an update edits a dependency: a line of a file, a folder, or an environment.
type spot struct {
	name, file, dir, environment string
	line                         int
}

type pullIndex map[spot]Pull

func indexPulls(updates []updater.Update) pullIndex {
	index := pullIndex{}
	for _, u := range updates {
		if u.Action == updater.Closed || u.Action == updater.Merged {
			continue
		}
		for _, e := range u.Edits {
			pull := Pull{To: u.To, URL: u.URL, Draft: u.Draft}
			if e.Name != u.Name { // One of a group, whose target only its edit shows.
				pull.To = e.New
			}
			index[spot{name: e.Name, file: e.File, line: e.Line}] = pull
			index[spot{name: e.Name, dir: path.Dir(e.File)}] = pull
			index[spot{name: e.Name, environment: e.Environment}] = pull
		}
	}
	return index
}

// find looks beyond the pin's own line only for a pin that is updated through
// a lock file, which is beside it or in a root that calls its module.
func (x pullIndex) find(pin updater.Pin, environment string) Pull {
	pull, ok := x[spot{name: pin.Name, file: pin.File, line: pin.Line}]
	if ok || pin.State != plan.Updated {
		return pull
	}
	return cmp.Or(x[spot{name: pin.Name, dir: path.Dir(pin.File)}], x[spot{name: pin.Name, environment: environment}])
}
