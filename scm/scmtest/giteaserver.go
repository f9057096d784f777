package scmtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	sdk "code.gitea.io/sdk/gitea"
)

// Gitea is a real Gitea on a loopback port.
type Gitea struct {
	URL        string
	AdminToken string

	process  *exec.Cmd
	lifeline io.Closer
	sites    atomic.Int64
}

const giteaPassword = "not-a-secret"

const giteaConfig = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$32
IMPORT_LOCAL_PATHS = true
[repository]
DEFAULT_BRANCH = main
[webhook]
ALLOWED_HOST_LIST = loopback
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// giteaKeeper stops Gitea and deletes its files when the input closes, so that
// nothing is left however the program that started it ends.
const giteaKeeper = `trap '' INT TERM; gitea web >gitea.log 2>&1 & read -r _; kill -KILL $!; wait; rm -rf "$GITEA_WORK_DIR"`

var sharedGitea = sync.OnceValues(func() (*Gitea, error) { return StartGitea(context.Background()) })

// StartGitea starts the gitea on PATH, with [Alice] and [Bob] as users. It runs
// until Stop is called or the program ends.
func StartGitea(ctx context.Context) (_ *Gitea, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	g := &Gitea{URL: "http://" + listener.Addr().String()}
	dir, err := os.MkdirTemp("", "tfbump-gitea-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.Stop()
			os.RemoveAll(dir)
		}
	}()
	config := filepath.Join(dir, "custom", "conf", "app.ini")
	err = errors.Join(
		os.MkdirAll(filepath.Dir(config), 0o700),
		os.WriteFile(config, fmt.Appendf(nil, giteaConfig, listener.Addr().(*net.TCPAddr).Port, g.URL), 0o600))
	if err != nil {
		return nil, err
	}
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GITEA_WORK_DIR=" + dir, "GITEA_CUSTOM=" + filepath.Join(dir, "custom")}
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", "root", "--password", giteaPassword, "--email", "root@example.test"},
	} {
		cmd := exec.CommandContext(ctx, "gitea", args...)
		cmd.Dir, cmd.Env = dir, env
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("gitea %s: %w\n%s", args[0], err, out)
		}
	}

	g.process = exec.Command("sh", "-c", giteaKeeper)
	g.process.Dir, g.process.Env = dir, env
	if g.lifeline, err = g.process.StdinPipe(); err != nil {
		return nil, err
	}
	if err := errors.Join(listener.Close(), g.process.Start()); err != nil {
		return nil, err
	}
	if !eventually(func() bool {
		g.AdminToken, err = g.NewToken("root", sdk.AccessTokenScopeAll)
		return err == nil || ctx.Err() != nil
	}) || err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "gitea.log"))
		return nil, fmt.Errorf("gitea did not start: %w\n%s", err, log)
	}
	return g, errors.Join(g.addUser(Alice), g.addUser(Bob))
}

// Stop ends the server and deletes its files.
func (g *Gitea) Stop() {
	if g.lifeline != nil {
		g.lifeline.Close()
		_ = g.process.Wait() // Nothing is left to do either way.
	}
}

// Flush waits for the work that Gitea has queued, such as looking for conflicts.
func (g *Gitea) Flush(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "gitea", "manager", "flush-queues", "--timeout", "5m")
	cmd.Dir, cmd.Env = g.process.Dir, g.process.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("gitea manager: %w\n%s", err, out)
	}
	return nil
}

// Admin returns a client with every right, acting as user unless that is empty.
func (g *Gitea) Admin(user string) *sdk.Client {
	return g.client(sdk.SetToken(g.AdminToken), sdk.SetSudo(user))
}

func (g *Gitea) client(opts ...sdk.ClientOption) *sdk.Client {
	// Only the version check, which this turns off, can fail.
	client, _ := sdk.NewClient(g.URL, append(opts, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(&http.Client{Timeout: 2 * time.Minute}))...)
	return client
}

func (g *Gitea) addUser(name string) error {
	_, _, err := g.Admin("").AdminCreateUser(sdk.CreateUserOption{
		Username: name, Email: person(name).Email, Password: giteaPassword, MustChangePassword: new(false),
	})
	return err
}

// NewToken makes a token for a user.
func (g *Gitea) NewToken(user string, scopes ...sdk.AccessTokenScope) (string, error) {
	token, _, err := g.client(sdk.SetBasicAuth(user, giteaPassword)).CreateAccessToken(sdk.CreateAccessTokenOption{
		Name: rand.Text(), Scopes: scopes,
	})
	if err != nil {
		return "", err
	}
	return token.Token, nil
}

// eventually waits for what Gitea does in the background.
func eventually(done func() bool) bool {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}
