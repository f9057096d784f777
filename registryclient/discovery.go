package registryclient

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
)

// discoveryAge is how long a host's services are taken on trust. It saves a
// warm run a round trip, and a refusal makes the client ask again at once.
const discoveryAge = 24 * time.Hour

var errNoService = errors.New("is not a registry for this address")

type discoveryKey struct {
	host  string
	fresh bool
}

// discovery is a host's service URLs, by ID.
type discovery struct {
	Services map[string]string
	At       time.Time
	cached   bool
}

// serviceURLs drops the services that are not plain URLs, such as login.v1.
func serviceURLs(services map[string]any) map[string]string {
	urls := map[string]string{}
	for id, value := range services {
		if text, ok := value.(string); ok {
			urls[id] = text
		}
	}
	return urls
}

func wellKnown(host string) request { return site(host, ".well-known/terraform.json") }

func (c *Client) discover(ctx context.Context, key discoveryKey, auth credential) (discovery, error) {
	if services, ok := c.opts.CLI.services[key.host]; ok {
		return discovery{Services: services}, nil
	}
	return c.discoveries.Do(ctx, key, func() (discovery, error) {
		kept, ok := cache.Get[discovery](c.opts.Cache, "discovery", key.host)
		if kept.cached = true; ok && !key.fresh && c.opts.Now().Sub(kept.At).Abs() < discoveryAge {
			return kept, nil
		}
		r := wellKnown(key.host)
		r.auth = auth
		var services map[string]any
		err := c.get(ctx, r, maxDocument, func(resp *http.Response) error {
			if resp.Request != nil {
				r.url = resp.Request.URL // Services are relative to where a redirect led.
			}
			return decode(resp.Body, &services)
		})
		if statusOf(err) == http.StatusNotFound {
			return discovery{}, denied("%s %w: it has no /.well-known/terraform.json", key.host, errNoService)
		} else if err != nil {
			return discovery{}, err
		}
		found := discovery{Services: map[string]string{}, At: c.opts.Now()}
		for id, text := range serviceURLs(services) {
			if service, err := r.link(text); err == nil {
				found.Services[id] = service.url.String()
			}
		}
		cache.Put(c.opts.Cache, "discovery", key.host, found)
		return found, nil
	})
}

// askRegistry calls ask with the URL of a module or provider in its registry,
// and the registry's token.
func askRegistry[T any](ctx context.Context, c *Client, addr source.Addr, ask func(request) (T, error)) (T, error) {
	var none T
	auth, err := c.token(ctx, addr.Host)
	if err != nil {
		return none, err
	}
	try := func(d discovery) (T, error) {
		r, err := c.service(d, addr, auth)
		if err != nil {
			return none, err
		}
		return ask(r)
	}
	known, err := c.discover(ctx, discoveryKey{host: addr.Host}, auth)
	if err != nil {
		return none, err
	}
	value, err := try(known)
	if known.cached && isDenied(err) {
		if fresh, freshErr := c.discover(ctx, discoveryKey{addr.Host, true}, auth); freshErr == nil && !maps.Equal(fresh.Services, known.Services) {
			return try(fresh)
		}
	}
	return value, err
}

func (c *Client) service(d discovery, addr source.Addr, auth credential) (request, error) {
	id, remedy := "modules.v1", "check the address"
	if addr.Type == source.Provider {
		id, remedy = "providers.v1", "if it serves them as a network mirror, name that in provider_installation"
	}
	r, err := wellKnown(addr.Host).link(d.Services[id])
	if err != nil {
		return request{}, denied("%s %w: it does not offer %s; %s", addr.Host, errNoService, id, remedy)
	}
	// A registry may hand its service to another host, and the token follows, as
	// in Terraform. Only the operator may send it there in the clear.
	r.auth = auth
	if _, configured := c.opts.CLI.services[addr.Host]; r.url.Scheme != "https" && !configured {
		r.auth = credential{advice: "no token was sent, as the registry's API is not HTTPS; a host block in the CLI configuration allows that"}
	}
	return r.at(addr.Path), nil
}
