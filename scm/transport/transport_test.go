package transport_test

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/tfbump/tfbump/scm/transport"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

type reply struct {
	status int
	header []string // names and values in turn
	body   string
	err    error
	cut    bool
}

// script answers with the replies in turn, and then with the last for ever.
func script(sent *[]*http.Request, replies ...reply) *http.Client {
	return transport.New(transport.Options{Base: roundTripper(func(req *http.Request) (*http.Response, error) {
		r := replies[min(len(*sent), len(replies)-1)]
		*sent = append(*sent, req)
		if req.Body != nil {
			if body, _ := io.ReadAll(req.Body); string(body) != "payload" {
				return nil, fmt.Errorf("%w: the body was %q", transport.ErrDenied, body)
			}
		}
		if r.err != nil {
			return nil, r.err
		}
		var body io.Reader = strings.NewReader(r.body)
		if r.cut {
			body = io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
		}
		resp := &http.Response{StatusCode: cmp.Or(r.status, 200), Header: http.Header{}, Body: io.NopCloser(body)}
		for i := 0; i < len(r.header); i += 2 {
			resp.Header.Set(r.header[i], r.header[i+1])
		}
		return resp, nil
	})})
}

// call returns the status and body, or the error.
func call(ctx context.Context, client *http.Client, method, url string, header ...string) (string, error) {
	var payload io.Reader
	if method != "GET" {
		payload = io.MultiReader(strings.NewReader("payload")) // one that cannot be rewound
	}
	req, err := http.NewRequestWithContext(ctx, method, url, payload)
	if err != nil {
		return "", err
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", string(body))), err
}

func TestRetries(t *testing.T) {
	const epoch = 946684800 // where synctest's clock starts
	ok, dropped := reply{body: "ok"}, reply{err: io.EOF}
	resetIn := func(prefix string, seconds int) []string {
		return []string{prefix + "Ratelimit-Remaining", "0", prefix + "Ratelimit-Reset", fmt.Sprint(epoch + seconds)}
	}
	for name, c := range map[string]struct {
		method  string
		replies []reply
		want    string
		sent    int
		waited  time.Duration // at least, and less than three seconds more
	}{
		"read after 502 and a drop":    {"GET", []reply{{status: 502}, dropped, ok}, "200 ok", 3, 0},
		"read cut short":               {"GET", []reply{{body: "o", cut: true}, ok}, "200 ok", 2, 0},
		"read gives up":                {"GET", []reply{{status: 500, body: "why"}}, "500 why", 3, 0},
		"read of a missing thing":      {"GET", []reply{{status: 404}}, "404", 1, 0},
		"read of an unknown host":      {"GET", []reply{{err: &net.DNSError{IsNotFound: true}}}, "error", 1, 0},
		"503 with Retry-After":         {"GET", []reply{{status: 503, header: []string{"Retry-After", "20"}}, ok}, "200 ok", 2, 20 * time.Second},
		"503 for an hour":              {"GET", []reply{{status: 503, header: []string{"Retry-After", "3600"}}}, "503", 1, 0},
		"query after 502":              {"QUERY", []reply{{status: 502}, ok}, "200 ok", 2, 0},
		"write after 502":              {"POST", []reply{{status: 502}, ok}, "502", 1, 0},
		"write after a drop":           {"PUT", []reply{dropped, ok}, "error", 1, 0},
		"write that never left":        {"POST", []reply{{err: &net.OpError{Op: "dial", Err: io.EOF}}, ok}, "200 ok", 2, 0},
		"write after 429":              {"POST", []reply{{status: 429, header: []string{"Retry-After", "30"}}, ok}, "200 ok", 2, 30 * time.Second},
		"Retry-After as a date":        {"GET", []reply{{status: 429, header: []string{"Retry-After", "Sat, 01 Jan 2000 00:00:40 GMT"}}, ok}, "200 ok", 2, 40 * time.Second},
		"plain 403":                    {"GET", []reply{{status: 403, body: "no"}}, "403 no", 1, 0},
		"GitHub primary, soon over":    {"GET", []reply{{status: 403, header: resetIn("X-", 50)}, ok}, "200 ok", 2, 50 * time.Second},
		"GitHub primary, spent":        {"GET", []reply{{status: 403, header: resetIn("X-", 3000)}}, "quota", 1, 0},
		"GitHub secondary":             {"POST", []reply{{status: 403, body: "exceeded a secondary rate limit"}, ok}, "200 ok", 2, time.Minute},
		"GitHub secondary, lasting":    {"POST", []reply{{status: 403, body: "exceeded a secondary rate limit"}}, "quota", 3, 3 * time.Minute},
		"GraphQL refusal":              {"POST", []reply{{header: resetIn("X-", 3000), body: `{"errors":[{"type":"RATE_LIMITED"}]}`}}, "quota", 1, 0},
		"GraphQL's last point":         {"POST", []reply{{header: resetIn("X-", 3000), body: `{"data":"rate limit","errors":[{"message":"no rate-limiter"}]}`}}, `200 {"data":"rate limit","errors":[{"message":"no rate-limiter"}]}`, 1, 0},
		"GitLab":                       {"GET", []reply{{status: 429, header: resetIn("", 45)}, ok}, "200 ok", 2, 45 * time.Second},
		"429 for ever, with no header": {"GET", []reply{{status: 429}}, "quota", 6, 62 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sent []*http.Request
				ctx, start := t.Context(), time.Now()
				if c.method == "QUERY" {
					ctx = transport.Idempotent(ctx)
				}
				got, err := call(ctx, script(&sent, c.replies...), c.method, "https://forge.test/graphql")
				if _, spent := errors.AsType[*transport.QuotaError](err); spent {
					got = "quota"
				} else if err != nil {
					got = "error"
				}
				if extra := time.Since(start) - c.waited; got != c.want || len(sent) != c.sent || extra < 0 || extra > 3*time.Second {
					t.Errorf("got %q (%v) after %d requests and %s", got, err, len(sent), time.Since(start))
				}
			})
		})
	}
}

func TestSpentQuotaFailsFastForItsOwnBucketOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []*http.Request
		client := script(&sent, reply{status: 429, header: []string{"Retry-After", "900"}}, reply{})
		until := time.Now().Add(15 * time.Minute)
		for range 3 {
			_, err := call(t.Context(), client, "GET", "https://forge.test/a", "Authorization", "one")
			if quota, ok := errors.AsType[*transport.QuotaError](err); !ok || !quota.Until.Equal(until) || len(sent) != 1 {
				t.Fatalf("got %v after %d requests", err, len(sent))
			}
		}
		for _, other := range [][2]string{{"forge.test/a", "two"}, {"forge.test/graphql", "one"}, {"other.test/a", "one"}} {
			if _, err := call(t.Context(), client, "GET", "https://"+other[0], "Authorization", other[1]); err != nil {
				t.Errorf("%v: %v", other, err)
			}
		}
		time.Sleep(15 * time.Minute)
		if _, err := call(t.Context(), client, "GET", "https://forge.test/a", "Authorization", "one"); err != nil {
			t.Errorf("after the reset: %v", err)
		}
	})
}

func TestRedirectsLeaveCredentialsBehind(t *testing.T) {
	to := func(location string) reply { return reply{status: 302, header: []string{"Location", location}} }
	for location, keeps := range map[string]bool{
		"/b": true, "https://FORGE.test:443/b": true, "https://cdn.forge.test/b": false, "https://forge.test:8443/b": false,
	} {
		var sent []*http.Request
		inner := script(&sent, to(location), to("https://forge.test/c"), reply{})
		// As an SDK does it.
		client := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			req.Header.Set("Private-Token", "secret")
			return inner.Transport.RoundTrip(req)
		})}
		if _, err := call(t.Context(), client, "GET", "https://forge.test/a", "Accept", "text/x"); err != nil || len(sent) != 3 {
			t.Fatalf("%s: %v after %d requests", location, err, len(sent))
		}
		for _, req := range sent[1:] {
			if h := req.Header; (h.Get("Private-Token") != "") != keeps || h.Get("Accept") != "text/x" || h.Get("User-Agent") != "tfbump" {
				t.Errorf("by way of %s, %s got %v", location, req.URL, h)
			}
		}
	}
	for _, c := range []struct {
		method, location string
		sent             int
	}{{"POST", "/b", 1}, {"GET", "http://forge.test/a", 1}, {"GET", "file:///a", 1}, {"GET", "/a", 11}} {
		var sent []*http.Request
		if _, err := call(t.Context(), script(&sent, to(c.location)), c.method, "https://forge.test/a"); !errors.Is(err, transport.ErrDenied) || len(sent) != c.sent {
			t.Errorf("%v: %v after %d requests", c, err, len(sent))
		}
	}
}

// drip sends a mebibyte every half minute, and then ends or falls silent.
type drip struct {
	ctx    context.Context
	left   int
	silent bool
}

func (d *drip) Read(p []byte) (int, error) {
	if d.left == 0 && d.silent {
		<-d.ctx.Done()
		return 0, d.ctx.Err()
	} else if d.left == 0 {
		return 0, io.EOF
	} else if d.left%(1<<20) == 0 {
		time.Sleep(30 * time.Second)
	}
	n := min(len(p), (d.left-1)%(1<<20)+1)
	d.left -= n
	return n, nil
}

func TestOnlySilenceTimesOut(t *testing.T) {
	for _, silent := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := transport.New(transport.Options{Base: roundTripper(func(req *http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: 200, Body: io.NopCloser(&drip{req.Context(), 20 << 20, silent})}, nil
			})})
			resp, err := client.Get("https://cdn.test/big.zip")
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			time.Sleep(2 * time.Minute) // a busy caller
			n, err := io.Copy(io.Discard, resp.Body)
			if n != 20<<20 || strings.Contains(fmt.Sprint(err), "cdn.test sent nothing for 45s") != silent || (err != nil) != silent {
				t.Errorf("silent %v: read %d bytes, %v", silent, n, err)
			}
		})
	}
}

func TestRequestsToOneHostAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started, remaining atomic.Int32
		client := transport.New(transport.Options{
			Quota: func(_, _ string, n int) { remaining.Store(int32(n)) },
			Base: roundTripper(func(*http.Request) (*http.Response, error) {
				started.Add(1)
				time.Sleep(time.Second)
				return &http.Response{StatusCode: 200, Header: http.Header{"X-Ratelimit-Remaining": {"7"}}}, nil
			}),
		})
		var all sync.WaitGroup
		for i := range 200 {
			all.Go(func() { _, _ = call(t.Context(), client, "GET", fmt.Sprintf("https://host%d.test", i%2)) })
		}
		synctest.Wait()
		first := started.Load()
		if all.Wait(); first != 64 || started.Load() != 200 || remaining.Load() != 7 {
			t.Errorf("%d at first, %d in all, quota %d", first, started.Load(), remaining.Load())
		}
	})
}

func TestOwnAuthorityAndConnectionReuse(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	client := func(file string) *http.Client {
		return transport.New(transport.Options{Getenv: func(name string) string { return map[string]string{"SSL_CERT_FILE": file}[name] }})
	}
	for _, missing := range []string{"", file} {
		if _, err := call(t.Context(), client(missing), "GET", server.URL); err == nil || !strings.Contains(err.Error(), "SSL_CERT_FILE") {
			t.Errorf("with SSL_CERT_FILE=%q: %v", missing, err)
		}
	}
	trusting := client(file) // which must not read the file yet
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	connections.Store(0)
	for range 5 {
		if _, err := call(t.Context(), trusting, "GET", server.URL); err != nil || connections.Load() != 1 {
			t.Fatalf("%v, with %d connections", err, connections.Load())
		}
	}
}
