package scm_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/github"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/scm/transport"
)

// onGitHub returns a fake with a repository, and a bot whose options adjust has set.
func onGitHub(t *testing.T, adjust func(*scmtest.GitHub, *scm.Options)) (*scmtest.GitHub, *bot, string) {
	g := scmtest.NewGitHub(t)
	name, opts := g.CreateRepo("infra", scmtest.Plain, seedFiles()), g.Options()
	adjust(g, &opts)
	return g, newBot(t, g.Site, opts), name
}

func asUser(*scmtest.GitHub, *scm.Options) {}

func asApp(g *scmtest.GitHub, opts *scm.Options) { opts.Token, opts.App = "", g.InstallApp(g.Owner) }

func withToken(token string) func(*scmtest.GitHub, *scm.Options) {
	return func(_ *scmtest.GitHub, opts *scm.Options) { opts.Token = token }
}

func TestGitHubAppKeepsTheContract(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *scmtest.Site, *bot, string){"publishing": publishing, "life": life, "failed writes": failedWrites} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, b, repo := onGitHub(t, asApp)
			test(t, g.Site, b, repo)
		})
	}
}

func TestGitHubAppSignsAndRenewsItsTokens(t *testing.T) {
	g, b, name := onGitHub(t, asApp)
	repo := b.repo(name)
	g.Clock.Advance(2 * time.Hour)
	ok(t, b.publish(repo, b.change(repo, "tfbump/a", "new"))[0].Err)
	equal(t, "committer", g.Log(name, "tfbump/a")[0].Committer.Name, "GitHub")

	for fault := scmtest.DropBefore; fault < scmtest.FaultsCount; fault++ {
		repo := b.repo(name)
		var met atomic.Bool
		g.SetHook(func(r scmtest.Request) scmtest.Fault {
			if !bytes.Contains(r.Body, []byte("updateRefs")) || met.Swap(true) {
				return scmtest.NoFault
			}
			return fault
		})
		result := b.publish(repo, b.change(repo, "tfbump/a", fmt.Sprint(fault)))[0]
		equal(t, "a swap that meets a fault", result, scm.Published{Head: g.Branches(name)["tfbump/a"]})
	}
}

func TestGitHubAppHasAnInstallationForEachOwner(t *testing.T) {
	g, b, name := onGitHub(t, asApp)
	given := g.Fake.CreateRepoOf(scmtest.Alice, "given", scmtest.Plain, seedFiles())
	g.Fake.CreateRepoOf(scmtest.Alice, "withheld", scmtest.Public, seedFiles())
	is(t, b.list(scm.Selection{Patterns: []string{given}})[0].Err, transport.ErrDenied)
	g.InstallApp(scmtest.Alice, given)
	equal(t, "repositories", b.names("*/*"), []string{name, given})
	b.propose(given, proposal("tfbump/a"))
	equal(t, "author", g.Pulls(given)[0].Author, scmtest.GitHubAppBot)

	b.opts.App = &scm.App{ID: 7, PrivateKey: b.opts.App.PrivateKey}
	_, err := g.Connect(b.opts).List(b.ctx, scm.Selection{Patterns: []string{name}})
	says(t, err, "platform.app_id")
	b.opts.App.PrivateKey = []byte("not a key")
	_, err = github.New(b.opts)
	says(t, err, "TFBUMP_APP_KEY")
}

func TestGitHubIdleFleetCostsFewRequests(t *testing.T) {
	t.Parallel()
	g, b, _ := onGitHub(t, asUser)
	g.Fake.EnforceLimits()
	var names []string
	for i := range 1999 {
		name := g.CreateRepo(fmt.Sprint("r", i), scmtest.Plain, scmtest.Files{"main.tf": ""})
		if names = append(names, name); i%10 == 0 {
			g.Commit(name, scmtest.Commit{Branch: "tfbump/a"})
			g.Close(name, g.OpenPull(name, scmtest.Pull{Pull: scm.Pull{Branch: "tfbump/a"}, Author: g.Bot}))
		}
	}
	run := func(patterns ...string) (repos, declined int, counts scmtest.Counts) {
		b := newBot(t, g.Site, b.opts)
		for _, repo := range b.list(scm.Selection{Patterns: patterns}) {
			closed, err := b.Closed(b.ctx, repo)
			ok(t, errors.Join(repo.Err, err))
			repos, declined = repos+1, declined+len(closed)
		}
		return repos, declined, g.TakeCounts()
	}
	run("acme/*")
	equal(t, "an idle run", fmt.Sprint(run("acme/*")), fmt.Sprint(2000, 200, scmtest.Counts{API: 40}))
	ok(t, g.Reopen(names[0], 1))
	equal(t, "by name, after a reopening", fmt.Sprint(run(names[:100]...)), fmt.Sprint(100, 9, scmtest.Counts{API: 4}))
}

func TestGitHubHalvesPagesThatTimeOut(t *testing.T) {
	g, b, _ := onGitHub(t, asUser)
	for i := range 30 {
		g.Fake.CreateRepoOf(scmtest.Alice, fmt.Sprint(i), scmtest.Plain, seedFiles())
	}
	g.TimesOutAbove = 20
	equal(t, "a user's repositories", len(b.names("alice/*")), 30)
}

func TestGitHubWritesStayWithinTheShardsShare(t *testing.T) {
	g, b, name := onGitHub(t, func(g *scmtest.GitHub, opts *scm.Options) {
		g.Fake.EnforceLimits()
		opts.Shards = 4
	})
	repo, start := b.repo(name), g.Clock.Now()
	var err error
	for i := 0; err == nil && i < 200; i++ {
		p := proposal(fmt.Sprint("tfbump/", i))
		p.Labels, p.Reviewers = []string{"deps"}, []string{scmtest.Alice}
		if i == 0 { // Puts the budget's end in the middle of a pull request.
			p.Labels = nil
		}
		g.Commit(name, scmtest.Commit{Branch: p.Branch})
		_, _, err = b.Open(b.ctx, repo, p)
	}
	quota, spent := errors.AsType[*transport.QuotaError](err)
	equal(t, fmt.Sprint("the quota ends it, not ", err), spent, true)
	equal(t, "when to come back", quota.Until.Sub(start).Round(time.Minute), time.Hour)
	writes, pulls := g.TakeCounts().Writes, g.Pulls(name)
	if elapsed := g.Clock.Now().Sub(start); writes < 100 || writes > 500/4 || elapsed < time.Duration(writes-1)*4*time.Second || g.Refusals > 0 {
		t.Errorf("%d writes in %s, with %d refused", writes, elapsed, g.Refusals)
	}
	equal(t, "the last one's reviewers", pulls[len(pulls)-1].Reviewers, []string{scmtest.Alice})
}

func TestGitHubExplainsTheTrapsOfItsTokens(t *testing.T) {
	g, b, name := onGitHub(t, withToken(scmtest.GitHubActionsToken))
	repo := b.repo(name)
	ok(t, b.publish(repo, b.change(repo, "tfbump/a", "new"))[0].Err)
	_, _, err := b.Open(b.ctx, repo, proposal("tfbump/a"))
	says(t, err, "Allow GitHub Actions to create")

	g.ActionsMayOpenPulls, g.NoDrafts = true, true
	p := proposal("tfbump/a")
	p.Draft = true
	pull, warnings, err := b.Open(b.ctx, repo, p)
	ok(t, err)
	says(t, errors.New(strings.Join(warnings, "\n")), "does not run workflows", "not a draft")
	equal(t, "listed", b.repo(name).Pulls, []scm.Pull{pull})
	ok(t, b.Edit(b.ctx, repo, pull, scm.Edit{Title: "t", Body: "b", Draft: new(true)}))
	other := b.repo(g.CreateRepo("other", scmtest.ReadOnly, seedFiles()))
	says(t, b.publish(other, b.change(other, "tfbump/a", "new"))[0].Err, "contents: write", "no other repository")

	b.opts.Token = scmtest.GitHubFineGrainedToken
	_, err = g.Connect(b.opts).Checks(b.ctx, repo, pull)
	says(t, err, "fine-grained")
	b.opts.Token = scmtest.GitHubReadToken
	_, _, err = g.Connect(b.opts).Open(b.ctx, repo, p)
	says(t, err, "GITHUB_TOKEN", "Pull requests")
	b.opts.Token = ""
	_, err = github.New(b.opts)
	says(t, err, "TFBUMP_TOKEN", "GITHUB_TOKEN", "repo scope")
}

// script answers requests itself, and never dials.
type script func(url, body string) string

func (s script) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	return &http.Response{StatusCode: http.StatusOK, Request: req, Body: io.NopCloser(strings.NewReader(s(req.URL.String(), string(body))))}, err
}

func listScripted(t *testing.T, address string, s script) []*scm.Repo {
	t.Helper()
	forge, err := github.New(scm.Options{URL: address, Token: "token", HTTP: &http.Client{Transport: s}})
	ok(t, err)
	repos, err := forge.List(t.Context(), scm.Selection{Patterns: []string{"acme/*"}})
	ok(t, err)
	return repos
}

func TestGitHubAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"":                              "https://api.github.com/graphql",
		"https://api.github.com/":       "https://api.github.com/graphql",
		"https://acme.ghe.com":          "https://api.acme.ghe.com/graphql",
		"https://ghe.example.test":      "https://ghe.example.test/api/graphql",
		"https://x.example.test/api/v3": "https://x.example.test/api/graphql",
	} {
		var got string
		listScripted(t, address, func(url, _ string) string { got = url; return "{}" })
		equal(t, address, got, want)
	}
	for _, address := range []string{"github.com", "https://me:hunter2@example.test"} {
		_, err := github.New(scm.Options{URL: address, Token: "token"})
		says(t, err, "platform.url")
		equal(t, "the password shows", strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestGitHubPartialAnswersAreNeverTakenForNone(t *testing.T) {
	const whole = `"defaultBranchRef": {"name": "main", "target": {"oid": "1"}}, "refs": {"nodes": []}, "open": {"nodes": []}`
	repos := listScripted(t, "https://old.example.test", func(_, body string) string {
		if strings.Contains(body, "hasPullRequestsEnabled") {
			return `{"errors": [{"message": "Field 'hasPullRequestsEnabled' doesn't exist on type 'Repository'"}]}`
		}
		return `{"data": {"owner": {"repositories": {"nodes": [
			{"nameWithOwner": "acme/a", ` + whole + `}, {"nameWithOwner": "acme/b", "defaultBranchRef": null}, null]}}},
			"errors": [{"type": "FORBIDDEN", "message": "hidden", "path": ["owner", "repositories", "nodes", 1, "defaultBranchRef"]},
			           {"type": "FORBIDDEN", "message": "SAML", "path": ["owner", "repositories", "nodes", 2]}]}`
	})
	equal(t, "repositories", len(repos), 3)
	says(t, repos[0].Err, "SAML")
	ok(t, repos[1].Err)
	says(t, repos[2].Err, "hidden")
}
