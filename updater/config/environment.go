package config

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tfbump/tfbump/updater/constraint"
)

// The default environments.
const (
	prod    = "prod"
	staging = "staging"
	dev     = "dev"
)

func defaultEnvironments() []Environment {
	return []Environment{
		{Name: prod, Strategy: constraint.Exact},
		{Name: staging, Strategy: constraint.Minor},
		{Name: dev, Strategy: constraint.Major},
	}
}

func defaultEnvironment(name string) *Environment { return find(defaultEnvironments(), name) }

func find(environments []Environment, name string) *Environment {
	if i := slices.IndexFunc(environments, func(e Environment) bool { return e.Name == name }); i >= 0 {
		return &environments[i]
	}
	return nil
}

func (e *Environment) guessed() bool {
	return e.paths == nil && e.modules == nil && e.repositories == nil
}

func (p *Policy) environment(s Subject) *Environment {
	guess := Guess(path.Dir(s.Path))
	for i := range p.Environments {
		e := &p.Environments[i]
		if e.guessed() && e.Name == guess || e.paths.match(verbatim, s.Path) ||
			e.modules.match(verbatim, s.Label) || e.repositories.match(foldRepository, s.Repository) {
			return e
		}
	}
	return nil
}

// Guess names the default environment of a slash-separated folder, if it has
// one. A guess must never loosen a production pin, so prod wins wherever it
// stands, also as one word of a name; the others need a whole name, and the
// deepest wins.
func Guess(dir string) string {
	guess := ""
	for folder := range strings.SplitSeq(strings.ToLower(dir), "/") {
		switch folder {
		case "staging", "stage", "stg", "preprod", "pre-prod", "nonprod", "non-prod", "nonproduction", "uat", "qa":
			guess = staging
		case "dev", "development", "sandbox":
			guess = dev
		}
		before := ""
		for word := range strings.FieldsFuncSeq(folder, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if (word == "prod" || word == "production" || word == "prd") && before != "non" && before != "pre" {
				return prod
			}
			before = word
		}
	}
	return guess
}
