package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfbump/tfbump/scm"
)

// state is a repository's branches, and its pull requests as those leave them.
type state struct {
	gitDir   string
	head     string
	branches map[string]string
	records  []*Record
	outdated []*Record // those whose files are behind the branches
}

// Records returns the pull requests of the repository at gitDir, oldest first.
func Records(ctx context.Context, gitDir string) ([]*Record, error) {
	s, err := load(ctx, gitDir)
	if err != nil {
		return nil, err
	}
	return s.records, nil
}

func load(ctx context.Context, gitDir string) (*state, error) {
	// Files first: a pull request is written after its branch, so a concurrent
	// run's new one is never taken for one whose branch was deleted.
	records, err := readRecords(gitDir)
	if err != nil {
		return nil, err
	}
	out, err := run(ctx, gitDir, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname:lstrip=2)", "refs/heads")
	if err != nil {
		return nil, err
	}
	s := &state{gitDir: gitDir, branches: map[string]string{}, records: records}
	for line := range strings.Lines(out) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line[1:]), " ")
		s.branches[name] = commit
		if line[0] == '*' {
			s.head = name
		}
	}
	for _, r := range records {
		if r.State == Open {
			if err := s.follow(ctx, r); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// follow brings an open pull request up to date with its branch.
func (s *state) follow(ctx context.Context, r *Record) error {
	tip, exists := s.branches[r.Branch]
	// The head on file counts too: people may go on working on a merged branch.
	for _, head := range slices.Compact([]string{cmp.Or(tip, r.Head), r.Head}) {
		_, err := run(ctx, s.gitDir, "merge-base", "--is-ancestor", "--end-of-options", head, "refs/heads/"+r.Base)
		if err == nil {
			r.State, r.Head, s.outdated = Merged, head, append(s.outdated, r)
			return nil
		}
		// Git also says no for a base that is gone, or a head that it has pruned.
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
			return err
		}
	}
	if !exists {
		r.State, s.outdated = Closed, append(s.outdated, r)
	} else if tip != r.Head {
		r.Head, s.outdated = tip, append(s.outdated, r)
	}
	return nil
}

// inState returns pull requests newest first.
func (s *state) inState(state string) (pulls []scm.Pull) {
	for _, r := range slices.Backward(s.records) {
		if r.State == state {
			pulls = append(pulls, r.Pull())
		}
	}
	return pulls
}

// change runs write under the repository's lock. First it records merges and
// deletions for good, or a branch made again would revive its old pull request.
func change(ctx context.Context, repo *scm.Repo, write func(*state) error) error {
	dir := filepath.Join(repo.ID, folder)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	s, err := load(ctx, repo.ID)
	if err != nil {
		return err
	}
	for _, r := range s.outdated {
		if err := r.Save(); err != nil {
			return err
		}
	}
	return write(s)
}
