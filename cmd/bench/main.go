// Command bench times tfbump, and Renovate beside it, on fleets made from a
// seed. Every server that they reach is on loopback. It prints the Markdown
// tables of docs/performance.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tfbump/tfbump/scm/scmtest"
)

const usage = `Usage: go run ./cmd/bench [flags] [MODE]

  fleet      four runs on a real Gitea, in turn with Renovate if it is named (the default)
  idle       2,000 unchanged repositories on the GitHub and GitLab fakes
  monorepo   1,000 roots beside 500 MB of other files, and long lists of versions
  commands   plan, apply, check, diff, report and the daemon

`

// bench is what the modes share.
type bench struct {
	scmtest.T
	ctx      context.Context
	out      io.Writer
	seed     uint64
	latency  time.Duration
	tfbump   launcher
	renovate string // its path, if it takes part
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &script{}
	b := &bench{T: s, ctx: ctx, out: os.Stdout}
	flag.Uint64Var(&b.seed, "seed", 1, "of the fleet and its upstreams")
	flag.DurationVar(&b.latency, "latency", 20*time.Millisecond, "added to every request")
	flag.StringVar(&b.renovate, "renovate", "", "the `path` of Renovate's command; its node must be on PATH")
	binary := flag.String("tfbump", "", "the `path` of a build to time, in place of this checkout's")
	repositories := flag.Int("repositories", 20, "in the fleet")
	keep := flag.Bool("keep", false, "at the end, keep the servers and folders until interrupted")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	fleet := func() { b.fleet(b.newUpstreams(40, providerSize), *repositories) }
	mode := map[string]func(){
		"": fleet, "fleet": fleet,
		"idle":     func() { b.idle(200, 2000) },
		"monorepo": func() { b.monorepo(100, 1000); b.versions(50, 500) },
		"commands": func() { b.commands(1, 100) },
	}[flag.Arg(0)]
	if mode == nil || flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}

	if *binary == "" {
		*binary = filepath.Join(b.TempDir(), "tfbump")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", *binary, "github.com/tfbump/tfbump/cmd/tfbump").CombinedOutput(); err != nil {
			b.Fatalf("cannot build tfbump: %v\n%s", err, out)
		}
	}
	b.tfbump = b.program(*binary)
	fmt.Fprintf(b.out, "%s/%s, %d cores, seed %d, %s a request\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.seed, b.latency)
	mode()
	if *keep {
		fmt.Fprintf(os.Stderr, "Kept until interrupted: each folder under %s that ran something has its environment in .env\n", s.root)
		<-ctx.Done()
	}
	s.exit(0)
}

func (b *bench) check(err error) {
	if err != nil {
		b.Helper()
		b.Fatalf("%v", err)
	}
}

// script is a scmtest.T outside a test. Any failure ends it, as its figures would be wrong.
type script struct {
	mu       sync.Mutex
	root     string
	cleanups []func()
}

func (*script) Helper() {}

func (s *script) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...)
	s.exit(1)
}

// Errorf is called from a fake's handlers, for which closing the fake would wait.
func (s *script) Errorf(format string, args ...any) { go s.Fatalf(format, args...) }

func (s *script) Cleanup(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, do)
}

func (s *script) TempDir() string {
	dir, err := s.tempDir()
	if err != nil {
		s.Fatalf("%v", err)
	}
	return dir
}

func (s *script) tempDir() (_ string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.root == "" {
		if s.root, err = os.MkdirTemp("", "tfbump-bench-"); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(s.root, "")
}

func (s *script) exit(code int) {
	s.mu.Lock()
	for _, do := range slices.Backward(s.cleanups) {
		do()
	}
	_ = os.RemoveAll(s.root)
	os.Exit(code)
}
