// Package reconcile decides what to do with a repository's branches and pull
// requests, given what the forge shows and what the plans want. It does no I/O.
//
// The forge holds all state, in three formats that every later version must go
// on reading: the branch name, the commit trailer and the description's marker.
//
// Forges have one compare-and-swap, the lease on a branch, so it serves as the
// lock between runs and people: a pull request is opened or rebuilt after a
// push under lease, and withdrawn after a deletion under lease.
package reconcile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/updater/plan"
)

// These keep a name within the 100 bytes that Gitea's API takes.
const (
	maxName  = 36
	maxScope = 28
	maxLine  = 14
)

var (
	notSlug = regexp.MustCompile(`[^a-z0-9]+`)
	// Dots only between the parts of a line: git refuses ".." and ".lock".
	plainLine = regexp.MustCompile(`^[0-9]+(\.[0-9]+)*(\.x)?$`)
)

// Branch names the branch for a key on a base branch.
func Branch(key plan.Key, base string) string {
	line := key.Line
	if !plainLine.MatchString(line) || len(line) > maxLine {
		line = slug(line, maxLine)
	}
	digits := 6
	if key.Scope != "" {
		digits = 10 // A thousand roots may share what is left of a long path.
	}
	var parts []string
	for _, part := range []string{
		slug(shortName(key.Dep), maxName), slug(key.Scope, maxScope), line,
		digest(string(key.Dep.Kind), key.Dep.Name, base, key.Scope)[:digits],
	} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return scm.BranchPrefix + strings.Join(parts, "-")
}

// shortName drops the host and the owner, which the hash covers.
func shortName(dep source.Dep) string {
	if dep.Kind != source.KindModule && dep.Kind != source.KindProvider {
		return dep.Name
	}
	name, subdir, _ := strings.Cut(dep.Name, "//")
	parts := strings.Split(name, "/")
	if len(parts) > 1 && strings.ContainsAny(parts[0], ".:") {
		parts = parts[1:]
	}
	if len(parts) > 1 {
		parts = parts[1:]
	}
	return strings.Join(append(parts, subdir), "/")
}

// slug keeps the end of a long text, where paths differ.
func slug(text string, limit int) string {
	text = strings.Trim(notSlug.ReplaceAllString(strings.ToLower(text), "-"), "-")
	return strings.TrimLeft(text[max(0, len(text)-limit):], "-")
}

// digest hashes plain data to 16 hexadecimal digits.
func digest(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // Plain data always encodes.
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
