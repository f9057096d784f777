package github

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/git"
)

// Publish pushes, except as an App that has no key of its own: GitHub signs an
// App's commits only if it makes them itself.
func (f *forge) Publish(ctx context.Context, repo *scm.Repo, local *git.Repo, changes []scm.Change) []scm.Published {
	if f.app == nil || slices.ContainsFunc(changes, func(c scm.Change) bool { return c.Commit != nil && c.Commit.SigningKey != "" }) {
		return f.opts.Explain(scm.Push(ctx, local, changes, 0), f.scopes())
	}
	results := make([]scm.Published, len(changes))
	for i, change := range changes {
		results[i].Head, results[i].Err = f.publish(ctx, repo, local, change)
	}
	return results
}

// publish makes the commit first and then moves the branch once, since a
// branch that rests on its base for a moment loses its pull request.
func (f *forge) publish(ctx context.Context, repo *scm.Repo, local *git.Repo, change scm.Change) (head string, err error) {
	r, err := f.reach(ctx, repo)
	if err != nil {
		return "", err
	}
	if change.Commit == nil {
		err = r.reserve(ctx, 1)
	} else if err = r.reserve(ctx, 3); err == nil {
		head, err = r.commit(ctx, local, *change.Commit)
	}
	if err == nil {
		err = r.swap(ctx, repo.ID, change, head)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", change.Branch, err)
	}
	return head, nil
}

type gitObject struct{ SHA string }

// commit may repeat its writes, as an object that no branch reaches does no harm.
func (r repository) commit(ctx context.Context, local *git.Repo, draft git.Draft) (string, error) {
	want, err := local.WriteTree(ctx, draft)
	if err != nil {
		return "", err
	}
	parent, err := local.Tree(ctx, draft.Parent)
	if err != nil {
		return "", err
	}
	var request struct {
		Base    string          `json:"base_tree"`
		Entries []*gh.TreeEntry `json:"tree"`
	}
	if request.Base, err = parent.ObjectID("."); err != nil {
		return "", err
	}
	for _, path := range slices.Sorted(maps.Keys(draft.Files)) {
		entry, err := r.entry(ctx, parent, path, draft.Files[path])
		if err != nil {
			return "", err
		}
		request.Entries = append(request.Entries, entry)
	}
	var tree, commit gitObject
	if err := r.repeat(ctx, "git/trees", request, &tree); err != nil {
		return "", err
	}
	if tree.SHA != want {
		return "", fmt.Errorf("GitHub made the tree %s where git makes %s", tree.SHA, want)
	}
	// Naming an author or committer would leave it unsigned.
	err = r.repeat(ctx, "git/commits", map[string]any{"message": draft.Message(want), "tree": want, "parents": []string{draft.Parent}}, &commit)
	return commit.SHA, err
}

func (r repository) entry(ctx context.Context, parent *git.Tree, path string, content []byte) (*gh.TreeEntry, error) {
	entry := &gh.TreeEntry{Path: &path, Type: new("blob"), Mode: new("100644")}
	if info, err := parent.Lstat(path); err == nil && info.Mode()&0o100 != 0 {
		entry.Mode = new("100755")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if utf8.Valid(content) {
		entry.Content = new(string(content))
		return entry, nil
	}
	// JSON would mangle other bytes.
	var blob gitObject
	err := r.repeat(ctx, "git/blobs", gh.Blob{Content: new(base64.StdEncoding.EncodeToString(content)), Encoding: new("base64")}, &blob)
	entry.SHA = &blob.SHA
	return entry, err
}

// swap moves a branch to head, or deletes it, if it is where it is expected.
// Only GraphQL can compare and swap.
func (r repository) swap(ctx context.Context, repoID string, change scm.Change, head string) error {
	ref, none := "refs/heads/"+change.Branch, strings.Repeat("0", 40)
	update := map[string]any{"name": ref, "beforeOid": cmp.Or(change.Expect, none), "afterOid": cmp.Or(head, none), "force": true}
	landed := func() (bool, error) {
		tip, err := get[refNode](ctx, r, "ref(qualifiedName: $ref) {"+refFields+"}", variables{"ref: String!": ref})
		if err == nil && tip.Target.OID != head && tip.Target.OID != change.Expect {
			err = git.ErrStale
		}
		return err == nil && tip.Target.OID == head, err
	}
	err := r.opts.WriteOnce(ctx, func() error {
		return r.mutate(ctx, "updateRefs", map[string]any{"repositoryId": repoID, "refUpdates": []any{update}})
	}, landed)
	// The wording of a lost race is not documented, so the branch is asked.
	if scm.Status(err) != 0 && !errors.Is(err, git.ErrStale) {
		if done, lookErr := landed(); done || errors.Is(lookErr, git.ErrStale) {
			return lookErr
		}
	}
	return err
}
