package updater

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/plan"
	"github.com/tfbump/tfbump/updater/promote"
)

// history is a base branch as promotion reads it.
type history struct {
	*clone
	head string
	// policy is that of the head, if the caller has it already.
	policy *config.Policy
	// shared marks another repository, whose git processes end after each read,
	// as a fleet may have thousands.
	shared bool
	mu     sync.Mutex
}

func (h *history) Name() string { return h.repo.Name }
func (h *history) Public() bool { return h.repo.Public }
func (h *history) Head() string { return h.head }

// reading starts a read, and returns the function that ends it.
func (h *history) reading() (done func()) {
	h.mu.Lock()
	return func() {
		if h.shared {
			h.close()
			h.opened = nil
		}
		h.mu.Unlock()
	}
}

func (h *history) Survey(ctx context.Context, commit, environment string) (plan.Environment, error) {
	defer h.reading()()
	if h.repo.Err != nil {
		return plan.Environment{}, h.repo.Err
	}
	at, err := h.load(ctx, commit)
	if _, badConfig := errors.AsType[*config.Error](err); badConfig && commit != h.head {
		return plan.Environment{}, nil // The soak starts again after it.
	} else if err != nil {
		return plan.Environment{}, err
	}
	if h.policy == nil {
		h.policy = at.Policy // The head is always surveyed first.
	}
	return plan.Survey(h.repo.Name, at.Scan, h.policy, environment), nil
}

func (h *history) Log(ctx context.Context, tip string, limit int) ([]git.Commit, error) {
	defer h.reading()()
	local, err := h.open(ctx)
	if err == nil {
		err = local.Fetch(ctx, git.NoBlobs, limit, tip) // Differs needs the trees.
	}
	if err != nil {
		return nil, err
	}
	return local.Log(ctx, tip, limit)
}

func (h *history) Differs(ctx context.Context, a, b string, paths []string) (bool, error) {
	h.mu.Lock() // The next Log or Survey ends the processes: a page has hundreds of these.
	defer h.mu.Unlock()
	local, err := h.open(ctx)
	if err != nil {
		return false, err
	}
	var ids [2][]string
	for i, commit := range []string{a, b} {
		tree, err := local.Tree(ctx, commit)
		if err != nil {
			return false, err
		}
		for _, path := range paths {
			id, err := tree.ObjectID(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return false, err
			}
			ids[i] = append(ids[i], id)
		}
	}
	return !slices.Equal(ids[0], ids[1]), nil
}

// fleetPromoter returns the promoter for a run, and the function that ends it.
// The earlier environment may be in any configured repository, whatever the
// run or its shard is limited to.
func (u *Updater) fleetPromoter(forge scm.Forge, limitedTo []string) (_ *promote.Promoter, end func()) {
	var mu sync.Mutex
	var all []*history
	list := func(ctx context.Context) (branches []promote.Branch, err error) {
		patterns := u.Config.Repositories
		if len(patterns) == 0 {
			patterns = limitedTo
		}
		repos, err := forge.List(ctx, scm.Selection{Patterns: patterns, Bases: u.Config.BaseBranches})
		mu.Lock()
		defer mu.Unlock()
		for _, repo := range repos {
			bases := u.Config.BaseBranches
			if len(bases) == 0 || repo.Err != nil {
				bases = []string{repo.DefaultBranch}
			}
			for _, base := range bases {
				if repo.Heads[base] != "" && repo.Skip == "" || repo.Err != nil {
					h := &history{clone: u.newClone(forge, repo), head: repo.Heads[base], shared: true}
					all, branches = append(all, h), append(branches, h)
				}
			}
		}
		return branches, err
	}
	return &promote.Promoter{Facts: u.facts, Cache: u.Cache, Now: u.Now(), Fleet: list}, func() {
		mu.Lock()
		defer mu.Unlock()
		for _, h := range all {
			h.reading()()
		}
	}
}

// checkout lets a folder's own git repository stand in for a forge's.
type checkout struct {
	scm.Forge
	remote git.Remote
}

func (c checkout) Remote(context.Context, *scm.Repo) (git.Remote, error) { return c.remote, nil }

// folderHistory ends with the commits that the folder has, as it may be a shallow clone.
type folderHistory struct {
	*history
	commits []string // newest first
}

func (h *folderHistory) Log(ctx context.Context, tip string, limit int) ([]git.Commit, error) {
	return h.history.Log(ctx, tip, min(limit, len(h.commits)-slices.Index(h.commits, tip)))
}

// folderGate returns the gate for a folder, by the history of its HEAD, and the function that ends it.
func (u *Updater) folderGate(ctx context.Context, top string) (_ plan.Gate, end func()) {
	if !slices.ContainsFunc(u.Config.Policy.Environments, func(env config.Environment) bool { return env.After != "" }) {
		return nil, func() {}
	}
	// It has no cache, as a shallow clone can gain history under the same HEAD.
	promoter := &promote.Promoter{Facts: u.facts, Now: u.Now()}
	commits, err := u.Git.FirstParents(ctx, top, promote.MaxCommits)
	if err != nil || len(commits) == 0 {
		return promoter.Gate(nil), func() {}
	}
	forge := checkout{remote: git.Remote{URL: top, Trusted: true}}
	h := &history{clone: u.newClone(forge, &scm.Repo{Name: "this repository"}), head: commits[0], policy: u.Config.Policy}
	return promoter.Gate(&folderHistory{h, commits}), h.close
}
