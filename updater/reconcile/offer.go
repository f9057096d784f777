package reconcile

import (
	"slices"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/updater/plan"
)

// Base is the plan for one base branch.
type Base struct {
	Name, Head string
	Plan       *plan.Plan
	Offers     []*Offer // one for each of the plan's updates
}

// Offer is an update with the hashes that show, without rendering or
// describing it, whether a pull request already offers it.
type Offer struct {
	Update *plan.Update
	Title  string
	Files  []string // that it edits, sorted
	Target string   // covers the edits and the base's copy of Files
	Inputs string   // covers what the description says
}

// NewOffer hashes an update; digests are the scan's. The fields are named one
// by one, because a hash that changes rewrites every open pull request.
func NewOffer(repo *scm.Repo, update *plan.Update, title string, digests map[string]string) *Offer {
	var files []string
	var edits, inputs []any
	for _, e := range update.Edits {
		site := e.Change.Site
		files = append(files, site.File)
		edits = append(edits, site.File, site.Start, e.Change.New)
		if e.Comment != nil {
			edits = append(edits, e.Comment.New)
		}
		inputs = append(inputs, e.Environment, e.From.String(), e.To.String())
	}
	for _, l := range update.Locks {
		files = append(files, l.File)
		edits = append(edits, l.File, l.Addr.Host, l.Addr.Path, l.To.Version.String(), l.Constraints, list(l.Platforms))
		inputs = append(inputs, l.Environment)
	}
	slices.Sort(files)
	files = slices.Compact(files)
	for _, file := range files {
		edits = append(edits, digests[file])
	}

	for _, m := range update.Moves {
		inputs = append(inputs, m.Dep.Name, release(m.From), release(m.To), m.Breaking, list(m.Types), list(m.Warnings), m.SourceURL)
		for _, c := range m.Callers {
			inputs = append(inputs, c.Call.File, c.Call.Line, c.Call.Label, c.Call.Opaque, c.Addr.Subdir, release(c.From), release(c.To))
			for _, use := range slices.Concat(c.Call.Args, c.Call.Outputs, c.Call.Providers) {
				inputs = append(inputs, use.Name, use.File, use.Line)
			}
		}
	}
	for _, held := range slices.Concat(update.Next, update.Held) {
		inputs = append(inputs, held.Dep.Name, held.Version.String(), held.Reason)
	}
	target := digest(edits...)
	inputs = append(inputs, target, title, repo.Public, update.Together, list(update.Unchecked), list(update.Notes), list(update.Labels))
	return &Offer{Update: update, Title: title, Files: files, Target: target, Inputs: digest(inputs...)}
}

func release(r registryclient.Release) []string {
	return []string{r.Version.String(), r.Name, r.Deprecation}
}

// list makes nil and empty hash alike: a cached scan does not keep them apart.
func list(items []string) []string { return append([]string{}, items...) }

func (o *Offer) extras() scm.Extras {
	u := o.Update
	return scm.Extras{Labels: u.Labels, Reviewers: u.Reviewers, Teams: u.Teams, Assignees: u.Assignees}
}

func (o *Offer) environments() []string {
	var names []string
	for _, e := range o.Update.Edits {
		names = append(names, e.Environment)
	}
	for _, l := range o.Update.Locks {
		names = append(names, l.Environment)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// broken identifies the faults for which a partial plan left something out.
func (b *Base) broken() string {
	if !b.Plan.Partial {
		return ""
	}
	var faults []string
	for _, note := range b.Plan.Errors {
		faults = append(faults, note.File, note.Message)
	}
	return digest(faults)
}
