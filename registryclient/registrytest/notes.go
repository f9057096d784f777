package registrytest

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

type note struct{ tag, body string }

// AddReleaseNotes publishes a forge release of a repository (HOST/OWNER/REPO),
// under the APIs of GitHub, GitHub Enterprise, GitLab and Gitea alike.
func (s *Server) AddReleaseNotes(repository, tag, body string) {
	add(s, s.notes, strings.ToLower(repository), note{tag, body})
}

func (s *Server) routeNotes() {
	for _, base := range []string{"api.github.com", "/api/v3", "/api/v1"} {
		s.sites.HandleFunc("GET "+base+"/repos/{owner}/{repo}/releases", s.serveNotes)
		s.sites.HandleFunc("GET "+base+"/repos/{owner}/{repo}/releases/tags/{tag...}", s.serveNotes)
	}
	s.sites.HandleFunc("GET /api/v4/projects/{repo}/releases", s.serveNotes)
	s.sites.HandleFunc("GET /api/v4/projects/{repo}/releases/{tag}", s.serveNotes)
}

func (s *Server) serveNotes(w http.ResponseWriter, r *http.Request) {
	repository := path.Join(strings.Replace(r.Host, "api.github.com", "github.com", 1), r.PathValue("owner"), r.PathValue("repo"))
	releases := []object{}
	for _, n := range slices.Backward(read(s, s.notes, strings.ToLower(repository))) {
		link := "https://" + repository + "/releases/tag/" + n.tag
		release := object{"tag_name": n.tag, "name": n.tag, "body": n.body, "html_url": link, "description": n.body, "_links": object{"self": link}}
		if n.tag == r.PathValue("tag") {
			writeJSON(w, release)
			return
		}
		releases = append(releases, release)
	}
	if r.PathValue("tag") != "" {
		refuse(w, http.StatusNotFound)
		return
	}
	query := r.URL.Query()
	size, _ := strconv.Atoi(cmp.Or(query.Get("per_page"), query.Get("limit"), "30"))
	page, _ := strconv.Atoi(query.Get("page"))
	size, page = max(size, 1), max(page, 1)
	if page*size < len(releases) {
		query.Set("page", strconv.Itoa(page+1))
		w.Header().Set("Link", "<https://"+r.Host+r.URL.EscapedPath()+"?"+query.Encode()+`>; rel="next"`)
	}
	writeJSON(w, releases[min((page-1)*size, len(releases)):min(page*size, len(releases))])
}
