package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/transport"
)

// app is a GitHub App, which has one installation for each owner.
type app struct {
	forge  *forge
	signer *ghinstallation.AppsTransport

	mu            sync.Mutex
	installations map[string]*installation // by owner in lower case; nil until listed
}

type installation struct {
	*account
	id       int64
	selected bool // it has some of its owner's repositories, not all
}

func newApp(f *forge) (*app, error) {
	signer, err := ghinstallation.NewAppsTransport(sender{f}, f.opts.App.ID, f.opts.App.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("TFBUMP_APP_KEY or TFBUMP_APP_KEY_FILE must hold the App's private key, in PEM as GitHub gave it: %w", err)
	}
	signer.BaseURL = f.rest.String()
	return &app{forge: f, signer: signer}, nil
}

// discover lists the installations, and returns their owners. Those that are
// known keep their tokens and budgets.
func (a *app) discover(ctx context.Context) (owners []string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	found := map[string]*installation{}
	err = a.forge.pages(func(page gh.ListOptions) (*gh.Response, error) {
		list, resp, err := a.forge.client(a.signer).Apps.ListInstallations(ctx, &page)
		for _, item := range list {
			owner := strings.ToLower(item.GetAccount().GetLogin())
			if owner == "" || item.SuspendedAt != nil { // An enterprise has no login, and no repositories.
				continue
			}
			next := &installation{id: item.GetID(), selected: item.GetRepositorySelection() == "selected"}
			if old := a.installations[owner]; old != nil && old.id == next.id {
				next.account = old.account
			} else {
				next.account = a.forge.newAccount(a.tokens(next.id))
			}
			found[owner] = next
		}
		return resp, err
	})
	if e, ok := errors.AsType[*scm.APIError](err); ok && errors.Is(e, transport.ErrDenied) {
		e.Remedy = "check platform.app_id, that TFBUMP_APP_KEY or TFBUMP_APP_KEY_FILE holds that App's key, and this machine's clock"
	}
	if err != nil {
		return nil, fmt.Errorf("listing the installations of App %d: %w", a.forge.opts.App.ID, err)
	}
	a.installations = found
	return slices.Sorted(maps.Keys(found)), nil
}

func (a *app) installation(ctx context.Context, owner string) (*installation, error) {
	a.mu.Lock()
	known := a.installations
	a.mu.Unlock()
	if known == nil {
		if _, err := a.discover(ctx); err != nil {
			return nil, err
		}
		return a.installation(ctx, owner)
	}
	if found := known[strings.ToLower(owner)]; found != nil {
		return found, nil
	}
	return nil, &scm.APIError{Status: http.StatusNotFound, Message: "the App is not installed for " + owner, Remedy: "install it there"}
}

// renewAhead leaves a token enough life for a long fetch or a rate limit's wait.
const renewAhead = 15 * time.Minute

// tokens returns a source of an installation's tokens, which last an hour.
func (a *app) tokens(id int64) func(context.Context) (string, error) {
	var (
		mu      sync.Mutex
		token   string
		expires time.Time
	)
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if a.forge.opts.Now().Add(renewAhead).Before(expires) {
			return token, nil
		}
		signer := *a.signer // A refresh writes to it.
		source := ghinstallation.NewFromAppsTransport(&signer, id)
		fresh, err := source.Token(transport.Idempotent(ctx))
		if e, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && e.Response != nil {
			e.Response.Body.Close()
			return "", a.forge.refusal(e.Response.StatusCode, "GitHub gave the App no token")
		} else if err != nil {
			return "", err
		}
		token = fresh
		expires, _, err = source.Expiry()
		return token, err
	}
}

// markUnselected marks the public repositories that an installation can see
// although it was not given them.
func (i *installation) markUnselected(ctx context.Context, repos []*scm.Repo) error {
	if !i.selected || !slices.ContainsFunc(repos, func(r *scm.Repo) bool { return r.Public }) {
		return nil
	}
	given := map[string]bool{}
	err := i.pages(func(page gh.ListOptions) (*gh.Response, error) {
		// go-github's own type fails on a custom property with several values.
		var list struct {
			Repositories []struct {
				FullName string `json:"full_name"`
			}
		}
		resp, err := i.do(ctx, http.MethodGet, fmt.Sprintf("installation/repositories?per_page=%d&page=%d", page.PerPage, page.Page), nil, &list)
		for _, r := range list.Repositories {
			given[r.FullName] = true
		}
		return resp, err
	})
	for _, repo := range repos {
		repo.ReadOnly = err == nil && !given[repo.Name]
	}
	return err
}
