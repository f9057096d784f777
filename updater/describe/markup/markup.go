// Package markup writes other people's text into Markdown so that it stays
// text: it mentions nobody, refers to no issue, runs no quick action, and holds
// no HTML, terminal escape or bidirectional control.
//
// The result is the same for every forge, since a job may post what a terminal
// was shown.
package markup

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// gap is a zero-width space. It breaks a pattern inside code, where nothing can be escaped.
const gap = "\u200b"

var (
	// live matches the start of what a forge would act on: a mention, an issue,
	// merge request, epic or tracker reference, or an address that it would link.
	live = regexp.MustCompile(`@|[#!&]\d|(?:\b|_)(?:(?:(?i:gh)|[A-Z][A-Z0-9_]+)-\d|(?i:www\.))|://`)
	// closing matches up to the first character of a closing keyword's reference. GitLab
	// reads these in the raw text, as does any forge once a squash makes it a commit message.
	closing = regexp.MustCompile(`(?i)\b(clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)(:?\s+(?:issues?\s+)?(?:\S*[#!]\d|https?://|[a-z][a-z0-9_]*-\d|\[issue:))`)
	action  = regexp.MustCompile(`(?m)^([ \t]*)(/[A-Za-z])`)
	opener  = regexp.MustCompile(`^(?:[-#>+=/:|]|\d+[.)](?: |$))`)
	// tracked matches the path of a page that notes who links to it.
	tracked = regexp.MustCompile(`(?i)/(?:issues|pulls?|merge_requests|discussions|work_items|epics)/(?:incident/)?\d|/-/commit/`)
	// colour matches an issue number that forges would show with a swatch.
	colour = regexp.MustCompile(`^#(\d{3,4}|\d{6})$`)
	ticks  = regexp.MustCompile("`+")
)

// Plain makes text safe for one line of a terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.Is(unicode.Bidi_Control, r):
			return -1
		case unicode.IsControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Text writes prose on one line. Web addresses become links.
func Text(text string) string { return prose(text, true) }

// Label is Text for the inside of a link.
func Label(text string) string { return prose(text, false) }

func prose(text string, links bool) string {
	var out strings.Builder
	for i, word := range strings.Split(Plain(text), " ") {
		if i > 0 && !strings.HasSuffix(out.String(), " ") {
			out.WriteByte(' ')
		}
		if !strings.ContainsAny(word, "@#!&-:.") || !live.MatchString(word) {
			escape(&out, word)
			continue
		}
		rest := strings.TrimLeft(word, `("'[`)
		core := strings.TrimRight(rest, `)"'].,;:?`)
		escape(&out, word[:len(word)-len(rest)])
		if links {
			out.WriteString(Link(Code(core), core))
		} else {
			out.WriteString(Code(core))
		}
		escape(&out, rest[len(core):])
	}
	// The text may start a line, where more has a meaning.
	result := out.String()
	if mark := strings.TrimSuffix(opener.FindString(strings.TrimPrefix(result, " ")), " "); mark != "" {
		at := strings.Index(result, mark) + len(mark) - 1
		return result[:at] + `\` + result[at:]
	}
	return result
}

func escape(out *strings.Builder, word string) {
	for i := range len(word) {
		switch c := word[i]; {
		case c == '<':
			out.WriteString("&lt;") // Not `\<`: our marker is looked for in the raw text.
			continue
		case c == '_' && i > 0 && i < len(word)-1 && alphanumeric(word[i-1]) && alphanumeric(word[i+1]):
		case strings.IndexByte("\\`*_[]~$&", c) >= 0, c == '!' && i == len(word)-1:
			out.WriteByte('\\')
		}
		out.WriteByte(word[i])
	}
}

func alphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// Code writes a code span, or nothing for blank text.
func Code(text string) string {
	text = inert(strings.TrimSpace(Plain(text)))
	switch {
	case text == "":
		return ""
	case colour.MatchString(text):
		return "`#" + gap + text[1:] + "`"
	case !strings.Contains(text, "`"):
		return "`" + text + "`"
	}
	mark := fence(text, 1)
	return mark + " " + text + " " + mark
}

// Block writes a code block, without a final newline.
func Block(language, text string) string {
	switch language {
	case "hcl", "terraform", "tf", "diff", "json", "yaml", "sh", "bash", "shell", "console":
	default:
		language = "" // Others, such as mermaid and suggestion, are not shown as text.
	}
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(Plain(strings.ReplaceAll(line, "\t", "    ")), " ")
	}
	text = action.ReplaceAllString(inert(strings.Join(lines, "\n")), "$1"+gap+"$2")
	mark := fence(text, 3)
	return mark + language + "\n" + text + "\n" + mark
}

// inert breaks what has an effect even inside code.
func inert(code string) string {
	code = strings.ReplaceAll(code, "<!--", "<"+gap+"!--")
	if !strings.ContainsAny(code, " \n") {
		return code
	}
	return closing.ReplaceAllString(code, "${1}"+gap+"${2}")
}

func fence(text string, least int) string {
	for _, run := range ticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// Link links a label, which is Markdown already. It gives the label alone if
// the target is no web address, or would be told of the link.
func Link(label, target string) string {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil {
		return label
	}
	if tracked.MatchString(u.Path) {
		switch strings.ToLower(u.Host) {
		case "github.com", "www.github.com", "redirect.github.com":
			u.Host = "redirect.github.com" // GitHub's own way to link without a trace.
		default:
			return label
		}
	}
	var address strings.Builder
	for _, c := range []byte(u.String()) {
		if alphanumeric(c) || strings.IndexByte("-._~:/?#&=%+,", c) >= 0 {
			address.WriteByte(c)
		} else {
			fmt.Fprintf(&address, "%%%02X", c)
		}
	}
	if bare := strings.TrimSpace(label); bare == "" || strings.EqualFold(bare, "x") {
		label = cmp.Or(Code(bare), "link") // At the start of an item, these would be a check box.
	}
	return "[" + label + "](" + address.String() + ")"
}

// Join puts pieces of inline Markdown side by side. Two code spans that touched
// would be read as one, with different ends.
func Join(pieces ...string) string {
	var out strings.Builder
	for _, piece := range pieces {
		if strings.HasPrefix(piece, "`") && strings.HasSuffix(out.String(), "`") {
			out.WriteString(gap)
		}
		out.WriteString(piece)
	}
	return out.String()
}

// Row writes a table row, with its newline, from cells that are Markdown already.
func Row(cells ...string) string {
	var out strings.Builder
	for _, cell := range cells {
		out.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	return out.String() + "|\n"
}

// Header writes a table's first row and the rule below it.
func Header(cells ...string) string {
	return Row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

// Item makes blocks of Markdown one item of a list, with its newline.
func Item(marker, blocks string) string {
	indent := "\n" + strings.Repeat(" ", len(marker)+1)
	return marker + " " + strings.ReplaceAll(strings.ReplaceAll(blocks, "\n", indent), indent+"\n", "\n\n") + "\n"
}
