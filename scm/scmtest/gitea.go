package scmtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/gitea"
)

// GiteaSite is the [People] of a site on a real Gitea.
type GiteaSite struct {
	pusher
	Server *Gitea

	t          T
	owner      string
	admin      *sdk.Client
	bots       int64 // the team through which the bot may write
	mu         sync.Mutex
	workspaces map[string]bare
}

// NewSite makes an organisation, with a new name if owner is empty, and a bot
// with the least scopes. The site's URL is that of a proxy, which is its meter.
func (g *Gitea) NewSite(t T, owner string) *Site {
	t.Helper()
	owner = cmp.Or(owner, fmt.Sprint(fakeOwner, g.sites.Add(1)))
	bot := owner + "-bot"
	s := &GiteaSite{Server: g, t: t, owner: owner, admin: g.Admin(""), workspaces: map[string]bare{}}
	s.pusher = pusher{NewClock(), s.work}
	must(t, g.addUser(bot))
	token, err := g.NewToken(bot, "write:repository", "write:issue", "read:user", "read:organization")
	must(t, err)
	s.ok(s.admin.CreateOrg(sdk.CreateOrgOption{Name: owner}))
	s.addTeam(Team, sdk.AccessModeWrite, true, Alice, Bob)
	s.addTeam("readers", sdk.AccessModeRead, true, bot)
	s.bots = s.addTeam("bots", sdk.AccessModeWrite, false, bot)

	target, err := url.Parse(g.URL)
	must(t, err)
	proxy, meter := httputil.NewSingleHostReverseProxy(target), &Meter{}
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return &Site{
		People: s, Meter: meter, Type: "gitea", URL: meter.serve(t, proxy), Owner: owner, Bot: bot, Token: token, TokenVar: "GITEA_TOKEN",
		Clock: s.clock, t: t, connect: gitea.New,
	}
}

// ok and done take the results of the SDK's calls.
func (s *GiteaSite) ok(_ any, _ *sdk.Response, err error) { s.t.Helper(); must(s.t, err) }
func (s *GiteaSite) done(_ *sdk.Response, err error)      { s.t.Helper(); must(s.t, err) }

func (s *GiteaSite) await(what string, done func() bool) {
	if !eventually(done) {
		s.t.Fatalf("scmtest: Gitea never got round to %s", what)
	}
}

func (s *GiteaSite) addTeam(name string, access sdk.AccessMode, everywhere bool, members ...string) int64 {
	team, _, err := s.admin.CreateTeam(s.owner, sdk.CreateTeamOption{
		Name: name, Permission: access, IncludesAllRepositories: everywhere,
		Units: []sdk.RepoUnitType{sdk.RepoUnitCode, sdk.RepoUnitIssues, sdk.RepoUnitPulls, sdk.RepoUnitReleases},
	})
	must(s.t, err)
	for _, member := range members {
		s.done(s.admin.AddTeamMember(team.ID, member))
	}
	return team.ID
}

func (s *GiteaSite) git(b bare, repo, verb string, args ...string) {
	cmd := b.command(slices.Concat([]string{verb, "--quiet", "--force", s.Server.URL + "/" + repo + ".git"}, args)...)
	cmd.Env = append(cmd.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: token "+s.Server.AdminToken)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("scmtest: git %s: %v\n%s", verb, err, out)
	}
}

// work lends a fresh copy of a repository, and pushes what changed in it.
func (s *GiteaSite) work(repo string, do func(bare)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, known := s.workspaces[repo]
	if !known {
		b = newBare(s.t, s.t.TempDir())
		s.workspaces[repo] = b
	}
	s.git(b, repo, "fetch", "--prune", "refs/heads/*:refs/heads/*", "refs/pull/*:refs/pull/*")
	before := b.branches()
	do(b)
	after, all := b.branches(), maps.Clone(before)
	maps.Copy(all, after)
	for branch := range all {
		if before[branch] == after[branch] {
			continue
		}
		s.git(b, repo, "push", after[branch]+":refs/heads/"+branch)
		if len(before) == 0 {
			s.awaitContent(repo)
		} else if before[branch] != "" && branch != mainBranch {
			s.settled(repo)
		}
	}
}

func (s *GiteaSite) awaitContent(repo string) {
	s.await("a first push", func() bool {
		r, _, err := s.admin.GetRepo(path.Dir(repo), path.Base(repo))
		return err == nil && !r.Empty
	})
}

func (s *GiteaSite) CreateRepo(name string, kind Kind, files Files) string {
	repo := s.owner + "/" + name
	seed := newBare(s.t, s.t.TempDir())
	seed.setBranch(mainBranch, seed.compose(Commit{Files: files}, s.clock.Now()))
	switch kind {
	case Mirror:
		s.ok(s.admin.MigrateRepo(sdk.MigrateRepoOption{RepoOwner: s.owner, RepoName: name, CloneAddr: seed.dir, Mirror: true, Private: true}))
	case Fork:
		upstream := s.owner + "-" + name
		s.ok(s.admin.CreateRepo(sdk.CreateRepoOption{Name: upstream, Private: true}))
		s.git(seed, "root/"+upstream, "push", mainBranch)
		s.awaitContent("root/" + upstream)
		s.ok(s.admin.CreateFork("root", upstream, sdk.CreateForkOption{Organization: &s.owner, Name: &name}))
	default:
		s.ok(s.admin.CreateOrgRepo(s.owner, sdk.CreateRepoOption{Name: name, Private: kind != Public}))
		if kind != Empty {
			s.git(seed, repo, "push", mainBranch)
			s.awaitContent(repo)
		}
	}
	if kind != ReadOnly {
		s.done(s.admin.AddTeamRepository(s.bots, s.owner, name))
	}
	switch kind {
	case Archived:
		s.ok(s.admin.EditRepo(s.owner, name, sdk.EditRepoOption{Archived: new(true)}))
	case NoPulls:
		s.ok(s.admin.EditRepo(s.owner, name, sdk.EditRepoOption{HasPullRequests: new(false)}))
	}
	return repo
}

func (s *GiteaSite) Rename(repo, name string) string {
	s.ok(s.admin.EditRepo(s.owner, path.Base(repo), sdk.EditRepoOption{Name: &name}))
	return s.owner + "/" + name
}

// allPages reads a list to its end.
func allPages[Item any](t T, list func(sdk.ListOptions) ([]Item, *sdk.Response, error)) (all []Item) {
	for page := 1; page != 0; {
		items, resp, err := list(sdk.ListOptions{Page: page, PageSize: 50})
		must(t, err)
		all, page = append(all, items...), resp.NextPage
	}
	return all
}

func namesOf[Item any](items []Item, name func(Item) string) (names []string) {
	for _, item := range items {
		names = union(names, name(item))
	}
	return names
}

// Pulls asks for each one's teams, which Gitea leaves out of the list.
func (s *GiteaSite) Pulls(repo string) []Pull {
	pulls := s.settled(repo)
	for i, p := range pulls {
		reviews, _, err := s.admin.ListPullReviews(s.owner, path.Base(repo), int64(p.Number), sdk.ListPullReviewsOptions{})
		must(s.t, err)
		for _, review := range reviews {
			if review.ReviewerTeam != nil {
				pulls[i].Teams = union(pulls[i].Teams, review.ReviewerTeam.Name)
			}
		}
	}
	return pulls
}

// settled lists pull requests once they have followed their branches.
func (s *GiteaSite) settled(repo string) (pulls []Pull) {
	s.await("a push to a pull request", func() bool {
		pulls = s.list(repo)
		if !slices.ContainsFunc(pulls, func(p Pull) bool { return p.State == Open }) {
			return true
		}
		refs, _, err := s.admin.GetRepoRefs(path.Dir(repo), path.Base(repo), "heads")
		must(s.t, err)
		tips := map[string]string{}
		for _, ref := range refs {
			tips[ref.Ref] = ref.Object.SHA
		}
		return !slices.ContainsFunc(pulls, func(p Pull) bool { return p.State == Open && !p.Fork && p.Head != tips["refs/heads/"+p.Branch] })
	})
	return pulls
}

func (s *GiteaSite) list(repo string) (pulls []Pull) {
	login := func(u *sdk.User) string { return u.UserName }
	for _, p := range allPages(s.t, func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return s.admin.ListRepoPullRequests(path.Dir(repo), path.Base(repo), sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateAll})
	}) {
		pull := Pull{
			Pull: scm.Pull{
				Number: int(p.Index), URL: p.HTMLURL, Branch: p.Head.Name, Base: p.Base.Name, Head: p.Head.Sha,
				Title: strings.TrimPrefix(p.Title, "WIP: "), Body: p.Body, Draft: p.Draft,
			},
			State: State(p.State), Author: p.Poster.UserName, Fork: p.Head.RepoID != p.Base.RepoID,
			Labels:    namesOf(p.Labels, func(l *sdk.Label) string { return l.Name }),
			Reviewers: namesOf(p.RequestedReviewers, login), Assignees: namesOf(p.Assignees, login),
		}
		if p.HasMerged {
			pull.State = Merged
		}
		pulls = append(pulls, pull)
	}
	slices.SortFunc(pulls, func(a, b Pull) int { return a.Number - b.Number })
	return pulls
}

func (s *GiteaSite) pull(repo string, number int) Pull {
	for _, p := range s.settled(repo) {
		if p.Number == number {
			return p
		}
	}
	s.t.Fatalf("scmtest: %s has no pull request %d", repo, number)
	return Pull{}
}

func (s *GiteaSite) OpenPull(repo string, pull Pull) int {
	author, head := cmp.Or(pull.Author, Alice), pull.Branch
	client := s.Server.Admin(author)
	if pull.Fork {
		name := s.owner + "-" + path.Base(repo)
		if _, resp, err := client.CreateFork(s.owner, path.Base(repo), sdk.CreateForkOption{Name: &name}); resp == nil || resp.StatusCode != http.StatusConflict {
			must(s.t, err)
		}
		s.Commit(author+"/"+name, Commit{Branch: pull.Branch, Author: author, Files: Files{"forked": pull.Title}})
		head = author + ":" + head
	}
	p, _, err := client.CreatePullRequest(s.owner, path.Base(repo), sdk.CreatePullRequestOption{
		Head: head, Base: cmp.Or(pull.Base, mainBranch), Title: pull.Title, Body: pull.Body,
	})
	must(s.t, err)
	return int(p.Index)
}

// Merge tries for a while, as Gitea refuses until it has looked for conflicts.
func (s *GiteaSite) Merge(repo string, number int) (err error) {
	pull := s.pull(repo, number)
	if pull.State != Open || pull.Draft {
		return errors.New("it is a draft, or not open")
	}
	s.work(repo, func(b bare) {
		tip := b.resolve(pull.Base)
		err = b.merge(pull.Base, pull.Head, Alice, s.clock.Now())
		b.setBranch(pull.Base, tip)
	})
	if err == nil {
		s.await("a merge", func() bool {
			merged, _, _ := s.Server.Admin(Alice).MergePullRequest(s.owner, path.Base(repo), int64(number), sdk.MergePullRequestOption{Style: sdk.MergeStyleMerge})
			return merged
		})
	}
	return err
}

func (s *GiteaSite) edit(repo string, number int, edit sdk.EditIssueOption) {
	s.ok(s.Server.Admin(Alice).EditIssue(s.owner, path.Base(repo), int64(number), edit))
}

func (s *GiteaSite) Close(repo string, number int) {
	s.settled(repo)
	s.edit(repo, number, sdk.EditIssueOption{State: new(sdk.StateClosed)})
}

func (s *GiteaSite) Reopen(repo string, number int) (err error) {
	pull, all := s.pull(repo, number), s.list(repo)
	if s.work(repo, func(b bare) { err = b.restore(pull, all) }); err == nil {
		s.edit(repo, number, sdk.EditIssueOption{State: new(sdk.StateOpen)})
	}
	return err
}

func (s *GiteaSite) SetDraft(repo string, number int, draft bool) {
	title := s.pull(repo, number).Title
	if draft {
		title = "WIP: " + title
	}
	s.edit(repo, number, sdk.EditIssueOption{Title: title})
}

func (s *GiteaSite) SetLabels(repo string, number int, labels ...string) {
	known := allPages(s.t, func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return s.admin.ListRepoLabels(s.owner, path.Base(repo), sdk.ListLabelsOptions{ListOptions: page})
	})
	ids := []int64{}
	for _, name := range labels {
		i := slices.IndexFunc(known, func(l *sdk.Label) bool { return l.Name == name })
		if i < 0 {
			label, _, err := s.admin.CreateLabel(s.owner, path.Base(repo), sdk.CreateLabelOption{Name: name, Color: "#cccccc"})
			must(s.t, err)
			i, known = len(known), append(known, label)
		}
		ids = append(ids, known[i].ID)
	}
	s.ok(s.admin.ReplaceIssueLabels(s.owner, path.Base(repo), int64(number), sdk.IssueLabelsOption{Labels: ids}))
}

func (s *GiteaSite) SetChecks(repo, commit string, checks scm.Checks) {
	for i, state := range slices.Concat(
		slices.Repeat([]sdk.StatusState{sdk.StatusFailure}, checks.Failed),
		slices.Repeat([]sdk.StatusState{sdk.StatusPending}, checks.Pending),
		slices.Repeat([]sdk.StatusState{sdk.StatusSuccess}, checks.Passed),
	) {
		s.ok(s.admin.CreateStatus(s.owner, path.Base(repo), commit, sdk.CreateStatusOption{State: state, Context: fmt.Sprint("check-", i)}))
	}
}

func (s *GiteaSite) Issues(repo string) (issues []Issue) {
	for _, i := range allPages(s.t, func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		return s.admin.ListRepoIssues(s.owner, path.Base(repo), sdk.ListIssueOption{ListOptions: page, State: sdk.StateAll, Type: sdk.IssueTypeIssue})
	}) {
		issues = append(issues, Issue{scm.Issue{Number: int(i.Index), URL: i.HTMLURL, Body: i.Body, Open: i.State == sdk.StateOpen}, i.Poster.UserName, i.Title})
	}
	slices.SortFunc(issues, func(a, b Issue) int { return a.Number - b.Number })
	return issues
}

func (s *GiteaSite) OpenIssue(repo, title, body string) int {
	issue, _, err := s.Server.Admin(Alice).CreateIssue(s.owner, path.Base(repo), sdk.CreateIssueOption{Title: title, Body: body})
	must(s.t, err)
	return int(issue.Index)
}

func (s *GiteaSite) CloseIssue(repo string, number int) { s.Close(repo, number) }
