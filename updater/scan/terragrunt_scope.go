package scan

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"
)

// top stands for the tree's own path in what Terragrunt's functions return.
const top = "/<top>"

// A gruntScope is a config as one unit reads it.
type gruntScope struct {
	*grunt
	config *config
	name   string // the config's path, with its links
	own    string // its folder
	dir    string // what get_terragrunt_dir gives: the folder of the file that includes it, or its own
	unit   string
	depth  int // of functions that wait for an include
}

func (s *gruntScope) bind(e entry) entry {
	e.scope = s
	return e
}

func (s *gruntScope) label() string {
	if s.unit == "." {
		return "terraform"
	}
	return path.Base(s.unit)
}

// path turns a path of Terragrunt's into one from the top of the tree.
func (*gruntScope) path(from, name string) string {
	if rest, ok := strings.CutPrefix(name, top); ok {
		return path.Clean(strings.TrimLeft(rest, "/"))
	}
	if path.IsAbs(name) {
		return path.Join("..", name)
	}
	return path.Join(from, name)
}

// open gives the scope of another file.
func (s *gruntScope) open(name string) (*gruntScope, bool) {
	name = s.path(s.dir, name)
	if _, mode, err := s.resolve(name); err != nil || !mode.IsRegular() {
		return nil, false
	}
	return &gruntScope{grunt: s.grunt, config: s.grunt.config(name), name: name, own: path.Dir(name), dir: path.Dir(name), unit: s.unit, depth: s.depth}, true
}

func (s *gruntScope) include(target entry) (*gruntScope, bool) {
	// An include's path may not depend on an include.
	if s.depth > 0 {
		return nil, false
	}
	inner := *s
	inner.depth++
	value, ok := inner.bind(target).constant()
	if !ok {
		return nil, false
	}
	parent, ok := s.open(value.String())
	if ok {
		parent.dir = s.dir
	}
	return parent, ok
}

func (s *gruntScope) lookup(steps []string) (definition, []string, bool) {
	if len(steps) < 2 {
		return definition{}, nil, false
	}
	other, rest, ok := s, steps[2:], false
	switch steps[0] {
	case "local":
		local, ok := s.config.locals.find(steps[1])
		return definition{s.bind(local).term, s.config.path, steps[:2]}, rest, ok
	case "read_terragrunt_config()":
		other, ok = s.open(steps[1])
	case "include":
		for _, include := range s.config.includes {
			if include.name == "" {
				rest = steps[1:]
			}
			if include.name == "" || include.name == steps[1] {
				other, ok = s.include(include)
				break
			}
		}
	}
	if !ok || len(rest) < 2 || rest[0] != "locals" {
		return definition{}, nil, false
	}
	return other.lookup(append([]string{"local"}, rest[1:]...))
}

func (s *gruntScope) call(name string, args []string) (string, bool) {
	absolute := func(dir string) (string, bool) { return path.Join(top, dir), true }
	relative := func(from, to string) (string, bool) {
		rel, err := filepath.Rel(from, to)
		return filepath.ToSlash(rel), err == nil
	}
	first, second := argument(args, 0), argument(args, 1)
	switch name {
	case "dirname":
		return path.Dir(first), true
	case "basename":
		return path.Base(first), first != top
	case "get_repo_root":
		return absolute(".")
	case "get_terragrunt_dir":
		return absolute(s.dir)
	case "get_original_terragrunt_dir":
		return absolute(s.unit)
	case "get_path_to_repo_root":
		return relative(s.dir, ".")
	case "get_path_from_repo_root":
		return s.dir, true
	case "find_in_parent_folders":
		for dir := s.dir; dir != "."; {
			dir = path.Dir(dir)
			if found := path.Join(dir, cmp.Or(first, unitFile)); s.exists(found) {
				return absolute(found)
			}
		}
		s.above.Store(true)
		return second, len(args) > 1
	case "get_parent_terragrunt_dir":
		parent, ok := s.parent(first)
		return path.Join(top, parent), ok
	case "path_relative_to_include":
		if parent, ok := s.parent(first); ok {
			return relative(parent, s.dir)
		}
	case "path_relative_from_include":
		if parent, ok := s.parent(first); ok {
			return relative(s.dir, parent)
		}
	}
	return "", false
}

func argument(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func (t *tree) exists(name string) bool {
	_, _, err := t.resolve(name)
	return err == nil
}

// parent gives the folder of the included file that a function means.
func (s *gruntScope) parent(label string) (string, bool) {
	for _, include := range s.config.includes {
		if include.name == label || len(s.config.includes) == 1 {
			if parent, ok := s.include(include); ok {
				return parent.own, true
			}
		}
	}
	return s.own, len(s.config.includes) == 0
}
