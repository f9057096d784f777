package main

import (
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type object = map[string]any

// serveGitHub adds the parts of api.github.com from which Renovate reads tags
// and changelogs. tfbump reads the same with git.
func (s *upstreams) serveGitHub() {
	rest := func(path string, answer func(*upstream) object) {
		s.Handle("GET api.github.com/repos/{owner}/{name}"+path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.answer(w, r.PathValue("owner")+"/"+r.PathValue("name"), answer)
		}))
	}
	rest("", func(*upstream) object { return object{"default_branch": "main"} })
	rest("/git/trees/main", func(u *upstream) object {
		return object{"tree": []object{{"type": "blob", "path": "CHANGELOG.md", "sha": objectID(u.changelog())}}}
	})
	rest("/git/blobs/{id}", func(u *upstream) object { return object{"encoding": "base64", "content": []byte(u.changelog())} })

	s.Handle("POST api.github.com/graphql", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var q query
		if err := json.NewDecoder(r.Body).Decode(&q); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.answer(w, q.Variables.Owner+"/"+q.Variables.Name, q.page)
	}))
}

func (s *upstreams) answer(w http.ResponseWriter, repository string, answer func(*upstream) object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range slices.Concat(s.modules, s.providers, []*upstream{s.core}) {
		if u.repository == repository {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer(u)) // The client may have gone.
			return
		}
	}
	w.WriteHeader(http.StatusNotFound)
}

// query asks for a page of a repository's tags or releases, newest first.
type query struct {
	Query     string
	Variables struct {
		Owner, Name, Cursor string
		Count               int
	}
}

func (q *query) page(u *upstream) object {
	start, _ := strconv.Atoi(q.Variables.Cursor)
	end := min(start+q.Variables.Count, len(u.releases))
	nodes := []object{}
	for i := start; i < end; i++ {
		r := u.releases[len(u.releases)-1-i]
		tag := "v" + r.version
		if strings.Contains(q.Query, "refs/tags/") {
			nodes = append(nodes, object{"version": tag, "target": object{"type": "Commit", "oid": objectID(tag), "releaseTimestamp": r.date}})
			continue
		}
		nodes = append(nodes, object{
			"version": tag, "name": tag, "id": len(u.releases) - i, "description": r.notes, "releaseTimestamp": r.date,
			"isDraft": false, "isPrerelease": false, "url": "https://github.com/" + u.repository + "/releases/tag/" + tag,
		})
	}
	page := object{"nodes": nodes, "pageInfo": object{"hasNextPage": end < len(u.releases), "endCursor": strconv.Itoa(end)}}
	return object{"data": object{"repository": object{"isRepoPrivate": false, "payload": page}}}
}

func objectID(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }
