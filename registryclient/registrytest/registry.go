package registrytest

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Flavor is the product that a private registry runs.
type Flavor int

// The flavors. app.terraform.io is HCP and gitlab.com is GitLab from the start.
const (
	Plain       Flavor = iota // the protocol, and each version's date and source
	HCP                       // the same under HCP Terraform's paths
	GitLab                    // modules only, no dates, and downloads that carry a token
	Artifactory               // modules only, no dates, and an absolute base with no final slash
)

// SetFlavor chooses how a host answers.
func (s *Server) SetFlavor(host string, flavor Flavor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flavors[host] = flavor
}

const discoveryPath = "/.well-known/terraform.json"

// base is what a flavor has in place of /v1/modules/ or /v1/providers/; it is
// empty if the flavor lacks the service.
func (f Flavor) base(service string) string {
	switch {
	case f == Plain:
		return "/v1/" + service + "/"
	case f == HCP:
		return "/api/registry/v1/" + service + "/"
	case service != "modules":
		return ""
	case f == GitLab:
		return "/api/v4/packages/terraform/modules/v1/"
	}
	return "/artifactory/api/terraform/v1/modules/"
}

func (s *Server) routeRegistries() {
	s.sites.HandleFunc("GET "+discoveryPath, func(w http.ResponseWriter, r *http.Request) {
		flavor := read(s, s.flavors, r.Host)
		services := object{}
		for _, service := range []string{"modules", "providers"} {
			if base := flavor.base(service); base != "" {
				services[service+".v1"] = base
			}
		}
		if flavor == Artifactory {
			services["modules.v1"] = "https://" + r.Host + strings.TrimSuffix(flavor.base("modules"), "/")
			services["login.v1"] = object{"client": "terraform-cli", "grant_types": []string{"authz_code"}}
		}
		writeJSON(w, services)
	})
}

// serveSite routes a request, after moving each flavor's services to /service/.
func (s *Server) serveSite(w http.ResponseWriter, r *http.Request) {
	for _, service := range []string{"modules", "providers"} {
		base := read(s, s.flavors, r.Host).base(service)
		if rest, ok := strings.CutPrefix(r.URL.Path, base); ok && base != "" {
			r.URL.Path, r.URL.RawPath = "/service/"+service+"/"+rest, ""
		}
	}
	s.sites.ServeHTTP(w, r)
}

// hosts splits an address of so many parts, with or without a host. One without
// is on both public registries.
func hosts(address string, parts int) (on []string, path string) {
	switch strings.Count(address, "/") + 1 {
	case parts:
		return []string{source.TerraformRegistry, source.OpenTofuRegistry}, address
	case parts + 1:
		host, path, _ := strings.Cut(address, "/")
		return []string{host}, path
	}
	panic("registrytest: not a registry address: " + address)
}

// published is what registries say of modules and providers alike.
type published struct {
	version    string
	date       time.Time
	repository string // HOST/OWNER/REPO
	warnings   []string
}

func (p *published) facts() *published { return p }

func (p *published) source() string {
	if p.repository == "" {
		return ""
	}
	return "https://" + p.repository
}

func (p *published) dated(o object, key string) object {
	if !p.date.IsZero() {
		o[key] = p.date.UTC().Format(time.RFC3339)
	}
	return o
}

type release interface{ facts() *published }

// withReleases answers 404 unless the request's {ns}/{name}[/{system}] is
// published on host (if empty, the request's) and has its {version}, if any.
// The handler gets that version, or else the one published last.
func withReleases[R release](s *Server, m map[string][]R, host string, handle func(w http.ResponseWriter, r *http.Request, all []R, one R)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := cmp.Or(host, r.Host) + "/" + path.Join(r.PathValue("ns"), r.PathValue("name"), r.PathValue("system"))
		all, version := read(s, m, strings.ToLower(key)), strings.TrimSuffix(r.PathValue("version"), ".json")
		for _, one := range slices.Backward(all) {
			if version == "" || version == strings.TrimPrefix(one.facts().version, "v") {
				handle(w, r, all, one)
				return
			}
		}
		refuse(w, http.StatusNotFound)
	}
}

// routeDates serves what lies outside the protocol, for "module" or "provider".
func routeDates[R release](s *Server, m map[string][]R, kind, address string) {
	detail := withReleases(s, m, "", func(w http.ResponseWriter, r *http.Request, all []R, one R) {
		if flavor := read(s, s.flavors, r.Host); flavor == GitLab || flavor == Artifactory || r.Host == source.OpenTofuRegistry {
			refuse(w, http.StatusNotFound)
			return
		}
		var versions []string
		for _, each := range all {
			versions = append(versions, each.facts().version)
		}
		p := one.facts()
		writeJSON(w, p.dated(object{"version": p.version, "tag": "v" + p.version, "source": p.source(), "versions": versions}, "published_at"))
	})
	s.sites.Handle("GET /service/"+kind+"s/"+address, detail)
	s.sites.Handle("GET /service/"+kind+"s/"+address+"/{version}", detail)

	s.sites.Handle("GET "+source.TerraformRegistry+"/v2/"+kind+"s/"+address, withReleases(s, m, "", func(w http.ResponseWriter, _ *http.Request, all []R, last R) {
		var included []object
		for _, each := range all {
			p := each.facts()
			included = append(included, object{"type": kind + "-versions", "attributes": p.dated(object{"version": p.version}, "published-at")})
		}
		attributes := object{"source": last.facts().source(), "warning": strings.Join(last.facts().warnings, " ")}
		writeJSON(w, object{"data": object{"type": kind + "s", "attributes": attributes}, "included": included})
	}))

	s.sites.Handle("GET api.opentofu.org/registry/docs/"+kind+"s/"+address+"/index.json", withReleases(s, m, source.OpenTofuRegistry, func(w http.ResponseWriter, _ *http.Request, all []R, last R) {
		var versions []object
		for _, each := range all {
			p := each.facts()
			versions = append(versions, p.dated(object{"id": "v" + strings.TrimPrefix(p.version, "v")}, "published"))
		}
		writeJSON(w, object{"versions": versions, "warnings": last.facts().warnings, "is_blocked": false})
	}))
}
