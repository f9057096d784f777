package updater_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
)

// simulatedForges are the fakes: a schedule needs a forge that acts at once.
func simulatedForges() []string { return []string{"github", "gitlab"} }

// TestSimulation interleaves releases, merges, closes, people's commits, pairs
// of runs, faults and kills. TFBUMP_SIMULATE=COUNT[@FIRST] chooses the seeds.
func TestSimulation(t *testing.T) {
	t.Parallel()
	count, first := 4, 0
	if text := os.Getenv("TFBUMP_SIMULATE"); text != "" {
		if n, _ := fmt.Sscanf(text, "%d@%d", &count, &first); n == 0 {
			t.Fatalf("TFBUMP_SIMULATE is %q; write COUNT or COUNT@FIRST", text)
		}
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, simulatedForges()[seed%len(simulatedForges())], seed)
			if seed%8 < 6 {
				s.addLabel()
			}
			s.publish("net", false)
			for round := range 4 {
				for range 1 + s.dice.IntN(2) {
					s.happen()
				}
				s.mishaps = nil
				if s.dice.IntN(3) > 0 {
					s.mishaps = map[int]mishap{s.dice.IntN(20): mishaps()[s.dice.IntN(len(mishaps()))]}
				}
				s.busy = round > 0
				s.round(1 + s.dice.IntN(2))
			}
			s.settle()
		})
	}
}

// TestSimulationOfAFaultAtEachRequest takes one run that opens, rebuilds and
// withdraws, and spoils each of its requests in each way. Without
// TFBUMP_SIMULATE it takes a sample of them.
func TestSimulationOfAFaultAtEachRequest(t *testing.T) {
	t.Parallel()
	story := func(t *testing.T, forge string, spoil map[int]mishap) (requests int) {
		s := newSimulation(t, forge, 0)
		s.addLabel()
		s.publish("net", false)
		s.publish("db", false)
		s.round(1)
		s.addLabel()
		s.publish("net", false)
		s.setPin("db", s.newest("db", 1))
		s.publish("db", true)
		s.mishaps = spoil
		s.round(1)
		requests = s.requests
		s.settle()
		return requests
	}
	for _, forge := range simulatedForges() {
		for i := range story(t, forge, nil) * len(mishaps()) {
			if i%61 != 60 && os.Getenv("TFBUMP_SIMULATE") == "" {
				continue
			}
			at, m := i/len(mishaps()), mishaps()[i%len(mishaps())]
			t.Run(fmt.Sprint(forge, "/request", at, "/", m.name), func(t *testing.T) {
				t.Parallel()
				story(t, forge, map[int]mishap{at: m})
			})
		}
	}
}

type mishap struct {
	name  string
	fault scmtest.Fault
	kills bool
}

func mishaps() []mishap {
	return []mishap{
		{"dropped-before", scmtest.DropBefore, false}, {"dropped-after", scmtest.DropAfter, false}, {"429", scmtest.Throttle, false},
		{"503", scmtest.FailBefore, false}, {"502-after", scmtest.FailAfter, false},
		{"killed-before", scmtest.DropBefore, true}, {"killed-after", scmtest.DropAfter, true},
	}
}

// simulation is one schedule. Only one run moves at a time, and the dice say
// before each of its requests whether the other takes over.
type simulation struct {
	*stage
	dice    *rand.Rand
	caches  [2]string
	mishaps map[int]mishap // by the number of the request in a round
	busy    bool           // people act between requests too

	mu       sync.Mutex
	turn     *sync.Cond
	runners  []*runner // the first has the turn
	requests int
	story    []string

	// What follows is the truth that the outcome is held against.
	clock    int // counts rounds
	releases map[string][]version.Version
	pins     map[string]version.Version
	commits  map[string]int   // people's, with their pull requests' numbers
	closed   map[int]int      // the round in which a person last closed a pull request
	born     map[int]int      // the round in which a pull request was first seen
	needless map[string]int   // the last round in which a module's line had nothing to offer
	reopened map[string]bool  // by module
	labels   []string         // configured; the people come with the first
	opened   map[int]int      // how many of them there were when a pull request was first seen
	removed  map[int][]string // the labels and people that a person took off a pull request
}

func newSimulation(t *testing.T, forge string, seed int) *simulation {
	start := version.Must("1.0.0")
	s := &simulation{
		stage: newStage(t, scmtest.New(t, forge)), dice: rand.New(rand.NewPCG(uint64(seed), 0)), caches: [2]string{t.TempDir(), t.TempDir()},
		clock: 1, releases: map[string][]version.Version{"net": {start}, "db": {start}}, pins: map[string]version.Version{"net": start, "db": start},
		commits: map[string]int{}, closed: map[int]int{}, born: map[int]int{}, needless: map[string]int{}, reopened: map[string]bool{},
		opened: map[int]int{}, removed: map[int][]string{},
	}
	s.turn = sync.NewCond(&s.mu)
	s.SetHook(s.onRequest)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + strings.Join(s.story, "\n"))
		}
	})
	return s
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

// runner is a run under the simulation's control.
type runner struct {
	scm.Forge
	sim    *simulation
	id     int
	next   http.RoundTripper
	cancel context.CancelFunc
	dead   bool
}

// wait may hand the turn over, and returns when the runner has it.
func (r *runner) wait() error {
	s := r.sim
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.runners) > 1 && s.runners[0] == r && s.dice.IntN(4) == 0 {
		slices.Reverse(s.runners)
		s.turn.Broadcast()
	}
	for slices.Index(s.runners, r) > 0 {
		s.turn.Wait()
	}
	if r.dead {
		r.cancel()
		return errKilled
	}
	return nil
}

func (r *runner) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := r.wait(); err != nil {
		return nil, err
	}
	return r.next.RoundTrip(req)
}

// Remote is asked before each contact that git makes.
func (r *runner) Remote(ctx context.Context, repo *scm.Repo) (git.Remote, error) {
	if err := r.wait(); err != nil {
		return git.Remote{}, err
	}
	return r.Forge.Remote(ctx, repo)
}

func (s *simulation) onRequest(req scmtest.Request) scmtest.Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.runners) == 0 || s.runners[0].dead {
		return scmtest.DropBefore
	}
	if s.busy && s.dice.IntN(20) == 0 {
		s.happen()
	}
	m := s.mishaps[s.requests]
	s.requests++
	s.runners[0].dead = m.kills
	s.tell("  run %d: %s %s %s", s.runners[0].id, req.Method, req.Path, m.name)
	return m.fault
}

// round starts n runs together, waits for them, and checks the promises.
func (s *simulation) round(n int) (fleets []*updater.Fleet) {
	var (
		group  sync.WaitGroup
		starts []func()
	)
	s.requests, fleets = 0, make([]*updater.Fleet, n)
	for i := range n {
		b := s.newBot(s.caches[i])
		ctx, cancel := context.WithCancel(s.t.Context())
		r := &runner{sim: s, id: i, next: b.options.HTTP.Transport, cancel: cancel}
		options := b.options
		options.HTTP = &http.Client{Transport: r, CheckRedirect: b.options.HTTP.CheckRedirect}
		r.Forge = s.Connect(options)
		s.runners = append(s.runners, r)
		starts = append(starts, func() {
			defer cancel()
			fleets[i], _ = b.run(ctx, r, updater.RunOptions{}) // A killed listing is an error.
			s.mu.Lock()
			defer s.mu.Unlock()
			s.runners = slices.DeleteFunc(s.runners, func(other *runner) bool { return other == r })
			s.turn.Broadcast()
		})
	}
	for _, start := range starts {
		group.Go(start)
	}
	group.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, fleet := range fleets {
		if fleet != nil {
			for _, u := range fleet.Repositories[0].Updates {
				s.tell("run %d: %s %s %s %s", i, u.Name, u.To, u.Action, u.Reason)
			}
			if errs := fleetErrors(fleet); strings.Contains(errs, "a bug in tfbump") {
				s.t.Error(errs)
			}
		}
	}
	s.checkPromises()
	s.clock++
	s.Clock.Advance(time.Minute)
	return fleets
}

// simulatedPull is a pull request with what its title offers.
type simulatedPull struct {
	scmtest.Pull
	module  string
	version version.Version
}

var simulatedTitle = regexp.MustCompile(`acme/(\w+)/aws.* (\d+\.\d+\.\d+)`)

func (s *simulation) pulls(state scmtest.State) (pulls []simulatedPull) {
	for _, p := range s.Pulls(s.repo) {
		if s.born[p.Number] == 0 {
			s.born[p.Number], s.opened[p.Number] = s.clock, len(s.labels)
		}
		if m := simulatedTitle.FindStringSubmatch(p.Title); p.State == state {
			pulls = append(pulls, simulatedPull{p, m[1], version.Must(m[2])})
		}
	}
	return pulls
}

func (p simulatedPull) withdrawn() bool { return strings.Contains(p.Body, "Withdrawn by tfbump") }

func (s *simulation) newest(module string, major int) (newest version.Version) {
	for _, v := range s.releases[module] {
		if v.Major == major {
			newest = v
		}
	}
	return newest
}

func (s *simulation) publish(module string, major bool) {
	next := s.newest(module, 2)
	if !major {
		next = s.newest(module, s.pins[module].Major)
	}
	next = version.Version{Major: next.Major, Minor: next.Minor + 1}
	if next.Major == 0 {
		next = version.Version{Major: 2}
	}
	s.releases[module] = append(s.releases[module], next)
	s.release(module, next.String())
	s.tell("%s %s is released", module, next)
}

func (s *simulation) setPin(module string, v version.Version) {
	if s.pins[module] != v {
		s.pins[module] = v
		s.pin(module, v.String())
		s.tell("a person pins %s at %s", module, v)
	}
}

// addLabel changes the configuration, between rounds.
func (s *simulation) addLabel() {
	s.labels = append(s.labels, fmt.Sprint("label", len(s.labels)))
	s.config = "labels: [" + strings.Join(s.labels, ", ") + "]\nreviewers: [alice]\nteams: [platform]\nassignees: [bob]\n"
	s.tell("the labels are now %s", s.labels)
}

func (p simulatedPull) extras() []string {
	return slices.Concat(p.Labels, p.Reviewers, p.Teams, p.Assignees)
}

// checkExtras holds a settled pull request to its labels and people.
func (s *simulation) checkExtras(p simulatedPull) {
	want := slices.Clone(s.labels)
	if s.frozen(p) {
		want = want[:s.opened[p.Number]]
	}
	if s.opened[p.Number] > 0 {
		if want = append(want, scmtest.Alice, scmtest.Bob); s.Type != "gitlab" {
			want = append(want, scmtest.Team)
		}
	}
	for _, name := range want {
		if !slices.Contains(p.extras(), name) && !slices.Contains(s.removed[p.Number], name) {
			s.t.Errorf("#%d lacks %s", p.Number, name)
		}
	}
}

// happen lets someone do something.
func (s *simulation) happen() {
	s.noteNeedless()
	defer s.noteNeedless()
	module := []string{"net", "db"}[s.dice.IntN(2)]
	open, closed := s.pulls(scmtest.Open), s.pulls(scmtest.Closed)
	switch roll := s.dice.IntN(19); {
	case roll < 3:
		s.setPin(module, s.newest(module, s.pins[module].Major))
	case roll < 4:
		s.setPin(module, s.releases[module][0])
	case roll < 6 && len(open) > 0:
		p := open[s.dice.IntN(len(open))]
		if s.Merge(s.repo, p.Number) == nil {
			s.pins[p.module] = s.pinned(p.module, "main")
			s.tell("a person merges #%d", p.Number)
		}
	case roll < 8 && len(open) > 0:
		p := open[s.dice.IntN(len(open))]
		s.Close(s.repo, p.Number)
		s.closed[p.Number] = s.clock
		s.tell("a person closes #%d", p.Number)
	case roll < 10 && len(open) > 0:
		p := open[s.dice.IntN(len(open))]
		commit := scmtest.Commit{Branch: p.Branch, Files: scmtest.Files{fmt.Sprint("note-", len(s.story)): "mine"}, Amend: !s.frozen(p) && roll == 8}
		s.commits[s.Commit(s.repo, commit)] = p.Number
		s.tell("a person commits to #%d", p.Number)
	case roll == 10 && len(closed) > 0:
		// A reopening moves no branch, so no lease can notice it. Between a run's
		// last look and its push, the branch of a closed pull request is fair game.
		if p := closed[s.dice.IntN(len(closed))]; (len(s.runners) == 0 || !s.frozen(p)) && s.Reopen(s.repo, p.Number) == nil {
			s.reopened[p.module] = true
			s.tell("a person reopens #%d", p.Number)
		}
	case roll == 11 && len(s.runners) == 0:
		s.caches[0] = s.t.TempDir()
		s.tell("the cache is lost")
	case roll == 16 && len(s.runners) == 0:
		s.addLabel()
	case roll > 16 && len(s.runners) == 0 && len(open) > 0:
		p := open[s.dice.IntN(len(open))]
		s.removed[p.Number] = append(s.removed[p.Number], p.extras()...)
		s.Fake.ClearExtras(s.repo, p.Number)
		s.tell("a person takes %s off #%d", p.extras(), p.Number)
	default:
		s.publish(module, roll == 15)
	}
}

func (s *simulation) pinned(module, rev string) version.Version {
	return version.Must(regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(s.Files(s.repo, rev)[module+".tf"]))
}

func (s *simulation) frozen(p simulatedPull) bool {
	return slices.Contains(slices.Collect(maps.Values(s.commits)), p.Number)
}

// declined reports whether a person's close, made before a round, covers a version.
func (s *simulation) declined(module string, v version.Version, before int) bool {
	return slices.ContainsFunc(s.pulls(scmtest.Closed), func(p simulatedPull) bool {
		round := s.closed[p.Number]
		return round > 0 && round < before && !p.withdrawn() && p.module == module && p.version.Major == v.Major &&
			(!p.version.Less(v) || strings.Contains(p.Title, "major"))
	})
}

// wanted reports whether the newest release of a line is there to be offered.
func (s *simulation) wanted(module string, major int) bool {
	newest := s.newest(module, major)
	return s.pins[module].Less(newest) && !s.declined(module, newest, s.clock+1)
}

func (s *simulation) noteNeedless() {
	for module := range s.pins {
		for major := 1; major <= 2; major++ {
			// The next line gives way to the current one.
			if !s.wanted(module, major) || s.pins[module].Major < major && s.wanted(module, 1) {
				s.needless[fmt.Sprint(module, major)] = s.clock
			}
		}
	}
}

// checkPromises holds whatever has gone wrong so far.
func (s *simulation) checkPromises() {
	s.noteNeedless()
	for commit, number := range s.commits {
		pull := s.pull(number)
		if !slices.ContainsFunc(s.Log(s.repo, pull.Head), func(c git.Commit) bool { return c.ID == commit }) {
			s.t.Errorf("#%d lost a person's commit", number)
		}
	}
	lines := map[string]int{}
	for _, p := range s.pulls(scmtest.Open) {
		line := fmt.Sprint(p.module, p.version.Major)
		if lines[line] != 0 {
			s.t.Errorf("#%d is a duplicate of #%d", p.Number, lines[line])
		}
		lines[line] = p.Number
		if slices.ContainsFunc(p.extras(), func(name string) bool { return slices.Contains(s.removed[p.Number], name) }) {
			s.t.Errorf("#%d has %s, after a person removed %s", p.Number, p.extras(), s.removed[p.Number])
		}
		if s.born[p.Number] == s.clock && !s.reopened[p.module] && s.declined(p.module, p.version, s.clock) {
			s.t.Errorf("#%d offers what was declined", p.Number)
		}
	}
	for _, p := range s.pulls(scmtest.Closed) {
		switch {
		case s.closed[p.Number] > 0:
		case s.frozen(p):
			s.t.Errorf("#%d was closed with a person's commit", p.Number)
		case !p.withdrawn():
			s.t.Errorf("#%d was closed as if a person had declined it", p.Number)
		case s.needless[fmt.Sprint(p.module, p.version.Major)] < s.born[p.Number] && !s.reopened[p.module]:
			s.t.Errorf("#%d was closed although it was needed", p.Number)
		}
	}
}

// settle checks that one undisturbed run puts everything right.
func (s *simulation) settle() {
	s.mishaps, s.busy = nil, false
	s.Clock.Advance(time.Hour)
	s.tell("all is quiet")
	s.round(1)
	s.TakeCounts()
	fleet := s.round(1)[0]
	if writes := s.TakeCounts().Writes; fleet == nil || writes > 0 || fleetErrors(fleet) != "" {
		s.t.Fatalf("it does not settle: %d writes, %+v", writes, fleet)
	}

	open := s.pulls(scmtest.Open)
	for _, p := range open {
		s.checkExtras(p)
	}
	for module := range s.pins {
		mine := slices.DeleteFunc(slices.Clone(open), func(p simulatedPull) bool { return p.module != module })
		if slices.ContainsFunc(mine, s.frozen) {
			continue
		}
		if len(mine) > 1 {
			s.t.Errorf("%s has %d pull requests", module, len(mine))
		}
		for _, p := range mine {
			if want := s.newest(module, p.version.Major); p.version != want || s.pinned(module, p.Branch) != want || !s.pins[module].Less(want) || p.withdrawn() {
				s.t.Errorf("#%d offers %s over %s, and the newest is %s", p.Number, p.version, s.pins[module], want)
			}
		}
		if line := s.pins[module].Major; len(mine) == 0 && (s.wanted(module, line) || s.wanted(module, line+1)) {
			s.t.Errorf("%s has an update and no pull request", module)
		}
	}
	for branch, tip := range s.Branches(s.repo) {
		used := slices.ContainsFunc(s.Pulls(s.repo), func(p scmtest.Pull) bool {
			return p.Branch == branch && p.Head == tip && (p.State == scmtest.Open || p.State == scmtest.Closed && s.closed[p.Number] > 0)
		})
		if branch != "main" && !used {
			s.t.Errorf("the branch %s is left over", branch)
		}
	}
}
