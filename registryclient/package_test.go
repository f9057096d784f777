package registryclient_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
)

func TestAVersionSeenBeforeCostsNoRequest(t *testing.T) {
	for name, delivery := range map[string]registrytest.Delivery{"archive": registrytest.Archive, "tag": registrytest.GitTag, "commit": registrytest.GitCommit} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for _, v := range []string{"1.0.0", "v1.1.0"} {
				w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Files: mainFile(v), Delivery: delivery})
			}
			wantMain(t, w.run(), "acme/net/aws", "1.0.0", "1.0.0")
			// One fetch, after one listing if there is a tag to look up.
			w.wantRequests("info/refs", map[string]int{"tag": 2, "commit": 1}[name])

			c := w.run()
			wantMain(t, c, "tfr:///acme/net/aws?version=1.0.0", "", "1.0.0")
			w.wantRequests("", 0)
			wantMain(t, c, "registry.opentofu.org/acme/net/aws", "v1.1.0", "v1.1.0")
			a, b := must(c.Package(t.Context(), module("acme/net/aws"), release("1.0.0"))), must(c.Package(t.Context(), module("acme/net/aws"), release("v1.1.0")))
			if a.ID == "" || a.ID == b.ID {
				t.Errorf("the IDs are %q and %q", a.ID, b.ID)
			}
		})
	}
}

func TestAVersionOnABranchFollowsIt(t *testing.T) {
	w := newWorld(t)
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.0.0", Location: "github.com/acme/net?ref=main"})
	for _, content := range []string{"before", "after"} {
		w.Repo("github.com/acme/net").Commit(registrytest.Commit{Files: mainFile(content)})
		wantMain(t, w.run(), "acme/net/aws", "1.0.0", content)
	}
}

func TestADamagedPackageIsDownloadedAgain(t *testing.T) {
	w := newWorld(t)
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.0.0", Files: mainFile("intact")})
	c := w.run()
	wantMain(t, c, "acme/net/aws", "1.0.0", "intact")
	check(t, c.Close())
	kept := w.cached("packages")[0]
	check(t, os.WriteFile(kept, bytes.Replace(must(os.ReadFile(kept)), []byte("intact"), []byte("broken"), 1), 0o600))
	wantMain(t, w.run(), "acme/net/aws", "1.0.0", "intact")
}

func plainTar(files registrytest.Files) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(registrytest.TarGz(files))))))
}

func TestLocations(t *testing.T) {
	w := newWorld(t)
	const files = "https://files.example.test/"
	var compressed bytes.Buffer
	xzWriter := must(xz.NewWriter(&compressed))
	must(xzWriter.Write(plainTar(mainFile("found"))))
	check(t, xzWriter.Close())
	w.AddFile(files+"a.txz", compressed.Bytes())
	w.AddFile(files+"a.tar.bz2", must(os.ReadFile("testdata/module.tar.bz2")))
	w.AddFile(files+"a.tar", plainTar(registrytest.Files{"./main.tf": "replaced", "main.tf": "found"}))
	w.AddFile(files+"a.zip", registrytest.Zip(registrytest.Files{"net/": "", `net\main.tf`: "found"}))
	w.AddFile(files+"tarball", registrytest.TarGz(registrytest.Files{"net-3f9a1c/main.tf": "found"}))
	w.AddFile("https://registry.terraform.io/v1/modules/acme/net/aws/a.tgz", registrytest.TarGz(registrytest.Files{"x/net/main.tf": "found"}))
	w.Repo("git.example.test/acme/mono").Commit(registrytest.Commit{Files: registrytest.Files{"net/main.tf": "found"}, Tag: "v1"})
	w.RequireToken("git.example.test", "s3cret")
	w.AddOCI(registrytest.OCIModule{Repository: "oci.example.test/acme/net", Tag: "latest", Files: registrytest.Files{"net/main.tf": "found"}})
	w.reply("pages.example.test/", `<html><head><meta name="terraform-get" content="`+files+`a.zip"></head>`)

	locations := []string{
		files + "a.txz", files + "a.tar.bz2", files + "a.tar", files + "a.zip//net", files + "tarball//*?archive=tar.gz&sig=s3cret",
		"../a.tgz//*/net", "/v1/modules/acme/net/aws/a.tgz//x/net", "git::https://me:s3cret@git.example.test/acme/mono//net?ref=v1",
		"oci://oci.example.test/acme/net//net", "https://pages.example.test/net//net",
	}
	c := w.run()
	for i, location := range locations {
		v := fmt.Sprint("1.0.", i)
		w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Location: location})
		wantMain(t, c, "acme/net/aws", v, "found")
	}
	w.wantNotCached("s3cret")
	wantMain(t, w.run(), "acme/net/aws", "1.0.7", "found")
	wantMain(t, c, files+"a.zip//net", "", "found")
	wantMain(t, c, "https://pages.example.test/net//net", "", "found")
	equal(t, must(c.Package(t.Context(), module(files+"a.zip"), release("1.0.0"))).ID, "")
}

func TestDownloadReplies(t *testing.T) {
	w := newWorld(t)
	const base = "reg.example.test/v1/modules/acme/net/aws/"
	w.AddFile("reg.example.test/a.zip", registrytest.Zip(mainFile("found")))
	w.AddFile("cdn.example.test/a.zip", registrytest.Zip(mainFile("found")))
	w.Handle(base+"1.0.0/download", http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { out.Header().Set("X-Terraform-Get", "/a.zip") }))
	w.reply(base+"2.0.0/download", `{"location":"/a.zip"}`)
	w.reply(base+"3.0.0/download", `{"location":"/a.zip","use_registry_credentials":true}`)
	w.reply(base+"4.0.0/download", `{"location":"https://cdn.example.test/a.zip","use_registry_credentials":true}`)
	for v, sent := range map[string]string{"1.0.0": "", "2.0.0": "", "3.0.0": "Bearer s3cret", "4.0.0": ""} {
		wantMain(t, w.run("TF_TOKEN_reg_example_test=s3cret"), "reg.example.test/acme/net/aws", v, "found")
		equal(t, w.Requests("a.zip")[0].Authorization, sent)
	}
}

func TestRefusedPackages(t *testing.T) {
	w := newWorld(t)
	const files = "https://files.example.test/"
	var huge bytes.Buffer
	check(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "main.tf", Size: 2 << 30}))
	w.AddFile(files+"huge.tar", huge.Bytes())
	var bomb bytes.Buffer
	zipWriter := zip.NewWriter(&bomb)
	must(zipWriter.CreateRaw(&zip.FileHeader{Name: "main.tf", UncompressedSize64: 2 << 30}))
	check(t, zipWriter.Close())
	w.AddFile(files+"huge.zip", bomb.Bytes())
	w.AddFile(files+"up.zip", registrytest.Zip(registrytest.Files{"a/../../main.tf": ""}))
	w.AddFile(files+"up.tgz", registrytest.TarGz(registrytest.Files{"../main.tf": ""}))
	w.AddFile(files+"two.zip", registrytest.Zip(registrytest.Files{"a/main.tf": "", "b/main.tf": ""}))
	w.AddFile(files+"long.tgz", registrytest.TarGz(registrytest.Files{strings.Repeat("a", 1025): ""}))
	deep := registrytest.Files{}
	for i := range 250 {
		deep[fmt.Sprint(i, strings.Repeat("/a", 500))] = ""
	}
	w.AddFile(files+"deep.zip", registrytest.Zip(deep))
	var wordy bytes.Buffer
	zipWriter = zip.NewWriter(&wordy)
	for range 520 {
		must(zipWriter.CreateRaw(&zip.FileHeader{Name: "a/", Comment: strings.Repeat("a", 65000)}))
	}
	check(t, zipWriter.Close())
	w.AddFile(files+"wordy.zip", wordy.Bytes())
	w.AddFile(files+"cut.tgz", registrytest.TarGz(mainFile(strings.Repeat("text", 100)))[:60])
	w.reply("pages.example.test/", `<meta name="terraform-get" content="/again">`)
	c := w.run()
	for i, test := range []struct {
		location string
		lasting  bool
		want     string
	}{
		{"git::file://" + filepath.ToSlash(t.TempDir()), lasting, "refused"},
		{"file://" + filepath.ToSlash(t.TempDir()), lasting, "refused"},
		{"s3::https://bucket.example.test/a.zip?key=s3cret", lasting, "no constant registry, git, HTTP or OCI source"},
		{"acme/other/aws", lasting, "refused"},
		{files + "huge.tar", lasting, "limit of 1024 MiB"},
		{files + "huge.zip", lasting, "limit of 1024 MiB"},
		{files + "long.tgz", lasting, "limit of 1024 bytes"},
		{files + "deep.zip", lasting, "limit of 100000"},
		{files + "wordy.zip", lasting, "limit of 32 MiB"},
		{files + "up.zip", lasting, "outside its folder"},
		{files + "up.tgz", lasting, "outside its folder"},
		{files + "two.zip//*", lasting, "matches 2 folders"},
		{files + strings.Repeat("s3cret", 30) + "/gone.zip?token=s3cret", lasting, "404"},
		{files + "cut.tgz", passing, files + "cut.tgz"},
		{"https://pages.example.test/", lasting, "more than 5 pages"},
	} {
		v := fmt.Sprint("1.0.", i)
		w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: v, Location: test.location})
		_, err := readMain(t, c, "acme/net/aws", v)
		wantError(t, err, test.lasting, test.want)
	}
	equal(t, w.cached("downloads"), nil)
}

func TestLinksInArchivesAreLeftOut(t *testing.T) {
	w := newWorld(t)
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	check(t, archive.WriteHeader(&tar.Header{Name: "main.tf", Typeflag: tar.TypeSymlink, Linkname: "../outside"}))
	check(t, archive.Close())
	w.AddFile("files.example.test/a.tar", data.Bytes())
	if _, err := readMain(t, w.run(), "https://files.example.test/a.tar", ""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestOCICredentials(t *testing.T) {
	w := newWorld(t)
	const address = "oci://oci.example.test/acme/net"
	digest := w.AddOCI(registrytest.OCIModule{Repository: "oci.example.test/acme/net", Tag: "1.0.0", Files: mainFile("private")})
	w.RequireToken("oci.example.test", "s3cret")
	_, err := w.run().Releases(t.Context(), module(address))
	wantError(t, err, lasting, "docker login oci.example.test")

	auths := func(key, token string) string {
		return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, key, base64.StdEncoding.EncodeToString([]byte("me:"+token)))
	}
	_, err = w.run(home(t, registrytest.Files{".docker/config.json": auths("oci.example.test", "bad-s3cret")})).Releases(t.Context(), module(address))
	wantError(t, err, lasting, "credentials were found")
	for _, files := range []registrytest.Files{
		{".docker/config.json": auths("oci.example.test", "s3cret")},
		{".docker/config.json": auths("oci.example.test", "bad"), ".config/containers/auth.json": auths("oci.example.test/acme", "s3cret")},
		{".tofurc": "oci_credentials \"oci.example.test\" {\n username = \"me\"\n password = \"s3cret\"\n}"},
	} {
		c := w.run(home(t, files))
		wantMain(t, c, address, "1.0.0", "private")
		wantMain(t, c, address+"?digest="+digest, "", "private")
		wantPrivate(t, c, address, "1.0.0")
	}
	w.wantNotCached("s3cret")
}

func TestAListOfCountlessValuesIsRefused(t *testing.T) {
	w := newWorld(t)
	w.reply("reg.example.test/v1/modules/acme/net/aws/versions", `{"modules":[{"versions":[{}`+strings.Repeat(",{}", 1_000_001)+`]}]}`)
	_, err := w.run().Releases(t.Context(), module("reg.example.test/acme/net/aws"))
	wantError(t, err, lasting, "limit of 1000000")
}

func TestAnEmptyListIsAFailure(t *testing.T) {
	w := newWorld(t)
	for i, body := range []string{`{}`, `{"errors":["try later"]}`, `{"modules":[{"versions":[]}]}`} {
		w.reply(fmt.Sprintf("reg.example.test/v1/modules/acme/net%d/aws/versions", i), body)
		_, err := w.run().Releases(t.Context(), module(fmt.Sprintf("reg.example.test/acme/net%d/aws", i)))
		wantError(t, err, lasting, "no release")
	}
}

func TestOneSourcesLoginOpensNothingToAnother(t *testing.T) {
	w := newWorld(t)
	commit := w.Repo("git.example.test/acme/net").Commit(registrytest.Commit{Files: mainFile("private")})
	w.RequireToken("git.example.test", "s3cret")
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.0.0", Location: "git::https://git.example.test/acme/net?ref=" + commit})
	c, own := w.run(), "git::https://me:s3cret@git.example.test/acme/net?ref="+commit
	wantMain(t, c, own, "", "private")
	id := func(text string) string {
		return must(c.Package(t.Context(), module(text), registryclient.Release{})).ID
	}
	for _, other := range []string{
		"git::https://git.example.test/acme/net?ref=" + commit, "git::https://me:guess@git.example.test/acme/net?ref=" + commit,
		"git::https://me:s3cret@else.example.test/acme/net?ref=" + commit, "tfr:///acme/net/aws?version=1.0.0",
	} {
		_, err := readMain(t, c, other, "")
		if wantError(t, err, lasting); id(other) == id(own) {
			t.Errorf("%s shares what is cached", other)
		}
	}
}

func TestDownloadsUseNetrc(t *testing.T) {
	w := newWorld(t)
	w.reply("/b.zip", string(registrytest.Zip(mainFile("found"))))
	w.Handle("files.example.test/a.zip", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" {
			out.WriteHeader(http.StatusUnauthorized)
		}
		must(out.Write(registrytest.Zip(mainFile("found"))))
	}))
	w.AddModule(registrytest.Module{Address: "acme/net/aws", Version: "1.0.0", Location: "https://files.example.test/a.zip"})
	for netrc, want := range map[string]string{"": "add files.example.test to .netrc", "\ns3cret": "line 2 of", "machine files.example.test password bad-s3cret": "was sent"} {
		_, err := readMain(t, w.run(home(t, registrytest.Files{".netrc": netrc})), "https://files.example.test/a.zip", "")
		wantError(t, err, lasting, want)
	}

	c := w.run(home(t, registrytest.Files{".netrc": "machine files.example.test login me password s3cret\ndefault login me password s3cret\n"}))
	wantMain(t, c, "acme/net/aws", "1.0.0", "found")
	equal(t, must(c.Public(t.Context(), module("acme/net/aws"), release("1.0.0"))), false)
	for _, url := range []string{"https://else.example.test/b.zip", "http://files.example.test/b.zip"} {
		wantMain(t, c, url, "", "found")
	}
	w.wantRequests("b.zip", 2)
	for _, r := range w.Requests("b.zip") {
		equal(t, r.Authorization, "")
	}
	w.wantNotCached("s3cret")
}
