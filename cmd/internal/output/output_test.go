package output

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfbump/tfbump/updater"
)

func folder(t *testing.T, view View, stream Stream, r *updater.Result) string {
	t.Helper()
	var out strings.Builder
	stream.Writer = &out
	if err := view.Folder(stream, r, false); err != nil {
		t.Fatal(err)
	}
	view.Errors(stream, r)
	return out.String()
}

func TestOthersTextStaysText(t *testing.T) {
	const text = "a\x1b[2J\u009b\u202e|b\n::error::x <img> @all https://me:s3cret@example.com/x"
	r := &updater.Result{
		Updates: []updater.Update{{Title: text, Problems: []string{text}, Edits: []updater.Edit{{File: text, Environment: text, Old: text, New: text}}}},
		Held:    []updater.Held{{Name: text, Reason: text}},
		Skipped: []updater.Skipped{{File: text, Reason: text}},
		Errors:  []updater.Error{{File: text, Message: text}},
		Pins:    []updater.Pin{{Name: text, Value: text}},
		Hints:   []string{text},
	}
	for _, format := range []Format{Table, Markdown} {
		got := folder(t, View{Format: format, All: true}, Stream{}, r)
		for _, bad := range []string{"\x1b", "\u009b", "\u202e", "\n::error", "s3cret"} {
			if strings.Contains(got, bad) {
				t.Errorf("the %s holds %q:\n%s", format, bad, got)
			}
		}
		cells := 0
		for line := range strings.Lines(got) {
			if n := strings.Count(line, "|") - strings.Count(line, `\|`); !strings.HasPrefix(line, "|") {
				cells = 0
			} else if cells == 0 {
				cells = n
			} else if n != cells {
				t.Errorf("a row has cells of its own: %s", line)
			}
		}
	}
}

func TestPatchKeepsTabsAndLineEnds(t *testing.T) {
	got := folder(t, View{Format: Table}, Stream{}, &updater.Result{Updates: []updater.Update{{Title: "T", Diff: "-\ta \r\n+\tb\x1b\r\n \n"}}})
	if !strings.Contains(got, "\n-\ta \r\n+\tb\ufffd\r\n \n") {
		t.Errorf("%q", got)
	}
}

func TestManyFoldersAreFolded(t *testing.T) {
	r := &updater.Result{Updates: []updater.Update{{Title: "Update net"}}}
	for i := range 170 {
		file := fmt.Sprintf("s%d/main.tf", i)
		r.Updates[0].Edits = append(r.Updates[0].Edits, updater.Edit{File: file, Line: 3, Environment: []string{"prod", "dev"}[i%2], Old: "1.2.0", New: "1.3.0"})
		r.Skipped = append(r.Skipped, updater.Skipped{File: file, Line: 9, Reason: "a branch"})
	}
	const want = `Update net
  prod  s0/main.tf:3 and 84 more  1.2.0  → 1.3.0
  dev   s1/main.tf:3 and 84 more  1.2.0  → 1.3.0

Skipped
  s0/main.tf:9 and 169 more  a branch

1 update.
`
	if got := folder(t, View{Format: Table}, Stream{}, r); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := folder(t, View{Format: Table, All: true}, Stream{}, r); strings.Count(got, "main.tf") != 340 {
		t.Errorf("--verbose gives\n%s", got)
	}
}

func TestLargeFleetIsReadable(t *testing.T) {
	fleet := &updater.Fleet{DryRun: true}
	for i := range 2000 {
		fleet.Repositories = append(fleet.Repositories, &updater.Result{
			Repository: fmt.Sprint("acme/r", i),
			Updates: []updater.Update{
				{Title: fmt.Sprint("Update own-", i), Action: updater.Refreshed},
				{Title: "Update net", Action: updater.Created},
				{Title: "Update old", Action: updater.Unchanged},
			},
			Held:   []updater.Held{{Name: "db", Version: "2.0.0", Reason: fmt.Sprint("reason ", i)}},
			Errors: []updater.Error{{Message: fmt.Sprint("failure ", i)}},
		})
	}
	for _, format := range []Format{Table, Markdown} {
		var out strings.Builder
		if err := (View{Format: format}).Fleet(Stream{Writer: &out}, fleet, nil); err != nil {
			t.Fatal(err)
		}
		got := out.String()
		for _, want := range []string{"would create", "acme/r0 and 1999 more", "and 1961 more", "2000 to create, 2000 to update, 2000 unchanged. 2000 errors"} {
			if !strings.Contains(got, want) || strings.Count(got, "\n") > 110 {
				t.Fatalf("the %s is long, or lacks %q:\n%.9000s", format, want, got)
			}
		}
	}
}

func TestTerminal(t *testing.T) {
	r := &updater.Result{
		Updates: []updater.Update{{Title: "T", Edits: []updater.Edit{{File: "本番/a.tf", Old: "1", New: "2"}, {File: "prod/a.tf", Old: "1", New: "2"}}}},
		Held:    []updater.Held{{Name: "net", Reason: strings.Repeat("word ", 40)}, {Name: strings.Repeat("n", 40), Reason: "short"}},
	}
	got := folder(t, View{Format: Table}, Stream{Width: 60}, r)
	if !strings.Contains(got, "  本番/a.tf  1  → 2\n  prod/a.tf  1  → 2\n") || strings.Count(got, "word") != 40 {
		t.Errorf("got\n%s", got)
	}
	for line := range strings.Lines(got) {
		if width(line) > 61 || strings.Contains(line, "\x1b") {
			t.Errorf("too wide, or coloured: %q", line)
		}
	}
	if got := folder(t, View{Format: Table}, Stream{Width: 60, Color: true}, r); !strings.Contains(got, "\x1b[32mT") {
		t.Errorf("no colour: %q", got)
	}
}

func TestProgress(t *testing.T) {
	for columns, want := range map[int]string{0: "log\n", 12: clearLine + "⠋ 1/2 acme/" + clearLine + "log\n"} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			p := NewProgress(Stream{Writer: &out, Width: columns})
			stop := p.Start("Listing")
			p.Step(1, 2, "acme/infra")
			time.Sleep(200 * time.Millisecond)
			fmt.Fprintln(p, "log")
			stop()
			if out.String() != want {
				t.Errorf("%d columns: %q", columns, out.String())
			}
		})
	}
}
