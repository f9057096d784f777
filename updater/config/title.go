package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Forges refuse titles of more than 255 characters, and some add a draft prefix.
const maxTitle = 240

// A template only substitutes, so a repository's own cannot loop or grow.
var placeholder = regexp.MustCompile(`\{+[^{}]*\}*`)

// Title is what a title template may use.
type Title struct {
	Default              string // the title without a template
	Name, Kind, From, To string
	Change               string // major, minor or patch
	Breaking             bool
	Environments         string // comma-separated
}

func (t Title) values() map[string]string {
	mark := ""
	if t.Breaking {
		mark = "!" // As Conventional Commits marks it.
	}
	return map[string]string{
		"{title}": t.Default, "{name}": t.Name, "{kind}": t.Kind, "{from}": t.From, "{to}": t.To,
		"{change}": t.Change, "{breaking}": mark, "{environments}": t.Environments,
	}
}

// Title applies the title template, if there is one.
func (p *Policy) Title(t Title) string {
	if p.title == "" {
		return t.Default
	}
	values := t.values()
	title := placeholder.ReplaceAllStringFunc(p.title, func(name string) string { return values[name] })
	title = strings.Join(strings.Fields(title), " ")
	if runes := []rune(title); len(runes) > maxTitle {
		return string(runes[:maxTitle-1]) + "…"
	}
	if title == "" {
		return t.Default
	}
	return title
}

func parseTitle(template string) (string, error) {
	if len(template) > maxTitle {
		return "", fmt.Errorf("it is longer than %d bytes", maxTitle)
	}
	known := slices.Sorted(maps.Keys(Title{}.values()))
	for _, name := range placeholder.FindAllString(template, -1) {
		if !slices.Contains(known, name) {
			return "", fmt.Errorf("%s is not a placeholder; use %s", name, list(known))
		}
	}
	return strings.Join(strings.Fields(template), " "), nil
}
