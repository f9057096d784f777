package updater

import (
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/plan"
)

// Result is the outcome for a folder, or for one base branch of a repository.
// Its JSON form is part of the command line's interface; lists are never null.
type Result struct {
	Repository string    `json:"repository,omitempty"`
	Base       string    `json:"base,omitempty"`
	Updates    []Update  `json:"updates"`
	Held       []Held    `json:"held"`
	Skipped    []Skipped `json:"skipped"`
	Errors     []Error   `json:"errors"`
	Pins       []Pin     `json:"pins"`
	Hints      []string  `json:"hints,omitempty"`
}

// Update is one pull request, made or planned.
type Update struct {
	Name     string      `json:"name"`
	Kind     source.Kind `json:"kind"`
	From     string      `json:"from"`
	To       string      `json:"to"`
	Title    string      `json:"title"`
	Body     string      `json:"body"`
	Breaking bool        `json:"breaking"`
	Draft    bool        `json:"draft"`
	Problems []string    `json:"problems,omitempty"` // what must change in the callers, or was not checked
	Edits    []Edit      `json:"edits"`
	Diff     string      `json:"diff,omitempty"`
	Action   Action      `json:"action,omitempty"`
	Reason   string      `json:"reason,omitempty"` // for the action
	Branch   string      `json:"branch,omitempty"`
	URL      string      `json:"url,omitempty"`
}

// Action is what a run did with a pull request or, in a dry run, would do.
type Action string

// The actions.
const (
	Created   Action = "created"
	Refreshed Action = "updated"
	Unchanged Action = "unchanged"
	Kept      Action = "kept" // left alone: it has someone's commits, or a look-up failed
	Closed    Action = "closed"
	Merged    Action = "merged"
	Deferred  Action = "deferred" // max_open_prs or the quota
	Failed    Action = "failed"
)

// Edit is one changed pin or lock entry.
type Edit struct {
	Name        string `json:"name"`
	File        string `json:"file"`
	Line        int    `json:"line"`
	Environment string `json:"environment"`
	Old         string `json:"old"`
	New         string `json:"new"`
}

// Held is a release that is not offered now.
type Held struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Reason  string `json:"reason"`
}

// Skipped is a place that tfbump does not update.
type Skipped struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// Error is a failure. File is empty if it has no place.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Pin accounts for one pin.
type Pin struct {
	Name         string      `json:"name"`
	Kind         source.Kind `json:"kind"`
	File         string      `json:"file"`
	Line         int         `json:"line"`
	Environments []string    `json:"environments"`
	Value        string      `json:"value"`
	State        plan.State  `json:"state"`
	Reason       string      `json:"reason,omitempty"`
	Current      string      `json:"current"`
	Latest       string      `json:"latest"`
	Behind       int         `json:"behind"`
}

// Fleet is the outcome of a run.
type Fleet struct {
	DryRun       bool      `json:"dry_run"`
	Repositories []*Result `json:"repositories"`
	// ResumeAt is set if the run stopped because the forge's quota was spent.
	ResumeAt time.Time `json:"resume_at,omitzero"`
}
