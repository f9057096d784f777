package git

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/transport"
)

// Person is an author or committer.
type Person struct{ Name, Email string }

// Commit is a commit as stored.
type Commit struct {
	ID, Tree          string
	Parents           []string // the real ones, also at a shallow boundary
	Author, Committer Person
	Time              time.Time // the committer's
	Message           string
}

// Log returns up to limit commits along first parents from tip, newest first,
// deepening the copy as needed. Fewer means that history ends there.
func (r *Repo) Log(ctx context.Context, tip string, limit int) ([]Commit, error) {
	var log []Commit
	for len(log) < limit {
		commit, err := r.commit(ctx, tip, NoTrees, limit-len(log))
		if err != nil {
			return nil, err
		}
		if log = append(log, commit); len(commit.Parents) == 0 {
			break
		}
		tip = commit.Parents[0]
	}
	return log, nil
}

// TagDate returns when a tag among refs was made: the tagger's date, or else its
// commit's. It uses the network only the first time.
func (r *Repo) TagDate(ctx context.Context, refs *Refs, tag string) (time.Time, error) {
	id := cmp.Or(refs.TagObjects[tag], refs.Tags[tag])
	if !isID(id) {
		return time.Time{}, fmt.Errorf("%w: the repository has no tag %q", transport.ErrDenied, tag)
	}
	o, err := r.object(ctx, id, NoTrees, 1)
	if err != nil {
		return time.Time{}, err
	}
	if date := parseCommit(o.data).Time; !date.IsZero() {
		return date, nil
	}
	commit, err := r.commit(ctx, refs.Tags[tag], NoTrees, 1)
	return commit.Time, err
}

const maxTagDepth = 10

func (r *Repo) commit(ctx context.Context, id string, filter Filter, depth int) (Commit, error) {
	var o object
	// A source may be pinned to the ID of an annotated tag, and that may be of a tag.
	for range maxTagDepth {
		err := checkIDs(id)
		if err == nil {
			o, err = r.object(ctx, id, filter, depth)
		}
		if err != nil {
			return Commit{}, err
		}
		if o.kind != "tag" {
			break
		}
		first, _, _ := strings.Cut(string(o.data), "\n")
		id = strings.TrimPrefix(first, "object ")
	}
	commit := parseCommit(o.data)
	if commit.ID = id; o.kind != "commit" || !isID(commit.Tree) {
		return Commit{}, fmt.Errorf("%w: %s is not a commit", transport.ErrDenied, id)
	}
	return commit, nil
}

// parseCommit also reads a tag, whose tagger it gives as the committer.
func parseCommit(data []byte) Commit {
	headers, message, _ := strings.Cut(string(data), "\n\n")
	c := Commit{Message: message}
	for line := range strings.SplitSeq(headers, "\n") {
		switch name, value, _ := strings.Cut(line, " "); name {
		case "tree":
			c.Tree = value
		case "parent":
			c.Parents = append(c.Parents, value)
		case "author":
			c.Author, _ = parsePerson(value)
		case "committer", "tagger":
			c.Committer, c.Time = parsePerson(value)
		}
	}
	return c
}

func parsePerson(line string) (Person, time.Time) {
	name, rest, _ := strings.Cut(line, "<")
	email, rest, _ := strings.Cut(rest, ">")
	person := Person{Name: strings.TrimSpace(name), Email: email}
	stamp, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	if seconds, err := strconv.ParseInt(stamp, 10, 64); err == nil {
		return person, time.Unix(seconds, 0).UTC()
	}
	return person, time.Time{}
}
