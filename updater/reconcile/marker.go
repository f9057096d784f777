package reconcile

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/updater/plan"
)

// Marker is what a pull request remembers, in a comment that ends its
// description. A field may be added within a format; a change of meaning needs
// a new format number.
type Marker struct {
	Branch  string `json:"branch"` // a marker copied from another pull request counts for nothing
	Base    string `json:"base"`
	Default bool   `json:"default,omitempty"` // Base was the default branch, which may be renamed

	Kind         source.Kind    `json:"kind,omitempty"`
	Name         string         `json:"name,omitempty"`
	Line         string         `json:"line,omitempty"`
	Scope        string         `json:"scope,omitempty"`
	Moves        []MarkedTarget `json:"moves,omitempty"`
	Environments []string       `json:"environments,omitempty"`

	Head   string `json:"head,omitempty"`   // the commit that we pushed
	Target string `json:"target,omitempty"` // the edits that Head makes
	Inputs string `json:"inputs,omitempty"` // what the description was written from
	Broken string `json:"broken,omitempty"` // the faults that the plan had then

	// What we set, to tell it from what a person has changed since.
	Title  string   `json:"title,omitempty"` // a hash
	Draft  bool     `json:"draft,omitempty"`
	Labels []string `json:"labels,omitempty"`
	// Pending is what it was opened with, until all of that is known to be set.
	Pending scm.Extras `json:"pending,omitzero"`

	Beside    bool `json:"beside,omitempty"` // it was opened beside a waiting major of its dependency
	Breaking  bool `json:"breaking,omitempty"`
	Unready   bool `json:"unready,omitempty"` // the callers need changes, or something was not checked
	Retry     bool `json:"retry,omitempty"`   // the description is incomplete
	Frozen    bool `json:"frozen,omitempty"`  // the description says that we leave it alone
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// MarkedTarget is the stored form of a plan.Target.
type MarkedTarget struct {
	Kind    source.Kind `json:"kind"`
	Name    string      `json:"name"`
	Version string      `json:"version"`
	NewLine bool        `json:"new_line,omitempty"`
}

// Key is zero if the marker was lost before the pull request was withdrawn.
func (m *Marker) Key() plan.Key {
	return plan.Key{Dep: source.Dep{Kind: m.Kind, Name: m.Name}, Line: m.Line, Scope: m.Scope}
}

// Targets returns what the pull request offers.
func (m *Marker) Targets() []plan.Target {
	targets := make([]plan.Target, len(m.Moves))
	for i, move := range m.Moves {
		v, _ := version.Parse(move.Version)
		targets[i] = plan.Target{Dep: source.Dep{Kind: move.Kind, Name: move.Name}, Version: v, NewLine: move.NewLine}
	}
	return targets
}

const (
	tagStart  = "<!-- tfbump:"
	format    = "1"
	noticeTag = " " + tagStart + "notice -->"
)

var (
	markerPattern = regexp.MustCompile(tagStart + `([0-9]+) ([^<>]*)-->`)
	noticePattern = regexp.MustCompile(`(?m)^> .*` + noticeTag + `\s*`)

	errNoMarker    = errors.New("no marker")
	errNewerMarker = errors.New("a newer tfbump wrote this pull request")
)

// String is the comment. It is in base64 so that no name in it can end the
// comment, mention someone or close an issue.
func (m *Marker) String() string {
	data, _ := json.Marshal(m) // Plain data always encodes.
	return tagStart + format + " " + base64.StdEncoding.EncodeToString(data) + " -->"
}

// parseMarker finds a branch's marker anywhere in a body, since people and
// other bots add text around ours.
func parseMarker(body, branch string) (Marker, error) {
	for _, match := range slices.Backward(markerPattern.FindAllStringSubmatch(body, -1)) {
		if match[1] != format {
			return Marker{}, errNewerMarker
		}
		var m Marker
		data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(match[2]))
		if err == nil && json.Unmarshal(data, &m) == nil && m.Branch == branch {
			return m, nil
		}
	}
	return Marker{}, errNoMarker
}

// Shorten cuts a body down to its markers, which is all that deciding needs.
func Shorten(body string) string {
	return strings.Clone(strings.Join(markerPattern.FindAllString(body, -1), "\n"))
}

// Text returns a body without its marker and notice.
func Text(body string) string {
	return strings.TrimSpace(noticePattern.ReplaceAllString(markerPattern.ReplaceAllString(body, ""), ""))
}

// seal makes a body. Quoted code reaches it unescaped, so whatever looks like
// our comments is broken with a zero-width space.
func seal(notice, text string, m *Marker) string {
	if notice != "" {
		notice = "> " + notice + noticeTag + "\n\n"
	}
	return notice + strings.ReplaceAll(strings.TrimSpace(text), tagStart, "<!-- tfbump\u200b:") + "\n\n" + m.String()
}
