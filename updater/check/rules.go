package check

import (
	"fmt"
	"slices"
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

// Rules lists them all.
func Rules() []Rule {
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

// Validate refuses a name that is no rule's, which would turn nothing off.
func Validate(disabled []string) error {
	var known []string
	for _, rule := range Rules() {
		known = append(known, string(rule.ID))
	}
	for _, name := range disabled {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no check %q to disable; the checks are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}
