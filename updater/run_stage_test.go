package updater_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// stage is a forge, the upstreams, and a bot with a cache.
type stage struct {
	*scmtest.Site
	t        *testing.T
	upstream *registrytest.Server
	repo     string // the one that the helpers look at
	config   string // beyond the site's own
	cacheDir string
	app      *scm.App // instead of the token
	// wrap, if set, stands between the run and the forge.
	wrap func(scm.Forge) scm.Forge
}

// newStage has a repository that calls net and db at 1.0.0, their only release.
func newStage(t *testing.T, site *scmtest.Site) *stage {
	s := &stage{Site: site, t: t, upstream: registrytest.Start(t), cacheDir: t.TempDir()}
	s.release("net", "1.0.0")
	s.release("db", "1.0.0")
	s.repo = s.CreateRepo("infra", scmtest.Plain, scmtest.Files{"net.tf": moduleCall("net", "1.0.0"), "db.tf": moduleCall("db", "1.0.0")})
	return s
}

// hostedForges are those with checks, issues, forks and requests to count. The
// real Gitea takes seconds for each story, so most go there only on request.
func hostedForges() []string {
	if os.Getenv("TFBUMP_TEST_LONG") == "1" {
		return []string{"github", "gitlab", "gitea"}
	}
	return []string{"github", "gitlab"}
}

func onStages(t *testing.T, types []string, test func(*testing.T, *stage)) {
	t.Parallel()
	scmtest.On(t, types, func(t *testing.T, site *scmtest.Site) { test(t, newStage(t, site)) })
}

func onEveryStage(t *testing.T, test func(*testing.T, *stage)) {
	onStages(t, append(hostedForges(), "local"), test)
}

// alwaysOnGitea is onEveryStage with the real Gitea in every case.
func alwaysOnGitea(t *testing.T, test func(*testing.T, *stage)) {
	onStages(t, []string{"github", "gitlab", "gitea", "local"}, test)
}

// onOneStage is for what does not depend on the forge.
func onOneStage(t *testing.T) *stage {
	t.Parallel()
	return newStage(t, scmtest.New(t, "github"))
}

func moduleCall(name, version string) string {
	return fmt.Sprintf("module %q {\n  source  = \"acme/%s/aws\"\n  version = %q\n}\n", name, name, version)
}

func (s *stage) release(name string, versions ...string) {
	for _, v := range versions {
		s.upstream.AddModule(registrytest.Module{Address: "acme/" + name + "/aws", Version: v, Files: registrytest.Files{"main.tf": "# " + v + "\n"}})
	}
}

func (s *stage) push(files scmtest.Files) { s.Commit(s.repo, scmtest.Commit{Files: files}) }

func (s *stage) pin(name, version string) {
	s.push(scmtest.Files{name + ".tf": moduleCall(name, version)})
}

func (s *stage) loseCache() { s.cacheDir = s.t.TempDir() }

// bot is one process: what it learns of upstreams and the forge dies with it.
type bot struct {
	updater *updater.Updater
	options scm.Options
}

func (s *stage) newBot(cacheDir string) *bot {
	s.t.Helper()
	cfg, err := config.Parse(config.FileName, []byte(s.Config()+s.config))
	if err != nil {
		s.t.Fatal(err)
	}
	upstream, options := s.upstream.Options(cacheDir), s.Options()
	options.Cache = upstream.Cache
	if s.app != nil {
		options.App, options.Token, s.Bot = s.app, "", scmtest.GitHubAppBot
	}
	options.Git = git.New(git.Options{Env: scmtest.GitEnv(), Cache: upstream.Cache, Sleep: s.Clock.Sleep})
	return &bot{options: options, updater: updater.New(updater.Options{
		Config: cfg, Registry: registryclient.New(upstream), Git: options.Git, Cache: upstream.Cache, Now: s.Clock.Now,
	})}
}

func (b *bot) run(ctx context.Context, forge scm.Forge, opts updater.RunOptions) (*updater.Fleet, error) {
	defer b.options.HTTP.CloseIdleConnections()
	defer b.updater.Registry.Close()
	return b.updater.Run(ctx, forge, opts)
}

// try runs once, and lets repositories fail.
func (s *stage) try(opts updater.RunOptions) *updater.Fleet {
	s.t.Helper()
	b := s.newBot(s.cacheDir)
	forge := s.Connect(b.options)
	if s.wrap != nil {
		forge = s.wrap(forge)
	}
	fleet, err := b.run(s.t.Context(), forge, opts)
	if err != nil {
		s.t.Fatal(err)
	}
	return fleet
}

// run runs once with no error, and checks each update's outcome, as in "net 1.1.0 created".
func (s *stage) run(want ...string) *updater.Fleet {
	s.t.Helper()
	return s.runWith(updater.RunOptions{}, want...)
}

func (s *stage) runWith(opts updater.RunOptions, want ...string) *updater.Fleet {
	s.t.Helper()
	fleet := s.try(opts)
	if errs := fleetErrors(fleet); errs != "" {
		s.t.Fatalf("the run failed: %s", errs)
	}
	s.expect(fleet, want...)
	return fleet
}

func (s *stage) expect(fleet *updater.Fleet, want ...string) {
	s.t.Helper()
	var got, reasons []string
	for _, result := range fleet.Repositories {
		for _, u := range result.Updates {
			name := strings.TrimSuffix(strings.TrimPrefix(u.Name, "acme/"), "/aws")
			got, reasons = append(got, fmt.Sprint(name, " ", u.To, " ", u.Action)), append(reasons, u.Reason)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("the run did %q (%q), want %q", got, reasons, want)
	}
}

// idle is run for a run that must write nothing.
func (s *stage) idle(want ...string) {
	s.t.Helper()
	branches := fmt.Sprint(s.Branches(s.repo))
	s.TakeCounts()
	s.run(want...)
	if writes := s.TakeCounts().Writes; writes != 0 || branches != fmt.Sprint(s.Branches(s.repo)) {
		s.t.Fatalf("a run with nothing to do made %d writes, or moved a branch", writes)
	}
}

func fleetErrors(fleet *updater.Fleet) string {
	var lines []string
	for _, result := range fleet.Repositories {
		for _, e := range result.Errors {
			lines = append(lines, result.Repository+": "+e.String())
		}
	}
	return strings.Join(lines, "\n")
}

func (s *stage) openPulls() []scmtest.Pull {
	return slices.DeleteFunc(s.Pulls(s.repo), func(p scmtest.Pull) bool { return p.State != scmtest.Open || p.Author != s.Bot })
}

// only returns the bot's one open pull request.
func (s *stage) only() scmtest.Pull {
	s.t.Helper()
	pulls := s.openPulls()
	if len(pulls) != 1 {
		s.t.Fatalf("%d pull requests are open, want 1", len(pulls))
	}
	return pulls[0]
}

// offer publishes net 1.1.0 and returns its new pull request.
func (s *stage) offer() scmtest.Pull {
	s.t.Helper()
	s.release("net", "1.1.0")
	s.run("net 1.1.0 created")
	return s.only()
}

func (s *stage) pull(number int) scmtest.Pull {
	pulls := s.Pulls(s.repo)
	return pulls[slices.IndexFunc(pulls, func(p scmtest.Pull) bool { return p.Number == number })]
}

func (s *stage) tip(branch string) string { return s.Branches(s.repo)[branch] }

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) holds(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// rewrite changes a description as a person would.
func (s *stage) rewrite(pull scmtest.Pull, title, body string) {
	s.t.Helper()
	forge := s.Connect(s.Options())
	repos, err := forge.List(s.t.Context(), scm.Selection{Patterns: []string{s.repo}})
	s.must(err)
	s.must(forge.Edit(s.t.Context(), repos[0], pull.Pull, scm.Edit{Title: title, Body: body}))
}

// hooked calls before ahead of the named calls of a forge, which fail if it does.
type hooked struct {
	scm.Forge
	before func(call string, repo *scm.Repo) error
}

func (s *stage) hook(before func(call string, repo *scm.Repo) error) {
	s.wrap = func(forge scm.Forge) scm.Forge { return hooked{forge, before} }
}

// once acts ahead of the first such call of the next run.
func (s *stage) once(call string, act func() error) {
	done := false
	s.hook(func(name string, _ *scm.Repo) error {
		if name != call || done {
			return nil
		}
		done, s.wrap = true, nil
		return act()
	})
}

func (h hooked) Closed(ctx context.Context, repo *scm.Repo) ([]scm.Pull, error) {
	if err := h.before("Closed", repo); err != nil {
		return nil, err
	}
	return h.Forge.Closed(ctx, repo)
}

func (h hooked) Publish(ctx context.Context, repo *scm.Repo, local *git.Repo, changes []scm.Change) []scm.Published {
	if err := h.before("Publish", repo); err != nil {
		return slices.Repeat([]scm.Published{{Err: err}}, len(changes))
	}
	return h.Forge.Publish(ctx, repo, local, changes)
}

func (h hooked) Open(ctx context.Context, repo *scm.Repo, proposal scm.Proposal) (scm.Pull, []string, error) {
	if err := h.before("Open", repo); err != nil {
		return scm.Pull{}, nil, err
	}
	return h.Forge.Open(ctx, repo, proposal)
}

func (h hooked) Edit(ctx context.Context, repo *scm.Repo, pull scm.Pull, edit scm.Edit) error {
	if err := h.before("Edit", repo); err != nil {
		return err
	}
	return h.Forge.Edit(ctx, repo, pull, edit)
}
