package describe

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sort"
	"sync"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/describe/markup"
	"github.com/tfbump/tfbump/updater/moddiff"
	"github.com/tfbump/tfbump/updater/plan"
)

// Review is the verdict of holding the new interface against the callers.
type Review struct {
	Draft    bool     // the callers need changes, or something was not checked
	Breaking bool     // by version number or by interface
	Problems []string // one plain line for each place that must change, starting with file:line
	// Retry is set if a failure that may pass left something out.
	Retry bool

	comparisons []*comparison
}

// comparison is one step of one module folder, and the calls that take it.
type comparison struct {
	move     int // in Update.Moves
	calls    []plan.Caller
	changes  []moddiff.Change
	findings []finding
	err      error
}

// finding is a change that touches a caller, with the release that made it.
type finding struct {
	moddiff.Finding
	since version.Version
}

func (c *comparison) step() plan.Caller { return c.calls[0] }

// Review compares interfaces. It reads no changelog.
func (d *Describer) Review(ctx context.Context, u *plan.Update) *Review {
	type step struct {
		addr     source.Addr
		tool     source.Tool
		from, to string
	}
	r := &Review{}
	var wg sync.WaitGroup
	for i, m := range u.Moves {
		r.Breaking = r.Breaking || m.Breaking
		for _, calls := range groupBy(m.Callers, func(c plan.Caller) step { return step{c.Addr, c.Tool, c.From.Name, c.To.Name} }) {
			if calls[0].From.Version != calls[0].To.Version {
				c := &comparison{move: i, calls: calls}
				r.comparisons = append(r.comparisons, c)
				wg.Go(func() { d.compare(ctx, c) })
			}
		}
	}
	wg.Wait()
	var doubts []string
	for _, c := range r.comparisons {
		r.Breaking = r.Breaking || moddiff.BumpFor(c.changes) == moddiff.Major
		if c.err != nil {
			r.Retry = r.Retry || !moddiff.Lasting(c.err)
			call := c.step().Call
			doubts = append(doubts, place(call.File, call.Line)+" was not checked: "+transport.Mask(c.err.Error()))
		}
		for _, f := range c.findings {
			line := place(f.File, f.Line) + " " + f.predicate(func(name string) string { return `"` + name + `"` }, false)
			switch f.Severity {
			case moddiff.Breaks:
				r.Problems = append(r.Problems, line)
			case moddiff.Unknown:
				doubts = append(doubts, line)
			}
		}
	}
	r.Problems = distinct(slices.Concat(r.Problems, doubts, u.Unchecked), markup.Plain)
	r.Draft = len(r.Problems) > 0
	return r
}

func (d *Describer) compare(ctx context.Context, c *comparison) {
	step := c.step()
	load := func(release registryclient.Release) (*moddiff.Interface, error) {
		return d.interfaces.Load(ctx, step.Addr, release, step.Tool)
	}
	var before *moddiff.Interface
	var wg sync.WaitGroup
	wg.Go(func() { before, c.err = load(step.From) })
	after, err := load(step.To)
	wg.Wait()
	if c.err = cmp.Or(err, c.err); c.err != nil {
		return
	}
	c.changes = moddiff.Compare(before, after)
	since := map[moddiff.Change]version.Version{}
	for _, caller := range c.calls {
		for _, f := range moddiff.Hold(c.changes, caller.Call) {
			if _, known := since[f.Change]; !known && f.Severity == moddiff.Breaks {
				since[f.Change] = d.firstWith(ctx, step, before, f.Change)
			}
			c.findings = append(c.findings, finding{f, cmp.Or(since[f.Change], step.To.Version)})
		}
	}
	slices.SortStableFunc(c.findings, func(a, b finding) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
}

// firstWith finds the release that made a change, whose changelog entry explains
// it. It tries the next major first, and otherwise bisects.
func (d *Describer) firstWith(ctx context.Context, step plan.Caller, before *moddiff.Interface, change moddiff.Change) version.Version {
	listing, err := d.client.Releases(ctx, step.Addr.Package())
	if err != nil {
		return step.To.Version
	}
	between := slices.DeleteFunc(slices.Clone(listing.Releases), func(r registryclient.Release) bool {
		return r.Family != step.To.Family || r.Parts < step.To.Parts || r.Version.Pre != "" || !step.From.Version.Less(r.Version) || !r.Version.Less(step.To.Version)
	})
	between = append(between, step.To)
	has := func(i int) bool {
		after, err := d.interfaces.Load(ctx, step.Addr, between[i], step.Tool)
		return err == nil && slices.ContainsFunc(moddiff.Compare(before, after), func(c moddiff.Change) bool {
			return c.Kind == change.Kind && c.Name == change.Name && c.Action == change.Action && c.Path == ""
		})
	}
	i := slices.IndexFunc(between, func(r registryclient.Release) bool { return r.Version.Major > step.From.Version.Major })
	if i < 0 || !has(i) || i > 0 && has(i-1) {
		i = sort.Search(len(between)-1, has)
	}
	return between[i].Version
}

// predicate says what a place does that the change touches; quote writes others'
// text. If private, it uses only words that the caller's own code holds.
func (f finding) predicate(quote func(string) string, private bool) string {
	name, release := quote(f.Name), f.since.String()
	value := func(text string) string { return quote(shorten(text, 60)) }
	verb, change := "sets ", " from "+value(f.From)+" to "+value(f.To)
	if f.Kind == moddiff.KindOutput {
		verb = "reads the output "
	}
	unset := name
	if private {
		unset, change = "a variable", ""
	}
	switch {
	case f.Kind == moddiff.KindAlias && private:
		return "does not pass a provider configuration that " + release + " requires"
	case f.Kind == moddiff.KindAlias:
		return "does not pass the provider configuration " + name + ", which " + release + " requires"
	case f.Path != "" && private:
		return verb + name + ", whose attributes change"
	case f.Path != "" && f.Action == moddiff.DefaultChanged:
		return verb + name + ", in which the default of " + quote(f.Name+f.Path) + " changes" + change
	case f.Path != "" && f.Action == moddiff.TypeChanged:
		return verb + name + ", in which the type of " + quote(f.Name+f.Path) + " changes" + change
	case f.Path != "":
		return verb + name + ", in which " + quote(f.Name+f.Path) + " is " + string(f.Action)
	case f.Severity == moddiff.Unknown && f.Action == moddiff.Removed:
		return "has inputs that cannot be seen, and must not set " + unset + ", which is removed"
	case f.Severity == moddiff.Unknown:
		return "has inputs that cannot be seen, and must now set " + unset
	case f.Action == moddiff.Removed:
		return verb + name + ", which " + release + " removed"
	case f.Action == moddiff.AddedRequired || f.Action == moddiff.NowRequired:
		return "does not set " + unset + ", which " + release + " requires"
	case f.Action == moddiff.DefaultChanged:
		return "relies on the default of " + unset + ", which changes" + change
	case f.Action == moddiff.TypeChanged && f.Severity == moddiff.Breaks:
		return verb + name + ", whose type " + release + " changed" + change
	case f.Action == moddiff.TypeChanged:
		return verb + name + ", whose type changes" + change
	case f.Action == moddiff.Deprecated && !private:
		return verb + name + ", which is deprecated: " + quote(shorten(f.To, 300))
	}
	return verb + name + ", which is " + string(f.Action)
}

// cause says why something could not be read, without the error's own words,
// which may quote private text and differ from run to run.
func cause(err error) string {
	switch {
	case errors.Is(err, transport.ErrDenied):
		return "it could not be fetched with the access that tfbump has"
	case errors.Is(err, moddiff.ErrUnreadable):
		return "its files do not parse, or are past a limit"
	case errors.Is(err, fs.ErrNotExist):
		return "one of the two releases has no module in that folder"
	}
	return "its host did not answer, and the next run will try again"
}
