package scmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tfbump/tfbump/scm"
)

const (
	fakeOwner = "acme"
	fakeBot   = "bot"
)

// Fake is the state that the fake forges share. Each adds its API as a dialect.
type Fake struct {
	pusher
	t       T
	url     string
	dir     string
	dialect dialect

	// mu guards all below, and is held while an API request is served.
	mu      sync.Mutex
	repos   []*fakeRepo          // oldest first; a repository's ID is its index plus 1
	byName  map[string]*fakeRepo // in lower case, former names included
	limited bool
}

// dialect is what one fake forge adds to the core. Its functions run under the lock.
type dialect struct {
	// api serves everything but git. Routes that it lacks fail the test.
	api *http.ServeMux
	// access says what a token, given to git as the password, may do.
	access func(token string, repo *fakeRepo) (read, write bool)
	// pullPath comes between a repository's URL and a pull request's number.
	pullPath string
	// closesEmpty closes a pull request whose branch is reset to its base.
	closesEmpty bool
	// sharedNumbers numbers issues and pull requests in one series.
	sharedNumbers bool
}

type fakeRepo struct {
	id       int
	name     string
	kind     Kind
	git      bare
	size     int               // of its first files; forges too are slow to measure again
	branches map[string]string // as of the last refresh
	pulls    []*Pull
	issues   []*Issue
	checks   map[string]scm.Checks // by commit
	touched  time.Time
	main     string           // the default branch
	events   map[int][]object // by pull request, on GitHub
}

// newFake starts the server. The caller fills in the site's Type, Token,
// TokenVar and connect.
func newFake(t T, d dialect) *Site {
	f := &Fake{t: t, dir: t.TempDir(), dialect: d, byName: map[string]*fakeRepo{}}
	f.pusher = pusher{NewClock(), func(name string, do func(bare)) {
		f.locked(name, func(r *fakeRepo) {
			do(r.git)
			f.refresh(r)
		})
	}}
	meter := &Meter{}
	f.url = meter.serve(t, http.HandlerFunc(f.serve))
	return &Site{People: f, Meter: meter, URL: f.url, Owner: fakeOwner, Bot: fakeBot, Clock: f.clock, Fake: f, t: t}
}

func (f *Fake) serve(w http.ResponseWriter, r *http.Request) {
	if name, rest, ok := strings.Cut(r.URL.Path[1:], ".git/"); ok {
		f.serveGit(w, r, name, rest)
		return
	}
	if _, pattern := f.dialect.api.Handler(r); pattern == "" {
		f.t.Errorf("scmtest: the fake has no route for %s %s", r.Method, r.URL.Path)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dialect.api.ServeHTTP(w, r)
}

// EnforceLimits turns on the public service's rate limits, by the site's clock.
func (f *Fake) EnforceLimits() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limited = true
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

// find returns nil for an unknown name.
func (f *Fake) find(name string) *fakeRepo { return f.byName[strings.ToLower(name)] }

func (f *Fake) locked(name string, do func(*fakeRepo)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.find(name)
	if r == nil {
		f.t.Fatalf("scmtest: there is no repository %s", name)
	}
	do(r)
}

// refresh lets pull requests follow their branches, after any change to those.
func (f *Fake) refresh(r *fakeRepo) {
	before := r.branches
	r.branches = r.git.branches()
	for _, p := range r.pulls {
		tip, base := r.branches[p.Branch], r.branches[p.Base]
		switch {
		case p.State != Open || p.Fork:
			continue
		case tip == "" || base == "":
			p.State = Closed
		case tip != p.Head:
			if p.Head = tip; f.dialect.closesEmpty && r.git.contains(base, tip) {
				p.State = Closed
			}
		case base != before[p.Base] && r.git.contains(base, tip):
			p.State = Merged
		default:
			continue
		}
		f.touch(r, p)
	}
}

// touch dates a change. Each takes a second, even while the clock stands still.
func (f *Fake) touch(r *fakeRepo, p *Pull) {
	r.touched = time.Unix(max(f.clock.Now().Unix(), r.touched.Unix()+1), 0).UTC()
	p.Updated = r.touched
}

// pull returns nil for an unknown number.
func (r *fakeRepo) pull(number int) *Pull {
	for _, p := range r.pulls {
		if p.Number == number {
			return p
		}
	}
	return nil
}

// issue returns nil for an unknown number.
func (r *fakeRepo) issue(number int) *Issue {
	for _, issue := range r.issues {
		if issue.Number == number {
			return issue
		}
	}
	return nil
}

// duplicate returns the open pull request, if any, between two of its branches.
func (r *fakeRepo) duplicate(branch, base string) *Pull {
	for _, p := range r.pulls {
		if p.State == Open && !p.Fork && p.Branch == branch && p.Base == base {
			return p
		}
	}
	return nil
}

func (f *Fake) nextNumber(own, others int) int {
	if f.dialect.sharedNumbers {
		own += others
	}
	return own + 1
}

// addPull opens p, filling in its number, ID, URL, head and state.
func (f *Fake) addPull(r *fakeRepo, p Pull) *Pull {
	p.Number, p.State = f.nextNumber(len(r.pulls), len(r.issues)), Open
	p.ID = fmt.Sprintf("PR_%d_%d", r.id, p.Number)
	p.URL = f.url + "/" + r.name + f.dialect.pullPath + strconv.Itoa(p.Number)
	p.Base, p.Head = cmp.Or(p.Base, mainBranch), cmp.Or(p.Head, r.branches[p.Branch])
	f.touch(r, &p)
	r.pulls = append(r.pulls, &p)
	return &p
}

func (f *Fake) addIssue(r *fakeRepo, author, title, body string) *Issue {
	number := f.nextNumber(len(r.issues), len(r.pulls))
	issue := &Issue{scm.Issue{Number: number, URL: fmt.Sprintf("%s/%s/issues/%d", f.url, r.name, number), Body: body, Open: true}, author, title}
	r.issues = append(r.issues, issue)
	return issue
}

func (f *Fake) mergePull(r *fakeRepo, p *Pull, by string) error {
	if p.State != Open || p.Draft {
		return errors.New("it is a draft, or not open")
	}
	if err := r.git.merge(p.Base, p.Head, by, f.clock.Now()); err != nil {
		return err
	}
	p.State = Merged
	f.touch(r, p)
	f.refresh(r)
	return nil
}

// CreateRepo takes a name with slashes for a repository in a subgroup.
func (f *Fake) CreateRepo(name string, kind Kind, files Files) string {
	return f.CreateRepoOf(fakeOwner, name, kind, files)
}

// CreateRepoOf is CreateRepo for another organisation, or a user such as [Alice].
func (f *Fake) CreateRepoOf(owner, name string, kind Kind, files Files) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := &fakeRepo{id: len(f.repos) + 1, name: owner + "/" + name, kind: kind, main: mainBranch, events: map[int][]object{}, branches: map[string]string{}, checks: map[string]scm.Checks{}}
	r.git = newBare(f.t, filepath.Join(f.dir, strconv.Itoa(r.id)))
	for _, content := range files {
		r.size += len(content)
	}
	if kind != Empty {
		r.branches[mainBranch] = r.git.compose(Commit{Files: files}, f.clock.Now())
		r.git.setBranch(mainBranch, r.branches[mainBranch])
	}
	f.repos = append(f.repos, r)
	f.byName[strings.ToLower(r.name)] = r
	return r.name
}

func (f *Fake) Rename(repo, name string) string {
	renamed := path.Join(path.Dir(repo), name)
	f.locked(repo, func(r *fakeRepo) { r.name, f.byName[strings.ToLower(renamed)] = renamed, r })
	return renamed
}

func (r *fakeRepo) snapshot() []Pull {
	pulls := make([]Pull, len(r.pulls))
	for i, p := range r.pulls {
		pulls[i] = *p
	}
	return pulls
}

func (f *Fake) Pulls(repo string) (pulls []Pull) {
	f.locked(repo, func(r *fakeRepo) { pulls = r.snapshot() })
	return pulls
}

func (f *Fake) OpenPull(repo string, pull Pull) (number int) {
	pull.Author = cmp.Or(pull.Author, Alice)
	f.locked(repo, func(r *fakeRepo) {
		if pull.Fork {
			pull.Head = r.git.compose(Commit{Author: pull.Author, Files: Files{"forked": pull.Title}}, f.clock.Now())
		} else if r.branches[pull.Branch] == "" || r.duplicate(pull.Branch, cmp.Or(pull.Base, mainBranch)) != nil {
			f.t.Fatalf("scmtest: %s is missing, or has a pull request", pull.Branch)
		}
		number = f.addPull(r, pull).Number
	})
	return number
}

func (f *Fake) withPull(repo string, number int, do func(*fakeRepo, *Pull)) {
	f.locked(repo, func(r *fakeRepo) {
		p := r.pull(number)
		if p == nil {
			f.t.Fatalf("scmtest: %s has no pull request %d", repo, number)
		}
		do(r, p)
		f.touch(r, p)
	})
}

func (f *Fake) Merge(repo string, number int) (err error) {
	f.withPull(repo, number, func(r *fakeRepo, p *Pull) { err = f.mergePull(r, p, Alice) })
	return err
}

func (f *Fake) Close(repo string, number int) {
	f.withPull(repo, number, func(_ *fakeRepo, p *Pull) {
		if p.State == Open {
			p.State = Closed
		}
	})
}

func (f *Fake) Reopen(repo string, number int) (err error) {
	f.withPull(repo, number, func(r *fakeRepo, p *Pull) {
		if err = r.git.restore(*p, r.snapshot()); err == nil {
			p.State = Open
			f.refresh(r)
		}
	})
	return err
}

func (f *Fake) SetDraft(repo string, number int, draft bool) {
	f.withPull(repo, number, func(_ *fakeRepo, p *Pull) { p.Draft = draft })
}

func (f *Fake) SetLabels(repo string, number int, labels ...string) {
	f.withPull(repo, number, func(_ *fakeRepo, p *Pull) { p.Labels = labels })
}

// ClearExtras takes all labels and people off a pull request.
func (f *Fake) ClearExtras(repo string, number int) {
	f.withPull(repo, number, func(_ *fakeRepo, p *Pull) { p.Labels, p.Reviewers, p.Teams, p.Assignees = nil, nil, nil, nil })
}

// RawCommit returns a commit as git stores it, with any signature.
func (f *Fake) RawCommit(repo, id string) (raw string) {
	f.locked(repo, func(r *fakeRepo) { raw = string(r.git.read(id)) })
	return raw
}

// Retarget gives a pull request another base branch.
func (f *Fake) Retarget(repo string, number int, base string) {
	f.withPull(repo, number, func(_ *fakeRepo, p *Pull) { p.Base = base })
}

// SetDefault makes a branch the default one. A [Commit] must then name it.
func (f *Fake) SetDefault(repo, branch string) {
	f.locked(repo, func(r *fakeRepo) {
		r.main = branch
		r.git.put("HEAD", []byte("ref: refs/heads/"+branch+"\n"))
	})
}

func (f *Fake) SetChecks(repo, commit string, checks scm.Checks) {
	f.locked(repo, func(r *fakeRepo) { r.checks[commit] = checks })
}

func (f *Fake) Issues(repo string) (issues []Issue) {
	f.locked(repo, func(r *fakeRepo) {
		for _, issue := range r.issues {
			issues = append(issues, *issue)
		}
	})
	return issues
}

func (f *Fake) OpenIssue(repo, title, body string) (number int) {
	f.locked(repo, func(r *fakeRepo) { number = f.addIssue(r, Alice, title, body).Number })
	return number
}

func (f *Fake) CloseIssue(repo string, number int) {
	f.locked(repo, func(r *fakeRepo) { r.issue(number).Open = false })
}

// union returns a new list, as snapshots share the old one.
func union(old []string, more ...string) []string {
	all := slices.Concat(old, more)
	slices.Sort(all)
	return slices.Compact(all)
}

// window counts what is spent of a rate limit in fixed periods.
type window struct {
	limit  int
	period time.Duration
	used   int
	reset  time.Time
}

// spend reports whether the limit had room for cost.
func (w *window) spend(now time.Time, cost int) bool {
	if !now.Before(w.reset) {
		w.used, w.reset = 0, now.Add(w.period)
	}
	if w.used+cost > w.limit {
		w.used = w.limit
		return false
	}
	w.used += cost
	return true
}
