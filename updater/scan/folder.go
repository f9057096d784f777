package scan

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfbump/tfbump/registryclient/source"
)

// A fileName is what a name in a module's folder says of the file.
type fileName struct {
	path                 string
	hides                string // the Terraform file that an OpenTofu file replaces
	tofu, test, override bool
}

func classify(name string) (fileName, bool) {
	if base := path.Base(name); base[0] == '.' || base[0] == '#' {
		return fileName{}, false
	}
	for _, kind := range []struct{ tf, tofu string }{
		{".tf", ".tofu"}, {".tf.json", ".tofu.json"}, {".tftest.hcl", ".tofutest.hcl"}, {".tftest.json", ".tofutest.json"},
	} {
		n := fileName{path: name, test: strings.Contains(kind.tf, "test")}
		stem, ok := strings.CutSuffix(name, kind.tf)
		if !ok {
			stem, n.tofu = strings.CutSuffix(name, kind.tofu)
			n.hides = stem + kind.tf
		}
		if ok || n.tofu {
			n.override = !n.test && (path.Base(stem) == "override" || strings.HasSuffix(stem, "_override"))
			return n, true
		}
	}
	return fileName{}, false
}

// names lists a folder's configuration files, or else its test files.
func (t *tree) names(dir string, tests bool) []fileName {
	entries, _ := t.list(dir) // A folder that cannot be listed holds no module.
	var names []fileName
	for _, entry := range entries {
		if n, ok := classify(path.Join(dir, entry.Name())); ok && n.test == tests && !entry.IsDir() {
			names = append(names, n)
		}
	}
	return names
}

// readBy keeps what a tool reads, in its order: overrides last.
func readBy(tool source.Tool, names []fileName) []fileName {
	hidden := map[string]bool{}
	for _, n := range names {
		if n.tofu && tool == source.OpenTofu {
			hidden[n.hides] = true
		}
	}
	var primary, overrides []fileName
	for _, n := range names {
		switch {
		case hidden[n.path] || n.tofu && tool != source.OpenTofu:
		case n.override:
			overrides = append(overrides, n)
		default:
			primary = append(primary, n)
		}
	}
	return append(primary, overrides...)
}

func hasTofu(names []fileName) bool {
	return slices.ContainsFunc(names, func(n fileName) bool { return n.tofu })
}

func paths(names []fileName) []string {
	all := make([]string, len(names))
	for i, n := range names {
		all[i] = n.path
	}
	return all
}

// File is one parsed file of a module.
type File struct {
	Path     string
	Override bool
	*hcl.File
}

// ParseFolder parses the files that a tool reads in a module's folder, within
// the limits and in the tool's order: overrides last. The error names the place
// of a file that does not parse, and matches fs.ErrNotExist if there is no module.
func ParseFolder(ctx context.Context, files fs.FS, dir string, tool source.Tool) ([]File, error) {
	t := newTree(ctx, files)
	defer t.stop(nil)
	var names []fileName
	if found, err := t.folder(dir); err == nil {
		names = readBy(tool, t.names(found, false))
	}
	t.prefetch(paths(names))
	defer takeCore()()
	read := inParallel(paths(names), t.parse)
	if err := t.err(); err != nil {
		return nil, err
	}
	if len(read) == 0 {
		return nil, fmt.Errorf("no module in %s: %w", dir, fs.ErrNotExist)
	}
	parsed := make([]File, len(read))
	for i, f := range read {
		if f.parsed == nil {
			return nil, Fault{f.faults[0]}
		}
		parsed[i] = File{f.path, names[i].override, f.parsed}
	}
	return parsed, nil
}
