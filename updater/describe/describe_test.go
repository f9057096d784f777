package describe

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/facts"
	"github.com/tfbump/tfbump/updater/plan"
	"github.com/tfbump/tfbump/updater/scan"
)

type files = registrytest.Files

// world is some upstreams, and a cache that lasts from run to run.
type world struct {
	*registrytest.Server
	t     *testing.T
	cache string
	env   []string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{Server: registrytest.Start(t), t: t, cache: t.TempDir()}
}

// run plans a repository, and returns its first update.
func (w *world) run(repository files) (*Describer, *plan.Update) {
	w.t.Helper()
	opts := w.Options(w.cache, w.env...)
	client := registryclient.New(opts)
	w.t.Cleanup(func() { _ = client.Close() })
	tree := fstest.MapFS{}
	for name, content := range repository {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	scanned, err := scan.Tree(w.t.Context(), tree, scan.Options{})
	if err != nil {
		w.t.Fatal(err)
	}
	known := facts.New(client, opts.Cache)
	p, err := plan.Make(w.t.Context(), plan.Input{Scan: scanned, Policy: config.Default().Policy, Facts: known})
	if err != nil || len(p.Updates) == 0 {
		w.t.Fatalf("no update: %v, %+v", err, p)
	}
	return New(client, opts.Cache, known.Changelogs), &p.Updates[0]
}

func (w *world) describe(repository files, to Audience) (*Review, Description) {
	w.t.Helper()
	d, u := w.run(repository)
	review := d.Review(w.t.Context(), u)
	return review, d.Describe(w.t.Context(), u, review, to)
}

func call(address, pin, arguments string) string {
	return fmt.Sprintf("module \"m\" {\n  source  = %q\n  version = %q\n%s}\n", address, pin, arguments)
}

// holds checks that the pieces are there in order, and that those after a "!" are not there at all.
func holds(t *testing.T, body string, pieces ...string) {
	t.Helper()
	rest := body
	for _, piece := range pieces {
		var ok bool
		if absent, negated := strings.CutPrefix(piece, "!"); negated {
			ok = !strings.Contains(body, absent)
		} else {
			_, rest, ok = strings.Cut(rest, piece)
		}
		if !ok {
			t.Fatalf("%q does not hold for:\n%s", piece, body)
		}
	}
}

const rds = "terraform-aws-modules/rds/aws"

func (w *world) publishRDS() files {
	log := ""
	for _, release := range [][2]string{
		{"6.13.1", "### Bug Fixes\n* Update the workflows"},
		{"7.0.0", "### ⚠ BREAKING CHANGES\n* Take write-only passwords (#12)"},
		{"7.1.0", "### Features\n* Add a user agent"},
		{"7.2.0", "### Features\n* Support outposts ([#25](https://github.com/acme/rds/issues/25))"},
	} {
		log = "## " + release[0] + "\n" + release[1] + "\n\n" + log
		content := files{"CHANGELOG.md": log, "main.tf": "variable \"identifier\" {}\nvariable \"password\" { default = null }"}
		if release[0] >= "7" {
			content["main.tf"] = strings.ReplaceAll(content["main.tf"], "password", "password_wo")
			content["docs/UPGRADE-7.0.md"], content["docs/UPGRADE-6.0.md"] = "How.", "Old."
		}
		w.AddModule(registrytest.Module{Address: rds, Version: release[0], Files: content, Delivery: registrytest.GitTag})
	}
	const identifier = "  identifier = \"db\"\n"
	return files{
		"envs/prod/db.tf":    call(rds, "6.13.1", identifier+"\n\n\n\n  password = \"x\"\n"),
		"envs/staging/db.tf": call(rds, "~> 6.13", identifier),
		"envs/dev/db.tf":     call(rds, "~> 6.0", identifier),
	}
}

func TestAMajorThatRemovesAnArgumentInUse(t *testing.T) {
	w := newWorld(t)
	repository := w.publishRDS()
	d, u := w.run(repository)
	review := d.Review(t.Context(), u)
	if !review.Draft || !review.Breaking || review.Retry || !slices.Equal(review.Problems, []string{`envs/prod/db.tf:9 sets "password", which 7.0.0 removed`}) {
		t.Errorf("the review is %+v", review)
	}
	got := "# " + Title(u, config.Default().Policy) + "\n\n" + d.Describe(t.Context(), u, review, Audience{Forge: "github", Public: true}).Body
	got = regexp.MustCompile(`[0-9a-f]{40}`).ReplaceAllString(got, "COMMIT")
	want, _ := os.ReadFile("testdata/rds.md")
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Error(diff, "\n", got)
	}

	d, u = w.run(repository)
	w.ResetCounts()
	if again := d.Review(t.Context(), u); !slices.Equal(again.Problems, review.Problems) || w.Count("") > 0 {
		t.Errorf("a warm review found %q with the requests %v", again.Problems, w.Requests(""))
	}
}

func TestAMinorThatBreaksItsInterfaceInManyFolders(t *testing.T) {
	w := newWorld(t)
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.2.0", Files: files{"main.tf": `variable "size" { default = 1 }` + "\n" + `resource "terraform_data" "old" {}`}})
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.3.0", Deprecation: "Ask @alice", Files: files{"main.tf": `variable "size" { default = 2 }` + "\n" + `variable "zone" {}`}})
	repository := files{}
	for i := range 170 {
		repository[fmt.Sprintf("app%03d/main.tf", i)] = call("acme/net/aws", "1.2.0", "")
	}
	review, d := w.describe(repository, Audience{Limit: 4000})
	if len(review.Problems) != 170 || !d.Breaking || len(d.Body) > 4000 {
		t.Errorf("%d problems, breaking %v, %d bytes", len(review.Problems), d.Breaking, len(d.Body))
	}
	holds(t, d.Body, "`app000/main.tf:1` does not set `zone`, which 1.3.0 requires", "166 more",
		"breaks semantic versioning", "deprecated: Ask `@alice`", "| `app000/main.tf:3` and 169 more | `1.2.0` | `1.3.0` |",
		"drops `terraform_data.old`", "relies on the default of `size`, which changes from `1` to `2`", "No changelog or release notes", "!Closing")
}

// publishCloud gives a provider a changelog of about 200 kB.
func (w *world) publishCloud() files {
	log := ""
	for minor := range 60 {
		section := fmt.Sprintf("## 4.%d.0 (May 1, 2025)\n\nENHANCEMENTS:\n\n", minor)
		for i := range 50 {
			section += fmt.Sprintf("* resource/cloud_other_%d: Add an argument that nobody here uses\n", i)
		}
		if minor%20 == 7 {
			section += "* resource/cloud_disk: Add `iops`\n\nBREAKING CHANGES:\n\n* resource/cloud_disk_set: Drop `a`\n* provider: Drop the `region` setting\n"
		}
		log = section + "\n" + log
	}
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.0.0"})
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.59.0", Changelog: log})
	return files{"main.tf": "terraform {\n  required_providers {\n    cloud = { source = \"acme/cloud\", version = \"4.0.0\" }\n  }\n}\nresource \"cloud_disk\" \"a\" {}\n"}
}

func TestTheLeastImportantTextGivesWayFirst(t *testing.T) {
	w := newWorld(t)
	d, u := w.run(w.publishCloud())
	body := func(limit int) string {
		return d.Describe(t.Context(), u, nil, Audience{Forge: "github", Limit: limit}).Body
	}
	holds(t, body(60000), "Read the 3 breaking changes", "schema was not compared", "### Breaking changes", "**4.47.0:** provider: Drop", "### Changes to the resource types in use",
		"**4.47.0:** resource/cloud_disk: Add", "<details>", "#### 4.59.0", "more releases did not fit", "/blob/v4.59.0/CHANGELOG.md)", "</details>", "declines 4.59.0",
		"!#### 4.1.0", "!**4.47.0:** resource/cloud_disk_set")
	holds(t, body(900), "Read the 3 breaking changes", "**4.7.0:** provider: Drop", "!####")
	for limit := 1; limit < 9000; limit += 97 {
		text := body(limit)
		if len(text) > limit || strings.Count(text, "<details>") != strings.Count(text, "</details>") || text != body(limit) {
			t.Fatalf("within %d bytes:\n%s", limit, text)
		}
	}
}

func TestBreakingChangesToOtherTypesAreNeitherLiftedNorDenied(t *testing.T) {
	w := newWorld(t)
	repository := w.publishCloud()
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.60.0", Changelog: "## 4.60.0\nBREAKING CHANGES:\n* resource/cloud_ip: Drop\n## 4.59.0"})
	repository["main.tf"] = strings.Replace(repository["main.tf"], "4.0.0", "4.59.0", 1)
	_, d := w.describe(repository, Audience{})
	holds(t, d.Body, "name only types that are not in use", "!### Breaking", "!marks nothing")
}

func TestAMajorWithNoChangelogIsNotCalledHarmless(t *testing.T) {
	w := newWorld(t)
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.0.0", Files: files{"sub/main.tf": `variable "unused" { default = 1 }`}})
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "2.0.0", Files: files{"sub/main.tf": ""}})
	_, d := w.describe(files{"main.tf": call("acme/net/aws//sub", "1.0.0", "")}, Audience{})
	holds(t, d.Body, "**Read the plan before merging", "No changelog covers", "of <code>acme/net/aws//sub</code> from 1.0.0")
}

func TestTheTableShowsLocksAndCommits(t *testing.T) {
	v := version.Must
	cloud := source.Addr{Type: source.Provider, Path: "acme/cloud"}
	net := source.Dep{Name: "net"}
	var p page
	p.table(&plan.Update{
		Moves: []plan.Move{{Dep: net}},
		Edits: []plan.Edit{{Dep: net, To: v("1.3.0"), Change: edit.Change{Site: edit.Site{File: "a|b.tf", Line: 2}, New: strings.Repeat("c", 40)}}},
		Locks: []plan.LockChange{
			{File: "x", Addr: cloud, To: registryclient.Release{Version: v("4.4.0")}},
			{File: "y", Line: 5, Addr: cloud, From: v("4.2.0")},
			{File: "z", Line: 5, Addr: cloud, From: v("4.2.0"), To: registryclient.Release{Version: v("4.2.0")}, Constraints: "~> 4.2"},
		},
	})
	holds(t, p.fit(0), "| `net` | `a\\|b.tf:2` | none | `ccccccc` (1.3.0) |", "| `acme/cloud` | `x` | none | `4.4.0` |",
		"| `y:5` | `4.2.0` | removed |", "`4.2.0`, with constraints `~> 4.2` |")
}

func TestPrivateTextStaysOutOfAPublicRepository(t *testing.T) {
	w := newWorld(t)
	const address = "reg.test/acme/net/aws"
	w.RequireToken("reg.test", "token")
	w.env = []string{"TF_TOKEN_reg_test=token"}
	w.AddModule(registrytest.Module{Address: address, Version: "1.0.0", Files: files{"main.tf": `variable "hush_a" { default = "hush" }` + "\n" + `resource "terraform_data" "hush" {}`}})
	w.AddModule(registrytest.Module{Address: address, Version: "2.0.0", Deprecation: "hush", Files: files{
		"main.tf": `variable "hush_a" { default = 2 }` + "\n" + `variable "hush_b" {}`, "CHANGELOG.md": "## 2.0.0\n- BREAKING: hush", "UPGRADE-2.0-hush.md": "",
	}})
	repository := files{"main.tf": call(address, "1.0.0", "")}
	_, d := w.describe(repository, Audience{})
	holds(t, d.Body, "`hush_b`", "BREAKING: hush")
	_, d = w.describe(repository, Audience{Public: true})
	holds(t, d.Body, "Needs changes", "left out", "!hush")
}

func TestAPrivateSourceURLStaysOutOfAPublicRepository(t *testing.T) {
	w := newWorld(t)
	d, u := w.run(w.publishRDS())
	w.Repo("git.test/acme/secret").Commit(registrytest.Commit{Tag: "v7.2.0", Files: files{"CHANGELOG.md": "## 7.2.0\n- hush"}})
	w.RequireToken("git.test", "token")
	u.Moves[0].SourceURL = "https://me:token@git.test/acme/secret"
	holds(t, d.Describe(t.Context(), u, nil, Audience{}).Body, "hush", "!token")
	holds(t, d.Describe(t.Context(), u, nil, Audience{Public: true}).Body, "!hush")
}

func TestWhatCannotBeReadIsNotCalledSafe(t *testing.T) {
	w := newWorld(t)
	for _, v := range []string{"1.0.0", "1.0.1"} {
		w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Files: files{"main.tf": "# " + v}})
	}
	repository := files{"main.tf": call("acme/net/aws", "1.0.0", "")}
	_, u := w.run(repository)
	for status, retry := range map[int]bool{503: true, 403: false} {
		heal := w.Fail(registrytest.Fault{Match: "download", Status: status})
		client := w.Client(t)
		d := New(client, nil, changelog.NewFinder(client, nil))
		review := d.Review(t.Context(), u)
		if !review.Draft || review.Retry != retry {
			t.Errorf("after %d the review is %+v", status, review)
		}
		holds(t, d.Describe(t.Context(), u, review, Audience{}).Body, "**Not checked", "!No breaking")
		heal()
	}
	_, d := w.describe(repository, Audience{})
	holds(t, d.Body, "interface is unchanged", "No plan was run")
}

func TestTheLicenceChangeAndTheRunners(t *testing.T) {
	w := newWorld(t)
	w.AddCore(registrytest.Core{Version: "1.5.7"})
	w.AddCore(registrytest.Core{Version: "1.6.2", Changelog: "## 1.6.2\nUPGRADE NOTES:\n* Run init"})
	_, d := w.describe(files{"main.tf": `terraform { required_version = "1.5.7" }`}, Audience{Forge: "gitlab"})
	holds(t, d.Body, "**Read the upgrade note in", "Business Source License", "Runners need Terraform 1.6.2", "### Upgrade notes", "every later 1.x",
		"!marks nothing", "!or newer")
}

func TestTitles(t *testing.T) {
	move := func(name, from, to string, breaking bool) plan.Move {
		return plan.Move{
			Dep: source.Dep{Name: name}, Breaking: breaking,
			From: registryclient.Release{Version: version.Must(from)}, To: registryclient.Release{Version: version.Must(to)},
		}
	}
	a, b, same := move("a", "1.0.0", "1.1.0", false), move("b", "1.0.0", "2.0.0", true), move("a", "1.1.0", "1.1.0", false)
	for want, u := range map[string]plan.Update{
		"Update a to 1.1.0 in prod":                          {Key: plan.Key{Scope: "prod"}, Moves: []plan.Move{a}},
		"Update a to 0.5.2 (breaking)":                       {Moves: []plan.Move{move("a", "0.4.0", "0.5.2", true)}},
		"Update a to 1.1.0 and b to 2.0.0 (major)":           {Moves: []plan.Move{a, b}},
		"Update a to 1.1.0 and 2 other dependencies (major)": {Moves: []plan.Move{a, b, b}},
		"Update 2 dependencies in the cloud group":           {Key: plan.Key{Dep: source.Dep{Kind: plan.KindGroup, Name: "cloud"}}, Moves: []plan.Move{a, a}},
		"Pin a to 1.1.0":                                     {Moves: []plan.Move{same}},
		"Pin a to ~> 1.1":                                    {Moves: []plan.Move{same}, Edits: []plan.Edit{{Change: edit.Change{New: "~> 1.1"}}}},
		"Repair the lock file in envs/a b":                   {Locks: []plan.LockChange{{File: "envs/a\nb/.terraform.lock.hcl"}}},
	} {
		if got := Title(&u, config.Default().Policy); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
