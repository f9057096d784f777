// Package github implements [scm.Forge] for github.com, Enterprise Cloud and
// Enterprise Server. It reads with GraphQL, which lists fifty repositories with
// their heads and pull requests in one request, and writes with REST.
package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

const (
	scopes = "the repo scope, or write access to Contents and Pull requests"

	actionsBot    = "github-actions[bot]"
	actionsScopes = "`permissions: {contents: write, pull-requests: write}` in the workflow, and as a workflow's own token it reaches no other repository"
)

type forge struct {
	opts    scm.Options
	web     string
	rest    *url.URL
	graphQL string

	user *account // unless there is an app
	app  *app

	// limited says that the server has rate limits. Enterprise Server has none
	// unless its replies say so.
	limited atomic.Bool
	// lacksPullsSwitch says that the server is too old for hasPullRequestsEnabled.
	lacksPullsSwitch atomic.Bool
	viewer           atomic.Pointer[viewer] // as the last listing saw it
	warnedOfActions  atomic.Bool
}

// New returns the forge. It sends no request.
func New(opts scm.Options) (scm.Forge, error) {
	web, err := opts.WebURL("https://github.com", "/api/v3")
	if err != nil {
		return nil, err
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	f := &forge{opts: opts}
	host := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(web.Host), "www."), "api.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		f.web, f.rest = "https://"+host, &url.URL{Scheme: "https", Host: "api." + host, Path: "/"}
		f.graphQL = f.rest.String() + "graphql"
		f.limited.Store(true)
	} else {
		f.web, f.rest = web.String(), &url.URL{Scheme: web.Scheme, Host: web.Host, Path: web.Path + "/api/v3/"}
		f.graphQL = f.web + "/api/graphql"
	}
	switch {
	case opts.App != nil:
		if f.app, err = newApp(f); err != nil {
			return nil, err
		}
	case opts.Token == "":
		return nil, scm.NoToken("GITHUB_TOKEN", scopes)
	default:
		f.user = f.newAccount(func(context.Context) (string, error) { return opts.Token, nil })
	}
	return f, nil
}

func (f *forge) Traits() scm.Traits { return scm.Traits{Type: "github", URL: f.web, BodyLimit: 65536} }

func (f *forge) Remote(ctx context.Context, repo *scm.Repo) (git.Remote, error) {
	r, err := f.reach(ctx, repo)
	if err != nil {
		return git.Remote{}, err
	}
	token, err := r.token(ctx)
	return git.Remote{URL: repo.CloneURL, User: "x-access-token", Password: token, Trusted: true}, err
}

// account is the token's user, or one installation of the App. Each has its own limits.
type account struct {
	*forge
	token           func(context.Context) (string, error)
	spacing, budget *transport.Pacer
}

// GitHub allows 500 writes an hour, which leaves a few for retries.
const hourlyWrites = 480

func (f *forge) newAccount(token func(context.Context) (string, error)) *account {
	pacer := func(writes int, per time.Duration) *transport.Pacer {
		return &transport.Pacer{Host: f.rest.Host, Budgets: []transport.Budget{{Writes: writes, Per: per}}, Shards: f.opts.Shards, Now: f.opts.Now, Sleep: f.opts.Sleep}
	}
	return &account{forge: f, token: token, spacing: pacer(1, time.Second), budget: pacer(hourlyWrites, time.Hour)}
}

func (f *forge) account(ctx context.Context, owner string) (*account, error) {
	if f.app == nil {
		return f.user, nil
	}
	installation, err := f.app.installation(ctx, owner)
	if err != nil {
		return nil, err
	}
	return installation.account, nil
}

// repository is a repository with the account that reaches it.
type repository struct {
	*account
	owner, name string
}

func (f *forge) reach(ctx context.Context, repo *scm.Repo) (repository, error) {
	owner, name := path.Dir(repo.Name), path.Base(repo.Name)
	a, err := f.account(ctx, owner)
	return repository{a, owner, name}, err
}

// reserve takes all of a step's writes from the hour's budget before the first
// is made, so that running out leaves no pull request without its reviewers.
func (a *account) reserve(ctx context.Context, writes int) error {
	for ; writes > 0 && a.limited.Load(); writes-- {
		if err := a.budget.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// pace waits for the next write's turn.
func (a *account) pace(ctx context.Context) error {
	if !a.limited.Load() {
		return nil
	}
	return a.spacing.Wait(ctx)
}

// send writes to a path below the repository's, and decodes the reply, if
// that is wanted, into a type of our own.
func (r repository) send(ctx context.Context, method, path string, body, into any) error {
	if err := r.pace(ctx); err != nil {
		return err
	}
	_, err := r.do(ctx, method, "repos/"+r.owner+"/"+r.name+"/"+path, body, into)
	return r.check(err)
}

// repeat is send for a POST that may happen twice.
func (r repository) repeat(ctx context.Context, path string, body, into any) error {
	return r.opts.Repeat(ctx, func() error { return r.send(ctx, "POST", path, body, into) })
}

// RoundTrip signs a request.
func (a *account) RoundTrip(req *http.Request) (*http.Response, error) {
	token, err := a.token(req.Context())
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return sender{a.forge}.RoundTrip(req)
}

// sender hands signed requests to the HTTP layer, which follows redirects
// without taking the token to another host.
type sender struct{ *forge }

func (s sender) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.opts.HTTP.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // The caller's client names the URL again.
	}
	if resp.Header.Get("X-Ratelimit-Limit") != "" {
		s.limited.Store(true)
	}
	return resp, nil
}

// client makes one for each call: go-github remembers a rate limit by the real
// clock and then fails calls itself, where the HTTP layer would wait.
func (f *forge) client(via http.RoundTripper) *gh.Client {
	client := gh.NewClient(&http.Client{Transport: via, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }})
	client.BaseURL = f.rest
	return client
}

// check turns go-github's errors into ours.
func (f *forge) check(err error) error {
	e, ok := errors.AsType[*gh.ErrorResponse](err)
	if !ok {
		return err
	}
	message := e.Message
	for _, detail := range e.Errors {
		if detail.Message == "" {
			detail.Message = detail.Field + " is " + detail.Code
		}
		message += ": " + detail.Message
	}
	return f.refusal(e.Response.StatusCode, message)
}

func (f *forge) scopes() string {
	if f.login() == actionsBot {
		return actionsScopes
	}
	return scopes
}

func (f *forge) refusal(status int, message string) *scm.APIError {
	e := f.opts.Refusal(status, message, f.scopes())
	if strings.Contains(message, "GitHub Actions is not permitted") {
		e.Remedy = `turn on "Allow GitHub Actions to create and approve pull requests" under Settings > Actions > General, or set TFBUMP_TOKEN to an App's or a user's token`
	}
	return e
}

// needing names a permission that only some features need.
func needing(permission string, err error) error {
	if scm.Status(err) == http.StatusForbidden {
		return fmt.Errorf("%w; this also needs %s", err, permission)
	}
	return err
}

// pages calls list for each page of a REST listing.
func (f *forge) pages(list func(gh.ListOptions) (*gh.Response, error)) error {
	for page := 1; page != 0; {
		resp, err := list(gh.ListOptions{Page: page, PerPage: 100})
		if err != nil {
			return f.check(err)
		}
		page = resp.NextPage
	}
	return nil
}
