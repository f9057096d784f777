package scan_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/tfbump/tfbump/scm/scmtest/seeded"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/scan"
)

// bump gives each pin the value that next names, and each commit's comment v9.9.9.
func bump(files fstest.MapFS, result *scan.Result, next func(scan.Pin) string) (fstest.MapFS, error) {
	changes := map[string][]edit.Change{}
	for _, pin := range result.Pins {
		own := []edit.Change{{Site: pin.Site, Old: pin.Value, New: next(pin)}}
		if pin.Comment != "" {
			own = append(own, edit.Change{Site: pin.CommentSite, Old: pin.Comment, New: "v9.9.9"})
		}
		changes[pin.Site.File] = append(changes[pin.Site.File], own...)
	}
	edited := maps.Clone(files)
	for name, own := range changes {
		content, err := edit.Apply(files[name].Data, own)
		if err != nil {
			return nil, err
		}
		edited[name] = &fstest.MapFile{Data: content}
	}
	return edited, nil
}

func nines(pin scan.Pin) string {
	if pin.Form == scan.Commit {
		return strings.Repeat("9a", 20)
	}
	return pin.Site.Prefix + "9.9.9"
}

// resave writes files as some editors do.
func resave(files fstest.MapFS, how func([]byte) []byte) fstest.MapFS {
	saved := maps.Clone(files)
	for name, f := range files {
		if f.Mode&fs.ModeSymlink == 0 {
			saved[name] = &fstest.MapFile{Data: how(f.Data)}
		}
	}
	return saved
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for form, how := range map[string]func([]byte) []byte{
		"clean":            func(b []byte) []byte { return b },
		"CRLF":             func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) },
		"BOM":              func(b []byte) []byte { return append([]byte("\ufeff"), b...) },
		"tabs":             func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("  "), []byte("\t")) },
		"no final newline": func(b []byte) []byte { return bytes.TrimSuffix(b, []byte("\n")) },
	} {
		for _, f := range fixtures(t) {
			t.Run(form+"/"+f.path, func(t *testing.T) {
				saved := resave(f.files, how)
				result := mustScan(t, saved, f.opts)
				if diff := cmp.Diff(render(mustScan(t, f.files, f.opts)), render(result)); diff != "" {
					t.Fatal(diff)
				}
				edited, err := bump(saved, result, nines)
				if err != nil {
					t.Fatal(err)
				}
				again := mustScan(t, edited, f.opts)
				if len(again.Pins) != len(result.Pins) || len(again.Errors) != len(result.Errors) {
					t.Fatalf("after the edit:\n%s", render(again))
				}
				for i, pin := range again.Pins {
					old := result.Pins[i]
					if pin.Value != nines(old) || old.Comment != "" && pin.Comment != "v9.9.9" || again.Digests[pin.Site.File] == result.Digests[pin.Site.File] {
						t.Errorf("after the edit: %+v", pin)
					}
				}
			})
		}
	}
}

func TestLoneCarriageReturnsAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"main.tf":             "# Settings.\rterraform { required_version = \"1.9.0\" }\r",
		".terraform.lock.hcl": "# A lock.\rprovider \"registry.terraform.io/acme/cloud\" { version = \"4.2.0\" }\r",
		".tool-versions":      "nodejs 20.1.0\rterraform 1.9.0\r",
	} {
		result := mustScan(t, fstest.MapFS{"other.tf": {}, name: {Data: []byte(text)}}, scan.Options{})
		if len(result.Errors) != 1 || result.Errors[0].File != name || !strings.Contains(result.Errors[0].Message, "carriage return") {
			t.Errorf("%s: the errors are %v", name, result.Errors)
		}
	}
}

func TestPathsWithSpacesAndAccents(t *testing.T) {
	got := render(mustScan(t, tree(`
-- été prod/my main.tf --
module "é" { source = "../模块 a" }
-- 模块 a/main.tf --
/* 日本語 */ terraform { required_version = "1.9.0" }
`), scan.Options{}))
	if want := "root été prod terraform [0 1]\n"; !strings.HasPrefix(got, want) || !strings.Contains(got, `#1 模块 a/main.tf:1 required_version () range "1.9.0"`) {
		t.Error(got)
	}
}

// The file is drawn with a mark in each version's place, so that the right
// result is known without the code under test.
func TestAnEditChangesOnlyTheVersion(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	blocks := []string{
		"module_\"m#\"_{\n_agent_=_{_version_=_\"1.2.0\"_}\n_version_=_\"@\"_# 1.2.0\n_source_=_\"acme/net/aws\"\n}",
		"module /* é */ \"m#\"_{_source_=_\"git::https://example.test/1.2.0.git?depth=1&ref=v@\"_}",
		"locals_{_v#_=_(\"@\")_}\nmodule \"m#\" {\nsource = \"acme/net/aws\"\nversion = local.v#\n}",
		"terraform_{\n_required_providers_{\n_p#_=_{_\"version\"_:_\"@\"_,_source_=_\"acme/p#\"_}\n}\n}",
		"terraform_{_required_version_=_\"@\"_}",
		"provider_\"q#\"_{\n_version_=_\"@\"\n}",
		"locals_{\n_a#_=_local.m[true]\n_b#_=_<<-EOT\n\t日本語 version = \"1.2.0\" ${ var.y }\n  EOT\n}",
		"# module \"m\" { version = \"1.2.0\" } 👩‍👩‍👧",
	}
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		text.WriteString(rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "start"))
		for i, block := range rapid.SliceOfN(rapid.SampledFrom(blocks), 1, 8).Draw(t, "blocks") {
			block = strings.NewReplacer("required_", "required\x00", "m#", fmt.Sprint("m", i), "v#", fmt.Sprint("v", i), "p#", fmt.Sprint("p", i),
				"q#", fmt.Sprint("q", i), "a#", fmt.Sprint("a", i), "b#", fmt.Sprint("b", i)).Replace(block)
			for part := range strings.SplitSeq("\n"+block, "_") {
				text.WriteString(strings.ReplaceAll(part, "\x00", "_") + rapid.SampledFrom([]string{" ", "", "\t", "   ", " /* ü */ "}).Draw(t, "gap"))
			}
		}
		marked := strings.ReplaceAll(text.String(), "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
		next := rapid.StringMatching(`[1-9][0-9]{0,3}\.[0-9]{1,3}\.[0-9]`).Draw(t, "version")

		files := fstest.MapFS{"main.tf": {Data: []byte(strings.ReplaceAll(marked, "@", "1.2.0"))}}
		result, err := scan.Tree(t.Context(), files, scan.Options{})
		if err != nil {
			t.Fatal(err)
		}
		edited, err := bump(files, result, func(pin scan.Pin) string { return strings.Replace(pin.Value, "1.2.0", next, 1) })
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(strings.ReplaceAll(marked, "@", next), string(edited["main.tf"].Data)); diff != "" {
			t.Fatal(diff, result.Errors)
		}
	})
}

func FuzzScanAndEdit(f *testing.F) {
	for _, fixture := range fixtures(f) {
		for name, file := range fixture.files {
			f.Add(name, file.Data)
		}
	}
	f.Fuzz(func(t *testing.T, name string, content []byte) {
		if !fs.ValidPath(name) || name == "." || len(name) > 80 {
			return
		}
		files := fstest.MapFS{name: {Data: content}}
		result := mustScan(t, files, scan.Options{Include: []string{"**"}})
		if _, err := bump(files, result, nines); err != nil {
			t.Error(err)
		}
	})
}
