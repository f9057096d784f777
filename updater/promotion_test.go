package updater_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
)

const (
	day       = 24 * time.Hour
	promotion = `
environments:
  - {name: staging, strategy: preserve, paths: ["staging/**"], repositories: ["*/*-staging"]}
  - {name: prod, strategy: exact, paths: ["prod/**"], after: staging, soak: 3d}
`
)

// promotionStage has staging and prod at net 1.0.0, and only prod's updates in view.
func promotionStage(t *testing.T, staging string) *stage {
	s := onOneStage(t)
	s.config = promotion + "rules:\n  - {match: {environments: [staging]}, ignore: true}\n"
	s.Commit(s.repo, scmtest.Commit{Delete: []string{"net.tf", "db.tf"}, Files: scmtest.Files{"prod/net.tf": moduleCall("net", "1.0.0")}})
	if staging != "" {
		s.pinStaging(staging)
	}
	return s
}

func (s *stage) pinStaging(version string) {
	s.push(scmtest.Files{"staging/net.tf": moduleCall("net", version)})
}

func (s *stage) releaseNow(version string) {
	s.upstream.AddModule(registrytest.Module{Address: "acme/net/aws", Version: version, Date: s.Clock.Now(), Files: registrytest.Files{"main.tf": ""}})
}

func (s *stage) waits(fleet *updater.Fleet, reason string) {
	s.t.Helper()
	var reasons []string
	for _, result := range fleet.Repositories {
		for _, h := range result.Held {
			reasons = append(reasons, h.Version+": "+h.Reason)
		}
	}
	s.holds(strings.Join(reasons, "\n"), reason)
}

func (s *stage) soakEnd() string {
	return s.Clock.Now().Add(3 * day).UTC().Format("2006-01-02 15:04 UTC")
}

func TestPromotionWaitsForTheSoakAndNeedsNoCache(t *testing.T) {
	s := promotionStage(t, "1.0.0")
	s.release("net", "1.1.0")
	s.waits(s.run(), "1.1.0: staging does not have it yet")

	s.pinStaging("1.1.0")
	until := s.soakEnd()
	// More commits than one page of history, some of them in staging's own folder.
	for i := range 40 {
		s.Clock.Advance(time.Hour)
		s.push(scmtest.Files{[]string{"README.md", "README.md", "README.md", "staging/notes.tf"}[i%4]: "# " + strconv.Itoa(i) + "\n"})
	}
	s.waits(s.run(), "1.1.0: it soaks in staging until "+until)
	s.TakeCounts()
	s.run()
	if counts := s.TakeCounts(); counts.Git != 0 {
		t.Errorf("a run with nothing new made %d git requests", counts.Git)
	}

	s.Clock.Advance(2 * day)
	s.loseCache()
	s.run("net 1.1.0 created")
}

func TestPromotionOffersWhatSoakedUntilItIsRolledBack(t *testing.T) {
	s := promotionStage(t, "1.0.0")
	s.release("net", "1.1.0", "1.2.0", "1.3.0")
	s.pinStaging("1.1.0")
	s.Clock.Advance(4 * day)
	s.pinStaging("1.2.0")
	s.Clock.Advance(day)
	s.pinStaging("1.3.0")
	s.run("net 1.1.0 created")

	s.pinStaging("1.0.0")
	s.run("net 1.1.0 closed")
	s.pinStaging("1.1.0")
	fleet := s.run()
	s.waits(fleet, "1.3.0: staging does not have it yet")
	s.waits(fleet, "1.1.0: it soaks in staging until "+s.soakEnd())
}

func TestPromotionCountsARangeFromEachReleaseDate(t *testing.T) {
	s := promotionStage(t, "~> 1.0")
	s.Clock.Advance(10 * day)
	s.releaseNow("1.1.0")
	s.waits(s.run(), "1.1.0: it soaks in staging until "+s.soakEnd())
	s.Clock.Advance(day)
	s.releaseNow("1.2.0")
	s.Clock.Advance(3 * day)
	s.releaseNow("1.3.0")
	s.run("net 1.2.0 created")

	s.release("net", "1.4.0")
	s.waits(s.try(updater.RunOptions{DryRun: true}), "1.4.0: staging has it through a range, and it has no release date")
}

func TestPromotionCountsTheLockedVersion(t *testing.T) {
	s := promotionStage(t, "")
	for _, v := range []string{"4.2.0", "4.3.0", "4.4.0"} {
		s.upstream.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: v, Date: s.Clock.Now()})
	}
	pin := func(constraint string) string {
		return "terraform {\n  required_providers {\n    cloud = { source = \"acme/cloud\", version = \"" + constraint + "\" }\n  }\n}\n"
	}
	s.push(scmtest.Files{
		"prod/cloud.tf": pin("4.2.0"), "staging/cloud.tf": pin("~> 4.0"),
		"staging/.terraform.lock.hcl": "provider \"registry.terraform.io/acme/cloud\" {\n  version = \"4.3.0\"\n}\n",
	})
	s.Clock.Advance(4 * day)
	// Staging does not use net, so that is not held.
	s.release("net", "1.1.0")
	s.run("cloud 4.3.0 created", "net 1.1.0 created")
}

func TestPromotionHoldsWhileTheEarlierEnvironmentCannotBeRead(t *testing.T) {
	s := promotionStage(t, "")
	s.push(scmtest.Files{"staging/net.tf": "module {"})
	s.release("net", "1.1.0")
	fleet := s.try(updater.RunOptions{})
	s.expect(fleet)
	s.holds(fleetErrors(fleet), "cannot tell whether staging uses acme/net/aws")
}

func TestPromotionHoldsIfTheEarlierEnvironmentIsNowhere(t *testing.T) {
	s := promotionStage(t, "")
	s.release("net", "1.1.0")
	s.waits(s.run(), "1.1.0: prod comes after staging, which is in none of the repositories")
}

func TestPromotionWithNoSoakNeedsNoReleaseDate(t *testing.T) {
	s := promotionStage(t, "~> 1.0")
	s.config = strings.Replace(s.config, ", soak: 3d", "", 1)
	s.release("net", "1.1.0")
	s.run("net 1.1.0 created")
}

func TestPromotionNamesAPinThatBothEnvironmentsShare(t *testing.T) {
	s := promotionStage(t, "")
	s.config = promotion
	const call = "module \"app\" {\n  source = \"../app\"\n}\n"
	s.push(scmtest.Files{"prod/net.tf": call, "staging/net.tf": call, "app/net.tf": moduleCall("net", "1.0.0")})
	s.release("net", "1.1.0")
	s.waits(s.run(), "1.1.0: staging does not have it yet; app/net.tf:3 is the pin of staging too")
}

func TestPromotionLooksAcrossRepositoriesInALimitedRun(t *testing.T) {
	s := promotionStage(t, "")
	s.release("net", "1.1.0")
	other := s.CreateRepo("app-staging", scmtest.Plain, scmtest.Files{"net.tf": moduleCall("net", "1.1.0")})
	limited := updater.RunOptions{Repositories: []string{s.repo}}
	s.waits(s.runWith(limited), "1.1.0: it soaks in staging ("+other+") until "+s.soakEnd())
	s.Clock.Advance(3 * day)
	s.runWith(limited, "net 1.1.0 created")
}

func TestPromotionNamesNoPrivateRepositoryInAPublicOne(t *testing.T) {
	s := promotionStage(t, "")
	s.release("net", "1.1.0")
	s.CreateRepo("app-staging", scmtest.Plain, scmtest.Files{"net.tf": moduleCall("net", "1.1.0")})
	open := s.CreateRepo("open", scmtest.Public, scmtest.Files{"prod/net.tf": moduleCall("net", "1.0.0")})
	s.waits(s.runWith(updater.RunOptions{Repositories: []string{open}}), "1.1.0: it soaks in staging until")
}

func TestPromotionBindsAFolderToo(t *testing.T) {
	s := promotionStage(t, "")
	s.release("net", "1.1.0")
	top := t.TempDir()
	for name, version := range map[string]string{"prod": "1.0.0", "staging": "1.1.0"} {
		s.must(os.Mkdir(filepath.Join(top, name), 0o700))
		s.must(os.WriteFile(filepath.Join(top, name, "net.tf"), []byte(moduleCall("net", version)), 0o600))
	}
	plan := func() *updater.Fleet {
		result, err := s.newBot(s.cacheDir).updater.Plan(t.Context(), top, updater.FolderOptions{})
		s.must(err)
		return &updater.Fleet{Repositories: []*updater.Result{result}}
	}
	s.waits(plan(), "this folder has no git history")

	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=a", "-c", "user.email=a@example.test", "commit", "-m", "Start"}, {"checkout", "--detach"}} {
		git := exec.CommandContext(t.Context(), "git", args...)
		git.Dir, git.Env = top, scmtest.GitEnv()
		s.must(git.Run())
	}
	s.waits(plan(), "it soaks in staging until")
	s.Clock.Advance(4 * day)
	s.expect(plan(), "net 1.1.0 ")
}
