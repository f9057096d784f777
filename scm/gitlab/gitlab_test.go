package gitlab_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/gitlab"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/scm/transport"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T) (*scmtest.GitLab, scm.Forge) {
	t.Parallel()
	site := scmtest.NewGitLab(t)
	return site, site.Connect(site.Options())
}

func create(site *scmtest.GitLab, name string) string {
	return site.CreateRepo(name, scmtest.Plain, scmtest.Files{"main.tf": name})
}

// propose makes a branch, with a merge request unless author is empty.
func propose(site *scmtest.GitLab, repo, branch, author string) int {
	site.Commit(repo, scmtest.Commit{Branch: branch, Files: scmtest.Files{"main.tf": branch}})
	if author == "" {
		return 0
	}
	return site.OpenPull(repo, scmtest.Pull{Author: author, Pull: scm.Pull{Branch: branch, Title: "Update", Body: "Text"}})
}

func list(t *testing.T, forge scm.Forge, patterns ...string) []*scm.Repo {
	t.Helper()
	repos, err := forge.List(t.Context(), scm.Selection{Patterns: patterns})
	must(t, err)
	for _, repo := range repos {
		must(t, repo.Err)
	}
	return repos
}

func TestIdleListingOfTwoThousandProjects(t *testing.T) {
	site, forge := newSite(t)
	for i := range 2000 {
		if repo := create(site, fmt.Sprintf("team%d/repo%04d", i%7, i)); i%20 == 0 {
			propose(site, repo, fmt.Sprint("tfbump/net-", i), site.Bot)
		}
	}
	site.Fake.EnforceLimits()
	repos, pulls := list(t, forge, "acme/*"), 0
	for _, repo := range repos {
		closed, err := forge.Closed(t.Context(), repo)
		if must(t, err); repo.Heads["main"] == "" || len(repo.Branches) != len(repo.Pulls) || len(closed) != 0 {
			t.Fatalf("listed %+v", repo)
		}
		pulls += len(repo.Pulls)
	}
	if counts := site.TakeCounts(); len(repos) != 2000 || pulls != 100 || counts != (scmtest.Counts{API: 90}) || site.Refusals != 0 {
		t.Errorf("%d projects and %d merge requests cost %+v, with %d refusals", len(repos), pulls, counts, site.Refusals)
	}
}

func TestNamingManyProjectsWaitsOutTheUnannouncedLimit(t *testing.T) {
	site, forge := newSite(t)
	var names []string
	for i := range 401 {
		names = append(names, create(site, fmt.Sprint("repo", i)))
	}
	site.Fake.EnforceLimits()
	if repos := list(t, forge, names...); len(repos) != 401 || site.Refusals == 0 {
		t.Errorf("%d projects, %d refusals", len(repos), site.Refusals)
	}
}

func TestSubgroupsUsersAndPages(t *testing.T) {
	site, forge := newSite(t)
	site.NoTotals = true
	for i := range 205 {
		create(site, fmt.Sprint("apps/", i))
	}
	create(site, "infra/eu/net.tf")
	site.Fake.CreateRepoOf(scmtest.Alice, "own", scmtest.Plain, scmtest.Files{"a": "b"})
	for pattern, want := range map[string]int{"acme/*": 206, "acme/infra/**": 1, "Acme/Infra/eu/net.tf": 1, "alice/*": 1, "*/*": 207} {
		if got := len(list(t, forge, pattern)); got != want {
			t.Errorf("%s selects %d projects, want %d", pattern, got, want)
		}
	}
}

func TestGraphQLAndRESTAgree(t *testing.T) {
	site, forge := newSite(t)
	for _, name := range []string{"tidy", "stray"} {
		repo := create(site, name)
		site.SetDraft(repo, propose(site, repo, "tfbump/ours", site.Bot), true)
		propose(site, repo, "tfbump/taken", scmtest.Alice)
		propose(site, repo, "release/1.x", site.Bot)
		site.OpenPull(repo, scmtest.Pull{Author: site.Bot, Fork: true, Pull: scm.Pull{Branch: "tfbump/ours"}})
	}
	propose(site, "acme/stray", "tfbump/stray", "")
	sel := scm.Selection{Patterns: []string{"acme/*"}, Bases: []string{"main", "release/1.x", "missing"}}
	quick, err := forge.List(t.Context(), sel)
	must(t, err)
	stray, tidy := quick[0], quick[1]
	if len(stray.Branches) != 3 || len(tidy.Heads) != 2 || len(tidy.Pulls) != 1 || !tidy.Pulls[0].Draft || tidy.Pulls[0].Title != "Update" || !slices.Equal(tidy.Taken, []string{"tfbump/taken"}) {
		t.Errorf("listed %+v and %+v", stray, tidy)
	}
	if got := site.TakeCounts().API; got != 3+3 {
		t.Errorf("%d requests, want three for all and three for the project with a stray branch", got)
	}
	site.MaxComplexity = 10
	slow, err := forge.List(t.Context(), sel)
	if must(t, err); !reflect.DeepEqual(quick, slow) {
		t.Errorf("without GraphQL: %+v and %+v", slow[0], slow[1])
	}
}

func TestClosedIsAskedForOnlyAfterAChange(t *testing.T) {
	site, _ := newSite(t)
	repo, opts := create(site, "net"), site.Options()
	run := func(wantClosed, wantRequests int) {
		t.Helper()
		forge := site.Connect(opts)
		listed := list(t, forge, repo)[0]
		site.TakeCounts()
		closed, err := forge.Closed(t.Context(), listed)
		if requests := site.TakeCounts().API; err != nil || len(closed) != wantClosed || requests != wantRequests {
			t.Errorf("%d closed after %d requests, %v", len(closed), requests, err)
		}
	}
	ours, theirs := propose(site, repo, "tfbump/a", site.Bot), propose(site, repo, "tfbump/b", scmtest.Alice)
	run(0, 0)
	site.Close(repo, ours)
	site.DeleteBranch(repo, "tfbump/a") // With it, the listing takes a second look that the stamp cannot vouch for.
	run(1, 1)
	run(1, 0)
	must(t, site.Reopen(repo, ours))
	site.Close(repo, theirs)
	run(0, 1)
}

func TestPublishSendsThreeBranchesAPush(t *testing.T) {
	site, forge := newSite(t)
	repo := list(t, forge, create(site, "net"))[0]
	local, err := site.Options().Git.Open(t.Context(), func(ctx context.Context) (git.Remote, error) { return forge.Remote(ctx, repo) })
	must(t, err)
	defer local.Close()
	var changes []scm.Change
	for i := range 7 {
		changes = append(changes, scm.Change{Branch: fmt.Sprint("tfbump/", i), Commit: &git.Draft{
			Parent: repo.Heads["main"], Files: map[string][]byte{"main.tf": {byte(i)}}, Author: git.Person{Name: "bot"}, Message: func(string) string { return "Update" },
		}})
	}
	for _, published := range forge.Publish(t.Context(), repo, local, changes) {
		must(t, published.Err)
	}
	if pushes := site.TakeCounts().Writes; pushes != 3 || len(site.Branches(repo.Name)) != 8 {
		t.Errorf("%d pushes made %v", pushes, site.Branches(repo.Name))
	}
}

func TestOpenFitsWhatGitLabTakes(t *testing.T) {
	site, forge := newSite(t)
	repo := list(t, forge, create(site, "net"))[0]
	propose(site, repo.Name, "tfbump/a", "")
	site.UnseenBranch = 2
	title := strings.Repeat("é", 300)
	pull, warnings, err := forge.Open(t.Context(), repo, scm.Proposal{
		Branch: "tfbump/a", Base: "main", Title: title, Body: "a\x00b", Draft: true,
		Extras: scm.Extras{Labels: []string{"deps", "a,b"}, Reviewers: []string{"@Alice", "nobody"}, Teams: []string{scmtest.Team}},
	})
	must(t, err)
	got := site.Pulls(repo.Name)[0]
	if len(warnings) != 3 || !pull.Draft || !got.Draft || got.Body != "ab" || fmt.Sprint(got.Labels, got.Reviewers) != "[deps] [alice]" {
		t.Errorf("opened %+v with warnings %q", got, warnings)
	}
	site.TakeCounts()
	if must(t, forge.Edit(t.Context(), repo, pull, scm.Edit{Title: title, Body: "a\x00b"})); site.TakeCounts().Writes != 0 {
		t.Error("the same text was written again")
	}
}

func TestChecksWeighJobsAndThePipeline(t *testing.T) {
	site, forge := newSite(t)
	name := create(site, "net")
	propose(site, name, "tfbump/a", site.Bot)
	repo := list(t, forge, name)[0]
	pull, earlier := repo.Pulls[0], repo.Heads["main"]
	must(t, site.Merge(name, pull.Number))
	mergedResult := site.Branches(name)["main"]
	passed := []scmtest.GitLabJob{{Status: "success"}}
	for name, c := range map[string]struct {
		jobs     []scmtest.GitLabJob
		pipeline *scmtest.GitLabPipeline
		want     scm.Checks
	}{
		"nothing":               {nil, nil, scm.Checks{}},
		"optional jobs":         {[]scmtest.GitLabJob{{Status: "failed", AllowFailure: true}, {Status: "manual", AllowFailure: true}}, nil, scm.Checks{}},
		"blocking manual job":   {[]scmtest.GitLabJob{{Status: "manual"}}, nil, scm.Checks{Pending: 1}},
		"passed":                {passed, &scmtest.GitLabPipeline{Status: "success", SHA: pull.Head}, scm.Checks{Passed: 1}},
		"child pipeline failed": {passed, &scmtest.GitLabPipeline{Status: "failed", SHA: pull.Head}, scm.Checks{Passed: 1, Failed: 1}},
		"merged result passed":  {nil, &scmtest.GitLabPipeline{Status: "success", SHA: mergedResult}, scm.Checks{Passed: 1}},
		"earlier head passed":   {nil, &scmtest.GitLabPipeline{Status: "success", SHA: earlier}, scm.Checks{Pending: 1}},
		"and one outside check": {passed, &scmtest.GitLabPipeline{Status: "success", SHA: earlier}, scm.Checks{Passed: 1, Pending: 1}},
	} {
		site.Jobs, site.Pipeline = map[string][]scmtest.GitLabJob{pull.Head: c.jobs}, c.pipeline
		if got, err := forge.Checks(t.Context(), repo, pull); err != nil || got != c.want {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestWeakTokensAreExplained(t *testing.T) {
	site, forge := newSite(t)
	name := create(site, "net")
	propose(site, name, "tfbump/a", site.Bot)
	repo, opts := list(t, forge, name)[0], site.Options()
	site.MaintainersMerge = true
	if err := forge.Merge(t.Context(), repo, repo.Pulls[0]); !errors.Is(err, transport.ErrDenied) || !strings.Contains(err.Error(), "may merge into main") {
		t.Errorf("merging into a protected branch: %v", err)
	}
	opts.Token = scmtest.GitLabReadToken
	if _, err := site.Connect(opts).Dashboard(t.Context(), repo, "Updates", "Text"); !errors.Is(err, transport.ErrDenied) || !strings.Contains(err.Error(), "GITLAB_TOKEN needs the api scope") {
		t.Errorf("writing with read_api: %v", err)
	}
	opts.Token = "glcbt-64_job"
	if _, err := gitlab.New(opts); err == nil || !strings.Contains(err.Error(), "CI_JOB_TOKEN") {
		t.Errorf("with a job token: %v", err)
	}
}
