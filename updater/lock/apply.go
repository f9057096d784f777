package lock

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
)

// Change sets or adds a provider's entry or, with a zero Version, drops it.
type Change struct {
	Addr        source.Addr
	Version     version.Version
	Constraints string
	Hashes      []string // sorted; nil keeps the entry's own
}

// Apply writes the changed entries as Terraform does, and leaves every other
// byte as it is.
func Apply(path string, content []byte, changes []Change) ([]byte, error) {
	eol := []byte("\n")
	if bytes.Contains(content, []byte("\r\n")) {
		eol = []byte("\r\n")
	}
	blocks, err := parse(path, content)
	for _, c := range changes {
		if err != nil {
			break
		}
		content = c.apply(content, blocks, eol)
		blocks, err = parse(path, content)
	}
	return content, err
}

func (c Change) apply(content []byte, blocks []block, eol []byte) []byte {
	gap := slices.Concat(eol, eol)
	i := slices.IndexFunc(blocks, func(b block) bool { return b.Addr == c.Addr })
	switch {
	case i < 0 && c.Version.IsZero():
		return content
	case c.Version.IsZero():
		before, after := content[:blocks[i].span.Start.Byte], content[blocks[i].end(content):]
		if bytes.HasSuffix(before, gap) {
			return slices.Concat(bytes.TrimSuffix(before, gap), after)
		}
		return slices.Concat(before, bytes.TrimLeft(after, "\r\n"))
	case i >= 0:
		if c.Hashes == nil {
			c.Hashes = blocks[i].hashes
		}
		return slices.Concat(content[:blocks[i].span.Start.Byte], c.render(eol), content[blocks[i].span.End.Byte:])
	}
	next := slices.IndexFunc(blocks, func(b block) bool { return less(c.Addr, b.Addr) })
	switch {
	case next == 0:
		at := blocks[0].span.Start.Byte
		return slices.Concat(content[:at], c.render(eol), gap, content[at:])
	case next > 0:
		at := blocks[next-1].end(content)
		return slices.Concat(content[:at], gap, c.render(eol), content[at:])
	case len(content) == 0:
		return append(c.render(eol), eol...)
	}
	return slices.Concat(bytes.TrimRight(content, "\r\n"), gap, c.render(eol), eol)
}

// end is where a block ends, with any line comment after its brace.
func (b block) end(content []byte) int {
	rest, _, _ := bytes.Cut(content[b.span.End.Byte:], []byte("\n"))
	if bytes.Contains(rest, []byte("/*")) {
		return b.span.End.Byte
	}
	return b.span.End.Byte + len(bytes.TrimSuffix(rest, []byte("\r")))
}

// less is Terraform's order: by host, then namespace, then type. Comparing
// whole addresses would put "a-b/x" before "a/x".
func less(a, b source.Addr) bool {
	split := func(addr source.Addr) [][]byte { return bytes.Split([]byte(addr.Host+"/"+addr.Path), []byte("/")) }
	return slices.CompareFunc(split(a), split(b), bytes.Compare) < 0
}

func (c Change) render(eol []byte) []byte {
	quote := func(text string) []byte { return hclwrite.TokensForValue(cty.StringVal(text)).Bytes() }
	text := fmt.Appendf(nil, "provider %s {\nversion = %s\n", quote(c.Addr.Host+"/"+c.Addr.Path), quote(c.Version.String()))
	if c.Constraints != "" {
		text = fmt.Appendf(text, "constraints = %s\n", quote(c.Constraints))
	}
	if len(c.Hashes) > 0 {
		text = append(text, "hashes = [\n"...)
		for _, hash := range c.Hashes {
			text = fmt.Appendf(text, "%s,\n", quote(hash))
		}
		text = append(text, "]\n"...)
	}
	return bytes.ReplaceAll(hclwrite.Format(append(text, '}')), []byte("\n"), eol)
}
