package github

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm"
)

// writesFor counts the requests that extras take.
func writesFor(e scm.Extras) int {
	lists := [][]string{e.Labels, e.Assignees, slices.Concat(e.Reviewers, e.Teams)}
	return len(slices.DeleteFunc(lists, func(list []string) bool { return len(list) == 0 }))
}

// slugs drops the organisation: people write org/team, as in CODEOWNERS.
func slugs(teams []string) (bare []string) {
	for _, team := range teams {
		bare = append(bare, team[strings.LastIndex(team, "/")+1:])
	}
	return bare
}

// topUp adds the extras that a pull request has never had.
func (r repository) topUp(ctx context.Context, number int, e scm.Extras) (scm.Warnings, error) {
	if e.IsZero() {
		return nil, nil
	}
	var had scm.Extras
	err := r.pages(func(page gh.ListOptions) (*gh.Response, error) {
		var events []struct {
			Label    struct{ Name string }
			Assignee viewer
			Reviewer viewer                `json:"requested_reviewer"`
			Team     struct{ Slug string } `json:"requested_team"`
		}
		path := fmt.Sprintf("repos/%s/%s/issues/%d/events?page=%d&per_page=%d", r.owner, r.name, number, page.Page, page.PerPage)
		resp, err := r.do(ctx, "GET", path, nil, &events)
		for _, event := range events {
			had.Labels, had.Assignees = append(had.Labels, event.Label.Name), append(had.Assignees, event.Assignee.Login)
			had.Reviewers, had.Teams = append(had.Reviewers, event.Reviewer.Login), append(had.Teams, event.Team.Slug)
		}
		return resp, err
	})
	if err != nil && !scm.Refused(err) {
		return nil, err
	}
	e.Teams = slugs(e.Teams)
	return r.add(ctx, number, e.Without(had))
}

// add adds extras, and warns of each that is refused.
func (r repository) add(ctx context.Context, number int, e scm.Extras) (warnings scm.Warnings, err error) {
	if len(e.Labels) > 0 {
		err := r.repeat(ctx, fmt.Sprintf("issues/%d/labels", number), map[string][]string{"labels": e.Labels}, nil)
		if err := warnings.Note("label", strings.Join(e.Labels, ", "), err); err != nil {
			return nil, err
		}
	}
	if err = r.review(ctx, number, e.Reviewers, slugs(e.Teams), &warnings); err == nil {
		err = r.assign(ctx, number, e.Assignees, &warnings)
	}
	return warnings, err
}

func (r repository) review(ctx context.Context, number int, users, teams []string, warnings *scm.Warnings) error {
	ask := func(users, teams []string) error {
		return r.repeat(ctx, fmt.Sprintf("pulls/%d/requested_reviewers", number), gh.ReviewersRequest{Reviewers: users, TeamReviewers: teams}, nil)
	}
	// One refused name spoils the whole request, so then each is tried alone.
	if len(users)+len(teams) > 1 {
		if err := ask(users, teams); !scm.Refused(err) {
			return err
		}
	}
	for _, login := range users {
		if err := warnings.Note("reviewer", login, ask([]string{login}, nil)); err != nil {
			return err
		}
	}
	for _, team := range teams {
		if err := warnings.Note("team", team, ask(nil, []string{team})); err != nil {
			return err
		}
	}
	return nil
}

func (r repository) assign(ctx context.Context, number int, logins []string, warnings *scm.Warnings) error {
	if len(logins) == 0 {
		return nil
	}
	var issue struct{ Assignees []viewer }
	cause := r.repeat(ctx, fmt.Sprintf("issues/%d/assignees", number), map[string][]string{"assignees": logins}, &issue)
	if cause == nil { // GitHub drops them without a word.
		cause = scm.Unassignable()
	}
	for _, login := range logins {
		if !slices.ContainsFunc(issue.Assignees, func(u viewer) bool { return strings.EqualFold(u.Login, login) }) {
			if err := warnings.Note("assignee", login, cause); err != nil {
				return err
			}
		}
	}
	return nil
}
