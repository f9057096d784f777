package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/updater"
)

func TestTellsOfNewsOnce(t *testing.T) {
	posted := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		posted <- message.Text
	}))
	defer server.Close()
	n, err := New(server.URL, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	send := func(fleet *updater.Fleet, runErr error) string {
		t.Helper()
		if err := n.Send(t.Context(), fleet, runErr); err != nil {
			t.Fatal(err)
		}
		select {
		case text := <-posted:
			return text
		default:
			return ""
		}
	}
	fleet := func(result updater.Result) *updater.Fleet {
		result.Repository = "acme/app"
		return &updater.Fleet{Repositories: []*updater.Result{&result}}
	}
	opened := fleet(updater.Result{Updates: []updater.Update{
		{Action: updater.Created, Title: "Update <!channel> & @here\nto 2", URL: "https://git.example.test/1"},
		{Action: updater.Unchanged, Title: "old"},
	}})
	broken := fleet(updater.Result{Errors: []updater.Error{{Message: "no"}}})
	const failure = "*tfbump failed (1)*\n• acme/app: no\n"

	for i, step := range []struct {
		fleet *updater.Fleet
		err   error
		want  string
	}{
		{opened, nil, "*tfbump opened pull requests (1)*\n• acme/app: <https://git.example.test/1|Update &lt;!channel&gt; &amp; @\u200bhere to 2>\n"},
		{broken, nil, failure},
		{broken, nil, ""},
		{fleet(updater.Result{}), nil, ""},
		{broken, nil, failure},
		{nil, errors.New("bad token"), "*tfbump failed (1)*\n• The run failed: bad token\n"},
		{nil, errors.New("bad token"), ""},
	} {
		if got := send(step.fleet, step.err); got != step.want {
			t.Errorf("step %d: posted %q, want %q", i, got, step.want)
		}
	}

	var many updater.Result
	for i := range 500 {
		many.Updates = append(many.Updates, updater.Update{Action: updater.Created, Title: fmt.Sprint(i)})
	}
	if got := send(fleet(many), nil); !strings.HasSuffix(got, "acme/app: 19\n… and 480 more\n") {
		t.Errorf("a long list is not cut: %q", got)
	}
}

func TestErrorsHideTheAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	n, _ := New(server.URL+"/services/hidden", server.Client())
	_, malformed := New("hooks.example.test/services/hidden", nil)
	for _, err := range []error{n.Send(t.Context(), nil, errors.New("x")), malformed} {
		if err == nil || strings.Contains(err.Error(), "hidden") || !strings.Contains(err.Error(), Variable) {
			t.Errorf("got %v", err)
		}
	}
}
