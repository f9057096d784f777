package version

import "strings"

// Tag is a git or OCI tag that names a version.
type Tag struct {
	// Family is what precedes the version and its "v": "net-" in net-v1.2.0.
	// Only tags of one family are releases of the same thing.
	Family  string
	Version Version
	Parts   int // numbers written: 1 in v2
}

// ParseTag finds the version that ends a tag's name. A bare number counts only
// after a "v", since names such as "build-17" and "2024" are not versions.
func ParseTag(name string) (Tag, bool) {
	var best Tag
	for i := range len(name) {
		if i > 0 && !strings.ContainsRune("-_/@", rune(name[i-1])) {
			continue
		}
		rest := name[i:]
		v, parts := Parse(rest)
		// The fullest reading wins, so that "k8s-1-v2.0.0" is not 1 with a pre-release.
		if parts > best.Parts && (parts > 1 || rest[0] == 'v') {
			best = Tag{Family: name[:i], Version: v, Parts: parts}
		}
	}
	return best, best.Parts > 0
}
