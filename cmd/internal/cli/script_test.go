package cli

// Each file in testdata/script, at the top of the project, is a test: a
// testscript transcript followed by the files that it needs. One in
// testdata/script/forges runs once on every forge, which is started for it;
// there, [forge:TYPE] is a condition.
//
// Every upstream host is a stand-in that starts empty, and tfbump's clock skips
// all waits. Besides testscript's own commands there are:
//
//	tfbump ARG...                    run it; "! tfbump" expects any failure
//	exits CODE tfbump ARG...         run it, and expect this exit code
//	module ADDRESS VERSION [DIR]     publish a registry module with DIR's files
//	provider ADDRESS VERSION...      publish a provider
//	core TOOL VERSION...             publish terraform or opentofu
//	tag HOST/OWNER/REPO TAG [DIR]    commit DIR's files to a git upstream, give them an
//	                                 annotated tag, and set $COMMIT
//	artifactory HOST                 make a registry answer as Artifactory does
//	lock FILE ADDRESS VERSION RANGE  add a published provider to a lock file
//	outage URL-PART STATUS           make upstream requests fail
//	requests URL-PART                print how many were made since the last count
//	latency DURATION                 delay every upstream reply
//	await URL-PART                   wait for such a request from a program in the background
//	resave FILE                      give a file a byte order mark and CRLF
//	before DIR, after DIR            set up and expect marked changes: see script_marks_test.go
//	json PATH...                     replace stdout with these values of it, one a line,
//	                                 such as updates.0.name, or 'updates.#' for a length
//	forge start TYPE                 start local, github, gitlab or gitea; set $FORGE,
//	                                 $FORGE_URL, $OWNER and $TFBUMP_TOKEN, and append
//	                                 the keys that select it to renovate-like.yaml
//	forge repo NAME DIR              create $OWNER/NAME with DIR's files
//	forge commit NAME BRANCH DIR     commit DIR's files, as a person
//	forge pulls NAME                 print "NUMBER STATE [draft] TITLE" for each
//	forge body NAME NUMBER           print a description
//	forge file NAME NUMBER PATH      print a file from a pull request's branch
//	forge merge|close NAME NUMBER    as a person
//	forge writes                     print how many were made since the last count

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater/config"
)

const scripts = "../../../testdata/script"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tfbump": func() {
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("tests have no DNS")
		}}
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
		clock := scmtest.NewClock()
		os.Exit(Main(ctx, os.Args[1:], wire.System{Env: os.Environ(), Now: clock.Now, Sleep: clock.Sleep}, os.Stdout, os.Stderr))
	}})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	params := scriptParams(nil)
	params.Dir = scripts
	testscript.Run(t, params)
}

func TestScriptsOnEveryForge(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(scripts + "/forges/*.txtar")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		scmtest.Each(t, func(t *testing.T, site *scmtest.Site) {
			params := scriptParams(site)
			params.Files = []string{file}
			testscript.Run(t, params)
		})
	}
}

// world is what one script's commands act on.
type world struct {
	t         testing.TB
	upstreams *registrytest.Server
	site      *scmtest.Site
	marked    map[string]string // the files that before was given
}

type worldKey struct{}

func scriptParams(site *scmtest.Site) testscript.Params {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(*world, *testscript.TestScript, []string){
		"exits": (*world).exits, "json": (*world).json, "resave": (*world).resave, "forge": (*world).forge,
		"module": (*world).module, "provider": (*world).provider, "core": (*world).core, "tag": (*world).tag,
		"before": (*world).before, "after": (*world).after, "artifactory": (*world).artifactory,
		"lock": (*world).lock, "outage": (*world).outage, "requests": (*world).requests,
		"latency": (*world).latency, "await": (*world).await,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			command(ts.Value(worldKey{}).(*world), ts, args)
		}
	}
	onForge := func(condition string) (bool, error) {
		forge, ok := strings.CutPrefix(condition, "forge:")
		if !ok || site == nil {
			return false, fmt.Errorf("unknown condition %q", condition)
		}
		return forge == site.Type, nil
	}
	return testscript.Params{Cmds: commands, Condition: onForge, Setup: func(env *testscript.Env) error {
		w := &world{t: env.T().(testing.TB)}
		w.upstreams = registrytest.Start(w.t)
		env.Values[worldKey{}] = w
		env.Vars = append(env.Vars, w.upstreams.Env()...)
		env.Vars = append(env.Vars, "HOME="+w.t.TempDir(), "TFBUMP_CACHE_DIR="+w.t.TempDir(), "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0")
		if site == nil {
			return nil
		}
		return w.connect(site, env.WorkDir, env.Setenv)
	}}
}

func (w *world) exits(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = failure.ExitCode(), nil
	}
	if ts.Check(err); code != number(ts, args[0]) {
		ts.Fatalf("the exit code is %d", code)
	}
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

func (w *world) json(ts *testscript.TestScript, paths []string) {
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &document))
	for _, path := range paths {
		value := document
		for step := range strings.SplitSeq(path, ".") {
			switch parent := value.(type) {
			case map[string]any:
				value = parent[step]
			case []any:
				if value = len(parent); step != "#" {
					value = parent[number(ts, step)]
				}
			}
			if value == nil {
				ts.Fatalf("%s: %s is null or missing", path, step)
			}
		}
		fmt.Fprintln(ts.Stdout(), value)
	}
}

func (w *world) resave(ts *testscript.TestScript, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte("\ufeff"+strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")), 0o644))
}

// files reads the folder that an optional argument names.
func files(ts *testscript.TestScript, dir []string) map[string]string {
	if len(dir) == 0 {
		return map[string]string{"main.tf": "# Nothing yet.\n"}
	}
	all := map[string]string{}
	ts.Check(fs.WalkDir(os.DirFS(ts.MkAbs(dir[0])), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[name] = ts.ReadFile(filepath.Join(dir[0], name))
		}
		return err
	}))
	return all
}

func (w *world) module(ts *testscript.TestScript, args []string) {
	w.upstreams.AddModule(registrytest.Module{Address: args[0], Version: args[1], Files: files(ts, args[2:])})
}

func (w *world) provider(_ *testscript.TestScript, args []string) {
	for _, version := range args[1:] {
		w.upstreams.AddProvider(registrytest.Provider{Address: args[0], Version: version})
	}
}

func (w *world) core(_ *testscript.TestScript, args []string) {
	for _, version := range args[1:] {
		w.upstreams.AddCore(registrytest.Core{Tool: source.Tool(args[0]), Version: version})
	}
}

func (w *world) tag(ts *testscript.TestScript, args []string) {
	ts.Setenv("COMMIT", w.upstreams.Repo(args[0]).Commit(registrytest.Commit{Tag: args[1], Annotated: true, Files: files(ts, args[2:])}))
}

func (w *world) artifactory(_ *testscript.TestScript, args []string) {
	w.upstreams.SetFlavor(args[0], registrytest.Artifactory)
}

func (w *world) lock(ts *testscript.TestScript, args []string) {
	hashes := w.upstreams.Hashes(args[1], args[2], config.Default().Policy.LockPlatforms...)
	ts.Check(appendFile(ts.MkAbs(args[0]), fmt.Sprintf("provider %q {\n  version     = %q\n  constraints = %q\n  hashes = [\n    \"%s\",\n  ]\n}\n",
		source.TerraformRegistry+"/"+args[1], args[2], args[3], strings.Join(hashes, "\",\n    \""))))
}

func appendFile(path, text string) error {
	before, _ := os.ReadFile(path) // It need not exist.
	return os.WriteFile(path, append(before, text...), 0o644)
}

func (w *world) outage(ts *testscript.TestScript, args []string) {
	w.upstreams.Fail(registrytest.Fault{Match: args[0], Status: number(ts, args[1])})
}

func (w *world) requests(ts *testscript.TestScript, args []string) {
	fmt.Fprintln(ts.Stdout(), w.upstreams.Count(args[0]))
	w.upstreams.ResetCounts()
}

func (w *world) latency(ts *testscript.TestScript, args []string) {
	delay, err := time.ParseDuration(args[0])
	ts.Check(err)
	w.upstreams.SetLatency(delay)
}

func (w *world) await(ts *testscript.TestScript, args []string) {
	for deadline := time.Now().Add(time.Minute); w.upstreams.Count(args[0]) == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("there was no such request")
		}
	}
}

func (w *world) connect(site *scmtest.Site, dir string, setenv func(name, value string)) error {
	w.site = site
	setenv("FORGE", site.Type)
	setenv("FORGE_URL", site.URL)
	setenv("OWNER", site.Owner)
	setenv("TFBUMP_TOKEN", site.Token)
	return appendFile(filepath.Join(dir, config.FileName), site.Config())
}

func (w *world) forge(ts *testscript.TestScript, args []string) {
	switch args[0] {
	case "start":
		ts.Check(w.connect(scmtest.New(w.t, args[1]), ts.MkAbs("."), ts.Setenv))
		return
	case "writes":
		fmt.Fprintln(ts.Stdout(), w.site.TakeCounts().Writes)
		return
	}
	repo := w.site.Owner + "/" + args[1]
	pull := func() scmtest.Pull { return w.site.Pulls(repo)[number(ts, args[2])-1] }
	switch args[0] {
	case "repo":
		w.site.CreateRepo(args[1], scmtest.Plain, files(ts, args[2:]))
	case "commit":
		w.site.Commit(repo, scmtest.Commit{Branch: args[2], Files: files(ts, args[3:])})
	case "pulls":
		out := ts.Stdout()
		for _, p := range w.site.Pulls(repo) {
			fmt.Fprintln(out, p.Number, string(p.State)+map[bool]string{true: " draft"}[p.Draft], p.Title)
		}
	case "body":
		fmt.Fprint(ts.Stdout(), pull().Body)
	case "file":
		fmt.Fprint(ts.Stdout(), w.site.Files(repo, pull().Branch)[args[3]])
	case "merge":
		ts.Check(w.site.Merge(repo, pull().Number))
	case "close":
		w.site.Close(repo, pull().Number)
	default:
		ts.Fatalf("forge has no command %s", args[0])
	}
}
