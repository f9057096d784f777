package registrytest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// OCIModule is one tag of a module in an OCI registry.
type OCIModule struct {
	Repository string // HOST/PATH
	Tag        string
	Files      Files
	Date       time.Time
}

type image struct {
	tags  map[string]string // the manifest's digest
	blobs map[string][]byte // manifests too
}

// AddOCI publishes a module as OpenTofu expects it, and returns its manifest's digest.
func (s *Server) AddOCI(m OCIModule) string {
	zip := Zip(m.Files)
	layer := ocispec.Descriptor{MediaType: "archive/zip", Digest: digest.FromBytes(zip), Size: int64(len(zip))}
	manifest := ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		ArtifactType: "application/vnd.opentofu.modulepkg", Config: ocispec.DescriptorEmptyJSON, Layers: []ocispec.Descriptor{layer},
	}
	if !m.Date.IsZero() {
		manifest.Annotations = map[string]string{ocispec.AnnotationCreated: m.Date.UTC().Format(time.RFC3339)}
	}
	data := must(json.Marshal(manifest))
	id := digest.FromBytes(data).String()

	s.mu.Lock()
	defer s.mu.Unlock()
	// A new image replaces the old one, which requests may be reading.
	next := &image{tags: map[string]string{}, blobs: map[string][]byte{id: data, layer.Digest.String(): zip}}
	if old := s.images[m.Repository]; old != nil {
		maps.Copy(next.tags, old.tags)
		maps.Copy(next.blobs, old.blobs)
	}
	next.tags[m.Tag] = id
	s.images[m.Repository] = next
	return id
}

func (s *Server) serveOCI(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/v2/" {
		writeJSON(w, object{})
		return
	}
	rest, ref := path.Split(strings.TrimPrefix(r.URL.Path, "/v2"))
	name, kind := path.Split(path.Clean(rest))
	img := read(s, s.images, r.Host+path.Clean(name))
	if img == nil {
		w.WriteHeader(http.StatusNotFound)
		writeJSON(w, object{"errors": []object{{"code": "NAME_UNKNOWN", "message": "repository name not known to registry"}}})
		return
	}
	if kind == "tags" {
		writeJSON(w, object{"name": strings.Trim(name, "/"), "tags": slices.Sorted(maps.Keys(img.tags))})
		return
	}
	ref = cmp.Or(img.tags[ref], ref)
	data, ok := img.blobs[ref]
	if !ok {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("Docker-Content-Digest", ref)
	w.Header().Set("Content-Type", "application/octet-stream")
	if kind == "manifests" {
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
	}
	must(w.Write(data))
}
