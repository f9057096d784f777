package describe

import (
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/plan"
)

// Changelog writes an excerpt on its own, as a description would show it.
func Changelog(r changelog.Range, excerpt *changelog.Excerpt) string {
	up := upstream{Move: plan.Move{Dep: r.Addr.Dep(), From: r.From, To: r.To}, excerpt: excerpt}
	var p page
	p.say(rankNote, guideSentence([]upstream{up}))
	p.highlights(up)
	p.changelog(up)
	return p.fit(0)
}

// Gaps says in plain text what an excerpt lacks, if anything.
func Gaps(excerpt *changelog.Excerpt) string { return gaps(excerpt, "") }
