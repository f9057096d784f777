package gitea

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/scm"
)

// topUp adds the extras that a pull request has never had.
func (f *forge) topUp(ctx context.Context, repo *scm.Repo, number int64, e scm.Extras) (warnings scm.Warnings, err error) {
	if e.IsZero() {
		return nil, nil
	}
	had, err := f.everHad(ctx, repo, number)
	if err != nil && !scm.Refused(err) {
		return nil, err
	}
	e = e.Without(had)
	owner, name := split(repo)
	labels, err := f.labelIDs(ctx, repo, e.Labels, &warnings)
	if len(labels) > 0 {
		err = warnings.Note("label", strings.Join(e.Labels, ", "), f.opts.Repeat(ctx, func() error {
			return f.wrote(f.client(ctx).AddIssueLabels(owner, name, number, sdk.IssueLabelsOption{Labels: labels}))
		}))
	}
	if e.Labels = nil; err != nil || e.IsZero() {
		return warnings, err
	}
	pull, resp, err := f.client(ctx).GetPullRequest(owner, name, number)
	if err = f.check(resp, err); err == nil {
		err = f.addPeople(ctx, repo, pull, e, &warnings)
	}
	return warnings, err
}

// everHad returns the extras that a pull request's timeline names.
func (f *forge) everHad(ctx context.Context, repo *scm.Repo, number int64) (had scm.Extras, err error) {
	for page := 1; ; page++ {
		events, err := f.timeline(ctx, repo, number, page)
		if len(events) == 0 {
			return had, err
		}
		for _, e := range events {
			switch e.Type {
			case "label":
				had.Labels = append(had.Labels, e.Label.Name)
			case "assignees":
				had.Assignees = append(had.Assignees, e.Assignee.Login)
			case "review_request":
				had.Reviewers, had.Teams = append(had.Reviewers, e.Assignee.Login), append(had.Teams, e.Team.Name)
			}
		}
	}
}

// event stands in for the SDK's type, which cannot decode a label and has no people.
type event struct {
	Type     string
	Label    struct{ Name string }
	Assignee struct{ Login string }
	Team     struct{ Name string } `json:"assignee_team"`
}

func (f *forge) timeline(ctx context.Context, repo *scm.Repo, number int64, page int) (events []event, err error) {
	owner, name := split(repo)
	address := fmt.Sprintf("%s/api/v1/repos/%s/%s/issues/%d/timeline?page=%d&limit=%d", f.url, url.PathEscape(owner), url.PathEscape(name), number, page, pageSize)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "token "+f.opts.Token)
	resp, err := f.opts.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if err = f.check(&sdk.Response{Response: resp}, nil); err == nil {
		err = json.NewDecoder(resp.Body).Decode(&events)
	}
	return events, err
}

// addPeople adds, one by one, those that a pull request lacks, until a failure that may pass.
func (f *forge) addPeople(ctx context.Context, repo *scm.Repo, made *sdk.PullRequest, p scm.Extras, warnings *scm.Warnings) (failure error) {
	owner, name := split(repo)
	add := func(role, who string, write func() error) bool {
		if failure != nil {
			return false
		}
		err := f.opts.Repeat(ctx, write)
		failure = warnings.Note(role, who, err)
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
		write := func() error {
			err := f.wrote(f.client(ctx).EditIssue(owner, name, made.Index, request))
			// Gitea refuses a name with a 500, which must not pass for an outage.
			if scm.Status(err) == http.StatusInternalServerError {
				if able, resp, lookErr := f.client(ctx).GetAssignees(owner, name); f.check(resp, lookErr) == nil && lacks(able, login) {
					return scm.Unassignable()
				}
			}
			return err
		}
		if lacks(made.Assignees, login) && add("assignee", login, write) {
			assigned = request.Assignees
		}
	}
	return failure
}

// labelIDs creates labels that neither the repository nor its organisation has,
// as the other forges do. Gitea would drop them without a word.
func (f *forge) labelIDs(ctx context.Context, repo *scm.Repo, labels []string, warnings *scm.Warnings) (ids []int64, err error) {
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
		if err := ensure(label); err == nil {
			ids = append(ids, known[find(label)].ID)
		} else if err := warnings.Note("label", label, err); err != nil {
			return nil, err
		}
	}
	return ids, nil
}
