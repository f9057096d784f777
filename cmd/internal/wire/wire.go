// Package wire builds the pipeline from the config and the environment. What
// it builds serves one run, as nothing learnt of upstreams may outlive that.
package wire

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// System is the world outside the program. Zero fields mean the real one.
type System struct {
	Env   []string // as os.Environ gives it
	Dir   string   // the working folder
	Base  http.RoundTripper
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
}

// Getenv returns a variable's last value, without the newline that a secret
// from a file often ends in.
func (s System) Getenv(name string) string {
	for _, entry := range slices.Backward(s.Env) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Path resolves a path that the user gave against the working folder.
func (s System) Path(path string) string { return under(s.Dir, path) }

func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// HTTP returns a client for addresses that the operator named.
func (s System) HTTP() *http.Client { return transport.New(s.transport()) }

func (s System) transport() transport.Options {
	return transport.Options{Getenv: s.Getenv, Base: s.Base, Now: s.Now, Sleep: s.Sleep}
}

// Options is what a run is built from.
type Options struct {
	System
	Config   *config.Config
	Log      *slog.Logger
	Progress func(done, total int, what string)
	// Quota, if set, is told what the forge says is left of its rate limits.
	Quota  func(resource string, remaining int)
	Shards int
}

// Pipeline is an Updater, whose Options hold the clients. Close it after use.
type Pipeline struct {
	*updater.Updater
	Forge scm.Forge // nil for a folder

	clients []*http.Client
}

// Folder builds the pipeline for a person's own folder. Sources may be
// anywhere, local repositories included. No forge token is used, since the
// config may have come with the folder.
func Folder(opts Options) (*Pipeline, error) { return build(opts, false) }

// Fleet builds the pipeline for a forge, from a config that [System.Resolve]
// has completed. Scanned repositories are untrusted, so their sources reach a
// private address only on a host that the operator named.
func Fleet(opts Options) (*Pipeline, error) { return build(opts, true) }

func build(opts Options, fleet bool) (*Pipeline, error) {
	terraform, err := registryclient.LoadCLIConfig(opts.Env)
	if err != nil {
		return nil, err
	}
	store, err := opts.openCache()
	if err != nil {
		return nil, err
	}
	upstreams := opts.transport()
	if fleet {
		hosts := slices.Concat(terraform.Hosts(), opts.Config.AllowedHosts)
		if forge, err := url.Parse(opts.Config.Platform.URL); err == nil && opts.Config.Platform.Type != local {
			hosts = append(hosts, forge.Host)
		}
		upstreams.Guard = transport.NewGuard(hosts...)
	}
	client := transport.New(upstreams)
	registry := registryclient.Options{
		HTTP:        client,
		Git:         git.New(git.Options{Env: opts.Env, Cache: store, Guard: upstreams.Guard, HTTP: client, LocalSources: !fleet}),
		Cache:       store,
		CLI:         terraform,
		GitHubToken: opts.Getenv("TFBUMP_GITHUB_COM_TOKEN"),
		Now:         opts.Now,
	}
	var forge scm.Forge
	forgeHTTP := opts.forgeHTTP()
	if fleet {
		if forge, err = opts.forge(forgeHTTP, registry.Git, store); err != nil {
			return nil, err
		}
		registry.Forge = sourcesOn(forge)
	}
	return &Pipeline{Forge: forge, clients: []*http.Client{forgeHTTP, registry.HTTP}, Updater: updater.New(updater.Options{
		Config: opts.Config, Registry: registryclient.New(registry), Git: registry.Git, Cache: store,
		Log: opts.Log, Now: opts.Now, Progress: opts.Progress,
	})}, nil
}

func (s System) openCache() (*cache.Store, error) {
	if dir := s.Getenv("TFBUMP_CACHE_DIR"); dir != "" {
		return cache.Open(s.Path(dir))
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("there is no folder for the cache; set TFBUMP_CACHE_DIR: %w", err)
	}
	return cache.Open(filepath.Join(dir, "tfbump"))
}

// Close stops helper processes and trims the cache. A failure costs only disk
// space, so it is logged.
func (p *Pipeline) Close() {
	for _, client := range p.clients {
		client.CloseIdleConnections()
	}
	if err := cmp.Or(p.Registry.Close(), p.Cache.Trim(p.Config.CacheSize)); err != nil {
		p.Log.Warn("could not tidy the cache", "error", err)
	}
}
