package updater_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
)

func TestRunSignsByKeyAndKnowsThoseCommits(t *testing.T) {
	onStages(t, simulatedForges(), func(t *testing.T, s *stage) {
		key := filepath.Join(t.TempDir(), "key")
		s.config = automergeAll + fmt.Sprintf("commit: {signing_key: %q}\n", key)
		s.release("net", "1.1.0")
		s.holds(fleetErrors(s.try(updater.RunOptions{})), "cannot sign with "+key)
		if branches := s.Branches(s.repo); len(branches) != 1 {
			t.Fatalf("without its key it pushed: %v", branches)
		}

		block, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
		s.must(err)
		s.must(os.WriteFile(key, pem.EncodeToMemory(block), 0o600))
		s.run("net 1.1.0 created")
		s.release("net", "1.2.0")
		s.once("Edit", kill) // Now only the trailer vouches for the commit.
		s.try(updater.RunOptions{})
		s.loseCache()
		s.run("net 1.2.0 updated")

		head := s.only().Head
		s.holds(s.Fake.RawCommit(s.repo, head), "\ngpgsig -----BEGIN SSH SIGNATURE-----\n")
		s.SetChecks(s.repo, head, scm.Checks{Passed: 1})
		s.run("net 1.2.0 merged")
	})
}

func TestRunLeavesARetargetedPullRequestAlone(t *testing.T) {
	onStages(t, simulatedForges(), func(t *testing.T, s *stage) {
		s.config = automergeAll
		s.Commit(s.repo, scmtest.Commit{Branch: "next", Files: scmtest.Files{"VERSION": "2\n"}})
		pull := s.offer()
		s.SetChecks(s.repo, pull.Head, scm.Checks{Passed: 1})
		s.Fake.Retarget(s.repo, pull.Number, "next")
		s.run("net 1.1.0 kept")
		s.holds(s.only().Body, "will not update or close", "changed its base branch")
		s.release("net", "1.2.0")
		s.idle("net 1.1.0 kept")
		s.pin("net", "1.2.0")
		s.idle("net 1.1.0 kept")

		s.pin("net", "1.0.0")
		s.Fake.Retarget(s.repo, pull.Number, "main")
		s.run("net 1.2.0 updated")

		// Merged elsewhere, it leaves the update to be offered again.
		s.Fake.Retarget(s.repo, pull.Number, "next")
		s.must(s.Merge(s.repo, pull.Number))
		s.run("net 1.2.0 created")
	})
}

// renameDefault does what the forges do: open pull requests follow the branch.
func (s *stage) renameDefault(from, to string) {
	s.SetBranch(s.repo, to, s.tip(from))
	s.Fake.SetDefault(s.repo, to)
	for _, pull := range s.openPulls() {
		s.Fake.Retarget(s.repo, pull.Number, to)
	}
	s.DeleteBranch(s.repo, from)
}

func TestRunFollowsARenamedDefaultBranch(t *testing.T) {
	onStages(t, simulatedForges(), func(t *testing.T, s *stage) {
		s.release("db", "1.1.0")
		s.run("db 1.1.0 created")
		declined := s.only()
		s.Close(s.repo, declined.Number)
		pull := s.offer()

		s.renameDefault("main", "trunk")
		s.idle("net 1.1.0 unchanged")
		s.release("net", "1.2.0")
		s.run("net 1.2.0 updated")
		s.renameDefault("trunk", "master")
		s.loseCache()
		s.idle("net 1.2.0 unchanged")
		if now := s.only(); now.Number != pull.Number || s.tip(declined.Branch) == "" {
			t.Fatalf("#%d is open, and the branches are %v", now.Number, s.Branches(s.repo))
		}

		s.must(s.Merge(s.repo, pull.Number))
		s.release("db", "1.2.0")
		s.run("db 1.2.0 created")
		if s.only().Base != "master" || s.tip(pull.Branch) != "" {
			t.Errorf("it goes into %s, and the branches are %v", s.only().Base, s.Branches(s.repo))
		}
	})
}

func TestRunMovesToANewDefaultBranch(t *testing.T) {
	onStages(t, simulatedForges(), func(t *testing.T, s *stage) {
		s.offer()
		s.Commit(s.repo, scmtest.Commit{Branch: "develop", Files: scmtest.Files{"VERSION": "2\n"}})
		s.Fake.SetDefault(s.repo, "develop")
		s.run("net 1.1.0 closed", "net 1.1.0 created")
		s.idle("net 1.1.0 unchanged")
	})
}
