// Package gitea implements [scm.Forge] for Gitea.
package gitea

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"sync/atomic"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
)

const scopes = "the scopes write:repository, write:issue, read:user and read:organization, on an account with write access"

type forge struct {
	opts scm.Options
	url  string
	bot  atomic.Pointer[sdk.User]
}

// New returns the forge. It sends no request.
func New(opts scm.Options) (scm.Forge, error) {
	address, err := opts.WebURL("", "/api/v1")
	if err != nil {
		return nil, err
	}
	if opts.Token == "" {
		return nil, scm.NoToken("GITEA_TOKEN", scopes)
	}
	return &forge{opts: opts, url: address.String()}, nil
}

func (f *forge) Traits() scm.Traits { return scm.Traits{Type: "gitea", URL: f.url, BodyLimit: 200_000} }

func (f *forge) Remote(_ context.Context, repo *scm.Repo) (git.Remote, error) {
	return git.Remote{URL: repo.CloneURL, User: "tfbump", Password: f.opts.Token, Trusted: true}, nil
}

func (f *forge) Publish(ctx context.Context, _ *scm.Repo, local *git.Repo, changes []scm.Change) []scm.Published {
	return f.opts.Explain(scm.Push(ctx, local, changes, 0), scopes)
}

// client makes one for each call, since the SDK keeps the context in it.
func (f *forge) client(ctx context.Context) *sdk.Client {
	// Only the version check, which this turns off, can fail.
	client, _ := sdk.NewClient(f.url, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(wire{client: f.opts.HTTP}.httpClient()), sdk.SetToken(f.opts.Token), sdk.SetContext(ctx))
	return client
}

// check turns the SDK's results into our errors.
func (f *forge) check(resp *sdk.Response, err error) error {
	if resp == nil || resp.StatusCode < http.StatusMultipleChoices {
		return err
	}
	var message string
	if err != nil {
		message = err.Error()
	}
	return f.opts.Refusal(resp.StatusCode, message, scopes)
}

// wrote is check for a call whose result is of no interest.
func (f *forge) wrote(_ any, resp *sdk.Response, err error) error { return f.check(resp, err) }

func (f *forge) whoami(ctx context.Context) (*sdk.User, error) {
	if bot := f.bot.Load(); bot != nil {
		return bot, nil
	}
	bot, resp, err := f.client(ctx).GetMyUserInfo()
	if err := f.check(resp, err); err != nil {
		return nil, fmt.Errorf("asking %s whose token it is: %w", f.url, err)
	}
	f.bot.Store(bot)
	return bot, nil
}

func split(repo *scm.Repo) (owner, name string) { return path.Dir(repo.Name), path.Base(repo.Name) }

const (
	pageSize    = 50
	totalHeader = "X-Total-Count"
	maxRestarts = 3
)

// all reads a list to its end. Pages are offsets, so an item could slip between
// two if the list shrinks meanwhile: then it starts again.
func all[Item any](f *forge, list func(sdk.ListOptions) ([]Item, *sdk.Response, error)) ([]Item, error) {
	var (
		items    []Item
		total    string
		restarts int
	)
	for page := 1; page != 0; {
		more, resp, err := list(sdk.ListOptions{Page: page, PageSize: pageSize})
		if err := f.check(resp, err); err != nil {
			return nil, err
		}
		if page > 1 && resp.Header.Get(totalHeader) != total {
			if restarts++; restarts > maxRestarts {
				return nil, fmt.Errorf("%s keeps changing while it is read", resp.Request.URL.Path)
			}
			items, page = nil, 1
			continue
		}
		items, total = append(items, more...), resp.Header.Get(totalHeader)
		// Some lists, such as labels, give their length and no link.
		if length, _ := strconv.Atoi(total); resp.NextPage == 0 && resp.Header.Get("Link") == "" && len(more) > 0 && len(items) < length {
			page++
		} else {
			page = resp.NextPage
		}
	}
	return items, nil
}
