package gitea

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/tfbump/tfbump/scm"
)

// On Gitea a draft is a title with this prefix.
var draftPrefix = regexp.MustCompile(`(?i)^(WIP:|\[WIP\])\s*`)

func titled(title string, draft bool) string {
	if draft {
		return "WIP: " + title
	}
	return title
}

func standing(p *sdk.PullRequest) scm.Standing {
	s := scm.Standing{
		Pull: scm.Pull{Number: int(p.Index), URL: p.HTMLURL, Title: draftPrefix.ReplaceAllString(p.Title, ""), Body: p.Body},
		Open: p.State == sdk.StateOpen, Merged: p.HasMerged,
	}
	s.Draft = p.Draft || s.Title != p.Title
	if p.Head != nil && p.Base != nil {
		// Ref loses the branch's name when that is deleted, and Name does not.
		s.Branch, s.Base, s.Head = p.Head.Name, p.Base.Name, p.Head.Sha
	}
	return s
}

func (f *forge) reader(ctx context.Context, repo *scm.Repo, pull scm.Pull) func() (scm.Standing, error) {
	return func() (scm.Standing, error) {
		owner, name := split(repo)
		p, resp, err := f.client(ctx).GetPullRequest(owner, name, int64(pull.Number))
		if err := f.check(resp, err); err != nil {
			return scm.Standing{}, err
		}
		return standing(p), nil
	}
}

func (f *forge) Open(ctx context.Context, repo *scm.Repo, p scm.Proposal) (scm.Pull, []string, error) {
	bot, err := f.whoami(ctx)
	if err != nil {
		return scm.Pull{}, nil, err
	}
	var warnings scm.Warnings
	labels, err := f.labelIDs(ctx, repo, p.Labels, &warnings)
	if err != nil {
		return scm.Pull{}, nil, err
	}
	var (
		owner, name = split(repo)
		made        *sdk.PullRequest
		request     = sdk.CreatePullRequestOption{
			Head: p.Branch, Base: p.Base, Title: titled(p.Title, p.Draft), Body: p.Body,
			Labels: labels, Assignees: p.Assignees, TeamReviewers: p.Teams,
			// Naming the author gives a 500.
			Reviewers: slices.DeleteFunc(slices.Clone(p.Reviewers), func(login string) bool { return strings.EqualFold(login, bot.UserName) }),
		}
	)
	create := func() (pull scm.Pull, err error) {
		var resp *sdk.Response
		made, resp, err = f.client(ctx).CreatePullRequest(owner, name, request)
		if err := f.check(resp, err); err != nil {
			return pull, err
		}
		return standing(made).Pull, nil
	}
	find := func() (scm.Pull, bool, error) {
		open, err := f.openPulls(ctx, repo)
		for _, made = range open {
			if isBy(made, bot) && made.Head.Name == p.Branch {
				return standing(made).Pull, true, nil
			}
		}
		return scm.Pull{}, false, err
	}
	pull, existed, err := f.opts.OpenOnce(ctx, create, find)
	// One unknown name spoils the whole request.
	if status := scm.Status(err); (status == http.StatusNotFound || status == http.StatusUnprocessableEntity) && len(p.Reviewers)+len(p.Teams)+len(p.Assignees) > 0 {
		request.Reviewers, request.TeamReviewers, request.Assignees = nil, nil, nil
		request.Body = cmp.Or(p.Interim, p.Body)
		pull, existed, err = f.opts.OpenOnce(ctx, create, find)
	}
	if err != nil || existed {
		return pull, nil, err
	}
	if err = f.addPeople(ctx, repo, made, p.Extras, &warnings); err == nil {
		err = scm.Finish(ctx, f, repo, pull, p)
	}
	return pull, warnings, err
}

func (f *forge) Edit(ctx context.Context, repo *scm.Repo, pull scm.Pull, edit scm.Edit) error {
	owner, name := split(repo)
	var refused scm.Warnings
	err := f.opts.EditOnce(ctx, pull, edit, f.reader(ctx, repo, pull), func(now scm.Standing) (err error) {
		// The text goes last: it holds the record that the edit was made.
		if refused, err = f.topUp(ctx, repo, int64(pull.Number), edit.Add); err != nil {
			return err
		}
		if edit.Draft != nil {
			now.Draft = *edit.Draft
		}
		request := sdk.EditPullRequestOption{Title: titled(edit.Title, now.Draft), Body: &edit.Body}
		if edit.Close {
			request.State = new(sdk.StateClosed)
		}
		return f.wrote(f.client(ctx).EditPullRequest(owner, name, int64(pull.Number), request))
	})
	return cmp.Or(err, refused.Err())
}

// Checks lists every status, as the SDK reads only the first page of the combined one.
func (f *forge) Checks(ctx context.Context, repo *scm.Repo, pull scm.Pull) (checks scm.Checks, err error) {
	owner, name := split(repo)
	statuses, err := all(f, func(page sdk.ListOptions) ([]*sdk.Status, *sdk.Response, error) {
		return f.client(ctx).ListStatuses(owner, name, pull.Head, sdk.ListStatusesOption{ListOptions: page})
	})
	latest := map[string]*sdk.Status{}
	for _, status := range statuses {
		if old := latest[status.Context]; old == nil || old.ID < status.ID {
			latest[status.Context] = status
		}
	}
	for _, status := range latest {
		switch status.State {
		case "skipped":
		case sdk.StatusSuccess:
			checks.Passed++
		case sdk.StatusPending:
			checks.Pending++
		default:
			checks.Failed++
		}
	}
	return checks, err
}

func (f *forge) Merge(ctx context.Context, repo *scm.Repo, pull scm.Pull) error {
	owner, name := split(repo)
	settings, resp, err := f.client(ctx).GetRepo(owner, name)
	if err := f.check(resp, err); err != nil {
		return err
	}
	return f.opts.MergeOnce(ctx, func() error {
		request := sdk.MergePullRequestOption{Style: settings.DefaultMergeStyle, HeadCommitId: pull.Head}
		return f.wrote(f.client(ctx).MergePullRequest(owner, name, int64(pull.Number), request))
	}, f.reader(ctx, repo, pull))
}

func (f *forge) Dashboard(ctx context.Context, repo *scm.Repo, title, body string) (string, error) {
	bot, err := f.whoami(ctx)
	if err != nil {
		return "", err
	}
	owner, name := split(repo)
	return f.opts.KeepDashboard(ctx, body, scm.Issues{
		Find: func() (ours []scm.Issue, err error) {
			issues, err := all(f, func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
				filter := sdk.ListIssueOption{ListOptions: page, State: sdk.StateAll, Type: sdk.IssueTypeIssue, CreatedBy: bot.UserName}
				return f.client(ctx).ListRepoIssues(owner, name, filter)
			})
			for _, issue := range issues {
				if issue.Title == title {
					ours = append(ours, scm.Issue{Number: int(issue.Index), URL: issue.HTMLURL, Body: issue.Body, Open: issue.State == sdk.StateOpen})
				}
			}
			return ours, err
		},
		Create: func() (scm.Issue, error) {
			issue, resp, err := f.client(ctx).CreateIssue(owner, name, sdk.CreateIssueOption{Title: title, Body: body})
			if err := f.check(resp, err); err != nil {
				return scm.Issue{}, err
			}
			return scm.Issue{Number: int(issue.Index), URL: issue.HTMLURL}, nil
		},
		Update: func(issue scm.Issue) error {
			return f.wrote(f.client(ctx).EditIssue(owner, name, int64(issue.Number), sdk.EditIssueOption{Body: &body}))
		},
	})
}
