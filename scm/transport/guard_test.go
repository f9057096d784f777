package transport_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/scm/transport"
)

// world is a made-up network: no test of the guard opens a socket.
type world struct {
	answers map[string][]string // a name's answers in turn; the last one stays
	dialled []string
}

func (w *world) guard(allowed ...string) *transport.Guard {
	guard := transport.NewGuard(allowed...)
	guard.Lookup = func(_ context.Context, host string) (addrs []netip.Addr, err error) {
		answers := w.answers[host]
		if len(answers) == 0 {
			return nil, &net.DNSError{Name: host, IsNotFound: true}
		} else if len(answers) > 1 {
			w.answers[host] = answers[1:]
		}
		for addr := range strings.FieldsSeq(answers[0]) {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		return addrs, nil
	}
	return guard
}

// client's servers redirect to what ?to= names, and close each connection.
func (w *world) client(env map[string]string) *http.Client {
	return transport.New(transport.Options{
		Guard:  w.guard("named.test"),
		Getenv: func(name string) string { return env[name] },
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			w.dialled = append(w.dialled, address)
			ours, theirs := net.Pipe()
			go func() {
				defer theirs.Close()
				if req, err := http.ReadRequest(bufio.NewReader(theirs)); err == nil {
					status := "200 OK"
					if to := req.URL.Query().Get("to"); to != "" {
						status = "302 Found\r\nLocation: " + to
					}
					_, _ = io.WriteString(theirs, "HTTP/1.1 "+status+"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
				}
			}()
			return ours, nil
		},
	})
}

func TestGuardJudgesHosts(t *testing.T) {
	w := &world{answers: map[string][]string{
		"public.test": {"203.0.113.7 2001:db8::1"}, "mixed.test": {"203.0.113.7 10.0.0.1"}, "forge.test": {"10.0.0.2"}, "reg.test": {"10.0.0.3"},
	}}
	guard := w.guard("Forge.test", "reg.test:8443", "[fd00::1]:443")
	for want, hosts := range map[error]string{
		nil: "public.test 203.0.113.7 forge.test:22 FORGE.test. reg.test:8443 [fd00::1] [64:ff9b::cb00:7107]",
		transport.ErrDenied: `mixed.test reg.test 127.0.0.1 localhost a.localhost. 10.1.2.3 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0
			224.0.0.1 255.255.255.255 2130706433 0x7f.1 0177.0.0.1 127.1 [::1] [::] [fe80::1%eth0] [fd00::2] [::ffff:127.0.0.1] [64:ff9b::a00:1] [2002:a00:1::]`,
	} {
		for host := range strings.FieldsSeq(hosts) {
			u := &url.URL{Scheme: "https", Host: host}
			if _, err := guard.Resolve(t.Context(), u.Hostname(), transport.Port(u)); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", host, err, want)
			}
		}
	}
}

func TestGuardHoldsAtEveryConnection(t *testing.T) {
	proxy := map[string]string{"HTTP_PROXY": "http://10.9.9.9:3128", "NO_PROXY": "10.9.9.9"}
	for name, c := range map[string]struct {
		env     map[string]string
		url     string
		denied  bool
		dialled []string
	}{
		"public":                      {nil, "public.test", false, []string{"203.0.113.7:80"}},
		"private":                     {nil, "private.test", true, nil},
		"redirect":                    {nil, "public.test?to=http://private.test", true, []string{"203.0.113.7:80"}},
		"rebinding":                   {nil, "rebind.test?to=/again", true, []string{"203.0.113.8:80"}},
		"proxy":                       {proxy, "public.test", false, []string{"10.9.9.9:3128"}},
		"name that only it knows":     {proxy, "unknown.test", false, []string{"10.9.9.9:3128"}},
		"private through the proxy":   {proxy, "private.test", true, nil},
		"the proxy itself, as a host": {proxy, "10.9.9.9:3128", true, nil},
	} {
		w := &world{answers: map[string][]string{
			"public.test": {"2001:db8::1 203.0.113.7"}, "private.test": {"10.0.0.1"}, "rebind.test": {"203.0.113.8", "10.0.0.1"},
		}}
		_, err := call(t.Context(), w.client(c.env), "GET", "http://"+c.url)
		if (err != nil) != c.denied || errors.Is(err, transport.ErrDenied) != c.denied || !slices.Equal(w.dialled, c.dialled) {
			t.Errorf("%s: %v, after dialling %v", name, err, w.dialled)
		}
	}
}

func TestCredentialsGoInTheClearOnlyToANamedHost(t *testing.T) {
	w := &world{answers: map[string][]string{"public.test": {"203.0.113.7"}}}
	for address, want := range map[string]error{"http://me:s3cret@public.test": transport.ErrPlainHTTP, "http://me:s3cret@named.test": nil} {
		if _, err := call(t.Context(), w.client(nil), "GET", address); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}
	if !slices.Equal(w.dialled, []string{"named.test:80"}) {
		t.Errorf("dialled %v", w.dialled)
	}
}
