// Package local implements [scm.Forge] for a folder of plain git repositories.
// Branches are pushed into them, so no work tree is touched, and each pull
// request is a Markdown file in the pull-requests folder of the git directory.
package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
)

// A repository's ID is the path of its git directory.
type forge struct{ root string }

// New returns the forge for the folder opts.URL, which holds repositories at
// any depth or is itself one.
func New(opts scm.Options) (scm.Forge, error) {
	root, err := filepath.Abs(strings.TrimPrefix(opts.URL, "file://"))
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, fmt.Errorf("platform.url must be a folder of git repositories: %w", err)
	}
	return &forge{root: root}, nil
}

func (*forge) Traits() scm.Traits { return scm.Traits{Type: "local", BodyLimit: 1 << 20} }

// List takes every repository if there are no patterns.
func (f *forge) List(ctx context.Context, sel scm.Selection) ([]*scm.Repo, error) {
	all, err := f.discover(ctx)
	if err != nil {
		return nil, err
	}
	if len(sel.Patterns) == 0 {
		sel.Patterns = []string{"*"}
	}
	load := func(ctx context.Context, found scm.Repo) *scm.Repo {
		if found.Err == nil {
			found.Err = read(ctx, &found, sel.Bases)
		}
		return &found
	}
	return sel.List(ctx, scm.Catalog{
		Owner: func(ctx context.Context, _ string) (repos []*scm.Repo, _ error) {
			for _, found := range all {
				if sel.Matches(found.Name) {
					repos = append(repos, load(ctx, found))
				}
			}
			return repos, nil
		},
		Named: func(ctx context.Context, name string) (*scm.Repo, error) {
			i := slices.IndexFunc(all, func(r scm.Repo) bool { return strings.EqualFold(r.Name, name) })
			if i < 0 {
				return nil, fmt.Errorf("%s holds no git repository named %s", f.root, name)
			}
			return load(ctx, all[i]), nil
		},
	})
}

// discover names each repository by its path, less any .git suffix.
func (f *forge) discover(ctx context.Context) (repos []scm.Repo, err error) {
	err = fs.WalkDir(os.DirFS(f.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			repos = append(repos, scm.Repo{Name: name, Err: err})
			return nil //nolint:nilerr // One unreadable folder does not hide the others.
		}
		if !entry.IsDir() {
			return nil
		}
		if name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		dir := filepath.Join(f.root, name)
		gitDir, err := findGitDir(ctx, dir)
		if gitDir == "" && err == nil {
			return nil
		}
		if name == "." {
			name = filepath.Base(strings.TrimSuffix(dir, ".git"))
		}
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(gitDir), "/")}
		// Linked work trees are one repository.
		if err != nil || !slices.ContainsFunc(repos, func(r scm.Repo) bool { return r.ID == gitDir }) {
			repos = append(repos, scm.Repo{ID: gitDir, Name: strings.TrimSuffix(name, ".git"), CloneURL: address.String(), Err: err})
		}
		return fs.SkipDir
	})
	if err == nil && len(repos) == 0 {
		err = fmt.Errorf("%s holds no git repository: set platform.url to a folder that does", f.root)
	}
	return repos, err
}

// findGitDir returns "" for a folder that is no repository.
func findGitDir(ctx context.Context, dir string) (string, error) {
	dotGit := filepath.Join(dir, ".git")
	if info, err := os.Stat(dotGit); err == nil && info.IsDir() {
		return dotGit, nil
	} else if err == nil {
		out, err := run(ctx, dotGit, "rev-parse", "--path-format=absolute", "--git-common-dir")
		return filepath.Clean(strings.TrimSpace(out)), err
	}
	_, noHead := os.Stat(filepath.Join(dir, "HEAD"))
	if _, noObjects := os.Stat(filepath.Join(dir, "objects")); noHead == nil && noObjects == nil {
		return dir, nil
	}
	return "", nil
}

func read(ctx context.Context, repo *scm.Repo, bases []string) error {
	s, err := load(ctx, repo.ID)
	if err != nil {
		return err
	}
	if len(s.branches) == 0 {
		repo.Skip = scm.SkipEmpty
		return nil
	}
	if repo.DefaultBranch = s.defaultBranch(ctx); repo.DefaultBranch == "" {
		return errors.New("HEAD is on no base branch, and there is no main or master: check out the branch to update")
	}
	repo.SetBranches(s.branches, bases)
	repo.Pulls = s.inState(Open)
	return nil
}

// defaultBranch does not follow a work tree's HEAD if it can help it: people
// check out other branches, ours included, and pull requests must not move.
func (s *state) defaultBranch(ctx context.Context) string {
	candidates := []string{s.head, "main", "master"}
	if filepath.Base(s.gitDir) == ".git" {
		origin, _ := run(ctx, s.gitDir, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") // Absent unless cloned.
		candidates = []string{strings.TrimPrefix(strings.TrimSpace(origin), "refs/remotes/origin/"), "main", "master", s.head}
	}
	for _, name := range candidates {
		if s.branches[name] != "" && !strings.HasPrefix(name, scm.BranchPrefix) {
			return name
		}
	}
	return ""
}

func (*forge) Remote(_ context.Context, repo *scm.Repo) (git.Remote, error) {
	return git.Remote{URL: repo.CloneURL, Trusted: true}, nil
}

// run drops git's own variables, which point elsewhere inside a hook.
func run(ctx context.Context, gitDir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", gitDir}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %s: %w", args[0], gitDir, cmp.Or(strings.TrimSpace(stderr.String()), "failed"), err)
	}
	return string(out), nil
}
