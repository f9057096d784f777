package report

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm/scmtest/realprog"
	"github.com/tfbump/tfbump/updater"
)

// drawn returns what Chromium makes of the page under a filter, less its script and data.
func drawn(t *testing.T, results []*updater.Result, filter string) string {
	t.Helper()
	chromium := realprog.Need(t, "chromium")
	var page bytes.Buffer
	if err := New(results, nil, noon()).WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(file, page.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(file)}
	dom, err := exec.CommandContext(ctx, chromium, append(args, address.String()+"#"+filter)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	shown, _, _ := strings.Cut(string(dom), `<script id="data"`)
	return shown
}

func TestPageFiltersAndKeepsTextAsText(t *testing.T) {
	const hostile = `</script><img src=x onerror="document.body.remove()">`
	results := small()
	results[1].Pins[0].Reason = hostile
	results[1].Updates = []updater.Update{{Name: "acme/net/aws", To: "9", URL: "javascript:alert(1)", Edits: []updater.Edit{{Name: "acme/net/aws", File: "main.tf", Line: 3}}}}
	results[2].Errors[0].Message = hostile
	page := drawn(t, results, "q=net+v1")
	for text, want := range map[string]int{
		"<td>prod</td>": 1, "<td>dev</td>": 0, "<b>acme/cloud</b>": 0,
		`aria-label="1.x: 2 of 2"`:                             1,
		`<a href="https://git.example.test/acme/app/pulls/7">`: 1,
		"<a ": 1, "<img": 0, "&lt;/script&gt;&lt;img": 2,
	} {
		if got := strings.Count(page, text); got != want {
			t.Errorf("%s occurs %d times, want %d", text, got, want)
		}
	}
}

func TestLargePageDrawsOnePageOfRows(t *testing.T) {
	page := drawn(t, generated(500), "q=hashicorp/aws&env=prod")
	if rows := strings.Count(page, "<td>prod</td>"); rows != 100 || !strings.Contains(page, "Show more (400 left)") {
		t.Errorf("%d rows are drawn, or the rest is not offered", rows)
	}
}
