package scm_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/scmtest"
)

// bot is tfbump's side of a test.
type bot struct {
	scm.Forge
	t    *testing.T
	ctx  context.Context
	site *scmtest.Site
	opts scm.Options
}

func newBot(t *testing.T, site *scmtest.Site, opts scm.Options) *bot {
	return &bot{site.Connect(opts), t, t.Context(), site, opts}
}

// contract runs a test on every forge, with a bot and a repository.
func contract(t *testing.T, test func(t *testing.T, site *scmtest.Site, b *bot, name string)) {
	t.Parallel()
	scmtest.Each(t, func(t *testing.T, site *scmtest.Site) {
		test(t, site, newBot(t, site, site.Options()), site.CreateRepo("infra", scmtest.Plain, seedFiles()))
	})
}

func seedFiles() scmtest.Files {
	return scmtest.Files{"main.tf": "old\n", "bin/run": "#!/bin/sh\n", "docs/keep.md": "kept\n"}
}

func hosted(site *scmtest.Site) bool { return site.Type != "local" }

func (b *bot) list(sel scm.Selection) []*scm.Repo {
	b.t.Helper()
	repos, err := b.List(b.ctx, sel)
	ok(b.t, err)
	return repos
}

func (b *bot) names(patterns ...string) (names []string) {
	b.t.Helper()
	for _, repo := range b.list(scm.Selection{Patterns: patterns}) {
		ok(b.t, repo.Err)
		names = append(names, repo.Name)
	}
	return names
}

func (b *bot) repo(name string) *scm.Repo {
	b.t.Helper()
	repos := b.list(scm.Selection{Patterns: []string{name}})
	equal(b.t, "repositories", len(repos), 1)
	ok(b.t, repos[0].Err)
	return repos[0]
}

// change sets main.tf on a branch, from where the listing saw that.
func (b *bot) change(repo *scm.Repo, branch, content string) scm.Change {
	return scm.Change{Branch: branch, Expect: repo.Branches[branch], Commit: &git.Draft{
		Parent: repo.Heads["main"], Files: map[string][]byte{"main.tf": []byte(content)},
		Message: func(tree string) string { return "Update " + branch + "\n\nTree: " + tree + "\n" },
		Author:  git.Person{Name: "tfbump", Email: "tfbump@example.test"}, Time: b.site.Clock.Now(),
	}}
}

func (b *bot) publish(repo *scm.Repo, changes ...scm.Change) []scm.Published {
	b.t.Helper()
	local, err := b.opts.Git.Open(b.ctx, func(ctx context.Context) (git.Remote, error) { return b.Remote(ctx, repo) })
	ok(b.t, err)
	defer local.Close()
	ok(b.t, local.Fetch(b.ctx, git.NoBlobs, 1, repo.Heads["main"]))
	return b.Publish(b.ctx, repo, local, changes)
}

func proposal(branch string) scm.Proposal {
	return scm.Proposal{Branch: branch, Base: "main", Title: "Update " + branch, Body: "Text with `code`.\n\n---\n\n<!-- marker -->"}
}

// propose publishes a branch and opens its pull request.
func (b *bot) propose(name string, p scm.Proposal) (scm.Pull, []string) {
	b.t.Helper()
	repo := b.repo(name)
	ok(b.t, b.publish(repo, b.change(repo, p.Branch, p.Title+"\n"))[0].Err)
	pull, warnings, err := b.Open(b.ctx, repo, p)
	ok(b.t, err)
	return pull, warnings
}

func (b *bot) closed(name string) []int {
	b.t.Helper()
	pulls, err := b.Closed(b.ctx, b.repo(name))
	ok(b.t, err)
	return numbers(pulls)
}

func numbers(pulls []scm.Pull) (numbers []int) {
	for _, pull := range pulls {
		numbers = append(numbers, pull.Number)
	}
	return numbers
}

// failNextWrite gives the next write a fault.
func failNextWrite(site *scmtest.Site, fault scmtest.Fault) {
	var spent atomic.Bool
	site.SetHook(func(r scmtest.Request) scmtest.Fault {
		if r.Write && !spent.Swap(true) {
			return fault
		}
		return scmtest.NoFault
	})
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("the error is %v, want %v", err, want)
	}
}

func says(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("the error is %v, want it to say %q", err, word)
		}
	}
}

func equal[Value any](t *testing.T, what string, got, want Value) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.2000s, want %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}
