// Package registrytest is one stand-in for every upstream host: registries,
// release sites, git servers, OCI registries and a network mirror. It answers
// by Host and never dials out, so programs use their default addresses.
//
//	s := registrytest.Start(t)
//	s.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.2.0", Files: files})
//	s.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0"})
//	client := s.Client(t) // or run a program with s.Environ()
//
// A [Server] is an http.RoundTripper, and [Server.Env] makes it a proxy for
// other processes. Anything may be published at any time, from any goroutine.
// Its methods panic when they are misused or the temporary folder fails.
package registrytest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Server is the stand-in.
type Server struct {
	dir     string
	mounted *http.ServeMux
	sites   *http.ServeMux
	signer  func() *signer

	proxyOnce sync.Once
	proxy     *proxy

	mu        sync.Mutex
	files     map[string]func() []byte // downloads, by HOST/PATH
	modules   map[string][]*moduleRelease
	providers map[string][]*providerRelease
	core      map[string][]Core
	repos     map[string]*Repo
	notes     map[string][]note
	images    map[string]*image
	flavors   map[string]Flavor
	tokens    map[string]string
	faults    []*Fault
	latency   time.Duration
	log       []*Request
}

// New returns an empty stand-in, which the caller must close.
func New() *Server {
	s := &Server{
		dir:       must(os.MkdirTemp("", "tfbump-upstreams-")),
		mounted:   http.NewServeMux(),
		sites:     http.NewServeMux(),
		signer:    sync.OnceValue(newSigner),
		files:     map[string]func() []byte{},
		modules:   map[string][]*moduleRelease{},
		providers: map[string][]*providerRelease{},
		core:      map[string][]Core{},
		repos:     map[string]*Repo{},
		notes:     map[string][]note{},
		images:    map[string]*image{},
		flavors:   map[string]Flavor{"app.terraform.io": HCP, "gitlab.com": GitLab},
		tokens:    map[string]string{},
	}
	s.routeRegistries()
	s.routeModules()
	s.routeProviders()
	s.routeCore()
	s.routeNotes()
	s.sites.HandleFunc("GET /v2/", s.serveOCI)
	return s
}

// Close stops the proxy and removes the stand-in's files.
func (s *Server) Close() {
	s.proxyOnce.Do(func() {})
	if s.proxy != nil {
		s.proxy.stop()
	}
	_ = os.RemoveAll(s.dir)
}

// Handle mounts a handler under an http.ServeMux pattern such as
// "api.github.com/" or "POST api.github.com/graphql". It comes before all that
// is built in, except the git repositories made with [Server.Repo].
func (s *Server) Handle(pattern string, handler http.Handler) { s.mounted.Handle(pattern, handler) }

// AddFile serves bytes at a URL, with no token required.
func (s *Server) AddFile(url string, data []byte) {
	s.addFile(url, func() []byte { return data })
}

func (s *Server) addFile(url string, data func() []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[strings.TrimPrefix(url, "https://")] = data
}

// RequireToken makes a host, or a prefix such as "github.com/acme/secret",
// answer 401 unless the token comes as a bearer token or in basic
// authentication. Discovery and downloads stay open, as signed URLs are.
func (s *Server) RequireToken(prefix, token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens[prefix] = token
}

// SetLatency delays every reply.
func (s *Server) SetLatency(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latency = d
}

// Fault spoils the replies to some requests.
type Fault struct {
	Match   string // a part of the URL; empty matches all
	Status  int    // to answer with; if zero, and not Corrupt, the connection drops
	Corrupt bool   // answer as usual, with one byte changed
	Times   int    // zero means always
}

// Fail adds a fault and returns the function that removes it.
func (s *Server) Fail(fault Fault) (heal func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &fault)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(f *Fault) bool { return f == &fault })
	}
}

// Request is a request that the stand-in received.
type Request struct {
	Method, URL   string
	Authorization string
	Status        int // zero if dropped
	Bytes         int // of the reply's body
}

// Requests returns, in order, the requests whose URL contains match.
func (s *Server) Requests(match string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []Request
	for _, r := range s.log {
		if strings.Contains(r.URL, match) {
			found = append(found, *r)
		}
	}
	return found
}

// Count is the number of [Server.Requests].
func (s *Server) Count(match string) int { return len(s.Requests(match)) }

// Bytes is the size of the replies to [Server.Requests].
func (s *Server) Bytes(match string) (total int64) {
	for _, r := range s.Requests(match) {
		total += int64(r.Bytes)
	}
	return total
}

// ResetCounts forgets the requests so far.
func (s *Server) ResetCounts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}

// RoundTrip answers a request with no socket.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	r := req.Clone(req.Context())
	r.Host, r.RequestURI = cmp.Or(r.Host, r.URL.Host), r.URL.RequestURI()
	if r.Body == nil {
		r.Body = http.NoBody
	}
	defer r.Body.Close()
	w, err := s.answer(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: w.status, Status: fmt.Sprint(w.status, " ", http.StatusText(w.status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: w.header, ContentLength: int64(len(w.body)), Body: io.NopCloser(bytes.NewReader(w.body)),
	}, nil
}

// ServeHTTP answers as the host that the request names.
func (s *Server) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w, err := s.answer(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(out.Header(), w.header)
	out.WriteHeader(w.status)
	_, _ = out.Write(w.body) // The client may have gone.
}

func (s *Server) answer(r *http.Request) (*reply, error) {
	r.Host = strings.TrimSuffix(strings.ToLower(r.Host), ":443")
	entry := &Request{Method: r.Method, URL: "https://" + r.Host + r.URL.RequestURI(), Authorization: r.Header.Get("Authorization")}
	fault, latency := s.admit(entry)
	select {
	case <-time.After(latency):
	case <-r.Context().Done():
		return nil, context.Cause(r.Context())
	}

	w := &reply{header: http.Header{}, status: http.StatusOK}
	switch {
	case fault == nil:
		s.route(w, r)
	case fault.Corrupt:
		s.route(w, r)
		if w.body = slices.Clone(w.body); len(w.body) > 0 {
			w.body[len(w.body)-1] ^= 1
		}
	case fault.Status != 0:
		refuse(w, fault.Status)
	default:
		return nil, io.ErrUnexpectedEOF
	}
	if etag := w.header.Get("ETag"); etag != "" && w.status == http.StatusOK && etag == r.Header.Get("If-None-Match") {
		w.status, w.body = http.StatusNotModified, nil
	}
	if len(w.body) > 0 {
		w.header.Set("Content-Length", strconv.Itoa(len(w.body)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry.Status, entry.Bytes = w.status, len(w.body)
	return w, nil
}

// admit logs a request and says what befalls it.
func (s *Server) admit(entry *Request) (*Fault, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, entry)
	for i, fault := range s.faults {
		if strings.Contains(entry.URL, fault.Match) {
			if fault.Times--; fault.Times == 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
			}
			return fault, s.latency
		}
	}
	return nil, s.latency
}

func (s *Server) route(w *reply, r *http.Request) {
	repo, service := s.gitTarget(r)
	_, mounted := s.mounted.Handler(r)
	switch file := read(s, s.files, r.Host+r.URL.Path); {
	case repo == nil && mounted != "":
		s.mounted.ServeHTTP(w, r)
	case file != nil:
		w.header.Set("Content-Type", "application/octet-stream")
		w.body = file() // Not copied: a provider can be large.
	case r.URL.Path != discoveryPath && !s.authorized(r):
		w.header.Set("WWW-Authenticate", `Basic realm="`+r.Host+`"`)
		refuse(w, http.StatusUnauthorized)
	case repo != nil:
		repo.serve(w, r, service)
	default:
		s.serveSite(w, r)
	}
}

func (s *Server) authorized(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	s.mu.Lock()
	defer s.mu.Unlock()
	for prefix, token := range s.tokens {
		rest, ok := strings.CutPrefix(r.Host+r.URL.Path, prefix)
		if ok && (rest == "" || rest[0] == '/' || strings.HasPrefix(rest, ".git/")) &&
			!slices.Contains([]string{user, password, bearer, r.Header.Get("Private-Token")}, token) {
			return false
		}
	}
	return true
}

// reply is a whole response, held back so that it can be counted and spoilt.
type reply struct {
	header http.Header
	status int
	body   []byte
}

func (w *reply) Header() http.Header    { return w.header }
func (w *reply) WriteHeader(status int) { w.status = status }
func (w *reply) Write(p []byte) (int, error) {
	w.body = append(w.body, p...)
	return len(p), nil
}

// object is a JSON object.
type object = map[string]any

func writeJSON(w http.ResponseWriter, value any) {
	data := must(json.Marshal(value))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	must(w.Write(data))
}

func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	must(fmt.Fprintf(w, `{"errors":[%q]}`, http.StatusText(status)))
}

// read looks into one of the server's maps, whose slices are only ever appended to.
func read[V any](s *Server, m map[string]V, key string) V {
	s.mu.Lock()
	defer s.mu.Unlock()
	return m[key]
}

func add[V any](s *Server, m map[string][]V, key string, value V) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m[key] = append(m[key], value)
}

func check(err error) {
	if err != nil {
		panic(fmt.Errorf("registrytest: %w", err))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
