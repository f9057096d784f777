package changelog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/scan"
)

// snapshot is an upstream's files at one release or branch.
type snapshot struct {
	files fs.FS
	id    string // of the content; empty if it has none
	dir   string // the module's folder
	site  registryclient.Site
	ref   string // for links
}

func (s snapshot) url(file string) string {
	if s.ref == "" {
		return ""
	}
	return s.site.File(s.ref, file)
}

// list returns a folder's entries, or none if it is absent.
func (s snapshot) list(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(s.files, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// folders returns the module's folder and those above it, nearest first.
func (s snapshot) folders() []string {
	dirs := []string{s.dir}
	for dir := s.dir; dir != path.Dir(dir); dirs = append(dirs, dir) {
		dir = path.Dir(dir)
	}
	return dirs
}

var (
	logName   = regexp.MustCompile(`(?i)^(change[-_]?logs?|changes|history|releases?[-_]?(notes)?|news)([-_.][\w.-]*\d[\w.-]*?)?(\.md|\.markdown|\.txt)?$`)
	logFolder = regexp.MustCompile(`(?i)^(change[-_]?logs?|release[-_]?notes)$`)
	guideName = regexp.MustCompile(`(?i)(upgrad|migrat).*\.(md|markdown)$`)
	number    = regexp.MustCompile(`\d+(?:\.\d+){0,2}`)
)

// span is the releases that a file's name speaks of: 4.x in CHANGELOG-v4.md.
type span struct {
	version.Version
	parts int // 0 if the name has no number
}

func spanOf(name string) (s span) {
	if all := number.FindAllString(path.Base(name), -1); len(all) > 0 {
		s.Version, s.parts = version.Parse(all[len(all)-1])
	}
	return s
}

func (s span) covers(v version.Version) bool {
	return s.parts > 0 && v.Short(s.parts) == s.Short(s.parts)
}

// logs returns the changelog files of a folder, the main one first.
func (s snapshot) logs(dir string) ([]string, error) {
	entries, err := s.list(dir)
	var names []string
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.Type().IsRegular() && logName.MatchString(entry.Name()) {
			names = append(names, name)
		}
		if entry.IsDir() && logFolder.MatchString(entry.Name()) {
			inner, err := s.list(name)
			if err != nil {
				return nil, err
			}
			for _, file := range inner {
				if file.Type().IsRegular() && path.Ext(file.Name()) == ".md" && spanOf(file.Name()).parts > 0 {
					names = append(names, path.Join(name, file.Name()))
				}
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(spanOf(a).parts, spanOf(b).parts) })
	return names, err
}

// sections parses a file once in a run, however many ranges are taken from it.
func (f *Finder) sections(ctx context.Context, s snapshot, name string) ([]Section, error) {
	read := func() ([]Section, error) {
		file, err := s.files.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, maxFile))
		sections := Parse(content, s.url(name))
		if named := spanOf(name); len(sections) == 0 && named.parts == 3 {
			sections = append(sections, parseNote(named.Version, string(content), s.url(name)))
		}
		return sections, err
	}
	if s.id == "" {
		return read()
	}
	return f.files.Do(ctx, [3]string{s.id, name, s.url(name)}, read)
}

// guides finds the upgrade guides for the releases after from, up to to.
func (s snapshot) guides(from, to version.Version, provider bool) ([]Guide, error) {
	var dirs []string
	for _, dir := range s.folders() {
		dirs = append(dirs, dir, path.Join(dir, "docs"))
	}
	if provider {
		dirs = []string{".", "docs/guides", "website/docs/guides"}
	}
	if files, ok := s.files.(scan.Prefetcher); ok {
		if err := files.Prefetch(dirs); err != nil {
			return nil, err
		}
	}
	var guides []Guide
	for _, dir := range dirs {
		entries, err := s.list(dir)
		if err != nil && dir == "." {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.Type().IsRegular() || !guideName.MatchString(entry.Name()) {
				continue
			}
			named, name := spanOf(entry.Name()), path.Join(dir, entry.Name())
			general := named.parts == 0 && crosses(from, to) && guideLink.MatchString(entry.Name())
			if general || named.parts > 0 && from.Less(named.Version) && !to.Release().Less(named.Version) {
				guides = append(guides, Guide{name, s.url(name)})
			}
		}
	}
	slices.SortStableFunc(guides, func(a, b Guide) int { return spanOf(a.Name).Compare(spanOf(b.Name).Version) })
	return guides, nil
}

// crosses reports whether a step may break by its numbers.
func crosses(from, to version.Version) bool {
	return from.Major != to.Major || to.Major == 0 && from.Minor != to.Minor
}

// ofFamily keeps the sections that are about the module, in a file that may be about several.
func ofFamily(sections []Section, tagFamily, dir string, unprefixed bool) []Section {
	keep := func(match func(string) bool) []Section {
		return slices.DeleteFunc(slices.Clone(sections), func(s Section) bool { return !match(s.Family) })
	}
	last := func(name string) func(string) bool {
		return func(f string) bool { return name != "" && f != "" && (f == name || strings.HasSuffix(name, "-"+f)) }
	}
	if own := keep(last(cmp.Or(tagFamily, family(dir)))); len(own) > 0 {
		return own
	}
	if !unprefixed {
		return nil
	}
	// One prefix throughout is the project's name, which it may have dropped since.
	prefixed := keep(func(f string) bool { return f != "" })
	if !slices.ContainsFunc(prefixed, func(s Section) bool { return s.Family != prefixed[0].Family }) && (dir == "." || len(prefixed) == len(sections)) {
		return sections
	}
	return keep(func(f string) bool { return f == "" })
}
