package source

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	scpLike  = regexp.MustCompile(`^([^/@:]+)@([^/@:]+):/?(.+)$`)
	sshUser  = regexp.MustCompile(`^\w[\w.+@-]*$`)
	commitID = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)
	// badRef is what git would take for an option, a refspec or a revision range.
	badRef = regexp.MustCompile(`^[-+/]|\.\.|@\{|[:?*\[\\~^]`)
)

// Immutable reports whether Ref is a commit ID, perhaps abbreviated, or an OCI digest.
func (a Addr) Immutable() bool {
	return a.Type == Git && commitID.MatchString(a.Ref) || a.Type == OCI && strings.Contains(a.Ref, ":")
}

func isGitShorthand(pkg string) bool {
	return strings.HasPrefix(pkg, "git@") || isHosted(pkg)
}

func isHosted(pkg string) bool {
	return strings.HasPrefix(pkg, "github.com/") || strings.HasPrefix(pkg, "bitbucket.org/")
}

// parseGit gives every spelling a URL with a scheme, as Terraform does.
func parseGit(scheme, pkg, query string) (Addr, error) {
	addr := Addr{Type: Git}
	switch {
	case scheme == "" && isHosted(pkg):
		parts := strings.SplitN(pkg, "/", 4)
		if len(parts) < 3 || parts[1] == "" || parts[2] == "" {
			return Addr{}, errors.New("the source must name an owner and a repository: " + parts[0] + "/OWNER/REPO")
		}
		if len(parts) == 4 {
			addr.Subdir = parts[3]
		}
		scheme, pkg = "https", strings.TrimSuffix(strings.Join(parts[:3], "/"), ".git")+".git"
	case scheme == "" && scpLike.MatchString(pkg):
		scheme, pkg = "ssh", scpLike.ReplaceAllString(pkg, "$1@$2/$3")
	case !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, scheme):
		// git runs a program for any other transport.
		return Addr{}, errors.New("a git source must be USER@HOST:PATH or an https, http, ssh, git or file URL")
	}
	u, err := parseURL(scheme, pkg)
	if err != nil {
		return Addr{}, err
	}
	addr.Host = u.Host
	addr.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git"), "/")
	if scheme != "file" {
		addr.Path = strings.TrimPrefix(addr.Path, "/")
	}
	// A dot segment would let the URL reach another repository than Path names.
	if addr.Path == "" || addr.Path[0] == '-' || slices.ContainsFunc(strings.Split(addr.Path, "/"), func(s string) bool { return s == ".." || s == "." }) {
		return Addr{}, errors.New(`the source must name a repository, with no leading "-" and no "." or ".." in its path`)
	}
	if addr.Login, err = takeLogin(u); err != nil {
		return Addr{}, err
	}
	addr.URL = u.String()
	if addr.Ref, err = parameter(query, "ref"); err != nil {
		return Addr{}, err
	}
	switch {
	case strings.Contains(addr.Ref, " "):
		return Addr{}, errors.New(`the ref holds a space; write a "+" as %2B`)
	case strings.Contains(addr.Ref, "//"):
		return Addr{}, errors.New("the //folder must come before ?ref=")
	case badRef.MatchString(addr.Ref):
		return Addr{}, errors.New("the ref is not the name of a tag, branch or commit")
	}
	return addr, nil
}

// takeLogin removes from a git URL what may be secret. An SSH user is not.
func takeLogin(u *url.URL) (string, error) {
	if u.User == nil {
		return "", nil
	}
	user, secret := u.User.Username(), login(u)
	u.User = nil
	if u.Scheme == "ssh" {
		if !sshUser.MatchString(user) {
			return "", errors.New("the source's SSH user is not valid")
		}
		u.User = url.User(user)
	}
	// Azure DevOps puts the organisation before the "@" of the URLs that it hands out.
	if secret == user && (u.Scheme == "ssh" || user == "git" || strings.HasPrefix(u.Path, "/"+user+"/")) {
		return "", nil
	}
	return secret, nil
}
