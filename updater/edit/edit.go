// Package edit changes a version in a file and nothing else. New values are
// spliced in at the byte ranges that the scan recorded.
package edit

// Site is where a value stands in a file, and how it is written there. It is
// comparable plain data.
type Site struct {
	File       string // slash-separated, from the top of the repository
	Line       int
	Start, End int // bytes
}

// Change puts a new value at a site. Values are as Terraform sees them: quoting,
// URL escaping and, where a pin was absent, the attribute around it are added here.
type Change struct {
	Site     Site
	Old, New string
}

// Apply makes changes to one file's content. It fails if a site does not hold
// Old, or if the result does not parse and hold New.
func Apply(content []byte, changes []Change) ([]byte, error) { panic("todo") }
