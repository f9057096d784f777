package registrytest

import (
	"cmp"
	"net/http"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Core is one release of Terraform or OpenTofu.
type Core struct {
	Tool    source.Tool // defaults to Terraform
	Version string
	Date    time.Time
	// Changelog, if set, is committed to the tool's repository on github.com as
	// CHANGELOG.md, tagged vVERSION.
	Changelog string
}

// AddCore publishes a release of a tool.
func (s *Server) AddCore(c Core) {
	c.Tool = cmp.Or(c.Tool, source.Terraform)
	repository := "github.com/hashicorp/terraform"
	if c.Tool == source.OpenTofu {
		repository = "github.com/opentofu/opentofu"
	}
	// Only its tag dates a release of OpenTofu.
	if c.Changelog != "" || c.Tool == source.OpenTofu && !c.Date.IsZero() {
		s.Repo(repository).Commit(Commit{Files: Files{"CHANGELOG.md": c.Changelog}, Tag: "v" + c.Version, Date: c.Date})
	}
	add(s, s.core, string(c.Tool), c)
}

func (s *Server) routeCore() {
	s.sites.HandleFunc("GET releases.hashicorp.com/terraform/index.json", func(w http.ResponseWriter, _ *http.Request) {
		versions := object{}
		for _, c := range read(s, s.core, string(source.Terraform)) {
			versions[c.Version] = object{"name": "terraform", "version": c.Version, "builds": []object{}}
		}
		writeJSON(w, object{"name": "terraform", "versions": versions})
	})
	s.sites.HandleFunc("GET api.releases.hashicorp.com/v1/releases/terraform/{version}", func(w http.ResponseWriter, r *http.Request) {
		for _, c := range read(s, s.core, string(source.Terraform)) {
			if c.Version == r.PathValue("version") {
				writeJSON(w, (&published{date: c.Date}).dated(object{"version": c.Version}, "timestamp_created"))
				return
			}
		}
		refuse(w, http.StatusNotFound)
	})
	s.sites.HandleFunc("GET get.opentofu.org/tofu/api.json", func(w http.ResponseWriter, _ *http.Request) {
		versions := []object{}
		for _, c := range read(s, s.core, string(source.OpenTofu)) {
			versions = append(versions, object{"id": c.Version, "files": []string{}})
		}
		writeJSON(w, object{"versions": versions})
	})
}
