// Package scmtest lets a test act as people do on any forge: on a folder of
// plain repositories, a real Gitea, and stateful fakes of GitHub and GitLab that
// serve real git. [Each] runs a test on all of them.
package scmtest

import (
	"os"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
	"github.com/tfbump/tfbump/scm/transport"
)

// T is the part of testing.TB that a [Site] uses, so that a program can have one too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Each runs test in parallel on a new site of every type.
func Each(t *testing.T, test func(*testing.T, *Site)) {
	t.Helper()
	On(t, []string{"local", "github", "gitlab", "gitea"}, test)
}

// On runs test in parallel on a new site of each of the types.
func On(t *testing.T, types []string, test func(*testing.T, *Site)) {
	t.Helper()
	for _, typ := range types {
		t.Run(typ, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, typ))
		})
	}
}

// New returns an empty site of a platform type.
func New(t testing.TB, typ string) *Site {
	t.Helper()
	switch typ {
	case "local":
		return NewLocal(t)
	case "github":
		return NewGitHub(t).Site
	case "gitlab":
		return NewGitLab(t).Site
	case "gitea":
		realprog.Need(t, "gitea")
		server, err := sharedGitea()
		must(t, err)
		return server.NewSite(t, "")
	}
	t.Fatalf("there is no forge of type %q", typ)
	return nil
}

// Every site has these members and this team, all with write access.
const (
	Alice = "alice"
	Bob   = "bob"
	Team  = "platform"
)

// Site is one organisation on a forge, with a bot that may write to it.
type Site struct {
	People
	*Meter
	Type     string
	URL      string // platform.url
	Owner    string // the organisation
	Bot      string
	Token    string
	TokenVar string
	// Clock is the time of the fakes and of [Site.Options].
	Clock *Clock
	// Fake is the state of a fake, and nil on other sites.
	Fake *Fake

	t       T
	connect func(scm.Options) (scm.Forge, error)
}

// Options returns what reaches the site as the bot, with a new, empty cache and
// a clock that never really waits.
func (s *Site) Options() scm.Options {
	s.t.Helper()
	store, err := cache.Open(s.t.TempDir())
	must(s.t, err)
	client := transport.New(transport.Options{Now: s.Clock.Now, Sleep: s.Clock.Sleep})
	s.t.Cleanup(client.CloseIdleConnections)
	return scm.Options{
		URL: s.URL, Token: s.Token, TokenVar: s.TokenVar,
		HTTP: client, Git: git.New(git.Options{Env: GitEnv(), Cache: store, Sleep: s.Clock.Sleep}), Cache: store,
		Now: s.Clock.Now, Sleep: s.Clock.Sleep,
	}
}

// Connect returns tfbump's client for the site.
func (s *Site) Connect(opts scm.Options) scm.Forge {
	s.t.Helper()
	forge, err := s.connect(opts)
	must(s.t, err)
	return forge
}

// Env returns the environment in which the command reaches the site.
func (s *Site) Env() []string { return append(GitEnv(), s.TokenVar+"="+s.Token) }

// Config returns the lines of a configuration that select the whole site.
func (s *Site) Config() string {
	return "platform:\n  type: " + s.Type + "\n  url: '" + s.URL + "'\nrepositories: ['" + s.Owner + "/*']\n"
}

// GitEnv is an environment for git with none of the machine's settings.
func GitEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0"}
}

// People is what people do and see. Repositories go by their full names. The
// methods are safe for concurrent use, also from a [Meter]'s hook, are not
// counted by it, and fail the test on anything unexpected.
//
// A local site has only plain and empty repositories, no checks, no issues and
// no one else's pull requests.
type People interface {
	// CreateRepo makes Owner/name with one commit on main, and returns its full name.
	CreateRepo(name string, kind Kind, files Files) string
	// Rename gives a repository a new last name, and returns its full name.
	Rename(repo, name string) string

	// Commit makes and pushes a commit, and returns its ID.
	Commit(repo string, commit Commit) string
	// SetBranch force-pushes a commit that the repository has.
	SetBranch(repo, branch, commit string)
	DeleteBranch(repo, branch string)
	Branches(repo string) map[string]string
	// Files, Modes (such as 100755) and Log take a branch or a commit.
	Files(repo, rev string) Files
	Modes(repo, rev string) map[string]string
	// Log follows first parents, newest first.
	Log(repo, rev string) []git.Commit

	// Pulls returns everyone's pull requests in every state, oldest first.
	Pulls(repo string) []Pull
	// OpenPull opens one with the given Author, Branch, Title and Body. The branch
	// must exist, unless Fork asks for one of that name in the author's fork.
	OpenPull(repo string, pull Pull) int
	// Merge makes a merge commit and keeps the branch. It fails on a conflict.
	Merge(repo string, number int) error
	Close(repo string, number int)
	// Reopen restores the branch if it was deleted, and fails if it was reused.
	Reopen(repo string, number int) error
	SetDraft(repo string, number int, draft bool)
	SetLabels(repo string, number int, labels ...string)
	// SetChecks reports that many checks on a commit. Use it once for each commit.
	SetChecks(repo, commit string, checks scm.Checks)

	// Issues returns everyone's issues, oldest first.
	Issues(repo string) []Issue
	OpenIssue(repo, title, body string) int
	CloseIssue(repo string, number int)
}

// Kind is a kind of repository. All but Public are private.
type Kind int

// The kinds.
const (
	Plain Kind = iota
	Public
	Empty
	Archived
	Fork
	Mirror
	NoPulls  // pull requests are turned off
	ReadOnly // the bot may only read
)

// Files holds contents by path. A file that starts with #! is executable.
type Files map[string]string

// Commit is a person's commit.
type Commit struct {
	Branch  string // main if empty; a new one starts from main
	Author  string // Alice if empty; the address is NAME@example.test
	Message string
	Files   Files
	Delete  []string
	// Amend replaces the tip as git does: it keeps the tip's author and message,
	// and Author becomes the committer.
	Amend bool
	Time  time.Time // the site's clock if zero
}

// State is where a pull request stands.
type State string

// The states.
const (
	Open   State = "open"
	Closed State = "closed" // and not merged
	Merged State = "merged"
)

// Pull is a pull request as people see it. Title has no draft prefix.
type Pull struct {
	scm.Pull
	State                               State
	Author                              string
	Fork                                bool
	Labels, Reviewers, Teams, Assignees []string
	Updated                             time.Time // on fakes
}

// Issue is an issue as people see it.
type Issue struct {
	scm.Issue
	Author, Title string
}

func must(t T, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("scmtest: %v", err)
	}
}
