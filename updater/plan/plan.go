package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

type release = registryclient.Release

// planner is the state of one call of Make.
type planner struct {
	Input
	ctx context.Context

	roots   []*root
	pins    []pin // by scan.PinID, less one
	slots   []*slot
	batches []*batch
	// lockUsers has the roots of each lock file, which links let several share.
	lockUsers map[string][]*root

	installs cache.Memo[installKey, *install]
	sets     cache.Memo[setKey, *constraint.Set]

	drafts     []*draft // in the order in which they were fitted
	lockErrors []scan.Note
}

// Make plans. What fails goes into the plan; the error is only the context's.
func Make(ctx context.Context, in Input) (*Plan, error) {
	p := &planner{Input: in, ctx: ctx}
	p.index()
	p.warm()

	// The order is fixed, so that the same input always gives the same pull
	// requests, and an open one is never displaced by a newcomer.
	p.repairLocks()
	for _, phase := range []func(*batch){p.keepOpen, p.takeStep, p.breakDeadlock} {
		for _, b := range p.batches {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			phase(b)
		}
	}
	plan := p.report()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return plan, nil
}

// warm asks at once for the facts that planning then reads one by one. It
// decides nothing.
func (p *planner) warm() {
	var wg sync.WaitGroup
	start := func(work func()) {
		wg.Go(func() {
			// The same panic recurs in the caller's goroutine, where it can be handled.
			defer func() { _ = recover() }()
			work()
		})
	}
	listed, installed, seen := map[source.Addr]bool{}, map[installKey]bool{}, map[*root]bool{}
	modules := map[source.Dep][]*slot{}
	for _, b := range p.batches {
		for _, s := range b.slots {
			if addr := s.addr.Package(); !listed[addr] && s.hold == "" {
				listed[addr] = true
				start(func() { _, _ = p.Facts.Releases(p.ctx, addr) })
			}
			if s.dep.Kind == source.KindModule {
				modules[s.dep] = append(modules[s.dep], s)
			}
			for _, r := range s.roots {
				if seen[r] {
					continue
				}
				seen[r] = true
				for _, call := range r.calls {
					if key := keyOf(r.Tool, call, nil); !installed[key] {
						installed[key] = true
						start(func() { p.install(key) })
					}
				}
			}
		}
	}
	for _, slots := range modules {
		start(func() {
			for _, s := range slots {
				if st := p.firstStep(s, scene{}); st.attempt != nil {
					p.preview(s, st.line, scene{})
				}
				clear(s.steps)
			}
		})
	}
	wg.Wait()
}

// compareDeps is the planning order: core, providers, modules, each by name.
func compareDeps(a, b source.Dep) int {
	kinds := []source.Kind{source.KindCore, source.KindProvider, source.KindModule}
	return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.Name, b.Name))
}

// wanted reports whether Only selects a dependency.
func (p *planner) wanted(dep source.Dep) bool {
	return len(p.Only) == 0 || slices.ContainsFunc(p.Only, func(name string) bool { return sameName(name, dep) })
}

func sameName(name string, dep source.Dep) bool { return strings.EqualFold(name, dep.Name) }

// within reports whether Dir selects a file or folder.
func (p *planner) within(path string) bool {
	return p.Dir == "" || p.Dir == "." || path == p.Dir || strings.HasPrefix(path, p.Dir+"/")
}

type setKey struct {
	kind source.Kind
	text string
}

// parse is constraint.Parse, once for each text.
func (p *planner) parse(kind source.Kind, text string) (*constraint.Set, error) {
	return p.sets.Do(context.Background(), setKey{kind, text}, func() (*constraint.Set, error) {
		return constraint.Parse(kind, text)
	})
}
