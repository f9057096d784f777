package constraint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apparentlymart/go-versions/versions"
	goversion "github.com/hashicorp/go-version"
	"pgregory.net/rapid"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	_ "github.com/tfbump/tfbump/scm/scmtest/seeded"
	. "github.com/tfbump/tfbump/updater/constraint"
)

var (
	module    = source.Dep{Kind: source.KindModule, Name: "acme/net/aws"}
	provider  = source.Dep{Kind: source.KindProvider, Name: "acme/cloud"}
	terraform = source.Terraform.Addr().Dep()
)

func parse(t interface{ Fatal(...any) }, dep source.Dep, text string) *Set {
	s, err := Parse(dep.Kind, text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWrite(t *testing.T) {
	for _, c := range []struct {
		dep           source.Dep
		strategy      Strategy
		old, to, want string
	}{
		{module, Exact, "6.10.0", "6.13.1", "6.13.1"},
		{module, Exact, "= 6.10.0", "6.13.1", "= 6.13.1"},
		{module, Exact, "v6.10.0", "6.13.1", "v6.13.1"},
		{module, Exact, "6.10", "6.10.0", "6.10.0"},
		{module, Exact, ">= 2.0, != 6.1.0", "6.13.1", "6.13.1"},
		{provider, Exact, "~> 4.2, != 4.4.0", "4.3.0", "4.3.0, != 4.4.0"},
		{provider, Exact, "4.3.0, != 4.4.0", "4.5.0", "4.5.0"},
		{provider, Minor, "~> 4.2, != 5.0.0", "4.3.0", "~> 4.3, != 5.0.0"},
		{module, Exact, "", "6.13.1", "6.13.1"},
		{module, Exact, "= 6.10.0", "7.0.0-beta1", "7.0.0-beta1"},
		{module, Minor, "~> 6.10", "7.0.0-beta1", "7.0.0-beta1"},
		{module, Minor, "~> 6.10", "6.13.1", "~> 6.13"},
		{module, Minor, "~>6.10", "7.2.0", "~>7.2"},
		{module, Minor, "6.10.0", "6.13.1", "~> 6.13"},
		{module, Minor, "~> 0.24", "0.25.3", "~> 0.25.3"},
		{provider, Minor, "~> 4.2, != 4.4.0", "4.3.0", "~> 4.3, != 4.4.0"},
		{provider, Minor, "~> 4.2, != 4.4.0", "4.5.0", "~> 4.5"},
		{provider, Minor, "~> 4.5, != 4.4.0", "4.5.1", "~> 4.5, != 4.4.0"},
		{module, Major, "~> 6.4", "6.13.1", "~> 6.4"},
		{module, Major, "~> 6.4", "7.2.0", "~> 7.0"},
		{module, Major, ">= 2.0", "6.13.1", "~> 6.0"},
		{module, Major, "~> 0.4.0", "0.5.2", "~> 0.5.0"},
		{module, Major, "~> 0.5.1", "0.5.2", "~> 0.5.1"},
		{module, Patch, "~> 6.10", "6.13.1", "~> 6.13.1"},
		{terraform, Major, ">= 1.6", "1.15.9", "~> 1.6"},
		{terraform, Major, "1.9.5", "1.15.9", "~> 1.9, >= 1.9.5"},
		{terraform, Major, "~> 1.9, >= 1.9.5", "1.15.9", "~> 1.9, >= 1.9.5"},
		{terraform, Major, "1.5.3", "1.5.7", "~> 1.5.3"},
		{terraform, Minor, "~> 1.3.0", "1.5.7", "~> 1.5.7"},
		{terraform, Exact, "1.9.0", "1.10.0-rc1", "1.10.0"},
		{module, Preserve, ">= 2.0", "6.13.1", ">= 2.0"},
		{module, Preserve, "", "6.13.1", ""},
		{module, Preserve, "6.10", "6.13.1", "6.13.1"},
		{module, Preserve, "~> 5.4", "6.13.1", "~> 6.0"},
		{module, Preserve, "~> 5.4.2", "5.6.1", "~> 5.6.0"},
		{provider, Preserve, "~> 5", "6.1.0", "~> 6"},
		{module, Preserve, ">= 5.0, < 6.0", "6.13.1", ">= 5.0, < 7.0"},
		{provider, Preserve, ">= 4.2, < 4.4", "4.4.0", ">= 4.2, < 4.5"},
		{provider, Preserve, ">=4.2,<=4.3", "4.4.2", ">=4.2,<=4.4.2"},
		{terraform, Preserve, ">= 1.6.0, < 1.8.0", "1.8.2", ">= 1.6.0, < 1.9.0"},
		{terraform, Preserve, ">= 0.13, < 1", "1.5.7", ">= 0.13, < 1.6"},
		{terraform, Preserve, "~> 0.13", "1.5.7", "~> 1.5.0"},
	} {
		if got := parse(t, c.dep, c.old).Write(c.strategy, c.dep, version.Must(c.to)); got != c.want {
			t.Errorf("%s %q to %s under %s = %q, want %q", c.dep.Kind, c.old, c.to, c.strategy, got, c.want)
		}
	}
}

func TestAdmitsOddSpellings(t *testing.T) {
	for _, c := range []struct {
		dep     source.Dep
		text, v string
		want    bool
	}{
		{module, "~> 1", "9.0.0", true},
		{provider, "~> 1", "2.0.0", false},
		{module, "1.2.0.0", "1.2.0", true},
		{module, "7.0.0-beta1", "7.0.0-beta1", true},
		{module, "=7.0.0-beta1", "7.0.0-beta1", true},
		{module, "= 7.0.0-beta1", "7.0.0-beta1", false},
		{module, "7.0.0-beta1, >= 1.0", "7.0.0-beta1", false},
		{provider, "7.0.0-beta1, >= 1.0", "7.0.0-beta1", true},
		{provider, ">= 7.0.0-beta1", "7.0.0-beta2", false},
		{module, "2.1.0", "2.1.0+b5", true},
		{provider, "2.1.0", "2.1.0+b5", false},
		{provider, "~> 2.1", "2.1.0+b5", true},
		{terraform, ">= 1.9.0", "1.9.0-rc1", true},
	} {
		if got := parse(t, c.dep, c.text).Admits(version.Must(c.v)); got != c.want {
			t.Errorf("%s %q admits %s = %v", c.dep.Kind, c.text, c.v, got)
		}
	}
}

func TestACeilingKeepsOutItsOwnPrereleases(t *testing.T) {
	for c, want := range map[[2]string]bool{
		{"< 7", "7.0.0-rc1"}: false, {"< 7", "6.14.0-rc1"}: true, {"~> 6.0", "7.0.0-rc1"}: false,
		{"<= 7", "7.0.0-rc1"}: true, {"< 7.0.0-rc2", "7.0.0-rc1"}: true,
	} {
		if got := parse(t, provider, c[0]).Allows(version.Must(c[1])); got != want {
			t.Errorf("%q allows %s = %v", c[0], c[1], got)
		}
	}
}

func TestParseRefusesWhatInitRefuses(t *testing.T) {
	for dep, texts := range map[source.Dep][]string{
		module:    {">= 1.0 < 2", "1.x", "^1.2", "1.0,", " ", "99999999999999999999999", strings.Repeat("1,", 600) + "1"},
		provider:  {"v1.2.0", ">=  1.0", "1.2.0.0"},
		terraform: {">= 1.9.0-beta1"},
	} {
		for _, text := range texts {
			if _, err := Parse(dep.Kind, text); err == nil {
				t.Errorf("%s %q was accepted", dep.Kind, text)
			}
		}
	}
}

func TestCanonical(t *testing.T) {
	var sets []*Set
	for _, text := range []string{"~> 1.2", ">= 1.0, != 1.2.5", "< 3, >=1.0.0", "~> 1.2.0, = 1.2.0, <= 1.2, >= 1.2, ~> 1, ~> 1.0, > 0.9"} {
		sets = append(sets, parse(t, provider, text))
	}
	const want = "> 0.9.0, >= 1.0.0, ~> 1.0, >= 1.2.0, 1.2.0, ~> 1.2.0, ~> 1.2, <= 1.2.0, != 1.2.5, < 3.0.0"
	if got := Canonical(sets...); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLicenceCeiling(t *testing.T) {
	for text, want := range map[string]bool{"<= 1.5.7": true, ">= 1.0, < 1.6": true, "< 1.5.7": false, "~> 1.5.0": false, "1.5.7": false, "< 1.7": false} {
		if got := parse(t, terraform, text).StopsAtLicence(); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func drawVersion(t *rapid.T, parts int) string {
	n := rapid.IntRange(0, 3)
	return version.Version{Major: n.Draw(t, "x"), Minor: n.Draw(t, "y"), Patch: n.Draw(t, "z")}.Short(parts)
}

func drawConstraint(t *rapid.T) string {
	term := rapid.Custom(func(t *rapid.T) string {
		op := rapid.SampledFrom([]string{"", "= ", "!= ", "> ", ">= ", ">=", "< ", "<= ", "~> ", "~>"}).Draw(t, "op")
		return op + drawVersion(t, rapid.IntRange(1, 3).Draw(t, "parts"))
	})
	return strings.Join(rapid.SliceOfN(term, 1, 3).Draw(t, "terms"), ", ")
}

func TestAdmitsAgreesWithTerraformsLibraries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := drawConstraint(t)
		allowed, err := versions.MeetingConstraintsStringRuby(text)
		if err != nil {
			t.Fatal(err)
		}
		checks := goversion.MustConstraints(goversion.NewConstraint(text))
		for n := range 125 {
			v := fmt.Sprintf("%d.%d.%d", n/25, n/5%5, n%5)
			if n == 0 {
				continue // go-versions takes 0.0.0 for "unspecified".
			}
			if got, want := parse(t, provider, text).Admits(version.Must(v)), allowed.Has(versions.MustParseVersion(v)); got != want {
				t.Fatalf("provider %q admits %s = %v", text, v, got)
			}
			if got, want := parse(t, module, text).Admits(version.Must(v)), checks.Check(goversion.Must(goversion.NewVersion(v))); got != want {
				t.Fatalf("module %q admits %s = %v", text, v, got)
			}
		}
	})
}

func TestWriteAdmitsTheTargetAndSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dep := rapid.SampledFrom([]source.Dep{module, provider, terraform}).Draw(t, "dep")
		old, v := parse(t, dep, drawConstraint(t)), version.Must(drawVersion(t, 3))
		if old.Excludes(v) || !old.Floor().Less(v) {
			v = version.Version{Major: 4, Minor: v.Minor, Patch: v.Patch}
		}
		for _, strategy := range []Strategy{Exact, Patch, Minor, Major, Preserve} {
			written := parse(t, dep, old.Write(strategy, dep, v))
			if !written.Admits(v) {
				t.Fatalf("%q under %s became %q, which does not admit %s", old, strategy, written, v)
			}
			if again := written.Write(strategy, dep, v); again != written.String() {
				t.Fatalf("%q under %s became %q and then %q", old, strategy, written, again)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"~> 1.2, != 1.4.0", "= v1", ">=1.0.0-a+b,<2", "1.2.0.0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, dep := range []source.Dep{module, provider, terraform} {
			s, err := Parse(dep.Kind, text)
			if err != nil {
				continue
			}
			for _, strategy := range []Strategy{Exact, Patch, Minor, Major, Preserve} {
				if written := s.Write(strategy, dep, version.Must("5.4.3")); len(written) < 1024 {
					parse(t, dep, written)
				}
			}
		}
	})
}
