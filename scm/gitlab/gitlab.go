// Package gitlab implements [scm.Forge] for GitLab. Projects go by their numeric
// IDs, because a write to a renamed project's old path is refused.
package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	sdk "github.com/xanzy/go-gitlab"
	"golang.org/x/time/rate"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

const (
	scopes   = "the api scope and the Developer role"
	pageSize = 100
	// GitLab starts no pipelines for a push of more branches.
	branchesPerPush = 3
)

type forge struct {
	opts scm.Options
	api  *sdk.Client

	mu      sync.Mutex
	userIDs map[string]int         // by name; the token's own under ""
	closed  map[string]closedStamp // by project, from the last listing
}

// New returns the forge. It sends no request.
func New(opts scm.Options) (scm.Forge, error) {
	switch {
	case opts.Token == "":
		return nil, scm.NoToken("GITLAB_TOKEN", scopes)
	case strings.HasPrefix(opts.Token, "glcbt-"):
		return nil, fmt.Errorf("CI_JOB_TOKEN cannot list projects or open merge requests: set GITLAB_TOKEN to an access token with %s", scopes)
	}
	web, err := opts.WebURL("https://gitlab.com", "/api/v4")
	if err != nil {
		return nil, err
	}
	opts.URL = web.String()
	if opts.Sleep == nil {
		opts.Sleep = transport.Sleep
	}
	// A bearer token serves for both REST and GraphQL. The library's own retries
	// would repeat writes blindly, and its limiter is not safe for concurrent use.
	api, err := sdk.NewOAuthClient(opts.Token, sdk.WithBaseURL(opts.URL+"/api/v4"), sdk.WithHTTPClient(opts.HTTP),
		sdk.WithoutRetries(), sdk.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	if err != nil {
		return nil, fmt.Errorf("platform.url: %w", err)
	}
	return &forge{opts: opts, api: api, userIDs: map[string]int{}, closed: map[string]closedStamp{}}, nil
}

func (f *forge) Traits() scm.Traits {
	return scm.Traits{Type: "gitlab", URL: f.opts.URL, BodyLimit: 1_000_000}
}

func (f *forge) Remote(_ context.Context, repo *scm.Repo) (git.Remote, error) {
	return git.Remote{URL: repo.CloneURL, User: "oauth2", Password: f.opts.Token, Trusted: true}, nil
}

func (f *forge) Publish(ctx context.Context, _ *scm.Repo, local *git.Repo, changes []scm.Change) []scm.Published {
	return f.opts.Explain(scm.Push(ctx, local, changes, branchesPerPush), scopes)
}

// explain turns the library's errors into ours.
func (f *forge) explain(err error) error {
	if errors.Is(err, sdk.ErrNotFound) {
		return f.opts.Refusal(http.StatusNotFound, "", scopes)
	}
	if e, ok := errors.AsType[*sdk.ErrorResponse](err); ok {
		return f.opts.Refusal(e.Response.StatusCode, strings.TrimPrefix(e.Message, "failed to parse unknown error format: "), scopes)
	}
	return err
}

// collect gathers every page of a list.
func collect[T any](f *forge, page func(sdk.ListOptions) ([]T, *sdk.Response, error)) (all []T, err error) {
	for next := 1; next != 0; {
		items, resp, err := page(sdk.ListOptions{Page: next, PerPage: pageSize})
		if err != nil {
			return nil, f.explain(err)
		}
		all, next = append(all, items...), resp.NextPage
	}
	return all, nil
}

// get reads into a type of our own, for replies of which we need little.
func (f *forge) get(ctx context.Context, path string, query url.Values, into any) (*sdk.Response, error) {
	req, err := f.api.NewRequest(http.MethodGet, path, nil, []sdk.RequestOptionFunc{sdk.WithContext(ctx)})
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = query.Encode()
	resp, err := f.api.Do(req, into)
	return resp, f.explain(err)
}

// userID returns 0 for an unknown name. The empty name is the token's own user.
func (f *forge) userID(ctx context.Context, name string) (int, error) {
	f.mu.Lock()
	id, known := f.userIDs[name]
	f.mu.Unlock()
	if known {
		return id, nil
	}
	var err error
	users := make([]struct{ ID int }, 1)
	if name == "" {
		_, err = f.get(ctx, "user", nil, &users[0])
	} else {
		_, err = f.get(ctx, "users", url.Values{"username": {name}}, &users)
	}
	if err != nil || len(users) == 0 {
		return 0, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.userIDs[name] = users[0].ID
	return users[0].ID, nil
}
