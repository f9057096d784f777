// Package edit changes a version in a file and nothing else. New values are
// spliced in at the byte ranges that the scan recorded.
package edit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// Syntax is the language of a file.
type Syntax uint8

// The syntaxes.
const (
	Text Syntax = iota
	HCL
	JSON
)

// Shape is what stands at a site.
type Shape uint8

// The shapes.
const (
	Literal Shape = iota // text within a string, a comment or a plain file
	Query                // the same, as the value of a URL's parameter
	Number               // an unquoted number, which becomes a string
	Absent               // no version yet: the site is the empty range before a block's or object's "{"
)

// Site is where a value stands in a file, and how it is written there. It is
// comparable plain data.
type Site struct {
	File       string // slash-separated, from the top of the repository
	Line       int
	Start, End int // bytes
	Syntax     Syntax
	Shape      Shape
	// Prefix is the start of the value where that is written elsewhere, as the
	// "v" of "?ref=v${local.version}" is. It cannot change.
	Prefix string
}

// Change puts a new value at a site. Values are as Terraform sees them: quoting,
// URL escaping and, where a pin was absent, the attribute around it are added here.
type Change struct {
	Site     Site
	Old, New string
}

// A splice replaces bytes with before, value and after.
type splice struct {
	start, end           int
	before, value, after string
	change               Change // zero if the splice only moves white space
}

// Apply makes changes to one file's content. It fails if a site does not hold
// Old, or if the result does not parse and hold New.
func Apply(content []byte, changes []Change) ([]byte, error) {
	var splices []splice
	file := Site{}
	adder := adder{content: content}
	for _, change := range changes {
		if change.Site.Syntax != Text {
			file = change.Site
		}
		made, err := change.splices(content, &adder)
		if err != nil {
			return nil, change.Site.fault(err)
		}
		splices = append(splices, made...)
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	result := make([]byte, 0, len(content))
	var written []Change
	done := 0
	// Calls that share a pin may each ask for the same change.
	splices = slices.Compact(splices)
	for i, s := range splices {
		if s.start < done || i > 0 && s.start == splices[i-1].start && s.value != "" && splices[i-1].value != "" {
			return nil, s.change.Site.fault(errors.New("two changes want different values here"))
		}
		result = append(append(result, content[done:s.start]...), s.before...)
		if s.value != "" {
			s.change.Site.Start, s.change.Site.End = len(result), len(result)+len(s.value)
			written = append(written, s.change)
		}
		result = append(append(result, s.value...), s.after...)
		done = s.end
	}
	result = append(result, content[done:]...)

	if file.Syntax != Text {
		if _, diags := syntax.Parse(file.File, result, file.Syntax == JSON); diags.HasErrors() {
			return nil, file.fault(fmt.Errorf("the edited file would not parse: %w", diags))
		}
	}
	for _, change := range written {
		if got, ok := change.Site.Read(result); !ok || got != change.New {
			return nil, change.Site.fault(fmt.Errorf("the edited file would not hold %q", change.New))
		}
	}
	return result, nil
}

func (c Change) splices(content []byte, adder *adder) ([]splice, error) {
	if got, ok := c.Site.Read(content); !ok || got != c.Old {
		return nil, fmt.Errorf("the file no longer holds %q there; plan again", c.Old)
	}
	if c.New == c.Old {
		return nil, nil
	}
	value, err := c.Site.encode(c.New, string(content[c.Site.Start:c.Site.End]))
	if err != nil {
		return nil, err
	}
	s := splice{start: c.Site.Start, end: c.Site.End, value: value, change: c}
	switch c.Site.Shape {
	case Number:
		s.before, s.after, s.change.Site.Shape = `"`, `"`, Literal
	case Absent:
		s.change.Site.Shape = Literal
		return adder.add(s)
	}
	return []splice{s}, nil
}

func (s Site) fault(err error) error { return fmt.Errorf("%s:%d: %w", s.File, s.Line, err) }
