package moddiff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/version"
)

// Bump is the least step in version number that a change calls for.
type Bump string

// The bumps. Their order as text is from most to least.
const (
	Major Bump = "major"
	Minor Bump = "minor"
	Patch Bump = "patch"
)

// Kind is the kind of thing that changed.
type Kind string

// The kinds.
const (
	KindVariable Kind = "variable"
	KindOutput   Kind = "output"
	KindResource Kind = "resource"
	KindModule   Kind = "module"
	KindProvider Kind = "provider"
	KindAlias    Kind = "provider alias"
	KindCore     Kind = "core"
)

// Action is what happened to it, in words for a reader.
type Action string

// The actions.
const (
	Added          Action = "added"
	AddedRequired  Action = "added, and required"
	Removed        Action = "removed"
	NowRequired    Action = "now required"
	NowOptional    Action = "now optional"
	NowSensitive   Action = "now sensitive"
	Deprecated     Action = "deprecated"
	TypeChanged    Action = "type changed"
	DefaultChanged Action = "default changed"
	Destroyed      Action = "removed with no moved or removed block"
	Rekeyed        Action = "keys changed with no moved block"
	SourceChanged  Action = "source changed"
	Raised         Action = "minimum raised"
)

// Change is one difference. Its JSON form is part of the command line's interface.
type Change struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Path   string `json:"path,omitempty"` // of an attribute within a variable: "[*].port"
	Action Action `json:"change"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"` // also a deprecation's message
	Bump   Bump   `json:"bump"`

	refuses bool // the new type takes no value of the old one, but null
}

// BumpFor returns the greatest bump that the changes call for.
func BumpFor(changes []Change) Bump {
	bump := Patch
	for _, c := range changes {
		bump = min(bump, c.Bump)
	}
	return bump
}

// BreaksSemver reports whether the changes break callers although the versions promise that they do not.
func BreaksSemver(changes []Change, from, to version.Version) bool {
	return BumpFor(changes) == Major && !from.IsZero() && from.Less(to) && from.Pre == "" &&
		from.Major == to.Major && (to.Major > 0 || from.Minor == to.Minor)
}

// Compare returns the changes, the breaking ones first and additions last.
func Compare(before, after *Interface) []Change {
	changes := []Change{}
	of := func(kind Kind, name string) func(Change) {
		return func(c Change) {
			c.Kind, c.Name = kind, name
			changes = append(changes, c)
		}
	}
	for _, name := range keys(before.Variables, after.Variables) {
		compareVariables(before, after, name, of(KindVariable, name))
	}
	for _, name := range keys(before.Outputs, after.Outputs) {
		compareOutputs(before, after, name, of(KindOutput, name))
	}
	for _, name := range keys(after.Aliases, nil) {
		if !before.Aliases[name] {
			of(KindAlias, name)(Change{Action: AddedRequired, Bump: Major})
		}
	}
	compareObjects(before, after, of)
	for _, name := range keys(after.Providers, nil) {
		if least, had := before.Providers[name]; had {
			compareFloors(least, after.Providers[name], of(KindProvider, name))
		} else {
			of(KindProvider, name)(Change{Action: Added, To: spell(after.Providers[name]), Bump: Minor})
		}
	}
	compareFloors(before.Core, after.Core, of(KindCore, "required_version"))

	last := map[Action]int{Added: 1}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.Bump, b.Bump), last[a.Action]-last[b.Action]) })
	return changes
}

func compareVariables(before, after *Interface, name string, report func(Change)) {
	was, had := before.Variables[name]
	now, has := after.Variables[name]
	shown := func(v Variable) string {
		if (was.Sensitive || now.Sensitive) && v.Default != "null" {
			return "(sensitive)"
		}
		return v.Default
	}
	switch {
	case !has:
		report(Change{Action: Removed, Bump: Major})
	case !had && now.Required:
		report(Change{Action: AddedRequired, Bump: Major})
	case !had:
		report(Change{Action: Added, To: shown(now), Bump: Minor})
	case now.Required && !was.Required:
		report(Change{Action: NowRequired, From: shown(was), Bump: Major})
	case was.Required && !now.Required:
		report(Change{Action: NowOptional, To: shown(now), Bump: Minor})
	case was.Default != now.Default:
		report(Change{Action: DefaultChanged, From: shown(was), To: shown(now), Bump: Minor})
	}
	if had && has {
		compareShapes("", was.Shape, now.Shape, report)
		if was.Deprecated == "" && now.Deprecated != "" {
			report(Change{Action: Deprecated, To: now.Deprecated, Bump: Minor})
		}
	}
}

func compareOutputs(before, after *Interface, name string, report func(Change)) {
	was, had := before.Outputs[name]
	now, has := after.Outputs[name]
	switch {
	case !has:
		report(Change{Action: Removed, Bump: Major})
		return
	case !had:
		report(Change{Action: Added, Bump: Minor})
		return
	}
	if now.Sensitive && !was.Sensitive {
		report(Change{Action: NowSensitive, Bump: Major}) // A root that passes it on no longer plans.
	}
	if was.Type != now.Type && was.Type != "any" && now.Type != "any" {
		report(Change{Action: TypeChanged, From: was.Type, To: now.Type, Bump: Major})
	}
	if was.Deprecated == "" && now.Deprecated != "" {
		report(Change{Action: Deprecated, To: now.Deprecated, Bump: Minor})
	}
}

// compareFloors takes only a new major for a break, since modules follow their
// providers' minors all the time.
func compareFloors(before, after version.Version, report func(Change)) {
	if before.Less(after) {
		c := Change{Action: Raised, From: spell(before), To: spell(after), Bump: Minor}
		if before.Major < after.Major && !before.IsZero() {
			c.Bump = Major
		}
		report(c)
	}
}

func spell(v version.Version) string {
	if v.IsZero() {
		return ""
	}
	return v.String()
}

func compareObjects(before, after *Interface, of func(Kind, string) func(Change)) {
	gone := "" // the last module reported, which speaks for all that is in it
	for _, name := range keys(before.Objects, nil) {
		was, steps := before.Objects[name], strings.Split(name, ".")
		report, module := of(KindResource, name), steps[max(len(steps)-2, 0)] == "module"
		if module {
			report = of(KindModule, name)
		}
		// A local module that is dissolved loses nothing by itself: its contents tell.
		dissolved := module && was.Source == ""
		to, moved, known := after.follow(name)
		switch now, has := after.Objects[to]; {
		case !known || gone != "" && strings.HasPrefix(name, gone+"."):
		case !has && dissolved && !after.losesAll(before, name):
		case !has:
			gone = name
			report(Change{Action: Destroyed, Bump: Major})
		case !moved && was.Repeat != now.Repeat && (was.Repeat == "for_each" || now.Repeat == "for_each"):
			report(Change{Action: Rekeyed, From: was.Repeat, To: now.Repeat, Bump: Major})
		case was.Source != now.Source || was.Version != now.Version:
			report(Change{Action: SourceChanged, From: was.origin(), To: now.origin(), Bump: Minor})
		}
	}
}

func (o Object) origin() string {
	return strings.TrimSpace(cmp.Or(o.Source, "local") + " " + o.Version)
}

// losesAll reports whether a local module had resources, and none of them is accounted for.
func (i *Interface) losesAll(before *Interface, module string) (lost bool) {
	for name := range before.Objects {
		if strings.HasPrefix(name, module+".") {
			to, _, known := i.follow(name)
			if _, has := i.Objects[to]; has || !known {
				return false
			}
			lost = true
		}
	}
	return lost
}

// follow takes an old address through the moved blocks. It is not known if a
// removed block covers it, or it ends in a module that we cannot see into.
func (i *Interface) follow(name string) (to string, moved, known bool) {
	for range len(i.Moved) + 1 {
		next := name
		// The object's own block counts before its module's.
		for end := len(name); end > 0 && next == name; end = strings.LastIndexByte(name[:end], '.') {
			holder := name[:end]
			if i.Dropped[holder] || end < len(name) && i.Objects[holder].Source != "" {
				return name, moved, false
			}
			if target, ok := i.Moved[holder]; ok {
				next, moved = target+name[end:], moved || end == len(name)
			}
			if _, exists := i.Objects[name]; exists {
				return name, moved, true
			}
		}
		if next == name {
			break
		}
		name = next
	}
	return name, moved, true
}
