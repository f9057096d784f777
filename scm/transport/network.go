package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// network is the real one, behind the proxy and the guard.
type network struct {
	guard *Guard
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
	proxy func(*url.URL) (*url.URL, error)
	plain *http.Transport
	// secure is made on first use, since reading certificates is slow.
	secure func() (*http.Transport, error)
}

// proxyKey marks a request whose connection goes to the operator's proxy.
type proxyKey struct{}

func newNetwork(opts Options) *network {
	getenv := opts.Getenv
	if getenv == nil {
		getenv = func(string) string { return "" }
	}
	proxies := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	n := &network{guard: opts.Guard, dial: opts.Dial, proxy: proxies.ProxyFunc()}
	if n.dial == nil {
		n.dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	n.plain = n.newTransport(nil)
	n.secure = sync.OnceValues(func() (*http.Transport, error) {
		roots, err := loadRoots(getenv("SSL_CERT_FILE"))
		return n.newTransport(roots), err
	})
	return n
}

func (n *network) newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		Proxy:               func(req *http.Request) (*url.URL, error) { return n.proxy(req.URL) },
		DialContext:         n.connect,
		TLSClientConfig:     &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout: 15 * time.Second,
		MaxIdleConnsPerHost: perHost,
		IdleConnTimeout:     50 * time.Second, // less than load balancers' usual minute
		ForceAttemptHTTP2:   true,
		// A megabyte in flight is 50 MB/s for each download from 20 ms away.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second, MaxReceiveBufferPerStream: 1 << 20},
	}
}

var errCertFile = errors.New("cannot use SSL_CERT_FILE")

// loadRoots adds a file's certificates to the system's. Nil stands for the system's alone.
func loadRoots(file string) (roots *x509.CertPool, err error) {
	if file == "" {
		return nil, nil
	}
	data, err := os.ReadFile(file)
	if err == nil {
		roots, err = x509.SystemCertPool()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errCertFile, err)
	}
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%w: %s holds no PEM certificate", errCertFile, file)
	}
	return roots, nil
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	// A source or a registry may name any address. An OCI login has its secret in the body of a POST.
	secret := req.Header.Get("Authorization") != "" || !isGet(req)
	if secret && req.URL.Scheme != "https" && n.guard != nil && !n.guard.Names(req.URL.Hostname(), Port(req.URL)) {
		return nil, ErrPlainHTTP
	}
	proxy, err := n.proxy(req.URL)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		// The proxy does the connecting, so all we can check is the name. One that
		// only the proxy can look up is left to it.
		if _, err := n.guard.Resolve(req.Context(), req.URL.Hostname(), Port(req.URL)); errors.Is(err, ErrDenied) {
			return nil, err
		}
		req = req.WithContext(context.WithValue(req.Context(), proxyKey{}, true))
	}
	if req.URL.Scheme != "https" {
		return n.plain.RoundTrip(req)
	}
	secure, err := n.secure()
	if err != nil {
		return nil, err
	}
	resp, err := secure.RoundTrip(req)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		err = fmt.Errorf("%w; if the authority is your own, name its certificate in SSL_CERT_FILE", err)
	}
	return resp, err
}

// connect dials the very addresses that the guard saw, so that a name cannot
// change its answer between the check and the connection.
func (n *network) connect(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	if ctx.Value(proxyKey{}) == nil {
		if addrs, err = n.guard.Resolve(ctx, host, port); err != nil {
			return nil, err
		}
	}
	if len(addrs) == 0 {
		return n.dial(ctx, network, address)
	}
	// IPv4 first: a broken IPv6 route tends to time out where a missing one fails at once.
	addrs = slices.SortedStableFunc(slices.Values(addrs), func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	for _, addr := range addrs {
		if conn, err = n.dial(ctx, network, net.JoinHostPort(addr.Unmap().String(), port)); err == nil || ctx.Err() != nil {
			break
		}
	}
	return conn, err
}
