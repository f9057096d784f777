package scmtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
)

// Request is a request to a site, for its API or for git.
type Request struct {
	Method, Path string
	Body         []byte
	Git          bool
	// Write is true of a push and of an API call that changes something.
	Write bool
}

// Fault is what goes wrong with a request.
type Fault int

// The faults.
const (
	NoFault     Fault = iota
	DropBefore        // the connection is cut, and the request has no effect
	DropAfter         // the request takes effect, and the reply is lost
	Throttle          // 429 with Retry-After: 1, and no effect
	FailBefore        // 503 and no effect
	FailAfter         // the request takes effect, and the reply is a 502
	FaultsCount       // how many values there are, NoFault included
)

// Counts is the traffic that a site has had.
type Counts struct {
	API    int // requests, writes included
	Git    int // requests, pushes included
	Writes int // API writes and pushes
}

// Meter counts a site's requests and injects faults. A local site has no requests.
type Meter struct {
	mu     sync.Mutex
	counts Counts
	hook   func(Request) Fault
	sent   atomic.Int64
}

// TakeBytes returns the size of the replies' bodies since the last call.
func (m *Meter) TakeBytes() int64 { return m.sent.Swap(0) }

// weighed adds the size of a reply's body to a total.
type weighed struct {
	http.ResponseWriter
	total *atomic.Int64
}

func (w weighed) Write(p []byte) (int, error) {
	w.total.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func (w weighed) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// TakeCounts returns the traffic since the last call.
func (m *Meter) TakeCounts() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := m.counts
	m.counts = Counts{}
	return counts
}

// SetHook has hook decide the fate of each request from now on; nil removes it.
// It runs concurrently and with no lock held, so it may block or act as [People].
func (m *Meter) SetHook(hook func(Request) Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// serve puts handler behind the meter on a loopback port, and returns its URL.
func (m *Meter) serve(t T, handler http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch m.admit(describe(r, body)) {
		case DropAfter:
			handler.ServeHTTP(httptest.NewRecorder(), r)
			fallthrough
		case DropBefore:
			panic(http.ErrAbortHandler)
		case Throttle:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "Retry later", http.StatusTooManyRequests)
		case FailBefore:
			http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
		case FailAfter:
			handler.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "Bad Gateway", http.StatusBadGateway)
		default:
			handler.ServeHTTP(weighed{w, &m.sent}, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func describe(r *http.Request, body []byte) Request {
	path := r.URL.Path
	req := Request{Method: r.Method, Path: path, Body: body, Git: strings.Contains(path, ".git/")}
	switch {
	case r.Method == http.MethodGet, r.Method == http.MethodHead, strings.HasSuffix(path, "/access_tokens"):
	case req.Git:
		// Before a large push, git probes with an empty one.
		req.Write = strings.HasSuffix(path, "/git-receive-pack") && string(body) != "0000"
	case strings.HasSuffix(path, "/graphql"):
		req.Write = bytes.Contains(body, []byte(`"query":"mutation`))
	default:
		req.Write = true
	}
	return req
}

func (m *Meter) admit(req Request) Fault {
	m.mu.Lock()
	if req.Git {
		m.counts.Git++
	} else {
		m.counts.API++
	}
	if req.Write {
		m.counts.Writes++
	}
	hook := m.hook
	m.mu.Unlock()
	if hook == nil {
		return NoFault
	}
	return hook(req)
}
