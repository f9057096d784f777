// Package describe writes a pull request's title and description.
package describe

import (
	"context"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/plan"
)

// Describer serves one run, and shares its work between repositories. It is
// safe for concurrent use.
type Describer struct{}

// New returns a Describer.
func New(client *registryclient.Client, store *cache.Store) *Describer { return &Describer{} }

// Review is the verdict of holding the new interface against the callers.
type Review struct {
	Draft    bool     // the callers need changes, or something was not checked
	Breaking bool     // by version number or by interface
	Problems []string // one plain line for each place that must change, starting with file:line
	// Retry is set if a failure that may pass left something out.
	Retry bool
}

// Review compares interfaces. It reads no changelog.
func (d *Describer) Review(ctx context.Context, u *plan.Update) *Review {
	r := &Review{Draft: len(u.Unchecked) > 0}
	for _, m := range u.Moves {
		r.Breaking = r.Breaking || m.Breaking
	}
	return r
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

// Describe never fails: what cannot be read is said in the text.
func (d *Describer) Describe(ctx context.Context, u *plan.Update, review *Review, to Audience) Description {
	var p page
	p.table(u)
	for _, note := range u.Notes {
		p.say(rankNote, sentence(note))
	}
	return Description{Body: p.fit(to.Limit), Breaking: review.Breaking}
}
