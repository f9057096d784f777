package scm

import (
	"context"

	"github.com/tfbump/tfbump/scm/git"
)

// Push does what [Forge.Publish] promises with git alone. It sends at most
// perPush branches together, or all of them if that is 0.
func Push(ctx context.Context, local *git.Repo, changes []Change, perPush int) []Published {
	var drafts []git.Draft
	for _, change := range changes {
		if change.Commit != nil {
			drafts = append(drafts, *change.Commit)
		}
	}
	var (
		commits []string
		err     error
	)
	if len(drafts) > 0 {
		commits, err = local.Commit(ctx, drafts)
	}
	results := make([]Published, len(changes))
	if err != nil {
		for i := range results {
			results[i].Err = err
		}
		return results
	}

	updates := make([]git.RefUpdate, len(changes))
	for i, change := range changes {
		updates[i] = git.RefUpdate{Branch: change.Branch, Old: change.Expect}
		if change.Commit != nil {
			updates[i].New, commits = commits[0], commits[1:]
		}
	}
	if perPush == 0 {
		perPush = len(updates)
	}
	for start := 0; start < len(updates); start += perPush {
		for i, err := range local.Push(ctx, updates[start:min(start+perPush, len(updates))]) {
			if results[start+i].Err = err; err == nil {
				results[start+i].Head = updates[start+i].New
			}
		}
	}
	return results
}
