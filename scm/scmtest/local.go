package scmtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/local"
)

type folder struct {
	pusher
	t    T
	root string
	mu   sync.Mutex
}

// NewLocal returns a folder for bare repositories.
func NewLocal(t T) *Site {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	f := &folder{t: t, root: root}
	f.pusher = pusher{NewClock(), func(repo string, do func(bare)) {
		f.mu.Lock()
		defer f.mu.Unlock()
		do(bare{t, f.dir(repo)})
	}}
	return &Site{
		People: f, Meter: &Meter{}, Type: "local", URL: root, Owner: fakeOwner, Bot: fakeBot, TokenVar: "TFBUMP_TOKEN",
		Clock: f.clock, t: t, connect: local.New,
	}
}

func (f *folder) dir(repo string) string { return filepath.Join(f.root, repo+".git") }

func (f *folder) CreateRepo(name string, kind Kind, files Files) string {
	repo := fakeOwner + "/" + name
	newBare(f.t, f.dir(repo))
	switch kind {
	case Empty:
	case Plain, Public:
		f.Commit(repo, Commit{Files: files})
	default:
		f.lacks("repositories of that kind")
	}
	return repo
}

func (f *folder) Rename(repo, name string) string {
	renamed := fakeOwner + "/" + name
	must(f.t, os.Rename(f.dir(repo), f.dir(renamed)))
	return renamed
}

func (f *folder) records(repo string) []*local.Record {
	records, err := local.Records(context.Background(), f.dir(repo))
	must(f.t, err)
	return records
}

func (f *folder) Pulls(repo string) (pulls []Pull) {
	for _, r := range f.records(repo) {
		pulls = append(pulls, Pull{
			Pull: r.Pull(), State: State(r.State), Author: fakeBot,
			Labels: r.Labels, Reviewers: r.Reviewers, Teams: r.Teams, Assignees: r.Assignees,
		})
	}
	return pulls
}

func (f *folder) Merge(repo string, number int) (err error) {
	pull := f.Pulls(repo)[number-1]
	if pull.State != Open || pull.Draft {
		return errors.New("it is a draft, or not open")
	}
	f.with(repo, func(b bare) { err = b.merge(pull.Base, pull.Head, Alice, f.clock.Now()) })
	return err
}

func (f *folder) edit(repo string, number int, change func(*local.Record)) {
	record := f.records(repo)[number-1]
	change(record)
	must(f.t, record.Save())
}

func (f *folder) Close(repo string, number int) {
	f.edit(repo, number, func(r *local.Record) { r.State = local.Closed })
}

func (f *folder) Reopen(repo string, number int) (err error) {
	pulls := f.Pulls(repo)
	if f.with(repo, func(b bare) { err = b.restore(pulls[number-1], pulls) }); err == nil {
		f.edit(repo, number, func(r *local.Record) { r.State = local.Open })
	}
	return err
}

func (f *folder) SetDraft(repo string, number int, draft bool) {
	f.edit(repo, number, func(r *local.Record) { r.Draft = draft })
}

func (f *folder) SetLabels(repo string, number int, labels ...string) {
	f.edit(repo, number, func(r *local.Record) { r.Labels = labels })
}

func (f *folder) lacks(what string) { f.t.Fatalf("scmtest: a local site has no %s", what) }

func (f *folder) OpenPull(string, Pull) int            { f.lacks("other people's pull requests"); return 0 }
func (f *folder) SetChecks(string, string, scm.Checks) { f.lacks("checks") }
func (f *folder) Issues(string) []Issue                { f.lacks("issues"); return nil }
func (f *folder) OpenIssue(_, _, _ string) int         { f.lacks("issues"); return 0 }
func (f *folder) CloseIssue(string, int)               { f.lacks("issues") }
