package scm_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/scm/transport"
)

func TestGlobsSkipWhatCannotHavePullRequests(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, infra string) {
		legacy := site.CreateRepo("Legacy-app", scmtest.Public, seedFiles())
		unusable := []string{site.CreateRepo("empty", scmtest.Empty, nil)}
		if hosted(site) {
			for name, kind := range map[string]scmtest.Kind{"archived": scmtest.Archived, "mirror": scmtest.Mirror, "nopulls": scmtest.NoPulls} {
				unusable = append(unusable, site.CreateRepo(name, kind, seedFiles()))
			}
			equal(t, "why a fork is skipped when it is named", b.repo(site.CreateRepo("fork", scmtest.Fork, seedFiles())).Skip, "")
			site.CreateRepo("readonly", scmtest.ReadOnly, seedFiles())
			equal(t, "public", []bool{b.repo(infra).Public, b.repo(legacy).Public}, []bool{false, true})
		}
		all := site.Owner + "/*"
		equal(t, "a glob", b.names(all), []string{infra, legacy})
		equal(t, "every owner", b.names("*/inf*"), []string{infra})
		equal(t, "overlaps in another case", b.names(strings.ToUpper(all), strings.ToUpper(infra), infra), []string{infra, legacy})
		equal(t, "an exclusion", b.names("!"+site.Owner+"/legacy-*", all, legacy), []string{infra})
		for _, name := range unusable {
			if b.repo(name).Skip == "" {
				t.Errorf("%s is not skipped", name)
			}
		}

		site.SetHook(func(r scmtest.Request) scmtest.Fault {
			if r.Git || strings.Contains(r.Path+string(r.Body), "infra") {
				t.Errorf("the listing sent %s %s", r.Method, r.Path)
			}
			return scmtest.NoFault
		})
		kept := b.list(scm.Selection{Patterns: []string{all, infra}, Keep: func(name string) bool { return name != infra }})
		equal(t, "repositories kept", len(kept), 1)
	})
}

func TestListingShowsHeadsAndSurvivesBadNames(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		before := b.repo(name)
		commit := func(branch string) string {
			return site.Commit(name, scmtest.Commit{Branch: branch, Files: scmtest.Files{"main.tf": branch}})
		}
		heads := map[string]string{"main": commit("main"), "release/1": commit("release/1")}
		ours := map[string]string{"tfbump/a": commit("tfbump/a")}
		commit("tfbump-not-ours")

		repos := b.list(scm.Selection{Patterns: []string{site.Owner + "/missing", name}, Bases: []string{"absent", "release/1"}})
		equal(t, "repositories", len(repos), 2)
		equal(t, "default branch", repos[0].DefaultBranch, "main")
		equal(t, "heads", repos[0].Heads, heads)
		equal(t, "branches", repos[0].Branches, ours)
		if repos[1].Err == nil {
			t.Error("a missing repository has no error")
		}
		_, err := b.List(b.ctx, scm.Selection{Patterns: []string{"acme/[a"}})
		says(t, err, "acme/[a", "malformed")
		if !hosted(site) {
			return
		}

		is(t, repos[1].Err, transport.ErrDenied)
		says(t, repos[1].Err, site.TokenVar)
		repos = b.list(scm.Selection{Patterns: []string{"nobody/*", name}})
		ok(t, repos[0].Err)
		is(t, repos[1].Err, transport.ErrDenied)

		renamed := site.Rename(name, "renamed")
		equal(t, "by the old name and a glob", b.names(name, site.Owner+"/*"), []string{renamed})
		equal(t, "ID after a rename", b.repo(name).ID, before.ID)
		b.propose(name, proposal("tfbump/b"))
		// A write under the old name either lands or fails: it never just seems to.
		_, _, err = b.Open(b.ctx, before, proposal("tfbump/a"))
		equal(t, "opened under the old name", len(site.Pulls(renamed)) == 2, err == nil)
	})
}

func TestListingPagesToTheEnd(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		if site.Type == "gitea" {
			// Its repositories are slow to make, so its pages are made short.
			b.opts.HTTP.Transport = shortPages{b.opts.HTTP.Transport}
		}
		n := map[string]int{"gitea": 3, "local": 3}[site.Type]
		if n == 0 {
			n = 105
		}
		for i := range n {
			site.CreateRepo(fmt.Sprint("r", i), scmtest.Plain, seedFiles())
			branch := fmt.Sprint("tfbump/", i)
			site.Commit(name, scmtest.Commit{Branch: branch, Files: scmtest.Files{"main.tf": branch}})
		}
		equal(t, "repositories", len(b.names(site.Owner+"/*")), n+1)
		repo := b.repo(name)
		for branch := range repo.Branches {
			_, _, err := b.Open(b.ctx, repo, proposal(branch))
			ok(t, err)
		}
		repo = b.repo(name)
		equal(t, "branches and pull requests", []int{len(repo.Branches), len(repo.Pulls)}, []int{n, n})
		var newestFirst []int
		for i := n; i > 0; i-- {
			site.Close(name, i)
			newestFirst = append(newestFirst, i)
		}
		equal(t, "closed", b.closed(name), newestFirst)
	})
}

// shortPages makes Gitea page as if MAX_RESPONSE_ITEMS were 2.
type shortPages struct{ next http.RoundTripper }

func (s shortPages) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.RawQuery = strings.Replace(req.URL.RawQuery, "limit=50", "limit=2", 1)
	return s.next.RoundTrip(req)
}

func TestBadTokensNameTheVariableAndTheScope(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		if !hosted(site) {
			t.Skip("it needs no token")
		}
		opts := site.Options()
		opts.Token = "wrong-token"
		_, err := site.Connect(opts).List(b.ctx, scm.Selection{Patterns: []string{name}})
		is(t, err, transport.ErrDenied)
		says(t, err, site.TokenVar, "scope")
		equal(t, "the token shows", strings.Contains(err.Error(), opts.Token), false)

		repo := b.repo(site.CreateRepo("readonly", scmtest.ReadOnly, seedFiles()))
		err = b.publish(repo, b.change(repo, "tfbump/a", "new"))[0].Err
		is(t, err, transport.ErrDenied)
		says(t, err, site.TokenVar, "scope")
		equal(t, "a glob of read-only repositories alone", b.names(site.Owner+"/read*"), []string{repo.Name})
	})
}
