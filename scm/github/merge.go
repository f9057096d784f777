package github

import (
	"context"
	"fmt"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm"
)

// Checks fails if it may not read check runs: statuses alone could pass a
// commit whose workflow failed.
func (f *forge) Checks(ctx context.Context, repo *scm.Repo, pull scm.Pull) (scm.Checks, error) {
	r, err := f.reach(ctx, repo)
	if err != nil {
		return scm.Checks{}, err
	}
	var checks scm.Checks
	tally := func(outcome string) {
		switch outcome {
		case "skipped", "neutral":
		case "success":
			checks.Passed++
		case "pending", "": // A run has no conclusion until it ends.
			checks.Pending++
		default:
			checks.Failed++
		}
	}
	err = f.pages(func(page gh.ListOptions) (*gh.Response, error) {
		combined, resp, err := f.client(r).Repositories.GetCombinedStatus(ctx, r.owner, r.name, pull.Head, &page)
		if err == nil {
			for _, status := range combined.Statuses {
				tally(status.GetState())
			}
		}
		return resp, err
	})
	if err != nil {
		return scm.Checks{}, needing("read access to Commit statuses", err)
	}
	err = f.pages(func(page gh.ListOptions) (*gh.Response, error) {
		list, resp, err := f.client(r).Checks.ListCheckRunsForRef(ctx, r.owner, r.name, pull.Head, &gh.ListCheckRunsOptions{ListOptions: page})
		if err == nil {
			for _, run := range list.CheckRuns {
				tally(run.GetConclusion())
			}
		}
		return resp, err
	})
	if err != nil {
		return scm.Checks{}, needing("read access to Checks, which an App or a classic token can have, and a fine-grained token cannot", err)
	}
	return checks, nil
}

func (f *forge) Merge(ctx context.Context, repo *scm.Repo, pull scm.Pull) error {
	r, err := f.reach(ctx, repo)
	if err != nil {
		return err
	}
	method, err := get[string](ctx, r, "viewerDefaultMergeMethod", nil)
	if err == nil {
		err = r.reserve(ctx, 1)
	}
	if err != nil {
		return err
	}
	return f.opts.MergeOnce(ctx, func() error {
		return r.send(ctx, "PUT", fmt.Sprintf("pulls/%d/merge", pull.Number), map[string]string{"sha": pull.Head, "merge_method": strings.ToLower(method)}, nil)
	}, r.reader(ctx, pull))
}
