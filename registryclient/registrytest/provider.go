package registrytest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/tfbump/tfbump/registryclient/source"
)

// MirrorURL is a network mirror that holds every published provider.
const MirrorURL = "https://" + mirrorPath

const mirrorPath = "mirror.example.test/providers/"

// Provider is one version of a provider.
type Provider struct {
	// Address is [HOST/]NS/TYPE. With no host it is on both public registries,
	// each with builds and hashes of its own.
	Address string
	Version string
	Date    time.Time // if zero, the registry gives none
	// Platforms defaults to linux and darwin on amd64 and arm64, windows_amd64
	// and the running one.
	Platforms []string
	Protocols []string // defaults to 5.0
	Binary    string   // the path of a real provider, for the running platform
	Size      int      // bytes of incompressible filler in each build
	Files     Files    // more entries for each zip; "docs/" is a folder's entry
	Warnings  []string // those of the version published last are the provider's
	Unsigned  bool     // name no signing key
	Unhashed  bool     // OpenTofu's registry and the mirror offer no h1:
	// Changelog, if set, is committed to Repository as CHANGELOG.md, tagged vVERSION.
	Changelog string
	// Repository (HOST/OWNER/REPO) is named as the provider's source. With a
	// Changelog it defaults to github.com/NS/terraform-provider-TYPE.
	Repository string
}

type providerRelease struct {
	published
	spec   Provider
	folder string // the URL of its downloads
	prefix string // of their names
	builds func() map[string]build
}

type build struct {
	zip    []byte
	sha256 string
	h1     string
}

// AddProvider publishes a provider version. Its zips are built when first needed.
func (s *Server) AddProvider(p Provider) {
	on, path := hosts(p.Address, 2)
	namespace, name, _ := strings.Cut(path, "/")
	if p.Platforms == nil {
		p.Platforms = []string{"darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"}
		if !slices.Contains(p.Platforms, runningPlatform) {
			p.Platforms = append(p.Platforms, runningPlatform)
		}
	}
	if p.Protocols == nil {
		p.Protocols = []string{"5.0"}
	}
	if p.Changelog != "" {
		p.Repository = cmp.Or(p.Repository, "github.com/"+namespace+"/terraform-provider-"+name)
		s.Repo(p.Repository).Commit(Commit{Files: Files{"CHANGELOG.md": p.Changelog}, Tag: "v" + p.Version, Date: p.Date})
	}
	for _, host := range on {
		r := &providerRelease{
			published: published{version: p.Version, date: p.Date, repository: p.Repository, warnings: p.Warnings},
			spec:      p,
			folder:    "https://" + host + "/downloads/" + path + "/",
			prefix:    "terraform-provider-" + name + "_" + p.Version + "_",
		}
		r.builds = sync.OnceValue(func() map[string]build { return r.build(name) })
		for _, platform := range p.Platforms {
			zip := func() []byte { return r.builds()[platform].zip }
			s.addFile(r.folder+r.zipName(platform), zip)
			s.addFile(MirrorURL+host+"/"+path+"/"+r.zipName(platform), zip)
		}
		s.addFile(r.folder+r.prefix+"SHA256SUMS", r.sums)
		s.addFile(r.folder+r.prefix+"SHA256SUMS.sig", sync.OnceValue(func() []byte { return s.signer().sign(r.sums()) }))
		add(s, s.providers, strings.ToLower(host+"/"+path), r)
	}
}

// Hashes returns what a lock file should hold for a published provider version:
// every zh:, and the h1: of these platforms, or of all if none is given. An
// address with no host means Terraform's registry.
func (s *Server) Hashes(address, version string, platforms ...string) []string {
	on, path := hosts(address, 2)
	for _, r := range slices.Backward(read(s, s.providers, strings.ToLower(on[0]+"/"+path))) {
		if r.version != version {
			continue
		}
		hashes := []string{"zh:" + r.manifestSum()}
		for platform, b := range r.builds() {
			hashes = append(hashes, "zh:"+b.sha256)
			if len(platforms) == 0 || slices.Contains(platforms, platform) {
				hashes = append(hashes, b.h1)
			}
		}
		slices.Sort(hashes)
		return hashes
	}
	panic("registrytest: not published: " + address + " " + version)
}

const runningPlatform = runtime.GOOS + "_" + runtime.GOARCH

func (r *providerRelease) zipName(platform string) string { return r.prefix + platform + ".zip" }

func (r *providerRelease) build(name string) map[string]build {
	builds := map[string]build{}
	for _, platform := range r.spec.Platforms {
		program := []byte(r.folder + r.zipName(platform))
		filler := make([]byte, r.spec.Size)
		must(rand.NewChaCha8(sha256.Sum256(program)).Read(filler))
		program = append(program, filler...)
		if r.spec.Binary != "" && platform == runningPlatform {
			program = must(os.ReadFile(r.spec.Binary))
		}
		files := Files{"terraform-provider-" + name + "_v" + r.version: string(program)}
		maps.Copy(files, r.spec.Files)
		zip := Zip(files)
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "/") })
		h1 := must(dirhash.Hash1(slices.Collect(maps.Keys(files)), func(name string) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(files[name])), nil
		}))
		builds[platform] = build{zip: zip, sha256: hexSum(zip), h1: h1}
	}
	return builds
}

func hexSum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (r *providerRelease) manifestSum() string { return hexSum([]byte(r.folder + r.prefix)) }

func (r *providerRelease) sums() []byte {
	var sums []byte
	for _, platform := range r.spec.Platforms {
		sums = fmt.Appendf(sums, "%s  %s\n", r.builds()[platform].sha256, r.zipName(platform))
	}
	return fmt.Appendf(sums, "%s  %smanifest.json\n", r.manifestSum(), r.prefix)
}

func (s *Server) routeProviders() {
	const address = "{ns}/{name}"
	routeDates(s, s.providers, "provider", address)
	s.sites.Handle("GET /service/providers/"+address+"/versions", withReleases(s, s.providers, "", serveProviderVersions))
	s.sites.Handle("GET /service/providers/"+address+"/{version}/download/{os}/{arch}", withReleases(s, s.providers, "", s.serveProviderDownload))
	for file, serve := range map[string]func(http.ResponseWriter, *http.Request, []*providerRelease, *providerRelease){
		"index.json": serveMirrorIndex, "{version}": serveMirrorVersion,
	} {
		s.sites.HandleFunc("GET "+mirrorPath+"{host}/"+address+"/"+file, func(w http.ResponseWriter, r *http.Request) {
			withReleases(s, s.providers, r.PathValue("host"), serve)(w, r)
		})
	}
}

func serveProviderVersions(w http.ResponseWriter, _ *http.Request, all []*providerRelease, last *providerRelease) {
	var versions []object
	for _, p := range all {
		var platforms []object
		for _, platform := range p.spec.Platforms {
			os, arch, _ := strings.Cut(platform, "_")
			platforms = append(platforms, object{"os": os, "arch": arch})
		}
		versions = append(versions, object{"version": p.version, "protocols": p.spec.Protocols, "platforms": platforms})
	}
	writeJSON(w, object{"versions": versions, "warnings": last.warnings})
}

func (s *Server) serveProviderDownload(w http.ResponseWriter, r *http.Request, _ []*providerRelease, p *providerRelease) {
	platform := r.PathValue("os") + "_" + r.PathValue("arch")
	b, ok := p.builds()[platform]
	if !ok {
		refuse(w, http.StatusNotFound)
		return
	}
	keys := []object{}
	if !p.spec.Unsigned {
		keys = append(keys, object{"key_id": s.signer().entity.PrimaryKey.KeyIdString(), "ascii_armor": s.signer().armored})
	}
	answer := object{
		"protocols": p.spec.Protocols, "os": r.PathValue("os"), "arch": r.PathValue("arch"),
		"filename": p.zipName(platform), "download_url": p.folder + p.zipName(platform), "shasum": b.sha256,
		"shasums_url": p.folder + p.prefix + "SHA256SUMS", "shasums_signature_url": p.folder + p.prefix + "SHA256SUMS.sig",
		"signing_keys": object{"gpg_public_keys": keys},
	}
	if r.Host == source.OpenTofuRegistry && !p.spec.Unhashed {
		packages := object{}
		for platform, b := range p.builds() {
			packages[platform] = object{"hashes": []string{"zh:" + b.sha256, b.h1}, "package_size": len(b.zip)}
		}
		answer["packages"] = packages
	}
	writeJSON(w, answer)
}

func serveMirrorIndex(w http.ResponseWriter, _ *http.Request, all []*providerRelease, _ *providerRelease) {
	versions := object{}
	for _, p := range all {
		versions[p.version] = object{}
	}
	writeJSON(w, object{"versions": versions})
}

func serveMirrorVersion(w http.ResponseWriter, _ *http.Request, _ []*providerRelease, p *providerRelease) {
	archives := object{}
	for platform, b := range p.builds() {
		archive := object{"url": p.zipName(platform)}
		if !p.spec.Unhashed {
			archive["hashes"] = []string{b.h1}
		}
		archives[platform] = archive
	}
	writeJSON(w, object{"archives": archives})
}

// signer holds a throwaway key. It is Ed25519, since RSA keys are slow to make.
type signer struct {
	entity  *openpgp.Entity
	armored string
}

func newSigner() *signer {
	entity := must(openpgp.NewEntity("Stand-in registry", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))
	var armored strings.Builder
	w := must(armor.Encode(&armored, openpgp.PublicKeyType, nil))
	check(entity.Serialize(w))
	check(w.Close())
	return &signer{entity: entity, armored: armored.String()}
}

func (s *signer) sign(data []byte) []byte {
	var signature bytes.Buffer
	check(openpgp.DetachSign(&signature, s.entity, bytes.NewReader(data), nil))
	return signature.Bytes()
}
