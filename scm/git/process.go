package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/transport"
)

const (
	// maxOutput bounds what git may print, which is room for half a million refs.
	maxOutput = 64 << 20
	// maxFetchGiB bounds one fetch, as a server may ignore our filter or never stop.
	maxFetchGiB = 2
)

var (
	errOutputTooLarge = fmt.Errorf("%w: git's answer is larger than %d MiB", transport.ErrDenied, maxOutput>>20)
	errFetchTooLarge  = fmt.Errorf("%w: the server sent more than %d GiB for one fetch; let it honour filters (uploadpack.allowFilter)", transport.ErrDenied, maxFetchGiB)
)

func command(ctx context.Context, env environment, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = env.list()
	// An ssh master or a credential daemon may keep git's pipes open for good.
	cmd.WaitDelay = time.Second
	detach(cmd)
	return cmd
}

// run returns git's output, also when it fails.
func (c *Client) run(ctx context.Context, env environment, stdin string, args ...string) (string, error) {
	return c.runOn(ctx, env, strings.NewReader(stdin), args...)
}

func (c *Client) runOn(parent context.Context, env environment, stdin io.Reader, args ...string) (string, error) {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.opts.Stall, func() { cancel(fmt.Errorf("git got no answer for %s", c.opts.Stall)) })
	defer watchdog.Stop()

	var out strings.Builder
	var f failure
	cmd := command(ctx, env, args...)
	cmd.Stdin = stdin
	cmd.Stdout = writerFunc(func(p []byte) {
		if out.Len()+len(p) > maxOutput {
			cancel(errOutputTooLarge)
			return
		}
		out.Write(p)
	})
	cmd.Stderr = writerFunc(func(p []byte) {
		watchdog.Reset(c.opts.Stall)
		if f.consume(p); f.receivedGiB >= maxFetchGiB {
			cancel(errFetchTooLarge)
		}
	})
	err := cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return out.String(), nil
	case parent.Err() != nil:
		return "", context.Cause(parent)
	case errors.Is(context.Cause(ctx), transport.ErrDenied):
		return "", context.Cause(ctx)
	case ctx.Err() != nil:
		return "", &failure{lines: []string{context.Cause(ctx).Error()}, stalled: true}
	case errors.As(err, &exit):
		if f.consume([]byte("\n")); len(f.lines) == 0 {
			f.lines = []string{"git " + args[0] + ": " + err.Error()}
		}
		return out.String(), &f
	}
	return "", fmt.Errorf("cannot run git, which tfbump needs on PATH: %w", err)
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

// failure is what a git process that failed had to say.
type failure struct {
	lines   []string
	partial []byte
	stalled bool

	receivedGiB int // as git's progress line has it

	// Of the last HTTP response.
	status     int
	location   string
	retryAfter time.Duration
}

var (
	traceLine = regexp.MustCompile(`^\d\d:\d\d:\d\d\.\d+ `)
	received  = regexp.MustCompile(`^Receiving objects:.*, (\d+)\.\d+ GiB `)
	chatter   = regexp.MustCompile(`^(remote: *)?($|(Enumerating|Counting|Compressing|Receiving|Writing|Resolving|Unpacking) |Total \d|Delta compression|hint: |warning: filtering|Please make sure|and the repository exists)`)
	denial    = regexp.MustCompile(`(?i)authentication failed|could not read (username|password)|permission denied \(|host key verification failed|` +
		`repository.* not found|does not appear to be a git repository|could not be found|access denied|not our ref|` +
		`permission to .* denied|permission denied for writing|not allowed to|dumb http transport|is this a git repository`)
	hopeless = regexp.MustCompile(`(?i)certificate|could not resolve host|unadvertised object|filter.* (not supported|not allowed|exceeds)`)
)

func (f *failure) consume(p []byte) {
	const maxLines, maxLine = 12, 4096
	for {
		end := bytes.IndexAny(p, "\r\n")
		if end < 0 {
			f.partial = append(f.partial, p[:min(len(p), max(0, maxLine-len(f.partial)))]...)
			return
		}
		line := strings.TrimSpace(string(f.partial) + string(p[:end]))
		f.partial, p = f.partial[:0], p[end+1:]
		if traceLine.MatchString(line) {
			if _, header, ok := strings.Cut(line, " <= Recv header: "); ok {
				f.header(header)
			}
		} else if m := received.FindStringSubmatch(line); m != nil {
			f.receivedGiB, _ = strconv.Atoi(m[1])
		} else if !chatter.MatchString(line) {
			f.lines = append(f.lines[max(0, len(f.lines)+1-maxLines):], line)
		}
	}
}

func (f *failure) header(line string) {
	name, value, _ := strings.Cut(line, " ")
	switch name = strings.ToLower(name); {
	case strings.HasPrefix(name, "http/"):
		code, _, _ := strings.Cut(value, " ")
		f.status, _ = strconv.Atoi(code)
		f.location, f.retryAfter = "", 0
	case name == "location:":
		f.location = value
	case name == "retry-after:":
		seconds, _ := strconv.ParseInt(value, 10, 32)
		f.retryAfter = time.Duration(seconds) * time.Second
	}
}

func (f *failure) Error() string { return transport.Mask(strings.Join(f.lines, "; ")) }

// Is makes a lasting refusal match transport.ErrDenied.
func (f *failure) Is(target error) bool {
	if target != transport.ErrDenied || f.retryAfter > 0 || f.status >= 500 {
		return false
	}
	switch f.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone, http.StatusUnavailableForLegalReasons:
		return true
	}
	return denial.MatchString(f.Error())
}

// passing reports whether trying again within this run may help.
func (f *failure) passing() bool {
	return !f.stalled && !f.Is(transport.ErrDenied) && !hopeless.MatchString(f.Error())
}

func (f *failure) explain(name string, r *route) error {
	if f.retryAfter > transport.MaxWait {
		return &transport.QuotaError{Host: r.url.Host, Until: time.Now().Add(f.retryAfter)}
	}
	if r.secret != "" {
		for i, line := range f.lines {
			f.lines[i] = strings.ReplaceAll(line, r.secret, "***")
		}
	}
	if f.status == http.StatusUnauthorized {
		f.lines = []string{"the server wants credentials and got none; give git a credential helper or an insteadOf rule for " + r.url.Host}
		if r.secret != "" {
			f.lines = []string{"the server refused the token; check that it is valid and may use this repository"}
		}
	}
	return fmt.Errorf("%s: %w", name, f)
}

// says reports whether git failed with a message that matches.
func says(err error, message *regexp.Regexp) bool {
	var f *failure
	return errors.As(err, &f) && message.MatchString(f.Error())
}
