package wire

import (
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

const (
	actions  = "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://ghe.example GITHUB_REPOSITORY=acme/infra "
	gitlabCI = "GITLAB_CI=true CI_SERVER_URL=https://lab.example/ CI_PROJECT_PATH=acme/team/infra CI_JOB_TOKEN=job "
)

func resolved(t *testing.T, system System, yaml string) (*config.Config, error) {
	t.Helper()
	cfg, err := config.Parse("c.yaml", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return cfg, system.Resolve(cfg, "etc/c.yaml")
}

func TestResolve(t *testing.T) {
	for _, tc := range []struct{ env, yaml, want string }{
		{"", "platform: {type: gitlab}", "gitlab https://gitlab.com "},
		{"", "platform: {url: https://GitHub.com/}", "github https://github.com "},
		{"", "platform: {type: local, url: ../repos}", "local repos "},
		{"HOME=home", "platform: {type: local, url: ~/repos}", "local " + filepath.Join("home", "repos")},
		{"", "platform: {url: https://git.example}", "which forge?"},
		{"TFBUMP_PLATFORM_URL=https://a:s3cret@b.example", "", "TFBUMP_PLATFORM_URL: the address must have no login"},
		{actions, "", "github https://ghe.example acme/infra"},
		{actions, "platform: {type: github}\nrepositories: [acme/*]", "github https://ghe.example acme/*"},
		{actions + "GITEA_ACTIONS=true", "", "gitea https://ghe.example acme/infra"},
		{gitlabCI, "", "gitlab https://lab.example acme/team/infra"},
		{actions, "platform: {type: github, url: https://other.example}", "would send this job's token to https://other.example"},
		{actions, "platform: {url: http://ghe.example}", "would send"},
		{actions, "platform: {url: https://ghe.example:8443}", "would send"},
		{actions, "platform: {type: gitlab}", "would send this job's token to https://gitlab.com"},
		{gitlabCI, "platform: {url: https://lab.example.other.example}", "would send"},
		{actions + "TFBUMP_PLATFORM_URL=https://tea.example", "platform: {type: gitea, url: https://other.example}", "gitea https://tea.example "},
	} {
		cfg, err := resolved(t, System{Env: strings.Fields(tc.env)}, tc.yaml)
		got := cfg.Platform.Type + " " + cfg.Platform.URL + " " + strings.Join(cfg.Repositories, ",")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s with %q\n got %s\nwant %s", tc.env, tc.yaml, got, tc.want)
		}
	}
}

func TestTokenIsTheForgesOwn(t *testing.T) {
	system := System{Env: []string{"GITHUB_TOKEN=hub\n", "TFBUMP_TOKEN="}}
	if token, variable := system.token("github"); token != "hub" || variable != "GITHUB_TOKEN" {
		t.Errorf("github gets %q from %s", token, variable)
	}
	if token, _ := system.token("gitea"); token != "" {
		t.Errorf("gitea gets %q", token)
	}
	system.Env = append(system.Env, "TFBUMP_TOKEN=own")
	if token, _ := system.token("github"); token != "own" {
		t.Errorf("github gets %q", token)
	}
}

func TestAppKey(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "key"), []byte("a\nb"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, variable := range []string{`TFBUMP_APP_KEY=a\nb`, "TFBUMP_APP_KEY_FILE=key"} {
		if app, err := (System{Dir: dir, Env: []string{variable}}).app(7); err != nil || string(app.PrivateKey) != "a\nb" {
			t.Errorf("%s: %v, %v", variable, app, err)
		}
	}
	if _, err := (System{Dir: dir, Env: []string{"TFBUMP_APP_KEY_FILE=s3cret"}}).app(7); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a missing file: %v", err)
	}
}

func TestGitLabsJobTokenIsExplained(t *testing.T) {
	for _, env := range []string{"", "TFBUMP_TOKEN=job"} {
		system := System{Env: append(strings.Fields(gitlabCI+env), "TFBUMP_CACHE_DIR="+t.TempDir())}
		cfg, _ := resolved(t, system, "")
		if _, err := Fleet(Options{System: system, Config: cfg}); err == nil || !strings.Contains(err.Error(), "CI_JOB_TOKEN cannot open merge requests") {
			t.Errorf("%q: %v", env, err)
		}
	}
}

func TestAdviceOnGitHubsJobToken(t *testing.T) {
	for _, tc := range []struct {
		env, repository string
		action          updater.Action
		want            string
	}{
		{"GITHUB_TOKEN=ghs_1", "acme/infra", updater.Created, "do not start your workflows"},
		{"GITHUB_TOKEN=ghs_1 TFBUMP_TOKEN=ghs_1", "acme/infra", updater.Failed, "allow GitHub Actions to create pull requests"},
		{"GITHUB_TOKEN=ghs_1", "acme/other", updater.Unchanged, "can write only to acme/infra"},
		{"GITHUB_TOKEN=ghs_1", "Acme/Infra", updater.Unchanged, ""},
		{"GITHUB_TOKEN=ghp_1", "acme/other", updater.Created, ""},
		{"GITHUB_TOKEN=ghs_1 TFBUMP_TOKEN=ghs_2", "acme/other", updater.Created, ""},
	} {
		fleet := &updater.Fleet{Repositories: []*updater.Result{{Repository: tc.repository, Updates: []updater.Update{{Action: tc.action}}}}}
		got := strings.Join(System{Env: strings.Fields(actions + tc.env)}.Job().Advice(config.Platform{Type: "github"}, fleet), "\n")
		if !strings.Contains(got, tc.want) || tc.want == "" && got != "" {
			t.Errorf("%+v: %q", tc, got)
		}
	}
}

func TestOnlyRunsAreGuarded(t *testing.T) {
	upstreams := registrytest.Start(t)
	server := httptest.NewTLSServer(upstreams)
	defer server.Close()
	certificate := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	env, host := append(upstreams.Environ(), "SSL_CERT_FILE="+certificate), server.Listener.Addr().String()
	upstreams.AddModule(registrytest.Module{Address: host + "/acme/net/aws", Version: "1.0.0"})
	for name, tc := range map[string]struct {
		build  func(Options) (*Pipeline, error)
		yaml   string
		denied bool
	}{
		"folder":          {Folder, "", false},
		"run":             {Fleet, "platform: {type: gitea, url: https://tea.example}", true},
		"allowed host":    {Fleet, "platform: {type: gitea, url: https://tea.example}\nallowed_hosts: ['" + host + "']", false},
		"the forge's own": {Fleet, "platform: {type: gitea, url: 'https://" + host + "'}", false},
	} {
		system := System{Env: slices.Concat(env, []string{"TFBUMP_CACHE_DIR=" + t.TempDir(), "TFBUMP_TOKEN=t"})}
		cfg, _ := resolved(t, system, tc.yaml)
		pipeline, err := tc.build(Options{System: system, Config: cfg})
		if err != nil {
			t.Fatal(err)
		}
		_, err = pipeline.Registry.Releases(t.Context(), source.Addr{Type: source.Registry, Host: host, Path: "acme/net/aws"})
		if errors.Is(err, transport.ErrDenied) != tc.denied || !tc.denied && err != nil {
			t.Errorf("%s: %v", name, err)
		}
		pipeline.Close()
	}
}

func TestSourcesGetTheTokenHoweverTheForgeIsSpelt(t *testing.T) {
	for yaml, want := range map[string]string{
		"{type: github, url: 'https://api.github.com'}":     "https://github.com",
		"{type: gitlab, url: 'https://lab.example/api/v4'}": "https://lab.example",
		"{type: gitea, url: 'https://tea.example/api/v1'}":  "https://tea.example",
	} {
		system := System{Env: []string{"TFBUMP_CACHE_DIR=" + t.TempDir(), "TFBUMP_TOKEN=t"}}
		cfg, _ := resolved(t, system, "platform: "+yaml)
		pipeline, err := Fleet(Options{System: system, Config: cfg})
		if err != nil {
			t.Fatal(err)
		}
		if got := sourcesOn(pipeline.Forge).URL; got != want {
			t.Errorf("%s: sources on %s get it, want %s", yaml, got, want)
		}
		pipeline.Close()
	}
}
