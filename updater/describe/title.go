package describe

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe/markup"
	"github.com/tfbump/tfbump/updater/plan"
)

// titleLimit, in characters, leaves room for a draft prefix within every forge's 255.
const titleLimit = 240

// Title names an update. It needs no look-up.
func Title(u *plan.Update, policy *config.Policy) string {
	t := config.Title{Name: u.Key.Dep.Name, Kind: string(u.Key.Dep.Kind), Environments: strings.Join(environments(u), ", ")}
	var changes, from, to []string
	for i, m := range u.Moves {
		t.Breaking = t.Breaking || m.Breaking
		changes = append(changes, change(m))
		if i == 0 || u.Key.Dep.Kind == plan.KindGroup { // No one version stands for a group.
			from, to = append(from, spell(m.From.Version)), append(to, m.To.Version.String())
		}
	}
	t.From, t.To = strings.Join(from, ", "), strings.Join(to, ", ")
	for _, size := range []string{"patch", "minor", "major"} {
		if slices.Contains(changes, size) {
			t.Change = size
		}
	}

	t.Default = subject(u)
	if u.Key.Scope != "" && u.Key.Scope != "." {
		t.Default += " in " + u.Key.Scope
	}
	switch {
	case t.Change == "major":
		t.Default += " (major)"
	case t.Breaking:
		t.Default += " (breaking)"
	}
	title := t.Default
	if policy != nil {
		title = policy.Title(t)
	}
	return shorten(markup.Plain(title), titleLimit)
}

func subject(u *plan.Update) string {
	if len(u.Moves) == 0 {
		files := distinct(u.Locks, func(l plan.LockChange) string { return l.File })
		if len(files) == 1 && u.Key.Scope == "" && path.Dir(files[0]) != "." {
			return "Repair the lock file in " + path.Dir(files[0])
		}
		if len(files) == 1 {
			return "Repair the lock file"
		}
		return "Repair the lock files"
	}
	to := func(m plan.Move) string { return m.Dep.Name + " to " + m.To.Version.String() }
	first := u.Moves[0]
	switch {
	case u.Key.Dep.Kind == plan.KindGroup && len(u.Moves) == 1:
		return fmt.Sprintf("Update the %s group: %s", u.Key.Dep.Name, to(first))
	case u.Key.Dep.Kind == plan.KindGroup:
		return fmt.Sprintf("Update %d dependencies in the %s group", len(u.Moves), u.Key.Dep.Name)
	case len(u.Moves) == 2:
		return "Update " + to(first) + " and " + to(u.Moves[1])
	case len(u.Moves) > 2:
		return fmt.Sprintf("Update %s and %d other dependencies", to(first), len(u.Moves)-1)
	case moves(first):
		return "Update " + to(first)
	}
	pins := distinct(u.Edits, func(e plan.Edit) string { return e.Change.New })
	if len(pins) == 1 && strings.ContainsAny(pins[0], "~<>") {
		return "Pin " + first.Dep.Name + " to " + pins[0]
	}
	return "Pin " + to(first)
}

// moves reports whether a move changes the release in use, and not only the form of a pin.
func moves(m plan.Move) bool { return m.From.Version != m.To.Version }

func change(m plan.Move) string {
	from, to := m.From.Version, m.To.Version
	switch {
	case !moves(m) || from.IsZero():
		return ""
	case from.Major != to.Major:
		return "major"
	case from.Minor != to.Minor:
		return "minor"
	}
	return "patch"
}

func environments(u *plan.Update) []string {
	names := slices.Concat(
		distinct(u.Edits, func(e plan.Edit) string { return e.Environment }),
		distinct(u.Locks, func(l plan.LockChange) string { return l.Environment }))
	slices.SortFunc(names, compareEnvironments)
	return slices.Compact(names)
}

// compareEnvironments puts first what a reviewer cares most about.
func compareEnvironments(a, b string) int {
	order := []string{"", "dev", "staging", "prod"}
	weight := func(name string) int {
		if i := slices.Index(order, name); i >= 0 {
			return 2 * i
		}
		return 1
	}
	return cmp.Or(cmp.Compare(weight(b), weight(a)), strings.Compare(a, b))
}
