package scan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Package reads what the module in dir requires. It reads only the folders that
// the module reaches.
func Package(ctx context.Context, files fs.FS, dir string, tool source.Tool) (*Needs, error) {
	s := &scanner{tree: newTree(ctx, files), selection: selection{Options: Options{Tool: tool}}, folders: map[string]*folder{}}
	defer s.stop(nil)
	needs := s.needs(dir)
	if err := s.err(); err != nil {
		return nil, err
	}
	return needs, nil
}

func (s *scanner) needs(dir string) *Needs {
	dir, err := s.folder(dir)
	if err != nil {
		return &Needs{Missing: true}
	}
	// Terragrunt may fetch a folder that has only its own files, and generate the rest.
	entries, _ := s.list(dir)
	if len(readBy(s.Tool, s.names(dir, false))) == 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return isTerragrunt(e.Name()) }) {
		return &Needs{Missing: true}
	}
	if s.load([]string{dir}); s.err() != nil {
		return nil
	}
	s.refuseOverridden(nil, nil)
	reached, faults := s.reach(s.Tool, s.folders[dir].module.of(s.Tool))
	needs, providers := &Needs{}, requirements{}
	for _, d := range reached {
		m := d.module(s.Tool, func(PinID) PinID { return NoPin })
		needs.Calls, needs.Core, needs.Types = append(needs.Calls, m.Calls...), append(needs.Core, m.Core...), append(needs.Types, m.Types...)
		for _, required := range m.Providers {
			providers.add(required)
		}
		faults = append(faults, d.errors...)
	}
	slices.Sort(needs.Types)
	needs.Providers, needs.Types, needs.Digest = providers.sorted(), slices.Compact(needs.Types), s.digest(dir, reached)
	if len(faults) > 0 {
		needs.Broken = faults[0].String()
	}
	return needs
}

var changelog = regexp.MustCompile(`(?i)^(change(log|s)|history|release[-_]?notes)([-_.]v?\d.*)?(\.(md|markdown|rst|txt|adoc))?$`)

// digest hashes the files in and below some folders, and what their links name.
func (s *scanner) digest(top string, reached []*draft) string {
	seen := map[string]bool{} // true for a file
	var visit func(name string)
	visit = func(name string) {
		target, mode, err := s.resolve(name)
		if _, done := seen[target]; done || err != nil {
			return
		}
		if seen[target] = mode.IsRegular(); mode.IsDir() {
			entries, _ := s.list(target)
			for _, entry := range entries {
				if entry.IsDir() && entry.Name() != ".git" || !entry.IsDir() && !changelog.MatchString(entry.Name()) {
					visit(path.Join(target, entry.Name()))
				}
			}
		}
	}
	for _, d := range reached {
		visit(d.Dir)
	}
	hash := sha256.New()
	// An archive's top folder is often named for its release.
	outer, _, _ := strings.Cut(top, "/")
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		if !seen[name] {
			continue
		}
		id, err := s.objectID(name)
		if err != nil {
			s.stop(err)
			break
		}
		fmt.Fprintf(hash, "%s %q\n", id, strings.TrimPrefix(name, outer+"/"))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (t *tree) objectID(name string) (string, error) {
	if identifier, ok := t.fsys.(Identifier); ok {
		return identifier.ObjectID(name)
	}
	if err := t.err(); err != nil {
		return "", err
	}
	f, err := t.fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}
