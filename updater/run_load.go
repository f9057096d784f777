package updater

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/reconcile"
	"github.com/tfbump/tfbump/updater/scan"
)

// wholeBelow is the size under which all of a commit's files cost less than a
// second round for the few that are needed.
const wholeBelow = 8 << 20

// clone is a repository's copy in the cache. It is opened when it is first
// needed, so that an unchanged repository costs nothing. It is safe for concurrent use.
type clone struct {
	*Updater
	forge scm.Forge
	repo  *scm.Repo

	mu     sync.Mutex
	opened *git.Repo
}

func (u *Updater) newClone(forge scm.Forge, repo *scm.Repo) *clone {
	return &clone{Updater: u, forge: forge, repo: repo}
}

func (c *clone) open(ctx context.Context) (local *git.Repo, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opened == nil {
		c.opened, err = c.Git.Open(ctx, func(ctx context.Context) (git.Remote, error) { return c.forge.Remote(ctx, c.repo) })
	}
	return c.opened, err
}

func (c *clone) close() {
	if c.opened != nil {
		_ = c.opened.Close() // The copy is disposable.
	}
}

func (c *clone) tree(ctx context.Context, commit string) (*git.Tree, error) {
	local, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	filter := git.NoBlobs
	if c.repo.Size > 0 && c.repo.Size < wholeBelow {
		filter = git.Whole
	}
	if err := local.Fetch(ctx, filter, 1, commit); err != nil {
		return nil, fmt.Errorf("cannot fetch: %w", err)
	}
	return local.Tree(ctx, commit)
}

// snapshot is a repository at one commit.
type snapshot struct {
	Policy *config.Policy // the operator's, under the repository's own file
	Scan   *scan.Result
}

// load returns the policy and the scan at any commit, from the cache if it can.
func (c *clone) load(ctx context.Context, commit string) (*snapshot, error) {
	tree := sync.OnceValues(func() (*git.Tree, error) { return c.tree(ctx, commit) })

	own, ok := cache.Get[[]byte](c.Cache, "policy", commit)
	if !ok {
		files, err := tree()
		if err != nil {
			return nil, err
		}
		if own, err = files.ReadFile(config.FileName); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		cache.Put(c.Cache, "policy", commit, own)
	}
	policy := c.Config.Policy
	if len(own) > 0 {
		var err error
		if policy, err = policy.With(config.FileName, own); err != nil {
			return nil, err
		}
	}

	opts := c.scanOptions(policy)
	key := fmt.Sprintf("%s %q %q", commit, opts, c.Cache.Build())
	result, ok := cache.Get[*scan.Result](c.Cache, "scan", key)
	if !ok {
		files, err := tree()
		if err != nil {
			return nil, err
		}
		if result, err = scan.Tree(ctx, files, opts); err != nil {
			return nil, err
		}
		if !result.Secrets {
			cache.Put(c.Cache, "scan", key, result)
		}
	}
	return &snapshot{Policy: policy, Scan: result}, nil
}

// botCommits is how many commits of ignored authors may lie above ours.
const botCommits = 20

// judge finds out whose work the tips that no marker vouches for are.
func (c *clone) judge(ctx context.Context, state *reconcile.State, ignored []string) error {
	key := func(commit string) string { return fmt.Sprintf("%s %q %q", commit, ignored, c.Cache.Build()) }
	commits := slices.DeleteFunc(state.Unjudged(), func(commit string) (ok bool) {
		state.Tips[commit], ok = cache.Get[reconcile.Tip](c.Cache, "tip", key(commit))
		return ok
	})
	if len(commits) == 0 {
		return nil
	}
	local, err := c.open(ctx)
	if err != nil {
		return err
	}
	if err := local.Fetch(ctx, git.NoTrees, 1, commits...); err != nil {
		return fmt.Errorf("cannot fetch the branches under %s: %w", scm.BranchPrefix, err)
	}
	for _, commit := range commits {
		for _, depth := range []int{1, botCommits + 1} {
			log, err := local.Log(ctx, commit, depth)
			if err != nil {
				return err
			}
			var sure bool
			if state.Tips[commit], sure = reconcile.Judge(log, ignored); sure {
				break
			}
		}
		cache.Put(c.Cache, "tip", key(commit), state.Tips[commit])
	}
	return nil
}
