package registrytest

import (
	"context"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

// TB is the part of testing.TB that this package needs. Commands use the
// package too, so it does not import testing.
type TB interface {
	Cleanup(func())
	TempDir() string
}

// Start returns an empty stand-in that closes with the test.
func Start(t TB) *Server {
	s := New()
	t.Cleanup(s.Close)
	return s
}

// Options wires the real HTTP layer, git and a cache in cacheDir to the
// stand-in. Retries do not wait. env adds variables, such as TF_TOKEN_ ones.
func (s *Server) Options(cacheDir string, env ...string) registryclient.Options {
	env = append(s.Environ(), env...)
	store := must(cache.Open(cacheDir))
	noWait := func(context.Context, time.Duration) error { return nil }
	return registryclient.Options{
		HTTP:  transport.New(transport.Options{Base: s, Sleep: noWait}),
		Git:   git.New(git.Options{Env: env, Cache: store, Sleep: noWait}),
		Cache: store,
		CLI:   must(registryclient.LoadCLIConfig(env)),
	}
}

// Client returns a client for one run, with an empty cache, that closes with the test.
func (s *Server) Client(t TB, env ...string) *registryclient.Client {
	client := registryclient.New(s.Options(t.TempDir(), env...))
	t.Cleanup(func() { _ = client.Close() })
	return client
}
