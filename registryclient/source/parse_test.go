package source

import (
	"net/url"
	"strings"
	"testing"
)

func spellings() map[string]Addr {
	git := func(host, path, url, subdir, ref string) Addr {
		return Addr{Type: Git, Host: host, Path: path, URL: url, Subdir: subdir, Ref: ref}
	}
	withLogin := func(a Addr, login string) Addr { a.Login = login; return a }
	hub := git("github.com", "acme/net", "https://github.com/acme/net.git", "sub", "v1")
	own := git("git.example.test", "g/sub/net", "https://git.example.test/g/sub/net.git", "", "v1")
	return map[string]Addr{
		"./x/":      {Type: Local, Path: "x"},
		`..\a\b`:    {Type: Local, Path: "../a/b"},
		"../m//vpc": {Type: Local, Path: "../m/vpc"},
		"./":        {Type: Local, Path: "."},

		"Acme/Net/aws":                               {Type: Registry, Path: "Acme/Net/aws"},
		"acme/net/aws//modules/x/":                   {Type: Registry, Path: "acme/net/aws", Subdir: "modules/x"},
		"gitlab.com/a/b/c":                           {Type: Registry, Host: "gitlab.com", Path: "a/b/c"},
		"Reg.Example.test:8443/team__acme/net/aws":   {Type: Registry, Host: "reg.example.test:8443", Path: "team__acme/net/aws"},
		"tfr:///acme/net/aws//peering?version=1.2.0": {Type: Registry, Path: "acme/net/aws", Subdir: "peering", Ref: "1.2.0"},
		"tfr://r.example.test/a/b/c?version=1.2.0":   {Type: Registry, Host: "r.example.test", Path: "a/b/c", Ref: "1.2.0"},

		"github.com/acme/net//sub?ref=v1":                                           hub,
		"github.com/acme/net.git/sub?ref=v1":                                        hub,
		"git::github.com/acme/net.git//sub?ref=v1":                                  hub,
		"github.com/acme/net":                                                       git("github.com", "acme/net", hub.URL, "", ""),
		"bitbucket.org/acme/net//sub?ref=v1":                                        git("bitbucket.org", "acme/net", "https://bitbucket.org/acme/net.git", "sub", "v1"),
		"git@h.test:acme/infra/m.git//net?ref=v1":                                   git("h.test", "acme/infra/m", "ssh://git@h.test/acme/infra/m.git", "net", "v1"),
		"git::deploy@h.test:acme/m.git":                                             git("h.test", "acme/m", "ssh://deploy@h.test/acme/m.git", "", ""),
		"git::ssh://git@h.test:2222/a/m.git?depth=1&ref=net%2Fv1%2Bb&sshkey=SECRET": git("h.test:2222", "a/m", "ssh://git@h.test:2222/a/m.git", "", "net/v1+b"),
		"git::https://Git.Example.test/g/sub/net.git?ref=v1&depth=1":                own,
		"git::https://me:SECRET@git.example.test/g/sub/net.git?ref=v1":              withLogin(own, "me:SECRET"),
		"git::https://SECRET@git.example.test/g/sub/net.git//?ref=v1":               withLogin(own, "SECRET"),
		"git::https://org@dev.azure.com/org/My%20Proj/_git/r//sub?ref=v1":           git("dev.azure.com", "org/My Proj/_git/r", "https://dev.azure.com/org/My%20Proj/_git/r", "sub", "v1"),
		"git@ssh.dev.azure.com:v3/org/proj/r?ref=v1":                                git("ssh.dev.azure.com", "v3/org/proj/r", "ssh://git@ssh.dev.azure.com/v3/org/proj/r", "", "v1"),
		"git::file:///srv/m.git//sub?ref=v1":                                        git("", "/srv/m", "file:///srv/m.git", "sub", "v1"),

		"oci://r.test:5000/acme/net//sub?tag=1.2.0":                 {Type: OCI, Host: "r.test:5000", Path: "acme/net", Subdir: "sub", Ref: "1.2.0"},
		"oci://r.test/net?digest=sha256:" + strings.Repeat("a", 64): {Type: OCI, Host: "r.test", Path: "net", Ref: "sha256:" + strings.Repeat("a", 64)},

		"https://me:SECRET@h.test/m.zip//sub":       {Type: Archive, Host: "h.test", Path: "m.zip", URL: "https://h.test/m.zip", Format: "zip", Subdir: "sub", Login: "me:SECRET"},
		"https://h.test/f//*?z=%2F&archive=tgz&a=1": {Type: Archive, Host: "h.test", Path: "f", URL: "https://h.test/f?z=%2F&a=1", Format: "tar.gz", Subdir: "*"},
		"https://h.test/vanity":                     {Type: Archive, Host: "h.test", Path: "vanity", URL: "https://h.test/vanity"},

		"gcs::https://www.googleapis.com/storage/v1/b/m.zip":                {URL: "gcs::https://www.googleapis.com/storage/v1/b/m.zip"},
		"s3::https://s3.amazonaws.com/b/m.zip?aws_access_key_secret=SECRET": {URL: "s3::https://s3.amazonaws.com/b/m.zip"},
		"hg::https://me:SECRET@h.test/m":                                    {URL: "hg::https://h.test/m"},
		"b.s3.amazonaws.com/m.zip":                                          {URL: "b.s3.amazonaws.com/m.zip"},
		"/srv/modules/net":                                                  {URL: "/srv/modules/net"},
	}
}

func refusals() map[string]string {
	return map[string]string{
		"":                                    "empty",
		strings.Repeat("a", maxLength+1):      "longer than",
		"git::https://h.test/a\nb":            "control",
		"git::https://h.test/a%0Ab":           "valid URL",
		"modules/net":                         "local path",
		"acme/net/AWS":                        "registry address",
		"acme/net/aws?ref=v1":                 "registry address",
		"h.test/acme/net?ref=v1":              "registry address",
		"deploy@h.test:acme/m.git":            "registry address",
		"github.com/acme":                     "OWNER/REPO",
		"ssh://git@h.test/a/m.git":            "git::",
		"git::ssh://me:SECRET@h.test:a/m.git": "only a port",
		"git::ext::sh -c id":                  "git source must be",
		"git::helper://h.test/a":              "git source must be",
		"git::--upload-pack=id":               "git source must be",
		"git::../repo":                        "git source must be",
		"git::ssh://-oProxyCommand=id/a":      "host",
		"git::-oProxyCommand@h.test:a":        "SSH user",
		"git@h.test:-a":                       "name a repository",
		"git::https://h.test/a/%2E%2E/b":      "name a repository",
		"git::file://h.test/a":                "host",
		"github.com/a/b?ref=--upload-pack=id": "not the name",
		"github.com/a/b?ref=a:b":              "not the name",
		"github.com/a/b?ref=v1.0.0+b5":        "%2B",
		"github.com/a/b?ref=v1//sub":          "before ?ref=",
		"github.com/a/b?ref=%zz":              "escape",
		"github.com/a/b//../x?ref=v1":         "inside the package",
		"github.com/a/b/../../x":              "inside the package",
		"acme/net/aws//a/../..":               "inside the package",
		"tfr://acme/net/aws?version=1":        "tfr://[HOST]",
		"oci://r.test/a?tag=../x":             "OCI source",
		"oci://r.test/a?tag=1&digest=2":       "OCI source",
	}
}

func TestParseModule(t *testing.T) {
	for text, want := range spellings() {
		if got, err := ParseModule(text); err != nil || got != want {
			type fields Addr
			t.Errorf("%s:\n got %+v, %v\nwant %+v", text, fields(got), err, fields(want))
		}
	}
}

func TestParseModuleRefuses(t *testing.T) {
	for text, want := range refusals() {
		_, err := ParseModule(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestParseProvider(t *testing.T) {
	for text, want := range map[string]Addr{
		"aws":                              {Type: Provider, Path: "hashicorp/aws"},
		"Acme/Cloud":                       {Type: Provider, Path: "acme/cloud"},
		"Registry.OpenTofu.org/acme/cloud": {Type: Provider, Host: OpenTofuRegistry, Path: "acme/cloud"},
		"r.test:8443/acme/cloud":           {Type: Provider, Host: "r.test:8443", Path: "acme/cloud"},
		"a/b/c/d":                          {},
		"acme/../x":                        {},
		"me:SECRET@r.test/acme/cloud":      {},
	} {
		got, err := ParseProvider(text)
		if got != want || (err != nil) != (want == Addr{}) || err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	if addr, _ := ParseProvider("terraform.io/builtin/terraform"); !addr.BuiltIn() {
		t.Error("the terraform provider is built in")
	}
}

func FuzzParse(f *testing.F) {
	for text := range spellings() {
		f.Add(text)
	}
	for text := range refusals() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if addr, err := ParseProvider(text); err == nil && strings.Count(addr.Path, "/") != 1 {
			t.Errorf("provider path %q", addr.Path)
		}
		addr, err := ParseModule(text)
		if err != nil {
			return
		}
		if strings.HasPrefix(addr.Subdir, "/") || strings.Contains("/"+addr.Subdir+"/", "/../") {
			t.Errorf("subdir %q leaves the package", addr.Subdir)
		}
		if addr.Type != Git {
			return
		}
		u, err := url.Parse(addr.URL)
		if err != nil {
			t.Fatal(err)
		}
		_, password := u.User.Password()
		if password || u.Host != addr.Host || u.RawQuery != "" || strings.HasPrefix(u.Host, "-") || strings.HasPrefix(addr.Ref, "-") {
			t.Errorf("unsafe URL %q or ref %q", addr.URL, addr.Ref)
		}
	})
}
