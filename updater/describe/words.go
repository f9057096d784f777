package describe

import (
	"fmt"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/describe/markup"
)

// spell writes a version, or nothing for an unknown one.
func spell(v version.Version) string {
	if v.IsZero() {
		return ""
	}
	return v.String()
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// the writes "the note" or "the 3 notes".
func the(n int, noun string) string {
	if n == 1 {
		return "the " + noun
	}
	return fmt.Sprintf("the %d %ss", n, noun)
}

// ModuleName names a module with its folder, which only a git address has in its own name.
func ModuleName(addr source.Addr) string {
	if addr.Type != source.Git && addr.Subdir != "" {
		return addr.String() + "//" + addr.Subdir
	}
	return addr.String()
}

// several writes up to most names in a sentence, and counts the rest.
func several(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// sentence writes someone else's words, with a full stop.
func sentence(text string) string {
	return markup.Text(strings.TrimRight(shorten(transport.Mask(text), 1000), ". \n")) + "."
}

func place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// distinct returns the keys that are not empty, each once, in their first order.
func distinct[T any](items []T, key func(T) string) []string {
	var keys []string
	for _, group := range groupBy(items, key) {
		if k := key(group[0]); k != "" {
			keys = append(keys, k)
		}
	}
	return keys
}

// groupBy keeps the order in which keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, seen := index[k]
		if !seen {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
