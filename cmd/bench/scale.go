package main

import (
	"fmt"

	"github.com/tfbump/tfbump/scm/scmtest"
)

// idle times runs that have nothing to do, on fleets of these sizes.
func (b *bench) idle(sizes ...int) {
	s := b.newUpstreams(40, 0)
	b.heading("Forge", "Repositories", "Open pull requests", "Cache")
	for _, size := range sizes {
		for _, site := range []*scmtest.Site{scmtest.NewGitHub(b).Site, scmtest.NewGitLab(b).Site} {
			w, pulls := b.idleFleet(s, site, size)
			for _, cache := range []string{"cold", "warm"} {
				c, _ := w.run("run")
				b.row(c, site.Type, fmt.Sprint(size), fmt.Sprint(pulls), cache)
				if c.forge.Writes > 0 {
					b.Fatalf("an idle run made %d writes", c.forge.Writes)
				}
			}
		}
	}
}

// idleFleet fills a fake, has tfbump open two pull requests in every fourth
// repository, and turns the rate limits on.
func (b *bench) idleFleet(s *upstreams, site *scmtest.Site, size int) (w *workplace, pulls int) {
	var lagging []string
	for i := range size {
		like := shape{roots: 3}
		if i%4 == 0 {
			like.outdated = 2
			lagging = append(lagging, site.Owner+"/"+repositoryName(i))
			pulls += like.outdated
		}
		site.CreateRepo(repositoryName(i), scmtest.Plain, s.repository(b.seed, i, like))
	}
	// One run keeps within an hour's budget for writes, so it may take several.
	opener := b.newWorkplace(s, site, inProcess)
	for len(lagging) > 0 {
		batch := min(len(lagging), 50)
		opener.run(append([]string{"run"}, lagging[:batch]...)...)
		lagging = lagging[batch:]
	}
	site.Fake.EnforceLimits()
	return b.newWorkplace(s, site, b.tfbump), pulls
}

// monorepo times one repository with so many roots, and half a megabyte of other files for each.
func (b *bench) monorepo(sizes ...int) {
	s := b.newUpstreams(40, 0)
	b.heading("Roots", "Command", "Cache")
	for _, roots := range sizes {
		remote, local := b.newMonorepo(s, roots)
		for _, cache := range []string{"cold", "warm"} {
			c, _ := remote.run("run", "--dry-run")
			b.row(c, fmt.Sprint(roots), "`run --dry-run`", cache)
		}
		local.coldAndWarm(fmt.Sprint(roots), "plan")
	}
}

func (b *bench) newMonorepo(s *upstreams, roots int) (remote, local *workplace) {
	files := s.repository(b.seed, 0, shape{roots: roots, outdated: 6, filler: 5 * roots})
	site := scmtest.NewGitHub(b).Site
	site.CreateRepo("monorepo", scmtest.Plain, files)
	site.Fake.EnforceLimits()
	return b.newWorkplace(s, site, b.tfbump), b.newFolder(s, files)
}

func (b *bench) newFolder(s *upstreams, files scmtest.Files) *workplace {
	w := b.newWorkplace(s, nil, b.tfbump)
	b.writeFiles(w.dir, files)
	return w
}

// versions times a plan against modules with so many releases.
func (b *bench) versions(sizes ...int) {
	b.heading("Releases of each module", "Command", "Cache")
	for _, releases := range sizes {
		s := b.newUpstreams(releases, 0)
		b.newFolder(s, s.repository(b.seed, 0, shape{roots: 30, outdated: 6})).coldAndWarm(fmt.Sprint(releases), "plan")
	}
}

func (w *workplace) coldAndWarm(label string, args ...string) {
	w.emptyCache()
	for _, cache := range []string{"cold", "warm"} {
		c, _ := w.run(args...)
		w.row(c, label, "`"+args[0]+"`", cache)
	}
}
