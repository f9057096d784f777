package registryclient_test

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
)

func forgeAt(url string) *registryclient.Forge {
	return &registryclient.Forge{Type: "gitlab", URL: url, Login: func(context.Context, string) (string, string, error) {
		return "oauth2", "forge-s3cret", nil
	}}
}

func TestOneListingServesEveryFolderAndRef(t *testing.T) {
	w := newWorld(t)
	repo := w.Repo("git.example.test/acme/mods")
	old := repo.Commit(registrytest.Commit{Files: registrytest.Files{"net/main.tf": "old"}, Tag: "net-v1.2.0", Annotated: true})
	repo.Tag("v2", old)
	repo.Tag("nightly", old)
	tip := repo.Commit(registrytest.Commit{Files: registrytest.Files{"net/main.tf": "new"}})
	w.forge = forgeAt("https://git.example.test")
	c := w.run()
	equal(t, names(t, c, module("git@git.example.test:acme/mods.git")), "net-v1.2.0 v2")
	for _, text := range []string{".git//net?ref=v2", "//db?ref=main", ".git"} {
		equal(t, names(t, c, module("git::https://git.example.test/acme/mods"+text)), "net-v1.2.0 v2")
	}
	w.wantRequests("info/refs", 1)
	listing := must(c.Releases(t.Context(), module("git::https://git.example.test/acme/mods")))
	equal(t, listing.Releases[0], registryclient.Release{Version: release("1.2.0").Version, Name: "net-v1.2.0", Family: "net-", Parts: 3, Commit: old})
	equal(t, listing.Branches, map[string]string{"main": tip})

	for ref, want := range map[string]string{"": "new", "main": "new", "net-v1.2.0": "old", "refs/tags/v2": "old", old: "old", old[:8]: "old"} {
		wantMain(t, c, "git::https://git.example.test/acme/mods//net?ref="+ref, "", want)
	}
	_, err := readMain(t, c, "git::https://git.example.test/acme/mods?ref=gone", "")
	wantError(t, err, lasting, `no tag or branch "gone"`)
}

func TestAMisspeltRepositoryDoesNotSpoilTheRightSpelling(t *testing.T) {
	w := newWorld(t)
	w.Repo("git.example.test/acme/net").Commit(registrytest.Commit{Tag: "v1.0.0"})
	w.Fail(registrytest.Fault{Match: "/net/info", Status: 404})
	c := w.run()
	_, err := c.Releases(t.Context(), module("git::https://git.example.test/acme/net"))
	wantError(t, err, lasting)
	equal(t, names(t, c, module("git::https://git.example.test/acme/net.git")), "v1.0.0")
}

func TestGitCredentials(t *testing.T) {
	w := newWorld(t)
	w.forge = forgeAt("https://git.example.test")
	for name, token := range map[string]string{
		"git.example.test/acme/net": "forge-s3cret", "git.example.test/other/net": "other", "github.com/acme/open": "",
		"github.com/acme/closed": "other", "else.example.test/acme/net": "own-s3cret",
	} {
		w.Repo(name).Commit(registrytest.Commit{Files: mainFile(name), Tag: "v1.0.0"})
		if token != "" {
			w.RequireToken(name, token)
		}
	}
	c := w.run()
	wantMain(t, c, "git::https://git.example.test/acme/net.git", "v1.0.0", "git.example.test/acme/net")
	wantMain(t, c, "git::ssh://git@git.example.test:2222/acme/net.git", "v1.0.0", "git.example.test/acme/net")
	wantMain(t, c, "git@github.com:acme/open.git", "v1.0.0", "github.com/acme/open")
	for text, want := range map[string]string{
		"git::https://git.example.test/other/net":               "the forge's token was used",
		"git@github.com:acme/closed.git":                        "Permission denied",
		"git::https://else.example.test/acme/net":               "credential helper",
		"git::https://git.example.test:8443/acme/net":           "git.example.test:8443",
		"git::https://me:bad-s3cret@git.example.test/other/net": "the credentials in the source were used",
	} {
		_, err := c.Releases(t.Context(), module(text))
		wantError(t, err, lasting, want)
	}
	for _, host := range []string{"//github.com", "//else.example.test", ":8443"} {
		for _, r := range w.Requests(host) {
			equal(t, r.Authorization, "")
		}
	}
	wantMain(t, c, "git::https://me:own-s3cret@else.example.test/acme/net", "v1.0.0", "else.example.test/acme/net")
	wantMain(t, c, "git::https://own-s3cret@else.example.test/acme/net", "v1.0.0", "else.example.test/acme/net")
	w.wantNotCached("s3cret")

	// SSH is refused for want of a key, but HTTPS may come back.
	w.Fail(registrytest.Fault{Match: "git.example.test", Status: 502})
	_, err := w.run().Releases(t.Context(), module("git@git.example.test:acme/net.git"))
	wantError(t, err, passing, "502")
}

func TestAMonorepoYieldsOnlyWhatIsRead(t *testing.T) {
	w := newWorld(t)
	noise := make([]byte, 500<<10)
	must(rand.Read(noise))
	w.Repo("git.example.test/acme/mono").Commit(registrytest.Commit{Files: registrytest.Files{"net/main.tf": "net", "app/data": string(noise)}, Tag: "v1.0.0"})
	wantMain(t, w.run(), "git::https://git.example.test/acme/mono//net", "v1.0.0", "net")
	if got := w.Bytes(""); got > 20<<10 {
		t.Errorf("%d bytes were sent", got)
	}
}
