package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/report"
)

// The tests of this file start the test binary as the program, so that it gets real signals.
func init() {
	if os.Getenv("TFBUMP_TEST_AS_PROGRAM") != "" {
		main()
	}
}

// organisation is a forge, the upstreams, and the folder in which its operator runs tfbump.
type organisation struct {
	*scmtest.Site
	t        *testing.T
	upstream *registrytest.Server
	dir      string
	env      []string
}

func newOrganisation(t *testing.T, forge, config string) *organisation {
	t.Parallel()
	o := &organisation{Site: scmtest.New(t, forge), t: t, upstream: registrytest.Start(t), dir: t.TempDir()}
	o.env = slices.Concat(o.upstream.Environ(), o.Env(), []string{
		"TFBUMP_TEST_AS_PROGRAM=1", "TFBUMP_CACHE_DIR=" + t.TempDir(), "TFBUMP_WEBHOOK_SECRET=s3cret", "GORACE=atexit_sleep_ms=0",
	})
	if err := os.WriteFile(filepath.Join(o.dir, "renovate-like.yaml"), []byte(o.Config()+config), 0o600); err != nil {
		t.Fatal(err)
	}
	o.publish("1.0.0")
	o.publish("1.1.0")
	return o
}

func (o *organisation) publish(version string) {
	o.upstream.AddModule(registrytest.Module{Address: "acme/net/aws", Version: version, Files: registrytest.Files{"main.tf": "# " + version}})
}

func (o *organisation) consumers(n int) (repos []string) {
	for i := range n {
		repos = append(repos, o.CreateRepo(fmt.Sprint("app", i), scmtest.Plain, scmtest.Files{
			"prod/main.tf": "module \"net\" {\n  source  = \"acme/net/aws\"\n  version = \"1.0.0\"\n}\n",
		}))
	}
	return repos
}

func (o *organisation) command(args ...string) *exec.Cmd {
	program, err := os.Executable()
	if err != nil {
		o.t.Fatal(err)
	}
	cmd := exec.CommandContext(o.t.Context(), program, args...)
	cmd.Dir, cmd.Env = o.dir, o.env
	return cmd
}

func (o *organisation) output(args ...string) []byte {
	var stderr strings.Builder
	cmd := o.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		o.t.Errorf("tfbump %s: %v\n%s", args, err, &stderr)
	}
	return out
}

// created runs tfbump, and lists the pull requests that it says it opened.
func (o *organisation) created(args ...string) (pulls []string) {
	var fleet updater.Fleet
	if err := json.Unmarshal(o.output(append([]string{"run", "--format=json"}, args...)...), &fleet); err != nil {
		o.t.Error(err)
	}
	for _, result := range fleet.Repositories {
		for _, u := range result.Updates {
			if u.Action == updater.Created {
				pulls = append(pulls, result.Repository+" "+u.Title)
			}
		}
	}
	return pulls
}

// open lists the open pull requests, and checks that no branch is without one.
func (o *organisation) open(repos ...string) (pulls []string) {
	o.t.Helper()
	for _, repo := range repos {
		branches := o.Branches(repo)
		for _, pull := range o.Pulls(repo) {
			delete(branches, pull.Branch)
			if pull.State == scmtest.Open {
				pulls = append(pulls, repo+" "+pull.Title)
			}
		}
		for branch := range branches {
			if strings.HasPrefix(branch, scm.BranchPrefix) {
				o.t.Errorf("%s has the branch %s and no pull request for it", repo, branch)
			}
		}
	}
	return pulls
}

func (o *organisation) expectOpen(repo, version string) {
	o.t.Helper()
	if pulls := o.open(repo); len(pulls) != 1 || !strings.Contains(pulls[0], version) {
		o.t.Fatalf("open are %q, want one to %s", pulls, version)
	}
}

type logLine struct {
	Msg, Address, Trigger, Outcome, Repository string
	Only                                       []string
}

type runningDaemon struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines chan string
	url   string
}

func (o *organisation) daemon(args ...string) *runningDaemon {
	d := &runningDaemon{t: o.t, cmd: o.command(slices.Concat([]string{"daemon"}, args, []string{"--listen=127.0.0.1:0"})...), lines: make(chan string, 10_000)}
	stderr, err := d.cmd.StderrPipe()
	if err == nil {
		err = d.cmd.Start()
	}
	if err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { _ = d.cmd.Wait() }) // The test's context has killed it.
	go func() {
		defer close(d.lines)
		for scanner := bufio.NewScanner(stderr); scanner.Scan(); {
			d.lines <- scanner.Text()
		}
	}()
	d.url = "http://" + d.await("listening").Address
	return d
}

// await reads the log, all of which must be JSON, up to a message.
func (d *runningDaemon) await(message string) logLine {
	d.t.Helper()
	for timeout := time.After(90 * time.Second); ; {
		select {
		case text := <-d.lines:
			d.t.Log(text)
			var line logLine
			if err := json.Unmarshal([]byte(text), &line); err != nil {
				d.t.Fatalf("waiting for %q, the log has %q", message, text)
			}
			if strings.HasPrefix(line.Msg, message) {
				return line
			}
		case <-timeout:
			d.t.Fatalf("the daemon never logged %q", message)
		}
	}
}

func (d *runningDaemon) terminate() {
	if err := d.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		d.t.Fatal(err)
	}
}

func (d *runningDaemon) expectExit() {
	d.t.Helper()
	d.await("stopped")
	if err := d.cmd.Wait(); err != nil {
		d.t.Fatal(err)
	}
}

func (d *runningDaemon) expectServed(path, text string) {
	d.t.Helper()
	response, err := http.Get(d.url + path)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), text) {
		d.t.Errorf("%s lacks %s:\n%s", path, text, body)
	}
}

func TestDaemonOpensPullRequestsOnSchedule(t *testing.T) {
	o := newOrganisation(t, "gitea", "schedule: '@every 1s'\n")
	notices := make(chan string, 10)
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	}))
	defer slack.Close()
	o.env = append(o.env, "TFBUMP_SLACK_WEBHOOK="+slack.URL)
	repo := o.CreateRepo("app", scmtest.Plain, scmtest.Files{
		"prod/main.tf": "module \"net\" {\n  source  = \"acme/net/aws\"\n  version = \"1.1.0\"\n}\n",
	})
	d := o.daemon()
	if run := d.await("run finished"); run.Trigger != "start" || run.Outcome != "success" || o.open(repo) != nil {
		t.Fatalf("the first run: %+v", run)
	}

	o.publish("1.2.0")
	d.await("open")
	if run := d.await("run finished"); run.Trigger != "schedule" {
		t.Errorf("the run that opened it: %+v", run)
	}
	o.expectOpen(repo, "1.2.0")
	url := o.Pulls(repo)[0].URL
	d.expectServed("/metrics", `tfbump_pull_requests_total{action="created"} 1`)
	d.expectServed("/metrics", `tfbump_outdated_pins{environment="prod"} 1`)
	d.expectServed("/", url)
	d.await("run finished")
	d.terminate()
	d.expectExit()
	if len(notices) != 1 || !strings.Contains(<-notices, url) {
		t.Error("the pull request was not announced exactly once")
	}
}

func TestDaemonAnswersRealWebhooks(t *testing.T) {
	o := newOrganisation(t, "gitea", "schedule: '@every 24h'\n")
	admin := o.People.(*scmtest.GiteaSite).Server.Admin("")
	module := o.CreateRepo("net", scmtest.Plain, scmtest.Files{"main.tf": ""})
	release := func(repo, tag string) {
		commit := o.Commit(repo, scmtest.Commit{Files: scmtest.Files{"main.tf": "# " + tag}})
		if _, _, err := admin.CreateTag(o.Owner, filepath.Base(repo), sdk.CreateTagOption{TagName: tag, Target: commit}); err != nil {
			t.Fatal(err)
		}
	}
	release(module, "v1.0.0")
	direct := o.CreateRepo("direct", scmtest.Plain, scmtest.Files{
		"prod/main.tf": fmt.Sprintf("module \"net\" {\n  source = \"git::%s/%s.git?ref=v1.0.0\"\n}\n", o.URL, module),
	})
	// Only the registry can say that this module comes from that repository.
	website := o.CreateRepo("website", scmtest.Plain, scmtest.Files{"main.tf": ""})
	private := registrytest.Module{
		Address: "reg.example.test/team/site/aws", Version: "1.0.0", Repository: "git.example.test/" + website, Files: registrytest.Files{"main.tf": ""},
	}
	o.upstream.AddModule(private)
	indirect := o.CreateRepo("indirect", scmtest.Plain, scmtest.Files{
		"prod/main.tf": "module \"site\" {\n  source  = \"reg.example.test/team/site/aws\"\n  version = \"1.0.0\"\n}\n",
	})

	d := o.daemon()
	d.await("run finished")
	hook := func(repo, contentType string) {
		_, _, err := admin.CreateRepoHook(o.Owner, filepath.Base(repo), sdk.CreateHookOption{
			Type: sdk.HookTypeGitea, Active: true, Events: []string{"push", "create", "pull_request"},
			Config: map[string]string{"url": d.url + "/webhook", "content_type": contentType, "secret": "s3cret"},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	hook(module, "json")
	hook(website, "json")
	hook(direct, "form")
	// awaitPull reads up to the run that opens a pull request, and sees that no run before it took in the bystander.
	awaitPull := func(repo, version, bystander string) {
		t.Helper()
		for {
			if run := d.await("run started"); run.Trigger != "webhook" || run.Only == nil || slices.Contains(run.Only, bystander) {
				t.Fatalf("waiting for %s: %+v", version, run)
			}
			d.await("run finished")
			if slices.ContainsFunc(o.Pulls(repo), func(pull scmtest.Pull) bool { return pull.State == scmtest.Open }) {
				o.expectOpen(repo, version)
				return
			}
		}
	}

	release(module, "v1.1.0")
	awaitPull(direct, "1.1.0", indirect)
	release(module, "v2.0.0")
	if err := o.Merge(direct, o.Pulls(direct)[0].Number); err != nil {
		t.Fatal(err)
	}
	awaitPull(direct, "2.0.0", indirect)

	private.Version, private.Files = "1.1.0", registrytest.Files{"main.tf": "# 1.1.0"}
	o.upstream.AddModule(private)
	release(website, "v1.1.0")
	awaitPull(indirect, "1.1.0", "")

	// Gitea has told the daemon of its own pushes and pull requests, too.
	d.expectServed("/metrics", `tfbump_webhooks_total{result="ignored"}`)
	d.terminate()
	d.expectExit()
}

func TestDaemonFinishesItsWriteOnSIGTERM(t *testing.T) {
	o := newOrganisation(t, "gitea", "concurrency: 1\n")
	repos := o.consumers(3)
	// The worst moment: the branch is on its way, and has no pull request yet.
	pushing, proceed := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(pushing)
		select {
		case <-proceed:
		case <-t.Context().Done():
		}
	})
	o.SetHook(func(r scmtest.Request) scmtest.Fault {
		if r.Write {
			pause()
		}
		return scmtest.NoFault
	})
	d := o.daemon()
	select {
	case <-pushing:
	case <-time.After(90 * time.Second):
		t.Fatalf("nothing was written: %+v", d.await("run finished"))
	}
	d.terminate()
	d.await("stopping")
	close(proceed)
	d.expectExit()

	if pulls := o.open(repos...); len(pulls) != 1 {
		t.Errorf("open are %q, want just the one in flight", pulls)
	}
	if rest := o.created(); len(rest) != 2 || len(o.open(repos...)) != 3 {
		t.Errorf("the next run opened %q, want the other two", rest)
	}
}

func TestHungRepositoryCostsTheDaemonOnlyThatOne(t *testing.T) {
	o := newOrganisation(t, "github", "repository_timeout: 6s\n")
	o.Fake.EnforceLimits()
	repos := o.consumers(2)
	o.SetHook(func(r scmtest.Request) scmtest.Fault {
		if r.Git && strings.Contains(r.Path, repos[0]) {
			<-t.Context().Done()
		}
		return scmtest.NoFault
	})
	d := o.daemon()
	if failure := d.await("failed"); failure.Repository != repos[0] {
		t.Errorf("got %+v", failure)
	}
	if run := d.await("run finished"); run.Outcome != "partial" {
		t.Errorf("got %+v", run)
	}
	o.expectOpen(repos[1], "1.1.0")
	d.expectServed("/metrics", `tfbump_quota_remaining{resource=`)
}

func TestThreeShardsOpenWhatOneRunWould(t *testing.T) {
	o := newOrganisation(t, "gitea", "")
	repos := o.consumers(6)
	want := o.created("--dry-run")

	var shards [3][]string
	var running sync.WaitGroup
	for i := range shards {
		running.Go(func() { shards[i] = o.created(fmt.Sprintf("--shard=%d/3", i)) })
	}
	running.Wait()
	claimed := slices.Sorted(slices.Values(slices.Concat(shards[:]...)))
	if open := o.open(repos...); len(want) != len(repos) || !slices.Equal(open, want) || !slices.Equal(claimed, want) {
		t.Errorf("one run would open %q\nthe shards opened %q\nthe forge has %q", want, shards, open)
	}
	if slices.ContainsFunc(shards[:], func(share []string) bool { return len(share) == len(repos) }) {
		t.Errorf("one shard did everything: %q", shards)
	}
	o.TakeCounts()
	o.created()
	if writes := o.TakeCounts().Writes; writes != 0 {
		t.Errorf("a whole run afterwards wrote %d times", writes)
	}
}

func TestReportShowsTheFleetAndWritesNothing(t *testing.T) {
	o := newOrganisation(t, "github", "")
	repos := o.consumers(2)
	o.created(repos[0])
	url := o.Pulls(repos[0])[0].URL
	o.TakeCounts()

	var r report.Report
	if err := json.Unmarshal(o.output("report", "--format=json"), &r); err != nil || len(r.Dependencies) != 1 {
		t.Fatalf("%+v, %v", r, err)
	}
	for i, pull := range []report.Pull{{To: "1.1.0", URL: url}, {To: "1.1.0"}} {
		if use := r.Dependencies[0].Uses[i]; use.Repository != repos[i] || use.Environment != "prod" || use.Version != "1.0.0" || use.Behind != 1 || use.Pull != pull {
			t.Errorf("got %+v, want the pull request %+v", use, pull)
		}
	}
	for args, want := range map[string]string{
		"--only=NET":        "acme/net/aws (latest 1.1.0): 2 on an older 1.x",
		"--only=other":      "0 dependencies in 2 repositories",
		"--format=markdown": "| prod | 1.0.0 | 1 behind | to 1.1.0, not opened |",
		"--format=html":     url,
	} {
		if got := string(o.output("report", args)); !strings.Contains(got, want) {
			t.Errorf("report %s lacks %q:\n%s", args, want, got)
		}
	}
	if writes := o.TakeCounts().Writes; writes != 0 {
		t.Errorf("reports wrote %d times", writes)
	}
}
