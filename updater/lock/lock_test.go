package lock_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/lock"
)

const header = "# This file is maintained automatically by \"terraform init\".\n# Manual edits may be lost in future updates.\n"

func addr(path string) source.Addr {
	return source.Addr{Type: source.Provider, Host: source.TerraformRegistry, Path: path}
}

// block is an entry as Terraform writes it, with the blank line before it.
func block(path, release string) string {
	return fmt.Sprintf("\nprovider \"registry.terraform.io/%s\" {\n  version     = %q\n  constraints = \">= 1.0.0\"\n  hashes = [\n    \"h1:%[2]s\",\n    \"zh:%[2]s\",\n  ]\n}\n", path, release)
}

func set(path, release string) lock.Change {
	return lock.Change{Addr: addr(path), Version: version.Must(release), Constraints: ">= 1.0.0", Hashes: []string{"h1:" + release, "zh:" + release}}
}

func drop(path string) lock.Change { return lock.Change{Addr: addr(path)} }

func TestApply(t *testing.T) {
	a, b, c := block("a/x", "1.0.0"), block("a-b/x", "1.0.0"), block("c/x", "1.0.0")
	type changes = []lock.Change
	for name, test := range map[string]struct {
		before  string
		changes changes
		after   string
	}{
		"nothing":                {header + "\n\n/* odd */" + a + "\n\n", nil, header + "\n\n/* odd */" + a + "\n\n"},
		"the same again":         {header + a + b, changes{set("a/x", "1.0.0")}, header + a + b},
		"drop what is not there": {header + a, changes{drop("c/x")}, header + a},
		"move":                   {header + a + b + c, changes{set("a-b/x", "2.0.0")}, header + a + block("a-b/x", "2.0.0") + c},
		"add first":              {header + b + c, changes{set("a/x", "1.0.0")}, header + a + b + c},
		"add between":            {header + a + c, changes{set("a-b/x", "1.0.0")}, header + a + b + c},
		"add last":               {header + a + b, changes{set("c/x", "1.0.0")}, header + a + b + c},
		"add to none":            {header, changes{set("c/x", "1.0.0"), set("a/x", "1.0.0")}, header + a + c},
		"add to an empty file":   {"", changes{set("a/x", "1.0.0")}, a[1:]},
		"add after no newline":   {header + strings.TrimSuffix(a, "\n"), changes{set("c/x", "1.0.0")}, header + a + c},
		"drop first":             {header + a + b + c, changes{drop("a/x")}, header + b + c},
		"drop between":           {header + a + b + c, changes{drop("a-b/x")}, header + a + c},
		"drop last":              {header + a + b + c, changes{drop("c/x")}, header + a + b},
		"drop all":               {header + a + b, changes{drop("a/x"), drop("a-b/x")}, header},
		"drop with no header":    {a[1:] + b, changes{drop("a/x")}, b[1:]},
		"swap":                   {header + a, changes{drop("a/x"), set("c/x", "1.0.0")}, header + c},
		"keep the order found":   {header + c + a, changes{set("a/x", "2.0.0")}, header + c + block("a/x", "2.0.0")},
		"move among comments": {
			header + "\n# Ours." + a + "# Theirs." + c, changes{set("a/x", "2.0.0")},
			header + "\n# Ours." + block("a/x", "2.0.0") + "# Theirs." + c,
		},
		"add beside a comment": {
			header + strings.TrimSuffix(a, "\n") + " # Ours.\n" + "\n# Theirs." + c, changes{set("a-b/x", "1.0.0")},
			header + strings.TrimSuffix(a, "\n") + " # Ours.\n" + b + "\n# Theirs." + c,
		},
		"drop before a comment": {
			header + a + strings.TrimSuffix(b, "\n") + " # Why.\n" + c, changes{drop("a-b/x")}, header + a + c,
		},
		"constraints alone": {
			header + a, changes{{Addr: addr("a/x"), Version: version.Must("1.0.0"), Constraints: "~> 1.0"}},
			header + strings.Replace(a, ">= 1.0.0", "~> 1.0", 1),
		},
		"no constraints": {
			header + a, changes{{Addr: addr("a/x"), Version: version.Must("1.0.0")}},
			header + strings.NewReplacer("  constraints = \">= 1.0.0\"\n", "", "version     =", "version =").Replace(a),
		},
	} {
		for form, save := range map[string]func(string) string{
			"LF":   func(text string) string { return text },
			"CRLF": func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
			"BOM":  func(text string) string { return "\ufeff" + text },
		} {
			if test.before == "" && form != "LF" {
				continue
			}
			t.Run(name+", "+form, func(t *testing.T) {
				got, err := lock.Apply(lock.Name, []byte(save(test.before)), test.changes)
				if want := save(test.after); err != nil || string(got) != want {
					t.Errorf("%v\n got %q\nwant %q", err, got, want)
				}
			})
		}
	}
}

func TestParse(t *testing.T) {
	got, err := lock.Parse("x", []byte("\ufeff"+strings.ReplaceAll(header+block("a/x", "1.2.0-rc1"), "\n", "\r\n")))
	want := &lock.File{Path: "x", Tool: source.Terraform, Entries: []lock.Entry{
		{Addr: addr("a/x"), Version: version.Must("1.2.0-rc1"), Constraints: ">= 1.0.0", H1: 1, Line: 5},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHostsDecideTheToolOverTheHeader(t *testing.T) {
	tofu := strings.NewReplacer("terraform init", "tofu init", "terraform.io", "opentofu.org").Replace
	a := block("a/x", "1.0.0")
	for content, want := range map[string]source.Tool{
		header: source.Terraform, a: source.Terraform, tofu(header) + a: source.Terraform,
		tofu(header): source.OpenTofu, header + tofu(a): source.OpenTofu,
		strings.Replace(a, "registry.terraform.io", "reg.example.test", 1): "",
	} {
		if got, err := lock.Parse("x", []byte(content)); err != nil || got.Tool != want {
			t.Errorf("got %+v, %v; want %q for:\n%s", got, err, want, content)
		}
	}
}

func TestWhatInitRejectsIsRefused(t *testing.T) {
	a := block("a/x", "1.0.0")
	for content, want := range map[string]string{
		a + a:                          "x:11,1-37: Invalid lock entry; a/x is locked twice",
		block("a/x", "1.0"):            "needs a version of three numbers",
		"provider \"x\" {}\n":          "it needs one label",
		"<<<<<<< HEAD\n" + a + "=====": "x:1,",
	} {
		_, err := lock.Parse("x", []byte(content))
		_, applyErr := lock.Apply("x", []byte(content), []lock.Change{drop("a/x")})
		if err == nil || applyErr == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and %v, want %q", err, applyErr, want)
		}
	}
}
