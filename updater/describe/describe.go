// Package describe writes a pull request's title and description.
package describe

import (
	"context"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/plan"
)

// Describer serves one run, and shares its work between repositories. It is
// safe for concurrent use.
type Describer struct{}

// New returns a Describer.
func New(client *registryclient.Client, store *cache.Store) *Describer { return &Describer{} }

// Title names an update. It needs no look-up.
func Title(u *plan.Update, policy *config.Policy) string { panic("todo") }

// Review is the verdict of holding the new interface against the callers.
type Review struct {
	Draft    bool     // the callers need changes, or something was not checked
	Breaking bool     // by version number or by interface
	Problems []string // one plain line for each place that must change, starting with file:line
	// Retry is set if a failure that may pass left something out.
	Retry bool
}

// Review compares interfaces. It reads no changelog.
func (d *Describer) Review(ctx context.Context, u *plan.Update) *Review { panic("todo") }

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
	panic("todo")
}
