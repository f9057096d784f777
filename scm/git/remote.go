package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/tfbump/tfbump/scm/transport"
)

// remoteName stands for the remote in arguments; its URL is in the environment.
const remoteName = "tfbump"

var (
	scpLike   = regexp.MustCompile(`^(?:([^@/:]+)@)?([^@/:\[]+|\[[^\]/]+\]):([^:].*)$`)
	plainHost = regexp.MustCompile(`^(\w[\w.-]*|[0-9a-fA-F:.]+)$`)
	plainUser = regexp.MustCompile(`^(\w[\w.+@-]*)?$`)
)

// parseURL reads the forms of address that git does, and refuses any that could
// name a command or that git, curl or ssh might read differently.
func parseURL(raw string) (*url.URL, error) {
	if strings.HasPrefix(raw, "-") || strings.ContainsFunc(raw, unicode.IsControl) {
		return nil, refuse(raw, "is not a git address")
	}
	var u *url.URL
	if filepath.IsAbs(raw) {
		return &url.URL{Scheme: "file", Path: raw}, nil
	} else if strings.Contains(raw, "://") {
		u, _ = url.Parse(raw)
	} else if m := scpLike.FindStringSubmatch(raw); m != nil {
		u = &url.URL{Scheme: "ssh", User: url.User(m[1]), Host: m[2], Path: m[3]}
	}
	switch {
	case u == nil || u.Opaque != "":
		return nil, refuse(raw, "is not a git address")
	case u.Scheme == "file":
		return u, nil
	case transport.Port(&url.URL{Scheme: u.Scheme}) == "":
		return nil, refuse(raw, "uses a protocol other than https, http, ssh or git")
	case !plainHost.MatchString(u.Hostname()), strings.HasPrefix(u.Path, "-"):
		return nil, refuse(raw, "is not a git address")
	case !isHTTP(u) && (!plainUser.MatchString(u.User.Username()) || strings.ContainsAny(u.Path, "[]") || strings.ContainsAny(raw, "?#")):
		// Git takes "@[host]" anywhere in such an address for its host.
		return nil, refuse(raw, "is not a git address")
	}
	return u, nil
}

func refuse(url, why string) error {
	return fmt.Errorf("%w: %q %s", transport.ErrDenied, transport.Mask(url), why)
}

func isHTTP(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" }

// withoutLogin returns an address fit for arguments and cache keys.
func withoutLogin(raw string, u *url.URL) string {
	if _, hasPassword := u.User.Password(); u.User == nil || !isHTTP(u) && !hasPassword {
		return raw
	}
	bare := *u
	bare.User = nil
	if !isHTTP(u) {
		bare.User = url.User(u.User.Username())
	}
	return bare.String()
}

// route is a checked way to a remote.
type route struct {
	url    *url.URL // where it really leads
	env    environment
	secret string
	// authorization is the header that goes with every request, if any.
	authorization string
}

// route applies the rules for credentials and untrusted addresses.
func (c *Client) route(ctx context.Context, remote Remote) (*route, error) {
	written, err := parseURL(remote.URL)
	if err != nil {
		return nil, err
	}
	address, base := c.settings().rewrite(withoutLogin(remote.URL, written))
	if written.User != nil && base == "" {
		address, base = c.settings().rewrite(remote.URL)
	}
	u, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	if remote.Anonymous && u.Scheme == "ssh" {
		if address, base, u = remote.URL, "", written; u.Scheme == "ssh" {
			return nil, refuse(address, "cannot be read without a key")
		}
	}
	// A rewrite vouches for a place only if it spells the place out.
	named := remote.Trusted
	if to, err := parseURL(base + "x"); err == nil && base != "" && !strings.Contains(u.Path, "..") {
		whole, _ := parseURL(base)
		named = named || transport.SameOrigin(to, u) || whole != nil && transport.SameOrigin(whole, u)
	}
	if u.Scheme == "file" && !named && !c.opts.LocalSources {
		return nil, refuse(remote.URL, "is a local path, which a scanned repository may not name")
	}

	r := &route{url: u, env: maps.Clone(c.env)}
	if u.Scheme != "file" && !named {
		if err := c.guard(ctx, r); err != nil {
			return nil, err
		}
	}
	address = withoutLogin(address, u)
	r.env["GIT_ALLOW_PROTOCOL"] = u.Scheme
	// The rewriting is done. A rule that maps the whole address to itself is the
	// longest match, so git does not do it again.
	r.env.config("url."+address+".insteadOf", address)
	r.env.config("remote."+remoteName+".url", address)
	r.env.config("remote."+remoteName+".pushurl", address)
	r.env.config("protocol.version", "2")
	r.env.config("core.hooksPath", os.DevNull)
	if u.Scheme == "file" {
		// Our filters then work on a local repository, whatever its own settings.
		r.env.config("remote."+remoteName+".uploadpack", "git -c uploadpack.allowFilter=true upload-pack")
	}
	if isHTTP(u) {
		secure := u.Scheme == "https" || named || c.opts.LocalSources
		allowed := c.opts.Guard.Names(u.Hostname(), transport.Port(u))
		if !named && !allowed && !c.opts.LocalSources && c.settings().authHeader {
			// This drops a header that is set for every host. Git passes it over
			// where the user has set one for this host.
			r.env.config("http.extraHeader", "")
		}
		login := u.User // from the user's rewrite, or else from the address itself
		switch same := transport.SameOrigin(written, u); {
		case remote.Anonymous:
			login = nil
		case same && remote.Password != "":
			if !secure && !allowed {
				return nil, fmt.Errorf("%s: %w", transport.Mask(remote.URL), transport.ErrPlainHTTP)
			}
			login = url.UserPassword(remote.User, remote.Password)
		case same && login == nil:
			login = written.User
		}
		r.overHTTP(address, login, remote.Anonymous || !secure, c.settings().authHeader)
	}
	return r, nil
}

func (c *Client) guard(ctx context.Context, r *route) error {
	host, port := r.url.Hostname(), transport.Port(r.url)
	addrs, err := c.opts.Guard.Resolve(ctx, host, port)
	if err != nil {
		// A proxy may know a name that we cannot look up, and so may ~/.ssh/config.
		if !errors.Is(err, transport.ErrDenied) && (r.url.Scheme == "ssh" || isHTTP(r.url) && c.settings().proxy) {
			return nil
		}
		return err
	}
	if len(addrs) > 0 && !strings.Contains(host, ":") {
		pinned := make([]string, len(addrs))
		for i, addr := range addrs {
			if pinned[i] = addr.Unmap().String(); addr.Unmap().Is6() {
				pinned[i] = "[" + pinned[i] + "]"
			}
		}
		r.env.config("http.curloptResolve", host+":"+port+":"+strings.Join(pinned, ","))
	}
	return nil
}

// overHTTP sends the login with the first request, which saves the round trip
// that a credential helper needs.
func (r *route) overHTTP(address string, login *url.Userinfo, anonymous, userHasHeader bool) {
	scope := "http." + address + "."
	// Git would carry our header to a redirect's target, and the guard would not
	// see that target. So we follow redirects ourselves, reading them from the trace.
	r.env.config(scope+"followRedirects", "false")
	r.env["GIT_TRACE_CURL"], r.env["GIT_TRACE_CURL_NO_DATA"] = "2", "1"
	if anonymous {
		r.env.hideHome()
		r.env.config(scope+"extraHeader", "")
		r.env.config(scope+"cookieFile", "")
	}
	password, hasPassword := login.Password()
	if anonymous || hasPassword {
		r.env.config("credential.helper", "")
		r.env["GIT_ASKPASS"] = ""
	}
	if login == nil {
		return
	}
	if !hasPassword {
		// A lone name is either a token or the account to ask a helper about.
		r.env.config("credential.username", login.Username())
		if !looksLikeToken.MatchString(login.Username()) {
			return
		}
	}
	if userHasHeader {
		r.env.config(scope+"extraHeader", "") // Servers refuse a request with two.
	}
	r.secret = cmp.Or(password, login.Username())
	r.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password))
	r.env.config(scope+"extraHeader", "Authorization: "+r.authorization)
}

var looksLikeToken = regexp.MustCompile(`^[\w-]{32,}$`)
