package constraint

import (
	"cmp"
	"strconv"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
)

// Line is a run of releases that one pull request may cross: a major version,
// except that Terraform's 1.x is cut in two where its licence changed.
type Line struct {
	major int
	mpl   bool // Terraform 1.0 to 1.5
}

func licenceChange() version.Version { return version.Version{Major: 1, Minor: 6} }

// LineOf returns the line of a dependency's release.
func LineOf(dep source.Dep, v version.Version) Line {
	terraform := dep == source.Terraform.Addr().Dep()
	return Line{major: v.Major, mpl: terraform && v.Major == 1 && v.Release().Less(licenceChange())}
}

// Compare orders lines, oldest first.
func (l Line) Compare(m Line) int {
	switch {
	case l.major != m.major || l.mpl == m.mpl:
		return cmp.Compare(l.major, m.major)
	case l.mpl:
		return -1
	}
	return 1
}

// String is part of branch names and markers, so it must never change.
func (l Line) String() string {
	if l.mpl {
		return "1.5.x"
	}
	return strconv.Itoa(l.major) + ".x"
}

// narrow reports whether "~> x.y" would reach too far in this line: over
// breaking 0.x minors, or over the licence change.
func (l Line) narrow() bool { return l.major == 0 || l.mpl }

// StopsAtLicence reports whether a required_version has a written ceiling at
// Terraform's licence change, such as "<= 1.5.7" or "< 1.6".
func (s *Set) StopsAtLicence() bool {
	lastMPL := version.Version{Major: 1, Minor: 5, Patch: 7}
	for _, t := range s.terms {
		if c, _ := t.ceiling(s.kind); t.op[0] == '<' && lastMPL.Less(c) && !licenceChange().Less(c) {
			return true
		}
	}
	return false
}
