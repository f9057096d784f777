package daemon

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// metrics are served without a token, so no label may name a repository or a
// dependency, nor hold any text that a scanned repository chose.
type metrics struct {
	registry                          *prometheus.Registry
	runs, pulls, webhooks             *prometheus.CounterVec
	duration                          *prometheus.HistogramVec
	outdated, quota, repositories     *prometheus.GaugeVec
	lastSuccess, nextRun, configValid prometheus.Gauge
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("tfbump_", registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return add.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		registry: registry,
		runs:     counter("runs_total", "Runs, by what started them and how they ended.", "trigger", "outcome"),
		pulls:    counter("pull_requests_total", "Pull requests, by what a run did with them.", "action"),
		webhooks: counter("webhooks_total", "Webhook deliveries, by what became of them.", "result"),
		duration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "run_duration_seconds", Help: "How long runs took.", Buckets: prometheus.ExponentialBuckets(0.25, 3, 10),
		}, []string{"trigger"}),
		outdated:     gauge("outdated_pins", "Pins that are behind the latest release.", "environment"),
		quota:        gauge("quota_remaining", "What the forge last said was left of its rate limit.", "resource"),
		repositories: gauge("repositories", "Repositories, by whether their last run had errors.", "state"),
		lastSuccess:  gauge("last_success_timestamp_seconds", "When a run last got through all repositories.").WithLabelValues(),
		nextRun:      gauge("next_run_timestamp_seconds", "When the next run over all repositories is due.").WithLabelValues(),
		configValid:  gauge("config_valid", "0 while the config file is refused and the last good one is in use.").WithLabelValues(),
	}
	m.configValid.Set(1)
	return m
}

func (m *metrics) setQuota(resource string, remaining int) {
	m.quota.WithLabelValues(resource).Set(float64(remaining))
}

func (m *metrics) record(job job, outcome outcome, took time.Duration, fleet *updater.Fleet) {
	m.runs.WithLabelValues(job.trigger, string(outcome)).Inc()
	m.duration.WithLabelValues(job.trigger).Observe(took.Seconds())
	// One broken file in a large fleet must not make the daemon look dead.
	if job.all && outcome.complete() {
		m.lastSuccess.SetToCurrentTime()
	}
	if fleet.DryRun {
		return
	}
	for _, result := range fleet.Repositories {
		for _, u := range result.Updates {
			m.pulls.WithLabelValues(string(u.Action)).Inc()
		}
	}
}

// survey sets the gauges that describe the whole fleet.
func (m *metrics) survey(policy *config.Policy, results []*updater.Result) {
	outdated := map[string]int{"none": 0, "other": 0}
	for _, env := range policy.Environments {
		outdated[env.Name] = 0
	}
	failing := map[string]bool{}
	for _, result := range results {
		failing[result.Repository] = failing[result.Repository] || len(result.Errors) > 0
		for _, pin := range result.Pins {
			if pin.Behind == 0 {
				continue
			}
			if len(pin.Environments) == 0 || slices.Contains(pin.Environments, "") {
				outdated["none"]++
			}
			for _, name := range pin.Environments {
				if _, ours := outdated[name]; ours {
					outdated[name]++
				} else if name != "" {
					outdated["other"]++
				}
			}
		}
	}
	for name, n := range outdated {
		m.outdated.WithLabelValues(name).Set(float64(n))
	}
	states := map[bool]float64{}
	for _, fails := range failing {
		states[fails]++
	}
	m.repositories.WithLabelValues("ok").Set(states[false])
	m.repositories.WithLabelValues("failing").Set(states[true])
}
