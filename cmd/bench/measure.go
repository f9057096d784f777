package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tfbump/tfbump/cmd/internal/cli"
	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater/config"
)

// cost is what one command took.
type cost struct {
	wall, cpu time.Duration // cpu includes child processes
	memory    int64         // the peak of its own process; 0 where there is no /proc
	forge     scmtest.Counts
	upstream  int   // requests
	bytes     int64 // received from both
}

func (c cost) requests() int { return c.forge.API + c.forge.Git + c.upstream }

// launcher runs a command to its end, or until ctx interrupts it.
type launcher func(ctx context.Context, in *workplace, args []string, stdout, stderr io.Writer) (exit int, c cost)

func (b *bench) program(path string) launcher {
	path, err := filepath.Abs(path)
	b.check(err)
	return func(ctx context.Context, in *workplace, args []string, stdout, stderr io.Writer) (int, cost) {
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = in.dir, in.env, stdout, stderr
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 30*time.Second
		start := time.Now()
		b.check(cmd.Start())
		peak := watchMemory(cmd.Process.Pid)
		_ = cmd.Wait() // The state has the exit code.
		state := cmd.ProcessState
		return state.ExitCode(), cost{wall: time.Since(start), cpu: state.UserTime() + state.SystemTime(), memory: peak()}
	}
}

// watchMemory reads a process's high-water mark while it lives. What wait reports
// would be no less than our own, from which the process was forked.
func watchMemory(pid int) (stop func() int64) {
	peak := make(chan int64)
	go func() {
		var kib int64
		for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 50*time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, line, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(line, &kib) // The last reading stands.
			select {
			case peak <- kib << 10:
				return
			case <-time.After(pause):
			}
		}
	}()
	return func() int64 { return <-peak }
}

// inProcess is tfbump on the site's clock, so that it waits for no rate limit.
func inProcess(ctx context.Context, in *workplace, args []string, stdout, stderr io.Writer) (int, cost) {
	system := wire.System{Env: in.env, Dir: in.dir}
	if in.site != nil {
		system.Now, system.Sleep = in.site.Clock.Now, in.site.Clock.Sleep
	}
	return cli.Main(ctx, args, system, stdout, stderr), cost{}
}

// workplace is a folder in which a tool runs, with a cache and an environment
// that leads only to the stand-in and the site.
type workplace struct {
	*bench
	upstreams  *upstreams
	site       *scmtest.Site // nil for work on the folder
	dir, cache string
	env        []string
	launch     launcher
}

func (b *bench) newWorkplace(s *upstreams, site *scmtest.Site, launch launcher, env ...string) *workplace {
	w := &workplace{bench: b, upstreams: s, site: site, dir: b.TempDir(), cache: b.TempDir(), launch: launch}
	w.env = append(append(s.Environ(), env...), "TFBUMP_CACHE_DIR="+w.cache)
	settings := ""
	if site != nil {
		w.env = append(w.env, site.TokenVar+"="+site.Token)
		settings = site.Config()
		site.SetHook(func(scmtest.Request) scmtest.Fault {
			time.Sleep(b.latency)
			return scmtest.NoFault
		})
	}
	var exports strings.Builder
	for _, entry := range w.env {
		fmt.Fprintf(&exports, "export %q\n", entry)
	}
	b.writeFiles(w.dir, scmtest.Files{config.FileName: settings + "majors: never\nallowed_hosts: " + hosts + "\n", ".env": exports.String()})
	return w
}

func (w *workplace) emptyCache() { w.check(os.RemoveAll(w.cache)) }

// metered adds the traffic during do to the cost that it returns.
func (w *workplace) metered(do func() cost) cost {
	w.upstreams.ResetCounts()
	if w.site != nil {
		w.site.TakeCounts()
		w.site.TakeBytes()
	}
	c := do()
	c.upstream, c.bytes = w.upstreams.Count(""), w.upstreams.Bytes("")
	if w.site != nil {
		c.forge = w.site.TakeCounts()
		c.bytes += w.site.TakeBytes()
	}
	return c
}

// run measures a command that must succeed, and returns its output.
func (w *workplace) run(args ...string) (cost, []byte) {
	var stdout, stderr bytes.Buffer
	c := w.metered(func() cost {
		exit, c := w.launch(w.ctx, w, args, &stdout, &stderr)
		if exit != 0 {
			w.Fatalf("%q exited with %d:\n%.4000s\n%.4000s", args, exit, &stderr, &stdout)
		}
		return c
	})
	return c, stdout.Bytes()
}
