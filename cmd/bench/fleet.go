package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/lock"
)

// contender is an updater with a copy of the fleet to itself.
type contender struct {
	*workplace
	name string
	// dryRun also returns what it would propose.
	dryRun func() (cost, proposals)
	// update is a real run. If fresh, it must see a release that has just come out.
	update func(fresh bool) cost
}

// proposals is a set of "REPOSITORY DEPENDENCY VERSION".
type proposals map[string]bool

func (p proposals) add(repository, dependency, version string) {
	_, name, _ := strings.Cut(repository, "/")
	p[name+" "+dependency+" "+strings.TrimPrefix(version, "v")] = true
}

func (b *bench) tfbumpOn(s *upstreams, site *scmtest.Site) *contender {
	w := b.newWorkplace(s, site, b.tfbump)
	return &contender{
		workplace: w, name: "tfbump",
		update: func(bool) cost { c, _ := w.run("run"); return c },
		dryRun: func() (cost, proposals) {
			c, _ := w.run("run", "--dry-run")
			// JSON has the descriptions too, which Renovate's dry run does not write.
			found := proposals{}
			for _, result := range w.results("run", "--dry-run").Repositories {
				for _, update := range result.Updates {
					found.add(result.Repository, update.Name, update.To)
				}
			}
			return c, found
		},
	}
}

func (w *workplace) results(args ...string) (fleet updater.Fleet) {
	_, out := w.run(append(args, "--format", "json")...)
	w.check(json.Unmarshal(out, &fleet))
	return fleet
}

func repositoryName(number int) string { return fmt.Sprintf("service-%04d", number) }

// fleet runs each contender through a fleet's life, and checks their work.
func (b *bench) fleet(s *upstreams, size int) {
	gitea, err := scmtest.StartGitea(b.ctx)
	b.check(err)
	b.Cleanup(gitea.Stop)
	contenders := []*contender{b.tfbumpOn(s, gitea.NewSite(b, "first"))}
	if b.renovate != "" {
		contenders = append(contenders, b.renovateOn(s, gitea.NewSite(b, "second")))
	}
	bases := map[string]scmtest.Files{}
	for i := range size {
		name := repositoryName(i)
		bases[name] = s.repository(b.seed, i, shape{roots: 3, outdated: 6, filler: 10})
		for _, c := range contenders {
			c.site.CreateRepo(name, scmtest.Plain, bases[name])
		}
	}

	var ratios [][]string
	b.heading("Run", "Tool")
	scenario := func(name string, run func(*contender) (cost, proposals)) {
		var costs []cost
		for _, c := range contenders {
			b.settle(gitea)
			took, found := run(c)
			b.row(took, name, c.name)
			if want := s.due(bases); !maps.Equal(found, want) {
				b.Fatalf("%s proposed\n%q\nand not\n%q", c.name, slices.Sorted(maps.Keys(found)), slices.Sorted(maps.Keys(want)))
			}
			costs = append(costs, took)
		}
		if ours, theirs := costs[0], costs[len(costs)-1]; len(costs) > 1 {
			ratios = append(ratios, []string{name, ratio(theirs.wall, ours.wall), ratio(theirs.cpu, ours.cpu),
				ratio(theirs.memory, ours.memory), ratio(theirs.requests(), ours.requests()), ratio(theirs.bytes, ours.bytes)})
		}
	}
	update := func(fresh bool) func(*contender) (cost, proposals) {
		return func(c *contender) (cost, proposals) { return c.update(fresh), c.opened(bases) }
	}
	scenario("Dry run, cold cache", func(c *contender) (cost, proposals) {
		defer c.emptyCache()
		return c.dryRun()
	})
	scenario(fmt.Sprintf("First run, %d pull requests", len(s.due(bases))), update(false))
	scenario("Nothing changed", update(false))
	s.publish(s.providers[0])
	s.hashes(s.providers[0], s.providers[0].latest())
	scenario("One provider release", update(true))

	if len(ratios) > 0 {
		fmt.Fprint(b.out, "\n| Renovate ÷ tfbump | Wall | CPU | Peak memory | Requests | Received |\n| --- | --- | --- | --- | --- | --- |\n")
		for _, row := range ratios {
			b.cells(row...)
		}
	}
}

// settle keeps the work that Gitea has queued for one run out of the next one's time.
func (b *bench) settle(gitea *scmtest.Gitea) {
	b.check(gitea.Flush(b.ctx))
	time.Sleep(time.Second)
}

// due is what an updater should propose for repositories whose every pin lags.
func (s *upstreams) due(bases map[string]scmtest.Files) proposals {
	due := proposals{}
	for name, files := range bases {
		for _, u := range slices.Concat(s.modules, s.providers) {
			if u.pinnedIn(files) != "" {
				due.add("/"+name, u.name(), u.latest())
			}
		}
	}
	return due
}

const firstRoot = "stack-0/prod/"

// pinnedIn returns the version in the first production root, if that has one.
func (u *upstream) pinnedIn(files scmtest.Files) string {
	text := strings.Join(strings.Fields(files[firstRoot+"main.tf"]+files[firstRoot+"versions.tf"]), " ")
	before := u.name() + `" version = "`
	if u.git {
		before = u.name() + ".git?ref=v"
	}
	_, rest, _ := strings.Cut(text, before)
	version, _, _ := strings.Cut(rest, `"`)
	return version
}

// opened reads the open pull requests from the forge. Each must quote the
// changelog and, for a provider, put every hash in production's lock. Renovate
// leaves out staging's, whose range admits the release.
func (c *contender) opened(bases map[string]scmtest.Files) proposals {
	found, s := proposals{}, c.upstreams
	for name, base := range bases {
		repo := c.site.Owner + "/" + name
		for _, pull := range c.site.Pulls(repo) {
			if pull.State != scmtest.Open {
				continue
			}
			files := c.site.Files(repo, pull.Branch)
			for _, u := range slices.Concat(s.modules, s.providers) {
				version := u.pinnedIn(files)
				if version == u.pinnedIn(base) {
					continue
				}
				found.add(repo, u.name(), version)
				if !strings.Contains(pull.Body, u.headline(version)) {
					c.Fatalf("%s left the changelog out of %s:\n%s", c.name, pull.URL, pull.Body)
				}
				text := files[firstRoot+lock.Name]
				if u.provider && slices.ContainsFunc(s.hashes(u, version), func(hash string) bool { return !strings.Contains(text, hash) }) {
					c.Fatalf("%s left hashes out of the lock in %s:\n%s", c.name, pull.URL, text)
				}
			}
		}
	}
	return found
}
