package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/gitea"
	"github.com/tfbump/tfbump/scm/github"
	"github.com/tfbump/tfbump/scm/gitlab"
	localforge "github.com/tfbump/tfbump/scm/local"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/config"
)

const (
	local       = "local"
	urlVariable = "TFBUMP_PLATFORM_URL"
)

// Resolve completes a config for work on a forge: from the environment, from
// the CI job if this is one, and with paths taken from the folder of file.
func (s System) Resolve(cfg *config.Config, file string) error {
	dir := filepath.Dir(s.Path(file))
	if key := cfg.Commit.SigningKey; key != "" {
		cfg.Commit.SigningKey = s.fromConfig(dir, key)
	}
	p := &cfg.Platform
	if p.Type == local {
		p.URL = s.fromConfig(dir, strings.TrimPrefix(p.URL, "file://"))
		return nil
	}

	job, named := s.Job(), s.Getenv(urlVariable)
	if named != "" {
		var err error
		if p.URL, err = config.ParseURL(named); err != nil {
			return fmt.Errorf("%s: %w", urlVariable, err)
		}
	}
	if job != nil && p.URL == "" && cmp.Or(p.Type, job.Type) == job.Type {
		p.URL = job.URL
	}
	for forge, address := range map[string]string{"github": "https://github.com", "gitlab": "https://gitlab.com"} {
		if p.Type == forge && p.URL == "" || p.Type == "" && strings.EqualFold(p.URL, address) {
			p.Type, p.URL = forge, address
		}
	}
	switch {
	case job != nil && strings.EqualFold(p.URL, job.URL):
		p.Type = cmp.Or(p.Type, job.Type)
		if len(cfg.Repositories) == 0 {
			cfg.Repositories = []string{job.Repository}
		}
	case job != nil && named == "" && p.URL != "":
		// Whoever can open a pull request may have written the file; only the job is the operator's.
		return fmt.Errorf("%s would send this job's token to %s, but the job runs on %s; if that is meant, set %s to that address in the job",
			file, p.URL, job.URL, urlVariable)
	case p.Type == "":
		return fmt.Errorf("which forge? Set platform.type in %s to github, gitlab, gitea or local (tfbump init writes the file)", file)
	case p.URL == "":
		return fmt.Errorf("set platform.url in %s to the address of your %s", file, p.Type)
	}
	return nil
}

func (s System) fromConfig(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(cmp.Or(s.Getenv("HOME"), s.Getenv("USERPROFILE")), rest)
	}
	return under(dir, path)
}

// token returns the forge's token and the variable that holds it, or should.
func (s System) token(forge string) (token, variable string) {
	for _, variable := range []string{"TFBUMP_TOKEN", strings.ToUpper(forge) + "_TOKEN"} {
		if token := s.Getenv(variable); token != "" {
			return token, variable
		}
	}
	return "", "TFBUMP_TOKEN"
}

func (s System) app(id int64) (*scm.App, error) {
	// Some secret stores keep a key on one line.
	if key := s.Getenv("TFBUMP_APP_KEY"); key != "" {
		return &scm.App{ID: id, PrivateKey: []byte(strings.ReplaceAll(key, `\n`, "\n"))}, nil
	}
	file := s.Getenv("TFBUMP_APP_KEY_FILE")
	if file == "" {
		return nil, errors.New("platform.app_id needs the App's private key: put it in TFBUMP_APP_KEY, or its path in TFBUMP_APP_KEY_FILE")
	}
	key, err := os.ReadFile(s.Path(file))
	if err != nil {
		// Without the path, in case the key itself was put there.
		return nil, fmt.Errorf("cannot read the file that TFBUMP_APP_KEY_FILE names: %w", errors.Unwrap(err))
	}
	return &scm.App{ID: id, PrivateKey: key}, nil
}

func (o Options) forgeHTTP() *http.Client {
	opts := o.transport()
	if o.Quota != nil {
		opts.Quota = func(_, resource string, remaining int) { o.Quota(resource, remaining) }
	}
	return transport.New(opts)
}

func (o Options) forge(client *http.Client, gitClient *git.Client, store *cache.Store) (scm.Forge, error) {
	platform := o.Config.Platform
	opts := scm.Options{URL: platform.URL, HTTP: client, Git: gitClient, Cache: store, Shards: o.Shards, Now: o.Now, Sleep: o.Sleep}
	var err error
	switch {
	case platform.Type == local:
	case platform.AppID != 0:
		opts.App, err = o.app(platform.AppID)
	default:
		opts.Token, opts.TokenVar = o.token(platform.Type)
		err = o.Job().checkToken(platform, opts.Token)
	}
	if err != nil {
		return nil, err
	}
	return map[string]func(scm.Options) (scm.Forge, error){
		"github": github.New, "gitlab": gitlab.New, "gitea": gitea.New, local: localforge.New,
	}[platform.Type](opts)
}

// sourcesOn lets modules on the forge's own host be read with its token.
func sourcesOn(forge scm.Forge) *registryclient.Forge {
	platform := forge.Traits()
	if platform.Type == local {
		return nil
	}
	return &registryclient.Forge{
		Type: platform.Type, URL: platform.URL,
		Login: func(ctx context.Context, repository string) (user, token string, err error) {
			remote, err := forge.Remote(ctx, &scm.Repo{Name: repository, CloneURL: platform.URL + "/" + repository + ".git"})
			return remote.User, remote.Password, err
		},
	}
}
