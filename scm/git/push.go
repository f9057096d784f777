package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfbump/tfbump/scm/transport"
)

// RefUpdate moves a branch from Old to New. An empty Old means that the branch
// must not exist, and an empty New deletes it.
type RefUpdate struct{ Branch, Old, New string }

// ErrStale means that a branch was not where the update expected it.
var ErrStale = errors.New("the branch moved meanwhile")

var (
	badBranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^/|[/.]$|^$`)
	lostRace  = regexp.MustCompile(`stale info|fetch first|incorrect old value|reference already exists`)
)

// Push sends the updates in one push, each under a lease, and answers for each.
// If the answer is lost, it looks at the branches before it tries again.
func (r *Repo) Push(ctx context.Context, updates []RefUpdate) []error {
	answers := map[string]error{}
	for _, u := range updates {
		if badBranch.MatchString(u.Branch) || u.Old != "" && !isID(u.Old) || u.New != "" && !isID(u.New) || u.Old+u.New == "" {
			answers[u.Branch] = fmt.Errorf("cannot move the branch %q from %q to %q", u.Branch, u.Old, u.New)
		}
	}
	unanswered := func() []RefUpdate {
		return slices.DeleteFunc(slices.Clone(updates), func(u RefUpdate) bool { _, ok := answers[u.Branch]; return ok })
	}
	var err error
	for attempt := 0; len(unanswered()) > 0; attempt++ {
		// A parent that is no longer a tip of the remote makes git send all its
		// files, which we may not have. Negotiating avoids that, at the price of
		// more requests, so only a repeat does it.
		err = r.push(ctx, unanswered(), attempt > 0, answers)
		if len(unanswered()) == 0 || ctx.Err() != nil || errors.Is(err, transport.ErrDenied) {
			break
		}
		if says(err, damage) {
			r.discard()
		}
		again := r.client.pause(ctx, err, attempt)
		if r.look(ctx, unanswered(), answers) != nil || !again {
			break
		}
	}
	errs := make([]error, len(updates))
	for i, u := range updates {
		answer, ok := answers[u.Branch]
		if errs[i] = answer; !ok {
			errs[i] = cmp.Or(err, errors.New("git push gave no answer for "+u.Branch))
		}
	}
	return errs
}

// look answers the updates whose branches are no longer at Old.
func (r *Repo) look(ctx context.Context, updates []RefUpdate, answers map[string]error) error {
	refs, err := r.client.list(ctx, r.remote, heads)
	if err != nil {
		return err
	}
	for _, u := range updates {
		if tip := refs.Branches[u.Branch]; tip == u.New {
			answers[u.Branch] = nil
		} else if tip != u.Old {
			answers[u.Branch] = ErrStale
		}
	}
	return nil
}

// push adds the answers that the remote gave.
func (r *Repo) push(ctx context.Context, updates []RefUpdate, negotiate bool, answers map[string]error) error {
	boundary, err := r.boundary(ctx, updates)
	if err != nil {
		return err
	}
	args := []string{"push", "--porcelain", "--progress", "--no-verify", "--no-thin", "--no-signed", "--no-follow-tags", "--recurse-submodules=no", remoteName}
	for _, u := range updates {
		ref := "refs/heads/" + u.Branch
		args = append(args, "--force-with-lease="+ref+":"+u.Old, u.New+":"+ref)
	}
	out, err := r.client.contact(ctx, r.remote, func(to *route) (string, error) {
		env, remove, err := r.scratch(to.env, cmp.Or(updates[0].New, updates[0].Old), boundary)
		if err != nil {
			return "", err
		}
		defer remove()
		env.config("push.negotiate", strconv.FormatBool(negotiate))
		env.config("push.pushOption", "")
		env.config("push.useForceIfIncludes", "false")
		return r.client.run(ctx, env, "", args...)
	})
	var refused []RefUpdate
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.Split(line, "\t")
		i := slices.IndexFunc(updates, func(u RefUpdate) bool {
			return len(fields) == 3 && strings.HasSuffix(fields[1], ":refs/heads/"+u.Branch)
		})
		if i < 0 {
			continue
		}
		switch branch, summary := updates[i].Branch, fields[2]; {
		case fields[0] != "!":
			answers[branch] = nil
		case lostRace.MatchString(summary):
			answers[branch] = ErrStale
		case strings.Contains(summary, "rejected]"):
			answers[branch] = fmt.Errorf("the push of %s was refused: %s: %w", branch, transport.Mask(summary), cmp.Or(err, transport.ErrDenied))
			refused = append(refused, updates[i])
		}
	}
	if len(refused) > 0 {
		// Servers word a race that was lost at the last moment like any other refusal.
		_ = r.look(ctx, refused, answers)
	}
	return err
}

// boundary returns the fetched commits on which the new ones stand, which is as
// far back as git may walk. Only commits that we wrote are loose.
func (r *Repo) boundary(ctx context.Context, updates []RefUpdate) ([]string, error) {
	var ids []string
	for _, u := range updates {
		for id := u.New; id != ""; {
			commit, err := r.commit(ctx, id, NoBlobs, 1)
			if err != nil {
				return nil, err
			}
			if _, err := os.Stat(r.loosePath(id)); err != nil || len(commit.Parents) == 0 {
				ids = append(ids, id)
				break
			}
			id = commit.Parents[0]
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}
