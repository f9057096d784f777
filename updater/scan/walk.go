package scan

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tfbump/tfbump/updater/lock"
)

// skippedByDefault reports whether a folder holds downloaded, generated or vendored code.
func skippedByDefault(name string) bool {
	switch name {
	case ".terraform", ".terragrunt-cache", ".terragrunt-stack", ".terraspace-cache", ".external_modules", "cdktf.out",
		"vendor", "vendored", "third_party", "third-party", "node_modules", ".venv":
		return true
	}
	return false
}

// A selection says which files are ours to change.
type selection struct {
	Options
	// entered has the folders that were walked: true for all their files, false
	// for those that Include names.
	entered map[string]bool
}

// matches also takes a folder's name for all that is in it.
func matches(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
	})
}

func (s *selection) selects(name string) bool {
	all, entered := s.entered[path.Dir(name)]
	return entered && !matches(s.Exclude, name) && (all || matches(s.Include, name))
}

// namesFolder reports whether an Include spells out a folder's name. A glob such
// as **/Dockerfile is not meant to reach into node_modules.
func (s *selection) namesFolder(name string) bool {
	return slices.ContainsFunc(s.Include, func(glob string) bool { return strings.Contains("/"+glob+"/", "/"+name+"/") })
}

// An inventory is the selected files, by what they are.
type inventory struct {
	modules      []string // folders
	versionFiles []string
	variables    []string // .tfvars
	hcl          []string // if the tree is Terragrunt's
	tracked      []string // text that may have tfbump:track
	wanted       []string // all that will be read
	errors       []Note
}

func (s *scanner) walk() (*inventory, error) {
	top, err := s.list(".")
	if err != nil {
		return nil, fmt.Errorf("cannot read the folder: %w", err)
	}
	s.entered = map[string]bool{}
	found := &inventory{}
	s.walkFolder(".", true, findEntry(top, ".git") != nil, found)
	if !slices.ContainsFunc(found.hcl, isTerragrunt) {
		found.tracked = append(found.tracked, slices.DeleteFunc(found.hcl, func(name string) bool { return !matches(s.Include, name) })...)
		found.hcl = nil
	}
	for _, name := range found.variables {
		if !strings.HasSuffix(name, ".json") { // JSON has no comments.
			found.tracked = append(found.tracked, name)
		}
	}
	found.wanted = slices.Concat(found.wanted, found.versionFiles, found.hcl, found.tracked)
	return found, s.err()
}

func (s *scanner) walkFolder(dir string, all, inRepository bool, found *inventory) {
	entries, err := s.list(dir)
	if err != nil {
		found.errors = append(found.errors, Note{dir, 1, fmt.Sprintf("cannot be read: %v; exclude the folder", err)})
		return
	}
	// A submodule or work tree is another repository's.
	if inRepository && dir != "." && findEntry(entries, ".git") != nil {
		return
	}
	s.entered[dir] = all
	isModule := false
	for _, entry := range entries {
		base, name := entry.Name(), path.Join(dir, entry.Name())
		if entry.IsDir() {
			if skip := skippedByDefault(base); base != ".git" && !matches(s.Exclude, name) && (!skip || s.namesFolder(base)) {
				s.walkFolder(name, all && !skip, inRepository, found)
			}
			continue
		}
		if entry.Type()&^fs.ModeSymlink != 0 || !s.selects(name) {
			continue
		}
		config, isConfig := classify(name)
		switch {
		case isConfig || base == lock.Name:
			isModule = isModule || isConfig && !config.test
			found.wanted = append(found.wanted, name)
		case versionFileOf(name).read != nil:
			found.versionFiles = append(found.versionFiles, name)
		case strings.HasSuffix(base, ".tfvars") || strings.HasSuffix(base, ".tfvars.json"):
			found.variables = append(found.variables, name)
		case strings.HasSuffix(base, ".hcl") || isTerragrunt(name):
			found.hcl = append(found.hcl, name)
		case matches(s.Include, name):
			found.tracked = append(found.tracked, name)
		}
	}
	if isModule {
		found.modules = append(found.modules, dir)
	}
}
