package changelog

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
)

type files = registrytest.Files

// log writes a changelog with one entry for each heading.
func log(headings ...string) (text string) {
	for _, heading := range headings {
		text += "## " + heading + "\n- of " + heading + "\n"
	}
	return text
}

func module(t *testing.T, text string) source.Addr {
	addr, err := source.ParseModule(text)
	if err != nil {
		t.Fatal(err)
	}
	return addr.On(source.Terraform)
}

// find is one run. It forgets the requests that a plan would have made already.
func find(t *testing.T, s *registrytest.Server, cacheDir string, r Range, from, to string) *Excerpt {
	t.Helper()
	opts := s.Options(cacheDir)
	client := registryclient.New(opts)
	defer client.Close()
	listing, err := client.Releases(t.Context(), r.Addr.Package())
	if err != nil {
		t.Fatal(err)
	}
	named := func(name string) registryclient.Release {
		return listing.Releases[slices.IndexFunc(listing.Releases, func(r registryclient.Release) bool { return r.Name == name })]
	}
	r.From, r.To = named(from), named(to)
	s.ResetCounts()
	return NewFinder(client, opts.Cache).Find(t.Context(), r)
}

func expect(t *testing.T, e *Excerpt, origin Origin, want ...string) {
	t.Helper()
	var got []string
	for _, section := range e.Sections {
		for _, entry := range section.Entries {
			got = append(got, entry.Markdown)
		}
	}
	if e.Err != nil || e.Origin != origin || !slices.Equal(got, want) {
		t.Errorf("got %q from origin %d, error %v; want %q from %d", got, e.Origin, e.Err, want, origin)
	}
}

func TestGitModules(t *testing.T) {
	for name, c := range map[string]struct {
		subdir string
		tags   []string
		files  files
		want   []string
	}{
		"exactly the range": {"", []string{"v1.0.0", "v1.1.0", "v1.2.0"},
			files{"CHANGELOG.md": log("2.0.0", "1.2.0", "1.1.0", "1.0.0")}, []string{"of 1.2.0", "of 1.1.0"}},
		"the nearest file": {"//a/net", []string{"v1.0.0", "v1.1.0"},
			files{"CHANGELOG.md": log("1.1.0"), "a/Changes.md": log("v1.1.0"), "a/net/main.tf": ""}, []string{"of v1.1.0"}},
		"its own tags in a shared file": {"//net", []string{"net-v1.0.0", "db-v1.1.0", "net-v1.1.0"},
			files{"CHANGELOG.md": log("db-v1.1.0", "1.1.0", "net-v1.1.0"), "net/main.tf": ""}, []string{"of net-v1.1.0"}},
		"a file for each major": {"", []string{"v4.0.0", "v4.1.0", "v5.0.0"},
			files{"CHANGELOG.md": log("5.0.0"), "CHANGELOG-v4.md": log("4.1.0", "4.0.0")}, []string{"of 5.0.0", "of 4.1.0"}},
		"a folder of files": {"", []string{"v1.0.0", "v1.1.0", "v1.2.0"},
			files{"changelog/v1.1.md": log("1.1.0"), "changelog/1.2.0.md": "- bare"}, []string{"bare", "of 1.1.0"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := registrytest.Start(t)
			for _, tag := range c.tags {
				s.Repo("git.test/acme/net").Commit(registrytest.Commit{Tag: tag, Files: c.files})
			}
			r := Range{Addr: module(t, "git::https://git.test/acme/net.git"+c.subdir)}
			expect(t, find(t, s, t.TempDir(), r, c.tags[0], c.tags[len(c.tags)-1]), File, c.want...)
		})
	}
}

func TestFallsBackFromTagToBranchToNotesToCommits(t *testing.T) {
	t.Parallel()
	s, dir := registrytest.Start(t), t.TempDir()
	repo := s.Repo("github.com/acme/net")
	repo.Commit(registrytest.Commit{Tag: "v1.0.0", Message: "Start", Files: files{"CHANGELOG.md": log("1.0.0")}})
	repo.Commit(registrytest.Commit{Message: "Merge pull request #3 from a/b\n\nFix #2", Files: files{"CHANGELOG.md": log("1.0.0")}})
	repo.Commit(registrytest.Commit{Tag: "v1.1.0", Message: "Add peering\n\nWhy.", Files: files{"CHANGELOG.md": log("1.0.0")}})
	r := Range{Addr: module(t, "github.com/acme/net")}

	e := find(t, s, dir, r, "v1.0.0", "v1.1.0")
	if expect(t, e, Commits, "Add peering", "Fix `#2`"); e.URL != "https://github.com/acme/net/compare/v1.0.0...v1.1.0" {
		t.Errorf("the link is %s", e.URL)
	}
	s.AddReleaseNotes("github.com/acme/net", "v1.1.0", "## v1.1.0\r\n* noted")
	expect(t, find(t, s, dir, r, "v1.0.0", "v1.1.0"), Notes, "noted")

	repo.Commit(registrytest.Commit{Files: files{"CHANGELOG.md": log("1.1.0", "1.0.0")}})
	if expect(t, find(t, s, dir, r, "v1.0.0", "v1.1.0"), File, "of 1.1.0"); s.Count("api.github.com") > 0 {
		t.Error("API quota was spent although there is a file")
	}
}

func TestCoreHasAFileForEachMinor(t *testing.T) {
	t.Parallel()
	s := registrytest.Start(t)
	for _, minor := range [][]string{{"1.4.0"}, {"1.4.1", "1.4.0"}, {"1.5.0"}, {"1.5.1", "1.5.0"}, {"1.6.0"}} {
		s.AddCore(registrytest.Core{Version: minor[0], Changelog: log(minor...)})
	}
	expect(t, find(t, s, t.TempDir(), Range{Addr: source.Terraform.Addr()}, "1.4.0", "1.6.0"), File, "of 1.6.0", "of 1.5.1", "of 1.5.0", "of 1.4.1")
}

func TestOnlyTheNeededFilesOfAProviderAreFetchedAndOnlyOnce(t *testing.T) {
	t.Parallel()
	s, dir := registrytest.Start(t), t.TempDir()
	const name = "github.com/acme/terraform-provider-cloud"
	filler := make([]byte, 1<<20)
	_, _ = rand.Read(filler)
	for _, v := range []string{"4.0.0", "5.0.0"} {
		s.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: v, Repository: name})
		s.Repo(name).Commit(registrytest.Commit{Tag: "v" + v, Files: files{
			"CHANGELOG.md": log(v), "big": string(filler),
			"website/docs/guides/version-4-upgrade.html.markdown": "4", "website/docs/guides/version-5-upgrade.html.markdown": "5",
		}})
	}
	r := Range{Addr: source.Addr{Type: source.Provider, Host: source.TerraformRegistry, Path: "acme/cloud"}}
	e := find(t, s, dir, r, "4.0.0", "5.0.0")
	if expect(t, e, File, "of 5.0.0"); s.Bytes("") > 100<<10 {
		t.Errorf("fetched %d bytes", s.Bytes(""))
	}
	if got := fmt.Sprint(e.Guides); len(e.Guides) != 1 || !strings.Contains(got, name+"/blob/v5.0.0/website/docs/guides/version-5-upgrade") {
		t.Errorf("the guides are %s", got)
	}
	if expect(t, find(t, s, dir, r, "4.0.0", "5.0.0"), File, "of 5.0.0"); s.Count("") > 0 {
		t.Errorf("a second run asked for %v", s.Requests(""))
	}
}

func TestRegistryPackagesAndSourceURL(t *testing.T) {
	t.Parallel()
	s := registrytest.Start(t)
	for _, v := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		s.AddModule(registrytest.Module{Address: "reg.test/acme/net/aws", Version: v, Files: files{"CHANGELOG.md": "## 1.2.0\n- see [docs](a.md)\n" + log("1.0.0")}})
	}
	r := Range{Addr: module(t, "reg.test/acme/net/aws")}
	e := find(t, s, t.TempDir(), r, "1.0.0", "1.2.0")
	if expect(t, e, File, "see docs"); fmt.Sprint(e.Missing) != "[1.1.0]" {
		t.Errorf("missing: %v", e.Missing)
	}
	s.Repo("gitlab.com/acme/all").Commit(registrytest.Commit{Tag: "net/v1.2.0", Files: files{"net/CHANGELOG.md": "## 1.2.0\n- [docs](a.md)"}})
	r.SourceURL = "https://gitlab.com/acme/all//net"
	expect(t, find(t, s, t.TempDir(), r, "1.1.0", "1.2.0"), File, "[docs](https://gitlab.com/acme/all/-/blob/net/v1.2.0/net/a.md)")

	s.Fail(registrytest.Fault{Match: "gitlab.com", Status: 503})
	if e := find(t, s, t.TempDir(), r, "1.1.0", "1.2.0"); !e.Retry() {
		t.Errorf("an outage gave %v", e.Err)
	}
}

func TestReleaseNotesOnOurOwnForgeAreReadWithItsToken(t *testing.T) {
	for forge, api := range map[string]string{"github": "/api/v3/repos/", "gitlab": "/api/v4/projects/", "gitea": "/api/v1/repos/"} {
		s := registrytest.Start(t)
		s.AddReleaseNotes("forge.test/acme/net", "v1.0.0", "noted")
		s.AddReleaseNotes("github.com/acme/net", "v1.0.0", "public")
		opts := s.Options(t.TempDir())
		opts.Forge = &registryclient.Forge{Type: forge, URL: "https://forge.test", Login: func(context.Context, string) (string, string, error) {
			return "bot", "token", nil
		}}
		client := registryclient.New(opts)
		for address, want := range map[string]string{"git@forge.test:acme/net.git": "noted", "github.com/acme/net": "public"} {
			notes, _, err := client.Notes(t.Context(), client.Site(module(t, address)), 1)
			if err != nil || len(notes) != 1 || notes[0].Body != want {
				t.Fatalf("%s on %s: %v, %v", address, forge, notes, err)
			}
		}
		if ours, theirs := s.Requests(api)[0].Authorization, s.Requests("api.github.com")[0].Authorization; ours != "Bearer token" || theirs != "" {
			t.Errorf("%s got %q, and github.com %q", forge, ours, theirs)
		}
	}
}
