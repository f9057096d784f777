package plan_test

// Each file in testdata is a test: a sentence, a folder's files, and
//
//	upstreams  what is published: see the type upstreams
//	input      "open|declined [draft|frozen|major] [scope=S] NAME VERSION [NAME VERSION…]",
//	           "cumulative", "dir DIR" or "only NAME", one a line
//	want       the plan, as summary writes it
//
// A file named "lock" stands for a lock file, with "ADDRESS VERSION CONSTRAINTS"
// on each line, or with "-> PATH" for a link to one. With -update the tests rewrite want.

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/lock"
	"github.com/tfbump/tfbump/updater/plan"
	"github.com/tfbump/tfbump/updater/scan"
)

var update = flag.Bool("update", false, "rewrite the expected plans")

func TestPlans(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.txtar")
	if len(names) == 0 {
		t.Fatal("there are no cases")
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			check(t, err)
			want := &archive.Files[len(archive.Files)-1]
			in, files := readCase(t, archive.Files[:len(archive.Files)-1])
			got := []byte(summary(makePlan(t, in, files)))
			if *update {
				want.Data = got
				check(t, os.WriteFile(name, txtar.Format(archive), 0o600))
			}
			if d := diff.Diff("want", want.Data, "got", got); d != nil {
				t.Errorf("%s\n%s", archive.Comment, d)
			}
		})
	}
}

type failer interface {
	Helper()
	Fatal(...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readCase(t failer, parts []txtar.File) (plan.Input, fstest.MapFS) {
	facts, files := newUpstreams(), fstest.MapFS{}
	in := plan.Input{Policy: config.Default().Policy, Facts: facts, Now: now()}
	for _, f := range parts {
		lines := strings.Split(strings.TrimSpace(string(f.Data)), "\n")
		switch path.Base(f.Name) {
		case "upstreams":
			for _, line := range lines {
				facts.add(line)
			}
		case "input":
			for _, line := range lines {
				readInput(&in, strings.Fields(line))
			}
		case config.FileName:
			cfg, err := config.Parse(f.Name, f.Data)
			check(t, err)
			in.Policy = cfg.Policy
		case "lock":
			name := path.Join(path.Dir(f.Name), lock.Name)
			if target, link := strings.CutPrefix(lines[0], "-> "); link {
				files[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
			} else {
				files[name] = &fstest.MapFile{Data: lockFile(t, lines)}
			}
		default:
			files[f.Name] = &fstest.MapFile{Data: f.Data}
		}
	}
	return in, files
}

func lockFile(t failer, lines []string) []byte {
	var changes []lock.Change
	for _, line := range lines {
		fields := append(strings.SplitN(line, " ", 3), "")
		addr, err := source.ParseProvider(fields[0])
		check(t, err)
		changes = append(changes, lock.Change{Addr: addr.On(source.Terraform), Version: version.Must(fields[1]), Constraints: fields[2]})
	}
	content, err := lock.Apply(lock.Name, []byte("# A lock.\n"), changes)
	check(t, err)
	return content
}

func readInput(in *plan.Input, words []string) {
	switch words[0] {
	case "cumulative":
		in.Cumulative = true
		return
	case "dir":
		in.Dir = words[1]
		return
	case "only":
		in.Only = append(in.Only, words[1])
		return
	}
	var pull plan.Pull
	major := false
	for rest := words[1:]; len(rest) > 0; rest = rest[1:] {
		switch scope, scoped := strings.CutPrefix(rest[0], "scope="); {
		case scoped:
			pull.Key.Scope = scope
		case rest[0] == "draft" || rest[0] == "frozen" || rest[0] == "major":
			pull.Draft, pull.Frozen, major = pull.Draft || rest[0] == "draft", pull.Frozen || rest[0] == "frozen", true
		case rest[0] == lock.Name:
			pull.Key.Dep = source.Dep{Kind: source.KindProvider, Name: lock.Name}
		default:
			kind := []source.Kind{source.KindCore, source.KindProvider, source.KindModule}[min(strings.Count(rest[0], "/"), 2)]
			target := plan.Target{Dep: source.Dep{Kind: kind, Name: rest[0]}, Version: version.Must(rest[1]), NewLine: major}
			if pull.Targets, rest = append(pull.Targets, target), rest[1:]; pull.Key.Dep.Name == "" {
				pull.Key.Dep, pull.Key.Line = target.Dep, constraint.LineOf(target.Dep, target.Version).String()
			}
		}
	}
	if words[0] == "open" {
		in.Open = append(in.Open, pull)
	} else {
		in.Declined = append(in.Declined, pull)
	}
}

func makePlan(t failer, in plan.Input, files fstest.MapFS) *plan.Plan {
	var err error
	in.Scan, err = scan.Tree(context.Background(), files, scan.Options{Include: in.Policy.Include, Exclude: in.Policy.Exclude, Tool: in.Policy.Tool})
	check(t, err)
	p, err := plan.Make(context.Background(), in)
	check(t, err)
	return p
}

func summary(p *plan.Plan) string {
	var out strings.Builder
	say := func(format string, args ...any) {
		out.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
	}
	number := func(v version.Version) string {
		if v.IsZero() {
			return "-"
		}
		return v.String()
	}
	for _, u := range p.Updates {
		say("update %s %s %s", u.Key.Dep.Name, u.Key.Line, u.Key.Scope)
		for _, m := range u.Moves {
			say("  move %s %s → %s %s", m.Dep.Name, m.From.Name, m.To.Name, map[bool]string{true: "breaking"}[m.Breaking])
		}
		for _, e := range u.Edits {
			say("  edit %s:%d %q → %q %s", e.Change.Site.File, e.Change.Site.Line, e.Change.Old, e.Change.New, e.Environment)
			if e.Comment != nil {
				say("  comment %q → %q", e.Comment.Old, e.Comment.New)
			}
		}
		for _, l := range u.Locks {
			say("  lock %s %s/%s %s → %s %q", path.Dir(l.File), l.Addr.Host, l.Addr.Path, number(l.From), number(l.To.Version), l.Constraints)
		}
		for _, text := range slices.Concat([]string{u.Together}, u.Notes) {
			if text != "" {
				say("  note %s", text)
			}
		}
		for _, text := range u.Unchecked {
			say("  unchecked %s", text)
		}
		for _, h := range u.Next {
			say("  next %s %s", h.Dep.Name, h.Version)
		}
	}
	for _, h := range p.Held {
		say("held %s %s: %s", h.Dep.Name, number(h.Version), h.Reason)
	}
	for _, n := range p.Skipped {
		say("skipped %s:%d: %s", n.File, n.Line, n.Message)
	}
	for _, n := range p.Errors {
		say("error %s:%d: %s", n.File, n.Line, n.Message)
	}
	for _, s := range p.Pins {
		if s.State != plan.Updated {
			say("%s %s:%d", s.State, s.File, s.Line)
		}
	}
	for _, dep := range slices.SortedFunc(maps.Keys(p.Doubts), func(a, b source.Dep) int { return cmp.Compare(a.Name, b.Name) }) {
		say("doubt %s", dep.Name)
	}
	for _, hint := range p.Hints {
		if !strings.HasPrefix(hint, "No folder matched") {
			say("hint %s", hint)
		}
	}
	return out.String()
}
