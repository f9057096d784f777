package constraint

import (
	"cmp"
	"slices"
	"strings"
)

// Canonical joins provider constraints in the one spelling that init accepts in
// a lock file: padded, sorted and without repeats, but not simplified.
func Canonical(sets ...*Set) string {
	var terms []term
	for _, s := range sets {
		terms = append(terms, s.terms...)
	}
	slices.SortFunc(terms, func(a, b term) int {
		return cmp.Or(a.version.Compare(b.version), cmp.Compare(a.version.Meta, b.version.Meta), cmp.Compare(a.rank(), b.rank()))
	})
	texts := make([]string, len(terms))
	for i, t := range terms {
		texts[i] = t.canonical()
	}
	return strings.Join(slices.Compact(texts), ", ")
}

func (t term) short() bool { return t.op == "~>" && t.parts < 3 }

func (t term) rank() int {
	op := t.op
	if t.short() {
		op = "short"
	}
	return slices.Index([]string{">", ">=", "=", "~>", "short", "<=", "<", "!="}, op)
}

func (t term) canonical() string {
	text := t.version.String()
	if t.short() {
		text = t.version.Short(2) + strings.TrimPrefix(text, t.version.Short(3))
	}
	if t.op == "=" {
		return text
	}
	return t.op + " " + text
}
