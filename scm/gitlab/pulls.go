package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/tfbump/tfbump/scm"
)

const draftPrefix = "Draft: "

var draftMark = regexp.MustCompile(`(?i)^((draft:|\[draft\]|\(draft\))\s*)+`)

func splitDraft(title string) (plain string, draft bool) {
	plain = draftMark.ReplaceAllString(title, "")
	return plain, plain != title
}

// fitTitle leaves room for the prefix, which a person may add later.
func fitTitle(title string) string {
	plain, _ := splitDraft(title)
	return fmt.Sprintf("%.*s", 255-len(draftPrefix), plain)
}

func fullTitle(title string, draft bool) *string {
	if draft {
		title = draftPrefix + title
	}
	return &title
}

// fitBody drops what GitLab's database cannot store.
func fitBody(body string) string { return strings.ReplaceAll(body, "\x00", "") }

// fitLabels leaves out those that GitLab would split in two.
func fitLabels(all []string) (labels *sdk.LabelOptions, warnings []string) {
	var kept sdk.LabelOptions
	for _, label := range all {
		if strings.Contains(label, ",") {
			warnings = append(warnings, fmt.Sprintf("the label %q was left out: GitLab allows no comma in one", label))
		} else {
			kept, labels = append(kept, label), &kept
		}
	}
	return labels, warnings
}

func (f *forge) Open(ctx context.Context, repo *scm.Repo, p scm.Proposal) (scm.Pull, []string, error) {
	labels, warnings := fitLabels(p.Labels)
	for _, team := range p.Teams {
		warnings = append(warnings, fmt.Sprintf("the team %s was not asked to review: GitLab takes only people as reviewers", team))
	}
	reviewers, err := f.people(ctx, p.Reviewers)
	if err != nil {
		return scm.Pull{}, nil, err
	}
	assignees, err := f.people(ctx, p.Assignees)
	if err != nil {
		return scm.Pull{}, nil, err
	}
	request := &sdk.CreateMergeRequestOptions{
		SourceBranch: &p.Branch, TargetBranch: &p.Base, Title: fullTitle(fitTitle(p.Title), p.Draft), Description: new(fitBody(p.Body)),
		Labels: labels, ReviewerIDs: reviewers, AssigneeIDs: assignees, RemoveSourceBranch: new(true),
	}
	var mr *sdk.MergeRequest
	pull, existed, err := f.opts.OpenOnce(ctx, func() (_ scm.Pull, err error) {
		if mr, err = f.create(ctx, repo, request); err != nil {
			return scm.Pull{}, err
		}
		return pullOf(mr), nil
	}, func() (scm.Pull, bool, error) {
		open, err := f.mergeRequests(ctx, repo, "opened", "created_by_me", p.Branch)
		if len(open) == 0 {
			return scm.Pull{}, false, err
		}
		mr = open[0]
		return pullOf(mr), true, nil
	})
	if err != nil || existed {
		return pull, nil, err
	}
	return pull, slices.Concat(warnings, leftOut("reviewer", p.Reviewers, mr.Reviewers), leftOut("assignee", p.Assignees, mr.Assignees)), nil
}

// create allows for GitLab's cache of branch names, which lags a push.
func (f *forge) create(ctx context.Context, repo *scm.Repo, request *sdk.CreateMergeRequestOptions) (*sdk.MergeRequest, error) {
	for wait := time.Second; ; wait *= 2 {
		mr, _, err := f.api.MergeRequests.CreateMergeRequest(repo.ID, request, sdk.WithContext(ctx))
		if err = f.explain(err); scm.Status(err)/100 != 4 || !branchUnseen.MatchString(err.Error()) || wait > 4*time.Second {
			return mr, err
		}
		if err := f.opts.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

var branchUnseen = regexp.MustCompile(`(?i)source.branch.*does not exist`)

// people returns the IDs of those who can be found. leftOut reports the rest.
func (f *forge) people(ctx context.Context, names []string) (ids *[]int, err error) {
	var found []int
	for _, name := range names {
		if name = strings.TrimPrefix(name, "@"); name == "" {
			continue
		}
		id, err := f.userID(ctx, name)
		if err != nil && !scm.Refused(err) {
			return nil, fmt.Errorf("cannot look up %s: %w", name, err)
		}
		if id != 0 {
			found, ids = append(found, id), &found
		}
	}
	return ids, nil
}

// leftOut names those whom GitLab dropped, which it does without a word.
func leftOut(role string, asked []string, got []*sdk.BasicUser) (warnings []string) {
	for _, name := range asked {
		if !slices.ContainsFunc(got, func(u *sdk.BasicUser) bool { return strings.EqualFold(u.Username, strings.TrimPrefix(name, "@")) }) {
			warnings = append(warnings, fmt.Sprintf("the %s %s was left out: GitLab takes only members of the project, and on its free plan only one", role, name))
		}
	}
	return warnings
}

func (f *forge) standing(ctx context.Context, repo *scm.Repo, number int) (scm.Standing, error) {
	mr, _, err := f.api.MergeRequests.GetMergeRequest(repo.ID, number, nil, sdk.WithContext(ctx))
	if err != nil {
		return scm.Standing{}, f.explain(err)
	}
	return scm.Standing{Pull: pullOf(mr), Open: mr.State == "opened", Merged: mr.State == "merged"}, nil
}

func (f *forge) Edit(ctx context.Context, repo *scm.Repo, pull scm.Pull, edit scm.Edit) error {
	edit.Title, edit.Body = fitTitle(edit.Title), fitBody(edit.Body)
	labels, _ := fitLabels(edit.Add.Labels)
	update := func(request *sdk.UpdateMergeRequestOptions) error {
		request.AddLabels = labels
		_, _, err := f.api.MergeRequests.UpdateMergeRequest(repo.ID, pull.Number, request, sdk.WithContext(ctx))
		if err == nil {
			labels = nil
		}
		return f.explain(err)
	}
	if edit.Close {
		f.takeStamp(repo)
	}
	err := f.opts.EditOnce(ctx, pull, edit, func() (scm.Standing, error) {
		now, err := f.standing(ctx, repo, pull.Number)
		if err != nil || !edit.Close || !now.Open {
			return now, err
		}
		// A merge request learns of a push only some seconds later.
		branch, _, err := f.api.Branches.GetBranch(repo.ID, now.Branch, sdk.WithContext(ctx))
		if err = f.explain(err); scm.Status(err) == http.StatusNotFound {
			return now, nil
		} else if err == nil && branch.Commit != nil {
			now.Head = branch.Commit.ID
		}
		return now, err
	}, func(now scm.Standing) error {
		if edit.Draft != nil {
			now.Draft = *edit.Draft
		}
		request := &sdk.UpdateMergeRequestOptions{Title: fullTitle(edit.Title, now.Draft), Description: &edit.Body}
		if edit.Close {
			request.StateEvent = new("close")
		}
		return update(request)
	})
	if err != nil || labels == nil {
		return err
	}
	// Adding a label twice is harmless, so there is nothing to look at.
	return f.opts.WriteOnce(ctx, func() error { return update(&sdk.UpdateMergeRequestOptions{}) }, func() (bool, error) { return false, nil })
}

func (f *forge) Dashboard(ctx context.Context, repo *scm.Repo, title, body string) (string, error) {
	body = fitBody(body)
	issueOf := func(i *sdk.Issue) scm.Issue {
		return scm.Issue{Number: i.IID, URL: i.WebURL, Body: i.Description, Open: i.State == "opened"}
	}
	return f.opts.KeepDashboard(ctx, body, scm.Issues{
		Find: func() (found []scm.Issue, err error) {
			all, err := collect(f, func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
				return f.api.Issues.ListProjectIssues(repo.ID, &sdk.ListProjectIssuesOptions{ListOptions: page, Scope: new("created_by_me")}, sdk.WithContext(ctx))
			})
			for _, issue := range all {
				if scm.SameText(issue.Title, title) {
					found = append(found, issueOf(issue))
				}
			}
			return found, err
		},
		Create: func() (scm.Issue, error) {
			issue, _, err := f.api.Issues.CreateIssue(repo.ID, &sdk.CreateIssueOptions{Title: &title, Description: &body}, sdk.WithContext(ctx))
			if err != nil {
				return scm.Issue{}, f.explain(err)
			}
			return issueOf(issue), nil
		},
		Update: func(issue scm.Issue) error {
			_, _, err := f.api.Issues.UpdateIssue(repo.ID, issue.Number, &sdk.UpdateIssueOptions{Description: &body}, sdk.WithContext(ctx))
			return f.explain(err)
		},
	})
}
