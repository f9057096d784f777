package moddiff

import (
	"slices"

	"github.com/tfbump/tfbump/updater/scan"
)

// Severity says what a change means for a caller.
type Severity uint8

// The severities.
const (
	Breaks  Severity = iota // the caller must change
	Unknown                 // it must, unless inputs that cannot be seen already provide for it
	Affects                 // it may need to change, or its plan may
)

// Finding is a change that touches a caller at a place.
type Finding struct {
	Change
	Severity Severity
	File     string
	Line     int
}

// Hold holds changes against one call. What was wrong with the call before is not reported.
func Hold(changes []Change, call scan.Call) []Finding {
	var findings []Finding
	for _, c := range changes {
		uses, held := map[Kind][]scan.Use{KindVariable: call.Args, KindOutput: call.Outputs, KindAlias: call.Providers}[c.Kind]
		uses = slices.DeleteFunc(slices.Clone(uses), func(u scan.Use) bool { return u.Name != c.Name })
		atUses := func(s Severity) {
			for _, use := range uses {
				findings = append(findings, Finding{c, s, use.File, use.Line})
			}
		}
		unlessSet := func(s Severity) {
			if len(uses) == 0 {
				findings = append(findings, Finding{c, s, call.File, call.Line})
			}
		}
		required := c.Action == AddedRequired || c.Action == NowRequired
		switch {
		case !held:
		case c.Path != "":
			// Only the names of arguments are known, and not what is inside them.
			if c.Bump == Major || c.Action == DefaultChanged {
				atUses(Affects)
			}
		case required && call.Opaque:
			unlessSet(Unknown)
		case required:
			unlessSet(Breaks)
		case c.Action == DefaultChanged:
			unlessSet(Affects)
		case c.Action == Removed && c.Kind == KindVariable && call.Opaque && len(uses) == 0:
			unlessSet(Unknown)
		case c.Action == Removed || c.refuses:
			atUses(Breaks)
		case c.Bump == Major || c.Action == Deprecated:
			atUses(Affects)
		}
	}
	return findings
}
