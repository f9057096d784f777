package git

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Refs is what a remote advertises. Values are commits: tags are peeled.
type Refs struct {
	Head       string // the default branch's name
	HeadCommit string // also where HEAD is detached
	Branches   map[string]string
	Tags       map[string]string
	// TagObjects has the tag object's own ID for each annotated tag.
	TagObjects map[string]string
}

// Refs lists a remote with one ls-remote. A refusal matches transport.ErrDenied.
func (c *Client) Refs(ctx context.Context, remote Remote) (*Refs, error) {
	return c.list(ctx, fixed(remote), "HEAD", heads, tags)
}

const (
	heads = "refs/heads/"
	tags  = "refs/tags/"
)

func (c *Client) list(ctx context.Context, remote *peer, prefixes ...string) (*Refs, error) {
	out, err := c.read(ctx, remote, func(r *route) (string, error) {
		if out, err := c.listDirect(ctx, r, prefixes); !errors.Is(err, errNotDirect) {
			return out, err
		}
		if slices.Equal(prefixes, []string{heads}) {
			return c.run(ctx, r.env, "", "ls-remote", "--heads", remoteName)
		}
		// Git cannot ask for HEAD along with a part of the refs.
		return c.run(ctx, r.env, "", "ls-remote", "--symref", remoteName, "HEAD", heads+"*", tags+"*")
	})
	if err != nil {
		return nil, err
	}
	refs := &Refs{Branches: map[string]string{}, Tags: map[string]string{}, TagObjects: map[string]string{}}
	for line := range strings.SplitSeq(out, "\n") {
		id, name, _ := strings.Cut(line, "\t")
		if target, ok := strings.CutPrefix(id, "ref: refs/heads/"); ok && name == "HEAD" {
			refs.Head = target
		} else if !isID(id) {
			continue
		} else if name == "HEAD" {
			refs.HeadCommit = id
		} else if branch, ok := strings.CutPrefix(name, heads); ok {
			refs.Branches[branch] = id
		} else if tag, ok := strings.CutPrefix(name, tags); ok {
			if tag, ok = strings.CutSuffix(tag, "^{}"); ok {
				refs.TagObjects[tag] = refs.Tags[tag]
			}
			refs.Tags[tag] = id
		}
	}
	return refs, nil
}
