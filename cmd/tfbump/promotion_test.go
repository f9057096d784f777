package main

import (
	"bufio"
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/cmd/internal/cli"
	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/scm/scmtest"
)

// clockedDaemon runs the daemon in this process, on the site's clock.
func (o *organisation) clockedDaemon() *runningDaemon {
	d := &runningDaemon{t: o.t, lines: make(chan string, 10_000)}
	log, stderr := io.Pipe()
	go func() {
		defer close(d.lines)
		for scanner := bufio.NewScanner(log); scanner.Scan(); {
			d.lines <- scanner.Text()
		}
	}()
	ctx, stop := context.WithCancel(o.t.Context())
	code := make(chan int)
	go func() {
		defer stderr.Close()
		args := []string{"daemon", "--listen=127.0.0.1:0", "--config", filepath.Join(o.dir, "renovate-like.yaml")}
		code <- cli.Main(ctx, args, wire.System{Env: o.env, Now: o.Clock.Now}, io.Discard, stderr)
	}()
	o.t.Cleanup(func() {
		if stop(); <-code != 0 {
			o.t.Error("the daemon did not exit with 0")
		}
	})
	d.url = "http://" + d.await("listening").Address
	return d
}

func TestDaemonWalksAReleaseFromDevToProd(t *testing.T) {
	o := newOrganisation(t, "gitea", `schedule: '@every 1s'
environments:
  - {name: dev, strategy: exact, paths: ["dev/**"]}
  - {name: staging, strategy: exact, paths: ["staging/**"], after: dev, soak: 1d}
  - {name: prod, strategy: exact, paths: ["prod/**"], after: staging, soak: 3d}
`)
	const call = "module \"net\" {\n  source  = \"acme/net/aws\"\n  version = \"1.0.0\"\n}\n"
	repo := o.CreateRepo("app", scmtest.Plain, scmtest.Files{"dev/main.tf": call, "staging/main.tf": call, "prod/main.tf": call})
	d := o.clockedDaemon()
	// awaitRun waits for a run that began after the last change.
	awaitRun := func() {
		for len(d.lines) > 0 {
			<-d.lines
		}
		d.await("run started")
		d.await("run finished")
	}

	// Gitea dates its merges by the real clock, so each soak counts from the start.
	const day = 24 * time.Hour
	start := o.Clock.Now()
	var promoted []string
	for _, step := range []struct {
		environment string
		after       time.Duration
	}{{"dev", 0}, {"staging", day}, {"prod", 3 * day}} {
		if step.after > 0 {
			o.Clock.Advance(start.Add(step.after - time.Hour).Sub(o.Clock.Now()))
			awaitRun()
			if pulls := o.Pulls(repo); len(pulls) != len(promoted) {
				t.Fatalf("%s got its pull request an hour early", step.environment)
			}
			d.expectServed("/", "it soaks in "+promoted[len(promoted)-1])
			o.Clock.Advance(2 * time.Hour)
		}
		awaitRun()
		o.expectOpen(repo, "1.1.0")
		if err := o.Merge(repo, o.Pulls(repo)[len(promoted)].Number); err != nil {
			t.Fatal(err)
		}
		promoted = append(promoted, step.environment)
		for name, content := range o.Files(repo, "main") {
			if want := strings.Contains(strings.Join(promoted, " "), filepath.Dir(name)); strings.Contains(content, "1.1.0") != want {
				t.Fatalf("after the pull request for %s, %s is:\n%s", step.environment, name, content)
			}
		}
	}
}
