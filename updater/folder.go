package updater

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/plan"
	"github.com/tfbump/tfbump/updater/scan"
)

// FolderOptions selects what Plan and Apply work on.
type FolderOptions struct {
	Dir    string   // slash-separated, below the top; empty for all
	Only   []string // dependency names
	Bodies bool     // write descriptions, which needs changelogs
	Diff   bool     // add patches, which needs provider hashes
}

// folder is a scanned folder, ready to be planned.
type folder struct {
	*Updater
	root    *os.Root // keeps links from leading out of it
	opts    FolderOptions
	input   plan.Input
	endGate func()
}

func (u *Updater) scanOptions(policy *config.Policy) scan.Options {
	return scan.Options{Include: policy.Include, Exclude: policy.Exclude, Tool: policy.Tool, TerragruntHost: u.Registry.TerragruntHost()}
}

func (u *Updater) openFolder(ctx context.Context, top string, opts FolderOptions) (*folder, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	u.Progress(0, 0, "scanning")
	scanned, err := scan.Tree(ctx, root.FS(), u.scanOptions(u.Config.Policy))
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	u.Progress(0, 0, "looking up versions")
	gate, endGate := u.folderGate(ctx, top)
	return &folder{Updater: u, root: root, opts: opts, endGate: endGate, input: plan.Input{
		Scan: scanned, Policy: u.Config.Policy, Facts: u.facts, Gate: gate, Now: u.Now(), Dir: opts.Dir, Only: opts.Only,
	}}, nil
}

func (f *folder) close() {
	f.endGate()
	_ = f.root.Close() // It was only a handle on the folder.
}

// Plan shows the updates for the folder top, under Config.Policy as it is.
func (u *Updater) Plan(ctx context.Context, top string, opts FolderOptions) (*Result, error) {
	f, err := u.openFolder(ctx, top, opts)
	if err != nil {
		return nil, err
	}
	defer f.close()
	p, err := plan.Make(ctx, f.input)
	if err != nil {
		return nil, err
	}
	return f.present(ctx, p)
}

// Apply writes each dependency's next step into the folder top, checked
// against what the ones before it left.
func (u *Updater) Apply(ctx context.Context, top string, opts FolderOptions) (*Result, error) {
	f, err := u.openFolder(ctx, top, opts)
	if err != nil {
		return nil, err
	}
	defer f.close()
	f.input.Cumulative = true
	p, failures, err := f.planRenderable(ctx)
	if err != nil {
		return nil, err
	}
	updates := make([]*plan.Update, len(p.Updates))
	for i := range p.Updates {
		updates[i] = &p.Updates[i]
	}
	result, err := f.present(ctx, p)
	if err != nil {
		return nil, err
	}
	// The files are read after all that is slow, so that no edit made meanwhile is lost.
	files, err := u.render(ctx, f.root.FS(), updates...)
	if err != nil {
		return nil, err
	}
	result.Errors = append(result.Errors, failures...)
	return result, replaceFiles(f.root, files)
}

// planRenderable plans until every update can be written. One that cannot is
// left out of the next plan, since later ones may rest on it.
func (f *folder) planRenderable(ctx context.Context) (p *plan.Plan, failures []Error, err error) {
	for {
		if p, err = plan.Make(ctx, f.input); err != nil {
			return nil, nil, err
		}
		errs := make([]error, len(p.Updates))
		f.each(p, "preparing", func(i int) { _, errs[i] = f.render(ctx, f.root.FS(), &p.Updates[i]) })
		i := slices.IndexFunc(errs, func(err error) bool { return err != nil })
		if i < 0 {
			return p, failures, nil
		}
		failed := &p.Updates[i]
		failures = append(failures, failure(failed, errs[i]))
		if len(failed.Moves) > 0 {
			f.input.Except = append(f.input.Except, failed.Moves[0].Dep)
		} else {
			f.input.Except = append(f.input.Except, failed.Key.Dep)
		}
	}
}

func failure(update *plan.Update, err error) Error {
	e := Error{Message: transport.Mask(fmt.Sprintf("%s is left as it is: %v", update.Key.Dep.Name, err))}
	if len(update.Edits) > 0 {
		e.File, e.Line = update.Edits[0].Change.Site.File, update.Edits[0].Change.Site.Line
	} else if len(update.Locks) > 0 {
		e.File, e.Line = update.Locks[0].File, update.Locks[0].Line
	}
	return e
}

// each works on a plan's updates concurrently.
func (f *folder) each(p *plan.Plan, what string, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range p.Updates {
		group.Go(func() error {
			f.Progress(i, len(p.Updates), what+" "+p.Updates[i].Key.Dep.Name)
			work(i)
			return nil
		})
	}
	_ = group.Wait() // No work returns an error.
}

// present reviews each update, and describes it and shows its patch if asked.
func (f *folder) present(ctx context.Context, p *plan.Plan) (*Result, error) {
	result := newResult(p)
	result.Updates = make([]Update, len(p.Updates))
	errs := make([]error, len(p.Updates))
	f.each(p, "reviewing", func(i int) {
		update, out := &p.Updates[i], &result.Updates[i]
		review := f.describer.Review(ctx, update)
		*out = newUpdate(update, f.Config.Policy, review)
		if f.opts.Bodies {
			description := f.describer.Describe(ctx, update, review, describe.Audience{})
			out.Body, out.Breaking = description.Body, out.Breaking || description.Breaking
		}
		if f.opts.Diff {
			out.Diff, errs[i] = f.diff(ctx, f.root.FS(), update)
		}
	})
	for i, err := range errs {
		if err != nil {
			result.Errors = append(result.Errors, failure(&p.Updates[i], err))
		}
	}
	return result, context.Cause(ctx)
}

func (u *Updater) diff(ctx context.Context, base fs.FS, update *plan.Update) (string, error) {
	files, err := u.render(ctx, base, update)
	if err != nil {
		return "", err
	}
	return patch(base, files)
}
