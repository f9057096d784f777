package registrytest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Files is the content of files, by slash-separated path.
type Files = map[string]string

// Delivery is how a registry hands out a module.
type Delivery int

// The deliveries.
const (
	Archive   Delivery = iota // a tar.gz on the registry's host, which needs no git
	GitTag                    // a git:: location with the tag vVERSION
	GitCommit                 // a git:: location with that tag's commit
)

// Module is one version of a registry module.
type Module struct {
	// Address is [HOST/]NS/NAME/SYSTEM. With no host it is on both public registries.
	Address     string
	Version     string
	Files       Files
	Date        time.Time // if zero, the registry gives none
	Deprecation string
	Delivery    Delivery
	// Repository (HOST/OWNER/REPO) gets the files as a commit tagged vVERSION,
	// and is named as the module's source. The git deliveries default to
	// github.com/NS/terraform-SYSTEM-NAME.
	Repository string
	// Location, if set, is given out as it is, in place of Delivery.
	Location string
}

type moduleRelease struct {
	published
	deprecation, location string
}

// AddModule publishes a module version.
func (s *Server) AddModule(m Module) {
	on, path := hosts(m.Address, 3)
	tag := "v" + strings.TrimPrefix(m.Version, "v")
	if parts := strings.Split(path, "/"); m.Delivery != Archive {
		m.Repository = cmp.Or(m.Repository, "github.com/"+parts[0]+"/terraform-"+parts[2]+"-"+parts[1])
	}
	ref := tag
	if m.Repository != "" {
		if commit := s.Repo(m.Repository).Commit(Commit{Files: m.Files, Tag: tag, Date: m.Date}); m.Delivery == GitCommit {
			ref = commit
		}
	}
	files := maps.Clone(m.Files)
	archive := sync.OnceValue(func() []byte { return TarGz(files) })
	for _, host := range on {
		location := "git::https://" + m.Repository + "?ref=" + url.QueryEscape(ref)
		if m.Delivery == Archive {
			file, query := "/downloads/"+path+"/"+tag+".tar.gz", ""
			if read(s, s.flavors, host) == GitLab {
				file, query = GitLab.base("modules")+path+"/"+m.Version+"/file", "?token=download-secret&archive=tgz"
			}
			s.addFile(host+file, archive)
			location = file + query
		}
		add(s, s.modules, strings.ToLower(host+"/"+path), &moduleRelease{
			published:   published{version: m.Version, date: m.Date, repository: m.Repository},
			deprecation: m.Deprecation, location: cmp.Or(m.Location, location),
		})
	}
}

func (s *Server) routeModules() {
	const address = "{ns}/{name}/{system}"
	routeDates(s, s.modules, "module", address)

	s.sites.Handle("GET /service/modules/"+address+"/versions", withReleases(s, s.modules, "", func(w http.ResponseWriter, r *http.Request, all []*moduleRelease, last *moduleRelease) {
		var versions []object
		for _, m := range all {
			entry := object{"version": m.version}
			if m.deprecation != "" {
				entry["deprecation"] = object{"reason": m.deprecation, "link": last.source()}
			}
			versions = append(versions, entry)
		}
		name := r.PathValue("ns") + "/" + r.PathValue("name") + "/" + r.PathValue("system")
		if read(s, s.flavors, r.Host) == GitLab {
			name = last.source()
		}
		writeJSON(w, object{"modules": []object{{"source": name, "versions": versions}}})
	}))

	s.sites.Handle("GET /service/modules/"+address+"/{version}/download", withReleases(s, s.modules, "", func(w http.ResponseWriter, r *http.Request, _ []*moduleRelease, m *moduleRelease) {
		if r.Host == source.OpenTofuRegistry {
			writeJSON(w, object{"location": m.location})
			return
		}
		w.Header().Set("X-Terraform-Get", m.location)
		w.WriteHeader(http.StatusNoContent)
	}))
}

// TarGz packs files.
func TarGz(files Files) []byte {
	var buf bytes.Buffer
	compressed := gzip.NewWriter(&buf)
	w := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		check(w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		must(io.WriteString(w, files[name]))
	}
	check(w.Close())
	check(compressed.Close())
	return buf.Bytes()
}

// Zip packs files, uncompressed. A name that ends in a slash is a folder's entry.
func Zip(files Files) []byte {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o755)
		must(io.WriteString(must(w.CreateHeader(header)), files[name]))
	}
	check(w.Close())
	return buf.Bytes()
}
