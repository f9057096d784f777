package gitea_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/gitea"
)

func TestWorkAfterAMergeIsNotItsHeadOnOlderVersions(t *testing.T) {
	mux := http.NewServeMux()
	for path, body := range map[string]string{
		"user": `{"id":1,"login":"bot"}`,
		"repos/acme/infra/pulls": `[{"number":1,"state":"closed","merged":true,"user":{"id":1},"updated_at":"2025-01-01T00:00:00Z",
			"head":{"label":"tfbump/a","sha":"later"},"base":{"label":"main"}}]`,
		"repos/acme/infra/git/refs/pull/1/head": `[{"ref":"refs/pull/1/head","object":{"sha":"merged"}}]`,
	} {
		mux.HandleFunc("GET /api/v1/"+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Total-Count", "1")
			_, _ = io.WriteString(w, body)
		})
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	forge, err := gitea.New(scm.Options{URL: server.URL, Token: "t", HTTP: server.Client()})
	if err != nil {
		t.Fatal(err)
	}
	pulls, err := forge.Merged(t.Context(), &scm.Repo{Name: "acme/infra", Branches: map[string]string{"tfbump/a": "later"}}, "tfbump/a")
	if err != nil || len(pulls) != 1 || pulls[0].Head != "merged" {
		t.Errorf("got %+v, %v", pulls, err)
	}
}
