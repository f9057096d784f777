package daemon

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater/config"
)

// usage is this process's, and so includes the fakes'.
type usage struct{ heap, goroutines, files int }

func measure() usage {
	runtime.GC()
	runtime.GC() // The second empties pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	files, _ := os.ReadDir("/proc/self/fd") // None where there is no such folder.
	return usage{int(stats.HeapAlloc), runtime.NumGoroutine(), len(files)}
}

// inProcess reaches the upstreams with no socket, and the forge over loopback.
type inProcess struct{ upstream *registrytest.Server }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Hostname() == "127.0.0.1" {
		return http.DefaultTransport.RoundTrip(r)
	}
	return p.upstream.RoundTrip(r)
}

// growth makes real runs against a fake GitHub, with a release every hundred.
func growth(t *testing.T, runs int, ownConnections bool) usage {
	site, upstream := scmtest.New(t, "github"), registrytest.Start(t)
	var latest string
	publish := func(minor int) {
		latest = fmt.Sprintf("1.%d.0", minor)
		upstream.AddModule(registrytest.Module{Address: "acme/net/aws", Version: latest, Files: registrytest.Files{"main.tf": "# " + latest}})
	}
	publish(0)
	repo := site.CreateRepo("app", scmtest.Plain, scmtest.Files{
		"prod/main.tf": "module \"net\" {\n  source  = \"acme/net/aws\"\n  version = \"1.0.0\"\n}\n",
	})
	system := wire.System{
		Env: slices.Concat(upstream.Environ(), site.Env(), []string{"TFBUMP_CACHE_DIR=" + t.TempDir()}), Now: site.Clock.Now, Sleep: site.Clock.Sleep,
	}
	if !ownConnections {
		system.Base = inProcess{upstream}
	}
	log := slog.New(slog.DiscardHandler)
	d, err := New(Options{
		ReadConfig:  func() ([]byte, error) { return []byte(site.Config()), nil },
		ParseConfig: func(content []byte) (*config.Config, error) { return config.Parse(config.FileName, content) },
		Pipeline:    Wired{Log: log, System: system},
		Log:         log,
	})
	if err != nil {
		t.Fatal(err)
	}

	var before usage
	for i := range runs {
		if i%100 == 0 {
			publish(1 + i/100)
		}
		if _, err := d.run(t.Context(), d.Config(), job{trigger: "schedule", all: true}); err != nil {
			t.Fatal(err)
		}
		upstream.ResetCounts()
		if i == runs/10 {
			before = measure()
		}
	}
	after := measure()
	t.Logf("after %d runs %+v, after %d %+v", runs/10, before, runs, after)
	if pulls := site.Pulls(repo); len(pulls) != 1 || !strings.Contains(pulls[0].Title, latest) {
		t.Errorf("the runs did not do their work: %+v", pulls)
	}
	return usage{after.heap - before.heap, after.goroutines - before.goroutines, after.files - before.files}
}

// The runs share connections here, as net/http holds on to a closed HTTP/2 one
// until its idle time-out, which is longer than this test.
func TestMemoryStaysFlatOverHundredsOfRuns(t *testing.T) {
	if grown := growth(t, 300, false); grown.heap > 256<<10 || grown.goroutines > 10 || grown.files > 10 {
		t.Errorf("the daemon grew by %+v", grown)
	}
}

func TestRunsCloseTheirConnections(t *testing.T) {
	if grown := growth(t, 15, true); grown.goroutines > 10 || grown.files > 10 {
		t.Errorf("the daemon grew by %+v", grown)
	}
}
