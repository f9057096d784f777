package scmtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/git"
)

// pusher is the part of [People] that is done with git.
type pusher struct {
	clock *Clock
	// with lends a repository to do, and then lets the forge see what changed.
	with func(repo string, do func(bare))
}

func person(name string) git.Person { return git.Person{Name: name, Email: name + "@example.test"} }

func (p pusher) Commit(repo string, commit Commit) (id string) {
	p.with(repo, func(b bare) {
		id = b.compose(commit, p.clock.Now())
		b.setBranch(cmp.Or(commit.Branch, mainBranch), id)
	})
	return id
}

func (p pusher) SetBranch(repo, branch, commit string) {
	p.with(repo, func(b bare) { b.setBranch(branch, commit) })
}

func (p pusher) DeleteBranch(repo, branch string) { p.SetBranch(repo, branch, "") }

func (p pusher) Branches(repo string) (branches map[string]string) {
	p.with(repo, func(b bare) { branches = b.branches() })
	return branches
}

func (p pusher) Files(repo, rev string) Files {
	return p.describeFiles(repo, rev, func(b bare, e entry) string { return string(b.read(e.id)) })
}

func (p pusher) Modes(repo, rev string) map[string]string {
	return p.describeFiles(repo, rev, func(_ bare, e entry) string { return e.mode })
}

func (p pusher) describeFiles(repo, rev string, describe func(bare, entry) string) map[string]string {
	files := map[string]string{}
	p.with(repo, func(b bare) {
		for path, e := range b.filesOf(b.resolve(rev)) {
			files[path] = describe(b, e)
		}
	})
	return files
}

func (p pusher) Log(repo, rev string) (log []git.Commit) {
	p.with(repo, func(b bare) {
		for next := []string{b.resolve(rev)}; len(next) > 0; next = log[len(log)-1].Parents {
			log = append(log, b.commit(next[0]))
		}
	})
	return log
}

// compose writes a commit, and moves no branch.
func (b bare) compose(commit Commit, now time.Time) string {
	who := person(cmp.Or(commit.Author, Alice))
	c := git.Commit{Author: who, Committer: who, Time: cmp.Or(commit.Time, now), Message: cmp.Or(commit.Message, "Change some files\n")}
	files, branches := map[string]entry{}, b.branches()
	if id := cmp.Or(branches[commit.Branch], branches[mainBranch]); id != "" {
		tip := b.commit(id)
		files, c.Parents = b.entries(tip.Tree), []string{id}
		if commit.Amend {
			c.Parents, c.Author, c.Message = tip.Parents, tip.Author, cmp.Or(commit.Message, tip.Message)
		}
	}
	for path, content := range commit.Files {
		mode := "100644"
		if strings.HasPrefix(content, "#!") {
			mode = "100755"
		}
		files[path] = entry{mode, b.write("blob", []byte(content))}
	}
	for _, path := range commit.Delete {
		delete(files, path)
	}
	c.Tree = b.writeTree(files)
	return b.writeCommit(c)
}

// ancestry returns a commit and its ancestors, each before its own parents.
func (b bare) ancestry(tip string) []string {
	var (
		order []string
		seen  = map[string]bool{}
		visit func(string)
	)
	visit = func(id string) {
		if !seen[id] {
			seen[id] = true
			for _, parent := range b.commit(id).Parents {
				visit(parent)
			}
			order = append(order, id)
		}
	}
	visit(tip)
	slices.Reverse(order)
	return order
}

func (b bare) contains(tip, commit string) bool { return slices.Contains(b.ancestry(tip), commit) }

// merge merges head into a branch.
func (b bare) merge(branch, head, by string, now time.Time) error {
	tip := b.resolve(branch)
	merged, theirs, original := b.filesOf(tip), b.filesOf(head), map[string]entry{}
	known := b.ancestry(tip)
	for _, id := range b.ancestry(head) {
		if slices.Contains(known, id) {
			original = b.filesOf(id)
			break
		}
	}
	paths := maps.Clone(original)
	maps.Copy(paths, theirs)
	for path := range paths {
		switch ours, was, their := merged[path], original[path], theirs[path]; {
		case their == was, their == ours:
		case ours == was && their == entry{}:
			delete(merged, path)
		case ours == was:
			merged[path] = their
		default:
			text, ok := b.mergeFile(ours, was, their)
			if !ok {
				return fmt.Errorf("merge conflict in %s", path)
			}
			merged[path] = entry{ours.mode, b.write("blob", text)}
		}
	}
	b.setBranch(branch, b.writeCommit(git.Commit{
		Tree: b.writeTree(merged), Parents: []string{tip, head}, Author: person(by), Committer: person(by), Time: now, Message: "Merge a pull request\n",
	}))
	return nil
}

func (b bare) mergeFile(versions ...entry) (text []byte, ok bool) {
	args := []string{"merge-file", "--stdout"}
	for i, version := range versions {
		if version.id == "" {
			return nil, false
		}
		args = append(args, fmt.Sprint("merge-", i))
		must(b.t, os.WriteFile(filepath.Join(b.dir, args[len(args)-1]), b.read(version.id), 0o644))
	}
	text, err := b.command(args...).Output()
	return text, err == nil
}

// restore prepares the branch of a closed pull request for reopening.
func (b bare) restore(pull Pull, all []Pull) error {
	if pull.State != Closed {
		return errors.New("it is not closed")
	}
	if pull.Fork {
		return nil
	}
	tip := b.branches()[pull.Branch]
	if tip != "" && tip != pull.Head || slices.ContainsFunc(all, func(p Pull) bool { return p.State == Open && !p.Fork && p.Branch == pull.Branch }) {
		return errors.New("its branch was reused")
	}
	b.setBranch(pull.Branch, pull.Head)
	return nil
}
