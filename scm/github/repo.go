package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/tfbump/tfbump/scm"
)

const (
	refFields = "name target {oid}"
	ourRefs   = `refs(refPrefix: "refs/heads/` + scm.BranchPrefix + `", first: 100%s) {` + pageInfo + " nodes {" + refFields + "}}"
	openPulls = "pullRequests(states: [OPEN], first: 100%s) {" + pageInfo + " nodes {" + pullFields + "}}"
	after     = ", after: $after"

	pullsSwitch = "hasPullRequestsEnabled"
	baseAlias   = "base"
)

// Closing or reopening a pull request changes the number of closed ones, or
// which of them changed last, or when.
var repoFields = "id nameWithOwner url diskUsage isPrivate isArchived isDisabled isLocked isFork isMirror viewerPermission" +
	" defaultBranchRef {" + refFields + "} " + fmt.Sprintf(ourRefs, "") + " open: " + fmt.Sprintf(openPulls, "") +
	" closed: pullRequests(states: [CLOSED], first: 1, orderBy: {field: UPDATED_AT, direction: DESC}) {totalCount nodes {id updatedAt}}"

type refNode struct {
	Name   string
	Target struct{ OID string }
}

type repoNode struct {
	viewer                                                        // for the one field beside repositories that are asked for by name
	ID, NameWithOwner, URL, ViewerPermission                      string
	DiskUsage                                                     int64
	IsPrivate, IsArchived, IsDisabled, IsLocked, IsFork, IsMirror bool
	HasPullRequestsEnabled                                        *bool
	DefaultBranchRef                                              *refNode
	Refs                                                          *connection[refNode]
	Open                                                          *connection[pullNode]
	Closed                                                        *connection[struct{ ID, UpdatedAt string }]
	bases                                                         []*refNode
}

// UnmarshalJSON also collects the base branches, which come under numbered aliases.
func (node *repoNode) UnmarshalJSON(data []byte) error {
	type plain repoNode
	if err := json.Unmarshal(data, (*plain)(node)); err != nil || !bytes.Contains(data, []byte(`"`+baseAlias+`0"`)) {
		return err
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(data, &fields)
	for i := 0; err == nil && fields[fmt.Sprint(baseAlias, i)] != nil; i++ {
		var ref *refNode
		if err = json.Unmarshal(fields[fmt.Sprint(baseAlias, i)], &ref); ref != nil {
			node.bases = append(node.bases, ref)
		}
	}
	return err
}

// noneClosed is the stamp of a repository with no closed, unmerged pull request.
const noneClosed = "none"

func (l *listing) repo(ctx context.Context, a *account, node *repoNode, ps problems) *scm.Repo {
	repo := &scm.Repo{
		ID: node.ID, Name: node.NameWithOwner, WebURL: node.URL, CloneURL: l.web + "/" + node.NameWithOwner + ".git",
		Public: !node.IsPrivate, Fork: node.IsFork, Size: node.DiskUsage << 10,
		ReadOnly: node.ViewerPermission == "READ" || node.ViewerPermission == "TRIAGE",
	}
	switch {
	case node.IsArchived:
		repo.Skip = scm.SkipArchived
	case node.IsDisabled || node.IsLocked:
		repo.Skip = "it is disabled or locked"
	case node.IsMirror:
		repo.Skip = scm.SkipMirror
	case node.HasPullRequestsEnabled != nil && !*node.HasPullRequestsEnabled:
		repo.Skip = scm.SkipNoPulls
	case len(ps) > 0:
		repo.Err = l.failure(ps)
	case node.DefaultBranchRef == nil:
		repo.Skip = scm.SkipEmpty
	default:
		repo.Err = node.fill(ctx, repository{a, path.Dir(repo.Name), path.Base(repo.Name)}, repo)
		l.sel.ShortenBodies(repo)
	}
	return repo
}

func (node *repoNode) fill(ctx context.Context, r repository, repo *scm.Repo) error {
	pulls, err := drain(ctx, r, fmt.Sprintf(openPulls, after), nil, node.Open)
	if err != nil {
		return err
	}
	refs, err := drain(ctx, r, fmt.Sprintf(ourRefs, after), nil, node.Refs)
	if err != nil {
		return err
	}
	repo.DefaultBranch, repo.Heads, repo.Branches = node.DefaultBranchRef.Name, map[string]string{}, map[string]string{}
	for _, ref := range append(node.bases, node.DefaultBranchRef) {
		repo.Heads[ref.Name] = ref.Target.OID
	}
	for _, ref := range refs {
		repo.Branches[scm.BranchPrefix+strings.TrimPrefix(ref.Name, scm.BranchPrefix)] = ref.Target.OID
	}
	for _, p := range pulls {
		if p.ours() {
			// A pull request learns of a push a moment after its branch.
			p.HeadRefOID = cmp.Or(repo.Branches[p.HeadRefName], p.HeadRefOID)
			repo.Pulls = append(repo.Pulls, p.pull())
		} else if p.fromOurBranch() {
			repo.Taken = append(repo.Taken, p.HeadRefName)
		}
	}
	switch closed := node.Closed; {
	case closed == nil:
	case closed.TotalCount == 0:
		repo.Stamp = noneClosed
	case len(closed.Nodes) == 1 && closed.Nodes[0] != nil:
		repo.Stamp = fmt.Sprint(closed.TotalCount, *closed.Nodes[0])
	}
	return nil
}
