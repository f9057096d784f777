package registrytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Env starts the proxy if need be, and returns the variables that send git,
// tfbump, Terraform, OpenTofu and Node through it. Loopback stays direct, and
// git's SSH fails as it does with no key.
func (s *Server) Env() []string {
	s.proxyOnce.Do(func() { s.proxy = startProxy(s, filepath.Join(s.dir, "ca.pem")) })
	url, ca := "http://"+s.proxy.listener.Addr().String(), s.proxy.caFile
	const loopback = "localhost,127.0.0.1,::1"
	return []string{
		"HTTPS_PROXY=" + url, "https_proxy=" + url, "HTTP_PROXY=" + url, "http_proxy=" + url,
		"NO_PROXY=" + loopback, "no_proxy=" + loopback,
		"SSL_CERT_FILE=" + ca, "GIT_SSL_CAINFO=" + ca, "NODE_EXTRA_CA_CERTS=" + ca,
		"GIT_SSH_COMMAND=echo 'Permission denied (publickey).' >&2; false", "GIT_SSH_VARIANT=ssh",
		"CHECKPOINT_DISABLE=1",
	}
}

// Environ is a whole environment: [Server.Env], PATH and an empty home folder,
// so that none of the user's settings or credentials apply.
func (s *Server) Environ() []string {
	home := filepath.Join(s.dir, "home")
	check(os.MkdirAll(home, 0o700))
	return append(s.Env(), "PATH="+os.Getenv("PATH"), "SYSTEMROOT="+os.Getenv("SYSTEMROOT"), "HOME="+home, "GIT_CONFIG_NOSYSTEM=1")
}

// proxy ends each CONNECT tunnel's TLS itself, and hands the connection back to
// its own server: it is the net.Listener of the tunnels.
type proxy struct {
	listener net.Listener
	server   *http.Server
	tunnels  chan net.Conn
	closed   chan struct{}

	caFile string
	ca     *x509.Certificate
	key    *ecdsa.PrivateKey
	mu     sync.Mutex
	hosts  map[string]*tls.Config
}

func startProxy(sites http.Handler, caFile string) *proxy {
	p := &proxy{
		listener: must(net.Listen("tcp", "127.0.0.1:0")),
		tunnels:  make(chan net.Conn), closed: make(chan struct{}),
		caFile: caFile, key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), hosts: map[string]*tls.Config{},
	}
	ca := certificate("Stand-in CA")
	ca.IsCA, ca.KeyUsage = true, x509.KeyUsageCertSign
	p.ca = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, ca, ca, &p.key.PublicKey, p.key))))
	check(os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.ca.Raw}), 0o644))

	p.server = &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			p.tunnel(w, r)
			return
		}
		sites.ServeHTTP(w, r)
	})}
	for _, listener := range []net.Listener{p.listener, p} {
		go func() { _ = p.server.Serve(listener) }() // It fails only once closed.
	}
	return p
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // The handshake meets any failure.
	select {
	case p.tunnels <- tls.Server(conn, p.config(r.URL.Hostname())):
	case <-p.closed:
		conn.Close()
	}
}

func (p *proxy) config(host string) *tls.Config {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts[host] == nil {
		leaf, key := certificate(host), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		leaf.DNSNames, leaf.KeyUsage, leaf.ExtKeyUsage = []string{host}, x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		der := must(x509.CreateCertificate(rand.Reader, leaf, p.ca, &key.PublicKey, p.key))
		p.hosts[host] = &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
			NextProtos:   []string{"h2", "http/1.1"},
		}
	}
	return p.hosts[host]
}

func certificate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(0, 1, 0), BasicConstraintsValid: true}
}

func (p *proxy) Accept() (net.Conn, error) {
	select {
	case conn := <-p.tunnels:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *proxy) Addr() net.Addr { return p.listener.Addr() }

// Close does nothing, since stop ends Accept.
func (p *proxy) Close() error { return nil }

func (p *proxy) stop() {
	close(p.closed)
	_ = p.server.Close()
}
