package source

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	tfaddr "github.com/hashicorp/terraform-registry-address"
)

// maxLength leaves room for a signed download URL.
const maxLength = 8192

var (
	forcedGetter = regexp.MustCompile(`^([A-Za-z0-9]+)::`)
	urlScheme    = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	bucketHost   = regexp.MustCompile(`^[^/]+\.(amazonaws\.com(\.cn)?|googleapis\.com)/`)
	absolutePath = regexp.MustCompile(`^(/|[A-Za-z]:[/\\])`)
	localPath    = regexp.MustCompile(`^\.\.?($|[/\\])`)
	ociName      = regexp.MustCompile(`^[a-z0-9]+([._/-]+[a-z0-9]+)*$`)
	ociRef       = regexp.MustCompile(`^(\w[\w.-]{0,127}|[a-z0-9]+:[0-9a-f]{32,})$`)
)

// ParseModule reads a module's source. It refuses one that could run a command
// or leave its package. Errors never show credentials.
func ParseModule(text string) (Addr, error) {
	if err := checkText(text); err != nil {
		return Addr{}, err
	}
	if localPath.MatchString(text) {
		return Addr{Type: Local, Path: path.Clean(strings.ReplaceAll(text, `\`, "/"))}, nil
	}
	getter, rest := "", text
	if m := forcedGetter.FindStringSubmatch(text); m != nil {
		getter, rest = m[1], text[len(m[0]):]
	}
	rest, query, hasQuery := strings.Cut(rest, "?")
	scheme := urlScheme.FindString(rest)
	pkg, subdir, _ := strings.Cut(rest[len(scheme):], "//")
	scheme = strings.ToLower(strings.TrimSuffix(scheme, "://"))
	if getter == "" && scheme == "" && !hasQuery {
		if addr, ok := parseRegistry(pkg); ok {
			return addr.within(subdir)
		}
	}
	addr, err := parseRemote(getter, scheme, pkg, query)
	if err != nil {
		return Addr{}, err
	}
	return addr.within(subdir)
}

// ParseTerragrunt reads a source as Terragrunt does, which has a shorthand for
// gitlab.com where Terraform sees that host's registry.
func ParseTerragrunt(text string) (Addr, error) {
	if !strings.HasPrefix(text, "gitlab.com/") {
		return ParseModule(text)
	}
	rest, query, _ := strings.Cut(text, "?")
	parts := append(strings.SplitN(rest, "/", 4), "")
	if len(parts) < 4 {
		return Addr{}, errors.New("the source must name an owner and a repository: gitlab.com/OWNER/REPO")
	}
	return ParseModule("git::https://" + strings.TrimSuffix(path.Join(parts[:3]...), ".git") + ".git//" + parts[3] + "?" + query)
}

func checkText(text string) error {
	switch {
	case text == "":
		return errors.New("the source is empty")
	case len(text) > maxLength:
		return fmt.Errorf("the source is longer than %d bytes", maxLength)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("the source holds a control character or is not UTF-8")
	}
	return nil
}

// parseRemote reads what is neither local nor a plain registry address. pkg
// lies between the scheme and the subdirectory.
func parseRemote(getter, scheme, pkg, query string) (Addr, error) {
	web := scheme == "http" || scheme == "https"
	switch {
	case getter == "git", getter == "" && (scheme == "git" || scheme == "" && isGitShorthand(pkg)):
		return parseGit(scheme, pkg, query)
	case web && (getter == "" || getter == "http" || getter == "https"):
		return parseArchive(scheme, pkg, query)
	case getter == "" && scheme == "tfr":
		return parseTFR(pkg, query)
	case getter == "" && scheme == "oci":
		return parseOCI(pkg, query)
	case getter == "" && scheme == "ssh":
		return Addr{}, errors.New(`an ssh:// source needs "git::" in front`)
	case getter != "" || scheme != "" || bucketHost.MatchString(pkg) || absolutePath.MatchString(pkg):
		// Keys are written before an "@" or in the query, so neither is kept.
		masked := pkg[strings.LastIndex(pkg, "@")+1:]
		if scheme != "" {
			masked = scheme + "://" + masked
		}
		if getter != "" {
			masked = getter + "::" + masked
		}
		return Addr{Type: Other, URL: masked}, nil
	}
	return Addr{}, errors.New(`the source is not a registry address ([HOST/]NAMESPACE/NAME/SYSTEM, with no query), a local path (./ or ../) or a URL (git::https://…)`)
}

// within adds a subdirectory.
func (a Addr) within(subdir string) (Addr, error) {
	subdir = path.Join(a.Subdir, strings.TrimLeft(subdir, "/"))
	if subdir == ".." || strings.HasPrefix(subdir, "../") || strings.Contains(subdir, `\`) {
		return Addr{}, errors.New("the folder after // must lie inside the package, and be written with forward slashes")
	}
	if subdir == "." {
		subdir = ""
	}
	a.Subdir = subdir
	return a, nil
}

func parseRegistry(pkg string) (Addr, bool) {
	module, err := tfaddr.ParseModuleSource(pkg)
	if err != nil {
		return Addr{}, false
	}
	addr := Addr{Type: Registry, Path: module.Package.ForRegistryProtocol()}
	if strings.Count(pkg, "/") == 3 {
		addr.Host = module.Package.Host.String()
	}
	return addr, true
}

func parseTFR(pkg, query string) (Addr, error) {
	host, name, _ := strings.Cut(pkg, "/")
	addr, ok := parseRegistry(strings.TrimPrefix(pkg, "/"))
	if !ok || strings.Count(name, "/") != 2 || (host == "") != (addr.Host == "") {
		return Addr{}, errors.New("a tfr source is tfr://[HOST]/NAMESPACE/NAME/SYSTEM?version=VERSION")
	}
	var err error
	addr.Ref, err = parameter(query, "version")
	return addr, err
}

func parseOCI(pkg, query string) (Addr, error) {
	u, err := parseURL("oci", pkg)
	if err != nil {
		return Addr{}, err
	}
	addr := Addr{Type: OCI, Host: u.Host, Path: strings.Trim(u.Path, "/"), Login: login(u)}
	tag, tagErr := parameter(query, "tag")
	digest, digestErr := parameter(query, "digest")
	addr.Ref = tag + digest
	if tagErr != nil || digestErr != nil || tag != "" && digest != "" || !ociName.MatchString(addr.Path) || addr.Ref != "" && !ociRef.MatchString(addr.Ref) {
		return Addr{}, errors.New("an OCI source is oci://HOST/REPOSITORY, in lower case, with either ?tag=TAG or ?digest=DIGEST")
	}
	return addr, nil
}

func parseArchive(scheme, pkg, query string) (Addr, error) {
	u, err := parseURL(scheme, pkg)
	if err != nil {
		return Addr{}, err
	}
	addr := Addr{Type: Archive, Host: u.Host, Path: strings.Trim(u.Path, "/"), Login: login(u)}
	if addr.Format, err = parameter(query, "archive"); err != nil {
		return Addr{}, err
	}
	addr.Format = archiveFormat("."+addr.Format, u.Path)
	// A signature covers the other parameters as they are written.
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		if key, _, _ := strings.Cut(pair, "="); key != "" && key != "archive" && key != "checksum" {
			kept = append(kept, pair)
		}
	}
	u.User, u.RawQuery = nil, strings.Join(kept, "&")
	addr.URL = u.String()
	return addr, nil
}

// archiveFormat gives the format of the first name that ends in one.
func archiveFormat(names ...string) string {
	formats := [][2]string{
		{".zip", "zip"}, {".tar", "tar"},
		{".tar.gz", "tar.gz"}, {".tgz", "tar.gz"},
		{".tar.bz2", "tar.bz2"}, {".tbz2", "tar.bz2"},
		{".tar.xz", "tar.xz"}, {".txz", "tar.xz"},
	}
	for _, name := range names {
		for _, f := range formats {
			if strings.HasSuffix(name, f[0]) {
				return f[1]
			}
		}
	}
	return ""
}

var hostAndPort = regexp.MustCompile(`^([\pL\d_][\pL\d_.-]*|\[[0-9a-f:.]+\])(:\d{1,5})?$`)

// parseURL drops url.Parse's error, which quotes the URL with its login.
func parseURL(scheme, rest string) (*url.URL, error) {
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil || strings.Contains(rest, "#") || strings.ContainsFunc(u.Path, unicode.IsControl) {
		return nil, errors.New("the source is not a valid URL: only a port may follow the host's colon, and special characters must be %-escaped")
	}
	u.Host = strings.ToLower(u.Host)
	if scheme == "file" && u.Host == "" {
		return u, nil
	}
	if scheme == "file" || !hostAndPort.MatchString(u.Host) {
		return nil, errors.New("the source's host is not valid")
	}
	return u, nil
}

func login(u *url.URL) string {
	if password, ok := u.User.Password(); ok {
		return u.User.Username() + ":" + password
	}
	return u.User.Username()
}

// FindParameter returns the bytes that hold a query parameter's value in a
// source, or in the part of one that has the query.
func FindParameter(text, name string) (start, end int, ok bool) {
	at := strings.IndexByte(text, '?') + 1
	for pair := range strings.SplitSeq(text[at:], "&") {
		if strings.HasPrefix(pair, name+"=") {
			return at + len(name) + 1, at + len(pair), true
		}
		at += len(pair) + 1
	}
	return 0, 0, false
}

func parameter(query, name string) (string, error) {
	query = "?" + query
	start, end, _ := FindParameter(query, name)
	value, err := url.QueryUnescape(query[start:end])
	if err != nil || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return "", fmt.Errorf("the source's %s has an invalid %%-escape", name)
	}
	return value, nil
}

// ParseProvider reads a provider's source or lock address. A lone name means hashicorp/NAME.
func ParseProvider(text string) (Addr, error) {
	if err := checkText(text); err != nil {
		return Addr{}, err
	}
	provider, err := tfaddr.ParseProviderSource(text)
	if err != nil {
		return Addr{}, errors.New(`a provider's source is [HOST/]NAMESPACE/TYPE, in letters, digits and dashes, and TYPE has no "terraform-" in front`)
	}
	// "-" is the namespace that Terraform 0.12 left in state.
	if !provider.HasKnownNamespace() || provider.Namespace == tfaddr.LegacyProviderNamespace {
		provider.Namespace = "hashicorp"
	}
	addr := Addr{Type: Provider, Path: provider.Namespace + "/" + provider.Type}
	if strings.Count(text, "/") == 2 {
		addr.Host = provider.Hostname.String()
	}
	return addr, nil
}

// BuiltIn reports whether a provider is part of the tool, and so is never installed or locked.
func (a Addr) BuiltIn() bool {
	return a.Type == Provider && a.Host == "terraform.io" && strings.HasPrefix(a.Path, "builtin/")
}
