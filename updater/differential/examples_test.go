package differential

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
	"github.com/tfbump/tfbump/updater/config"
)

// example is a repository and, byte for byte, the pull requests that it gets.
// A lock stands as "VERSION / CONSTRAINTS", of acme/cloud.
type example struct {
	tool     source.Tool
	settings string
	publish  func(*registrytest.Server)
	files    tree
	// Each round has one pull request, which is then merged.
	rounds []round
	held   string // part of a reason, after the last
}

type round struct {
	title, body string // a part of each
	held        string // part of a reason
	changes     tree
}

func pin(version string) string { return settings("", entry("cloud", "acme/cloud", version)) }

func call(source, version string) string {
	if version != "" {
		version = fmt.Sprintf("  version = %q\n", version)
	}
	return fmt.Sprintf("module \"m\" {\n  source  = %q\n%s}\n", source, version)
}

func cloud(releases ...string) func(*registrytest.Server) {
	return func(s *registrytest.Server) {
		for _, release := range releases {
			s.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: release})
		}
	}
}

func net(s *registrytest.Server, release, needs string) {
	s.AddModule(registrytest.Module{Address: "acme/net/aws", Version: release, Files: tree{"main.tf": pin(needs)}})
}

func examples() map[string]example {
	const main, lock = "main.tf", lockName
	child, shared := call("./child", ""), call("../../modules/net", "")
	spelled := func(version string) string { return strings.Replace(pin(version), "acme/cloud", "Acme/Cloud", 1) }
	tofu := func(version, core string) string {
		return settings(fmt.Sprintf("  required_version = %q\n", core), entry("cloud", "acme/cloud", version))
	}
	return map[string]example{
		"a raised ceiling is padded in the lock": {
			publish: cloud("4.3.0", "4.4.0"),
			files:   tree{main: pin(">= 4.2, < 4.4"), lock: "4.3.0 / >= 4.2.0, < 4.4.0"},
			rounds:  []round{{changes: tree{main: pin(">= 4.2, < 4.5"), lock: "4.4.0 / >= 4.2.0, < 4.5.0"}}},
		},
		"constraints are sorted again": {
			publish: cloud("4.0.0", "4.3.0"),
			files:   tree{main: pin("4.0.0") + child, "child/main.tf": pin("~> 4.0"), lock: "4.0.0 / 4.0.0, ~> 4.0"},
			rounds:  []round{{changes: tree{main: pin("4.3.0") + child, lock: "4.3.0 / ~> 4.0, 4.3.0"}}},
		},
		"a zip with an entry for a folder": {
			publish: func(s *registrytest.Server) {
				cloud("4.2.0")(s)
				s.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0", Files: tree{"docs/": "", "docs/a.md": "a"}})
			},
			files:  tree{main: pin("4.2.0"), lock: "4.2.0 / 4.2.0"},
			rounds: []round{{changes: tree{main: pin("4.4.0"), lock: "4.4.0 / 4.4.0"}}},
		},
		"a shared pin moves every caller's lock": {
			publish: cloud("4.2.0", "4.4.0"),
			files: tree{
				"modules/net/main.tf": pin("4.2.0"),
				"envs/prod/main.tf":   shared, "envs/prod/" + lock: "4.2.0 / 4.2.0",
				"envs/dev/main.tf": shared, "envs/dev/" + lock: "4.2.0 / 4.2.0",
			},
			rounds: []round{{changes: tree{"modules/net/main.tf": pin("4.4.0"), "envs/prod/" + lock: "4.4.0 / 4.4.0", "envs/dev/" + lock: "4.4.0 / 4.4.0"}}},
		},
		"the lock respects min_age": {
			settings: "min_age: 14d\n",
			publish: func(s *registrytest.Server) {
				for release, days := range map[string]int{"4.2.0": 90, "4.3.0": 20, "4.4.0": 2} {
					s.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: release, Date: time.Now().AddDate(0, 0, -days)})
				}
			},
			files:  tree{main: pin("~> 4.2"), lock: "4.2.0 / ~> 4.2"},
			rounds: []round{{title: "to 4.3.0", body: "`4.3.0`", changes: tree{lock: "4.3.0 / ~> 4.2"}}},
			held:   "younger than min_age",
		},
		"the lock moves alone": {
			publish: cloud("4.2.0", "4.4.0"),
			files:   tree{"dev/main.tf": pin("~> 4.0"), "dev/" + lock: "4.2.0 / ~> 4.0"},
			rounds:  []round{{changes: tree{"dev/" + lock: "4.4.0 / ~> 4.0"}}},
		},
		"spellings are kept": {
			publish: cloud("4.2.0", "4.4.0"),
			files:   tree{main: spelled("4.2.0") + child, "child/main.tf": pin("4.2.0"), lock: "4.2.0 / 4.2.0"},
			rounds:  []round{{changes: tree{main: spelled("4.4.0") + child, "child/main.tf": pin("4.4.0"), lock: "4.4.0 / 4.4.0"}}},
		},
		"an override moves": {
			publish: cloud("4.2.0", "4.3.0", "4.4.0"),
			files:   tree{"versions.tf": pin("4.2.0"), "x_override.tf": pin("4.3.0"), lock: "4.3.0 / 4.3.0"},
			rounds:  []round{{changes: tree{"x_override.tf": pin("4.4.0"), lock: "4.4.0 / 4.4.0"}}},
		},
		"OpenTofu has its own releases and hashes": {
			tool: source.OpenTofu,
			publish: func(s *registrytest.Server) {
				cloud("4.2.0", "4.3.0")(s)
				s.AddProvider(registrytest.Provider{Address: source.TerraformRegistry + "/acme/cloud", Version: "4.4.0"})
				s.AddCore(registrytest.Core{Version: "3.0.0"})
				s.AddCore(registrytest.Core{Tool: source.OpenTofu, Version: "1.8.0"})
				s.AddCore(registrytest.Core{Tool: source.OpenTofu, Version: "1.200.0"})
			},
			settings: "rules: [{match: {kinds: [core, provider]}, group: all}]\n",
			files:    tree{"versions.tofu": tofu("4.2.0", ">= 1.8, < 1.100"), lock: "4.2.0 / 4.2.0"},
			rounds:   []round{{changes: tree{"versions.tofu": tofu("4.3.0", ">= 1.8, < 1.201"), lock: "4.3.0 / 4.3.0"}}},
		},
		"a deadlock moves as one": {
			publish: func(s *registrytest.Server) {
				cloud("4.4.0", "5.0.0")(s)
				net(s, "1.2.0", ">= 4.0, < 5.0")
				net(s, "2.0.0", ">= 5.0, < 6.0")
			},
			files: tree{main: pin("4.4.0") + call("acme/net/aws", "1.2.0"), lock: "4.4.0 / >= 4.0.0, 4.4.0, < 5.0.0"},
			rounds: []round{{
				body:    "does not install alone",
				changes: tree{main: pin("5.0.0") + call("acme/net/aws", "2.0.0"), lock: "5.0.0 / >= 5.0.0, 5.0.0, < 6.0.0"},
			}},
		},
		"a module waits for its provider": {
			publish: func(s *registrytest.Server) {
				cloud("4.2.0", "4.4.0")(s)
				net(s, "1.2.0", "")
				net(s, "1.3.0", ">= 4.3")
			},
			files: tree{main: pin("4.2.0") + call("acme/net/aws", "1.2.0"), lock: "4.2.0 / 4.2.0"},
			rounds: []round{
				{held: "needs acme/cloud >= 4.3", changes: tree{main: pin("4.4.0") + call("acme/net/aws", "1.2.0"), lock: "4.4.0 / 4.4.0"}},
				{changes: tree{main: pin("4.4.0") + call("acme/net/aws", "1.3.0")}},
			},
		},
		"the called folder is gone": {
			publish: func(s *registrytest.Server) {
				s.AddModule(registrytest.Module{Address: "acme/iam/aws", Version: "5.60.0", Delivery: registrytest.GitTag, Files: tree{"modules/role/main.tf": ""}})
				s.AddModule(registrytest.Module{Address: "acme/iam/aws", Version: "6.0.0", Delivery: registrytest.GitTag, Files: tree{
					"modules/iam-role/main.tf": "", "docs/UPGRADE-6.0.md": "# Upgrade from v5.x to v6.x\n\nUse `iam-role`.\n",
				}})
			},
			files: tree{main: call("acme/iam/aws//modules/role", "5.60.0")},
			held:  "it has no modules/role; see the upgrade guide, https://github.com/acme/terraform-aws-iam/blob/",
		},
	}
}

// withLocks writes out the locks among files.
func withLocks(s *registrytest.Server, tool source.Tool, files tree) tree {
	files = maps.Clone(files)
	for name, short := range files {
		if release, constraints, _ := strings.Cut(short, " / "); path.Base(name) == lockName {
			address := registryOf(tool) + "/acme/cloud"
			files[name] = lockHeader(tool) + lockBlock(address, release, constraints, s.Hashes(address, release, config.Default().Policy.LockPlatforms...))
		}
	}
	return files
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for name, e := range examples() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := registrytest.Start(t)
			e.publish(s)
			base := withLocks(s, e.tool, e.files)
			pipe := newHosted(t, newUpdater(t, s, e.settings), base)
			for i, r := range append(e.rounds, round{held: e.held}) {
				result, pulls := pipe.run(base)
				if len(result.Errors) > 0 || len(pulls) != min(len(e.rounds)-i, 1) || !strings.Contains(fmt.Sprint(result.Held), r.held) {
					t.Fatalf("run %d: %+v", i+1, result)
				}
				for _, p := range pulls {
					maps.Copy(base, withLocks(s, e.tool, r.changes))
					if !maps.Equal(p.files, base) || !strings.Contains(p.Title, r.title) || !strings.Contains(p.Body, r.body) {
						t.Fatalf("%s\n%s\n got %v\nwant %v", p, p.Body, p.files, base)
					}
					pipe.merge(p)
				}
			}
			t.Run("init", func(t *testing.T) {
				p := findProgram(t, cmp.Or(e.tool, source.Terraform))
				for name, want := range base {
					if path.Base(name) != lockName {
						continue
					}
					if got, err := p.init(t, s, base, path.Dir(name), true); err != nil || got != want {
						t.Errorf("%v\n%s", err, got)
					}
				}
			})
		})
	}
}

func TestARealProviderRunsFromOurLock(t *testing.T) {
	t.Parallel()
	found, _ := filepath.Glob(filepath.Join(os.Getenv("TFBUMP_TEST_PLUGINS"), source.TerraformRegistry, "hashicorp/random/*", runtime.GOOS+"_"+runtime.GOARCH, "*"))
	if len(found) == 0 {
		realprog.Missing(t, "TFBUMP_TEST_PLUGINS names no folder with hashicorp/random")
	}
	release := filepath.Base(filepath.Dir(filepath.Dir(found[0])))
	s := registrytest.Start(t)
	s.AddProvider(registrytest.Provider{Address: "hashicorp/random", Version: "3.0.0"})
	s.AddProvider(registrytest.Provider{Address: "hashicorp/random", Version: release, Binary: found[0]})
	for _, p := range programs(t) {
		address := registryOf(p.tool) + "/hashicorp/random"
		_, pulls := planned{newUpdater(t, s, ""), t}.run(tree{
			"main.tf": settings("", entry("random", "hashicorp/random", "3.0.0")) + "resource \"random_pet\" \"x\" {\n  length = 2\n}\n",
			lockName:  lockHeader(p.tool) + lockBlock(address, "3.0.0", "3.0.0", s.Hashes(address, "3.0.0")),
		})
		if !slices.ContainsFunc(pulls, func(p pull) bool { return p.To == release }) {
			t.Fatalf("%s has %v", p.tool, pulls)
		}
		dir := writeTree(t, pulls[0].files)
		check(t, p.run(s.Environ(), dir, "init", "-lockfile=readonly"))
		check(t, p.run(s.Environ(), dir, "validate"))
	}
}
