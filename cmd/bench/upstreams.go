package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
)

// The sizes are those of popular modules, except that a provider's build is small.
const (
	moduleCount   = 12
	gitModules    = 2 // of them are pinned by tag
	moduleInputs  = 120
	providerSize  = 2 << 20
	changelogSpan = 200 // releases in one file
	major         = 5
)

func platforms() []string {
	return strings.Fields(`darwin_amd64 darwin_arm64 freebsd_386 freebsd_amd64 freebsd_arm
		linux_386 linux_amd64 linux_arm linux_arm64 windows_386 windows_amd64`)
}

// upstream is a module or provider. Its releases are major.0.0, major.1.0 and so on.
type upstream struct {
	address    string
	repository string // OWNER/REPO on github.com
	provider   bool
	git        bool
	releases   []release // oldest first
}

type release struct {
	version string
	date    time.Time
	notes   string
}

// name is what tfbump calls it.
func (u *upstream) name() string {
	if u.git {
		return "github.com/" + u.repository
	}
	return u.address
}

func (u *upstream) label() string  { return strings.Split(u.address, "/")[1] }
func (u *upstream) latest() string { return u.releases[len(u.releases)-1].version }

// headline is the entry that shows a release's changelog to have been read.
func (u *upstream) headline(version string) string {
	return fmt.Sprintf("Improve %s in release %s", u.label(), strings.ReplaceAll(version, ".", " "))
}

func (u *upstream) changelog() string {
	var text strings.Builder
	text.WriteString("# Changelog\n\n")
	for _, r := range slices.Backward(u.releases[max(0, len(u.releases)-changelogSpan):]) {
		fmt.Fprintf(&text, "## %s (%s)\n\n%s\n", r.version, r.date.Format(time.DateOnly), r.notes)
	}
	return text.String()
}

// upstreams is the stand-in for the public hosts, with what the fleet uses.
type upstreams struct {
	*registrytest.Server
	random             *rand.Rand
	modules, providers []*upstream
	core               *upstream
	buildSize          int

	mu sync.Mutex // guards the releases against the API's handlers
}

// newUpstreams gives each module so many releases, and each provider five times as many.
func (b *bench) newUpstreams(releases, buildSize int) *upstreams {
	s := &upstreams{Server: registrytest.Start(b), random: rand.New(rand.NewPCG(b.seed, 0)), buildSize: buildSize}
	for i, name := range strings.Fields("vpc eks rds alb iam kms sqs sns lambda bucket cache dns")[:moduleCount] {
		u := &upstream{address: "acme/" + name + "/aws", repository: "acme/terraform-aws-" + name, git: i < gitModules}
		s.modules = append(s.modules, u)
		for range releases {
			s.publish(u)
		}
	}
	for _, name := range []string{"aws", "random"} {
		u := &upstream{address: "hashicorp/" + name, repository: "hashicorp/terraform-provider-" + name, provider: true}
		s.providers = append(s.providers, u)
		for range 5 * releases {
			s.publish(u)
		}
		s.hashes(u, u.latest()) // The builds are made now, and not while a run is timed.
	}
	s.core = &upstream{repository: "hashicorp/terraform"}
	for minor := range 16 {
		r := release{version: fmt.Sprintf("1.%d.0", minor), date: dateOf(minor)}
		s.core.releases = append(s.core.releases, r)
		s.AddCore(registrytest.Core{Version: r.version, Date: r.date})
	}
	s.serveGitHub()
	s.SetLatency(b.latency)
	return s
}

func dateOf(release int) time.Time {
	return time.Date(2018, 1, 1, 0, 0, 0, 0, time.UTC).AddDate(0, 0, release)
}

// hosts are allowed by name, so that tfbump's address guard asks no resolver about them.
const hosts = "[registry.terraform.io, releases.hashicorp.com, api.releases.hashicorp.com, github.com, api.github.com]"

// publish makes an upstream's next release.
func (s *upstreams) publish(u *upstream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(u.releases)
	r := release{version: fmt.Sprintf("%d.%d.0", major, n), date: dateOf(n)}
	r.notes = fmt.Sprintf("### Features\n\n* %s\n\n### Bug Fixes\n\n", u.headline(r.version))
	for range 1 + s.random.IntN(4) {
		r.notes += fmt.Sprintf("* Keep `setting_%d` when it is left out ([#%d](https://github.com/%s/issues/%[2]d))\n",
			s.random.IntN(moduleInputs), s.random.IntN(9000), u.repository)
	}
	u.releases = append(u.releases, r)

	address, repository := source.TerraformRegistry+"/"+u.address, "github.com/"+u.repository
	if u.provider {
		s.AddProvider(registrytest.Provider{
			Address: address, Version: r.version, Date: r.date, Repository: repository,
			Platforms: platforms(), Size: s.buildSize, Changelog: u.changelog(),
		})
		return
	}
	s.AddModule(registrytest.Module{
		Address: address, Version: r.version, Date: r.date, Repository: repository,
		Delivery: registrytest.GitCommit, Files: moduleFiles(u),
	})
}

func (s *upstreams) hashes(u *upstream, version string) []string { return s.Hashes(u.address, version) }

// moduleFiles is a module's latest release, which gains an optional input now and then.
func moduleFiles(u *upstream) registrytest.Files {
	var inputs, resources, outputs, readme strings.Builder
	for i := range moduleInputs + len(u.releases)/5 {
		fmt.Fprintf(&inputs, "variable \"setting_%d\" {\n  description = \"What the %s uses for setting %[1]d\"\n  type        = string\n  default     = null\n}\n\n", i, u.label())
		fmt.Fprintf(&readme, "| `setting_%d` | What the %s uses for setting %[1]d | `string` | `null` | no |\n", i, u.label())
		if i%4 == 0 {
			fmt.Fprintf(&resources, "resource \"aws_%s_part\" \"part_%d\" {\n  count = var.setting_%[2]d == null ? 0 : 1\n\n  name = \"${var.setting_%[2]d}-%[2]d\"\n  tags = merge({ Part = %[2]d }, { Name = var.setting_0 })\n}\n\n", u.label(), i)
			fmt.Fprintf(&outputs, "output \"part_%d\" {\n  value = try(aws_%s_part.part_%[1]d[0].id, null)\n}\n\n", i, u.label())
		}
	}
	return registrytest.Files{
		"variables.tf": inputs.String(), "main.tf": resources.String(), "outputs.tf": outputs.String(),
		"README.md": readme.String(), "CHANGELOG.md": u.changelog(),
		"versions.tf": fmt.Sprintf("terraform {\n  required_version = \">= 1.0\"\n\n  required_providers {\n    aws = {\n      source  = \"hashicorp/aws\"\n      version = \">= %d.0\"\n    }\n  }\n}\n", major),
	}
}
