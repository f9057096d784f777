package describe

import (
	"context"
	"slices"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/plan"
)

// public reports whether anyone can read all that is shown of a move. With an
// error, which may pass, that is not known.
func (d *Describer) public(ctx context.Context, m plan.Move) (bool, error) {
	public, err := d.client.Public(ctx, m.Addr, m.To)
	// A repository's own rules can name any source_url, also one that only our token opens.
	if repo, bad := changelog.Repository(m.SourceURL); public && m.SourceURL != "" && bad == nil {
		return d.client.Public(ctx, repo, registryclient.Release{})
	}
	return public, err
}

// Reason returns one of the planner's reasons, or a stand-in if the audience may not
// read what it quotes. retry is set if a failure that may pass left that in doubt.
func (d *Describer) Reason(ctx context.Context, reason string, quotes plan.Quotes, to Audience) (text string, retry bool) {
	if !to.Public {
		return reason, false
	}
	if quotes.Failure {
		return "a look-up failed; the run's output says how", false
	}
	for _, m := range quotes.Modules {
		if public, err := d.client.Public(ctx, m.Addr, m.Release); !public {
			return "the reason quotes a module that may be private; see the run's output", err != nil
		}
	}
	return reason, false
}

// censor returns a copy of an update with only the planner's words that the audience may read.
func (d *Describer) censor(ctx context.Context, u plan.Update, to Audience) (_ *plan.Update, retry bool) {
	reason := func(text string, quotes plan.Quotes) string {
		text, again := d.Reason(ctx, text, quotes, to)
		retry = retry || again
		return text
	}
	u.Together = reason(u.Together, u.TogetherQuotes)
	u.Held = slices.Clone(u.Held)
	for i, h := range u.Held {
		u.Held[i].Reason = reason(h.Reason, h.Quotes)
	}
	// These name modules that refused us, which only a private one may have called.
	if to.Public && len(u.Unchecked) > 0 {
		u.Unchecked = []string{"whether it installs, as tfbump cannot read all that it needs; the run's output says what"}
	}
	return &u, retry
}
