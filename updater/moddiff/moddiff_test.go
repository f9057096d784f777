package moddiff

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/scan"
)

func TestCompare(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.txtar")
	if len(names) == 0 {
		t.Fatal("no fixtures")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			files, _ := txtar.FS(archive)
			before, err := Read(t.Context(), files, "old", source.OpenTofu)
			after, afterErr := Read(t.Context(), files, "new", source.OpenTofu)
			if err := errors.Join(err, afterErr); err != nil {
				t.Fatal(err)
			}
			got := ""
			for _, c := range Compare(before, after) {
				got += strings.Join(strings.Fields(fmt.Sprintf("%s %s %s%s: %s %s %s", c.Bump, c.Kind, c.Name, c.Path, c.Action, c.From, c.To)), " ") + "\n"
			}
			if diff := cmp.Diff(string(archive.Files[len(archive.Files)-1].Data), got); diff != "" {
				t.Error(diff)
			}
			if same := Compare(after, after); len(same) > 0 {
				t.Errorf("a module differs from itself: %v", same)
			}
		})
	}
}

func TestAFaultyModuleIsALastingError(t *testing.T) {
	vast := strings.Repeat("[for a in [1, 2, 3, 4, 5, 6, 7, 8] : ", 12) + "1" + strings.Repeat("]", 12)
	for _, text := range []string{`variable "a" { default = ` + vast + " }", `variable "a" {`, `variable "a" { default = 1/0 }`, `component "a" {}`, `module "a" { source = "./none" }`} {
		_, err := Read(t.Context(), fstest.MapFS{"main.tf": {Data: []byte(text)}}, ".", source.Terraform)
		if !errors.Is(err, ErrUnreadable) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAVastNumberIsALastingError(t *testing.T) {
	for name, text := range map[string]string{
		"a.tf": `variable "a" { default = 1e99999999 }`, "b.tf": `variable "a" { default = { a = 1 }[1e-99999999] }`,
		"c.tf.json": `{"variable": {"a": {"default": [1e99999999]}}, "variable": {}}`,
	} {
		_, err := Read(t.Context(), fstest.MapFS{name: {Data: []byte(text)}}, ".", source.Terraform)
		if !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), name+":1: A number has an exponent") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestInputsThatCannotBeSeenAreNotCalledMissing(t *testing.T) {
	findings := Hold([]Change{{Kind: KindVariable, Name: "a", Action: AddedRequired, Bump: Major}}, scan.Call{Opaque: true})
	if len(findings) != 1 || findings[0].Severity != Unknown {
		t.Errorf("got %v", findings)
	}
}
