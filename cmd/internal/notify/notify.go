// Package notify tells a Slack-compatible webhook of opened pull requests and failures.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/describe/markup"
)

// Variable holds the webhook's address, which is a secret.
const Variable = "TFBUMP_SLACK_WEBHOOK"

const (
	maxLines = 20  // in each list
	maxText  = 300 // characters of a title or an error
	timeout  = 10 * time.Second
)

// Notifier remembers the failures that it has told of, and tells of one again
// only after it went away. It is not safe for concurrent use. Nil tells nobody.
type Notifier struct {
	url     string
	client  *http.Client
	failing map[string]bool // by repository; "" is the run itself
}

// New returns nil for an empty address.
func New(address string, client *http.Client) (*Notifier, error) {
	if address == "" {
		return nil, nil
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New(Variable + " must be the https:// address of an incoming webhook")
	}
	return &Notifier{address, client, map[string]bool{}}, nil
}

// Send posts one message for a run, or none if there is no news. The fleet is
// nil if the run could not start.
func (n *Notifier) Send(ctx context.Context, fleet *updater.Fleet, runErr error) error {
	if n == nil {
		return nil
	}
	var opened, failures []string
	failing := map[string]bool{"": runErr != nil}
	if runErr != nil && !n.failing[""] {
		failures = append(failures, "The run failed: "+plain(runErr.Error()))
	}
	if fleet != nil {
		for _, result := range fleet.Repositories {
			name := result.Repository
			for _, u := range result.Updates {
				if u.Action == updater.Created {
					opened = append(opened, plain(name)+": "+link(u.URL, u.Title))
				}
			}
			fails := len(result.Errors) > 0
			if fails && !n.failing[name] {
				failures = append(failures, plain(name)+": "+plain(result.Errors[0].String()))
			}
			failing[name] = failing[name] || fails // It may have several base branches.
		}
	}
	if text := section("tfbump opened pull requests", opened) + section("tfbump failed", failures); text != "" {
		if err := n.post(ctx, text); err != nil {
			return fmt.Errorf("cannot post to %s: %w", Variable, err)
		}
	}
	maps.Copy(n.failing, failing)
	return nil
}

func section(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	text := fmt.Sprintf("*%s (%d)*\n• %s\n", heading, len(lines), strings.Join(lines[:min(len(lines), maxLines)], "\n• "))
	if len(lines) > maxLines {
		text += fmt.Sprintf("… and %d more\n", len(lines)-maxLines)
	}
	return text
}

// plain keeps others' text from making a link, a line or a mention. Slack needs
// only the three entities; Mattermost also reads a bare @channel and [text](url).
func plain(text string) string {
	text = markup.Plain(transport.Mask(text))
	if runes := []rune(text); len(runes) > maxText {
		text = string(runes[:maxText]) + "…"
	}
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(").Replace(text)
}

func link(address, title string) string {
	if !strings.HasPrefix(address, "http") || strings.ContainsAny(address, "<>| \n") {
		return plain(title)
	}
	return "<" + address + "|" + plain(title) + ">"
}

func (n *Notifier) post(ctx context.Context, text string) error {
	body, err := json.Marshal(struct {
		Text   string `json:"text"`
		Unfurl bool   `json:"unfurl_links"`
	}{Text: text})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The address's path is the secret.
		return errors.New(strings.ReplaceAll(failure.Err.Error(), request.URL.RequestURI(), "/…"))
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %s; check the address", response.Status)
	}
	return nil
}
