package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tfbump/tfbump/registryclient/source"
)

// The matcher tries every combination of {a,b} choices, so they are limited.
const (
	maxPatternLength  = 256
	maxPatternChoices = 64
)

// patterns match what any of them matches, less what one after a "!" does.
// Exclusions alone match everything else.
type patterns []pattern

type pattern struct {
	glob    string
	exclude bool
}

// match takes the spellings of one thing; empty ones match nothing.
func (ps patterns) match(fold func(string) string, texts ...string) bool {
	included, restricted := false, len(ps) == 0
	for _, p := range ps {
		restricted = restricted || !p.exclude
		for _, text := range texts {
			if text != "" && doublestar.MatchUnvalidated(p.glob, fold(text)) {
				if p.exclude {
					return false
				}
				included = true
			}
		}
	}
	return included || !restricted && strings.Join(texts, "") != ""
}

func verbatim(text string) string { return text }

// Forges ignore case in repository names.
func foldRepository(name string) string { return strings.ToLower(name) }

// repositoryGlob makes a group stand for its subgroups, as in the repositories key.
func repositoryGlob(glob string) string { return pathGlob(foldRepository(glob)) }

// foldName lets "*" cross the slashes of a dependency's name, as in
// terraform-aws-modules/*. Only the "//" before a folder still separates, so
// that a git repository's name covers its folders as a folder covers its files.
func foldName(name string) string {
	name, subdir, ok := strings.Cut(strings.ToLower(name), "//")
	if ok {
		name += "\x00" + subdir
	}
	return strings.ReplaceAll(strings.ReplaceAll(name, "/", "\x01"), "\x00", "/")
}

func nameGlob(glob string) string {
	for _, host := range []string{source.TerraformRegistry, source.OpenTofuRegistry} {
		glob = strings.TrimPrefix(glob, host+"/")
	}
	return foldName(glob) + "/**"
}

// pathGlob makes a folder stand for all that is in it.
func pathGlob(glob string) string { return strings.TrimSuffix(cleanPath(glob), "/**") + "/**" }

func cleanPath(glob string) string {
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
	switch {
	case glob == "" || glob == ".":
		return "**"
	case strings.HasSuffix(glob, "/"):
		return glob + "**"
	}
	return glob
}

func checkGlob(glob string) error {
	choices := 1
	for _, group := range strings.Split(glob, "{")[1:] {
		choices = min(choices*(strings.Count(group, ",")+1), maxPatternChoices+1)
	}
	switch {
	case glob == "":
		return errors.New("a pattern is empty")
	case len(glob) > maxPatternLength:
		return fmt.Errorf("a pattern is longer than %d bytes", maxPatternLength)
	case choices > maxPatternChoices:
		return fmt.Errorf("%q has more than %d combinations of {a,b}; split it into several patterns", glob, maxPatternChoices)
	case strings.HasPrefix(glob, "^") || strings.HasSuffix(strings.TrimSuffix(glob, "/"), "$") || strings.Contains(glob, "/.*/"):
		return fmt.Errorf("%q looks like a regular expression; write a glob, with * and **", glob)
	case strings.Contains(strings.NewReplacer(`\[`, "", `\]`, "", `\{`, "", `\}`, "").Replace(glob), `\`):
		return fmt.Errorf(`"%s" has a backslash; write %q`, glob, strings.ReplaceAll(glob, `\`, "/"))
	case slices.Contains(strings.Split(glob, "/"), ".."), strings.Index(glob, ":/") == 1:
		return fmt.Errorf("%q can match nothing; start a path at the top of the repository", glob)
	case !doublestar.ValidatePattern(glob):
		return fmt.Errorf("%q is not a glob; close its [ or {", glob)
	}
	return nil
}
