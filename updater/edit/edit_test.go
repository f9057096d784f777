package edit_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/scan"
)

// changes moves every pin of a file to one value.
func changes(t *testing.T, name, content, value string) (all []edit.Change) {
	t.Helper()
	result, err := scan.Tree(t.Context(), fstest.MapFS{name: {Data: []byte(content)}}, scan.Options{})
	if err != nil || len(result.Errors) > 0 || len(result.Pins) == 0 {
		t.Fatalf("%v, %+v", err, result)
	}
	for _, pin := range result.Pins {
		all = append(all, edit.Change{Site: pin.Site, Old: pin.Value, New: value})
	}
	return all
}

func providers(entries string) string {
	return "terraform {\n  required_providers {\n" + entries + "  }\n}\n"
}

func TestApply(t *testing.T) {
	for _, test := range []struct{ name, before, value, after string }{
		{"an escaped ref stays escaped", `module "a" { source = "github.com/a/b?ref=n%2fv1.0&depth=1" }`, "n/v2.0", `module "a" { source = "github.com/a/b?ref=n%2Fv2.0&depth=1" }`},
		{"a plus is escaped", `module "a" { source = "github.com/a/b?ref=n/v1.0" }`, "n/v2.0+b", `module "a" { source = "github.com/a/b?ref=n/v2.0%2Bb" }`},
		{"a full ref", `module "a" { source = "github.com/a/b?ref=refs/tags/v1.0" }`, "v2.0", `module "a" { source = "github.com/a/b?ref=refs/tags/v2.0" }`},
		{"a prefix written elsewhere", "locals { v = \"1.0\" }\n" + `module "a" { source = "github.com/a/b?ref=v${local.v}" }`, "v2.0", "locals { v = \"2.0\" }\n" + `module "a" { source = "github.com/a/b?ref=v${local.v}" }`},
		{"a number becomes a string", "module \"a\" {\n  source  = \"a/b/c\"\n  version = 1.10\n}\n", "1.20.0", "module \"a\" {\n  source  = \"a/b/c\"\n  version = \"1.20.0\"\n}\n"},
		{
			"added among short names",
			"module \"a\" {\n  count  = 1\n  source = \"a/b/c\" # ours\n  tags = {\n  }\n\n  name = 1\n}\n", "1.0.0",
			"module \"a\" {\n  count   = 1\n  source  = \"a/b/c\" # ours\n  version = \"1.0.0\"\n  tags = {\n  }\n\n  name = 1\n}\n",
		},
		{
			"added among long names",
			"module \"a\" {\n  source   = \"a/b/c\"\n  for_each = {}\n}\n", "~> 1.0",
			"module \"a\" {\n  source   = \"a/b/c\"\n  version  = \"~> 1.0\"\n  for_each = {}\n}\n",
		},
		{
			"added among untidy lines",
			"module \"a\" {\r\n\tsource = \"a/b/c\"\r\n\tx = 1\r\n}", "1.0.0",
			"module \"a\" {\r\n\tsource = \"a/b/c\"\r\n\tversion = \"1.0.0\"\r\n\tx = 1\r\n}",
		},
		{"added to a one-line block", "module \"a\" { source = \"a/b/c\" } # ours\n", "1.0.0", "module \"a\" {\n  source  = \"a/b/c\"\n  version = \"1.0.0\"\n} # ours\n"},
		{"added to a one-line object", providers("    a = { source = \"a/b\" }\n"), "1.0.0", providers("    a = { source = \"a/b\", version = \"1.0.0\" }\n")},
		{"added to an empty object", providers("    a = {}\n    b = {\n    }\n"), "1.0.0", providers("    a = { version = \"1.0.0\" }\n    b = {\n      version = \"1.0.0\"\n    }\n")},
		{
			"added to an object with commas",
			providers("    a = {\n      source = \"a/b\",\n    }\n"), "1.0.0",
			providers("    a = {\n      source  = \"a/b\",\n      version = \"1.0.0\",\n    }\n"),
		},
		{"added to JSON on one line", `{"module":{"a":{"x":1,"source":"a/b/c","y":2}}}`, "1.0.0", `{"module":{"a":{"x":1,"source":"a/b/c","version":"1.0.0","y":2}}}`},
		{
			"added to indented JSON",
			"{\"module\": {\"a\": {\n    \"source\": \"a/b/c\"\n}}}", "1.0.0",
			"{\"module\": {\"a\": {\n    \"source\": \"a/b/c\",\n    \"version\": \"1.0.0\"\n}}}",
		},
		{"JSON's escapes stay", `{"terraform":{"required_version":"\u003e= 1.0"}}`, ">= 1.0, < 2.0", `{"terraform":{"required_version":"\u003e= 1.0, \u003c 2.0"}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			name := "main.tf"
			if test.before[0] == '{' {
				name += ".json"
			}
			once := changes(t, name, test.before, test.value)
			got, err := edit.Apply([]byte(test.before), append(once, once...))
			if err != nil || string(got) != test.after {
				t.Errorf("%v, got:\n%s\nwant:\n%s", err, got, test.after)
			}
			formatted := func(text string) bool { return string(hclwrite.Format([]byte(text))) == text }
			if name == "main.tf" && formatted(test.before) && !formatted(test.after) {
				t.Error("the file is no longer formatted")
			}
		})
	}
}

func TestApplyRefuses(t *testing.T) {
	const pinned, bare = "module \"a\" {\n  source  = \"a/b/c\"\n  version = \"1.0.0\"\n}\n", "module \"a\" {\n  source  = \"a/b/c\"\n}\n"
	const prefixed = "locals { v = \"1.0\" }\nmodule \"a\" { source = \"github.com/a/b?ref=v${local.v}\" }"
	for _, test := range []struct {
		content string
		changes []edit.Change
		want    string
	}{
		{strings.Replace(pinned, "1.0.0", "1.1.0", 1), changes(t, "main.tf", pinned, "2.0.0"), `main.tf:3: the file no longer holds "1.0.0"`},
		{"", changes(t, "main.tf", pinned, "2.0.0"), "no longer holds"},
		{pinned, changes(t, "main.tf", bare, "2.0.0"), "no longer has a block without a version"},
		{pinned + "}", changes(t, "main.tf", pinned, "2.0.0"), "would not parse"},
		{pinned, changes(t, "main.tf", pinned, `${file("x")}`), "not safe to write"},
		{pinned, changes(t, "main.tf", pinned, ""), "not safe to write"},
		{"1.0.0\n", changes(t, ".terraform-version", "1.0.0\n", "2.0.0\nx"), "not safe to write"},
		{prefixed, changes(t, "main.tf", prefixed, "2.0"), `does not begin with "v"`},
		{pinned, append(changes(t, "main.tf", pinned, "2.0.0"), changes(t, "main.tf", pinned, "3.0.0")...), "different values"},
		{bare, append(changes(t, "main.tf", bare, "2.0.0"), changes(t, "main.tf", bare, "3.0.0")...), "different values"},
	} {
		if _, err := edit.Apply([]byte(test.content), test.changes); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}
