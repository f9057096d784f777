package registryclient_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
)

const tofuCloud = "registry.opentofu.org/acme/cloud"

func TestEachZipIsHashedOnceForGood(t *testing.T) {
	w := newWorld(t)
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0"})
	platforms := []string{"linux_amd64", "darwin_arm64", "plan9_386"}
	c := w.run()
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			equal(t, must(c.Hashes(t.Context(), provider("acme/cloud"), release("4.4.0"), platforms)), w.Hashes("acme/cloud", "4.4.0", platforms...))
		})
	}
	wg.Wait()
	w.wantRequests(".zip", 2)
	w.wantRequests("SHA256SUMS", 2)

	equal(t, must(w.run().Hashes(t.Context(), provider("acme/cloud"), release("4.4.0"), platforms)), w.Hashes("acme/cloud", "4.4.0", platforms...))
	w.wantRequests("download", 0)
	equal(t, must(w.run().Hashes(t.Context(), provider("acme/cloud"), release("4.4.0"), nil)), w.Hashes("acme/cloud", "4.4.0"))
	w.wantRequests("linux_amd64.zip", 0)
	equal(t, w.cached("downloads"), nil)
}

func TestOpenTofuHasHashesOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.3.0"})
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0", Unhashed: true, Unsigned: true})
	one := []string{"linux_amd64"}
	terraform := must(w.run().Hashes(t.Context(), provider("acme/cloud"), release("4.3.0"), one))
	c := w.run()
	tofu := must(c.Hashes(t.Context(), provider(tofuCloud), release("4.3.0"), one))
	equal(t, tofu, w.Hashes(tofuCloud, "4.3.0"))
	equal(t, slices.Contains(tofu, terraform[0]), false)
	w.wantRequests(".zip", 0)

	equal(t, must(c.Hashes(t.Context(), provider(tofuCloud), release("4.4.0"), one)), w.Hashes(tofuCloud, "4.4.0", one...))
	_, err := c.Hashes(t.Context(), provider("acme/cloud"), release("4.4.0"), one)
	wantError(t, err, passing, "no signing key")
}

func TestAFailedDownloadNamesItsURLAndIsNotKept(t *testing.T) {
	const base = "https://registry.terraform.io/downloads/acme/cloud/terraform-provider-cloud_4.4.0_"
	for name, test := range map[string]struct {
		fault registrytest.Fault
		want  []string
	}{
		"outage":    {registrytest.Fault{Match: "linux_arm64.zip", Status: 500}, []string{base + "linux_arm64.zip", "500"}},
		"missing":   {registrytest.Fault{Match: "linux_arm64.zip", Status: 404}, []string{base + "linux_arm64.zip", "404"}},
		"dropped":   {registrytest.Fault{Match: "linux_arm64.zip"}, []string{base + "linux_arm64.zip"}},
		"corrupt":   {registrytest.Fault{Match: "linux_arm64.zip", Corrupt: true}, []string{base + "linux_arm64.zip"}},
		"signature": {registrytest.Fault{Match: ".sig", Corrupt: true}, []string{base + "SHA256SUMS", "signature is not valid"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0"})
			heal := w.Fail(test.fault)
			_, err := w.run().Hashes(t.Context(), provider("acme/cloud"), release("4.4.0"), nil)
			wantError(t, err, passing, test.want...)
			heal()
			equal(t, must(w.run().Hashes(t.Context(), provider("acme/cloud"), release("4.4.0"), nil)), w.Hashes("acme/cloud", "4.4.0"))
		})
	}
}

func TestWhatIsNotSignedMustAgreeWithWhatIs(t *testing.T) {
	w := newWorld(t)
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "4.4.0"})
	hashes := func(address string) error {
		_, err := w.run().Hashes(t.Context(), provider(address), release("4.4.0"), []string{"linux_amd64"})
		return err
	}
	// tamper serves a download reply with a field's first checksum changed.
	tamper := func(host, field string) {
		url := host + "/v1/providers/acme/cloud/4.4.0/download/linux/amd64"
		resp, err := w.RoundTrip(must(http.NewRequest(http.MethodGet, "https://"+url, nil)))
		check(t, err)
		defer resp.Body.Close()
		before, after, _ := bytes.Cut(must(io.ReadAll(resp.Body)), []byte(field))
		w.reply(url, string(before)+field+strings.Repeat("0", 64)+string(after[64:]))
	}
	w.AddFile("registry.terraform.io/downloads/acme/cloud/terraform-provider-cloud_4.4.0_linux_amd64.zip", registrytest.Zip(mainFile("another")))
	wantError(t, hashes("acme/cloud"), passing, "linux_amd64.zip", "the download's checksum")
	tamper(source.TerraformRegistry, `"shasum":"`)
	wantError(t, hashes("acme/cloud"), passing, "is not the one in")
	tamper(source.OpenTofuRegistry, `"zh:`)
	wantError(t, hashes(tofuCloud), passing, "not in the signed SHA256SUMS")
}

func TestAReleaseOutlivesItsKey(t *testing.T) {
	w := newWorld(t)
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "1.0.0", Platforms: []string{"linux_amd64"}})
	config := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: 60, Time: func() time.Time { return day(1) }}
	entity := must(openpgp.NewEntity("Expired", "", "", config))
	var key, signature bytes.Buffer
	armored := must(armor.Encode(&key, openpgp.PublicKeyType, nil))
	check(t, errors.Join(entity.Serialize(armored), armored.Close()))
	zip := registrytest.Zip(mainFile("provider"))
	sums := fmt.Sprintf("%x  a.zip\n", sha256.Sum256(zip))
	check(t, openpgp.DetachSign(&signature, entity, strings.NewReader(sums), config))
	w.AddFile("registry.terraform.io/a.zip", zip)
	w.AddFile("registry.terraform.io/sig", signature.Bytes())
	w.reply("registry.terraform.io/v1/providers/acme/cloud/1.0.0/download/", fmt.Sprintf(
		`{"filename":"a.zip","shasum":%q,"download_url":"/a.zip","shasums_url":"/sums","shasums_signature_url":"/sig","signing_keys":{"gpg_public_keys":[{"ascii_armor":"junk"},{"ascii_armor":%q}]}}`,
		sums[:64], &key))

	w.AddFile("registry.terraform.io/sums", []byte(sums+sums))
	_, err := w.run().Hashes(t.Context(), provider("acme/cloud"), release("1.0.0"), nil)
	wantError(t, err, passing, "signature is not valid")
	w.AddFile("registry.terraform.io/sums", []byte(sums))
	equal(t, must(w.run().Hashes(t.Context(), provider("acme/cloud"), release("1.0.0"), nil))[1:], []string{"zh:" + sums[:64]})
}

func TestNetworkMirrors(t *testing.T) {
	w := newWorld(t)
	for _, address := range []string{"acme/cloud", "acme/direct", "other/cloud"} {
		w.AddProvider(registrytest.Provider{Address: address, Version: "1.0.0"})
	}
	w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: "1.1.0", Unhashed: true})
	w.RequireToken("mirror.example.test", "s3cret")
	run := func(direct string) *registryclient.Client {
		return w.run("TF_TOKEN_mirror_example_test=s3cret", configFile(t, `provider_installation {
  dev_overrides { "acme/dev" = "/src" }
  network_mirror {
    url     = "`+registrytest.MirrorURL+`"
    include = ["Acme/*"]
    exclude = ["registry.terraform.io/acme/direct"]
  }
  `+direct+`
}`))
	}
	one := []string{"linux_amd64"}
	c := run(`direct { include = ["*/*/direct"] }`)
	equal(t, names(t, c, provider("acme/cloud")), "1.0.0 1.1.0")
	for v, count := range map[string]int{"1.0.0": 1, "1.1.0": 2} {
		got := must(c.Hashes(t.Context(), provider("acme/cloud"), release(v), one))
		equal(t, len(got), count) // A download yields a zh: too.
		equal(t, got[0], w.Hashes("acme/cloud", v, one...)[0])
	}
	w.wantRequests("//registry.terraform.io", 0)
	w.wantRequests(".zip", 1)
	equal(t, names(t, c, provider("acme/direct")), "1.0.0")
	w.wantRequests("direct/index.json", 0)
	_, err := c.Releases(t.Context(), provider("other/cloud"))
	wantError(t, err, lasting, "provider_installation")

	// With both, the mirror spares the zips and the registry adds what it signed.
	equal(t, must(run("direct {}").Hashes(t.Context(), provider("acme/cloud"), release("1.0.0"), one)), w.Hashes("acme/cloud", "1.0.0", one...))
	w.wantRequests(".zip", 0)
}

func TestMemoryDoesNotGrowWithAZip(t *testing.T) {
	const size = 16 << 20
	s := registrytest.Start(t)
	s.AddProvider(registrytest.Provider{Address: "registry.terraform.io/acme/cloud", Version: "4.4.0", Size: size, Platforms: []string{"linux_amd64"}})
	want, c := s.Hashes("acme/cloud", "4.4.0"), s.Client(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	equal(t, must(c.Hashes(t.Context(), provider("acme/cloud"), release("4.4.0"), nil)), want)
	runtime.ReadMemStats(&after)
	// The HTTP layer reads ahead by a fixed amount, which costs a few MiB.
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/2 {
		t.Errorf("hashing %d bytes allocated %d", size, allocated)
	}
}

func TestRealProgramsLeaveOurHashesAsTheyAre(t *testing.T) {
	mirror := `provider_installation {` + "\n" + `network_mirror { url = "` + registrytest.MirrorURL + `" }` + "\n}"
	for program, tool := range map[string]source.Tool{"terraform": source.Terraform, "tofu": source.OpenTofu} {
		for via, config := range map[string]string{"registry": "", "mirror": mirror} {
			t.Run(program+" "+via, func(t *testing.T) {
				w := newWorld(t)
				path, address := realprog.Need(t, program), tool.Registry()+"/acme/cloud"
				w.AddProvider(registrytest.Provider{Address: address, Version: "4.4.0", Unhashed: true, Files: registrytest.Files{"docs/": "", "docs/a.md": "a", "./LICENSE": "b"}})
				variable := configFile(t, config)
				lock := fmt.Sprintf("provider %q {\n  version = \"4.4.0\"\n  hashes = [\n", address)
				for _, hash := range must(w.run(variable).Hashes(t.Context(), provider(address), release("4.4.0"), nil)) {
					lock += fmt.Sprintf("    %q,\n", hash)
				}
				lock += "  ]\n}\n"
				dir := strings.TrimPrefix(home(t, registrytest.Files{
					".terraform.lock.hcl": lock,
					"main.tf":             "terraform {\n  required_providers {\n    cloud = { source = \"acme/cloud\" }\n  }\n}\n",
				}), "HOME=")
				cmd := exec.Command(path, "init", "-no-color")
				cmd.Dir, cmd.Env = dir, append(w.Environ(), variable)
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				equal(t, string(must(os.ReadFile(filepath.Join(dir, ".terraform.lock.hcl")))), lock)
			})
		}
	}
}
