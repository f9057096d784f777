package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/scan"
)

// configName is the operator's file, as the user knows it: that of --config,
// else the working folder's, else the one at the top of its repository, where
// init writes it.
func (a *app) configName() string {
	if a.configFile == "" && !exists(a.Path(config.FileName)) {
		if f, err := a.locate(nil); err == nil {
			return a.configAt(f.top)
		}
	}
	return cmp.Or(a.configFile, config.FileName)
}

func (a *app) configAt(top string) string { return a.shortest(filepath.Join(top, config.FileName)) }

// misnamed refuses to pass over a file whose name is nearly that of a missing config.
func (a *app) misnamed(missing string) error {
	if yml := strings.TrimSuffix(missing, ".yaml") + ".yml"; exists(a.Path(yml)) {
		return fmt.Errorf("rename %s to %s, or name it with --config", yml, config.FileName)
	}
	return nil
}

// readConfig reads just enough for the parser to refuse a file that is too large.
func (a *app) readConfig(name string) ([]byte, error) {
	file, err := os.Open(a.Path(name))
	if err == nil {
		defer file.Close()
		var content []byte
		if content, err = io.ReadAll(io.LimitReader(file, config.MaxSize+1)); err == nil {
			return content, nil
		}
	}
	return nil, fmt.Errorf("cannot read the config %s: %w", name, errors.Unwrap(err))
}

func (a *app) parseConfig(name string) (*config.Config, error) {
	content, err := a.readConfig(name)
	if err != nil {
		return nil, err
	}
	return config.Parse(name, content)
}

// config reads the operator's file. Only one that --config names must exist.
func (a *app) config() (*config.Config, error) {
	cfg, err := a.parseConfig(a.configName())
	if a.configFile != "" || !errors.Is(err, fs.ErrNotExist) {
		return cfg, err
	}
	return config.Default(), cmp.Or(a.misnamed(config.FileName), a.misnamed(a.configName()))
}

// layeredConfig lays a repository's own file over the operator's.
func (a *app) layeredConfig(own string) (*config.Config, error) {
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	content, err := a.readConfig(own)
	if err == nil {
		cfg.Policy, err = cfg.Policy.With(own, content)
	}
	return cfg, err
}

// fleetConfig is the config of a command that works on a forge, and on the
// repositories named, if any are.
func (a *app) fleetConfig(repositories []string) (*config.Config, error) {
	for _, name := range repositories {
		if err := config.CheckRepository(name); err != nil {
			return nil, err
		}
	}
	cfg, err := a.config()
	if err == nil {
		err = a.Resolve(cfg, a.configName())
	}
	for _, name := range repositories {
		if err == nil {
			err = cfg.Platform.CheckOwner(name)
		}
	}
	if err == nil && len(repositories)+len(cfg.Repositories) == 0 && cfg.Platform.Type != "local" {
		err = fmt.Errorf(`which repositories? Name them as OWNER/REPO, or set repositories: ["OWNER/*"] in %s`, a.configName())
	}
	return cfg, err
}

// folder is where a command on local files works.
type folder struct {
	top    string // absolute: the top of the git repository, or else see widen
	dir    string // what was selected, slash-separated below top; empty for all
	config *config.Config
}

// locate finds the folder that a command's optional argument names.
func (a *app) locate(args []string) (folder, error) {
	name := "."
	if len(args) > 0 {
		name = args[0]
	}
	dir, err := resolve(a.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return folder{}, fmt.Errorf("there is no folder %s", name)
	} else if err != nil {
		return folder{}, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return folder{}, fmt.Errorf("%s is a file; name its folder, %s", name, filepath.Dir(name))
	}
	// Looking for .git saves starting git, and works without it.
	for top, below := dir, ""; ; top, below = filepath.Dir(top), filepath.Join(filepath.Base(top), below) {
		if exists(filepath.Join(top, ".git")) {
			return folder{top: top, dir: filepath.ToSlash(below)}, nil
		}
		if top == filepath.Dir(top) {
			return folder{top: dir}, nil
		}
	}
}

// folder locates the folder and reads its config: the file at its top, laid
// over that of --config as it would be in a run.
func (a *app) folder(ctx context.Context, args []string) (f folder, err error) {
	if f, err = a.locate(args); err != nil {
		return f, err
	}
	f = a.widen(ctx, f)
	if name := filepath.Base(f.top); config.Guess(name) != "" && !exists(filepath.Join(f.top, ".git")) {
		a.note("%s is in no git repository, so it is read alone and its name gives no environment. For that, name the folder above it.", name)
	}
	own := a.configAt(f.top)
	switch hasOwn := exists(a.Path(own)); {
	case !hasOwn:
		if a.configFile == "" {
			if err := a.misnamed(own); err != nil {
				return f, err
			}
			if name := a.configName(); exists(a.Path(name)) {
				a.note("Using the working folder's config, %s, as %s has none.", name, f.top)
			}
		}
		f.config, err = a.config()
	case a.configFile == "":
		f.config, err = a.parseConfig(own)
	default:
		f.config, err = a.layeredConfig(own)
	}
	return f, err
}

// widen lets the working folder stand for a missing git repository, where f
// shows that it is only a part of it. A home folder or a disk is no project.
func (a *app) widen(ctx context.Context, f folder) folder {
	here, err := resolve(a.Path("."))
	home, _ := resolve(cmp.Or(a.Getenv("HOME"), a.Getenv("USERPROFILE"), "/"))
	below, _ := filepath.Rel(here, f.top)
	if err != nil || here == home || here == filepath.Dir(here) || below == "." || !filepath.IsLocal(below) ||
		exists(filepath.Join(f.top, ".git")) || exists(filepath.Join(f.top, config.FileName)) {
		return f
	}
	whole := folder{top: here, dir: filepath.ToSlash(below)}
	if config.Guess(whole.dir) != "" || exists(a.Path(config.FileName)) {
		return whole
	}
	if alone, err := scan.Tree(ctx, os.DirFS(f.top), scan.Options{}); err == nil && alone.Above {
		return whole
	}
	return f // The command's own scan reports any error.
}

// shortest names an absolute path from the working folder, if that is shorter.
func (a *app) shortest(path string) string {
	if here, err := resolve(a.Path(".")); err == nil {
		if relative, err := filepath.Rel(here, path); err == nil && len(relative) < len(path) {
			return relative
		}
	}
	return path
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
