package registryclient

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
)

// Site is a repository's place on the web. The zero value links to nothing.
type Site struct {
	URL   string
	Forge string // github, gitlab, gitea or bitbucket; empty if unknown

	root, name string // of the forge, and OWNER/REPO in it
	ours       bool   // on the forge that this run works on
}

// Site returns the pages of a Git address.
func (c *Client) Site(repo source.Addr) Site {
	u, err := url.Parse(repo.URL)
	if err != nil || u.Host == "" {
		return Site{}
	}
	root := &url.URL{Scheme: u.Scheme, Host: u.Host}
	if u.Scheme != "http" && u.Scheme != "https" {
		root = &url.URL{Scheme: "https", Host: u.Hostname()}
	}
	s := Site{name: repo.Path, Forge: map[string]string{
		"github.com": "github", "gitlab.com": "gitlab", "codeberg.org": "gitea", "gitea.com": "gitea", "bitbucket.org": "bitbucket",
	}[root.Host]}
	if name := c.gitRoutes(repo)[0].onForge; name != "" {
		root, s.name, s.Forge, s.ours = c.forgeURL(), name, c.opts.Forge.Type, true
	}
	s.root, s.URL = strings.TrimSuffix(root.String(), "/"), root.JoinPath(s.name).String()
	return s
}

// File links to a file at a tag, branch or commit.
func (s Site) File(ref, file string) string {
	switch {
	case s.Forge == "gitea" && fullCommit.MatchString(ref):
		return s.page("src/commit", ref, file)
	case s.Forge == "gitea" || s.Forge == "bitbucket":
		return s.page("src", ref, file)
	}
	return s.page("blob", ref, file)
}

// Compare links to the commits between two tags.
func (s Site) Compare(from, to string) string {
	if s.Forge == "bitbucket" {
		return s.page("branches/compare", to+"\r"+from)
	}
	return s.page("compare", from+"..."+to)
}

func (s Site) page(parts ...string) string {
	if s.URL == "" || strings.Contains(s.URL, "/_git/") || strings.Contains(s.URL, "dev.azure.com/") {
		return "" // Azure DevOps has no such paths.
	}
	prefix := "/"
	if s.Forge == "gitlab" {
		prefix = "/-/"
	}
	return s.URL + (&url.URL{Path: prefix + path.Join(parts...)}).EscapedPath()
}

// Note is the text of a release on a forge.
type Note struct{ Tag, Body string }

// Notes returns one page, counted from 1, of a repository's releases, newest
// first, and whether there may be another. A forge of unknown make has none.
func (c *Client) Notes(ctx context.Context, site Site, page int) (notes []Note, more bool, err error) {
	const size = 50 // Gitea's most.
	name := (&url.URL{Path: site.name}).EscapedPath()
	var api string
	switch {
	case site.root == "https://github.com":
		api = "https://api.github.com/repos/" + name
	case site.Forge == "github" && strings.HasSuffix(site.root, ".ghe.com"):
		api = strings.Replace(site.root, "://", "://api.", 1) + "/repos/" + name
	case site.Forge == "github":
		api = site.root + "/api/v3/repos/" + name
	case site.Forge == "gitea":
		api = site.root + "/api/v1/repos/" + name
	case site.Forge == "gitlab":
		api = site.root + "/api/v4/projects/" + url.PathEscape(site.name)
	default:
		return nil, false, nil
	}
	var r request
	if r.url, err = url.Parse(fmt.Sprintf("%s/releases?per_page=%d&limit=%[2]d&page=%d", api, size, page)); err != nil {
		return nil, false, denied("%s is not a repository's address", site.URL)
	}
	if site.root == "https://github.com" {
		r.auth.token = c.opts.GitHubToken
	}
	if site.ours {
		if _, r.auth.token, err = c.opts.Forge.Login(ctx, site.name); optional(err) != nil {
			return nil, false, err
		}
	}
	releases, err := getJSON[[]struct {
		Tag               string `json:"tag_name"`
		Body, Description string
		Draft             bool // Those who can push see these too.
	}](ctx, c, r, maxListing)
	for _, release := range releases {
		if !release.Draft {
			notes = append(notes, Note{release.Tag, cmp.Or(release.Body, release.Description)})
		}
	}
	return notes, len(releases) == size, err
}
