package scm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/scm/git"
)

// Extras are the labels and people of a pull request. Markers store them.
type Extras struct {
	Labels    []string `json:"labels,omitempty"`
	Reviewers []string `json:"reviewers,omitempty"`
	Teams     []string `json:"teams,omitempty"`
	Assignees []string `json:"assignees,omitempty"`
}

// IsZero reports whether there are none.
func (e Extras) IsZero() bool {
	return len(e.Labels)+len(e.Reviewers)+len(e.Teams)+len(e.Assignees) == 0
}

// Without leaves out what had names, in any case.
func (e Extras) Without(had Extras) Extras {
	less := func(names, gone []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.ContainsFunc(gone, func(other string) bool { return strings.EqualFold(name, other) })
		})
	}
	return Extras{less(e.Labels, had.Labels), less(e.Reviewers, had.Reviewers), less(e.Teams, had.Teams), less(e.Assignees, had.Assignees)}
}

// Warnings name the labels and people that a forge refused. As an error, they
// mean that all else was done.
type Warnings []string

func (w Warnings) Error() string { return strings.Join(w, "; ") }

// Err is nil if there are none.
func (w Warnings) Err() error {
	if len(w) == 0 {
		return nil
	}
	return w
}

// Note takes the outcome of adding a label or person. A refusal becomes a
// warning, and a failure that may pass is returned.
func (w *Warnings) Note(role, name string, err error) error {
	if err == nil {
		return nil
	}
	if !Refused(err) {
		return fmt.Errorf("cannot add the %s %s: %w", role, name, err)
	}
	// The cause is nearly always the name, so advice about the token is left out.
	if e, ok := errors.AsType[*APIError](err); ok && e.Status == http.StatusNotFound {
		err = &APIError{Status: e.Status, Message: e.Message}
	}
	*w = append(*w, fmt.Sprintf("the %s %s was not added: %v", role, name, err))
	return nil
}

// Refused reports whether the forge would answer the same to another try.
func Refused(err error) bool {
	status := Status(err)
	return status/100 == 4 && !slices.Contains([]int{http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests}, status)
}

// Unassignable is the refusal of an assignee, for forges that do not word one.
func Unassignable() error {
	return &APIError{Status: http.StatusUnprocessableEntity, Message: "no such user has access to the repository"}
}

// Finish replaces a new pull request's [Proposal.Interim], once it has its
// extras. If someone has changed it already, that is left to the next run.
func Finish(ctx context.Context, forge Forge, repo *Repo, pull Pull, p Proposal) error {
	if !p.Unfinished(pull) {
		return nil
	}
	err := forge.Edit(ctx, repo, pull, Edit{Title: pull.Title, Body: p.Body, Replaces: p.Interim})
	if errors.Is(err, git.ErrStale) {
		return nil
	}
	return err
}

// Unfinished reports whether a pull request has the proposal's interim description.
func (p Proposal) Unfinished(pull Pull) bool {
	return p.Interim != "" && SameText(pull.Body, p.Interim)
}
