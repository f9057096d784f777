package scan_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfbump/tfbump/updater/scan"
)

var update = flag.Bool("update", false, "rewrite the want sections in testdata")

// A fixture is a tree, with the options in its comment and its scan in the last
// section. "NAME -> TARGET" is a link.
type fixture struct {
	path    string
	archive *txtar.Archive
	files   fstest.MapFS
	opts    scan.Options
}

func fixtures(t testing.TB) []fixture {
	names, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(names) == 0 {
		t.Fatal("no fixtures:", err)
	}
	var all []fixture
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		f := fixture{path: name, archive: archive, files: filesOf(archive.Files[:len(archive.Files)-1])}
		for line := range strings.Lines(string(archive.Comment)) {
			switch key, value, _ := strings.Cut(line, ":"); key {
			case "include":
				f.opts.Include = strings.Fields(value)
			case "exclude":
				f.opts.Exclude = strings.Fields(value)
			}
		}
		all = append(all, f)
	}
	return all
}

func filesOf(sections []txtar.File) fstest.MapFS {
	files := fstest.MapFS{}
	for _, section := range sections {
		if name, target, ok := strings.Cut(section.Name, " -> "); ok {
			files[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			files[name] = &fstest.MapFile{Data: section.Data}
		}
	}
	return files
}

func tree(text string) fstest.MapFS { return filesOf(txtar.Parse([]byte(text)).Files) }

func mustScan(t testing.TB, files fs.FS, opts scan.Options) *scan.Result {
	t.Helper()
	result, err := scan.Tree(t.Context(), files, opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// render shows all of a result but its offsets and digests.
func render(r *scan.Result) string {
	var out strings.Builder
	show := func(when bool, format string, args ...any) {
		if when {
			fmt.Fprintf(&out, format, args...)
		}
	}
	limit := func(c scan.Constraint) {
		show(c.Text != "", " %q", c.Text)
		show(c.Pin != scan.NoPin, " #%d", c.Pin)
		show(c.Ignored, " ignored")
	}
	for _, root := range r.Roots {
		show(true, "root %s %s %v", root.Dir, root.Tool, root.Modules)
		show(root.Unit, " unit")
		show(root.Runs != nil, " runs %v", root.Runs)
		if root.Lock != nil {
			show(true, " lock %s", root.Lock.Path)
		}
		at, _, _ := strings.Cut(root.Broken, ": ")
		show(at != "", " broken by %s", at)
		out.WriteString("\n")
	}
	for i, m := range r.Modules {
		show(true, "module %d %s", i, m.Dir)
		show(m.Shared, " shared")
		show(m.Types != nil, " %v", m.Types)
		for _, call := range m.Calls {
			show(true, "\n  call %s %s:%d %s", call.Label, call.File, call.Line, call.Addr)
			limit(call.Version)
			for _, arg := range call.Args {
				show(true, " %s=:%d", arg.Name, arg.Line)
			}
			for _, output := range call.Outputs {
				show(true, " .%s:%d", output.Name, output.Line)
			}
			show(call.Opaque, " opaque")
		}
		for _, required := range m.Providers {
			show(true, "\n  provider %s", required.Addr)
			for _, c := range required.Constraints {
				limit(c)
			}
		}
		for _, c := range m.Core {
			out.WriteString("\n  core")
			limit(c)
		}
		out.WriteString("\n")
	}
	for i, pin := range r.Pins {
		show(true, "#%d %s:%d %s (%s) %s %q", i+1, pin.Site.File, pin.Site.Line, pin.Label, pin.Addr, []string{"range", "exact", "tag", "commit"}[pin.Form], pin.Value)
		show(pin.Comment != "", " comment %s", pin.Comment)
		show(pin.Hold != "", " held: %s", pin.Hold)
		out.WriteString("\n")
	}
	for _, note := range r.Skipped {
		show(true, "skipped %s\n", note)
	}
	for _, note := range r.Errors {
		show(true, "error %s\n", note)
	}
	show(r.Secrets, "secrets\n")
	return out.String()
}

func TestTree(t *testing.T) {
	for _, f := range fixtures(t) {
		t.Run(filepath.Base(f.path), func(t *testing.T) {
			got, want := render(mustScan(t, f.files, f.opts)), &f.archive.Files[len(f.archive.Files)-1]
			if *update {
				want.Data = []byte(got)
				if err := os.WriteFile(f.path, txtar.Format(f.archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(want.Data), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
