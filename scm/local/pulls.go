package local

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
)

func (*forge) Closed(ctx context.Context, repo *scm.Repo) ([]scm.Pull, error) {
	s, err := load(ctx, repo.ID)
	if err != nil {
		return nil, err
	}
	return s.inState(Closed), nil
}

func (*forge) Merged(ctx context.Context, repo *scm.Repo, branch string) ([]scm.Pull, error) {
	s, err := load(ctx, repo.ID)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.inState(Merged), func(p scm.Pull) bool { return p.Branch != branch }), nil
}

func (*forge) Publish(ctx context.Context, repo *scm.Repo, local *git.Repo, changes []scm.Change) (results []scm.Published) {
	err := change(ctx, repo, func(s *state) error {
		results = scm.Push(ctx, local, changes, 0)
		// The head on file tells a merge from a decline once the branch is gone.
		for i, result := range results {
			if r := s.openFrom(changes[i].Branch); r != nil && result.Head != "" {
				r.Head = result.Head
				results[i].Err = r.Save()
			}
		}
		return nil
	})
	if err != nil {
		return slices.Repeat([]scm.Published{{Err: err}}, len(changes))
	}
	return results
}

func (s *state) openFrom(branch string) *Record {
	for _, r := range s.records {
		if r.State == Open && r.Branch == branch {
			return r
		}
	}
	return nil
}

func (*forge) Open(ctx context.Context, repo *scm.Repo, p scm.Proposal) (pull scm.Pull, _ []string, err error) {
	err = change(ctx, repo, func(s *state) error {
		if r := s.openFrom(p.Branch); r != nil {
			pull = r.Pull()
			return nil
		}
		r := &Record{
			Number: 1, State: Open, Draft: p.Draft, Branch: p.Branch, Base: p.Base, Head: s.branches[p.Branch],
			Labels: p.Labels, Reviewers: p.Reviewers, Teams: p.Teams, Assignees: p.Assignees, Title: p.Title, Body: p.Body,
		}
		if r.Head == "" {
			return fmt.Errorf("there is no branch %s: %w", p.Branch, git.ErrStale)
		}
		if len(s.records) > 0 {
			r.Number = s.records[len(s.records)-1].Number + 1
		}
		r.Path = filepath.Join(repo.ID, folder, fmt.Sprintf("%d-%s.md", r.Number, path.Base(p.Branch)))
		pull = r.Pull()
		return r.Save()
	})
	return pull, nil, err
}

func (*forge) Edit(ctx context.Context, repo *scm.Repo, pull scm.Pull, edit scm.Edit) error {
	return change(ctx, repo, func(s *state) error {
		i := slices.IndexFunc(s.records, func(r *Record) bool { return r.Number == pull.Number })
		if i < 0 {
			return fmt.Errorf("%s is gone: %w", pull.URL, git.ErrStale)
		}
		r := s.records[i]
		if err := (scm.Standing{Pull: r.Pull(), Open: r.State == Open}).Admits(pull, edit); err != nil {
			return err
		}
		r.Title, r.Body = edit.Title, edit.Body
		if edit.Draft != nil {
			r.Draft = *edit.Draft
		}
		if edit.Close {
			r.State = Closed
		}
		for _, label := range edit.Add.Labels {
			if !slices.Contains(r.Labels, label) {
				r.Labels = append(r.Labels, label)
			}
		}
		return r.Save()
	})
}

// Checks finds none: nothing runs on a plain repository.
func (*forge) Checks(context.Context, *scm.Repo, scm.Pull) (scm.Checks, error) {
	return scm.Checks{}, nil
}

// Merge is left to people, as the base may be checked out.
func (*forge) Merge(_ context.Context, _ *scm.Repo, pull scm.Pull) error {
	return fmt.Errorf("%w: run git merge %s", scm.ErrNotMergeable, pull.Branch)
}

func (*forge) Dashboard(ctx context.Context, repo *scm.Repo, title, body string) (string, error) {
	file, text := filepath.Join(repo.ID, folder, "dashboard.md"), page(title, body)
	if old, err := os.ReadFile(file); err == nil && string(old) == text {
		return file, nil
	}
	return file, change(ctx, repo, func(*state) error { return replace(file, text) })
}
