package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfbump/tfbump/scm/transport"
)

// Filter says how much of a commit comes with it; the rest comes on demand.
type Filter int

// The filters, from most to least.
const (
	Whole   Filter = iota // fewest requests, for small repositories
	NoBlobs               // trees only
	NoTrees               // the commit only, for a file or two of a huge repository
)

const noFilter = ""

func (f Filter) spec() string {
	return [...]string{Whole: "blob:limit=1048576", NoBlobs: "blob:none", NoTrees: "tree:0"}[f]
}

// Fetch makes commits (full IDs) available to the given depth, in one round,
// and does nothing for those that are already there.
func (r *Repo) Fetch(ctx context.Context, filter Filter, depth int, commits ...string) error {
	if err := checkIDs(commits...); err != nil {
		return err
	}
	depth = max(depth, 1)
	wanted := slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return r.fetched(id, filter, depth) })
	if err := r.download(ctx, filter, depth, wanted); err != nil {
		return err
	}
	// A note is only a hint, since reading fetches whatever turns out to be missing.
	_ = os.MkdirAll(r.path("fetched"), 0o700)
	for _, id := range wanted {
		_ = os.WriteFile(r.note(id, filter), []byte(strconv.Itoa(depth)), 0o600)
	}
	return nil
}

func (r *Repo) note(commit string, filter Filter) string {
	return r.path("fetched", fmt.Sprint(commit, "-", int(filter)))
}

func (r *Repo) fetched(commit string, filter Filter, depth int) bool {
	for f := Whole; f <= filter; f++ {
		data, _ := os.ReadFile(r.note(commit, f))
		if had, _ := strconv.Atoi(string(data)); had >= depth {
			return true
		}
	}
	return false
}

var (
	filterRefused = regexp.MustCompile(`filter.* (not supported|not allowed|exceeds)`)
	wantRefused   = regexp.MustCompile(`unadvertised object`)
	damage        = regexp.MustCompile(`(?i)corrupt|packfile|inflate|index file|\.idx|\.pack|collision|cannot read existing`)
)

// negotiate asks for as little as the server lets us.
func (r *Repo) negotiate(ctx context.Context, filter Filter, depth int, ids []string) error {
	err := r.fetch(ctx, filter.spec(), depth, ids)
	if says(err, damage) {
		r.discard()
		err = r.fetch(ctx, filter.spec(), depth, ids)
	}
	if says(err, filterRefused) {
		err = r.fetch(ctx, noFilter, depth, ids)
	}
	if !says(err, wantRefused) {
		return err
	}
	// This server gives out only its refs, so take them with all that they reach.
	refs, err := r.client.list(ctx, r.remote, heads, tags)
	if err != nil {
		return err
	}
	maps.Copy(refs.Tags, refs.TagObjects)
	tips := slices.AppendSeq(slices.Collect(maps.Values(refs.Branches)), maps.Values(refs.Tags))
	if len(tips) == 0 {
		return fmt.Errorf("%w: the repository is empty", transport.ErrDenied)
	}
	return r.fetch(ctx, noFilter, math.MaxInt32, tips)
}

func (r *Repo) fetch(ctx context.Context, filter string, depth int, ids []string) error {
	args := []string{"fetch", "--progress", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--stdin", "--no-filter"}
	if filter != noFilter {
		args[len(args)-1] = "--filter=" + filter
	}
	if depth > 0 {
		args = append(args, "--depth="+strconv.Itoa(depth))
	}
	_, err := r.client.read(ctx, r.remote, func(to *route) (string, error) {
		env, remove, err := r.scratch(to.env, ids[0], nil)
		if err != nil {
			return "", err
		}
		defer remove()
		env.config("remote."+remoteName+".promisor", "true")
		env.config("remote."+remoteName+".partialCloneFilter", "blob:none")
		env.config("fetch.negotiationAlgorithm", "noop")
		env.config("fetch.unpackLimit", "1")
		env.config("fetch.fsckObjects", "false")
		env.config("fetch.writeCommitGraph", "false")
		env.config("pack.writeReverseIndex", "false")
		env.config("core.fsync", "none")
		if err := r.client.fetchDirect(ctx, to, env, filter, depth, ids); !errors.Is(err, errNotDirect) {
			return "", err
		}
		return r.client.run(ctx, env, strings.Join(ids, "\n")+"\n", append(args, remoteName)...)
	})
	return err
}
