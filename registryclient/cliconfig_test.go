package registryclient_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/registrytest"
)

func TestWhereTokensAreFound(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the files have other names on Windows")
	}
	const (
		rc         = "credentials \"My-Reg.example.test\" {\n  token = \"rc\"\n}\nplugin_cache_dir = \"$HOME/x\"\n"
		login      = `{"credentials":{"my-reg.example.test":{"token":"login"},"other.example.test":{"token":"other"}}}`
		loginFile  = ".terraform.d/credentials.tfrc.json"
		terragrunt = "TG_TF_REGISTRY_TOKEN=terragrunt"
	)
	type files = registrytest.Files
	for name, test := range map[string]struct {
		files files
		env   string // ~ is the home folder
		want  string
	}{
		"rc file":                 {files{".terraformrc": rc}, "", "rc"},
		"BOM and CRLF":            {files{".terraformrc": "\ufeff" + strings.ReplaceAll(rc, "\n", "\r\n")}, "", "rc"},
		"login beats rc":          {files{".terraformrc": rc, loginFile: login}, "", "login"},
		"variable beats login":    {files{loginFile: login}, "TF_TOKEN_my__reg_example_test=env", "env"},
		"literal variable":        {nil, "TF_TOKEN_MY-REG.example.test:443=env", "env"},
		"empty variable":          {files{loginFile: login}, "TF_TOKEN_my__reg_example_test=", "login"},
		"named file hides login":  {files{"ci.tfrc": rc, loginFile: login}, "TF_CLI_CONFIG_FILE=~/ci.tfrc", "rc"},
		"named file is missing":   {files{loginFile: login}, "TF_CLI_CONFIG_FILE=~/none", ""},
		"tofurc":                  {files{".tofurc": rc, ".terraformrc": ""}, "", "rc"},
		"XDG":                     {files{"xdg/opentofu/credentials.tfrc.json": login}, "XDG_CONFIG_HOME=~/xdg", "login"},
		"Terragrunt, named host":  {nil, terragrunt + " TG_TF_DEFAULT_REGISTRY_HOST=my-reg.example.test", "terragrunt"},
		"Terragrunt, other hosts": {nil, terragrunt, ""},
		"host block": {files{".terraformrc": rc + `host "my-reg.example.test" {
  services = { "modules.v1" = "https://my-reg.example.test/v1/modules/" }
}`}, "", "rc"},
		"helper": {files{
			".terraformrc": `credentials_helper "vault" { args = ["from"] }`,
			".terraform.d/plugins/terraform-credentials-vault": "#!/bin/sh\necho \"{\\\"token\\\": \\\"$1-$2-$3\\\"}\"\n",
		}, "", "from-get-my-reg.example.test"},
	} {
		s := registrytest.Start(t)
		s.AddModule(registrytest.Module{Address: "my-reg.example.test/acme/net/aws", Version: "1.0.0"})
		variable := home(t, test.files)
		env := append(strings.Fields(strings.ReplaceAll(test.env, "~", strings.TrimPrefix(variable, "HOME="))), variable)
		equal(t, names(t, s.Client(t, env...), module("my-reg.example.test/acme/net/aws")), "1.0.0")
		if got := strings.TrimPrefix(s.Requests("/versions")[0].Authorization, "Bearer "); got != test.want {
			t.Errorf("%s: sent %q, want %q", name, got, test.want)
		}
		equal(t, s.Count(".well-known") == 0, name == "host block")
	}
}

func TestGitLabsRegistryTakesTheForgesToken(t *testing.T) {
	w := newWorld(t)
	w.forge = forgeAt("https://gitlab.com")
	w.RequireToken("gitlab.com", "forge-s3cret")
	w.AddModule(registrytest.Module{Address: "gitlab.com/acme/net/aws", Version: "1.0.0"})
	w.AddModule(registrytest.Module{Address: "reg.example.test/acme/net/aws", Version: "1.0.0"})
	c := w.run()
	equal(t, names(t, c, module("gitlab.com/acme/net/aws")), "1.0.0")
	equal(t, names(t, c, module("reg.example.test/acme/net/aws")), "1.0.0")
	for _, r := range w.Requests("reg.example.test") {
		equal(t, r.Authorization, "")
	}
}

// configFile returns the variable that names a new CLI configuration.
func configFile(t *testing.T, content string) string {
	return "TF_CLI_CONFIG_FILE=" + filepath.Join(strings.TrimPrefix(home(t, registrytest.Files{"rc": content}), "HOME="), "rc")
}

func TestHostsThatTheOperatorNamed(t *testing.T) {
	config := must(registryclient.LoadCLIConfig([]string{
		"TF_TOKEN_a_test=x",
		home(t, registrytest.Files{".docker/config.json": `{"auths":{"https://b.test/v1/":{}}}`}),
		configFile(t, `{
  "host": {"c.test": {"services": {"modules.v1": "http://d.test:8080/"}}},
  "provider_installation": {"network_mirror": {"url": "https://e.test/"}}
}`),
	}))
	equal(t, config.Hosts(), []string{"a.test", "b.test", "c.test", "d.test:8080", "e.test"})
}

func TestSparseAndUnusualConfigurations(t *testing.T) {
	const mirror = `"network_mirror": {"url": "https://a.test/"}`
	for content, want := range map[string]string{
		"":                         "",
		"# nothing\r\n":            "",
		"{}":                       "",
		`{"credentials": {}}`:      "", // What `terraform logout` leaves.
		`credentials "a.test" {}`:  "",
		"provider_installation {}": "",
		`{"credentials": {"a.test": {"token": "x", "organization": "acme"}}}`:                  "a.test",
		`credentials "a.test" { token = "x" }` + "\n" + `credentials "b.test" { token = "x" }`: "a.test b.test",
		`host "a.test" { services = { "login.v1" = { client = "cli" } } }`:                     "a.test",
		`{"provider_installation": [{` + mirror + `, "direct": {}}]}`:                          "a.test",
		`{"provider_installation": {` + mirror + `, "direct": {"exclude": ["a/b"]}}}`:          "a.test",
		`provider_installation { filesystem_mirror { path = "/providers" } }`:                  "",
	} {
		config, err := registryclient.LoadCLIConfig([]string{configFile(t, content)})
		if got := strings.Join(config.Hosts(), " "); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestABadCLIConfigurationNamesThePlaceAndNoToken(t *testing.T) {
	for content, want := range map[string]string{
		"credentials \"a.test\" {\n  token = s3cret\n}":                                  "line 2",
		`{"credentials": {"a.test": {"token": s3cret}}}`:                                 "not valid JSON",
		`credentials "a.test" { token = ["s3cret"] }`:                                    "wrong type",
		`credentials = "s3cret"`:                                                         "wrong type",
		"provider_installation {\n network_mirror { url = \"http://s3cret@a.test\" }\n}": "line 2: network_mirror",
	} {
		variable := configFile(t, content)
		_, err := registryclient.LoadCLIConfig([]string{variable})
		wantError(t, err, passing, want, strings.TrimPrefix(variable, "TF_CLI_CONFIG_FILE="))
	}
}
