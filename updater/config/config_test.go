package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/check/rules"
	"github.com/tfbump/tfbump/updater/constraint"
)

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

const everyKey = `---
# A comment.
platform:
  type: GitHub
  url: https://git.example.com/
  app_id: 12
repositories: ["acme/*", "!acme/legacy-*"]
base_branches: release/1.x
schedule: 0 6 * * 1-5   # weekdays
timezone: UTC
allowed_hosts: [Git.Example.com:8443]
cache_size: 1.5 GiB
concurrency: 3
repository_timeout: 5m
commit:
  author: bot[bot] <1+bot[bot]@example.com>
  sign_off: yes
  signing_key: /keys/id
environments:
  - {name: prod, after: test, soak: 3 days}
  - name: test
    strategy: ~>x.y.z
    paths:
    - "**/test/**"
include: ./Dockerfile
exclude: [examples/]
tool: tofu
lock_platforms: [linux_amd64]
max_open_prs: 0
ignored_authors: ["docs[bot]"]
dashboard: true
disabled_checks: [no-lock]
title: >
  chore(deps){breaking}: {name}
  to {to}
strategy: exact
majors: never
min_age: 1w
prereleases: true
split: root
labels: &labels [deps]
reviewers: ["@ann"]
teams: [platform]
assignees: [bo]
rules:
  - &rule
    match: {kinds: [provider]}
    allowed: < 6.10
    group: providers
    labels: *labels
  - <<: *rule
    match: {names: hashicorp/aws}
    automerge: true
    ignore: false
    source_url: https://example.com/aws
`

func TestEveryKey(t *testing.T) {
	got := parse(t, everyKey)
	want := &Config{
		Platform:     Platform{Type: "github", URL: "https://git.example.com", AppID: 12},
		Repositories: []string{"acme/*", "!acme/legacy-*"}, BaseBranches: []string{"release/1.x"},
		Schedule: "0 6 * * 1-5", Timezone: "UTC", AllowedHosts: []string{"git.example.com:8443"},
		CacheSize: 3 << 29, Concurrency: 3, RepositoryTimeout: 5 * time.Minute,
		Commit: Commit{AuthorName: "bot[bot]", AuthorEmail: "1+bot[bot]@example.com", SignOff: true, SigningKey: "/keys/id"},
		Policy: &Policy{
			Environments: []Environment{
				{Name: "prod", Strategy: constraint.Exact, After: "test", Soak: 72 * time.Hour},
				{Name: "test", Strategy: constraint.Patch},
			},
			Include: []string{"Dockerfile"}, Exclude: []string{"examples/**"}, Tool: source.OpenTofu,
			LockPlatforms: []string{"linux_amd64"}, IgnoredAuthors: []string{"docs[bot]"}, Dashboard: true, DisabledChecks: []rules.ID{rules.NoLock},
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Policy{}, Environment{})); diff != "" {
		t.Error(diff)
	}

	s := got.Policy.Settings(Subject{Path: "main.tf", Dep: source.Dep{Kind: source.KindProvider, Name: "hashicorp/aws"}})
	if !s.Allowed.Allows(version.Must("6.9.0")) || s.Allowed.Allows(version.Must("6.10.0")) {
		t.Error("allowed is not < 6.10")
	}
	s.Allowed = nil
	if want := (Settings{
		Strategy: constraint.Exact, Majors: MajorsNever, MinAge: 7 * 24 * time.Hour, Prereleases: true, Split: SplitRoot,
		Group: "providers", Automerge: true, SourceURL: "https://example.com/aws",
		Labels: []string{"deps"}, Reviewers: []string{"ann"}, Teams: []string{"platform"}, Assignees: []string{"bo"},
	}); !reflect.DeepEqual(s, want) {
		t.Errorf("got %+v\nwant %+v", s, want)
	}
	if title := got.Policy.Title(Title{Name: "{to}", To: "2.0.0", Breaking: true}); title != "chore(deps)!: {to} to 2.0.0" {
		t.Errorf("title %q", title)
	}
}

func TestSavedAnotherWay(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	want := parse(t, everyKey)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"BOM":              "\ufeff" + everyKey,
		"UTF-16":           utf16,
		"trailing spaces":  strings.ReplaceAll(everyKey, "\n", "  \n"),
		"no final newline": strings.TrimSpace(everyKey),
		"no-break spaces":  strings.ReplaceAll(everyKey, " ", "\u00a0"),
		"end marker":       everyKey + "...\n",
	} {
		got := parse(t, text)
		if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.IgnoreTypes([]change{})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEmptyFileIsTheDefault(t *testing.T) {
	for _, text := range []string{"", "\n", "# only a comment\n", "---\n", "{}", "rules:\nenvironments:\n"} {
		if got := parse(t, text); !reflect.DeepEqual(got, Default()) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestFaultsGiveLineAndRemedy(t *testing.T) {
	for _, tc := range [][2]string{
		{"majors: step\nstratgy: exact", `2: unknown key "stratgy"; did you mean "strategy"?`},
		{"maxOpenPrs: 3", `1: unknown key "maxOpenPrs"; did you mean "max_open_prs"?`},
		{"rules:\n- match:\n    kind: [core]\n  ignore: true", `3: unknown key "kind"; did you mean "kinds"?`},
		{"rules:\n- names: [a/b]\n  ignore: true", `2: unknown key "names"; it belongs under a rule's match`},
		{"automerge: true", `1: unknown key "automerge"; it belongs in a rule`},
		{"platform:\n  token: s3cret", `2: unknown key "token"; secrets come only from the environment`},
		{"platform:\n  url: https://me:s3cret@example.com", `2: url: the address must have no login`},
		{"platform:\n  url: example.com", `2: url: this is not a web address`},
		{"platform: github", `1: platform: expected "key: value" here`},
		{"platform: {type: gitlab, app_id: 1}", `1: app_id: only github has Apps`},
		{"repositories: [https://me:s3cret@example.com/a/b]", `is not a repository's name`},
		{"\nstrategy: ~> 6.0", `2: strategy: "~> 6.0" is not a strategy; use exact`},
		{"min_age: 14", `1: min_age: "14" is not a duration; write a number and a unit`},
		{"min_age: 2m", `may mean months or minutes; write 60d or 2min`},
		{"min_age: -1h", `is not a duration`},
		{"repository_timeout: 0", `longer than 0`},
		{"cache_size: 100", `is not a size`},
		{"concurrency: 0", `from 1 to 256`},
		{"dashboard: maybe", `is not true or false`},
		{"schedule: daily", `1: schedule: "daily" is not a schedule`},
		{"schedule: 0 0 30 2 *", `never comes`},
		{"schedule: TZ=UTC", `timezone key`},
		{"timezone: Berlin", `1: timezone: "Berlin" is not a time zone`},
		{"lock_platforms: [linux/amd64]", `write OS_ARCH`},
		{"allowed_hosts: [https://a.example]", `is not a host`},
		{"base_branches: [release/*]", `list each branch in full`},
		{"commit: {author: bot}", `write "Name <address@example.com>"`},
		{"exclude: ['a[']", `is not a glob`},
		{`exclude: ['envs\old']`, `write "envs/old"`},
		{"exclude: ['^envs/.*']", `regular expression`},
		{"exclude: ['!keep']", `cannot start with !`},
		{"exclude: ['" + strings.Repeat("{a,b}", 30) + "']", `more than 64 combinations`},
		{"labels: a, b", `as a list, in brackets`},
		{"repositories:\n  - a/b\n    - a/c", `same indentation`},
		{"repositories:\n  -a/b", `start each item`},
		{"labels: [“deps”]", `curly quotes`},
		{"labels: [\"a\\nb\"]", `one line`},
		{"title: '{{depName}}'", `{{depName}} is not a placeholder; use {breaking}`},
		{"title: chore: update {name}", `1: this is not valid YAML`},
		{"title: {name} to {to}", `put the value in quotes: "{name} to {to}"`},
		{"rules:\n- allowed: 6.x", `2: allowed: "6.x" is not a version constraint`},
		{"rules:\n- allowed: > 5\n  ignore: false", `2: YAML gives a leading > a meaning of its own; put the value in quotes: "> 5"`},
		{"rules:\n- allowed: >= 5, < 7 # why", `2: YAML gives a leading > a meaning of its own; put the value in quotes: ">= 5, < 7"`},
		{"rules:\n- allowed: >5\n  ignore: false", `2: YAML gives a leading >`},
		{"rules:\n- {allowed: > 5}", `put the value in quotes: "> 5"`},
		{"rules:\n- allowed: != 5.1.0", `put the value in quotes: "!= 5.1.0"`},
		{"repositories:\n  - a/*\n  - !a/old-*\n", `3: YAML gives a leading ! a meaning of its own; put the value in quotes: "!a/old-*"`},
		{"repositories: [a/*, !a/old]", `put the value in quotes: "!a/old"`},
		{"exclude: [**/old/**]", `put the value in quotes: "**/old/**"`},
		{"schedule: */15 * * * *", `put the value in quotes: "*/15 * * * *"`},
		{"schedule: @every 15m", `put the value in quotes: "@every 15m"`},
		{"platform:\n\ttype: local", `2: the line is indented with a tab`},
		{"```yaml\nmajors: step\n```", `1: this is a Markdown fence`},
		{"majors: step\nmajors: never", `2: mapping key "majors" already defined`},
		{"majors: step\n---\nmajors: never", `3: a second YAML document`},
		{"rules:\n- match: {environments: [production]}\n  ignore: true", `2: environments: "production" is not an environment; use prod, staging or dev`},
		{"rules:\n- match:\n    names: []\n  ignore: true", `3: names: the list is empty`},
		{"rules:\n- match:\n    names:\n  automerge: true", `3: names: it is empty`},
		{"rules:\n- match: {names: [a/b]}\n- ignore: true", `2: rules: this rule sets nothing`},
		{"environments:\n  prod: {strategy: exact}", `write them as a list`},
		{"environments:\n- paths: [a]", `2: environments: this environment needs a name`},
		{"environments:\n- name: qa", `"qa" matches nothing`},
		{"environments:\n- name: dev\n- name: dev", `3: environments: "dev" is listed twice`},
		{"environments:\n- name: dev\n  soak: 1d", `3: soak: it needs after`},
		{"environments:\n- name: prod\n  after: stage", `3: after: "stage" is not an environment`},
		{"environments:\n- {name: prod, after: dev}\n- {name: dev, after: prod}", `2: after: prod after dev after prod is a circle`},
		{"rules:\n- match: {name: a/b}\n  ignore: true", `2: unknown key "name"; did you mean "names"?`},
		{`platform: {type: local, url: "C:\git"}`, `1: a backslash has a meaning of its own`},
		{`platform: {type: local, url: "C:\Users\me"}`, `1: a backslash has a meaning of its own`},
		{"exclude: [../old]", `1: exclude: "../old" can match nothing`},
		{"environments:\n- {name: prod, paths: ['C:/infra/prod']}", `2: paths: "C:/infra/prod" can match nothing`},
		{"repositories:\n- a/*\n- acme\nplatform: {type: gitlab}", `3: repositories: "acme" is not a repository's name; write OWNER/REPO, or acme/* for all`},
		{"majors: x\nsplit: y", "1: majors: \"x\" is not known; use step, latest or never\nc.yaml:2: split"},
	} {
		_, err := Parse("c.yaml", []byte(tc[0]))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), tc[1]) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q\n got %v\nwant %s", tc[0], err, tc[1])
		}
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	stairs := ""
	for i := range 500 {
		stairs += strings.Repeat(" ", i) + "a:\n"
	}
	for name, tc := range map[string][2]string{
		"size":     {strings.Repeat("#", MaxSize+1), "larger than 256 KiB"},
		"brackets": {"a: " + strings.Repeat("[", 100_000), "nested more than 32"},
		"dashes":   {strings.Repeat("- ", 100_000), "nested more than 32"},
		"indents":  {stairs, "nested more than 32"},
		"values":   {"labels: [" + strings.Repeat("a,", 100_000) + "]", "more than 10000 values"},
		"aliases":  {bomb, "more than 10000 values"},
		"self":     {"labels: &a [*a]", "quotes"},
		"title":    {"title: x" + strings.Repeat("{title}", 100), "longer than 240"},
	} {
		if _, err := Default().Policy.With("c.yaml", []byte(tc[0])); err == nil || !strings.Contains(err.Error(), tc[1]) {
			t.Errorf("%s: %.200v", name, err)
		}
	}
	p := parse(t, "title: x"+strings.Repeat("{name}", 30)).Policy
	if title := p.Title(Title{Name: strings.Repeat("é\n", 100)}); len([]rune(title)) != maxTitle || strings.Contains(title, "\n") {
		t.Errorf("title %q", title)
	}
}

func TestDefaultEnvironments(t *testing.T) {
	for want, dirs := range map[string]string{
		"prod":    "prod envs/PROD a/production/b prd prod-eu eu_prod eu.prod.1 prod/dev dev/prod nonprod/prod sandbox/eu-prod/qa",
		"staging": "staging Stage stg preprod pre-prod nonprod non-prod nonproduction uat qa dev/qa",
		"dev":     "dev development sandbox non-prod/dev qa/dev/x",
		"":        ". product reproduce dev-eu non_prod pre-production eu-non-prod devops modules/vpc",
	} {
		for dir := range strings.FieldsSeq(dirs) {
			s := Default().Policy.Settings(Subject{Path: dir + "/prod.tf"})
			strategy := map[string]constraint.Strategy{"prod": "exact", "staging": "~> x.y", "dev": "~> x.0", "": "preserve"}[want]
			if got := environmentOf(s); got != want || s.Strategy != strategy {
				t.Errorf("%s is %q with %s, want %q", dir, got, s.Strategy, want)
			}
		}
	}
}

func environmentOf(s Settings) string {
	if s.Environment == nil {
		return ""
	}
	return s.Environment.Name
}

func TestConfiguredEnvironments(t *testing.T) {
	p := parse(t, `environments:
- {name: live, paths: [envs/live, "!envs/live/toy"], modules: ["production_*"], repositories: ["*/*-prod"]}
- {name: dev}`).Policy
	for subject, want := range map[Subject]string{
		{Path: "envs/live/a/main.tf"}:                     "live",
		{Path: "envs/live/dev/main.tf"}:                   "live",
		{Path: "envs/live/toy/main.tf"}:                   "",
		{Path: "envs/lively/main.tf"}:                     "",
		{Path: "dev/main.tf", Label: "production_db"}:     "live",
		{Path: "main.tf", Repository: "Acme/Net-Prod"}:    "live",
		{Path: "main.tf", Repository: "acme/eu-prod/net"}: "live",
		{Path: "sandbox/main.tf"}:                         "dev",
		{Path: "prod/dev/main.tf"}:                        "",
	} {
		if got := environmentOf(p.Settings(subject)); got != want {
			t.Errorf("%+v is in %q, want %q", subject, got, want)
		}
	}
}

func TestRuleConditions(t *testing.T) {
	subject := Subject{Repository: "acme/infra", Path: "envs/prod/main.tf", File: "modules/db/main.tf"}
	const rds, git = "terraform-aws-modules/rds/aws", "github.com/Acme/mods//net/peering"
	for _, tc := range []struct {
		match, name string
		want        bool
	}{
		{"{}", rds, true},
		{"{names: [terraform-aws-modules/*]}", rds, true},
		{"{names: ['terraform-aws-modules/**']}", rds, true},
		{"{names: [registry.terraform.io/Terraform-AWS-Modules/rds/aws]}", rds, true},
		{"{names: [terraform-aws-modules/rds]}", rds, false},
		{"{names: ['*', '!*/rds/*']}", rds, false},
		{"{names: ['!hashicorp/*']}", rds, true},
		{"{names: [github.com/acme/mods]}", git, true},
		{"{names: [github.com/acme/*]}", git, true},
		{"{names: [github.com/acme/mods//net/*]}", git, true},
		{"{names: [github.com/acme/mods//db]}", git, false},
		{"{kinds: [module], environments: [prod], repositories: [acme/*]}", rds, true},
		{"{kinds: [core], environments: [prod]}", rds, false},
		{"{environments: [dev]}", rds, false},
		{"{repositories: [other/*]}", rds, false},
		{"{paths: [modules/]}", rds, true},
		{"{paths: [./envs/*]}", rds, true},
		{"{paths: [envs/dev]}", rds, false},
	} {
		subject.Dep = source.Dep{Kind: source.KindModule, Name: tc.name}
		if got := parse(t, "rules: [{ignore: true, match: "+tc.match+"}]").Policy.Settings(subject).Ignore; got != tc.want {
			t.Errorf("%s on %s: %t", tc.match, tc.name, got)
		}
	}
}

func TestRepositorysOwnFile(t *testing.T) {
	operator := parse(t, "min_age: 3d\nlabels: [a]\nrules: [{majors: never, allowed: < 7, group: all}]")
	own, err := operator.Policy.With(FileName, []byte(`
platform: {url: nonsense}
allowed_hosts: [internal]
labels: [b]
max_open_prs: 2
rules: [{match: {environments: [dev]}, majors: latest, allowed: "", strategy: exact}]`))
	if err != nil {
		t.Fatal(err)
	}
	subject := Subject{Path: "dev/main.tf"}
	if s := own.Settings(subject); s.Majors != MajorsLatest || s.Allowed != nil || s.Strategy != constraint.Exact ||
		s.Group != "all" || s.MinAge != 72*time.Hour || !slices.Equal(s.Labels, []string{"b"}) || own.MaxOpenPRs != 2 {
		t.Errorf("the repository gets %+v", s)
	}
	if s := operator.Policy.Settings(subject); s.Majors != MajorsNever || s.Labels[0] != "a" || operator.Policy.MaxOpenPRs != 10 || operator.AllowedHosts != nil {
		t.Errorf("the operator's policy changed: %+v", s)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Add([]byte("? a\n: &b\n<<: [*b, c]\n- |\n x"))
	f.Fuzz(func(t *testing.T, content []byte) {
		c, err := Parse("c.yaml", content)
		if (c == nil) == (err == nil) {
			t.Fatalf("got %v and %v", c, err)
		}
		if c != nil && c.Policy.Settings(Subject{Path: "prod/main.tf"}).Strategy == "" {
			t.Error("no strategy")
		}
	})
}
