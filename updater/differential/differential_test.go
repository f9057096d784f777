package differential

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/updater"
)

var modelOnly = flag.Bool("model", false, "run no init, which searches for faults several times as fast")

// sample is the number of cases by default. From seed 1, they cover all that is counted.
const sample = 12

func setting(t *testing.T, name string, fallback int) int {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	check(t, err)
	return n
}

func TestEveryPullRequestInstalls(t *testing.T) {
	t.Parallel()
	both := programs(t)
	cores := []string{both[0].version(t), both[1].version(t)}
	first, cases := setting(t, "TFBUMP_TEST_SEED", 1), setting(t, "TFBUMP_TEST_CASES", sample)
	var mu sync.Mutex
	total := map[string]int{}
	t.Run("seed", func(t *testing.T) {
		for seed := first; seed < first+cases; seed++ {
			t.Run(strconv.Itoa(seed), func(t *testing.T) {
				t.Parallel()
				c := newTrial(t, seed, both[seed%2], cores[seed%2])
				c.play(seed%5 == 0)
				mu.Lock()
				defer mu.Unlock()
				for what, n := range c.count {
					total[what] += n
				}
			})
		}
	})
	for _, what := range []string{
		"cases", "cases on a forge", "pull requests", "sets", "lock-only pull requests", "entries moved", "entries added",
		"entries dropped", "merges of several", "applies", "steps left that do not fit", "constraints compared", "inits",
	} {
		t.Logf("%7d %s", total[what], what)
		if total[what] == 0 && first == 1 && total["cases"] >= sample && !*modelOnly {
			t.Errorf("the cases had no %s", what)
		}
	}
}

// trial is a case being played.
type trial struct {
	*world
	t       *testing.T
	program program
	judged  map[string]bool // by a root's content: whether with -lockfile=readonly too
	count   map[string]int
	story   []string
}

func newTrial(t *testing.T, seed int, p program, core string) *trial {
	c := &trial{t: t, program: p, judged: map[string]bool{}, count: map[string]int{}}
	for try := uint64(0); c.world == nil; try++ {
		c.world = generate(uint64(seed)+try<<32, registrytest.Start(t), p.tool, core)
	}
	return c
}

func (c *trial) fail(files tree, format string, args ...any) {
	c.t.Helper()
	upstream := tree{}
	for id, content := range c.packages {
		for _, name := range []string{"main.tf", "modules/sub/main.tf"} {
			if text, ok := content[name]; ok {
				upstream[id+" "+name] = text
			}
		}
	}
	c.t.Fatalf("%s\n\nRuns:\n%s\n\nFiles:\n%s\nReleases: %v\n%s", fmt.Sprintf(format, args...), strings.Join(c.story, "\n"), show(files), c.releases, show(upstream))
}

func always(v verdict) func(string) verdict { return func(string) verdict { return v } }

// maxRounds is far more than any case has steps.
const maxRounds = 60

// play runs and merges until nothing is open.
func (c *trial) play(onForge bool) {
	u := newUpdater(c.t, c.server, c.config)
	var pipe pipeline = planned{u, c.t}
	if onForge {
		pipe = newHosted(c.t, u, c.start)
		c.count["cases on a forge"]++
	}
	base := c.start
	c.require("the start", base, always(rewrite))
	applyAt := c.IntN(2)
	for round := range maxRounds {
		result, pulls := pipe.run(base)
		c.record(base, result)
		if len(pulls) == 0 {
			c.finish(base)
			return
		}
		for _, p := range pulls {
			c.review(base, p)
		}
		c.checkSubsets(base, pulls)
		if round == applyAt {
			c.checkApply(u, base)
		}
		base = c.mergeSome(pipe, base, pulls)
	}
	c.fail(base, "the pull requests do not end")
}

func (c *trial) record(base tree, result *updater.Result) {
	c.story = append(c.story, "run")
	for _, u := range result.Updates {
		c.story = append(c.story, fmt.Sprintf("  %s: %v", u.Title, u.Edits))
	}
	for _, held := range result.Held {
		c.story = append(c.story, fmt.Sprint("  held ", held))
	}
	if len(result.Errors) > 0 {
		c.fail(base, "errors: %v", result.Errors)
	}
}

// review requires a pull request to leave clean every root that it touches. The
// others may still wait for the repair of their lock.
func (c *trial) review(base tree, p pull) {
	if len(p.files) != len(base) || maps.Equal(p.files, base) {
		c.fail(p.files, "%s adds a file, or changes none", p)
	}
	c.require(p.String(), p.files, func(root string) verdict {
		if maps.Equal(c.view(base, root), c.view(p.files, root)) {
			return rewrite
		}
		return clean
	})
	c.count["pull requests"]++
	pinned := map[string]bool{}
	for _, e := range p.Edits {
		if path.Base(e.File) != lockName {
			pinned[e.Name] = true
		}
	}
	switch {
	case len(pinned) == 0:
		c.count["lock-only pull requests"]++
	case len(pinned) > 1 && !strings.Contains(c.config, "group"):
		c.count["sets"]++
	}
	for _, root := range c.roots {
		name := path.Join(root, lockName)
		before, after := lockedVersions(base[name]), lockedVersions(p.files[name])
		for _, address := range c.providers {
			switch from, to := before[address], after[address]; {
			case from == to:
			case from == "":
				c.count["entries added"]++
			case to == "":
				c.count["entries dropped"]++
			case slices.Index(c.releases[address], to) < slices.Index(c.releases[address], from):
				c.fail(p.files, "%s takes %s back from %s to %s", p, address, from, to)
			default:
				c.count["entries moved"]++
			}
		}
		if base[name] != p.files[name] && c.chance(15) && !*modelOnly {
			c.compareConstraints(base, p.files, root)
		}
	}
}

// checkSubsets merges every subset with no run between. The model judges them
// all; the real program judges the one that is then merged, and any that fails.
func (c *trial) checkSubsets(base tree, pulls []pull) {
	var extend func(files tree, merged []pull, rest []pull)
	extend = func(files tree, merged, rest []pull) {
		for i, p := range rest {
			next, ok := merge(c.t, base, files, p.files)
			if !ok {
				continue
			}
			subset := append(slices.Clip(merged), p)
			if !c.installs(next) {
				c.require(fmt.Sprint("merging ", subset), next, always(rewrite))
			}
			extend(next, subset, rest[i+1:])
		}
	}
	extend(base, nil, pulls)
}

func (w *world) installs(files tree) bool {
	return !slices.ContainsFunc(w.roots, func(root string) bool { v, _ := w.fits(files, root); return v == fails })
}

// mergeSome merges at least one pull request, in any order.
func (c *trial) mergeSome(pipe pipeline, base tree, pulls []pull) tree {
	files, count := base, 0
	for _, i := range c.Perm(len(pulls)) {
		if count > 0 && c.chance(25) {
			continue
		}
		if merged, ok := merge(c.t, base, files, pulls[i].files); ok {
			pipe.merge(pulls[i])
			files, count = merged, count+1
			c.story = append(c.story, "merge "+pulls[i].String())
		}
	}
	if count > 1 {
		c.count["merges of several"]++
	}
	c.require("merging", files, always(rewrite))
	return files
}

func (c *trial) checkApply(u *updater.Updater, base tree) {
	top := writeTree(c.t, base)
	result, err := u.Apply(c.t.Context(), top, updater.FolderOptions{})
	files := readTree(c.t, top)
	if err != nil || len(result.Errors) > 0 || maps.Equal(files, base) {
		c.fail(base, "apply fails, or changes nothing: %v %+v", err, result)
	}
	c.require(fmt.Sprintf("apply (%+v)", result.Updates), files, always(clean))
	c.count["applies"]++
}

// finish requires that all is clean, and that no step is left that would fit.
func (c *trial) finish(files tree) {
	c.require("the last merge", files, always(clean))
	var steps []step
	if !c.picky {
		steps = c.furtherSteps(files)
	}
	for _, s := range steps {
		if c.installs(s.files) {
			c.fail(files, "nothing is open, yet %s fits", s.what)
		}
	}
	if len(steps) > 0 {
		held := pick(c.world, steps...).files
		c.judge(held, c.roots[slices.IndexFunc(c.roots, func(root string) bool { v, _ := c.fits(held, root); return v == fails })], false)
	}
	c.count["steps left that do not fit"] += len(steps)
	c.count["cases"]++
}
