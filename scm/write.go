package scm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
)

const writeAttempts = 3

// WriteOnce makes a write take effect at most once. When its outcome is
// unknown (no reply, or a 5xx) it asks landed, and writes again only if that
// says no. If landed cannot tell, the write is left to the next run.
func (o Options) WriteOnce(ctx context.Context, write func() error, landed func() (bool, error)) error {
	sleep := o.Sleep
	if sleep == nil {
		sleep = transport.Sleep
	}
	for attempt := 1; ; attempt++ {
		err := write()
		if err == nil || ctx.Err() != nil || !uncertain(err) {
			return err
		}
		// A request that was cut off may still be at work.
		if err := sleep(ctx, transport.Backoff(attempt)); err != nil {
			return err
		}
		switch done, lookErr := landed(); {
		case lookErr != nil:
			return fmt.Errorf("%w; then, on looking whether it took effect: %w", err, lookErr)
		case done:
			return nil
		case attempt == writeAttempts:
			return err
		}
	}
}

func uncertain(err error) bool {
	if _, spent := errors.AsType[*transport.QuotaError](err); spent || errors.Is(err, transport.ErrDenied) {
		return false
	}
	return Status(err) == 0 || Status(err) >= http.StatusInternalServerError
}

// OpenOnce creates a pull request unless we have one open for the branch, which
// find looks for. existed says that an earlier or concurrent run opened it.
func (o Options) OpenOnce(ctx context.Context, create func() (Pull, error), find func() (Pull, bool, error)) (pull Pull, existed bool, err error) {
	err = o.WriteOnce(ctx,
		func() (err error) { pull, err = create(); return err },
		func() (found bool, err error) { pull, found, err = find(); return found, err })
	if status := Status(err); status == http.StatusConflict || status == http.StatusUnprocessableEntity {
		if ours, found, findErr := find(); findErr == nil && found {
			return ours, true, nil
		}
	}
	return pull, false, err
}

// Repeat is [Options.WriteOnce] for a write that does no harm if it happens twice.
func (o Options) Repeat(ctx context.Context, write func() error) error {
	return o.WriteOnce(ctx, write, func() (bool, error) { return false, nil })
}

// Standing is a pull request as the forge has it now.
type Standing struct {
	Pull
	Open, Merged bool
}

// Shows reports whether the pull request has the edit's text and state.
func (s Standing) Shows(edit Edit) bool {
	return SameText(s.Title, edit.Title) && SameText(s.Body, edit.Body) &&
		s.Open != edit.Close && (edit.Draft == nil || *edit.Draft == s.Draft)
}

// SameText compares texts as forges store them, which trim and change line ends.
func SameText(a, b string) bool {
	plain := func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "\r", "")) }
	return plain(a) == plain(b)
}

// Admits says whether an edit that was planned for pull may still be made. The
// listing may be minutes old, and writing blindly would turn a person's decline
// into our withdrawal, or close over their new commit.
func (s Standing) Admits(pull Pull, edit Edit) error {
	switch {
	case s.Shows(edit), edit.Deleted && !s.Open && !s.Merged:
	case !s.Open:
		return fmt.Errorf("pull request %d is no longer open: %w", pull.Number, git.ErrStale)
	case edit.Replaces != "" && (!SameText(s.Body, edit.Replaces) || !SameText(s.Title, edit.Title)):
		return fmt.Errorf("pull request %d has a new text: %w", pull.Number, git.ErrStale)
	case edit.Close && s.Head != pull.Head:
		return fmt.Errorf("pull request %d has a new commit: %w", pull.Number, git.ErrStale)
	}
	return nil
}

// EditOnce reads a pull request, and has write apply the edit's text and state
// unless they are there already.
func (o Options) EditOnce(ctx context.Context, pull Pull, edit Edit, read func() (Standing, error), write func(now Standing) error) error {
	var now Standing
	landed := func() (done bool, err error) {
		if now, err = read(); err != nil {
			return false, err
		}
		return now.Shows(edit), now.Admits(pull, edit)
	}
	if done, err := landed(); done || err != nil {
		return err
	}
	err := o.WriteOnce(ctx, func() error { return write(now) }, landed)
	if edit.Close {
		return err
	}
	if err == nil {
		// No forge makes the write conditional, so only a look afterwards can tell.
		// If that fails, the edit still stands.
		now, _ = read()
	}
	if now.Number != 0 && !now.Open && !now.Merged && SameText(now.Body, edit.Body) {
		return ErrClosedMeanwhile
	}
	return err
}

// ErrClosedMeanwhile means that an edit was made, but to a pull request that
// was closed just then. It may have replaced the text of a withdrawal.
var ErrClosedMeanwhile = errors.New("the pull request was closed as it was edited")

// MergeOnce merges, and turns the statuses with which forges refuse a merge
// into [ErrNotMergeable].
func (o Options) MergeOnce(ctx context.Context, merge func() error, read func() (Standing, error)) error {
	err := o.WriteOnce(ctx, merge, func() (bool, error) {
		now, err := read()
		return now.Merged, err
	})
	switch Status(err) {
	case http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusConflict, http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", ErrNotMergeable, err)
	}
	return err
}

// Issue is an issue that we opened.
type Issue struct {
	Number    int
	URL, Body string
	Open      bool
}

// Issues is a forge's part in keeping a dashboard.
type Issues struct {
	// Find returns our issues that have the dashboard's title, in any order.
	Find   func() ([]Issue, error)
	Create func() (Issue, error)
	Update func(Issue) error
}

// KeepDashboard does for any forge what [Forge.Dashboard] promises. Of several
// issues it keeps the oldest open one.
func (o Options) KeepDashboard(ctx context.Context, body string, issues Issues) (url string, err error) {
	var issue Issue
	settled := func() (bool, error) {
		all, err := issues.Find()
		issue = Issue{}
		for _, next := range all {
			if issue.Number == 0 || next.Open && (!issue.Open || next.Number < issue.Number) {
				issue = next
			}
		}
		return issue.Number != 0 && (!issue.Open || SameText(issue.Body, body)), err
	}
	if done, err := settled(); done || err != nil {
		return issue.URL, err
	}
	err = o.WriteOnce(ctx, func() (err error) {
		if issue.Number != 0 {
			return issues.Update(issue)
		}
		issue, err = issues.Create()
		return err
	}, settled)
	return issue.URL, err
}
