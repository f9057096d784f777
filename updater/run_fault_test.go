package updater_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater"
)

var errKilled = errors.New("killed")

func kill() error { return errKilled }

func TestRunFinishesWhatAKilledRunBegan(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.release("net", "1.1.0")
		s.once("Open", kill)
		s.expect(s.try(updater.RunOptions{}), "net 1.1.0 failed")
		s.loseCache()
		s.run("net 1.1.0 created")

		s.release("net", "1.2.0")
		s.once("Edit", kill)
		s.expect(s.try(updater.RunOptions{}), "net 1.2.0 failed")
		tip := s.tip(s.only().Branch)
		s.run("net 1.2.0 updated")
		if pull := s.only(); s.tip(pull.Branch) != tip || !strings.Contains(pull.Title, "1.2.0") {
			t.Errorf("the commit was made again, or the title is %q", pull.Title)
		}

		s.pin("net", "1.2.0")
		s.once("Publish", kill)
		s.expect(s.try(updater.RunOptions{}), "net 1.2.0 failed")
		s.run("net 1.2.0 closed")
	})
}

// failFrom makes the forge fail every write from the first whose path has a part.
func (s *stage) failFrom(part string) {
	var failing atomic.Bool
	s.SetHook(func(r scmtest.Request) scmtest.Fault {
		if r.Write && (failing.Load() || strings.Contains(r.Path, part)) {
			failing.Store(true)
			return scmtest.FailBefore
		}
		return scmtest.NoFault
	})
}

func extrasOf(p scmtest.Pull) string {
	return fmt.Sprint(slices.Sorted(slices.Values(p.Labels)), p.Reviewers, p.Teams, p.Assignees)
}

func TestRunFinishesLabelsAndPeople(t *testing.T) {
	onStages(t, []string{"github", "gitea"}, func(t *testing.T, s *stage) {
		// For the unknown name, Gitea too takes the people one by one.
		s.config = "labels: [deps]\nreviewers: [alice, ghost]\nteams: [platform]\nassignees: [bob]\n"
		check := func(want string) {
			t.Helper()
			if got := extrasOf(s.only()); got != want {
				t.Fatalf("it has %s, want %s", got, want)
			}
		}
		s.release("net", "1.1.0")
		s.failFrom("requested_reviewers")
		s.expect(s.try(updater.RunOptions{}), "net 1.1.0 failed")
		check("[deps] [] [] []")
		s.SetHook(nil)
		s.SetLabels(s.repo, s.only().Number)
		s.holds(fmt.Sprint(s.run("net 1.1.0 updated").Repositories[0].Hints), "ghost")
		check("[] [alice] [platform] [bob]")
		s.idle("net 1.1.0 unchanged")

		s.config += "rules: [{match: {kinds: [module]}, labels: [module]}]\n"
		s.failFrom(fmt.Sprintf("issues/%d/labels", s.only().Number))
		s.expect(s.try(updater.RunOptions{}), "net 1.1.0 failed")
		s.SetHook(nil)
		s.run("net 1.1.0 updated")
		check("[module] [alice] [platform] [bob]")
	})
}

func TestRunSpendsAWriteOnlyForLabelsAndPeople(t *testing.T) {
	s := onOneStage(t)
	for _, step := range []struct {
		module, config string
		writes         int
	}{{"net", "", 1}, {"db", "rules: [{match: {names: [acme/db/aws]}, labels: [deps]}]\n", 3}} {
		s.config = step.config
		s.release(step.module, "1.1.0")
		var writes atomic.Int64
		s.SetHook(func(r scmtest.Request) scmtest.Fault {
			if r.Write && !r.Git {
				writes.Add(1)
			}
			return scmtest.NoFault
		})
		if s.try(updater.RunOptions{}); int(writes.Load()) != step.writes {
			t.Errorf("%s took %d writes, want %d", step.module, writes.Load(), step.writes)
		}
	}
	s.idle("db 1.1.0 unchanged", "net 1.1.0 unchanged")
}

func TestRunOpensNothingWhileAReviewerCannotBeLookedUp(t *testing.T) {
	t.Parallel()
	s := newStage(t, scmtest.New(t, "gitlab"))
	s.config = "reviewers: [alice]\n"
	s.release("net", "1.1.0")
	s.SetHook(func(r scmtest.Request) scmtest.Fault {
		if strings.HasSuffix(r.Path, "/users") {
			return scmtest.FailBefore
		}
		return scmtest.NoFault
	})
	s.expect(s.try(updater.RunOptions{}), "net 1.1.0 failed")
	s.SetHook(nil)
	s.run("net 1.1.0 created")
	s.holds(extrasOf(s.only()), "alice")
}

func TestRunDeletesAStrayBranchOnceItsRunMustBeDead(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.Commit(s.repo, scmtest.Commit{Branch: "tfbump/my-idea", Files: scmtest.Files{"idea": "mine"}})
		s.release("net", "1.1.0")
		s.once("Open", kill)
		s.try(updater.RunOptions{})
		s.pin("net", "1.1.0")
		s.idle()
		s.Clock.Advance(time.Hour)
		s.run()
		if branches := s.Branches(s.repo); len(branches) != 2 || branches["tfbump/my-idea"] == "" {
			t.Errorf("the branches are %v", branches)
		}
	})
}

func TestRunYieldsToACommitThatArrivesAsItWrites(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		pull := s.offer()
		for _, change := range []func(){func() { s.release("net", "1.2.0") }, func() { s.pin("net", "1.2.0") }} {
			s.SetBranch(s.repo, pull.Branch, pull.Head)
			change()
			var theirs string
			s.once("Publish", func() error {
				theirs = s.Commit(s.repo, scmtest.Commit{Branch: pull.Branch, Files: scmtest.Files{"fix.tf": "# mine\n"}})
				return nil
			})
			if update := s.try(updater.RunOptions{}).Repositories[0].Updates[0]; update.Action != updater.Deferred || s.tip(s.only().Branch) != theirs {
				t.Fatalf("the update was %s: %s", update.Action, update.Reason)
			}
		}
	})
}

func TestRunYieldsToANewerRun(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		s.release("net", "1.1.0")
		s.once("Open", func() error { s.run("net 1.1.0 created"); return nil })
		s.run("net 1.1.0 created")
		s.only()

		s.pin("net", "1.1.0")
		s.once("Publish", func() error {
			s.release("net", "1.2.0")
			s.run("net 1.2.0 updated")
			return nil
		})
		s.run("net 1.1.0 deferred")
		s.idle("net 1.2.0 unchanged")
	})
}

func TestRunWithdrawsOverAnEditThatCameBeforeTheDeletion(t *testing.T) {
	onEveryStage(t, func(t *testing.T, s *stage) {
		pull := s.offer()
		s.pin("net", "1.1.0")
		s.once("Publish", func() error { s.rewrite(pull, pull.Title, pull.Body); return nil })
		s.run("net 1.1.0 closed")
		s.pin("net", "1.0.0")
		s.run("net 1.1.0 created")
	})
}

func TestRunRestoresAWithdrawalThatItsEditReplaced(t *testing.T) {
	onStages(t, []string{"github", "gitlab"}, func(t *testing.T, s *stage) {
		pull := s.offer()
		s.release("net", "2.0.0")
		s.SetHook(func(r scmtest.Request) scmtest.Fault {
			if r.Write {
				s.SetHook(nil)
				s.pin("net", "1.1.0")
				s.try(updater.RunOptions{})
			}
			return scmtest.NoFault
		})
		s.run("net 1.1.0 deferred")
		s.holds(s.pull(pull.Number).Body, "Withdrawn")
	})
}

func TestRunKeepsOneLineOpenUnlessAMajorWaits(t *testing.T) {
	s := onOneStage(t)
	s.release("net", "2.0.0")
	s.once("Open", func() error { s.offer(); return nil })
	s.run("net 2.0.0 created")
	s.run("net 1.1.0 unchanged", "net 2.0.0 closed")

	s.must(s.Merge(s.repo, s.only().Number))
	s.run("net 2.0.0 created")
	major := s.only()
	s.SetDraft(s.repo, major.Number, true)
	s.release("net", "1.2.0")
	s.try(updater.RunOptions{})
	s.SetDraft(s.repo, major.Number, false)
	if s.try(updater.RunOptions{}); len(s.openPulls()) != 2 {
		t.Errorf("%d pull requests are open, want the major and the patch", len(s.openPulls()))
	}
}

func TestRunSeesADeclineMadeDuringItsListing(t *testing.T) {
	t.Parallel()
	s := newStage(t, scmtest.New(t, "gitlab"))
	s.Commit(s.repo, scmtest.Commit{Branch: "tfbump/loose", Files: scmtest.Files{"a": "b"}}) // GraphQL cannot settle this one.
	pull := s.offer()
	s.SetHook(func(r scmtest.Request) scmtest.Fault {
		if strings.HasSuffix(r.Path, "/repository/branches") {
			s.SetHook(nil)
			s.Close(s.repo, pull.Number)
		}
		return scmtest.NoFault
	})
	s.run()
}

func TestRunPlansAgainWhenTheBaseMoves(t *testing.T) {
	s := onOneStage(t)
	s.release("net", "1.1.0")
	s.release("db", "1.1.0")
	s.once("Closed", func() error { s.pin("db", "1.1.0"); return nil })
	s.run("net 1.1.0 created")
}

func TestRunCostsOnlyTheListingWhenNothingChanged(t *testing.T) {
	onStages(t, hostedForges(), func(t *testing.T, s *stage) {
		s.push(scmtest.Files{"dns.tf": moduleCall("dns", "1.0.0"), "renovate-like.yaml": "min_age: 0d\n"})
		s.release("dns", "1.0.0", "1.1.0")
		s.release("db", "1.1.0")
		s.release("net", "1.1.0")
		s.run("db 1.1.0 created", "dns 1.1.0 created", "net 1.1.0 created")
		pulls := s.openPulls()
		s.Close(s.repo, pulls[0].Number)
		s.Commit(s.repo, scmtest.Commit{Branch: pulls[1].Branch, Files: scmtest.Files{"fix.tf": "# mine\n"}})
		s.run("dns 1.1.0 kept", "net 1.1.0 unchanged")

		s.TakeCounts()
		_, err := s.Connect(s.Options()).List(t.Context(), scm.Selection{Patterns: []string{s.Owner + "/*"}})
		s.must(err)
		listing := s.TakeCounts()
		s.upstream.ResetCounts()
		s.run("dns 1.1.0 kept", "net 1.1.0 unchanged")
		if got := s.TakeCounts(); got.API > listing.API || got.Git > listing.Git || got.Writes > 0 {
			t.Errorf("the run cost %+v, and a listing %+v", got, listing)
		}
		if n := s.upstream.Count("download") + s.upstream.Count(".tar.gz"); n > 0 {
			t.Errorf("the run made %d downloads", n)
		}
	})
}

// lockedProvider adds a root that locks acme/cloud 4.2.0, and publishes 4.4.0.
func (s *stage) lockedProvider() {
	s.upstream.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.2.0"})
	s.upstream.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0"})
	s.push(scmtest.Files{
		"app/main.tf":             "terraform {\n  required_providers {\n    cloud = { source = \"acme/cloud\", version = \"4.2.0\" }\n  }\n}\n",
		"app/.terraform.lock.hcl": "provider \"registry.terraform.io/acme/cloud\" {\n  version     = \"4.2.0\"\n  constraints = \"4.2.0\"\n  hashes = [\n    \"h1:old\",\n  ]\n}\n",
	})
}

func TestRunDryWritesAndDownloadsNothing(t *testing.T) {
	s := onOneStage(t)
	s.lockedProvider()
	s.TakeCounts()
	fleet := s.runWith(updater.RunOptions{DryRun: true, Bodies: true}, "cloud 4.4.0 created")
	s.holds(fleet.Repositories[0].Updates[0].Body, "app/main.tf")
	if writes, zips := s.TakeCounts().Writes, s.upstream.Count(".zip"); writes+zips > 0 {
		t.Errorf("a dry run made %d writes and %d downloads", writes, zips)
	}
}

func TestRunFailsOnlyTheUpdateThatCannotBeRendered(t *testing.T) {
	s := onOneStage(t)
	s.lockedProvider()
	s.run("cloud 4.4.0 created")
	before := s.only()

	s.upstream.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.5.0"})
	s.upstream.Fail(registrytest.Fault{Match: ".zip", Status: 500})
	s.release("net", "1.1.0")
	fleet := s.try(updater.RunOptions{})
	s.expect(fleet, "cloud 4.5.0 failed", "net 1.1.0 created")
	s.holds(fleetErrors(fleet), "acme/cloud", ".zip")
	if now := s.pull(before.Number); now.Head != before.Head || now.Body != before.Body {
		t.Error("the pull request changed")
	}
}

func TestRunWritesAnIncompleteDescriptionAgain(t *testing.T) {
	s := onOneStage(t)
	s.config = automergeAll
	s.upstream.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.1.0", Repository: "github.com/acme/terraform-aws-net",
		Files: registrytest.Files{"main.tf": "# 1.1.0\n"}})
	s.upstream.AddReleaseNotes("github.com/acme/terraform-aws-net", "v1.1.0", "Faster peering")
	heal := s.upstream.Fail(registrytest.Fault{Match: "github.com", Status: 503})
	s.run("net 1.1.0 created")
	s.SetChecks(s.repo, s.only().Head, scm.Checks{Passed: 1})
	s.idle("net 1.1.0 unchanged")
	heal()
	s.run("net 1.1.0 updated")
	s.holds(s.only().Body, "Faster peering")
	s.run("net 1.1.0 merged")
}

// fleet adds repositories like the first, and publishes an update for all.
func (s *stage) fleet(n int) {
	for i := range n {
		s.CreateRepo(fmt.Sprint("more-", i), scmtest.Plain, scmtest.Files{"net.tf": moduleCall("net", "1.0.0")})
	}
	s.release("net", "1.1.0")
}

func TestRunContainsARepositorysFailure(t *testing.T) {
	s := onOneStage(t)
	s.fleet(3)
	s.push(scmtest.Files{"renovate-like.yaml": "majors: sometimes\n"})
	s.hook(func(_ string, repo *scm.Repo) error {
		switch {
		case strings.HasSuffix(repo.Name, "0"):
			panic("out of range")
		case strings.HasSuffix(repo.Name, "1"):
			return errors.New("GET https://user:hunter2@example.test/x failed")
		}
		return nil
	})
	fleet := s.try(updater.RunOptions{})
	s.expect(fleet, "net 1.1.0 created")
	errs := fleetErrors(fleet)
	s.holds(errs, "infra: renovate-like.yaml:1: ", "out of range", "example.test/x")
	if strings.Contains(errs, "hunter2") {
		t.Errorf("a password shows in %s", errs)
	}
}

func TestRunTimesARepositoryOut(t *testing.T) {
	s := onOneStage(t)
	b := s.newBot(s.cacheDir)
	b.updater.Config.RepositoryTimeout = 50 * time.Millisecond
	release := make(chan struct{})
	defer close(release)
	s.SetHook(func(r scmtest.Request) scmtest.Fault {
		if r.Git {
			<-release
			return scmtest.DropBefore
		}
		return scmtest.NoFault
	})
	fleet, err := b.run(t.Context(), s.Connect(b.options), updater.RunOptions{})
	s.must(err)
	s.holds(fleetErrors(fleet), "raise repository_timeout")
}

func TestRunHaltsCleanlyAndTheNextGoesOn(t *testing.T) {
	for _, cause := range []string{"quota", "stop"} {
		t.Run(cause, func(t *testing.T) {
			s := onOneStage(t)
			s.config = "concurrency: 1\n"
			s.fleet(1)
			s.release("db", "1.1.0")
			stop, until, opens := make(chan struct{}), s.Clock.Now().Add(time.Hour), 0
			s.hook(func(call string, _ *scm.Repo) error {
				if call != "Open" {
					return nil
				}
				if opens++; cause == "stop" && opens == 1 {
					close(stop)
				} else if cause == "quota" && opens > 1 {
					return &transport.QuotaError{Host: "forge", Until: until}
				}
				return nil
			})
			second, later := "deferred", "created"
			if cause == "stop" { // A branch that is pushed still gets its pull request.
				second, later = "created", "unchanged"
			}
			fleet := s.runWith(updater.RunOptions{Stop: stop}, "db 1.1.0 created", "net 1.1.0 "+second)
			s.holds(fleet.Repositories[1].Skipped[0].Reason, "deferred")
			if fleet.ResumeAt.Equal(until) != (cause == "quota") {
				t.Errorf("it resumes at %v", fleet.ResumeAt)
			}
			s.wrap = nil
			s.run("db 1.1.0 unchanged", "net 1.1.0 "+later, "net 1.1.0 created")
		})
	}
}

func TestRunStopsWithoutWaitingForARead(t *testing.T) {
	s := onOneStage(t)
	stop, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	stopOnce := sync.OnceFunc(func() { close(stop) })
	s.SetHook(func(r scmtest.Request) scmtest.Fault {
		if r.Git {
			stopOnce()
			<-release
			return scmtest.DropBefore
		}
		return scmtest.NoFault
	})
	s.holds(s.runWith(updater.RunOptions{Stop: stop}).Repositories[0].Skipped[0].Reason, "deferred: the run was stopped")
}

func TestRunShardsShareOutTheFleet(t *testing.T) {
	s := onOneStage(t)
	s.fleet(5)
	var names []string
	for shard := range 3 {
		fleet := s.try(updater.RunOptions{DryRun: true, Shard: shard, Shards: 3})
		if len(fleet.Repositories) == 6 {
			t.Errorf("shard %d took everything", shard)
		}
		for _, result := range fleet.Repositories {
			names = append(names, result.Repository)
		}
	}
	if slices.Sort(names); len(names) != 6 || len(slices.Compact(names)) != 6 {
		t.Errorf("the shards took %q", names)
	}
}
