package differential

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// step is a move that a person could make by hand.
type step struct {
	what  string
	files tree
}

// furtherSteps lists the moves of one dependency that are left: to each newer
// release of its line and the next, unless a pin excludes it.
func (w *world) furtherSteps(files tree) (steps []step) {
	for _, root := range w.roots {
		n, _ := w.needs(files, root)
		for _, address := range slices.Sorted(maps.Keys(n.providers)) {
			content, locked := files[path.Join(root, lockName)]
			current := lockedVersions(content)[address]
			if !locked {
				current = w.chooseProvider(address, n.providers[address])
			}
			for _, release := range w.newer(address, current) {
				if moved := w.moveProvider(files, root, address, release); moved != nil {
					steps = append(steps, step{fmt.Sprintf("%s %s in %s", address, release, root), moved})
				}
			}
		}
		for _, call := range n.own {
			if !slices.Contains(w.modules, call.source) || call.version.value == "" {
				continue
			}
			newer := w.newer(call.source, w.chooseModule(call.source, call.version.value))
			for i, release := range newer {
				// A range cannot stop short of its line's newest release.
				ranged := strings.ContainsAny(call.version.value, "~<>")
				if excludes(call.version, release) || ranged && i+1 < len(newer) && major(newer[i+1]) == major(release) {
					continue
				}
				steps = append(steps, step{fmt.Sprintf("%s %s at %s", call.source, release, call.version.at), repin(files, release, call.version)})
			}
		}
	}
	return steps
}

func major(release string) string { return release[:strings.Index(release, ".")] }

func excludes(pin text, release string) bool { return strings.Contains(pin.value, "!= "+release) }

func (w *world) newer(address, current string) []string {
	all := w.releases[address]
	newer := all[slices.Index(all, current)+1:]
	next := slices.IndexFunc(newer, func(release string) bool { return major(release) != major(current) })
	return slices.DeleteFunc(slices.Clone(newer), func(release string) bool {
		return major(release) != major(current) && major(release) != major(newer[next])
	})
}

// moveProvider pins and locks a release in a root, and in all that share a pin which must change.
func (w *world) moveProvider(files tree, root, address, release string) tree {
	pins := map[string][]text{}
	for _, r := range w.roots {
		n, _ := w.needs(files, r)
		for _, own := range n.own {
			if own.source == address && !providerAdmits([]string{own.version.value}, release) {
				pins[r] = append(pins[r], own.version)
			}
		}
	}
	moving, edits := []string{root}, slices.Clone(pins[root])
	for range w.roots {
		for _, r := range w.roots {
			if !slices.Contains(moving, r) && slices.ContainsFunc(pins[r], func(pin text) bool { return slices.Contains(edits, pin) }) {
				moving, edits = append(moving, r), append(edits, pins[r]...)
			}
		}
	}
	if slices.ContainsFunc(edits, func(pin text) bool { return excludes(pin, release) }) {
		return nil
	}
	moved := repin(files, release, edits...)
	for _, r := range moving {
		if content, ok := files[path.Join(r, lockName)]; ok {
			locked := lockedVersions(content)
			locked[address] = release
			moved[path.Join(r, lockName)] = w.lock(locked)
		} else if len(pins[r]) == 0 {
			return nil // With no lock and no pin in its way, only a module keeps the root from it.
		}
	}
	return moved
}

func repin(files tree, release string, pins ...text) tree {
	files = maps.Clone(files)
	slices.SortFunc(pins, func(a, b text) int { return b.at.Start.Byte - a.at.Start.Byte })
	done := map[text]bool{}
	for _, pin := range pins {
		if content := files[pin.at.Filename]; !done[pin] {
			end := pin.at.End.Byte - len(`"`)
			files[pin.at.Filename], done[pin] = content[:end-len(pin.value)]+release+content[end:], true
		}
	}
	return files
}
