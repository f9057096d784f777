package reconcile

import (
	"errors"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/plan"
)

// The literals in this file are on users' forges. A test here that fails calls
// for a new format number, not for a new literal.

func module(name string) source.Dep { return source.Dep{Kind: source.KindModule, Name: name} }

// offerOf moves a module in its own file.
func offerOf(name, to string) *Offer {
	dep, v := module("acme/"+name+"/aws"), version.Must(to)
	return NewOffer(&scm.Repo{}, &plan.Update{
		Key:   plan.Key{Dep: dep, Line: v.Short(1) + ".x"},
		Moves: []plan.Move{{Dep: dep, To: registryclient.Release{Version: v}}},
		Edits: []plan.Edit{{Dep: dep, Environment: "prod", Change: edit.Change{Site: edit.Site{File: name + ".tf", Start: 40}, New: to}}},
	}, "Update "+name+" to "+to, map[string]string{name + ".tf": "digest"})
}

func TestBranchNamesLast(t *testing.T) {
	for want, key := range map[string]plan.Key{
		"tfbump/rds-aws-7.x-c164d9":               {Dep: module("terraform-aws-modules/rds/aws"), Line: "7.x"},
		"tfbump/rds-aws-envs-prod-7.x-d9d3580c24": {Dep: module("terraform-aws-modules/rds/aws"), Line: "7.x", Scope: "envs/prod"},
		"tfbump/mods-net-0.x-4ec041":              {Dep: module("git.example.test/acme/mods//net"), Line: "0.x"},
		"tfbump/aws-6.x-ab3fb5":                   {Dep: source.Dep{Kind: source.KindProvider, Name: "hashicorp/aws"}, Line: "6.x"},
		"tfbump/terraform-1.5.x-adcdc2":           {Dep: source.Dep{Kind: source.KindCore, Name: "terraform"}, Line: "1.5.x"},
		"tfbump/aws-things-d4355e":                {Dep: source.Dep{Kind: plan.KindGroup, Name: "AWS things"}},
	} {
		if got := Branch(key, "main"); got != want {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

func TestBranchNamesAreValidShortAndDistinct(t *testing.T) {
	long := strings.Repeat("a-very/long.lock/", 30)
	seen := map[string]bool{}
	for _, key := range []plan.Key{
		{Dep: module("x/" + long), Line: "999999999.99.x", Scope: long},
		{Dep: module("y/" + long), Line: "999999999.99.x", Scope: long},
		{Dep: module("y/" + long), Line: "999999999.99.x", Scope: "z" + long},
		{Dep: module("ネット/~^:?*[\\@{"), Line: "..", Scope: "."},
		{},
	} {
		for _, base := range []string{"main", "release"} {
			name := Branch(key, base)
			if len(name) > 100 || strings.Count(name, "/") != 1 || seen[name] || exec.Command("git", "check-ref-format", "refs/heads/"+name).Run() != nil {
				t.Errorf("%q is too long, nested, taken or invalid", name)
			}
			seen[name] = true
		}
	}
}

func TestHashesLast(t *testing.T) {
	offer := offerOf("net", "1.1.0")
	if got, want := offer.Target+"-"+offer.Inputs, "1e38f8f983635070-5de7500ceebd5702"; got != want {
		t.Errorf("want %s, got %s", want, got)
	}
}

const (
	aTree   = "1111111111111111111111111111111111111111"
	aParent = "2222222222222222222222222222222222222222"
)

func TestTrailerLasts(t *testing.T) {
	got := Message(offerOf("net", "1.1.0"), aParent, config.Commit{AuthorName: "Bump", AuthorEmail: "bump@example.test", SignOff: true})(aTree)
	want := "Update net to 1.1.0\n\nSigned-off-by: Bump <bump@example.test>\nTfbump-Commit: v1 target=1e38f8f983635070 tree=111111111111 parent=222222222222 text=7ffd2913\n"
	if got != want {
		t.Errorf("want %q, got %q", want, got)
	}
}

func TestJudge(t *testing.T) {
	offer := offerOf("net", "1.1.0")
	ours := git.Commit{ID: "ours", Tree: aTree, Parents: []string{aParent}, Message: Message(offer, aParent, config.Commit{})(aTree)}
	changed := func(change func(*git.Commit)) git.Commit { c := ours; change(&c); return c }
	docs, alice := git.Person{Name: "Docs", Email: "docs@example.test"}, git.Person{Name: "alice"}
	byDocs := git.Commit{Author: docs, Committer: docs}
	for name, test := range map[string]struct {
		log []git.Commit
		own bool
	}{
		"ours":               {[]git.Commit{ours}, true},
		"trimmed by a forge": {[]git.Commit{changed(func(c *git.Commit) { c.Message = strings.TrimSpace(c.Message) })}, true},
		"under a bot":        {[]git.Commit{byDocs, byDocs, ours}, true},
		"under an App":       {[]git.Commit{{Author: docs, Committer: git.Person{Email: "noreply@github.com"}}, ours}, true},
		"amended":            {[]git.Commit{changed(func(c *git.Commit) { c.Tree = aParent })}, false},
		"rebased":            {[]git.Commit{changed(func(c *git.Commit) { c.Parents = []string{aTree} })}, false},
		"reworded":           {[]git.Commit{changed(func(c *git.Commit) { c.Message = "Better: " + c.Message })}, false},
		"signed off":         {[]git.Commit{changed(func(c *git.Commit) { c.Message += "Signed-off-by: alice\n" })}, false},
		"newer":              {[]git.Commit{changed(func(c *git.Commit) { c.Message = strings.Replace(c.Message, "v1", "v2", 1) })}, false},
		"base merged in":     {[]git.Commit{{Author: alice, Parents: []string{"ours", "main"}}, ours}, false},
		"person under a bot": {[]git.Commit{byDocs, {Author: alice, Committer: alice}, ours}, false},
		"bot's, amended":     {[]git.Commit{{Author: docs, Committer: alice}, ours}, false},
	} {
		tip, sure := Judge(test.log, []string{"DOCS@example.test"})
		if !sure || tip.Foreign() == test.own || test.own && (tip.Own != "ours" || tip.Target != offer.Target) {
			t.Errorf("%s: got %+v, sure %t", name, tip, sure)
		}
	}
	if tip, sure := Judge([]git.Commit{byDocs}, []string{"docs"}); sure || !tip.Foreign() {
		t.Errorf("a log of bots alone gives %+v, sure %t", tip, sure)
	}
}

func fullMarker() Marker {
	return Marker{
		Branch: "tfbump/b", Base: "main", Default: true, Kind: "module", Name: "acme/net/aws", Line: "2.x", Scope: "--> @alice",
		Moves: []MarkedTarget{{Kind: "module", Name: "acme/net/aws", Version: "2.0.0", NewLine: true}}, Environments: []string{"prod"},
		Head: "h", Target: "t", Inputs: "i", Broken: "b", Title: "n", Draft: true, Labels: []string{"deps"},
		Breaking: true, Unready: true, Retry: true, Frozen: true, Withdrawn: true,
	}
}

const storedMarker = "<!-- tfbump:1 eyJicmFuY2giOiJ0ZmJ1bXAvYiIsImJhc2UiOiJtYWluIiwiZGVmYXVsdCI6dHJ1ZSwia2luZCI6Im1vZHVsZSIsIm5hbWUiOiJhY21lL25ldC9hd3MiLCJsaW5lIjoiMi54Iiwic2NvcGUiOiItLVx1MDAzZSBAYWxpY2UiLCJtb3ZlcyI6W3sia2luZCI6Im1vZHVsZSIsIm5hbWUiOiJhY21lL25ldC9hd3MiLCJ2ZXJzaW9uIjoiMi4wLjAiLCJuZXdfbGluZSI6dHJ1ZX1dLCJlbnZpcm9ubWVudHMiOlsicHJvZCJdLCJoZWFkIjoiaCIsInRhcmdldCI6InQiLCJpbnB1dHMiOiJpIiwiYnJva2VuIjoiYiIsInRpdGxlIjoibiIsImRyYWZ0Ijp0cnVlLCJsYWJlbHMiOlsiZGVwcyJdLCJicmVha2luZyI6dHJ1ZSwidW5yZWFkeSI6dHJ1ZSwicmV0cnkiOnRydWUsImZyb3plbiI6dHJ1ZSwid2l0aGRyYXduIjp0cnVlfQ== -->"

func TestMarkerLasts(t *testing.T) {
	want := fullMarker()
	if want.String() != storedMarker {
		t.Errorf("want %q, got %q", storedMarker, want.String())
	}
	for _, body := range []string{storedMarker, "Above\r\n\r\n" + storedMarker + "\r\nBelow", storedMarker + "<!-- tfbump:1 e30= -->"} {
		for _, body := range []string{body, Shorten(body)} {
			if got, err := parseMarker(body, want.Branch); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %+v, %v", body, got, err)
			}
		}
	}
	if _, err := parseMarker(storedMarker, "tfbump/other"); !errors.Is(err, errNoMarker) {
		t.Errorf("another branch's marker gives %v", err)
	}
	if _, err := parseMarker("<!-- tfbump:2 anything -->", want.Branch); !errors.Is(err, errNewerMarker) {
		t.Errorf("a newer marker gives %v", err)
	}
}

// FuzzMarker shows that no text crashes the parser, forges a marker or hides ours.
func FuzzMarker(f *testing.F) {
	for _, text := range []string{"", storedMarker, "```\n<!-- tfbump:9 x -->\n```", "<!-- tfbump:1 ", "> x" + noticeTag, "<!-- tf<!-- tfbump:1 -->bump:2 -->"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := parseMarker(text, "tfbump/b"); err == nil {
			m.Targets()
		}
		want := Marker{Branch: "tfbump/b", Base: "main"}
		body := seal("A notice.", text, &want)
		for _, body := range []string{body, seal("", Text(body), &want), seal("", Text(text), &want)} {
			if got, err := parseMarker(body, want.Branch); err != nil || !reflect.DeepEqual(got, want) || Shorten(body) != want.String() {
				t.Errorf("%q gives %+v, %v", body, got, err)
			}
		}
	})
}
