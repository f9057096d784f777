package registryclient_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
)

func TestOddVersionsAreSortedOrLeftOut(t *testing.T) {
	w := newWorld(t)
	for _, v := range []string{"4.10.0", "0.9.0+abc", "nonsense", "4.9.0", "5.0.0-rc1", "4.9.0", "99999999999999999999.0.0"} {
		w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: v, Platforms: []string{"linux_arm"}, Warnings: []string{"Archived."}})
		w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Deprecation: "Use acme/vpc."})
		w.AddCore(registrytest.Core{Version: v})
		w.AddCore(registrytest.Core{Version: v, Tool: source.OpenTofu})
		w.AddOCI(registrytest.OCIModule{Repository: "oci.example.test/acme/net", Tag: v})
	}
	c := w.run()
	for _, addr := range []source.Addr{provider("acme/cloud"), module("acme/net/aws"), source.Terraform.Addr(), source.OpenTofu.Addr(), module("oci://oci.example.test/acme/net")} {
		equal(t, names(t, c, addr), "0.9.0+abc 4.9.0 4.10.0 5.0.0-rc1")
	}
	listing := must(c.Releases(t.Context(), provider("acme/cloud")))
	equal(t, listing.Warnings, []string{"Archived."})
	equal(t, listing.Releases[0].Platforms, []string{"linux_arm"})
	equal(t, must(c.Releases(t.Context(), module("acme/net/aws"))).Releases[0].Deprecation, "Use acme/vpc.")
}

func TestAWarmRunAsksOnceAndSeesNewReleases(t *testing.T) {
	w := newWorld(t)
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.2.0"})
	c := w.run()
	var wg sync.WaitGroup
	for i := range 170 {
		wg.Go(func() { equal(t, names(t, c, module(fmt.Sprint("acme/net/aws//sub", i))), "1.2.0") })
	}
	wg.Wait()
	w.wantRequests("", 2)

	equal(t, names(t, w.run(), module("acme/net/aws")), "1.2.0")
	equal(t, w.Requests(""), []registrytest.Request{{Method: "GET", URL: "https://registry.terraform.io/v1/modules/acme/net/aws/versions", Status: 304}})

	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.3.0"})
	equal(t, names(t, w.run(), module("acme/net/aws")), "1.2.0 1.3.0")

	w.Fail(registrytest.Fault{Match: "/versions", Status: 503})
	_, err := w.run().Releases(t.Context(), module("acme/net/aws"))
	wantError(t, err, passing, "https://registry.terraform.io/v1/modules/acme/net/aws/versions", "503")
}

func TestADateValidatesOnlyOnceItsSecondHasPassed(t *testing.T) {
	w := newWorld(t)
	now := day(1)
	w.Handle("releases.hashicorp.com/", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Date", now.Format(http.TimeFormat))
		http.ServeContent(out, r, "index.json", day(1), strings.NewReader(`{"versions":{"1.9.0":{}}}`))
	}))
	for _, status := range []int{200, 200, 304} {
		equal(t, names(t, w.run(), source.Terraform.Addr()), "1.9.0")
		equal(t, w.Requests("")[0].Status, status)
		now = now.Add(time.Minute)
	}
}

func TestPrivateRegistries(t *testing.T) {
	for host, flavor := range map[string]registrytest.Flavor{"app.terraform.io": registrytest.HCP, "gitlab.com": registrytest.GitLab, "my-reg.example.test:8443": registrytest.Artifactory} {
		t.Run(host, func(t *testing.T) {
			w := newWorld(t)
			address, variable := host+"/team__acme/net/aws", "TF_TOKEN_"+strings.NewReplacer(".", "_", "-", "__").Replace(host)
			w.SetFlavor(host, flavor)
			w.RequireToken(host, "s3cret")
			w.AddModule(registrytest.Module{Address: address, Version: "0.3.10", Files: mainFile("private")})

			_, err := w.run().Releases(t.Context(), module(address))
			wantError(t, err, lasting, "no token was sent", variable)
			_, err = w.run(variable+"=old-s3cret").Releases(t.Context(), module(address))
			wantError(t, err, lasting, "the token from "+variable+" was sent")

			c := w.run(variable + "=s3cret")
			equal(t, names(t, c, module(address)), "0.3.10")
			wantMain(t, c, address, "0.3.10", "private")
			requests := w.Requests("")
			equal(t, requests[len(requests)-1].Authorization, "")
			wantPrivate(t, c, address, "0.3.10")
			w.wantNotCached("s3cret")
			w.wantNotCached("download-secret")
		})
	}
}

func TestARegistryThatMovedItsServiceIsDiscoveredAgain(t *testing.T) {
	w := newWorld(t)
	w.AddModule(registrytest.Module{Address: "reg.example.test/acme/net/aws", Version: "1.0.0"})
	equal(t, names(t, w.run(), module("reg.example.test/acme/net/aws")), "1.0.0")
	w.SetFlavor("reg.example.test", registrytest.HCP)
	equal(t, names(t, w.run(), module("reg.example.test/acme/net/aws")), "1.0.0")
}

func TestBadReplies(t *testing.T) {
	w := newWorld(t)
	w.reply("page.example.test/", "<html>Sign in</html>")
	w.reply("huge.example.test/", strings.Repeat(" ", 2<<20))
	w.Fail(registrytest.Fault{Match: "none.example.test", Status: 404})
	w.Fail(registrytest.Fault{Match: "dead.example.test"})
	w.reply("clear.example.test/.well-known/terraform.json", `{"modules.v1":"http://clear.example.test/v1/modules/"}`)
	w.RequireToken("clear.example.test", "s3cret")
	c := w.run("TF_TOKEN_clear_example_test=s3cret")
	list := func(addr source.Addr) error {
		_, err := c.Releases(t.Context(), addr)
		return err
	}
	wantError(t, list(module("page.example.test/a/b/c")), passing, "https://page.example.test/.well-known/terraform.json", "not the JSON")
	wantError(t, list(module("huge.example.test/a/b/c")), lasting, "limit of 1 MiB")
	wantError(t, list(module("none.example.test/a/b/c")), lasting, "is not a registry")
	wantError(t, list(module("dead.example.test/a/b/c")), passing, "dead.example.test")
	wantError(t, list(module("clear.example.test/a/b/c")), lasting, "not HTTPS")
	wantError(t, list(module("acme/typo/aws")), lasting, "404", "check the address")
	wantError(t, list(provider("gitlab.com/acme/cloud")), lasting, "network mirror")
}

func TestDates(t *testing.T) {
	w := newWorld(t)
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.0.0", Date: day(1)})
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "1.0.0", Date: day(2)})
	w.AddModule(registrytest.Module{Address: "app.terraform.io/acme/net/aws", Version: "1.0.0", Date: day(3)})
	w.AddModule(registrytest.Module{Address: "gitlab.com/acme/net/aws", Version: "1.0.0", Date: day(4), Repository: "gitlab.com/acme/net"})
	w.AddCore(registrytest.Core{Version: "1.0.0", Date: day(5)})
	w.AddCore(registrytest.Core{Version: "1.0.0", Date: day(6), Tool: source.OpenTofu})
	w.Repo("git.example.test/acme/net").Commit(registrytest.Commit{Tag: "1.0.0", Annotated: true, Date: day(1), Tagged: day(7)})
	w.AddOCI(registrytest.OCIModule{Repository: "oci.example.test/acme/net", Tag: "1.0.0", Date: day(8)})
	commit := w.Repo("git.example.test/acme/mono").Commit(registrytest.Commit{Date: day(9)})
	w.Repo("git.example.test/acme/mono").Commit(registrytest.Commit{Tag: "v1.0.0", Date: day(20)})
	w.AddModule(registrytest.Module{Address: "reg.example.test/acme/mono/aws", Version: "1.0.0", Location: "git::https://git.example.test/acme/mono//a?ref=" + commit})
	w.AddModule(registrytest.Module{Address: "reg.example.test/acme/undated/aws", Version: "1.0.0"})

	fromRegistries := map[source.Addr]time.Time{
		module("acme/net/aws"): day(1), module("registry.opentofu.org/acme/net/aws"): day(1),
		provider("acme/cloud"): day(2), provider("registry.opentofu.org/acme/cloud"): day(2),
		module("app.terraform.io/acme/net/aws"): day(3), source.Terraform.Addr(): day(5),
	}
	others := map[source.Addr]time.Time{
		module("gitlab.com/acme/net/aws"): day(4), source.OpenTofu.Addr(): day(6),
		module("git::https://git.example.test/acme/net"): day(7), module("oci://oci.example.test/acme/net"): day(8),
		module("reg.example.test/acme/mono/aws"): day(9), module("reg.example.test/acme/undated/aws"): {},
	}
	for _, dates := range []map[source.Addr]time.Time{fromRegistries, others, fromRegistries} {
		c := w.run()
		for addr, want := range dates {
			if got, err := c.Published(t.Context(), addr, release("1.0.0")); err != nil || !got.Equal(want) {
				t.Errorf("%s on %s: got %v, %v; want %v", addr, addr.Host, got, err, want)
			}
		}
	}
	w.wantRequests("", 0)

	// An outage must not date a release by an older tag.
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.1.0", Date: day(10), Delivery: registrytest.GitTag})
	heal := w.Fail(registrytest.Fault{Match: "/v2/", Status: 502})
	_, err := w.run().Published(t.Context(), module("acme/net/aws"), release("1.1.0"))
	wantError(t, err, passing, "502")
	heal()
	equal(t, must(w.run().Published(t.Context(), module("acme/net/aws"), release("1.1.0"))), day(10))
}

func TestSourceRepositoriesAndWhoCanReadThem(t *testing.T) {
	w := newWorld(t)
	w.forge = forgeAt("https://git.example.test")
	w.Repo("git.example.test/acme/secret").Commit(registrytest.Commit{Tag: "v1.0.0"})
	w.RequireToken("git.example.test/acme/secret", "forge-s3cret")
	w.Repo("git.example.test/acme/open").Commit(registrytest.Commit{Tag: "v1.0.0"})
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.0.0", Delivery: registrytest.GitCommit})
	w.AddModule(registrytest.Module{Address: "acme/plain/aws", Version: "1.0.0"})
	w.AddModule(registrytest.Module{Address: "reg.example.test/acme/lure/aws", Version: "1.0.0", Location: "git::https://git.example.test/acme/secret?ref=v1.0.0"})
	w.AddProvider(registrytest.Provider{Address: "reg.example.test/acme/lure", Version: "1.0.0", Repository: "git.example.test/acme/secret"})
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "1.0.0", Changelog: "# 1.0.0"})
	w.AddOCI(registrytest.OCIModule{Repository: "oci.example.test/acme/net", Tag: "1.0.0"})
	c := w.run()
	for _, test := range []struct {
		addr   source.Addr
		repo   string
		public bool
	}{
		{module("acme/net/aws"), "github.com/acme/terraform-aws-net", true},
		{module("acme/plain/aws"), "", true},
		{module("registry.opentofu.org/acme/plain/aws"), "github.com/acme/terraform-aws-plain", true},
		{provider("acme/cloud"), "github.com/acme/terraform-provider-cloud", true},
		{provider("registry.opentofu.org/acme/cloud"), "github.com/acme/terraform-provider-cloud", true},
		{source.OpenTofu.Addr(), "github.com/opentofu/opentofu", true},
		{module("oci://oci.example.test/acme/net"), "", true},
		{module("git@git.example.test:acme/open.git//net"), "git.example.test/acme/open", true},
		{module("git@git.example.test:acme/secret.git"), "git.example.test/acme/secret", false},
		{module("git::https://me:s3cret@git.example.test/acme/open"), "git.example.test/acme/open", false},
		{module("reg.example.test/acme/lure/aws"), "git.example.test/acme/secret", false},
		{provider("reg.example.test/acme/lure"), "git.example.test/acme/secret", false},
		{module("https://files.example.test/net.zip"), "", false},
	} {
		repo, ok, err := c.SourceRepository(t.Context(), test.addr, release("1.0.0"))
		if err != nil || ok != (test.repo != "") || repo.String() != test.repo {
			t.Errorf("%s: the source is %q, %v; want %q", test.addr, repo, err, test.repo)
		}
		if got, err := c.Public(t.Context(), test.addr, registryclient.Release{Name: "1.0.0"}); got != test.public || err != nil {
			t.Errorf("%s: public = %v, %v", test.addr, got, err)
		}
	}
}

func wantPrivate(t *testing.T, c *registryclient.Client, address, name string) {
	t.Helper()
	if public, err := c.Public(t.Context(), module(address), release(name)); public || err != nil {
		t.Errorf("%s: public = %v, %v", address, public, err)
	}
}
