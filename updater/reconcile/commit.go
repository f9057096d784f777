package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/updater/config"
)

const trailerStart = "Tfbump-Commit: v1 target="

// Message returns the commit message for an offer on parent, given its tree.
// It holds names and versions only: upstream text could close issues.
func Message(offer *Offer, parent string, how config.Commit) func(tree string) string {
	var text strings.Builder
	text.WriteString(strings.Join(strings.Fields(offer.Title), " ") + "\n\n")
	if moves := offer.Update.Moves; len(moves) > 1 {
		for _, move := range moves {
			fmt.Fprintf(&text, "- %s %s\n", move.Dep.Name, move.To.Version)
		}
		text.WriteString("\n")
	}
	if how.SignOff {
		fmt.Fprintf(&text, "Signed-off-by: %s <%s>\n", how.AuthorName, how.AuthorEmail)
	}
	return func(tree string) string {
		return text.String() + trailer(text.String(), offer.Target, tree, parent) + "\n"
	}
}

// trailer ties a commit to its content, its place and its own message, so that
// no amendment or rebase passes for our work. It stays under the 100 columns
// that commit linters allow.
func trailer(text, target, tree, parent string) string {
	return fmt.Sprintf("%s%s tree=%.12s parent=%.12s text=%.8s", trailerStart, target, tree, parent, digest(strings.Fields(text)))
}

// Tip is the verdict on the commit that a branch points at. It depends on the
// commit and the ignored authors alone, so it can be cached.
type Tip struct {
	// Own is our commit, with only those of ignored authors above it. It is
	// empty if the branch holds someone's work.
	Own    string
	Target string // the edits that Own makes: see Offer.Target
	Parent string
	Time   time.Time
}

// Foreign reports whether the branch holds someone's work.
func (t Tip) Foreign() bool { return t.Own == "" }

// Judge reads a branch's first-parent log, newest first. If the log ends among
// ignored authors' commits, a longer one may say otherwise, and sure is false.
func Judge(log []git.Commit, ignored []string) (tip Tip, sure bool) {
	for _, commit := range log {
		if target, ok := ownTarget(commit); ok {
			return Tip{Own: commit.ID, Target: target, Parent: commit.Parents[0], Time: commit.Time}, true
		}
		// Whoever amends a bot's commit becomes its committer. GitHub is the
		// committer of what is made through its API, which cannot amend.
		byBot := listed(commit.Author, ignored) && (listed(commit.Committer, ignored) || commit.Committer.Email == "noreply@github.com")
		if !byBot {
			return Tip{}, true
		}
	}
	return Tip{}, false
}

func ownTarget(commit git.Commit) (target string, ok bool) {
	text, rest, found := strings.Cut(commit.Message, "\n"+trailerStart)
	if !found || len(commit.Parents) != 1 {
		return "", false
	}
	target, _, _ = strings.Cut(rest, " ")
	return target, trailerStart+strings.TrimSpace(rest) == trailer(text, target, commit.Tree, commit.Parents[0])
}

func listed(person git.Person, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(name, person.Email) || strings.EqualFold(name, person.Name)
	})
}
