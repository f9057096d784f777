package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agext/levenshtein"
)

const (
	maxErrors = 20
	maxText   = 1024 // bytes of one key or value
)

// Error is one fault in a config.
type Error struct {
	File    string
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// Faults takes an error of [Parse] or [Policy.With] apart. It returns none for any other.
func Faults(err error) []*Error {
	all, _ := errors.AsType[faults](err)
	return all
}

type faults []*Error

func (f faults) Error() string { return errors.Join(f.Unwrap()...).Error() }

func (f faults) Unwrap() []error {
	errs := make([]error, len(f))
	for i, err := range f {
		errs[i] = err
	}
	return errs
}

// decoder collects a file's faults, so that one run shows them all.
type decoder struct {
	file string
	errs []*Error
}

func (d *decoder) failAt(line int, format string, args ...any) {
	if len(d.errs) < maxErrors {
		d.errs = append(d.errs, &Error{File: d.file, Line: line, Message: fmt.Sprintf(format, args...)})
	}
}

func (d *decoder) fail(n *node, format string, args ...any) {
	d.failAt(n.line, "%s: %s", cmp.Or(n.key, "the file"), fmt.Sprintf(format, args...))
}

func (d *decoder) err() error {
	slices.SortStableFunc(d.errs, func(a, b *Error) int { return a.Line - b.Line })
	if len(d.errs) == 0 {
		return nil
	}
	return faults(d.errs)
}

// keys says how to read each key of a mapping.
type keys map[string]func(*node)

// mapping reads n's keys; one with no value counts as left out.
func (d *decoder) mapping(n *node, sets ...keys) {
	known := keys{}
	for _, set := range sets {
		maps.Copy(known, set)
	}
	if n.shape != mapping && n.shape != null {
		d.fail(n, "expected \"key: value\" here, with a space after the colon; the keys are %s", list(slices.Sorted(maps.Keys(known))))
		return
	}
	for _, value := range n.children {
		if read, ok := known[value.key]; !ok {
			d.unknown(value, known)
		} else if value.shape != null {
			read(value)
		}
	}
}

func (d *decoder) unknown(n *node, known keys) {
	key := fmt.Sprintf("%.64s", n.key)
	advice := fmt.Sprintf("did you mean %q?", nearest(key, slices.Sorted(maps.Keys(known))))
	switch lower := strings.ToLower(key); {
	case strings.Contains(lower, "token"), strings.Contains(lower, "password"), strings.Contains(lower, "secret"), lower == "private_key", lower == "app_key":
		advice = "secrets come only from the environment: set TFBUMP_TOKEN, or TFBUMP_APP_KEY for a GitHub App"
	case known[key+"s"] != nil:
		advice = fmt.Sprintf("did you mean %q?", key+"s")
	case home(key) != "":
		advice = "it belongs " + home(key)
	}
	d.failAt(n.line, "unknown key %q; %s", key, advice)
}

// A place is where a set of keys goes.
type place struct {
	where string
	keys  keys
}

func places() []place {
	var d decoder
	return []place{
		{"at the top level", d.operatorKeys(Default())},
		{"at the top level", d.policyKeys(&Policy{})},
		{"at the top level or in a rule, beside match", d.settingKeys(nil)},
		{"in a rule, beside match", d.ruleKeys(&rule{}, nil)},
		{"under a rule's match", d.matchKeys(&rule{}, nil)},
		{"in an entry of environments", d.environmentKeys(&Environment{})},
		{"under platform", d.platformKeys(&Platform{})},
		{"under commit", d.commitKeys(&Commit{})},
	}
}

// home says where a real key goes, for one found somewhere else.
func home(key string) string {
	for _, place := range places() {
		if place.keys[key] != nil {
			return place.where
		}
	}
	return ""
}

func nearest(word string, known []string) string {
	word = strings.ToLower(word)
	return slices.MaxFunc(known, func(a, b string) int {
		return cmp.Compare(levenshtein.Match(word, a, nil), levenshtein.Match(word, b, nil))
	})
}

// list writes "a, b or c".
func list[T ~string](words []T) string {
	var text strings.Builder
	for i, word := range words {
		if i > 0 && i == len(words)-1 {
			text.WriteString(" or ")
		} else if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(string(word))
	}
	return text.String()
}

// items takes a lone value as a list of one.
func items(n *node) []*node {
	if n.shape == sequence {
		return n.children
	}
	return []*node{n}
}

// value reads a scalar with parse.
func value[T any](d *decoder, n *node, parse func(string) (T, error)) (v T, ok bool) {
	text := strings.TrimSpace(n.text)
	first, _ := utf8.DecodeRuneInString(text)
	var err error
	switch {
	case n.shape == null:
		err = errors.New("a value is missing; put one that starts with # in quotes")
	case n.shape != scalar:
		err = errors.New("expected one value; put one that holds \": \" or starts with a bracket in quotes")
	case len(text) > maxText:
		err = fmt.Errorf("the value is longer than %d bytes", maxText)
	case strings.ContainsFunc(text, unicode.IsControl):
		err = errors.New("the value must be one line, with no control characters")
	case strings.ContainsRune(text, utf8.RuneError):
		err = errors.New("the value is not UTF-8; save the file as UTF-8")
	case strings.ContainsRune("“”„‘’«", first):
		err = fmt.Errorf("%s has curly quotes; write straight ones", text)
	default:
		v, err = parse(text)
	}
	if err != nil {
		d.fail(n, "%v", err)
	}
	return v, err == nil
}

// values reads a list with parse. The result is not nil.
func values[T any](d *decoder, n *node, parse func(string) (T, error)) []T {
	all := []T{}
	for _, item := range items(n) {
		if n.shape == scalar && strings.Contains(n.text, ",") && !strings.Contains(n.text, "{") {
			d.fail(n, "write several values as a list, in brackets: [a, b]")
		} else if n.shape == scalar && strings.HasPrefix(n.text, "-") || strings.Contains(item.text, " - ") && n.key != "labels" {
			d.fail(item, "start each item of a list with \"- \", all at the same indentation")
		} else if v, ok := value(d, item, parse); ok {
			all = append(all, v)
		}
	}
	return all
}

func one[T any](d *decoder, to *T, parse func(string) (T, error)) func(*node) {
	return func(n *node) {
		if v, ok := value(d, n, parse); ok {
			*to = v
		}
	}
}

func many[S ~[]T, T any](d *decoder, to *S, parse func(string) (T, error)) func(*node) {
	return func(n *node) { *to = values(d, n, parse) }
}
