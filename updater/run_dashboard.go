package updater

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/describe/markup"
	"github.com/tfbump/tfbump/updater/reconcile"
)

const (
	dashboardTitle = "Terraform updates (tfbump)"
	// These keep four lists within every forge's limit for an issue.
	dashboardListBytes = 12_000
	dashboardTextRunes = 400
)

// keepDashboard writes the dashboard issue if its text has changed. A run that
// is limited or halted knows too little to do so.
func (v *visit) keepDashboard(ctx context.Context, results []*Result) {
	policy := cmp.Or(v.policy, v.Config.Policy)
	if !policy.Dashboard || v.opts.DryRun || len(v.opts.Only) > 0 || v.halted() != nil || len(v.bases) == 0 {
		return
	}
	key := fmt.Sprint(v.repo.CloneURL, v.repo.ID)
	body := dashboard(results, v.heldFor(ctx), v.declines(), v.repo.Public)
	if last, _ := cache.Get[string](v.Cache, "dashboard", key); last == body {
		return
	}
	if _, err := v.forge.Dashboard(ctx, v.repo, dashboardTitle, body); err != nil {
		v.record(results[0], fmt.Errorf("cannot write the dashboard issue: %w", explain(ctx, err)))
		return
	}
	cache.Put(v.Cache, "dashboard", key, body)
}

// heldFor returns each base branch's held releases, with reasons that the repository's readers may see.
func (v *visit) heldFor(ctx context.Context) map[string][]Held {
	held := map[string][]Held{}
	for _, b := range v.bases {
		if b.err != nil {
			continue
		}
		for _, h := range b.Plan.Held {
			// A doubt that passes changes the text, so the next run writes it anyway.
			h.Reason, _ = v.describer.Reason(ctx, h.Reason, h.Quotes, describe.Audience{Public: v.repo.Public})
			held[b.Name] = append(held[b.Name], newHeld(h))
		}
	}
	return held
}

// declines returns the closed pull requests that hold something back.
func (v *visit) declines() []reconcile.Pull {
	var pulls []reconcile.Pull
	for _, b := range v.bases {
		if b.Plan != nil {
			pulls = append(pulls, v.state.InForce(&b.Base)...)
		}
	}
	return pulls
}

// dashboard says how things stand and not what this run did, so that a second
// run has the same text.
func dashboard(results []*Result, heldOn map[string][]Held, declines []reconcile.Pull, public bool) string {
	var open, held, declined, failed []string
	for _, result := range results {
		on := ""
		if len(results) > 1 {
			on = " on " + markup.Code(result.Base)
		}
		for _, u := range result.Updates {
			switch {
			case u.Action == Closed || u.Action == Merged:
			case u.URL != "":
				open = append(open, pullLink(u.Title, u.URL)+on)
			case u.Action != Failed:
				held = append(held, markup.Code(u.Name+" "+u.To)+on+": "+quote(u.Reason))
			}
		}
		for _, h := range heldOn[result.Base] {
			held = append(held, markup.Code(h.Name+" "+h.Version)+on+": "+quote(h.Reason))
		}
		for _, e := range result.Errors {
			place := ""
			if e.File != "" {
				place = markup.Code(strings.TrimSuffix(fmt.Sprint(e.File, ":", e.Line), ":0")) + on + ": "
			}
			if public {
				// A message may quote a private host's answer.
				e.Message = "see the log of the run"
			}
			failed = append(failed, place+quote(e.Message))
		}
	}
	for _, pull := range declines {
		declined = append(declined, pullLink(pull.Title, pull.URL))
	}

	text := dashboardList("Open", open) + dashboardList("Held", held) +
		dashboardList("Declined (reopen one to get it back)", declined) + dashboardList("Errors", failed)
	return "tfbump rewrites this issue as things change. Close it to stop that.\n" + cmp.Or(text, "\nThere is nothing to update.\n")
}

// pullLink may refer to the pull request, unlike markup.Link: it is our own.
func pullLink(title, url string) string {
	return "[" + markup.Label(title) + "](<" + url + ">)"
}

func quote(text string) string { return markup.Text(fmt.Sprintf("%.*s", dashboardTextRunes, text)) }

func dashboardList(heading string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	var list strings.Builder
	for i, item := range items {
		if list.Len()+len(item) > dashboardListBytes {
			fmt.Fprintf(&list, "- and %d more\n", len(items)-i)
			break
		}
		list.WriteString(markup.Item("-", item))
	}
	return "\n## " + heading + "\n\n" + list.String()
}
