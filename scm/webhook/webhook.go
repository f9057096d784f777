// Package webhook verifies the deliveries of GitHub, GitLab and Gitea, and
// reads from them which branch moved or which tag appeared.
package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// MaxSize is the most that GitHub sends, and far more than the others do.
const MaxSize = 25 << 20

// The refusals that a server answers differently from a malformed delivery.
var (
	ErrUnverified = errors.New("the delivery's signature or token does not match the webhook secret")
	ErrTooLarge   = fmt.Errorf("the delivery is larger than %d MiB", MaxSize>>20)
)

// Event is what happened. At most one of Branch and Tag is set; a delivery of
// any other kind, such as a ping or a deletion, has neither.
type Event struct {
	Repository    string // OWNER/REPO, with any subgroups
	DefaultBranch string
	Branch        string // that was pushed to or merged into
	Tag           string // that was pushed or released
}

// Read verifies a delivery and reads it. An empty secret verifies nothing.
func Read(r *http.Request, secret string) (Event, error) {
	token := r.Header.Get("X-Gitlab-Token")
	// Gitea sends GitHub's headers too, so its own are asked first.
	gitea := r.Header.Get("X-Gitea-Signature")
	signature := cmp.Or(gitea, strings.TrimPrefix(r.Header.Get("X-Hub-Signature-256"), "sha256="))
	// A token is checked before the body is read; comparing digests hides its length.
	if secret == "" || signature == "" && !signed(secret, nil, sign(token, nil)) {
		return Event{}, ErrUnverified
	}
	if r.ContentLength > MaxSize {
		return Event{}, ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxSize+1))
	if err != nil {
		return Event{}, fmt.Errorf("cannot read the delivery: %w", err)
	}
	if len(body) > MaxSize {
		return Event{}, ErrTooLarge
	}
	content := body
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		form, _ := url.ParseQuery(string(body)) // A broken form has no payload, which fails below.
		content = []byte(form.Get("payload"))
		if gitea != "" { // Gitea signs the field, GitHub the form.
			body = content
		}
	}
	if signature != "" && !signed(secret, body, signature) {
		return Event{}, ErrUnverified
	}
	return parse(cmp.Or(r.Header.Get("X-Gitea-Event"), r.Header.Get("X-GitHub-Event")), content)
}

func sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

func signed(secret string, body []byte, signature string) bool {
	return hmac.Equal([]byte(sign(secret, body)), []byte(signature))
}

// payload has the few fields that matter of all three forges. The SDKs' own
// types are no use here: one custom property of a repository breaks go-github's.
type payload struct {
	Ref    string `json:"ref"`
	After  string `json:"after"`
	Action string `json:"action"`

	// GitHub and Gitea.
	RefType    string `json:"ref_type"`
	Repository struct {
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	} `json:"repository"`
	Pull struct {
		Merged bool `json:"merged"`
		Base   struct {
			Ref string `json:"ref"`
		} `json:"base"`
	} `json:"pull_request"`
	Release struct {
		Tag   string `json:"tag_name"`
		Draft bool   `json:"draft"`
	} `json:"release"`

	// GitLab.
	Kind    string `json:"object_kind"`
	Tag     string `json:"tag"`
	Project struct {
		Path          string `json:"path_with_namespace"`
		DefaultBranch string `json:"default_branch"`
	} `json:"project"`
	Attributes struct {
		Action string `json:"action"`
		Target string `json:"target_branch"`
	} `json:"object_attributes"`
}

func parse(kind string, content []byte) (Event, error) {
	var p payload
	// Kinds that we do not read use some of these names for other types, such as a job's "tag": false.
	var mistyped *json.UnmarshalTypeError
	if err := json.Unmarshal(content, &p); err != nil && !errors.As(err, &mistyped) {
		return Event{}, fmt.Errorf("the delivery is not JSON: %w", err)
	}
	event := Event{
		Repository:    cmp.Or(p.Repository.FullName, p.Project.Path),
		DefaultBranch: cmp.Or(p.Repository.DefaultBranch, p.Project.DefaultBranch),
	}
	switch cmp.Or(kind, p.Kind) {
	case "push", "tag_push":
		if strings.Trim(p.After, "0") == "" {
			break // A deletion.
		}
		if branch, ok := strings.CutPrefix(p.Ref, "refs/heads/"); ok {
			event.Branch = branch
		} else if tag, ok := strings.CutPrefix(p.Ref, "refs/tags/"); ok {
			event.Tag = tag
		}
	case "create":
		if p.RefType == "tag" {
			event.Tag = strings.TrimPrefix(p.Ref, "refs/tags/")
		}
	case "release":
		if !p.Release.Draft && (p.Action == "published" || p.Action == "create") {
			event.Tag = cmp.Or(p.Release.Tag, p.Tag)
		}
	case "pull_request":
		if p.Action == "closed" && p.Pull.Merged {
			event.Branch = p.Pull.Base.Ref
		}
	case "merge_request":
		if p.Attributes.Action == "merge" {
			event.Branch = p.Attributes.Target
		}
	}
	return event, nil
}
