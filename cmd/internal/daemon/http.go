package daemon

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/tfbump/tfbump/scm/webhook"
	"github.com/tfbump/tfbump/updater/report"
)

// unverifiedBytes bounds the deliveries that are being read, which anyone can send.
const unverifiedBytes = 3 * webhook.MaxSize

func (d *Daemon) handler(ctx context.Context, addr net.Addr) http.Handler {
	tcp, _ := addr.(*net.TCPAddr)
	loopback := tcp != nil && tcp.IP.IsLoopback()
	// A web page can point a name of its own at loopback, and then read what we
	// answer; its requests carry that name.
	rebound := func(r *http.Request) bool {
		host := (&url.URL{Host: r.Host}).Hostname()
		return loopback && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
	}
	const wrongHost = "use localhost or 127.0.0.1 as the host, or set TFBUMP_LISTEN_TOKEN and send it"

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	// Ready does not wait for the first run, since deliveries are queued during it.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ctx.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	metrics := promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if rebound(r) && !d.hasToken(r) {
			http.Error(w, wrongHost, http.StatusForbidden)
			return
		}
		metrics.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case d.hasToken(r):
			d.servePage(w, r)
		case d.ListenToken != "":
			w.Header().Set("WWW-Authenticate", `Basic realm="tfbump", charset="UTF-8"`)
			http.Error(w, "send TFBUMP_LISTEN_TOKEN as a bearer token, or as the password of any user", http.StatusUnauthorized)
		case !loopback:
			http.Error(w, "the report names repositories: beyond loopback, set TFBUMP_LISTEN_TOKEN to serve it", http.StatusForbidden)
		case rebound(r):
			http.Error(w, wrongHost, http.StatusForbidden)
		default:
			d.servePage(w, r)
		}
	})
	reading := semaphore.NewWeighted(unverifiedBytes)
	mux.HandleFunc("POST /webhook", func(w http.ResponseWriter, r *http.Request) {
		status, result, text := d.receive(r, reading)
		d.metrics.webhooks.WithLabelValues(result).Inc()
		w.WriteHeader(status)
		fmt.Fprintln(w, text)
	})

	policy := report.ContentSecurityPolicy() + "; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (d *Daemon) hasToken(r *http.Request) bool {
	given, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		_, given, _ = r.BasicAuth()
	}
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(d.ListenToken))
	return d.ListenToken != "" && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func (d *Daemon) servePage(w http.ResponseWriter, r *http.Request) {
	page, err := d.fleet.gzippedPage()
	var body io.Reader = bytes.NewReader(page)
	switch {
	case err != nil:
	case page == nil:
		w.Header().Set("Refresh", "5")
		http.Error(w, "No run has finished yet; the log says how it is going. This page reloads itself.", http.StatusServiceUnavailable)
		return
	case strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"):
		w.Header().Set("Content-Encoding", "gzip")
	default:
		body, err = gzip.NewReader(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.Copy(w, body) // Only the reader's leaving can fail it.
}

// receive queues a delivery. The forge shows its answer to whoever set the hook up.
func (d *Daemon) receive(r *http.Request, reading *semaphore.Weighted) (status int, result, text string) {
	if d.WebhookSecret == "" {
		return http.StatusNotFound, "refused", "webhooks are off: set TFBUMP_WEBHOOK_SECRET"
	}
	size := r.ContentLength
	if size < 0 || size > webhook.MaxSize {
		size = webhook.MaxSize
	}
	if reading.Acquire(r.Context(), size) != nil {
		return http.StatusServiceUnavailable, "refused", "busy with other deliveries"
	}
	defer reading.Release(size)

	event, err := webhook.Read(r, d.WebhookSecret)
	switch {
	case errors.Is(err, webhook.ErrUnverified):
		return http.StatusUnauthorized, "refused", err.Error()
	case errors.Is(err, webhook.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, "refused", err.Error()
	case err != nil:
		return http.StatusBadRequest, "refused", err.Error()
	case !matters(d.Config(), event):
		return http.StatusOK, "ignored", "ignored: neither a version tag nor a change to a base branch"
	}
	d.Log.Debug("webhook", "repository", event.Repository, "branch", event.Branch, "tag", event.Tag)
	d.inbox.add(letter{Event: event}, burst)
	return http.StatusAccepted, "queued", "queued"
}
