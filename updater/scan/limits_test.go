package scan_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tfbump/tfbump/updater/scan"
	"github.com/tfbump/tfbump/updater/scan/syntax"
)

func TestAFilePastALimitBreaksOnlyItsRoot(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, 20_000) }
	for _, test := range []struct{ name, content, want string }{
		{"main.tf", "a = " + strings.Repeat("(", syntax.MaxSize-4), "nested more than"},
		{"main.tf", "a = " + many("[)"), "nested more than"},
		{"main.tf", "a = " + many("!") + "b", "nested more than"},
		{"main.tf", "a = " + many("b ? c : ") + "d", "nested more than"},
		{"main.tf", "a = b" + many("[c]"), "nested more than"},
		{"main.tf", "a = " + many(`"${`), "nested more than"},
		{"main.tf", `a = "` + many("%{if b}"), "nested more than"},
		{"main.tf", many("a {\n"), "nested more than"},
		{"main.tf.json", many(`{"a":[`), "nested more than"},
		{"main.tf.json", `{"locals":{"a":"${` + many(`\u0028`) + `"}}`, "nested more than"},
		{".terraform.lock.hcl", "a = " + many("("), "nested more than"},
		{"terragrunt.hcl", "a = " + many("("), "nested more than"},
		{"main.tf", strings.Repeat(" ", syntax.MaxSize+1), "larger than 4 MiB"},
		{"main.tf", "\xff\xfem\x00o\x00", "not UTF-8"},
		{"main.tf", "terraform {\n required_providers {\n a = 1e999999999\n }\n}", "must be a string"},
	} {
		files := fstest.MapFS{"bad/" + test.name: {Data: []byte(test.content)}, "bad/other.tf": {}, "good/main.tf": {}}
		result := mustScan(t, files, scan.Options{})
		if !strings.Contains(result.Roots[0].Broken, test.want) || result.Roots[1].Broken != "" {
			t.Errorf("%s %.30q: %+v", test.name, test.content, result.Roots)
		}
	}
}

func TestALongFlatFileIsWithinTheLimits(t *testing.T) {
	var text strings.Builder
	for i := range 2 * syntax.MaxDepth {
		fmt.Fprintf(&text, "resource \"a_b\" \"c%d\" {\n  a = [-1, b[0] + 1]\n  b = \"${c}-${d}\"\n}\n", i)
	}
	if result := mustScan(t, fstest.MapFS{"main.tf": {Data: []byte(text.String())}}, scan.Options{}); result.Errors != nil {
		t.Error(result.Errors)
	}
}

func TestLocalsThatDoubleAreGivenUpOn(t *testing.T) {
	text := "module \"a\" { source = local.a60 }\nlocals {\n  a0 = \"\"\n"
	for i := range 60 {
		text += fmt.Sprintf("  a%d = \"${local.a%d}${local.a%[2]d}\"\n", i+1, i)
	}
	if result := mustScan(t, fstest.MapFS{"main.tf": {Data: []byte(text + "}\n")}}, scan.Options{}); len(result.Skipped) != 1 {
		t.Error(render(result))
	}
}

func TestFoldersPastTheLimitAreRefused(t *testing.T) {
	_, err := scan.Tree(t.Context(), fstest.MapFS{strings.Repeat("a/", 200) + "main.tf": {}}, scan.Options{})
	if !errors.Is(err, scan.ErrLimit) {
		t.Error(err)
	}
}

// lazy is a tree whose files must be fetched, as those of a partial clone are.
type lazy struct {
	fstest.MapFS
	fail error

	mu                 sync.Mutex
	batches            int
	fetched            map[string]bool
	opened, unprepared []string
}

func (l *lazy) Prefetch(paths []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fetched == nil {
		l.fetched = map[string]bool{}
	}
	if slices.ContainsFunc(paths, func(name string) bool { return !l.fetched[name] }) {
		l.batches++
	}
	for _, name := range paths {
		l.fetched[name] = true
	}
	return nil
}

func (l *lazy) ObjectID(name string) (string, error) { return string(l.MapFS[name].Data), nil }

func (l *lazy) Open(name string) (fs.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened = append(l.opened, name); !l.fetched[name] {
		l.unprepared = append(l.unprepared, name)
	}
	if l.fail != nil {
		return nil, l.fail
	}
	return l.MapFS.Open(name)
}

func TestOnlyTheNeededFilesAreReadInOneBatch(t *testing.T) {
	files := &lazy{MapFS: tree(`
-- a/main.tf --
module "b" { source = "../b" }
-- a/.terraform.lock.hcl --
-- a/lambda.zip --
-- a/.terraform/modules/x/main.tf --
-- b/main.tf --
-- b/README.md --
-- image.pkr.hcl --
-- .terraform-version --
`)}
	mustScan(t, files, scan.Options{})
	slices.Sort(files.opened)
	if want := []string{".terraform-version", "a/.terraform.lock.hcl", "a/main.tf", "b/main.tf"}; !slices.Equal(files.opened, want) || files.batches != 1 || files.unprepared != nil {
		t.Errorf("%d batches for %v, without %v", files.batches, files.opened, files.unprepared)
	}
}

// A result is cached by commit, so it must not record what may pass.
func TestAFailedReadIsNotAResult(t *testing.T) {
	files := &lazy{MapFS: tree("-- main.tf --\n"), fail: errors.New("connection reset")}
	if _, err := scan.Tree(t.Context(), files, scan.Options{}); !errors.Is(err, files.fail) {
		t.Error(err)
	}
	if _, err := scan.Package(t.Context(), files, ".", ""); !errors.Is(err, files.fail) {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := scan.Tree(ctx, files.MapFS, scan.Options{}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	files.fail = fs.ErrPermission
	if result := mustScan(t, files, scan.Options{}); result.Roots[0].Broken == "" {
		t.Error("a forbidden file should break its root")
	}
}
