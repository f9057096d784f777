package gitea

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/scm"
)

// addPeople adds, one by one, those that a new pull request lacks, and returns
// a warning for each that is refused.
func (f *forge) addPeople(ctx context.Context, repo *scm.Repo, made *sdk.PullRequest, p scm.Proposal) (warnings []string) {
	owner, name := split(repo)
	add := func(role, who string, write func() error) bool {
		err := f.opts.Repeat(ctx, write)
		if err != nil {
			warnings = append(warnings, scm.NotAdded(role, who, err))
		}
		return err == nil
	}
	review := func(request sdk.PullReviewRequestOptions) func() error {
		return func() error { return f.check(f.client(ctx).CreateReviewRequests(owner, name, made.Index, request)) }
	}
	lacks := func(users []*sdk.User, login string) bool {
		return !slices.ContainsFunc(users, func(u *sdk.User) bool { return strings.EqualFold(u.UserName, login) })
	}
	for _, login := range p.Reviewers {
		if lacks(made.RequestedReviewers, login) {
			add("reviewer", login, review(sdk.PullReviewRequestOptions{Reviewers: []string{login}}))
		}
	}
	for _, team := range p.Teams {
		if !slices.ContainsFunc(made.RequestedReviewersTeams, func(t *sdk.Team) bool { return strings.EqualFold(t.Name, team) }) {
			add("team", team, review(sdk.PullReviewRequestOptions{TeamReviewers: []string{team}}))
		}
	}
	// Assignees can only be replaced together.
	var assigned []string
	for _, user := range made.Assignees {
		assigned = append(assigned, user.UserName)
	}
	for _, login := range p.Assignees {
		request := sdk.EditIssueOption{Assignees: append(slices.Clone(assigned), login)}
		write := func() error { return f.wrote(f.client(ctx).EditIssue(owner, name, made.Index, request)) }
		if lacks(made.Assignees, login) && add("assignee", login, write) {
			assigned = request.Assignees
		}
	}
	return warnings
}

// labelIDs creates labels that neither the repository nor its organisation has,
// as the other forges do. Gitea would drop them without a word.
func (f *forge) labelIDs(ctx context.Context, repo *scm.Repo, labels []string) (ids []int64, warnings []string) {
	owner, name := split(repo)
	var known []*sdk.Label
	find := func(label string) int {
		return slices.IndexFunc(known, func(l *sdk.Label) bool { return strings.EqualFold(l.Name, label) })
	}
	look := func(label string) (found bool, err error) {
		known, err = all(f, func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
			return f.client(ctx).ListRepoLabels(owner, name, sdk.ListLabelsOptions{ListOptions: page})
		})
		if err != nil || find(label) >= 0 {
			return err == nil, err
		}
		shared, err := all(f, func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
			return f.client(ctx).ListOrgLabels(owner, sdk.ListOrgLabelsOptions{ListOptions: page})
		})
		if known = append(known, shared...); scm.Status(err) == http.StatusNotFound { // The owner is a user.
			err = nil
		}
		return find(label) >= 0, err
	}
	ensure := func(label string) error {
		if find(label) >= 0 {
			return nil
		}
		if found, err := look(label); found || err != nil {
			return err
		}
		return f.opts.WriteOnce(ctx, func() error {
			made, resp, err := f.client(ctx).CreateLabel(owner, name, sdk.CreateLabelOption{Name: label, Color: "#ededed"})
			if err := f.check(resp, err); err != nil {
				return fmt.Errorf("creating it: %w", err)
			}
			known = append(known, &sdk.Label{ID: made.ID, Name: label})
			return nil
		}, func() (bool, error) { return look(label) })
	}
	for _, label := range labels {
		if err := ensure(label); err != nil {
			warnings = append(warnings, scm.NotAdded("label", label, err))
		} else {
			ids = append(ids, known[find(label)].ID)
		}
	}
	return ids, warnings
}
