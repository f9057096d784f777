// Package describe writes a pull request's title and description.
//
// A description is a page of parts, each with a rank that says how soon it
// gives way to a size limit. The same input always gives the same text.
package describe

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/describe/markup"
	"github.com/tfbump/tfbump/updater/moddiff"
	"github.com/tfbump/tfbump/updater/plan"
)

// Describer serves one run, and shares its work between repositories. It is
// safe for concurrent use.
type Describer struct {
	client     *registryclient.Client
	interfaces *moddiff.Loader
	changelogs *changelog.Finder
}

// New returns a Describer.
func New(client *registryclient.Client, store *cache.Store, changelogs *changelog.Finder) *Describer {
	return &Describer{client, moddiff.NewLoader(client, store), changelogs}
}

// Audience is where a description is shown.
type Audience struct {
	Forge  string // scm.Traits.Type; empty for a terminal or file
	Limit  int    // bytes; 0 means no limit
	Public bool   // text from a source that needs credentials must be left out
}

// Description is a pull request's body, without its marker.
type Description struct {
	Body     string
	Breaking bool // the review or the changelog says so
	Retry    bool // a failure that may pass left something out
}

// upstream is a move, with all that was learnt of it.
type upstream struct {
	plan.Move
	comparisons []*comparison
	excerpt     *changelog.Excerpt // empty if the release in use stays the same
	// private is set if the audience may not read the upstream's own words,
	// and unsure if that is only for a failure that may pass.
	private, unsure bool
	// of is " of NAME" where an update has several moves.
	of string
}

// Describe never fails: what cannot be read is said in the text.
func (d *Describer) Describe(ctx context.Context, u *plan.Update, review *Review, to Audience) Description {
	if review == nil {
		review = d.Review(ctx, u)
	}
	all := make([]upstream, len(u.Moves))
	var wg sync.WaitGroup
	for i, m := range u.Moves {
		all[i] = upstream{Move: m, excerpt: &changelog.Excerpt{}}
		if len(all) > 1 {
			all[i].of = " of " + markup.Code(m.Dep.Name)
		}
		wg.Go(func() { d.learn(ctx, &all[i], to) })
	}
	wg.Wait()
	for _, c := range review.comparisons {
		all[c.move].comparisons = append(all[c.move].comparisons, c)
	}

	u, retry := d.censor(ctx, *u, to)
	result := Description{Breaking: review.Breaking, Retry: review.Retry || retry}
	for _, up := range all {
		result.Breaking = result.Breaking || len(up.entries(changelog.Breaking)) > 0
		result.Retry = result.Retry || up.unsure || up.excerpt.Retry()
	}
	var p page
	p.verdict(u, all, review.Draft && to.Forge != "" && to.Forge != "local")
	p.table(u)
	p.points(rankWarning, "Check in the plan", effects(all), "")
	p.remarks(u)
	for _, up := range all {
		p.highlights(up)
	}
	for _, up := range all {
		for _, c := range up.comparisons {
			p.interfaceChanges(up, c)
		}
		p.changelog(up)
	}
	p.later(u)
	if to.Forge != "" {
		p.say(rankNote, "---\n"+closing(u))
	}
	result.Body = p.fit(to.Limit)
	return result
}

func (d *Describer) learn(ctx context.Context, up *upstream, to Audience) {
	if to.Public && (moves(up.Move) || len(up.Warnings) > 0 || up.To.Deprecation != "") {
		public, err := d.public(ctx, up.Move)
		up.private, up.unsure = !public, err != nil
	}
	if !moves(up.Move) {
		return
	}
	addr := up.Addr
	if slices.ContainsFunc(up.Callers, func(c plan.Caller) bool { return c.Addr.Subdir != addr.Subdir }) {
		addr.Subdir = "" // No one folder's changelog speaks for all the calls.
	}
	// It is read even if it cannot be shown, to learn whether it says that something breaks.
	up.excerpt = d.changelogs.Find(ctx, changelog.Range{Addr: addr, From: up.From, To: up.To, SourceURL: up.SourceURL})
}

// later lists the releases beyond this update.
func (p *page) later(u *plan.Update) {
	var lines []string
	for i, held := range [][]plan.Held{u.Next, u.Held} {
		for _, h := range held {
			line := []string{"Next: ", "Held: "}[i] + strings.TrimSpace(markup.Code(h.Dep.Name)+" "+spell(h.Version))
			if h.Reason != "" {
				line += " — " + sentence(h.Reason)
			}
			lines = append(lines, line)
		}
	}
	p.list(part{rank: rankNext, head: "### Next and held versions\n\n", items: bullets(slices.Compact(lines))})
}

// closing says what closing the pull request does.
func closing(u *plan.Update) string {
	const start = "Closing this pull request declines "
	newLine := slices.ContainsFunc(u.Moves, func(m plan.Move) bool { return m.NewLine })
	switch {
	case len(u.Moves) == 0:
		return start + "this repair."
	case len(u.Moves) > 1 && newLine:
		return start + "these versions, and each new major among them until it is reopened."
	case len(u.Moves) > 1:
		return start + "these versions; later releases are still offered."
	case newLine && u.Moves[0].Dep.Kind == source.KindCore && change(u.Moves[0]) != "major":
		return start + "1.6 and every later 1.x until it is reopened."
	case newLine:
		return start + "all of " + u.Moves[0].To.Version.Short(1) + ".x until it is reopened."
	}
	return start + u.Moves[0].To.Version.String() + "; later releases are still offered."
}
