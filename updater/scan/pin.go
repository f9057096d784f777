package scan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/edit"
)

// A candidate is a pin as one module sees it. Whether it is one depends on the
// others who see the same place.
type candidate struct {
	Pin
	digest  string // of its file
	via     []hop
	refusal string // why it cannot be a pin
}

// findings are what is learnt from some files.
type findings struct {
	pins    []candidate // PinIDs index this, until the result is put together
	skipped []Note
	errors  []Note
}

func (f *findings) skip(at place, format string, args ...any) {
	f.skipped = append(f.skipped, at.note(fmt.Sprintf(format, args...)))
}

func (f *findings) fail(at place, format string, args ...any) {
	f.errors = append(f.errors, at.note(fmt.Sprintf(format, args...)))
}

// hold says why something in a file must stay as it is. A tfbump:ignore counts
// at any of the places that govern it.
func hold(in *file, governing ...place) string {
	switch {
	case in.generated:
		return "the file is generated; change what generates it"
	case slices.ContainsFunc(governing, func(p place) bool { return p.file.ignores(p.pos.Byte) }):
		return "marked tfbump:ignore"
	}
	return ""
}

func (f *findings) add(pin Pin, in *file, via []hop, governing ...place) PinID {
	pin.Hold = hold(in, append(slices.Clip(governing), place{in, hcl.Pos{Byte: pin.Site.Start}})...)
	f.pins = append(f.pins, candidate{Pin: pin, digest: in.digest, via: via})
	return PinID(len(f.pins))
}

// A subject is what a version is of.
type subject struct {
	addr      source.Addr
	label     string
	governing []place // its blocks and entry
}

// absent records that a version can be added to the block or object at brace.
func (f *findings) absent(of subject, brace place, line int) Constraint {
	at := brace.pos.Byte
	site := edit.Site{File: brace.file.path, Line: line, Start: at, End: at, Syntax: brace.file.syntax, Shape: edit.Absent}
	if _, ok := site.Read(brace.file.content); !ok || brace.file.parsed == nil {
		f.skip(brace, "%s has no version, and none can be added here", of.label)
		return Constraint{}
	}
	return Constraint{Pin: f.add(Pin{Addr: of.addr, Form: Range, Site: site, Label: of.label}, brace.file, nil, of.governing...)}
}

// constraint records a version constraint that is written at a place.
func (f *findings) constraint(of subject, at place, value constant) Constraint {
	text := strings.TrimSpace(value.String())
	if text == "" {
		f.fail(at, "the version of %s is empty; write a constraint or remove it", of.label)
		return Constraint{}
	}
	if _, err := constraint.Parse(of.addr.Dep().Kind, text); err != nil {
		f.fail(at, "%s: %v", of.label, err)
		return Constraint{}
	}
	if len(value) != 1 || value[0].site.File == "" {
		f.skip(at, "the version of %s is not one plain string", of.label)
		return at.constraint(text, NoPin)
	}
	p := value[0]
	pin := Pin{Addr: of.addr, Form: Range, Value: p.text, Site: p.site, Label: of.label}
	return at.constraint(p.text, f.add(pin, p.from.file, p.via, slices.Concat(of.governing, p.within, []place{at})...))
}

func (p place) constraint(text string, pin PinID) Constraint {
	return Constraint{Text: text, Pin: pin, File: p.file.path, Line: p.pos.Line}
}

func isVersion(text string) bool {
	_, parts := version.Parse(text)
	return parts > 0
}

// reference records the ref, tag or version in a source's query. at is the
// source argument, and end the place where it ends.
func (f *findings) reference(of subject, at, end place, value constant) PinID {
	pin, key := Pin{Addr: of.addr, Form: Tag, Value: of.addr.Ref, Label: of.label}, "ref"
	switch {
	case of.addr.Type == source.Registry:
		pin.Form, key = Exact, "version"
	case of.addr.Type == source.OCI:
		key = "tag"
	case of.addr.Immutable():
		pin.Form = Commit
	}
	text := value.String()
	start, stop, ok := source.FindParameter(text, key)
	if !ok || pin.Value == "" {
		if pin.Value != "" {
			f.skip(at, "%s is pinned to a digest, which names no version; write ?tag= to get updates", of.label)
		} else {
			f.skip(at, "%s has no ?%s=, so it follows whatever is newest", of.label, key)
		}
		return NoPin
	}
	start += len(tagRefs.FindString(text[start:]))
	p, site, ok := value.locate(start, stop)
	if written, _ := site.Read(p.from.file.content); !ok || written != pin.Value {
		f.skip(at, "the %s of %s is not written out in one string", key, of.label)
		return NoPin
	}
	pin.Site = site
	if pin.Form == Commit {
		if len(p.via) > 0 {
			end = p.from
			end.pos.Byte = p.site.End
		}
		pin.Comment, pin.CommentSite = versionComment(end)
	}
	return f.add(pin, p.from.file, p.via, slices.Concat(of.governing, p.within, []place{at})...)
}

// tagRefs is what git allows before a tag's name.
var tagRefs = regexp.MustCompile(`^(refs/)?tags/`)

// locate finds the site of a query value, given its bytes in the whole text.
// Only a "v" or a tag's prefix may lie in an earlier piece.
func (c constant) locate(start, end int) (piece, edit.Site, bool) {
	at := 0
	for _, p := range c {
		if at+len(p.text) < end {
			at += len(p.text)
			continue
		}
		site := p.site
		site.Shape = edit.Query
		if start < at {
			site.Prefix = c.String()[start:at]
		}
		tag, _ := version.ParseTag(c.String()[start:end])
		// The offsets in the text hold in the file unless an escape comes first.
		raw := string(p.from.file.content[p.site.Start:p.site.End])
		part := p.text[max(start-at, 0) : end-at]
		skip := max(start-at, 0)
		if raw != p.text {
			skip = strings.LastIndex(raw, "="+part) + 1
		}
		site.Start += skip
		site.End = site.Start + len(part)
		return p, site, p.site.File != "" && p.site.Shape == edit.Literal && site.End <= p.site.End &&
			(site.Prefix == "" || strings.HasPrefix(tag.Family+"v", site.Prefix))
	}
	return c[0], edit.Site{}, false
}

var (
	trailingComment = regexp.MustCompile(`^["\s,}]*(?:#|//|/\*)`)
	commentWord     = regexp.MustCompile(`(?:\S*/(?:tag|tree)/)?([\pL\pN][\pL\pN_.+/@-]*[\pL\pN])`)
)

// versionComment finds the version in the comment that ends a place's line.
func versionComment(after place) (string, edit.Site) {
	_, end := after.file.line(after.pos.Byte)
	rest := after.file.content[after.pos.Byte:end]
	opening := trailingComment.Find(rest)
	if opening == nil {
		return "", edit.Site{}
	}
	start := after.pos.Byte + len(opening)
	for _, m := range commentWord.FindAllSubmatchIndex(rest[len(opening):], -1) {
		site := edit.Site{File: after.file.path, Line: after.pos.Line, Start: start + m[2], End: start + m[3], Syntax: after.file.syntax}
		word := string(after.file.content[site.Start:site.End])
		if _, ok := version.ParseTag(word); ok {
			return word, site
		}
	}
	return "", edit.Site{}
}
