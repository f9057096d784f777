package markup

import "testing"

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"needs aws >= 6.28; a_b has 5":   "needs aws >= 6.28; a_b has 5",
		"thanks @alice, (@acme/team)":    "thanks `@alice`, (`@acme/team`)",
		"fixes #12 and acme/x#3, !4, &5": "fixes `#12` and `acme/x#3`, `!4`, `&5`",
		"GH-7 and OPS-12":                "`GH-7` and `OPS-12`",
		"/merge":                         `\/merge`,
		"a\r\n/close":                    "a /close",
		"1. one":                         `1\. one`,
		"# title":                        `\# title`,
		"<!-- x --> <img src=x>":         "&lt;!-- x --> &lt;img src=x>",
		"[a](b) *c* `d` $e$ &amp;":       "\\[a\\](b) \\*c\\* \\`d\\` \\$e\\$ \\&amp;",
		"a\x1b[2J\u202eb\x00\x9b":        "a\ufffd\\[2Jb\ufffd\ufffd",
		"see https://x.test/a.":          "see [`https://x.test/a`](https://x.test/a).",
		"https://git.test/a/b/issues/1":  "`https://git.test/a/b/issues/1`",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCodeAndLinksHoldTheirContent(t *testing.T) {
	for _, c := range [][2]string{
		{Code("a``b"), "``` a``b ```"},
		{Code("<!-- tfbump -->"), "`<\u200b!-- tfbump -->`"},
		{Code("#612"), "`#\u200b612`"},
		{Link(" ", "https://h.test"), "[link](https://h.test)"},
		{Text("a_GH-1 a_www.b.test"), "`a_GH-1` `a_www.b.test`"},
		{Code("Closes #1"), "`Closes\u200b #1`"},
		{Join(Text("@"), Code("a`b")), "`@`\u200b`` a`b ``"},
		{Block("mermaid", "```\n/approve\r\n"), "````\n```\n\u200b/approve\n````"},
		{Row(Code("a|b\nc")), "| `a\\|b c` |\n"},
		{Link("y", "https://github.com/a/b/pull/1"), "[y](https://redirect.github.com/a/b/pull/1)"},
		{Link("y", "https://gitlab.com/a/b/-/merge_requests/1"), "y"},
		{Link("y", "https://h.test/a(b)?q=@c d"), "[y](https://h.test/a%28b%29?q=%40c%20d)"},
		{Link("y", "javascript:alert(1)"), "y"},
		{Link("y", "https://me:secret@h.test/"), "y"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
