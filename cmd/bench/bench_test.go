package main

import (
	"io"
	"testing"

	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
)

// These tests hold the benchmark's counts at a small size. They time nothing.

func newBench(t *testing.T) *bench {
	t.Parallel()
	return &bench{T: t, ctx: t.Context(), out: io.Discard, seed: 1, tfbump: inProcess}
}

func TestAFleetGetsWhatIsDue(t *testing.T) {
	realprog.Need(t, "gitea")
	b := newBench(t)
	b.fleet(b.newUpstreams(4, 0), 1)
}

func TestAnIdleRunAsksEachUpstreamOnceAndFetchesNothing(t *testing.T) {
	for forge, requests := range map[string]int{"github": 1, "gitlab": 3} {
		t.Run(forge, func(t *testing.T) {
			b := newBench(t)
			s := b.newUpstreams(4, 0)
			w, _ := b.idleFleet(s, scmtest.New(t, forge), 8)
			w.run("run")
			if c, _ := w.run("run"); c.forge != (scmtest.Counts{API: requests}) {
				t.Errorf("the forge had %+v, want %d reads of its API", c.forge, requests)
			}
			wantOnlyLists(t, s)
		})
	}
}

// wantOnlyLists checks that the last run asked for each list of releases, once.
func wantOnlyLists(t *testing.T, s *upstreams) {
	t.Helper()
	seen := map[string]bool{}
	for _, r := range s.Requests("") {
		if seen[r.URL] || r.Method == "GET" && r.Status != 304 {
			t.Errorf("%s %s was repeated or not conditional", r.Method, r.URL)
		}
		seen[r.URL] = true
	}
	for _, u := range s.providers {
		if s.Count(u.address+"/versions") != 1 {
			t.Errorf("nothing asked whether %s has a new release", u.address)
		}
	}
}

func TestAMonoreposOtherFilesAreNotFetched(t *testing.T) {
	b := newBench(t)
	s := b.newUpstreams(4, 0)
	remote, local := b.newMonorepo(s, 30)
	cold, _ := remote.run("run", "--dry-run")
	if fetched := cold.bytes - s.Bytes(""); fetched > 2*fillerSize || cold.forge.Git > 3 {
		t.Errorf("%d requests fetched %d bytes", cold.forge.Git, fetched)
	}
	local.run("plan")
	local.run("plan")
	wantOnlyLists(t, s)
}
