package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"
)

const (
	maxAttempts = 3
	// perHost bounds the requests in flight to one host. GitHub allows a token 100.
	perHost = 32
	// maxDuration ends a reply that trickles for ever.
	maxDuration = 30 * time.Minute
	// readAhead is how much of a reply is read before the caller sees it, so that
	// a reply cut short within it can still be asked for again.
	readAhead = 1 << 20
)

func (l *layer) retry(req *http.Request) (*http.Response, error) {
	ctx, limit := req.Context(), bucketOf(req)
	for failures, refusals := 0, 0; ; {
		if err := l.await(ctx, limit); err != nil {
			return nil, err
		}
		resp, start, err := l.send(req)
		pause := Backoff(failures)
		if err == nil {
			l.report(req, resp)
			if wait, limited := l.limited(resp, start, refusals); limited {
				resp.Body.Close()
				refusals++
				l.block(limit, wait, refusals)
				continue
			}
			pause = max(pause, l.retryAfter(resp))
		}
		if failures++; failures == maxAttempts || pause > MaxWait || ctx.Err() != nil || !worthRepeating(req, resp, err) {
			return resp, err
		}
		if err == nil {
			resp.Body.Close()
		}
		if err := l.opts.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func worthRepeating(req *http.Request, resp *http.Response, err error) bool {
	if err == nil {
		return isRead(req) && (resp.StatusCode == http.StatusRequestTimeout || resp.StatusCode >= 500 && resp.StatusCode != http.StatusNotImplemented)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	if untrusted || dns != nil && dns.IsNotFound || errors.Is(err, ErrDenied) || errors.Is(err, errCertFile) {
		return false
	}
	op, _ := errors.AsType[*net.OpError](err)
	return isRead(req) || op != nil && slices.Contains([]string{"dial", "proxyconnect"}, op.Op)
}

// send makes one attempt, and also returns the start of the reply's body.
func (l *layer) send(req *http.Request) (*http.Response, []byte, error) {
	slots := l.slotsOf(req.URL.Host)
	select {
	case slots <- struct{}{}:
		// A caller that holds a long reply open must not starve its own next request.
		defer func() { <-slots }()
	case <-req.Context().Done():
		return nil, nil, context.Cause(req.Context())
	}

	ctx, cancel := context.WithCancelCause(req.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel, stall: l.opts.Stall, deadline: time.Now().Add(maxDuration)}
	body.watchdog = time.AfterFunc(body.stall, func() { cancel(fmt.Errorf("%s sent nothing for %s", req.URL.Host, body.stall)) })
	attempt := req.WithContext(ctx)
	if req.GetBody != nil {
		attempt.Body, _ = req.GetBody()
	}
	resp, err := l.opts.Base.RoundTrip(attempt)
	body.watchdog.Stop()
	if err != nil {
		err = body.explain(err)
		cancel(nil)
		return nil, nil, err
	}
	if body.ReadCloser = resp.Body; resp.Body == nil {
		body.ReadCloser = http.NoBody
	}
	if resp.Request = req; resp.StatusCode == http.StatusOK && resp.ContentLength > readAhead {
		resp.Body = body // A download, which memory could not hold for another attempt anyway.
		return resp, nil, nil
	}
	start, err := io.ReadAll(io.LimitReader(body, readAhead))
	if err != nil {
		body.Close()
		return nil, nil, err
	}
	if len(start) < readAhead {
		body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(start))
	} else {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(start), body), body}
	}
	return resp, start, nil
}

func (l *layer) slotsOf(host string) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots[host] == nil {
		l.slots[host] = make(chan struct{}, perHost)
	}
	return l.slots[host]
}

// watchedBody gives up when the server falls silent. The time that the caller
// spends between reads does not count.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	stall    time.Duration
	deadline time.Time
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if time.Now().After(b.deadline) {
		return 0, fmt.Errorf("the reply took more than %s", maxDuration)
	}
	b.watchdog.Reset(b.stall)
	defer b.watchdog.Stop()
	n, err := b.ReadCloser.Read(p)
	return n, b.explain(err)
}

func (b *watchedBody) explain(err error) error {
	if err != nil && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
