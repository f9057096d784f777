package differential

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// pull is an open pull request.
type pull struct {
	updater.Update
	files  tree // the base with it merged
	number int
}

// pipeline is a way to get pull requests for a repository.
type pipeline interface {
	// run returns those that are open after a run on base.
	run(base tree) (*updater.Result, []pull)
	// merge tells of a merge, which gave a new base.
	merge(pull)
}

func newUpdater(t *testing.T, server *registrytest.Server, settings string) *updater.Updater {
	cfg, err := config.Parse(config.FileName, []byte(settings))
	check(t, err)
	opts := server.Options(t.TempDir())
	client := registryclient.New(opts)
	t.Cleanup(func() { _ = client.Close() })
	return updater.New(updater.Options{Config: cfg, Registry: client, Git: opts.Git, Cache: opts.Cache})
}

// planned takes the patches of plan --diff for pull requests. It is the cheaper,
// and remembers nothing between runs.
type planned struct {
	*updater.Updater
	t *testing.T
}

func (p planned) run(base tree) (*updater.Result, []pull) {
	result, err := p.Plan(p.t.Context(), writeTree(p.t, base), updater.FolderOptions{Diff: true})
	check(p.t, err)
	var pulls []pull
	for _, u := range result.Updates {
		cmd := exec.Command("git", "apply")
		cmd.Dir, cmd.Stdin = writeTree(p.t, base), strings.NewReader(u.Diff)
		cmd.Env = []string{"GIT_DIR=none"} // It must not find a repository above.
		if out, err := cmd.CombinedOutput(); err != nil {
			p.t.Fatalf("%s: %s\n%s\n%v", u.Title, out, u.Diff, result.Errors)
		}
		pulls = append(pulls, pull{Update: u, files: readTree(p.t, cmd.Dir)})
	}
	return result, pulls
}

func (planned) merge(pull) {}

// hosted keeps real branches on the local forge, so that open pull requests
// outlive the base that they were planned on.
type hosted struct {
	*updater.Updater
	t    *testing.T
	site *scmtest.Site
	repo string
}

func newHosted(t *testing.T, u *updater.Updater, files tree) hosted {
	site := scmtest.NewLocal(t)
	return hosted{u, t, site, site.CreateRepo("infra", scmtest.Plain, files)}
}

func (h hosted) run(base tree) (*updater.Result, []pull) {
	fleet, err := h.Run(h.t.Context(), h.site.Connect(h.site.Options()), updater.RunOptions{})
	check(h.t, err)
	result := fleet.Repositories[0]
	var pulls []pull
	for _, p := range h.site.Pulls(h.repo) {
		if p.State != scmtest.Open {
			continue
		}
		i := slices.IndexFunc(result.Updates, func(u updater.Update) bool { return u.Branch == p.Branch })
		// A branch stays on an older base while that makes no difference to its files.
		files, ok := merge(h.t, h.site.Files(h.repo, h.site.Log(h.repo, p.Branch)[1].ID), base, h.site.Files(h.repo, p.Branch))
		if i < 0 || !ok {
			h.t.Fatalf("%q is open, and is not planned or does not merge: %+v", p.Title, result)
		}
		result.Updates[i].Body = p.Body
		pulls = append(pulls, pull{result.Updates[i], files, p.Number})
	}
	return result, pulls
}

func (h hosted) merge(p pull) { check(h.t, h.site.Merge(h.repo, p.number)) }

// merge is git's three-way merge; ok is false on a conflict.
func merge(t *testing.T, base, ours, theirs tree) (merged tree, ok bool) {
	merged = maps.Clone(ours)
	for name, content := range theirs {
		switch {
		case content == base[name]:
		case ours[name] == base[name]:
			merged[name] = content
		default:
			cmd := exec.Command("git", "merge-file", "-p", "ours", "base", "theirs")
			cmd.Dir = writeTree(t, tree{"ours": ours[name], "base": base[name], "theirs": content})
			out, err := cmd.Output()
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() < 128 {
				return nil, false
			}
			check(t, err)
			merged[name] = string(out)
		}
	}
	return merged, true
}

func (p pull) String() string { return fmt.Sprintf("%q", p.Title) }
