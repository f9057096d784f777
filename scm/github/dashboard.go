package github

import (
	"context"
	"fmt"

	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm"
)

type issueNode struct {
	Number                  int
	URL, Title, Body        string
	Closed, ViewerDidAuthor bool
}

const ourIssues = "issues(filterBy: {createdBy: $author}, first: 100" + after + ") {" + pageInfo + " nodes {number url title body closed viewerDidAuthor}}"

// Dashboard learns who the bot is from the listing that repo came from.
func (f *forge) Dashboard(ctx context.Context, repo *scm.Repo, title, body string) (string, error) {
	r, err := f.reach(ctx, repo)
	if err != nil {
		return "", err
	}
	write := func(method, path string) (scm.Issue, error) {
		if err := r.reserve(ctx, 1); err != nil {
			return scm.Issue{}, err
		}
		var issue restPull
		err := r.send(ctx, method, path, gh.IssueRequest{Title: &title, Body: &body}, &issue)
		return scm.Issue{Number: issue.Number, URL: issue.URL}, err
	}
	url, err := f.opts.KeepDashboard(ctx, body, scm.Issues{
		Find: func() (ours []scm.Issue, err error) {
			issues, err := drain[issueNode](ctx, r, ourIssues, variables{"author: String": f.login()}, nil)
			for _, issue := range issues {
				if issue.ViewerDidAuthor && issue.Title == title {
					ours = append(ours, scm.Issue{Number: issue.Number, URL: issue.URL, Body: issue.Body, Open: !issue.Closed})
				}
			}
			return ours, err
		},
		Create: func() (scm.Issue, error) { return write("POST", "issues") },
		Update: func(issue scm.Issue) error {
			_, err := write("PATCH", fmt.Sprint("issues/", issue.Number))
			return err
		},
	})
	return url, needing("write access to Issues", err)
}
