package scan

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/edit"
)

const trackWord = "tfbump:track"

var (
	trackMark = regexp.MustCompile(`(?:#|//|/\*|<!--)[ \t]*` + trackWord + `\b[ \t]*(\S*)`)
	// A suffix counts only if it is a pre-release: 1.5.7-alpine is version 1.5.7.
	versionText  = regexp.MustCompile(`v?\d+(?:\.\d+)+(?:-(?:alpha|beta|rc|pre|dev)(?:[.-]?\d+)*\b)?`)
	quotedText   = regexp.MustCompile(`"([^"\\]*)"|'([^'\\]*)'`)
	wholeValue   = regexp.MustCompile(`(?:[="']\s*|:\s+)([^\s="'&,;]+)`)
	lineComment  = regexp.MustCompile(`\s(#|//|/\*|<!--)`)
	variableHead = regexp.MustCompile(`^\s*variable\s.*\{\s*(#.*|//.*)?$`)
	defaultLine  = regexp.MustCompile(`^\s*default\s*=`)
	blockEnd     = regexp.MustCompile(`^\}`)
)

// track adds the version strings that a tfbump:track comment marks.
func (a *assembly) track(names []string, marked []*file) {
	for _, dir := range slices.Sorted(maps.Keys(a.folders)) {
		marked = append(marked, a.folders[dir].marked...)
	}
	for _, f := range inParallel(names, func(name string) *file {
		if f := a.text(name); f.marked {
			return f
		}
		return nil
	}) {
		if f != nil {
			marked = append(marked, f)
		}
	}
	if len(marked) == 0 {
		return
	}
	known, pinned := map[string]source.Addr{}, map[Note]bool{}
	for _, at := range a.offsets() {
		pin := a.pins[at]
		if name := strings.ToLower(pin.Addr.Dep().Name); known[name].Type == source.Other {
			known[name] = pin.Addr
		}
		if pin.refusal == "" {
			pinned[Note{File: at.file, Line: pin.Site.Line}] = true
		}
	}
	found := &findings{}
	for _, f := range marked {
		if found.errors = append(found.errors, f.faults...); f.faults != nil || !a.selects(f.path) {
			continue
		}
		at, claimed := f.placeAt(0), 0
		for _, m := range trackMark.FindAllSubmatchIndex(f.content, -1) {
			at = at.advance(m[0])
			addr, err := trackedAddr(string(f.content[m[2]:m[3]]), known)
			if err != nil {
				found.fail(at, "%s: %v", trackWord, err)
			} else if line, ok := f.trackedLine(at); !ok {
				found.fail(at, "%s is not followed by a version", trackWord)
			} else if line.pos.Line == claimed {
				found.fail(at, "another %s marks the same line; remove one", trackWord)
			} else if claimed = line.pos.Line; !pinned[line.note("")] {
				found.trackLine(addr, line)
			}
		}
	}
	// The comment says what the string is, whoever else reads it.
	for _, pin := range found.pins {
		if old := a.pins[pin.offset()]; old != nil && old.refusal != "" {
			delete(a.pins, pin.offset())
		}
	}
	a.take(found)
}

// trackedAddr reads a dependency's name, or a source.
func trackedAddr(name string, known map[string]source.Addr) (source.Addr, error) {
	if tool := source.Tool(name); tool == source.Terraform || tool == source.OpenTofu {
		return tool.Addr(), nil
	}
	addr, ok := known[strings.ToLower(name)]
	if ok && name != "" {
		addr.Ref = ""
		return addr, nil
	}
	parse := source.ParseModule
	if strings.Count(name, "/") == 2 { // Too short for the registry of gitlab.com.
		parse = source.ParseTerragrunt
	}
	if addr, err := parse(name); err == nil && slices.Contains([]source.Type{source.Registry, source.Git, source.OCI}, addr.Type) {
		addr.Ref = ""
		return addr, nil
	}
	if addr, err := source.ParseProvider(name); err == nil && strings.Contains(name, "/") {
		return addr, nil
	}
	return addr, errors.New("name terraform, opentofu, a provider (NAMESPACE/TYPE) or a module's source")
}

// trackedLine gives the start of the line that a comment marks: its own if there
// is code before it, else the next with code, or the default of a variable there.
func (f *file) trackedLine(comment place) (place, bool) {
	at := comment
	at.pos.Byte, _ = f.line(comment.pos.Byte)
	if own := f.content[at.pos.Byte:]; isComment(own) || bytes.HasPrefix(bytes.TrimLeft(own, " \t"), []byte("<!--")) {
		at = comment
	}
	const reach = 200 // lines
	inVariable := false
	for line := range bytes.Lines(f.content[at.pos.Byte:]) {
		switch {
		case at.pos.Line > comment.pos.Line+reach, inVariable && blockEnd.Match(line):
			return at, false
		case at == comment || len(bytes.TrimSpace(line)) == 0 || isComment(line):
		case variableHead.Match(bytes.TrimRight(line, "\r\n")):
			inVariable = true
		case !inVariable || defaultLine.Match(line):
			return at, true
		}
		at = at.advance(at.pos.Byte + len(line))
	}
	return at, false
}

// trackLine adds a line's version. A URL may hold it more than once.
func (f *findings) trackLine(addr source.Addr, line place) {
	_, end := line.file.line(line.pos.Byte)
	code := string(line.file.content[line.pos.Byte:end])
	if comment := lineComment.FindStringIndex(code); comment != nil {
		code = code[:comment[0]]
	}
	form, spans := Range, rangesIn(code, addr)
	if addr.Type == source.Git || addr.Type == source.OCI {
		form, spans = Tag, tagsIn(code, addr)
	}
	if spans == nil {
		form, spans = Exact, slices.DeleteFunc(versionText.FindAllStringIndex(code, -1), func(span []int) bool {
			return !isVersion(code[span[0]:span[1]])
		})
	}
	if len(spans) == 0 || slices.ContainsFunc(spans, func(span []int) bool { return code[span[0]:span[1]] != code[spans[0][0]:spans[0][1]] }) {
		f.fail(line, "%s %s needs exactly one version on this line", trackWord, addr)
		return
	}
	for _, span := range spans {
		site := edit.Site{File: line.file.path, Line: line.pos.Line, Start: line.pos.Byte + span[0], End: line.pos.Byte + span[1], Syntax: line.file.syntax}
		pin := Pin{Addr: addr, Form: form, Value: code[span[0]:span[1]], Site: site, Label: addr.String()}
		if form == Tag {
			pin.Addr.Ref = pin.Value
		}
		f.add(pin, line.file, nil)
	}
}

// rangesIn finds the quoted constraints that are more than a version.
func rangesIn(code string, addr source.Addr) (spans [][]int) {
	for _, m := range quotedText.FindAllStringIndex(code, -1) {
		text := code[m[0]+1 : m[1]-1]
		if _, err := constraint.Parse(addr.Dep().Kind, text); err == nil && text != "" && !isVersion(text) {
			spans = append(spans, []int{m[0] + 1, m[1] - 1})
		}
	}
	return spans
}

// tagsIn finds the values that can only be a tag's name. A bare number may be
// written without its tag's "v", a repeated version must move everywhere, and
// OWNER/REPO@v1.2.0 holds more than the tag.
func tagsIn(code string, addr source.Addr) (spans [][]int) {
	for _, m := range wholeValue.FindAllStringSubmatchIndex(code, -1) {
		text := code[m[2]:m[3]]
		tag, ok := version.ParseTag(text)
		plain := tag.Family == "" && (!strings.HasPrefix(text, "v") || strings.Count(code, text) > 1)
		if ok && !plain && !strings.ContainsAny(text, ":?${}") && !strings.Contains(tag.Family, addr.Path) {
			spans = append(spans, m[2:])
		}
	}
	return spans
}
