package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/tfbump/tfbump/scm/scmtest"
)

// renovateOn sets Renovate up to do the same work as tfbump, as fast as it can.
func (b *bench) renovateOn(s *upstreams, site *scmtest.Site) *contender {
	w := b.newWorkplace(s, site, b.program(b.renovate),
		"RENOVATE_CONFIG_FILE=config.json", "RENOVATE_TOKEN="+site.Token, "RENOVATE_X_IGNORE_RE2=true", "LOG_LEVEL=warn",
		"RENOVATE_GITHUB_COM_TOKEN=stand-in", // Without one it reads no changelogs.
	)
	var ended time.Time
	run := func(extra object) cost {
		settings := object{
			"platform": "gitea", "endpoint": site.URL, "gitUrl": "endpoint", "baseDir": w.cache,
			"autodiscover": true, "autodiscoverNamespaces": []string{site.Owner}, "onboarding": false, "requireConfig": "optional",
			"enabledManagers": []string{"terraform"}, "major": object{"enabled": false},
			"persistRepoData": true, "repositoryCache": "enabled", "prHourlyLimit": 0, "prConcurrentLimit": 0,
		}
		maps.Copy(settings, extra)
		text, err := json.Marshal(settings)
		b.check(err)
		b.writeFiles(w.dir, scmtest.Files{"config.json": string(text)})
		c, _ := w.run()
		ended = time.Now()
		return c
	}
	return &contender{
		workplace: w, name: "Renovate",
		dryRun: func() (cost, proposals) {
			report := filepath.Join(w.dir, "report.json")
			return run(object{"dryRun": "lookup", "reportType": "file", "reportPath": report}), b.readReport(report)
		},
		update: func(fresh bool) cost {
			if !fresh {
				return run(nil)
			}
			// It trusts a list of versions for half an hour. A life of no minutes would
			// have it ask again for every repository, so let one minute pass instead.
			select {
			case <-time.After(time.Until(ended.Add(time.Minute))):
			case <-b.ctx.Done():
			}
			return run(object{"cacheTtlOverride": object{"datasource-terraform-provider": 1}})
		},
	}
}

func (b *bench) readReport(path string) proposals {
	type dependency struct {
		DepName, PackageName, Datasource string
		Updates                          []struct{ NewVersion string }
	}
	var report struct {
		Repositories map[string]struct {
			PackageFiles map[string][]struct{ Deps []dependency }
		}
	}
	text, err := os.ReadFile(path)
	b.check(err)
	b.check(json.Unmarshal(text, &report))
	found := proposals{}
	for name, repository := range report.Repositories {
		for _, file := range repository.PackageFiles["terraform"] {
			for _, dep := range file.Deps {
				if dep.Datasource == "terraform-provider" {
					dep.DepName = dep.PackageName
				}
				for _, update := range dep.Updates {
					found.add(name, dep.DepName, update.NewVersion)
				}
			}
		}
	}
	return found
}
