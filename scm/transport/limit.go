package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxRefusals is how often one request may meet a rate limit before the limit
// counts as spent. Persisting risks a ban.
const maxRefusals = 6

// bucket is what shares a rate limit: an anonymous caller's quota is not the
// token's, and GitHub counts REST, GraphQL and search apart.
type bucket struct {
	host, resource string
	credential     [sha256.Size]byte
}

func bucketOf(req *http.Request) bucket {
	b := bucket{host: req.URL.Host, resource: "core"}
	b.credential = sha256.Sum256([]byte(req.Header.Get("Authorization") + req.Header.Get("Private-Token")))
	if path := req.URL.Path; strings.HasSuffix(path, "/graphql") {
		b.resource = "graphql"
	} else if strings.HasPrefix(strings.TrimPrefix(path, "/api/v3"), "/search/") {
		b.resource = "search"
	}
	return b
}

// block holds back every request of a bucket, not only the one that was refused.
type block struct {
	until time.Time
	spent bool // so fail rather than wait
}

func (l *layer) block(b bucket, wait time.Duration, refusals int) {
	now := l.opts.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.blocks, func(_ bucket, old block) bool { return !old.until.After(now) })
	next := block{until: now.Add(wait), spent: wait > MaxWait || refusals >= maxRefusals || l.blocks[b].spent}
	if old := l.blocks[b].until; old.After(next.until) {
		next.until = old
	}
	l.blocks[b] = next
}

func (l *layer) await(ctx context.Context, b bucket) error {
	l.mu.Lock()
	current, blocked := l.blocks[b]
	l.mu.Unlock()
	if !blocked {
		return nil
	}
	switch wait := current.until.Sub(l.opts.Now()); {
	case wait <= 0:
		return nil
	case current.spent:
		return &QuotaError{Host: b.host, Until: current.until}
	default:
		return l.opts.Sleep(ctx, wait+Backoff(0))
	}
}

// GitHub prefixes the headers with X-, and GitLab does not.
func rateHeader(resp *http.Response, name string) string {
	return cmp.Or(resp.Header.Get("X-Ratelimit-"+name), resp.Header.Get("Ratelimit-"+name))
}

func (l *layer) report(req *http.Request, resp *http.Response) {
	if remaining, err := strconv.Atoi(rateHeader(resp, "Remaining")); err == nil && l.opts.Quota != nil {
		l.opts.Quota(req.URL.Host, cmp.Or(rateHeader(resp, "Resource"), "core"), remaining)
	}
}

var (
	limitWords     = regexp.MustCompile(`(?i)rate[ _]limit|abuse detection|submitted too quickly`)
	secondaryWords = regexp.MustCompile(`(?i)secondary.rate|abuse detection|submitted too quickly`)
)

// limited reports whether a reply is a rate limit's refusal, and how long to wait.
func (l *layer) limited(resp *http.Response, body []byte, refusals int) (time.Duration, bool) {
	exhausted, asked := rateHeader(resp, "Remaining") == "0", l.retryAfter(resp)
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
	case http.StatusForbidden:
		if !exhausted && resp.Header.Get("Retry-After") == "" && !limitWords.Match(body) {
			return 0, false
		}
	case http.StatusOK:
		if body = graphQLRefusal(resp.Request, body); !limitWords.Match(body) {
			return 0, false
		}
	default:
		return 0, false
	}
	// The least wait also covers a clock that runs ahead of the server's.
	least := time.Second << refusals
	reset, err := strconv.ParseInt(rateHeader(resp, "Reset"), 10, 64)
	switch {
	case resp.Header.Get("Retry-After") != "":
		return max(asked, least), true
	case exhausted && err == nil && reset < 24*60*60: // seconds from now, as in the IETF's draft
		return max(time.Duration(reset)*time.Second, least), true
	case exhausted && err == nil:
		return max(time.Unix(reset, 0).Sub(l.opts.Now()), least), true
	case secondaryWords.Match(body):
		return time.Minute << refusals, true
	}
	// The waits add up to a minute, the period of GitLab's unannounced limits.
	return 2 * least, true
}

// graphQLRefusal returns the errors of a GraphQL reply, which has status 200
// even then. Its data is left out, as that may quote anything.
func graphQLRefusal(req *http.Request, body []byte) []byte {
	if !strings.HasSuffix(req.URL.Path, "/graphql") || !bytes.Contains(body, []byte(`"errors"`)) {
		return nil
	}
	var reply struct {
		Errors []struct{ Type, Message string }
	}
	if json.Unmarshal(body, &reply) != nil {
		return nil
	}
	for _, e := range reply.Errors {
		// A message may also quote a repository that is called rate-limiter.
		if strings.HasPrefix(e.Type, "RATE_LIMIT") || strings.Contains(e.Message, "rate limit") || strings.Contains(e.Message, "submitted too quickly") {
			return []byte(e.Type + " " + e.Message)
		}
	}
	return nil
}

func (l *layer) retryAfter(resp *http.Response) time.Duration {
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return date.Sub(l.opts.Now())
	}
	return 0
}
