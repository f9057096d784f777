package edit

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

var (
	// plain is what a version, tag or constraint may be made of. Names of tags
	// come from upstream, and no file must take one for code.
	plain  = regexp.MustCompile(`^[\pL\pN_.+/@ ,<>=!~-]+$`)
	number = regexp.MustCompile(`^\d{1,9}(\.\d{1,9})?$`)
)

// Read returns the value at the site, if what stands there has the site's shape.
func (s Site) Read(content []byte) (string, bool) {
	if s.Start < 0 || s.Start > s.End || s.End > len(content) {
		return "", false
	}
	raw := string(content[s.Start:s.End])
	switch s.Shape {
	case Absent:
		return "", s.Start < len(content) && content[s.Start] == '{'
	case Number:
		if !number.MatchString(raw) {
			return "", false
		}
		// As a number, 6.10 is 6.1.
		return cty.MustParseNumberVal(raw).AsBigFloat().Text('f', -1), true
	}
	text, ok := s.Syntax.unquote(raw)
	if s.Shape == Query && ok {
		unescaped, err := url.QueryUnescape(text)
		text, ok = unescaped, err == nil
	}
	return s.Prefix + text, ok
}

// unquote reads text from inside a string.
func (s Syntax) unquote(raw string) (text string, ok bool) {
	switch {
	case s == Text || !strings.ContainsAny(raw, "\\\"{\r\n"):
		return raw, true
	case s == JSON:
		err := json.Unmarshal([]byte(`"`+raw+`"`), &text)
		return text, err == nil
	}
	expr, diags := hclsyntax.ParseExpression([]byte(`"`+raw+`"`), "", hcl.InitialPos)
	if template, is := expr.(*hclsyntax.TemplateExpr); diags.HasErrors() || !is || !template.IsStringLiteral() {
		return "", false
	}
	value, _ := expr.Value(nil) // A literal has no faults.
	return value.AsString(), true
}

// encode writes a value in the manner of old, the bytes that it replaces.
func (s Site) encode(value, old string) (string, error) {
	rest, ok := strings.CutPrefix(value, s.Prefix)
	if !ok {
		return "", fmt.Errorf("%q does not begin with %q, which is written elsewhere; change the pin by hand", value, s.Prefix)
	}
	if !plain.MatchString(rest) {
		return "", fmt.Errorf("%q has characters that are not safe to write; change the pin by hand", value)
	}
	old = strings.ToUpper(old)
	if s.Shape == Query {
		var escaped strings.Builder
		for _, c := range []byte(rest) {
			if code := fmt.Sprintf("%%%02X", c); c == '+' || c == ' ' || strings.Contains(old, code) {
				escaped.WriteString(code)
			} else {
				escaped.WriteByte(c)
			}
		}
		rest = escaped.String()
	}
	switch {
	case s.Syntax == HCL:
		tokens := hclwrite.TokensForValue(cty.StringVal(rest))
		return string(tokens[1 : len(tokens)-1].Bytes()), nil
	case s.Syntax == JSON && strings.Contains(old, `\U003`):
		// Whatever wrote the file escapes these, and would only change them back.
		return strings.NewReplacer("<", `\u003c`, ">", `\u003e`).Replace(rest), nil
	}
	return rest, nil
}
