package scm

import (
	"slices"
	"strings"
	"testing"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		patterns, name string
		want           bool
	}{
		{"acme/*", "Acme/Infra", true},
		{"acme/*", "acme/team/deep/infra", true},
		{"acme/*", "acme-labs/infra", false},
		{"acme/**/tf-*", "acme/team/tf-net", true},
		{"acme/{a,b}", "acme/b", true},
		{"acme/team", "acme/team/infra", false},
		{"acme/* !acme/team", "acme/team/infra", false},
		{"!ACME/legacy-* acme/*", "acme/legacy-app", false},
		{"!acme/legacy-*", "acme/infra", false},
	} {
		if got := (Selection{Patterns: strings.Fields(c.patterns)}).Matches(c.name); got != c.want {
			t.Errorf("%s selects %s: got %t", c.patterns, c.name, got)
		}
	}
}

func TestGlobsListTheirLiteralOwner(t *testing.T) {
	sel := Selection{Patterns: []string{"Acme/team/*", "acme/x*", "*/infra", "one/repo", "!not/*"}}
	for nested, want := range map[bool][]string{false: {"", "acme"}, true: {"", "acme", "acme/team"}} {
		if got, err := sel.owners(nested); err != nil || !slices.Equal(got, want) {
			t.Errorf("nested %t: got %q, %v", nested, got, err)
		}
	}
}
