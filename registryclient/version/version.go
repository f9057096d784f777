// Package version holds release numbers as plain, comparable values.
//
// It reads what Terraform reads: one to three numbers, then an optional
// pre-release and build metadata, with or without a leading "v".
package version

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// Version is a release number. The zero value stands for "unknown".
type Version struct {
	Major, Minor, Patch int
	Pre, Meta           string
}

// Nine digits keep arithmetic on a part from overflowing, and still hold a date.
const grammar = `(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?(?:-([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*))?(?:\+([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*))?$`

var plain = regexp.MustCompile(`^v?` + grammar)

// Parse reads a version and says how many of its three numbers were written;
// none means that the text is not a version.
func Parse(text string) (v Version, parts int) {
	m := plain.FindStringSubmatch(text)
	if m == nil {
		return Version{}, 0
	}
	for i, part := range []*int{&v.Major, &v.Minor, &v.Patch} {
		if m[i+1] != "" {
			*part, _ = strconv.Atoi(m[i+1]) // The grammar admits only what fits.
			parts++
		}
	}
	v.Pre, v.Meta = m[4], m[5]
	return v, parts
}

// Must is Parse for text that is known to be a version.
func Must(text string) Version {
	v, parts := Parse(text)
	if parts == 0 {
		panic("not a version: " + text)
	}
	return v
}

// IsZero reports whether the version is unknown.
func (v Version) IsZero() bool { return v == Version{} }

// Release drops the pre-release and metadata.
func (v Version) Release() Version { return Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch} }

// Short writes the first one to three numbers.
func (v Version) Short(parts int) string {
	text := strconv.Itoa(v.Major)
	for _, n := range []int{v.Minor, v.Patch}[:parts-1] {
		text += "." + strconv.Itoa(n)
	}
	return text
}

func (v Version) String() string {
	text := v.Short(3)
	if v.Pre != "" {
		text += "-" + v.Pre
	}
	if v.Meta != "" {
		text += "+" + v.Meta
	}
	return text
}

// Compare orders by precedence, in which metadata plays no part.
func (v Version) Compare(w Version) int {
	if c := cmp.Or(cmp.Compare(v.Major, w.Major), cmp.Compare(v.Minor, w.Minor), cmp.Compare(v.Patch, w.Patch)); c != 0 || v.Pre == w.Pre {
		return c
	}
	switch {
	case v.Pre == "":
		return 1
	case w.Pre == "":
		return -1
	}
	return cmp.Or(semver.Compare("v0.0.0-"+v.Pre, "v0.0.0-"+w.Pre), strings.Compare(v.Pre, w.Pre))
}

// Less reports whether v precedes w.
func (v Version) Less(w Version) bool { return v.Compare(w) < 0 }
