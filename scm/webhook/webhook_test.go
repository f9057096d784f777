package webhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

const (
	secret  = "s3cret"
	hubRepo = `"repository":{"full_name":"acme/net","default_branch":"main","custom_properties":{"teams":["a","b"]}}`
	labRepo = `"project":{"path_with_namespace":"acme/net","default_branch":"main"},"repository":{"name":"net"}`
	hubPush = `{"ref":"refs/heads/main","after":"1f00",` + hubRepo + `}`
)

func request(body string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func github(kind, body string) *http.Request {
	return request(body, "X-GitHub-Event", kind, "X-Hub-Signature-256", "sha256="+sign(secret, []byte(body)))
}

func gitea(kind, body string) *http.Request {
	return request(body, "X-Gitea-Event", kind, "X-Gitea-Signature", sign(secret, []byte(body)))
}

func gitlab(fields string) *http.Request {
	return request("{"+fields+","+labRepo+"}", "X-Gitlab-Token", secret)
}

func TestEvents(t *testing.T) {
	hub := func(kind, fields string) *http.Request { return github(kind, "{"+fields+","+hubRepo+"}") }
	form := url.Values{"payload": {hubPush}}.Encode()
	hubForm := github("push", form)
	hubForm.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	giteaForm := gitea("push", hubPush)
	giteaForm.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	giteaForm.Body = io.NopCloser(strings.NewReader(form))

	for name, c := range map[string]struct {
		request     *http.Request
		branch, tag string
	}{
		"GitHub push":           {github("push", hubPush), "main", ""},
		"GitHub form":           {hubForm, "main", ""},
		"GitHub tag":            {hub("push", `"ref":"refs/tags/net/v1.2.0","after":"1f00"`), "", "net/v1.2.0"},
		"GitHub deleted tag":    {hub("push", `"ref":"refs/tags/v1.2.0","after":"0000000000"`), "", ""},
		"GitHub created tag":    {hub("create", `"ref":"v1.2.0","ref_type":"tag"`), "", "v1.2.0"},
		"GitHub created branch": {hub("create", `"ref":"v1.2.0","ref_type":"branch"`), "", ""},
		"GitHub release":        {hub("release", `"action":"published","release":{"tag_name":"v1.2.0"}`), "", "v1.2.0"},
		"GitHub edited release": {hub("release", `"action":"edited","release":{"tag_name":"v1.2.0"}`), "", ""},
		"GitHub merge":          {hub("pull_request", `"action":"closed","pull_request":{"merged":true,"base":{"ref":"main"}}`), "main", ""},
		"GitHub close":          {hub("pull_request", `"action":"closed","pull_request":{"merged":false,"base":{"ref":"main"}}`), "", ""},
		"GitHub late label":     {hub("pull_request", `"action":"labeled","pull_request":{"merged":true,"base":{"ref":"main"}}`), "", ""},
		"GitHub ping":           {hub("ping", `"hook_id":1`), "", ""},
		"Gitea push":            {gitea("push", hubPush), "main", ""},
		"Gitea form":            {giteaForm, "main", ""},
		"GitLab push":           {gitlab(`"object_kind":"push","ref":"refs/heads/main","after":"1f00"`), "main", ""},
		"GitLab tag":            {gitlab(`"object_kind":"tag_push","ref":"refs/tags/v1.2.0","after":"1f00"`), "", "v1.2.0"},
		"GitLab release":        {gitlab(`"object_kind":"release","action":"create","tag":"v1.2.0"`), "", "v1.2.0"},
		"GitLab merge":          {gitlab(`"object_kind":"merge_request","object_attributes":{"action":"merge","target_branch":"main"}`), "main", ""},
		"GitLab opened":         {gitlab(`"object_kind":"merge_request","object_attributes":{"action":"open","target_branch":"main"}`), "", ""},
		"GitLab job":            {gitlab(`"object_kind":"build","ref":"main","tag":false`), "", ""},
	} {
		want := Event{Repository: "acme/net", DefaultBranch: "main", Branch: c.branch, Tag: c.tag}
		if got, err := Read(c.request, secret); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	changed := github("push", hubPush)
	changed.Body = io.NopCloser(strings.NewReader(hubPush + " "))
	huge := strings.Repeat(" ", MaxSize+1)
	chunked := request(huge, "X-Gitlab-Token", secret)
	chunked.ContentLength = -1

	for name, c := range map[string]struct {
		request *http.Request
		secret  string
		want    error
	}{
		"unsigned":              {request(hubPush, "X-GitHub-Event", "push"), secret, ErrUnverified},
		"changed body":          {changed, secret, ErrUnverified},
		"GitHub, other secret":  {github("push", hubPush), "other", ErrUnverified},
		"Gitea, other secret":   {gitea("push", hubPush), "other", ErrUnverified},
		"GitLab, other secret":  {gitlab(`"object_kind":"push"`), "other", ErrUnverified},
		"no secret, unsigned":   {request(hubPush), "", ErrUnverified},
		"no secret, yet signed": {request(hubPush, "X-Gitea-Signature", sign("", []byte(hubPush))), "", ErrUnverified},
		"too large":             {request(huge, "X-Gitlab-Token", secret), secret, ErrTooLarge},
		"too large, chunked":    {chunked, secret, ErrTooLarge},
	} {
		if _, err := Read(c.request, c.secret); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if _, err := Read(github("push", "<xml>"), secret); err == nil || !strings.Contains(err.Error(), "not JSON") {
		t.Errorf("a body that is not JSON: got %v", err)
	}
}

// The example in GitHub's "Validating webhook deliveries".
func TestSignatureIsGitHubs(t *testing.T) {
	if !signed("It's a Secret to Everybody", []byte("Hello, World!"), "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17") {
		t.Error("the documented signature does not verify")
	}
}
