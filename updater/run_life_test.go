package updater_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/reconcile"
)

func TestRunWalksEachEnvironmentThroughAMajor(t *testing.T) {
	alwaysOnGitea(t, func(t *testing.T, s *stage) {
		changelog := ""
		for _, v := range []string{"6.10.0", "6.13.1", "7.2.0"} {
			changelog = "## " + v + "\n\n* News of " + v + "\n\n" + changelog
			s.upstream.AddModule(registrytest.Module{Address: "acme/rds/aws", Version: v, Repository: "github.com/acme/terraform-aws-rds",
				Files: registrytest.Files{"main.tf": "# " + v + "\n", "CHANGELOG.md": changelog}})
		}
		environments := func(prod, staging, dev string) scmtest.Files {
			return scmtest.Files{"envs/prod/db.tf": moduleCall("rds", prod), "envs/staging/db.tf": moduleCall("rds", staging), "envs/dev/db.tf": moduleCall("rds", dev)}
		}
		check := func(want scmtest.Files) scmtest.Pull {
			t.Helper()
			pull := s.only()
			files := s.Files(s.repo, pull.Branch)
			for path, content := range want {
				if files[path] != content {
					t.Fatalf("%s is:\n%s", path, files[path])
				}
			}
			return pull
		}
		s.push(environments("6.10.0", "~> 6.10", "~> 6.0"))

		s.run("rds 6.13.1 created")
		pull := check(environments("6.13.1", "~> 6.13", "~> 6.0"))
		s.holds(pull.Body, "News of 6.13.1")
		if strings.Contains(pull.Body, "News of 7") || strings.Contains(pull.Body, "News of 6.10") {
			t.Errorf("the excerpt strays from its range:\n%s", pull.Body)
		}
		s.idle("rds 6.13.1 unchanged")

		s.must(s.Merge(s.repo, pull.Number))
		s.run("rds 7.2.0 created")
		check(environments("7.2.0", "~> 7.2", "~> 7.0"))
		if s.tip(pull.Branch) != "" {
			t.Error("the merged branch is still there")
		}
	})
}

func TestRunRebuildsOnlyForNewEditsOrAnEditedFile(t *testing.T) {
	alwaysOnGitea(t, func(t *testing.T, s *stage) {
		pull := s.offer()
		s.push(scmtest.Files{"README.md": "hello\n"})
		s.loseCache()
		s.idle("net 1.1.0 unchanged")

		s.push(scmtest.Files{"net.tf": "# The network.\n" + moduleCall("net", "1.0.0")})
		s.run("net 1.1.0 updated")
		s.holds(s.Files(s.repo, pull.Branch)["net.tf"], "# The network.", "1.1.0")

		s.release("net", "1.2.0")
		s.run("net 1.2.0 updated")
		if now := s.only(); now.Number != pull.Number || !strings.Contains(now.Title, "1.2.0") {
			t.Errorf("the open pull request is %d %q", now.Number, now.Title)
		}
		if log := s.Log(s.repo, pull.Branch); log[1].ID != s.tip("main") {
			t.Error("the branch is not one commit on the base")
		}

		// A new major changes only the list of next steps.
		tip := s.tip(pull.Branch)
		s.release("net", "2.0.0")
		s.run("net 1.2.0 updated")
		if s.tip(pull.Branch) != tip {
			t.Error("a change of text moved the branch")
		}
		s.idle("net 1.2.0 unchanged")
	})
}

func TestRunWithdrawsWhatIsNoLongerNeeded(t *testing.T) {
	alwaysOnGitea(t, func(t *testing.T, s *stage) {
		pull := s.offer()
		s.pin("net", "1.1.0")
		s.run("net 1.1.0 closed")
		if closed := s.pull(pull.Number); closed.State != scmtest.Closed || s.tip(pull.Branch) != "" {
			t.Fatalf("it is %s, and its branch is at %q", closed.State, s.tip(pull.Branch))
		}
		s.holds(s.pull(pull.Number).Body, "Withdrawn", "the base branch has this update")
		s.idle()

		// Reopened, it is open like any other: closing it now declines it.
		s.pin("net", "1.0.0")
		s.must(s.Reopen(s.repo, pull.Number))
		s.run("net 1.1.0 updated")
		if body := s.only().Body; strings.Contains(body, "Withdrawn") {
			t.Errorf("it still says:\n%s", body)
		}
		s.Close(s.repo, pull.Number)
		s.idle()
	})
}

func TestRunOffersAWithdrawnUpdateAgain(t *testing.T) {
	s := onOneStage(t)
	s.offer()
	s.config = "rules: [{match: {names: [acme/net/aws]}, ignore: true}]\n"
	s.run("net 1.1.0 closed")
	s.config = ""
	s.run("net 1.1.0 created")
}

func TestRunNeverClosesForAFailureOrALimit(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		pull := s.offer()
		failing := func(mention string, want ...string) {
			t.Helper()
			fleet := s.try(updater.RunOptions{})
			s.holds(fleetErrors(fleet), mention)
			s.expect(fleet, want...)
			if now := s.only(); now.Body != pull.Body || now.Head != pull.Head {
				t.Fatalf("the pull request changed after a failure of %s", mention)
			}
		}
		heal := s.upstream.Fail(registrytest.Fault{Match: "acme/net", Status: 503})
		failing("acme/net", "net 1.1.0 kept")
		heal()

		s.runWith(updater.RunOptions{Only: []string{"acme/db/aws"}}, "net 1.1.0 kept")

		s.push(scmtest.Files{"net.tf": "module {"})
		failing("net.tf:1", "net 1.1.0 kept")

		s.push(scmtest.Files{"net.tf": moduleCall("net", "1.1.0"), "renovate-like.yaml": "\nmajros: never\n"})
		failing("renovate-like.yaml:2")

		s.push(scmtest.Files{"renovate-like.yaml": ""})
		s.once("Closed", func() error { return errors.New("no listing today") })
		failing("no listing today")
	})
}

func TestRunClosesBesideARootThatWasAlwaysBroken(t *testing.T) {
	s := onOneStage(t)
	s.push(scmtest.Files{"fixture/bad.tf": "module {"})
	s.release("net", "1.1.0")
	s.expect(s.try(updater.RunOptions{}), "net 1.1.0 created")
	s.pin("net", "1.1.0")
	s.expect(s.try(updater.RunOptions{}), "net 1.1.0 closed")
}

func TestRunLeavesOthersCommitsAlone(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		pull := s.offer()
		s.release("net", "1.2.0")
		for name, commit := range map[string]scmtest.Commit{
			"added":    {Files: scmtest.Files{"fix.tf": "# mine\n"}},
			"amended":  {Files: scmtest.Files{"fix.tf": "# mine\n"}, Amend: true},
			"reworded": {Message: "Say why\n\n" + s.Log(s.repo, pull.Branch)[0].Message, Amend: true},
		} {
			s.SetBranch(s.repo, pull.Branch, pull.Head)
			commit.Branch = pull.Branch
			theirs := s.Commit(s.repo, commit)
			s.run("net 1.1.0 kept")
			if s.tip(pull.Branch) != theirs {
				t.Fatalf("the %s commit was overwritten", name)
			}
		}
		s.holds(s.only().Body, "will not update or close", "someone else's commits")
		s.pin("net", "1.2.0")
		s.idle("net 1.1.0 kept")

		s.pin("net", "1.0.0")
		s.SetBranch(s.repo, pull.Branch, pull.Head)
		s.run("net 1.2.0 updated")
		if body := s.only().Body; strings.Contains(body, "will not update") {
			t.Errorf("it still says:\n%s", body)
		}
	})
}

func TestRunOverwritesIgnoredAuthorsOnlyToRebuild(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.config = "ignored_authors: [docs@example.test]\n"
		pull := s.offer()
		s.Commit(s.repo, scmtest.Commit{Branch: pull.Branch, Author: "docs", Files: scmtest.Files{"README.md": "docs\n"}})
		s.idle("net 1.1.0 unchanged")
		s.release("net", "1.2.0")
		s.run("net 1.2.0 updated")
	})
}

func TestRunKnowsItsOwnPullRequests(t *testing.T) {
	onStages(t, hostedForges(), func(t *testing.T, s *stage) {
		ours := s.offer()
		s.pin("net", "1.1.0")
		s.run("net 1.1.0 closed")
		s.pin("net", "1.0.0")

		copied := scmtest.Pull{Pull: scm.Pull{Branch: ours.Branch, Title: ours.Title, Body: ours.Body}, Fork: true}
		s.Close(s.repo, s.OpenPull(s.repo, copied))
		fork := s.OpenPull(s.repo, copied)
		s.run("net 1.1.0 created")

		// Someone's own pull request from our branch takes the branch.
		s.Close(s.repo, s.only().Number)
		theirs := s.OpenPull(s.repo, scmtest.Pull{Pull: scm.Pull{Branch: ours.Branch, Title: "Mine now"}})
		s.release("net", "1.2.0")
		s.idle("net 1.2.0 kept")
		if s.pull(fork).State != scmtest.Open || s.pull(theirs).State != scmtest.Open {
			t.Error("someone's pull request was closed")
		}
	})
}

func TestRunKeepsWhatPeopleChanged(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.config = "labels: [deps, terraform]\nreviewers: [alice]\nassignees: [bob]\n"
		pull := s.offer()
		if got := fmt.Sprint(slices.Sorted(slices.Values(pull.Labels)), pull.Reviewers, pull.Assignees); got != "[deps terraform] [alice] [bob]" {
			t.Fatalf("labels, reviewers and assignees are %s", got)
		}
		s.SetLabels(s.repo, pull.Number, "terraform")
		s.rewrite(pull, "INFRA-1 "+pull.Title, "A note.\n\n"+pull.Body+"\n\nAnother.")
		s.SetDraft(s.repo, pull.Number, true)
		s.idle("net 1.1.0 unchanged")

		s.config += "rules: [{match: {kinds: [module]}, labels: [deps, module]}]\n"
		s.run("net 1.1.0 updated")
		s.holds(s.only().Title, "INFRA-1")

		s.release("net", "1.2.0")
		s.run("net 1.2.0 updated")
		if now := s.only(); !now.Draft || fmt.Sprint(slices.Sorted(slices.Values(now.Labels))) != "[module terraform]" {
			t.Errorf("draft is %t and labels are %q", now.Draft, now.Labels)
		}
	})
}

func TestRunSetsAndLiftsItsOwnDraft(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.upstream.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.1.0", Files: registrytest.Files{"main.tf": `variable "cidr" {}`}})
		s.run("net 1.1.0 created")
		if !s.only().Draft {
			t.Fatal("an update that needs a new argument is no draft")
		}
		s.release("net", "1.2.0")
		s.run("net 1.2.0 updated")
		if s.only().Draft {
			t.Fatal("it is still a draft")
		}
	})
}

func TestRunHonoursDeclines(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.release("net", "1.0.1")
		s.Close(s.repo, s.offer().Number)
		s.idle()
		s.loseCache()
		s.idle()

		s.release("net", "1.2.0")
		s.run("net 1.2.0 created")
		s.must(s.Merge(s.repo, s.only().Number))
		s.release("net", "2.0.0")
		s.run("net 2.0.0 created")
		major := s.only()
		s.Close(s.repo, major.Number)
		s.release("net", "2.1.0", "3.0.0")
		s.Clock.Advance(48 * time.Hour)
		s.idle()

		s.must(s.Reopen(s.repo, major.Number))
		s.run("net 2.1.0 updated")
	})
}

func TestRunSurvivesALostOrNewerMarker(t *testing.T) {
	s := onOneStage(t)
	pull := s.offer()
	s.rewrite(pull, pull.Title, strings.Replace(pull.Body, "<!-- tfbump:1 ", "<!-- tfbump:2 ", 1))
	s.pin("net", "1.1.0")
	s.idle(pull.Branch + "  kept")

	s.pin("net", "1.0.0")
	s.rewrite(pull, pull.Title, "Gone.")
	s.run("net 1.1.0 updated")
	s.idle("net 1.1.0 unchanged")

	s.rewrite(pull, pull.Title, "No, thanks.")
	s.Close(s.repo, pull.Number)
	s.idle("net 1.1.0 kept")
}

func TestRunReusesTheBranchOfAFinishedPullRequest(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		pull := s.offer()
		work := func() {
			s.Clock.Advance(time.Second)
			s.Commit(s.repo, scmtest.Commit{Branch: pull.Branch, Files: scmtest.Files{"notes": s.Clock.Now().String()}})
		}
		work()
		s.must(s.Merge(s.repo, pull.Number))
		s.release("net", "1.2.0")
		s.run("net 1.2.0 created")

		work()
		s.Close(s.repo, s.only().Number)
		s.release("net", "1.3.0")
		s.run("net 1.3.0 created")

		// No pull request keeps a commit that was pushed after the close.
		s.Close(s.repo, s.only().Number)
		work()
		s.release("net", "1.4.0")
		s.idle("net 1.4.0 kept")
	})
}

func TestRunKeepsToMaxOpenPRs(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.push(scmtest.Files{"renovate-like.yaml": "max_open_prs: 1\n"})
		s.release("net", "1.1.0")
		s.release("db", "1.1.0")
		s.run("db 1.1.0 created", "net 1.1.0 deferred")
		s.idle("db 1.1.0 unchanged", "net 1.1.0 deferred")
		s.pin("db", "1.1.0")
		s.run("db 1.1.0 closed", "net 1.1.0 created")
	})
}

func TestRunKeepsBaseBranchesApart(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.Commit(s.repo, scmtest.Commit{Branch: "release/1", Files: scmtest.Files{"VERSION": "1\n"}})
		s.config = "base_branches: [main, release/1, absent]\n"
		s.release("net", "1.1.0")
		s.run("net 1.1.0 created", "net 1.1.0 created")
		pulls := s.openPulls()
		if pulls[0].Base != "main" || pulls[1].Base != "release/1" || s.Log(s.repo, pulls[1].Branch)[1].ID != s.tip("release/1") {
			t.Fatalf("the bases are %s and %s", pulls[0].Base, pulls[1].Base)
		}
		s.Close(s.repo, pulls[0].Number)
		s.idle("net 1.1.0 unchanged")
		s.config = ""
		s.idle()
	})
}

func TestRunFollowsAChangeOfGroupOrSplit(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.push(scmtest.Files{"prod/net.tf": moduleCall("net", "1.0.0")})
		s.release("db", "1.1.0")
		s.release("net", "1.1.0")
		s.run("db 1.1.0 created", "net 1.1.0 created")

		s.config = "rules: [{match: {kinds: [module]}, group: all}]\n"
		s.try(updater.RunOptions{})
		group := s.only()
		s.holds(s.Log(s.repo, group.Branch)[0].Message, "acme/db/aws 1.1.0", "acme/net/aws 1.1.0")

		// A run for one member must not drop the other.
		s.try(updater.RunOptions{Only: []string{"acme/db/aws"}})
		if now := s.only(); now.Head != group.Head || now.Body != group.Body {
			t.Fatal("a limited run changed the group")
		}

		s.config = "split: root\n"
		s.try(updater.RunOptions{})
		s.idle("db 1.1.0 unchanged", "net 1.1.0 unchanged", "net 1.1.0 unchanged")
		if len(s.Branches(s.repo)) != 4 {
			t.Errorf("the branches are %v", s.Branches(s.repo))
		}
	})
}

func TestRunCommitsAsConfigured(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.config = "commit: {author: 'Bump <bump@example.test>', sign_off: true}\ntitle: 'chore(deps): {name} {to}'\n"
		pull := s.offer()
		commit := s.Log(s.repo, pull.Branch)[0]
		s.holds(commit.Message, "chore(deps): acme/net/aws 1.1.0\n\nSigned-off-by: Bump <bump@example.test>\nTfbump-Commit: v1 ")
		if commit.Author.Email != "bump@example.test" || pull.Title != "chore(deps): acme/net/aws 1.1.0" {
			t.Errorf("the author is %v and the title %q", commit.Author, pull.Title)
		}
	})
}

func TestRunKnowsTheCommitsThatItMadeAsAnApp(t *testing.T) {
	t.Parallel()
	github := scmtest.NewGitHub(t)
	s := newStage(t, github.Site)
	s.app = github.InstallApp(s.Owner)
	s.offer()
	s.release("net", "1.2.0")
	s.once("Edit", kill) // Now only the trailer vouches for the commit.
	s.try(updater.RunOptions{})
	s.loseCache()
	s.release("net", "1.3.0")
	s.run("net 1.3.0 updated")
	s.idle("net 1.3.0 unchanged")
}

const automergeAll = "rules: [{match: {kinds: [module]}, automerge: true}]\n"

func TestRunAutomergesOneAtATimeAndNotAfterARevert(t *testing.T) {
	onStages(t, hostedForges(), func(t *testing.T, s *stage) {
		s.config = automergeAll
		s.release("db", "1.1.0")
		s.release("net", "1.1.0")
		s.run("db 1.1.0 created", "net 1.1.0 created")
		for _, pull := range s.openPulls() {
			s.SetChecks(s.repo, pull.Head, scm.Checks{Passed: 1})
		}
		s.runWith(updater.RunOptions{DryRun: true}, "db 1.1.0 merged", "net 1.1.0 unchanged")
		s.run("db 1.1.0 merged", "net 1.1.0 unchanged")
		// Gitea works out in the background whether the other one still merges.
		for try := 0; len(s.openPulls()) > 0 && try < 100; try++ {
			s.try(updater.RunOptions{})
			time.Sleep(time.Duration(try) * 10 * time.Millisecond)
		}
		if files := s.Files(s.repo, "main"); files["net.tf"] != moduleCall("net", "1.1.0") || len(s.Branches(s.repo)) != 1 {
			t.Fatalf("main has %q, and the branches are %v", files, s.Branches(s.repo))
		}

		s.pin("net", "1.0.0")
		s.run("net 1.1.0 created")
		s.SetChecks(s.repo, s.only().Head, scm.Checks{Passed: 1})
		s.holds(s.run("net 1.1.0 unchanged").Repositories[0].Updates[0].Reason, "reverted")
	})
}

func TestRunAutomergesOnlyWhatIsSafe(t *testing.T) {
	onStages(t, hostedForges(), func(t *testing.T, s *stage) {
		s.config = automergeAll + "ignored_authors: [docs]\n"
		refused := func(version, reason string, checks scm.Checks, act func(scmtest.Pull)) {
			t.Helper()
			s.release("net", version)
			s.try(updater.RunOptions{})
			if act != nil {
				act(s.only())
			}
			s.SetChecks(s.repo, s.tip(s.only().Branch), checks)
			s.holds(s.run("net " + version + " unchanged").Repositories[0].Updates[0].Reason, reason)
		}
		green := scm.Checks{Passed: 1}
		refused("1.1.0", "no check", scm.Checks{}, nil)
		refused("1.2.0", "pending", scm.Checks{Passed: 1, Pending: 1}, nil)
		refused("1.3.0", "failed", scm.Checks{Passed: 1, Failed: 1}, nil)
		refused("1.4.0", "not the commit", green, func(p scmtest.Pull) {
			s.Commit(s.repo, scmtest.Commit{Branch: p.Branch, Author: "docs", Files: scmtest.Files{"README.md": "docs\n"}})
		})
		refused("1.5.0", "draft", green, func(p scmtest.Pull) { s.SetDraft(s.repo, p.Number, true) })
		s.pin("net", "1.5.0")
		refused("2.0.0", "breaking", green, nil)
	})
}

func TestRunAutomergesNoCommitThatAnEditedMarkerVouchesFor(t *testing.T) {
	s := onOneStage(t)
	s.config = automergeAll
	pull := s.offer()
	for _, amend := range []bool{true, false} {
		s.SetBranch(s.repo, pull.Branch, pull.Head)
		head := s.Commit(s.repo, scmtest.Commit{Branch: pull.Branch, Amend: true, Files: scmtest.Files{"extra.tf": "# unreviewed\n"}})
		if !amend {
			// The head alone then makes only our edit, on a parent that is not the base's.
			s.Commit(s.repo, scmtest.Commit{Branch: pull.Branch, Amend: true, Files: scmtest.Files{"net.tf": moduleCall("net", "1.0.0")}})
			head = s.Commit(s.repo, scmtest.Commit{Branch: pull.Branch, Files: scmtest.Files{"net.tf": moduleCall("net", "1.1.0")}})
		}
		marker := reconcile.Read([]scm.Pull{pull.Pull})[0].Marker
		marker.Head = head
		s.rewrite(s.only(), pull.Title, marker.String())
		s.SetChecks(s.repo, head, scm.Checks{Passed: 1})
		s.holds(s.run("net 1.1.0 unchanged").Repositories[0].Updates[0].Reason, "not just tfbump's edits")
	}
}

func TestRunAutomergesByItsOwnVerdictAndNotTheMarkers(t *testing.T) {
	for name, c := range map[string]struct {
		files  registrytest.Files
		reason string
	}{
		"interface": {registrytest.Files{"main.tf": "# no output\n"}, "breaking"},
		"changelog": {registrytest.Files{"main.tf": `output "id" { value = 1 }`, "CHANGELOG.md": "## 1.2.0\n\n### BREAKING CHANGES\n\n* Subnets are replaced\n"}, "breaking"},
		"callers":   {registrytest.Files{"main.tf": `variable "cidr" {}`}, "draft"},
	} {
		t.Run(name, func(t *testing.T) {
			s := onOneStage(t)
			s.config = automergeAll
			for v, files := range map[string]registrytest.Files{"1.1.0": {"main.tf": `output "id" { value = 1 }`}, "1.2.0": c.files} {
				s.upstream.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Repository: "github.com/acme/terraform-aws-net", Files: files})
			}
			s.pin("net", "1.1.0")
			s.run("net 1.2.0 created")
			pull := s.only()
			marker := reconcile.Read([]scm.Pull{pull.Pull})[0].Marker
			marker.Breaking, marker.Unready = false, false
			s.rewrite(pull, pull.Title, marker.String())
			s.SetDraft(s.repo, pull.Number, false)
			s.SetChecks(s.repo, pull.Head, scm.Checks{Passed: 1})
			s.holds(s.run("net 1.2.0 unchanged").Repositories[0].Updates[0].Reason, c.reason)
		})
	}
}

func TestRunKeepsADashboard(t *testing.T) {
	onStages(t, hostedForges(), func(t *testing.T, s *stage) {
		s.config = "dashboard: true\n"
		declined := s.offer()
		s.Close(s.repo, declined.Number)
		s.release("db", "1.1.0")
		s.push(scmtest.Files{"@alice <b>/bad.tf": "module {"})
		s.try(updater.RunOptions{})
		issues := s.Issues(s.repo)
		if len(issues) != 1 {
			t.Fatalf("there are %d issues", len(issues))
		}
		s.holds(issues[0].Body, "## Open", s.only().URL, "## Held", "## Declined", declined.URL, "## Errors", "`@alice <b>/bad.tf:1`")

		s.hook(func(call string, _ *scm.Repo) error { return errors.New("a warm run called " + call) })
		s.SetHook(func(r scmtest.Request) scmtest.Fault {
			if r.Write || strings.Contains(r.Path, "issues") {
				t.Errorf("a warm run asked for %s %s", r.Method, r.Path)
			}
			return scmtest.NoFault
		})
		s.expect(s.try(updater.RunOptions{}), "db 1.1.0 unchanged")
	})
}
