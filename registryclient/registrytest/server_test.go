package registrytest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient/registrytest"
)

func get(t *testing.T, s *registrytest.Server, url string) (status int, link, text string) {
	t.Helper()
	resp, err := (&http.Client{Transport: s}).Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, resp.Header.Get("Link"), string(body)
}

func TestFaultsWearOffAndAllIsCounted(t *testing.T) {
	s := registrytest.Start(t)
	s.AddFile("https://files.example.test/a", []byte("12345"))
	s.Fail(registrytest.Fault{Match: "/a", Status: 503, Times: 2})
	s.SetLatency(10 * time.Millisecond)
	start := time.Now()
	for _, want := range []int{503, 503, 200} {
		s.ResetCounts()
		if status, _, _ := get(t, s, "https://files.example.test/a"); status != want {
			t.Errorf("got %d, want %d", status, want)
		}
	}
	if took := time.Since(start); took < 30*time.Millisecond || s.Count("files.") != 1 || s.Bytes("") != 5 {
		t.Errorf("after %s: %v", took, s.Requests(""))
	}
}

func TestReleaseNotesArePagedNewestFirst(t *testing.T) {
	s := registrytest.Start(t)
	for repository, api := range map[string]string{
		"github.com/acme/net":           "api.github.com/repos/acme/net",
		"gitea.example.test/acme/net":   "gitea.example.test/api/v1/repos/acme/net",
		"gitlab.com/acme/platform/mods": "gitlab.com/api/v4/projects/acme%2Fplatform%2Fmods",
	} {
		s.AddReleaseNotes(repository, "v1.0.0", "First")
		s.AddReleaseNotes(repository, "v1.1.0", "Second")
		_, link, body := get(t, s, "https://"+api+"/releases?per_page=1")
		if !strings.Contains(body, "Second") || strings.Contains(body, "First") || !strings.Contains(link, "page=2") {
			t.Errorf("%s: %s, with %v", api, body, link)
		}
	}
}
