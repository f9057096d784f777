package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

const (
	grace      = 25 * time.Second
	testSecret = "s3cret"
	hourly     = "repositories: [acme/*, '!acme/legacy']\n"
)

// rig is a daemon over a scripted pipeline, on synctest's clock, which starts
// at midnight UTC on Saturday, 1 January 2000.
type rig struct {
	*Daemon
	t     *testing.T
	ctx   context.Context
	stop  func() // returns once the daemon has
	start time.Time
	file  string

	mu     sync.Mutex
	runs   []string // "1h0m0s all" or "5s acme/a acme/b"
	repos  []*updater.Result
	during func(ctx context.Context, run int, opts updater.RunOptions, fleet *updater.Fleet) error
}

func pinned(repository string, kind source.Kind, name string) *updater.Result {
	return &updater.Result{Repository: repository, Pins: []updater.Pin{
		{Name: name, Kind: kind, Environments: []string{"prod"}, Current: "1.0.0", Latest: "1.1.0", Behind: 1},
	}}
}

func simulate(t *testing.T, content string, prepare, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, start: time.Now(), repos: []*updater.Result{
			pinned("acme/App", source.KindModule, "git.example.test/acme/mods//net"),
			pinned("acme/db", source.KindModule, "acme/rds/aws"),
			pinned("acme/dns", source.KindProvider, "reg.example.test/team/dns"),
			pinned("acme/web", source.KindModule, "reg.example.test/team/site/aws"),
		}}
		r.file = filepath.Join(t.TempDir(), config.FileName)
		r.write(content)
		var err error
		r.Daemon, err = New(Options{
			Grace: grace, Pipeline: r, WebhookSecret: testSecret, Log: slog.New(slog.DiscardHandler),
			ReadConfig:  func() ([]byte, error) { return os.ReadFile(r.file) },
			ParseConfig: func(content []byte) (*config.Config, error) { return config.Parse(r.file, content) },
		})
		if err != nil {
			t.Fatal(err)
		}
		if prepare != nil {
			prepare(r)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { r.loop(ctx) })
		running.Go(func() { r.watchConfig(ctx) })
		r.ctx, r.stop = ctx, func() { cancel(); running.Wait() }
		defer r.stop()
		synctest.Wait()
		test(r)
	})
}

func (r *rig) write(content string) {
	if err := os.WriteFile(r.file, []byte(content), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) Run(ctx context.Context, _ *config.Config, opts updater.RunOptions, quota func(string, int)) (*updater.Fleet, error) {
	quota("core", 4321)
	r.mu.Lock()
	what := "all"
	if opts.Repositories != nil {
		what = strings.Join(opts.Repositories, " ")
	}
	r.runs = append(r.runs, fmt.Sprint(time.Since(r.start), " ", what))
	run, fleet := len(r.runs), &updater.Fleet{}
	for _, result := range r.repos {
		if opts.Repositories == nil || slices.Contains(opts.Repositories, result.Repository) {
			fleet.Repositories = append(fleet.Repositories, result)
		}
	}
	r.mu.Unlock()
	if r.during != nil {
		return fleet, r.during(ctx, run, opts, fleet)
	}
	return fleet, nil
}

func (r *rig) Sources(_ context.Context, _ *config.Config, deps []source.Dep) map[source.Dep]string {
	sources := map[source.Dep]string{}
	for _, dep := range deps {
		sources[dep] = map[string]string{"reg.example.test/team/site/aws": "Platform/Website"}[dep.Name]
	}
	return sources
}

// expect lets time pass, and checks all runs so far.
func (r *rig) expect(wait time.Duration, want ...string) {
	r.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.runs, want) {
		r.t.Fatalf("runs are %q, want %q", r.runs, want)
	}
}

func (r *rig) ask(listen string, request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	r.handler(r.ctx, &net.TCPAddr{IP: net.ParseIP(listen)}).ServeHTTP(response, request)
	return response
}

func (r *rig) get(path string) string {
	return r.ask("127.0.0.1", httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil)).Body.String()
}

func (r *rig) expectMetrics(lines ...string) {
	r.t.Helper()
	metrics := r.get("/metrics")
	for _, line := range lines {
		if !strings.Contains(metrics, "\ntfbump_"+line+"\n") {
			r.t.Errorf("the metrics lack %s", line)
		}
	}
}

func delivery(repository, ref, secret string) *http.Request {
	request := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(fmt.Sprintf(
		`{"object_kind":"push","ref":%q,"after":"1f","project":{"path_with_namespace":%q,"default_branch":"main"}}`, "refs/"+ref, repository)))
	request.Header.Set("X-Gitlab-Token", secret)
	return request
}

func (r *rig) push(repository, ref string) {
	r.t.Helper()
	if response := r.ask("127.0.0.1", delivery(repository, ref, testSecret)); response.Code >= 300 {
		r.t.Fatal(response.Code, response.Body)
	}
}

func TestRunsAtStartAndOnScheduleInItsZone(t *testing.T) {
	simulate(t, hourly+"schedule: 0 6 * * *\ntimezone: Europe/Berlin\n", nil, func(r *rig) {
		r.expect(6*time.Hour, "0s all", "5h0m0s all")
	})
}

func TestLongRunSkipsTheTimesItCovers(t *testing.T) {
	simulate(t, hourly+"schedule: '* * * * *'\n", func(r *rig) {
		r.during = func(context.Context, int, updater.RunOptions, *updater.Fleet) error {
			time.Sleep(150 * time.Second)
			return nil
		}
	}, func(r *rig) {
		r.expect(7*time.Minute, "0s all", "3m0s all", "6m0s all")
	})
}

func TestFailedStartIsRetriedAndPanicSurvived(t *testing.T) {
	simulate(t, hourly, func(r *rig) {
		r.during = func(_ context.Context, run int, _ updater.RunOptions, _ *updater.Fleet) error {
			switch run {
			case 1:
				panic("oops")
			case 2:
				return errors.New("the forge is down")
			}
			return nil
		}
	}, func(r *rig) {
		r.expect(time.Hour, "0s all", "1m0s all", "3m0s all", "1h0m0s all")
		r.expectMetrics(`runs_total{outcome="failure",trigger="start"} 1`, `runs_total{outcome="success",trigger="retry"} 1`)
	})
}

func TestResumesWhenTheQuotaIsBack(t *testing.T) {
	simulate(t, hourly+"schedule: '@every 10m'\n", func(r *rig) {
		r.during = func(_ context.Context, run int, _ updater.RunOptions, fleet *updater.Fleet) error {
			switch run {
			case 1:
				fleet.ResumeAt = time.Now().Add(25 * time.Minute)
			case 2:
				return fmt.Errorf("listing: %w", &transport.QuotaError{Until: time.Now().Add(time.Minute)})
			}
			return nil
		}
	}, func(r *rig) {
		r.push("acme/db", "heads/main")
		r.expect(30*time.Minute, "0s all", "25m0s all", "26m0s all")
	})
}

func TestConfigIsReloadedUnlessBad(t *testing.T) {
	simulate(t, hourly+"schedule: '@every 10m'\n", nil, func(r *rig) {
		time.Sleep(time.Second)
		r.write(hourly + "shedule: '@every 1m'\n")
		r.expect(10*time.Minute, "0s all", "10m0s all")
		r.expectMetrics("config_valid 0")

		// One reading of a half-written file is not acted on.
		r.write(hourly)
		time.Sleep(configPoll)
		r.write(hourly + "schedule: '@every 1m'\n")
		r.expect(70*time.Second, "0s all", "10m0s all", "10m6s all", "11m6s all")
		r.expectMetrics("config_valid 1")
	})
}

func TestStopWaitsForWritesButNotForEver(t *testing.T) {
	for write, want := range map[time.Duration]time.Duration{3 * time.Second: 3 * time.Second, time.Hour: grace} {
		simulate(t, hourly, func(r *rig) {
			r.during = func(ctx context.Context, _ int, opts updater.RunOptions, _ *updater.Fleet) error {
				<-opts.Stop
				select {
				case <-time.After(write):
				case <-ctx.Done():
				}
				return ctx.Err()
			}
		}, func(r *rig) {
			r.stop()
			if took := time.Since(r.start); took != want {
				t.Errorf("with a write of %v, stopping took %v, want %v", write, took, want)
			}
			if got := r.get("/readyz"); got != "stopping\n" {
				t.Errorf("/readyz says %q", got)
			}
		})
	}
}

func TestDeliveriesRunOnlyWhatTheyConcern(t *testing.T) {
	for _, c := range []struct{ config, repository, ref, want string }{
		{"", "acme/app", "heads/main", "acme/App"},
		{"", "acme/app", "heads/tfbump/net-1.x-3f9a1c", ""},
		{"", "acme/app", "heads/feature", ""},
		{"base_branches: [release]", "acme/app", "heads/release", "acme/App"},
		{"base_branches: [release]", "acme/app", "heads/main", ""},
		{"", "acme/legacy", "heads/main", ""},
		{"", "other/app", "heads/main", ""},
		{"", "acme/mods", "tags/net/v1.2.0", "acme/App"},
		{"", "acme/mods", "tags/nightly", ""},
		{"", "acme/terraform-aws-rds", "tags/v1.1.0", "acme/db"},
		{"", "other/terraform-aws-rds", "tags/v1.1.0", ""},
		{"", "other/terraform-provider-dns", "tags/v1.1.0", "acme/dns"},
		{"", "platform/website", "tags/v1.1.0", "acme/web"},
		{"", "acme/db", "tags/v1.1.0", ""},
	} {
		t.Run(c.repository+" "+c.ref, func(t *testing.T) {
			simulate(t, hourly+c.config, nil, func(r *rig) {
				r.push(c.repository, c.ref)
				want := []string{"0s all"}
				if c.want != "" {
					want = append(want, "1s "+c.want)
				}
				r.expect(time.Minute, want...)
			})
		})
	}
}

func TestUnknownRepositoryGetsOneListing(t *testing.T) {
	simulate(t, hourly, nil, func(r *rig) {
		r.push("acme/fork", "heads/main")
		r.expect(time.Minute, "0s all", "1s all")
		r.push("acme/fork", "heads/main")
		r.expect(time.Minute, "0s all", "1s all")
	})
}

func TestOnlyOneShardAnswersForANewRepository(t *testing.T) {
	answered := 0
	for shard := range 3 {
		simulate(t, hourly, func(r *rig) { r.Shard, r.Shards = shard, 3 }, func(r *rig) {
			r.push("acme/new", "heads/main")
			time.Sleep(time.Minute)
			r.stop()
			answered += len(r.runs) - 1
		})
	}
	if answered != 1 {
		t.Errorf("%d shards answered", answered)
	}
}

func TestBurstsAreCoalesced(t *testing.T) {
	simulate(t, hourly, func(r *rig) {
		r.during = func(context.Context, int, updater.RunOptions, *updater.Fleet) error {
			time.Sleep(10 * time.Second)
			return nil
		}
	}, func(r *rig) {
		for range 50 { // During the first run, which may have read these already.
			r.push("acme/db", "heads/main")
			r.push("acme/web", "heads/main")
			time.Sleep(100 * time.Millisecond)
		}
		r.expect(55*time.Second, "0s all", "10s acme/db acme/web")
		for i := range maxLetters + 1 {
			r.inbox.add(letter{round: i}, burst)
		}
		r.expect(time.Minute, "0s all", "10s acme/db acme/web", "1m1s all")
	})
}

func TestWaitsForARegistryThatLagsBehindItsTag(t *testing.T) {
	simulate(t, hourly, nil, func(r *rig) {
		r.push("acme/terraform-aws-rds", "tags/v1.2.0")
		r.push("platform/website", "tags/v1.2.0")
		r.expect(10*time.Second, "0s all", "1s acme/db acme/web")
		published := pinned("acme/db", source.KindModule, "acme/rds/aws")
		published.Pins[0].Latest = "1.2.0"
		r.mu.Lock()
		r.repos[1] = published
		r.mu.Unlock()
		r.expect(50*time.Minute, "0s all", "1s acme/db acme/web", "31s acme/db acme/web", "2m31s acme/web", "10m31s acme/web")
	})
}

func TestFailuresDoNotHideConsumers(t *testing.T) {
	simulate(t, hourly+"schedule: '@every 1m'\n", func(r *rig) {
		r.during = func(_ context.Context, run int, _ updater.RunOptions, fleet *updater.Fleet) error {
			down := []updater.Error{{Message: "502"}}
			switch run {
			case 2:
				fleet.Repositories = []*updater.Result{{Repository: "acme/*", Errors: down}, {Repository: "acme/db", Errors: down}}
			case 3:
				fleet.Repositories, fleet.ResumeAt = []*updater.Result{{Repository: "acme/App"}}, time.Now().Add(time.Minute)
			case 4:
				fleet.Repositories = fleet.Repositories[:1]
			}
			return nil
		}
	}, func(r *rig) {
		time.Sleep(70 * time.Second)
		r.push("acme/terraform-aws-rds", "tags/v1.1.0")
		r.push("acme/mods", "tags/v1.1.0")
		r.expect(10*time.Second, "0s all", "1m0s all", "1m11s acme/App acme/db")
		r.expectMetrics(`outdated_pins{environment="prod"} 4`)
		r.expect(time.Minute, "0s all", "1m0s all", "1m11s acme/App acme/db", "2m11s all")
		if page := r.get("/"); strings.Contains(page, "acme/db") || !strings.Contains(page, "acme/App") {
			t.Error("a complete run did not replace the fleet")
		}
	})
}

func TestAccess(t *testing.T) {
	for _, c := range []struct {
		listen, token, host, authorization string
		page, metrics                      int
	}{
		{"127.0.0.1", "", "localhost:8080", "", 200, 200},
		{"::1", "", "[::1]:8080", "", 200, 200},
		{"127.0.0.1", "", "rebound.example.test:8080", "", 403, 403},
		{"127.0.0.1", "", "localhost.example.test", "Bearer ", 403, 403},
		{"127.0.0.1", "t0ken", "localhost", "", 401, 200},
		{"127.0.0.1", "t0ken", "proxy.example.test", "Bearer t0ken", 200, 200},
		{"0.0.0.0", "", "localhost", "", 403, 200},
		{"0.0.0.0", "t0ken", "tfbump", "Bearer wrong", 401, 200},
		{"0.0.0.0", "t0ken", "tfbump", "Basic eDp0MGtlbg==", 200, 200},
	} {
		simulate(t, hourly, func(r *rig) { r.ListenToken = c.token }, func(r *rig) {
			for path, want := range map[string]int{"/": c.page, "/metrics": c.metrics, "/healthz": 200, "/readyz": 200} {
				request := httptest.NewRequest(http.MethodGet, "http://"+c.host+path, nil)
				request.Header.Set("Authorization", c.authorization)
				response := r.ask(c.listen, request)
				names := strings.Contains(response.Body.String(), "acme/")
				if response.Code != want || names != (path == "/" && want == 200) {
					t.Errorf("%+v: %s answers %d, naming repositories: %v", c, path, response.Code, names)
				}
				if !strings.Contains(response.Header().Get("Content-Security-Policy"), "default-src 'none'") {
					t.Errorf("%s has no policy", path)
				}
			}
		})
	}
}

func TestWebhooksNeedTheSecret(t *testing.T) {
	for secret, want := range map[string]int{testSecret: 401, "": 404} {
		simulate(t, hourly, func(r *rig) { r.WebhookSecret = secret }, func(r *rig) {
			if got := r.ask("0.0.0.0", delivery("acme/db", "heads/main", "")).Code; got != want {
				t.Errorf("with the secret %q: %d, want %d", secret, got, want)
			}
			r.expect(time.Minute, "0s all")
		})
	}
}

func TestMetrics(t *testing.T) {
	simulate(t, hourly, func(r *rig) {
		r.repos[0].Updates = []updater.Update{{Action: updater.Created}, {Action: updater.Created}, {Action: updater.Closed}}
		r.repos[1].Pins[0].Environments = []string{"acme/secret-project"}
		r.repos[2].Pins[0].Behind = 0
		r.repos[2].Errors = []updater.Error{{Message: "broken"}}
	}, func(r *rig) {
		r.expectMetrics(
			`runs_total{outcome="partial",trigger="start"} 1`, `run_duration_seconds_count{trigger="start"} 1`,
			`last_success_timestamp_seconds 9.466848e+08`, `next_run_timestamp_seconds 9.466884e+08`,
			`pull_requests_total{action="created"} 2`, `pull_requests_total{action="closed"} 1`,
			`outdated_pins{environment="prod"} 2`, `outdated_pins{environment="dev"} 0`, `outdated_pins{environment="other"} 1`,
			`repositories{state="failing"} 1`, `repositories{state="ok"} 3`, `quota_remaining{resource="core"} 4321`)
	})
}
