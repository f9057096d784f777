// Package demo sets up an example for the real pipeline: a git repository on
// the local platform, and a stand-in for the upstreams that it uses.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/lock"
)

//go:embed example.txtar
var example []byte

const (
	provider = "acme/cloud"
	locked   = "4.2.0"
	gitHost  = "git.example.com"
)

// Demo is the example, ready to run on.
type Demo struct {
	// System reaches nothing but the stand-in, and has none of the user's settings.
	System     wire.System
	Config     *config.Config
	Repository string // its folder

	upstreams *registrytest.Server
	cache     string
}

// New makes the example's repository in dir, where it stays after Close.
func New(ctx context.Context, dir string) (*Demo, error) {
	d := &Demo{
		Config: config.Default(), Repository: filepath.Join(dir, "acme", "infra"),
		upstreams: registrytest.New(), cache: filepath.Join(dir, ".cache"),
	}
	d.Config.Platform = config.Platform{Type: "local", URL: dir}
	d.Config.AllowedHosts = []string{gitHost, source.TerraformRegistry} // So that nothing asks DNS about them.
	d.System = wire.System{Env: append(d.upstreams.Environ(), "TFBUMP_CACHE_DIR="+d.cache), Base: d.upstreams}
	if err := d.commit(ctx, d.publish()); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close stops the stand-in.
func (d *Demo) Close() {
	d.upstreams.Close()
	_ = os.RemoveAll(d.cache) // It is in a temporary folder anyway.
}

// publish releases the example's modules and provider, and returns the repository's files.
func (d *Demo) publish() registrytest.Files {
	folders := map[string]registrytest.Files{}
	var releases []string
	for _, file := range txtar.Parse(example).Files {
		folder, name, _ := strings.Cut(file.Name, "/")
		if folder != "infra" && folder != "provider" {
			version, rest, _ := strings.Cut(name, "/")
			folder, name = folder+"/"+version, rest
			releases = append(releases, folder)
		}
		if folders[folder] == nil {
			folders[folder] = registrytest.Files{}
		}
		folders[folder][name] = string(file.Data)
	}

	previous := map[string]registrytest.Files{}
	for _, release := range slices.Compact(releases) {
		name, version, _ := strings.Cut(release, "/")
		files := registrytest.Files{}
		maps.Copy(files, previous[name])
		maps.Copy(files, folders[release])
		previous[name] = files
		d.upstreams.AddModule(registrytest.Module{Address: "acme/" + name + "/cloud", Version: version, Files: files})
	}
	for _, version := range []string{locked, "4.3.0", "4.4.0"} {
		changelog := folders["provider"]["CHANGELOG.md"]
		d.upstreams.AddProvider(registrytest.Provider{
			Address: provider, Version: version, Repository: gitHost + "/acme/terraform-provider-cloud",
			Changelog: changelog[strings.Index(changelog, "## "+version):],
		})
	}

	hashes := strings.Join(d.upstreams.Hashes(provider, locked, d.Config.Policy.LockPlatforms...), "\",\n    \"")
	for environment, constraint := range map[string]string{"prod": locked, "staging": "~> 4.2", "dev": "~> 4.0"} {
		folders["infra"]["envs/"+environment+"/"+lock.Name] = fmt.Sprintf(
			"provider %q {\n  version     = %q\n  constraints = %q\n  hashes = [\n    \"%s\",\n  ]\n}\n",
			source.TerraformRegistry+"/"+provider, locked, constraint, hashes)
	}
	return folders["infra"]
}

func (d *Demo) commit(ctx context.Context, files registrytest.Files) error {
	for name, content := range files {
		path := filepath.Join(d.Repository, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"add", "."},
		{"-c", "user.name=" + d.Config.Commit.AuthorName, "-c", "user.email=" + d.Config.Commit.AuthorEmail, "commit", "--message=Add three environments"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = d.Repository, d.System.Env
		if out, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("the demo needs git: %w\n%s", err, out)
		}
	}
	return nil
}
