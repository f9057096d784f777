// Package rules names what tfbump check looks for. It stands apart so that the
// config can refuse an unknown name.
package rules

import (
	"fmt"
	"strings"
)

// ID names a rule, in findings and in disabled_checks.
type ID string

// The rules.
const (
	NoPin        ID = "no-pin"
	OpenRange    ID = "open-range"
	LoosePin     ID = "loose-pin"
	NoRef        ID = "no-ref"
	BranchRef    ID = "branch-ref"
	VersionOnGit ID = "version-on-git"
	Prerelease   ID = "prerelease"
	NoLock       ID = "no-lock"
	LockMismatch ID = "lock-mismatch"
)

// Rule is one thing that is checked.
type Rule struct {
	ID          ID
	Description string
}

// All lists the rules.
func All() []Rule {
	return []Rule{
		{NoPin, "A module, a provider or the core has no version"},
		{OpenRange, "A range in a root has no upper bound"},
		{LoosePin, "A pin is looser than its environment's strategy"},
		{NoRef, "A git or OCI source has no ref or tag"},
		{BranchRef, "A ref is neither a version tag nor a commit"},
		{VersionOnGit, "A module that is not from a registry has a version argument"},
		{Prerelease, "Production uses a pre-release"},
		{NoLock, "A root has no lock file"},
		{LockMismatch, "A lock file disagrees with the pins"},
	}
}

// Parse refuses a name that is no rule's, which would turn nothing off.
func Parse(name string) (ID, error) {
	var known []string
	for _, rule := range All() {
		if rule.ID == ID(name) {
			return rule.ID, nil
		}
		known = append(known, string(rule.ID))
	}
	return "", fmt.Errorf("there is no check %q to disable; the checks are %s", name, strings.Join(known, ", "))
}
