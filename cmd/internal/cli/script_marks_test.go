package cli

// A script's files may mark what is to change, as in version = "«1.2.0→1.3.0»".
// Variables are expanded within a mark.
//
//	before DIR   give each file in DIR the old side of its marks
//	after DIR    expect those files and no others, byte for byte, with the new side

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"
)

var mark = regexp.MustCompile(`«([^→]*)→([^»]*)»`)

// oneSide keeps the first or the second side of each mark.
func oneSide(ts *testscript.TestScript, text string, which int) []byte {
	return []byte(mark.ReplaceAllStringFunc(text, func(both string) string {
		return os.Expand(mark.FindStringSubmatch(both)[which], ts.Getenv)
	}))
}

func (w *world) before(ts *testscript.TestScript, args []string) {
	w.marked = files(ts, args)
	for name, text := range w.marked {
		ts.Check(os.WriteFile(ts.MkAbs(filepath.Join(args[0], name)), oneSide(ts, text, 1), 0o644))
	}
}

func (w *world) after(ts *testscript.TestScript, args []string) {
	got := files(ts, args)
	if names := slices.Sorted(maps.Keys(got)); !slices.Equal(names, slices.Sorted(maps.Keys(w.marked))) {
		ts.Fatalf("the files are now %v", names)
	}
	for name, text := range w.marked {
		if d := diff.Diff("want/"+name, oneSide(ts, text, 2), "got/"+name, []byte(got[name])); d != nil {
			ts.Fatalf("%s", d)
		}
	}
}
