package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/scmtest"
)

// commands times the rest of tfbump. A size counts stacks of three roots in a
// folder, and repositories on a forge.
func (b *bench) commands(sizes ...int) {
	s := b.newUpstreams(40, providerSize)
	b.heading("Input", "Command", "Cache")
	for _, size := range sizes {
		label := fmt.Sprint(3*size, " roots")
		folder := b.newFolder(s, s.repository(b.seed, 0, shape{roots: 3 * size, outdated: 6}))
		c, _ := folder.run("check")
		b.row(c, label, "`check`", "")
		folder.coldAndWarm(label, "plan")
		c, _ = folder.run("apply")
		b.row(c, label, "`apply`", "after `plan`")
	}
	module := s.modules[gitModules]
	b.newFolder(s, nil).coldAndWarm(fmt.Sprint(len(module.releases), " releases"), "diff", module.address, module.releases[0].version, module.latest())

	for _, size := range sizes {
		label := fmt.Sprint(10*size, " repositories")
		w, _ := b.idleFleet(s, scmtest.NewGitLab(b).Site, 10*size)
		w.coldAndWarm(label, "report")
		page, delivery := w.daemon(10 * size)
		b.row(page, label, "the daemon's page", "warm")
		b.row(delivery, label, "webhook to pull request", "warm")
	}
}

// daemon times the first request for the page, and the way from the delivery of
// a push that brings an old pin to its pull request.
func (w *workplace) daemon(repositories int) (page, delivery cost) {
	const secret = "webhook-secret"
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.check(err)
	address := listener.Addr().String()
	w.check(listener.Close())
	w.env = append(w.env, "TFBUMP_WEBHOOK_SECRET="+secret)
	ctx, stop := context.WithCancel(w.ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		w.launch(ctx, w, []string{"daemon", "--listen", address}, io.Discard, io.Discard)
	}()
	defer func() { stop(); <-ended }()

	ask := func(method, path, body string) string {
		req, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, strings.NewReader(body))
		w.check(err)
		req.Header.Set("X-Gitlab-Token", secret)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return "" // It is not listening yet.
		}
		defer resp.Body.Close()
		text, err := io.ReadAll(resp.Body)
		w.check(err)
		return string(text)
	}
	w.await("the daemon's first run", 100*time.Millisecond, func() bool {
		return strings.Contains(ask(http.MethodGet, "/metrics", ""), `tfbump_runs_total{outcome="success",trigger="start"} 1`)
	})

	start := time.Now()
	text := ask(http.MethodGet, "/", "")
	page = cost{wall: time.Since(start), bytes: int64(len(text))}
	if !strings.Contains(text, repositoryName(repositories-1)) {
		w.Fatalf("the daemon's page lacks a repository:\n%.2000s", text)
	}

	repo := w.site.Owner + "/" + repositoryName(1)
	head := w.site.Commit(repo, scmtest.Commit{Files: w.upstreams.repository(w.seed, 1, shape{roots: 3, outdated: 1})})
	delivery = w.metered(func() cost {
		start := time.Now()
		ask(http.MethodPost, "/webhook", fmt.Sprintf(
			`{"object_kind": "push", "ref": "refs/heads/main", "after": %q, "project": {"path_with_namespace": %q, "default_branch": "main"}}`, head, repo))
		w.await("a pull request", 2*time.Millisecond, func() bool { return len(w.site.Pulls(repo)) > 0 })
		return cost{wall: time.Since(start)}
	})
	return page, delivery
}

func (b *bench) await(what string, every time.Duration, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(every) {
		if b.ctx.Err() != nil || time.Now().After(deadline) {
			b.Fatalf("gave up waiting for %s", what)
		}
	}
}
