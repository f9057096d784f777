package plan

import (
	"slices"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
)

// demand is one constraint on a provider or core, and where it comes from.
type demand struct {
	set *constraint.Set
	pin *pin     // if it is written in this repository and can be edited
	who string   // otherwise, the module or folder that has it
	by  *slot    // whose move would change it, if any
	in  *install // that brought it, if any
	// lapses marks a required_version that OpenTofu ignores from 1.12 on.
	lapses bool
}

// want is a provider with all the demands on it.
type want struct {
	addr    source.Addr
	demands []demand
}

func (d *demand) origin() string {
	if d.pin != nil {
		return d.pin.place()
	}
	return d.who
}

// refuser returns the first demand that v does not meet, or nil.
func refuser(demands []demand, v version.Version) *demand {
	// Terraform joins a provider's constraints, so one that names a pre-release admits it for all.
	named := v.Pre != "" && names(demands, v)
	for i := range demands {
		d := &demands[i]
		lapsed := d.lapses && !v.Release().Less(lapseVersion())
		if met := d.set.Admits(v) || named && len(demands) > 1 && d.set.Contains(v); !met && !lapsed {
			return d
		}
	}
	return nil
}

func names(demands []demand, v version.Version) bool {
	for _, d := range demands {
		if exact, ok := d.set.Exact(); ok && exact.Compare(v) == 0 {
			return true
		}
	}
	return false
}

func floor(demands []demand) (floor version.Version) {
	for _, d := range demands {
		if f := d.set.Floor(); floor.Less(f) {
			floor = f
		}
	}
	return floor
}

// satisfiable reports whether some number meets all demands, released or not.
func satisfiable(demands []demand) bool {
	// The least such number is a floor, or just past the "!=" and ">" terms at one.
	const tries = 32
	starts := []version.Version{floor(demands), lapseVersion()}
	for _, d := range demands {
		if d.lapses {
			starts = append(starts, floor(slices.DeleteFunc(slices.Clone(demands), func(d demand) bool { return d.lapses })))
			break
		}
	}
	for _, v := range starts {
		for range tries {
			if refuser(demands, v) == nil {
				return true
			}
			if v.Pre == "" {
				v.Patch++
			}
			v = v.Release()
		}
	}
	return false
}

func lapseVersion() version.Version { return version.Version{Major: 1, Minor: 12} }

// narrows reports whether after may rule out a version that before allowed.
func narrows(before, after []demand) bool {
	for _, a := range after {
		ceiling, bounded := a.set.Ceiling()
		covered := !bounded
		for _, b := range before {
			old, ok := b.set.Ceiling()
			covered = covered || ok && !ceiling.Less(old)
		}
		known := slices.ContainsFunc(before, func(b demand) bool { return b.set == a.set })
		if !covered || !known && a.set.HasGaps() {
			return true
		}
	}
	return floor(before).Less(floor(after))
}
