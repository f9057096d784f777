package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tfbump/tfbump/scm/cache"
)

// Repo is a remote's bare copy in the cache. It is safe for concurrent use.
type Repo struct {
	client *Client
	remote *peer
	folder *cache.Folder

	batches batches

	mu     sync.Mutex
	reader *reader
	trees  map[string][]entry
	closed bool
}

// maxPacks bounds a copy's growth, as every fetch adds a pack. Starting afresh
// costs one shallow fetch, which is less than repacking would.
const maxPacks = 200

// Open returns the copy, creating it if it is missing or damaged. It does not
// touch the network. remote is asked before each contact, as tokens expire.
func (c *Client) Open(ctx context.Context, remote func(context.Context) (Remote, error)) (*Repo, error) {
	now, err := remote(ctx)
	if err != nil {
		return nil, err
	}
	u, err := parseURL(now.URL)
	if err != nil {
		return nil, err
	}
	key := withoutLogin(now.URL, u)
	if !now.Trusted && now.Password != "" {
		// What one scanned repository's login fetched must not serve another that lacks it.
		key += " " + now.User + ":" + now.Password
	}
	folder, err := c.opts.Cache.Hold(ctx, "git", key, tidy)
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache folder: %w", err)
	}
	return &Repo{client: c, remote: &peer{ask: remote}, folder: folder, trees: map[string][]entry{}}, nil
}

// tidy removes what killed processes left behind.
func tidy(dir string) {
	_ = os.RemoveAll(filepath.Join(dir, "tmp"))
	packDir, packs := filepath.Join(dir, "objects", "pack"), 0
	files, err := os.ReadDir(packDir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "tmp_") {
			_ = os.Remove(filepath.Join(packDir, file.Name()))
		} else if strings.HasSuffix(file.Name(), ".pack") {
			packs++
		}
	}
	if err != nil || packs > maxPacks {
		_ = os.RemoveAll(dir)
	}
}

// Close stops the repository's helper processes.
func (r *Repo) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopReader()
	r.closed, r.trees = true, map[string][]entry{}
	return r.folder.Release()
}

func (r *Repo) path(parts ...string) string {
	return filepath.Join(r.folder.Path, filepath.Join(parts...))
}

// scratch makes a GIT_DIR over our objects for one process, in the object format
// that id shows, and returns the environment that selects it.
func (r *Repo) scratch(env environment, id string, shallow []string) (_ environment, remove func(), err error) {
	if err := errors.Join(os.MkdirAll(r.path("objects", "pack"), 0o700), os.MkdirAll(r.path("tmp"), 0o700)); err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(r.path("tmp"), "")
	if err != nil {
		return nil, nil, err
	}
	files := map[string]string{
		"HEAD":   "ref: refs/heads/main\n",
		"config": "[core]\nrepositoryformatversion = 1\nbare = true\n",
	}
	if len(id) == sha256Length {
		files["config"] += "[extensions]\nobjectformat = sha256\n"
	}
	if len(shallow) > 0 {
		files["shallow"] = strings.Join(shallow, "\n") + "\n"
	}
	err = os.Mkdir(filepath.Join(dir, "refs"), 0o700)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	env = maps.Clone(env)
	env["GIT_DIR"], env["GIT_OBJECT_DIRECTORY"] = dir, r.path("objects")
	return env, func() { _ = os.RemoveAll(dir) }, err
}

// discard forgets everything fetched, after a sign of damage. Whoever else has
// the copy open finds objects missing, and fetches them again.
func (r *Repo) discard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopReader()
	_ = os.RemoveAll(r.path("fetched"))
	packs, _ := os.ReadDir(r.path("objects", "pack"))
	for _, pack := range packs {
		if strings.HasPrefix(pack.Name(), "pack-") {
			_ = os.RemoveAll(r.path("objects", "pack", pack.Name()))
		}
	}
}
