package changelog

import (
	"regexp"
	"strings"
)

// Kind says why an entry deserves to be read first.
type Kind string

// The kinds.
const (
	Other       Kind = ""
	Breaking    Kind = "breaking"
	Deprecation Kind = "deprecation"
	Migration   Kind = "migration"
)

var (
	breakingGroup = regexp.MustCompile(`(?i)breaking|incompatib|^\PL*(removed|removals?|major changes)\PL*$`)
	migration     = regexp.MustCompile(`(?i)^\PL*(upgrad(e|ing)\PL*$|upgrading|migrat)|upgrade (notes?|guide|instructions|steps)|how to (upgrade|migrate)|action required`)
	ordinaryGroup = regexp.MustCompile(`(?i)\b(features?|fix(es|ed)?|enhancements?|improvements?|added|non.?breaking)\b`)
	example       = regexp.MustCompile(`(?i)^(before|after|old|new|from|to|(for )?example)\b\PL*$`)

	denial        = regexp.MustCompile(`(?i)\b(non.?|no |not (an? )?|without (any )?|avoid )(\w+ )?breaking`)
	nothing       = regexp.MustCompile(`(?i)^\PL*(none|n/a|nothing|no changes?)?\PL*$`)
	breakingEntry = regexp.MustCompile(`BREAKING|(?i:^\PL*breaking\b|[\[(]breaking[\])]|breaking[ -]change|^\w+(\([^)]*\))?!:)`)
	deprecation   = regexp.MustCompile(`(?i)\bdeprecat(es?|ing|ion of)\b|\b(is|are|been|be|now|as|was|were) deprecated|(^|: )\PL*deprecat(ed|ion)\b`)

	generated = regexp.MustCompile(`(?i)^\PL*this change ?log was automatically generated`)
	guideLink = regexp.MustCompile(`(?i)(upgrad(e|ing)|migration)[-_ ](guide|notes|instructions|to[-_ ]v?\d|v?\d)|version[-_]\d+[-_]upgrade|(upgrad(e|ing)|migrat(ion|ing))\.md`)
)

func kindOfGroup(title string) Kind {
	switch {
	case breakingGroup.MatchString(title) && !denial.MatchString(title):
		return Breaking
	case strings.Contains(strings.ToLower(title), "deprecat"):
		return Deprecation
	case migration.MatchString(title):
		return Migration
	}
	return Other
}

func kindOfEntry(text string, group Kind) Kind {
	// Most entries have none of these words, and expressions are slow to say so.
	lower := strings.ToLower(text)
	breaks := strings.Contains(lower, "breaking") || strings.Contains(lower, "!:")
	switch {
	case group != Other && len(text) < 20 && nothing.MatchString(text) && strings.ContainsAny(lower, "n-"):
		return Other
	case breaks && denial.MatchString(text) && (group != Breaking || len(text) < 60):
		return Other
	case breaks && breakingEntry.MatchString(text):
		return Breaking
	case group == Other && strings.Contains(lower, "deprecat") && deprecation.MatchString(text):
		return Deprecation
	}
	return group
}

// typeName matches a resource or data source type, or several, as "aws_s3_*".
var typeName = regexp.MustCompile(`[a-z][a-z0-9]*(?:_[a-z0-9]+)*_(?:[a-z0-9]*\*|[a-z0-9]+)`)

// wholeProvider matches the start of an entry that names types only as examples.
var wholeProvider = regexp.MustCompile(`(?i)^\PL*(provider|all( resources| data sources)?)\s*[:-]`)

// Concerns reports whether a provider's entry names one of the types in use, and
// whether it is about other types only, which it knows by the prefixes of those in
// use. One that is neither concerns the whole provider.
func (e Entry) Concerns(types, prefixes map[string]bool) (used, others bool) {
	for _, name := range e.Names {
		if types[name] {
			return true, false
		}
		if start, several := strings.CutSuffix(name, "*"); several {
			for used := range types {
				if strings.HasPrefix(used, start) {
					return true, false
				}
			}
		}
		prefix, _, _ := strings.Cut(name, "_")
		others = others || prefixes[prefix]
	}
	return false, others && !wholeProvider.MatchString(e.Text)
}
