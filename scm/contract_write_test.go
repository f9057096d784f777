package scm_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/scmtest"
)

func TestPublishKeepsModesAndHonoursLeases(t *testing.T) { contract(t, publishing) }

func publishing(t *testing.T, site *scmtest.Site, b *bot, name string) {
	repo := b.repo(name)
	first := b.change(repo, "tfbump/a", "new\r\n")
	first.Commit.Files["bin/run"] = []byte("#!/bin/sh\n# caf\xe9\n")
	changes := []scm.Change{first}
	for _, branch := range []string{"b", "c", "d", "e"} {
		changes = append(changes, b.change(repo, "tfbump/"+branch, branch))
	}
	results, branches := b.publish(repo, changes...), site.Branches(name)
	for i, result := range results {
		equal(t, changes[i].Branch, result, scm.Published{Head: branches[changes[i].Branch]})
	}
	equal(t, "files", site.Files(name, "tfbump/a"), scmtest.Files{"main.tf": "new\r\n", "bin/run": "#!/bin/sh\n# caf\xe9\n", "docs/keep.md": "kept\n"})
	equal(t, "modes", site.Modes(name, "tfbump/a"), site.Modes(name, "main"))
	tip := site.Log(name, "tfbump/a")[0]
	equal(t, "parents", tip.Parents, []string{repo.Heads["main"]})
	equal(t, "message", tip.Message, first.Commit.Message(tip.Tree))

	repo = b.repo(name)
	theirs := map[string]string{}
	for _, branch := range []string{"tfbump/b", "tfbump/c", "tfbump/f"} {
		theirs[branch] = site.Commit(name, scmtest.Commit{Branch: branch, Files: scmtest.Files{"mine": branch}, Amend: branch == "tfbump/b"})
	}
	remove := func(branch string) scm.Change { return scm.Change{Branch: branch, Expect: repo.Branches[branch]} }
	results = b.publish(repo,
		b.change(repo, "tfbump/b", "x"), remove("tfbump/c"), b.change(repo, "tfbump/f", "x"),
		b.change(repo, "tfbump/a", "x"), remove("tfbump/d"))
	for _, result := range results[:3] {
		is(t, result.Err, git.ErrStale)
	}
	ok(t, errors.Join(results[3].Err, results[4].Err))
	theirs["tfbump/a"], theirs["tfbump/e"] = results[3].Head, repo.Branches["tfbump/e"]
	equal(t, "branches", b.repo(name).Branches, theirs)
}

func TestLifeOfAPullRequest(t *testing.T) { contract(t, life) }

func life(t *testing.T, site *scmtest.Site, b *bot, name string) {
	p := proposal("tfbump/a")
	pull, warnings := b.propose(name, p)
	equal(t, "warnings", len(warnings), 0)
	repo := b.repo(name)
	want := scm.Pull{Number: 1, ID: pull.ID, URL: pull.URL, Branch: p.Branch, Base: "main", Head: repo.Branches[p.Branch], Title: p.Title, Body: p.Body}
	equal(t, "opened", pull, want)
	equal(t, "listed", repo.Pulls, []scm.Pull{want})
	again, _, err := b.Open(b.ctx, repo, p)
	ok(t, err)
	equal(t, "opened again", again, want)

	site.Commit(name, scmtest.Commit{Files: scmtest.Files{"other": "x"}})
	repo = b.repo(name)
	want.Head, want.Title, want.Body = b.publish(repo, b.change(repo, p.Branch, "newer"))[0].Head, "Newer", strings.Repeat("é→x🚀<", b.Traits().BodyLimit/11)
	ok(t, b.Edit(b.ctx, repo, pull, scm.Edit{Title: want.Title, Body: want.Body}))
	equal(t, "rebuilt", b.repo(name).Pulls, []scm.Pull{want})

	// What people did since the listing stands.
	site.Close(name, 1)
	is(t, b.Edit(b.ctx, repo, want, scm.Edit{Title: "x", Body: "withdrawn", Close: true}), git.ErrStale)
	closed, err := b.Closed(b.ctx, b.repo(name))
	ok(t, err)
	equal(t, "declined", closed, []scm.Pull{want})
	ok(t, site.Reopen(name, 1))
	equal(t, "closed after reopening", b.closed(name), nil)
	head := site.Commit(name, scmtest.Commit{Branch: p.Branch, Files: scmtest.Files{"fix": "x"}})
	is(t, b.Edit(b.ctx, repo, want, scm.Edit{Title: "x", Body: "withdrawn", Close: true}), git.ErrStale)

	want.Head, want.Body = head, "withdrawn"
	site.TakeCounts()
	ok(t, b.Edit(b.ctx, repo, want, scm.Edit{Title: want.Title, Body: want.Body, Close: true}))
	equal(t, "closing is one write", site.TakeCounts().Writes <= 1, true)
	head = site.Commit(name, scmtest.Commit{Branch: p.Branch, Files: scmtest.Files{"later": "x"}})
	closed, err = b.Closed(b.ctx, b.repo(name))
	ok(t, err)
	equal(t, "its head after a later commit", closed[0].Head, want.Head)
	ok(t, b.publish(repo, scm.Change{Branch: p.Branch, Expect: head})[0].Err)
	closed, err = b.Closed(b.ctx, b.repo(name))
	ok(t, err)
	equal(t, "withdrawn, with its branch gone", closed, []scm.Pull{want})
}

func TestMergedAndDeletedBranches(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		merged, _ := b.propose(name, proposal("tfbump/a"))
		b.propose(name, proposal("tfbump/b"))
		ok(t, site.Merge(name, 1))
		// Work on a branch after the end must not pass for the pull request's head.
		site.Commit(name, scmtest.Commit{Branch: "tfbump/a", Files: scmtest.Files{"later": "x"}})
		site.DeleteBranch(name, "tfbump/b")
		equal(t, "closed", b.closed(name), []int{2})

		// The branch's next life is a new pull request.
		b.propose(name, proposal("tfbump/b"))
		repo := b.repo(name)
		equal(t, "open", numbers(repo.Pulls), []int{3})
		equal(t, "closed", b.closed(name), []int{2})
		for branch, want := range map[string][]scm.Pull{"tfbump/a": {merged}, "tfbump/b": nil} {
			got, err := b.Merged(b.ctx, repo, branch)
			ok(t, err)
			equal(t, "merged from "+branch, append([]scm.Pull(nil), got...), want)
		}
	})
}

func TestOtherPeoplesPullRequestsAreNotOurs(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		if !hosted(site) {
			t.Skip("it has no other people")
		}
		text := func(branch string) scm.Pull {
			return scm.Pull{Branch: branch, Title: "Theirs", Body: proposal(branch).Body}
		}
		site.OpenPull(name, scmtest.Pull{Pull: text("tfbump/a"), Fork: true})
		site.OpenPull(name, scmtest.Pull{Pull: text("tfbump/a"), Fork: true, Author: site.Bot})
		site.Commit(name, scmtest.Commit{Branch: "tfbump/b", Files: scmtest.Files{"x": "y"}})
		site.OpenPull(name, scmtest.Pull{Pull: text("tfbump/b"), Author: scmtest.Bob})
		b.propose(name, proposal("tfbump/a"))

		repo := b.repo(name)
		equal(t, "ours", numbers(repo.Pulls), []int{4})
		equal(t, "taken", repo.Taken, []string{"tfbump/b"})
		if pull, _, err := b.Open(b.ctx, repo, proposal("tfbump/b")); err == nil {
			t.Errorf("took over pull request %d", pull.Number)
		}
		for number := 1; number <= 3; number++ {
			site.Close(name, number)
		}
		equal(t, "closed", b.closed(name), nil)
	})
}

func TestDraftsLabelsAndPeople(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		p := proposal("tfbump/a")
		p.Draft, p.Labels, p.Reviewers, p.Assignees = true, []string{"deps", "needs review"}, []string{scmtest.Alice}, []string{scmtest.Bob}
		if site.Type != "gitlab" {
			p.Teams = []string{scmtest.Team}
		}
		pull, warnings := b.propose(name, p)
		equal(t, "warnings", warnings, nil)
		seen := site.Pulls(name)[0]
		equal(t, "labels and people", [][]string{sorted(seen.Labels), seen.Reviewers, seen.Teams, seen.Assignees}, [][]string{p.Labels, p.Reviewers, p.Teams, p.Assignees})
		repo := b.repo(name)
		equal(t, "listed", repo.Pulls, []scm.Pull{pull})

		edit := func(what string, edit scm.Edit, draft bool) {
			t.Helper()
			edit.Title, edit.Body = what, what
			ok(t, b.Edit(b.ctx, repo, pull, edit))
			seen = site.Pulls(name)[0]
			equal(t, what, fmt.Sprint(seen.Title, seen.Draft), fmt.Sprint(what, draft))
		}
		edit("a draft stays one", scm.Edit{}, true)
		site.SetDraft(name, 1, false)
		site.SetLabels(name, 1, "theirs")
		edit("what a person made ready stays so", scm.Edit{Add: scm.Extras{Labels: []string{"major"}}}, false)
		equal(t, "labels and people", [][]string{sorted(seen.Labels), seen.Reviewers, seen.Assignees}, [][]string{{"major", "theirs"}, p.Reviewers, p.Assignees})
		edit("made a draft", scm.Edit{Draft: new(true)}, true)
		edit("made ready", scm.Edit{Draft: new(false)}, false)
		if !hosted(site) {
			return
		}

		p = proposal("tfbump/b")
		p.Reviewers, p.Teams, p.Assignees = []string{"ghost", site.Bot, scmtest.Bob}, []string{"no-team"}, []string{"phantom", scmtest.Alice}
		_, warnings = b.propose(name, p)
		says(t, errors.New(strings.Join(warnings, "\n")), "ghost", "no-team", "phantom")
		pulls := site.Pulls(name)
		equal(t, "pull requests", len(pulls), 2)
		equal(t, "the people who exist", []bool{slices.Contains(pulls[1].Reviewers, scmtest.Bob), slices.Contains(pulls[1].Assignees, scmtest.Alice)}, []bool{true, true})
	})
}

func TestMergeTakesOnlyTheExpectedHead(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		pull, _ := b.propose(name, proposal("tfbump/a"))
		repo := b.repo(name)
		checks, err := b.Checks(b.ctx, repo, pull)
		ok(t, err)
		equal(t, "no checks", checks, scm.Checks{})
		head := site.Commit(name, scmtest.Commit{Branch: pull.Branch, Files: scmtest.Files{"main.tf": "theirs"}})
		is(t, b.Merge(b.ctx, repo, pull), scm.ErrNotMergeable)
		equal(t, "main", site.Files(name, "main"), seedFiles())
		if !hosted(site) {
			return
		}

		want := scm.Checks{Passed: 3, Pending: 2, Failed: 2}
		pull.Head = head
		site.SetChecks(name, head, want)
		checks, err = b.Checks(b.ctx, repo, pull)
		ok(t, err)
		equal(t, "checks", checks, want)

		pull.Head = site.Commit(name, scmtest.Commit{Branch: pull.Branch, Files: scmtest.Files{"main.tf": "mended"}})
		site.SetChecks(name, pull.Head, scm.Checks{Passed: 1})
		// Gitea refuses until it has looked for conflicts.
		for range 600 {
			failNextWrite(site, scmtest.DropAfter)
			if err = b.Merge(b.ctx, repo, pull); !errors.Is(err, scm.ErrNotMergeable) {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
		ok(t, err)
		equal(t, "main", site.Files(name, "main")["main.tf"], "mended")
	})
}

func TestFailedWritesHappenOnce(t *testing.T) { contract(t, failedWrites) }

func failedWrites(t *testing.T, site *scmtest.Site, b *bot, name string) {
	if !hosted(site) {
		t.Skip("it has no requests")
	}
	repo := b.repo(name)
	for fault := scmtest.DropBefore; fault < scmtest.FaultsCount; fault++ {
		p := proposal(fmt.Sprint("tfbump/", fault))
		p.Labels = []string{fmt.Sprint("label", fault)}
		// once runs a step whose first write meets the fault.
		once := func(what string, step func() error) {
			t.Helper()
			failNextWrite(site, fault)
			if err := step(); err != nil {
				t.Fatalf("%s with fault %d: %v", what, fault, err)
			}
		}
		once("publishing", func() error { return b.publish(repo, b.change(repo, p.Branch, p.Branch))[0].Err })
		var pull scm.Pull
		once("opening", func() (err error) {
			if site.Type == "gitea" { // Its first write would be the label's.
				p.Labels = nil
			}
			pull, _, err = b.Open(b.ctx, repo, p)
			return err
		})
		once("closing", func() error {
			return b.Edit(b.ctx, repo, pull, scm.Edit{Title: p.Title, Body: "withdrawn", Close: true})
		})
		once("deleting", func() error { return b.publish(repo, scm.Change{Branch: p.Branch, Expect: pull.Head})[0].Err })
		once("a dashboard", func() error { _, err := b.Dashboard(b.ctx, repo, p.Title, "body"); return err })

		pulls := site.Pulls(name)
		equal(t, "pull requests and issues", []int{len(pulls), len(site.Issues(name))}, []int{int(fault), int(fault)})
		last := pulls[len(pulls)-1]
		equal(t, "the last", fmt.Sprint(last.Number, last.State, last.Body, last.Labels), fmt.Sprint(pull.Number, scmtest.Closed, "withdrawn", p.Labels))
	}
	equal(t, "branches", len(site.Branches(name)), 1)
}

func TestDashboard(t *testing.T) {
	contract(t, func(t *testing.T, site *scmtest.Site, b *bot, name string) {
		repo := b.repo(name)
		keep := func(body string, writes int) string {
			t.Helper()
			site.TakeCounts()
			url, err := b.Dashboard(b.ctx, repo, "Dashboard", body)
			ok(t, err)
			if hosted(site) {
				equal(t, "writes", site.TakeCounts().Writes, writes)
			}
			return url
		}
		if hosted(site) {
			site.OpenIssue(name, "Dashboard", "a person's")
		}
		url := keep("one\n", 1)
		equal(t, "URLs", []string{keep("one\n", 0), keep("two", 1)}, []string{url, url})
		if !hosted(site) {
			text, err := os.ReadFile(url)
			ok(t, err)
			equal(t, "the file", string(text), "# Dashboard\n\ntwo")
			return
		}
		site.CloseIssue(name, 2)
		keep("three", 0)
		issues := site.Issues(name)
		equal(t, "issues", len(issues), 2)
		equal(t, "bodies", []string{issues[0].Body, issues[1].Body}, []string{"a person's", "two"})
	})
}
