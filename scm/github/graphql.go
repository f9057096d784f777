package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/tfbump/tfbump/scm/transport"
)

// variables holds an operation's values, by declaration: "owner: String!".
// Nothing from outside is ever written into a query's text.
type variables map[string]any

// problem is an entry of a reply's errors, which may come beside partial data.
type problem struct {
	Type, Message string
	Path          []any
}

type problems []problem

// lasting reports whether asking for less would not help.
func (p problem) lasting() bool { return p.status() != http.StatusBadGateway }

func (p problem) status() int {
	switch p.Type {
	case "FORBIDDEN", "INSUFFICIENT_SCOPES":
		return http.StatusForbidden
	case "NOT_FOUND":
		return http.StatusNotFound
	case "UNPROCESSABLE":
		return http.StatusUnprocessableEntity
	}
	return http.StatusBadGateway // as for the time-outs that most of the others are
}

// under divides problems into those at or below a path, and the rest.
func (ps problems) under(path ...any) (inside, outside problems) {
	for _, p := range ps {
		if len(p.Path) >= len(path) && slices.Equal(p.Path[:len(path)], path) {
			inside = append(inside, p)
		} else {
			outside = append(outside, p)
		}
	}
	return inside, outside
}

func (f *forge) failure(ps problems) error {
	if len(ps) == 0 {
		return nil
	}
	return f.refusal(ps[0].status(), ps[0].Message)
}

// do decodes a reply into a type of our own.
func (a *account) do(ctx context.Context, method, url string, body, into any) (*gh.Response, error) {
	client := a.client(a)
	req, err := client.NewRequest(method, url, body)
	if err != nil {
		return nil, err
	}
	return client.Do(ctx, req, into)
}

func (a *account) operate(ctx context.Context, kind, selection string, vars variables, data any) (problems, error) {
	var declared []string
	values := map[string]any{}
	for _, declaration := range slices.Sorted(maps.Keys(vars)) {
		name, _, _ := strings.Cut(declaration, ":")
		declared, values[name] = append(declared, "$"+declaration), vars[declaration]
	}
	if len(declared) > 0 {
		kind += "(" + strings.Join(declared, ", ") + ")"
	}
	reply := struct {
		Data   any
		Errors problems
	}{Data: data}
	_, err := a.do(ctx, http.MethodPost, a.graphQL, map[string]any{"query": kind + " {" + selection + "}", "variables": values}, &reply)
	return reply.Errors, a.check(err)
}

// partial is a query whose caller deals with partial data.
func (a *account) partial(ctx context.Context, selection string, vars variables, data any) (problems, error) {
	return a.operate(transport.Idempotent(ctx), "query", selection, vars, data)
}

func (a *account) query(ctx context.Context, selection string, vars variables, data any) error {
	ps, err := a.partial(ctx, selection, vars, data)
	return errors.Join(err, a.failure(ps))
}

// mutate runs the mutation of that name, whose input type is named after it.
func (a *account) mutate(ctx context.Context, name string, input any) error {
	if err := a.pace(ctx); err != nil {
		return err
	}
	declaration := "input: " + strings.ToUpper(name[:1]) + name[1:] + "Input!"
	ps, err := a.operate(ctx, "mutation", name+"(input: $input) {clientMutationId}", variables{declaration: input}, nil)
	return errors.Join(err, a.failure(ps))
}

// get reads one field of a repository.
func get[Value any](ctx context.Context, r repository, field string, vars variables) (Value, error) {
	var data struct{ Repository *struct{ Value Value } }
	all := variables{"owner: String!": r.owner, "name: String!": r.name}
	maps.Copy(all, vars)
	err := r.query(ctx, "repository(owner: $owner, name: $name) {value: "+field+"}", all, &data)
	if err == nil && data.Repository == nil {
		err = errIncomplete
	}
	if err != nil {
		return *new(Value), err
	}
	return data.Repository.Value, nil
}

// Null never means "none" in a reply.
var errIncomplete = errors.New("GitHub's answer is incomplete")

const pageInfo = "pageInfo {hasNextPage endCursor}"

type connection[Node any] struct {
	TotalCount int
	Nodes      []*Node
	PageInfo   struct {
		HasNextPage bool
		EndCursor   string
	}
}

// drain returns all the nodes of a repository's field, which takes $after. It
// goes on from first unless that is nil.
func drain[Node any](ctx context.Context, r repository, field string, vars variables, first *connection[Node]) (nodes []*Node, err error) {
	next := variables{"after: String": nil}
	maps.Copy(next, vars)
	for page := first; ; page = nil {
		if page == nil {
			if page, err = get[*connection[Node]](ctx, r, field, next); err != nil {
				return nil, err
			}
		}
		if page == nil || slices.Contains(page.Nodes, nil) {
			return nil, fmt.Errorf("%s/%s: %w", r.owner, r.name, errIncomplete)
		}
		if nodes = append(nodes, page.Nodes...); !page.PageInfo.HasNextPage {
			return nodes, nil
		}
		next["after: String"] = page.PageInfo.EndCursor
	}
}
