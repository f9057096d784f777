package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/describe/markup"
	"github.com/tfbump/tfbump/updater/moddiff"
	"github.com/tfbump/tfbump/updater/plan"
)

// shownFindings is how many findings of one severity stand in the open; the rest are folded.
const shownFindings = 10

// said is a finding in Markdown.
type said struct{ place, predicate string }

func findings(all []upstream, severity moddiff.Severity) []said {
	var list []said
	for _, up := range all {
		for _, c := range up.comparisons {
			for _, f := range c.findings {
				if f.Severity == severity && !f.slight() {
					list = append(list, said{markup.Code(place(f.File, f.Line)), f.predicate(markup.Code, up.private)})
				}
			}
		}
	}
	return list
}

// sentences says each thing once, however many places it holds for. cut is set if that left places out.
func sentences(list []said) (lines []string, cut bool) {
	for _, same := range groupBy(list, func(s said) string { return s.predicate }) {
		places := distinct(same, func(s said) string { return s.place })
		line := places[0] + " " + same[0].predicate + "."
		if len(places) > 1 {
			line += " Likewise " + several(places[1:], 3) + "."
		}
		lines, cut = append(lines, line), cut || len(places) > 4
	}
	return lines, cut
}

// points adds a bold lead with its lines: on the same line if there is one, else as a list.
func (p *page) points(r rank, lead string, lines []string, tail string) {
	switch len(lines) {
	case 0:
	case 1:
		p.say(r, strings.TrimSpace("**"+lead+":** "+lines[0]+" "+tail))
	default:
		p.list(part{rank: r, head: strings.TrimSpace("**"+lead+".** "+tail) + "\n\n", items: bullets(lines[:min(len(lines), shownFindings)])})
		p.list(part{rank: min(r, rankBreaking), fold: fmt.Sprint(len(lines)-shownFindings, " more"), items: bullets(lines[min(len(lines), shownFindings):])})
	}
}

// verdict leads with what the reviewer must do, and claims no more than was checked.
func (p *page) verdict(u *plan.Update, all []upstream, draft bool) {
	guides := guideSentence(all)
	drafted := ""
	if draft {
		drafted = " Until then, this is a draft."
	}
	breaks := findings(all, moddiff.Breaks)
	must, cut := sentences(breaks)
	doubts := unchecked(u, all)
	switch {
	case len(must) > 0:
		p.points(rankVerdict, "Needs changes before merging", must, strings.TrimSpace(guides+drafted))
		if cut {
			lines := distinct(breaks, func(s said) string { return s.place + " " + s.predicate + "." })
			p.list(part{rank: rankDetail, fold: "All " + count(len(lines), "place", "places") + " to change", items: bullets(lines)})
		}
		p.points(rankVerdict, "Not checked", doubts, "")
	case len(doubts) > 0:
		p.points(rankVerdict, "Not checked, so check by hand before merging", doubts, strings.TrimSpace(guides+drafted))
	default:
		p.say(rankVerdict, strings.TrimSpace(summary(all)+" "+guides))
	}
	for _, up := range all {
		p.warnings(up)
	}
}

// summary is the verdict where nothing is known to need a change.
func summary(all []upstream) string {
	if len(all) == 0 {
		return "**The lock file no longer matches the configuration.** This repairs it, and changes no pin."
	}
	var moved, major, compared, changed, unread, marked, elsewhere, provider bool
	var breaking, notes int
	for _, up := range all {
		moved, major = moved || moves(up.Move), major || up.Breaking
		marked = marked || up.marksBreaking()
		breaking += len(up.entries(changelog.Breaking))
		notes += len(up.entries(changelog.Migration))
		provider = provider || moves(up.Move) && up.Dep.Kind == source.KindProvider
		unread = unread || moves(up.Move) && (len(up.excerpt.Sections) == 0 || len(up.excerpt.Missing) > 0 || up.excerpt.Origin == changelog.Commits)
		for _, c := range up.comparisons {
			compared, changed = true, changed || len(c.changes) > 0
			elsewhere = elsewhere || moddiff.BumpFor(c.changes) == moddiff.Major
		}
	}
	if !moved {
		return "**No version changes.** Only the way that it is pinned does."
	}
	lead, facts := "No breaking changes found.", []string{}
	switch {
	case breaking > 0:
		lead = "Read " + the(breaking, "breaking change") + " in the changelog before merging."
	case notes > 0: // Terraform's own changelog has no other word for what breaks.
		lead = "Read " + the(notes, "upgrade note") + " in the changelog before merging."
	case len(effects(all)) > 0:
		lead = "Read the plan before merging."
	case (elsewhere || marked) && (!major || !unread):
		lead = "No breaking change was found to touch this repository."
	case major:
		lead = "Read the plan before merging: by its number, this release may break things."
	case unread && !compared:
		lead = "Little is known of this release."
	}
	switch {
	case changed:
		facts = append(facts, "Every module argument that is set here and every output read as `module.NAME.OUTPUT` still exists, and no other argument is required.")
	case compared:
		facts = append(facts, "The module interface is unchanged.")
	}
	switch {
	case unread:
		facts = append(facts, "No changelog covers all of this update.")
	case breaking > 0:
	case marked:
		facts = append(facts, "The changelog's breaking changes name only types that are not in use here.")
	case notes == 0:
		facts = append(facts, "The changelog marks nothing as breaking.")
	}
	if len(all) == 1 && all[0].Dep.Kind == source.KindProvider && len(all[0].excerpt.Sections) > 0 && len(all[0].Types) > 0 {
		facts = append(facts, count(len(all[0].relevant()), "entry names", "entries name")+" a resource or data source type in use here.")
	}
	if provider {
		facts = append(facts, "The provider's schema was not compared.")
	}
	return "**" + lead + "** " + strings.Join(append(facts, "No plan was run, so resources may still change."), " ")
}

func unchecked(u *plan.Update, all []upstream) []string {
	lines := distinct(u.Unchecked, sentence)
	for _, up := range all {
		for _, c := range up.comparisons {
			if c.err != nil {
				lines = append(lines, "the interface of "+markup.Code(ModuleName(c.step().Addr))+", as "+cause(c.err)+".")
			}
		}
	}
	opaque, _ := sentences(findings(all, moddiff.Unknown))
	return distinct(append(lines, opaque...), func(line string) string { return line })
}

// effects lists what leaves the code valid, as far as is known, but may change the plan.
func effects(all []upstream) []string {
	var lines []string
	for _, up := range all {
		for _, action := range []moddiff.Action{moddiff.Destroyed, moddiff.Rekeyed} {
			var objects []moddiff.Change
			for _, c := range up.comparisons {
				objects = append(objects, slices.DeleteFunc(slices.Clone(c.changes), func(c moddiff.Change) bool { return c.Action != action })...)
			}
			names := distinct(objects, func(c moddiff.Change) string { return markup.Code(c.Name) })
			what := several(names, 5)
			if up.private {
				what = count(len(names), "resource", "resources")
			}
			if len(names) > 0 && action == moddiff.Destroyed {
				lines = append(lines, up.To.Version.String()+up.of+" drops "+what+" with no `moved` or `removed` block, so what exists there will be destroyed.")
			} else if len(names) > 0 {
				lines = append(lines, up.To.Version.String()+up.of+" changes the instance keys of "+what+" with no `moved` block, so what exists there will be replaced.")
			}
		}
	}
	affected, _ := sentences(findings(all, moddiff.Affects))
	lines = append(lines, affected...)
	for _, up := range all {
		var slight []finding
		for _, c := range up.comparisons {
			slight = append(slight, slices.DeleteFunc(slices.Clone(c.findings), func(f finding) bool { return !f.slight() })...)
		}
		if names := distinct(slight, func(f finding) string { return markup.Code(f.Name + f.Path) }); len(names) > 0 && !up.private {
			lines = append(lines, "These defaults"+up.of+" are relied on, and go from one empty value to another: "+several(names, 8)+".")
		}
	}
	return lines
}

// slight reports a default that goes from, say, {} to null. Those come by the
// dozen when a module gains types, and would bury the ones that matter.
func (f finding) slight() bool {
	empty := []string{"null", "{}", "[]"}
	return f.Action == moddiff.DefaultChanged && slices.Contains(empty, f.From) && slices.Contains(empty, f.To)
}

func guideSentence(all []upstream) string {
	var guides []changelog.Guide
	for _, up := range all {
		if !up.private {
			guides = append(guides, up.excerpt.Guides...)
		}
	}
	switch {
	case len(guides) == 0:
		return ""
	case len(guides) == 1 && guides[0].URL != "":
		return "See the " + markup.Link("upgrade guide", guides[0].URL) + "."
	case len(guides) == 1:
		return "See the upgrade guide, " + markup.Code(guides[0].Name) + " in the module."
	}
	return "See the upgrade guides: " + several(distinct(guides, func(g changelog.Guide) string { return markup.Link(markup.Code(g.Name), g.URL) }), 6) + "."
}

// warnings adds what holds whatever the callers do.
func (p *page) warnings(up upstream) {
	if i := slices.IndexFunc(up.comparisons, func(c *comparison) bool {
		return moddiff.BreaksSemver(c.changes, c.step().From.Version, c.step().To.Version)
	}); i >= 0 {
		step := up.comparisons[i].step()
		p.say(rankWarning, fmt.Sprintf("**This release%s breaks semantic versioning:** %s to %s is a %s step, but its interface changes call for a major one.",
			up.of, step.From.Version, step.To.Version, change(plan.Move{From: step.From, To: step.To})))
	}
	if licensed := constraint.LineOf(up.Dep, version.Version{Major: 1, Minor: 6}); up.Addr == source.Terraform.Addr() && !up.From.Version.IsZero() &&
		constraint.LineOf(up.Dep, up.From.Version).Compare(licensed) < 0 && constraint.LineOf(up.Dep, up.To.Version).Compare(licensed) >= 0 {
		p.say(rankWarning, "**The licence changes.** From 1.6, Terraform is under the Business Source License 1.1, and no longer the MPL 2.0. "+
			"Make sure that your use is allowed; to stay on 1.5.7, close this pull request or write `< 1.6`.")
	}
	notices := slices.Clone(up.Warnings)
	if up.To.Deprecation != "" {
		notices = slices.Insert(notices, 0, up.To.Version.String()+" is deprecated: "+up.To.Deprecation)
	}
	if up.From.Deprecation != "" && moves(up.Move) {
		notices = append(notices, up.From.Version.String()+", now in use, is deprecated: "+up.From.Deprecation)
	}
	if up.private && len(notices) > 0 {
		notices = []string{"it has a warning or a deprecation notice, which is not shown in a public repository"}
	}
	p.points(rankWarning, "The registry says"+up.of, distinct(notices, sentence), "")
}

// remarks adds what explains the table.
func (p *page) remarks(u *plan.Update) {
	if u.Together != "" {
		p.say(rankWarning, "**Why these move together:** "+sentence(u.Together))
	}
	// The planner's notes name a rise in a range's floor.
	if i := slices.IndexFunc(u.Edits, namesBinary); i >= 0 {
		name := map[source.Tool]string{source.Terraform: "Terraform", source.OpenTofu: "OpenTofu"}[source.Tool(u.Edits[i].Dep.Name)]
		p.say(rankWarning, fmt.Sprintf("**Runners need %s %s** once this is merged.", name, u.Edits[i].To))
	}
	notes := distinct(u.Notes, sentence)
	if len(notes) == 1 {
		p.say(rankWarning, notes[0])
	} else {
		p.list(part{rank: rankWarning, items: bullets(notes)})
	}
}

// namesBinary reports whether an edit changes which one release of the tool must run.
func namesBinary(e plan.Edit) bool {
	_, parts := version.Parse(strings.TrimLeft(e.Change.New, "= "))
	return e.Dep.Kind == source.KindCore && parts > 0 && e.From != e.To
}
