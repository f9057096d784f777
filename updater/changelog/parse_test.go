package changelog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/tfbump/tfbump/updater/describe/markup"
)

const base = "https://github.com/acme/net/blob/v2/net/CHANGELOG.md"

func styles(t testing.TB) map[string]*txtar.Archive {
	all := map[string]*txtar.Archive{}
	names, _ := filepath.Glob("testdata/styles/*.txtar")
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all[name] = archive
	}
	if len(all) == 0 {
		t.Fatal("no fixtures")
	}
	return all
}

func TestStyles(t *testing.T) {
	for name, archive := range styles(t) {
		clean := string(archive.Files[0].Data)
		for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
			var got strings.Builder
			for _, s := range Parse([]byte(content), base) {
				fmt.Fprintln(&got, strings.TrimSpace(fmt.Sprintf("= %s %q %s", s.Version, s.Family, s.Date)))
				for _, e := range s.Entries {
					fmt.Fprintf(&got, "%s/%s: %s\n", e.Group, e.Kind, e.Markdown)
				}
			}
			if diff := cmp.Diff(string(archive.Files[1].Data), got.String()); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
}

func TestTextMadeToBeSlowIsReadQuickly(t *testing.T) {
	for _, unit := range []string{">", "> - ", "[", "[a](", "*a ", "**a*", "`a`` ", "<a ", "[a]: ", "|-", "![["} {
		line := strings.Repeat(unit, 3000/len(unit)) + "\n"
		start := time.Now()
		Parse([]byte("## 1.0.0\n"+strings.Repeat(line, 20)), base)
		if took := time.Since(start); took > 10*time.Second {
			t.Errorf("%q took %s", unit, took)
		}
	}
}

var (
	liveText = regexp.MustCompile(`@|[#!]\d|\bGH-\d|://`)
	liveRaw  = regexp.MustCompile(`(?m)<!--|^/[a-z]|(?i:\bfixes #\d)|[\x00-\x09\x0b-\x1f\x{202e}]`)
)

// FuzzParse reads what was written as a forge would.
func FuzzParse(f *testing.F) {
	hostile, err := os.ReadFile("testdata/hostile.md")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(strings.ReplaceAll(string(hostile), "SITE", "https://git.test"))
	for _, archive := range styles(f) {
		f.Add(string(archive.Files[0].Data))
	}
	f.Fuzz(entriesMustBeInert)
}

func TestAnyMixOfMarkupStaysText(t *testing.T) {
	pieces := []string{
		"\n", "\n", "\n\n", " ", " ", "    ", "\t", "\r", "- ", "1. ", "> ", "#", "### ", "---", "===", "|", "|-|\n", "`", "``", "```", "~~", "~~~", "*", "**", "_", "\\",
		"[", "]", "(", ")", "](", "](a)", "!", ":", "<", ">", "<!--", "-->", "<b>", "<x>", "&", "&#64;", "&#10;", "&#96;", "&lt;", "&nbsp;", "a", "1", "@a", "#1", "GH-1",
		"fixes ", "/close", "https://a.test/", "www.a.test", "\x1b", "\u202e",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 4000 {
		var content strings.Builder
		for range 1 + random.IntN(16) {
			content.WriteString(pieces[random.IntN(len(pieces))])
		}
		entriesMustBeInert(t, content.String())
	}
}

func entriesMustBeInert(t *testing.T, content string) {
	for _, section := range Parse([]byte("## 1.0.0\n"+content), base) {
		for _, e := range section.Entries {
			mustBeInert(t, e.Markdown+"\n\nend")
			mustBeInert(t, markup.Item("-", e.Markdown)+"\nend")
		}
	}
}

func mustBeInert(t *testing.T, markdown string) {
	source := []byte(markdown)
	if live := liveRaw.FindString(markdown); live != "" {
		t.Fatalf("%q is in %q", live, markdown)
	}
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	if last := document.LastChild(); last.Kind() != ast.KindParagraph || string(last.Lines().Value(source)) != "end" {
		t.Fatalf("a block is left open in %q", markdown)
	}
	_ = ast.Walk(document, func(n ast.Node, _ bool) (ast.WalkStatus, error) {
		switch n := n.(type) {
		case *ast.RawHTML, *ast.HTMLBlock, *ast.Image, *ast.AutoLink:
			t.Fatalf("%s in %q", n.Kind(), markdown)
		case *ast.Link:
			if to := string(n.Destination); !strings.HasPrefix(to, "http") || to == "https://git.test/OWNER/app/issues/1" {
				t.Fatalf("a link to %s in %q", to, markdown)
			}
		case *ast.Text:
			if !n.IsRaw() && liveText.Match(n.Value(source)) {
				t.Fatalf("%q is live in %q", n.Value(source), markdown)
			}
		}
		return ast.WalkContinue, nil
	})
}
