package scmtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/github"
)

// Tokens that the GitHub fake takes besides the site's own.
const (
	GitHubReadToken        = "read-token"    // may not write
	GitHubFineGrainedToken = "fine-token"    // may not read check runs
	GitHubActionsToken     = "actions-token" // a workflow's GITHUB_TOKEN
)

const (
	gitHubAppID = 42
	// GitHubAppBot is who the App acts as.
	GitHubAppBot = "bumper[bot]"
)

// GitHub is a fake GitHub Enterprise Server. Set its fields between requests.
type GitHub struct {
	*Site
	// ActionsMayOpenPulls and NoDrafts are the settings of every repository.
	ActionsMayOpenPulls, NoDrafts bool
	// TimesOutAbove, if set, makes larger pages of repositories answer 502.
	TimesOutAbove int
	// Refusals counts the requests that a rate limit turned away.
	Refusals int

	grants        map[string]*grant
	appKey        *rsa.PrivateKey
	installations []installation
	// The limits are those of one account.
	rest, graph, minute, hour window
}

// grant is what a token stands for.
type grant struct {
	login    string
	readOnly bool
	expires  time.Time
	on       *installation
}

type installation struct {
	owner string
	repos []string // nil for all
}

// NewGitHub starts a fake GitHub.
func NewGitHub(t T) *GitHub {
	const token = "github-token"
	g := &GitHub{
		grants: map[string]*grant{
			token:                  {login: fakeBot},
			GitHubReadToken:        {login: fakeBot, readOnly: true},
			GitHubFineGrainedToken: {login: fakeBot},
			GitHubActionsToken:     {login: "github-actions[bot]"},
		},
		rest: window{limit: 5000, period: time.Hour}, graph: window{limit: 5000, period: time.Hour},
		minute: window{limit: 80, period: time.Minute}, hour: window{limit: 500, period: time.Hour},
	}
	mux := http.NewServeMux()
	g.routeApp(mux)
	g.routeREST(mux)
	g.handle(mux, "POST /api/graphql", g.graphQL)
	g.Site = newFake(t, dialect{api: mux, pullPath: "/pull/", closesEmpty: true, sharedNumbers: true,
		access: func(token string, repo *fakeRepo) (read, write bool) {
			who := g.grantOf(token)
			return who != nil && who.reads(repo), who != nil && who.writes(repo)
		},
	})
	g.Type, g.Token, g.TokenVar, g.connect = "github", token, "GITHUB_TOKEN", github.New
	return g
}

func (g *GitHub) grantOf(token string) *grant {
	if who := g.grants[token]; who != nil && (who.expires.IsZero() || g.Clock.Now().Before(who.expires)) {
		return who
	}
	return nil
}

func (who *grant) isBot() bool { return strings.HasSuffix(who.login, "[bot]") }

func (who *grant) covers(r *fakeRepo) bool {
	return who.on == nil || strings.HasPrefix(r.name, who.on.owner+"/") && (who.on.repos == nil || slices.Contains(who.on.repos, r.name))
}

func (who *grant) reads(r *fakeRepo) bool { return r != nil && (r.kind == Public || who.covers(r)) }

func (who *grant) writes(r *fakeRepo) bool { return !who.readOnly && who.covers(r) && r.writable() }

// gitHubCall is an authenticated request.
type gitHubCall struct {
	*http.Request
	header http.Header // of the reply
	who    *grant
	body   object
	repo   *fakeRepo // where the path names one
}

func refusal(message string, details ...string) object {
	var errs []object
	for _, detail := range details {
		errs = append(errs, object{"code": "custom", "message": detail})
	}
	return object{"message": message, "errors": errs}
}

func bearer(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

// handle adds a route behind authentication, rate limits and access checks.
func (g *GitHub) handle(mux *http.ServeMux, pattern string, serve func(*gitHubCall) (int, any)) {
	answer := func(c *gitHubCall) (int, any) {
		if c.who == nil {
			return http.StatusUnauthorized, refusal("Bad credentials")
		}
		write, graph := c.Method != http.MethodGet, strings.HasSuffix(pattern, "/graphql")
		if write && json.NewDecoder(c.Body).Decode(&c.body) != nil {
			return http.StatusBadRequest, refusal("Problems parsing JSON")
		}
		if graph {
			write = strings.HasPrefix(c.body.text("query"), "mutation")
		}
		if status, body := g.limit(c, graph, write); status != 0 {
			g.Refusals++
			return status, body
		}
		if name := c.PathValue("owner") + "/" + c.PathValue("repo"); name != "/" {
			switch c.repo = g.Fake.find(name); {
			case !c.who.reads(c.repo):
				return http.StatusNotFound, refusal("Not Found")
			case !strings.EqualFold(name, c.repo.name):
				c.header.Set("Location", strings.Replace(c.RequestURI, name, c.repo.name, 1))
				if write {
					return http.StatusTemporaryRedirect, refusal("Moved Permanently")
				}
				return http.StatusMovedPermanently, refusal("Moved Permanently")
			case write && !c.who.writes(c.repo):
				return http.StatusForbidden, refusal(c.who.forbidden())
			}
		}
		return serve(c)
	}
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		status, body := answer(&gitHubCall{Request: r, header: w.Header(), who: g.grantOf(bearer(r))})
		reply(w, status, body)
	})
}

func (who *grant) forbidden() string {
	if who.isBot() {
		return "Resource not accessible by integration"
	}
	return "Resource not accessible by personal access token"
}

// limit returns status 0 for a request that may go on.
func (g *GitHub) limit(c *gitHubCall, graph, write bool) (int, any) {
	if !g.Fake.limited {
		return 0, nil
	}
	now, primary, resource, cost := g.Clock.Now(), &g.rest, "core", 1
	if graph {
		// A page of repositories costs a point for every hundred connections in it.
		primary, resource = &g.graph, "graphql"
		cost = max(1, c.body.child("variables").number("size")*(strings.Count(c.body.text("query"), "first:")-1)/100)
	}
	allowed := primary.spend(now, cost)
	for name, value := range map[string]any{
		"Limit": primary.limit, "Used": primary.used, "Remaining": primary.limit - primary.used, "Reset": primary.reset.Unix(), "Resource": resource,
	} {
		c.header.Set("X-RateLimit-"+name, fmt.Sprint(value))
	}
	switch {
	case !allowed && graph:
		return http.StatusOK, object{"errors": []graphError{{Type: "RATE_LIMITED", Message: "API rate limit exceeded"}}}
	case !allowed:
		return http.StatusForbidden, refusal("API rate limit exceeded")
	}
	for _, secondary := range []*window{&g.minute, &g.hour} {
		if write && !secondary.spend(now, 1) {
			c.header.Set("Retry-After", strconv.Itoa(int(secondary.reset.Sub(now).Seconds())+1))
			return http.StatusForbidden, refusal("You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
		}
	}
	return 0, nil
}

// InstallApp installs the fake's one App for an owner, on the named
// repositories or else on all, and returns its credentials.
func (g *GitHub) InstallApp(owner string, repos ...string) *scm.App {
	g.Fake.mu.Lock()
	defer g.Fake.mu.Unlock()
	if g.appKey == nil {
		var err error
		g.appKey, err = rsa.GenerateKey(rand.Reader, 2048)
		must(g.t, err)
	}
	g.installations = append(g.installations, installation{owner, repos})
	key := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(g.appKey)}
	return &scm.App{ID: gitHubAppID, PrivateKey: pem.EncodeToMemory(key)}
}

func (g *GitHub) routeApp(mux *http.ServeMux) {
	asApp := func(pattern string, serve func(*gitHubCall) (int, any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var claims jwt.RegisteredClaims
			_, err := jwt.ParseWithClaims(bearer(r), &claims, func(*jwt.Token) (any, error) { return &g.appKey.PublicKey, nil })
			if err != nil || claims.Issuer != strconv.Itoa(gitHubAppID) || time.Until(claims.ExpiresAt.Time) > 10*time.Minute {
				reply(w, http.StatusUnauthorized, refusal("A JSON web token could not be decoded"))
				return
			}
			status, body := serve(&gitHubCall{Request: r, header: w.Header()})
			reply(w, status, body)
		})
	}
	asApp("GET /api/v3/app/installations", func(c *gitHubCall) (int, any) {
		var all []object
		for i, on := range g.installations {
			selection := "all"
			if on.repos != nil {
				selection = "selected"
			}
			all = append(all, object{"id": i + 1, "account": object{"login": on.owner}, "repository_selection": selection})
		}
		return http.StatusOK, c.page(all)
	})
	asApp("POST /api/v3/app/installations/{number}/access_tokens", func(c *gitHubCall) (int, any) {
		token := "ghs_" + rand.Text()
		g.grants[token] = &grant{login: GitHubAppBot, expires: g.Clock.Now().Add(time.Hour), on: &g.installations[c.number()-1]}
		return http.StatusCreated, object{"token": token, "expires_at": g.grants[token].expires}
	})
	g.handle(mux, "GET /api/v3/installation/repositories", func(c *gitHubCall) (int, any) {
		var all []object
		for _, r := range g.Fake.repos {
			if c.who.covers(r) {
				// go-github cannot decode a property with several values.
				all = append(all, object{"full_name": r.name, "custom_properties": object{"teams": []string{Team}}})
			}
		}
		return http.StatusOK, object{"total_count": len(all), "repositories": c.page(all)}
	})
}

func (c *gitHubCall) number() int {
	n, _ := strconv.Atoi(c.PathValue("number"))
	return n
}

// page returns the items that the query asks for, and links to the next page.
func (c *gitHubCall) page(all []object) []object {
	query := c.URL.Query()
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		size = 30
	}
	page, _ := strconv.Atoi(query.Get("page"))
	size, page = min(size, 100), max(page, 1)
	if page*size < len(all) {
		query.Set("page", strconv.Itoa(page+1))
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.Path, query.Encode()))
	}
	return append([]object{}, all[min((page-1)*size, len(all)):min(page*size, len(all))]...)
}
