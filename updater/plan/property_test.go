package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	_ "github.com/tfbump/tfbump/scm/scmtest/seeded"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/lock"
	"github.com/tfbump/tfbump/updater/plan"
)

// drawCase makes roots that pin a module and a provider in assorted forms, and
// releases of the module that need ever newer providers.
func drawCase(t *rapid.T) []txtar.File {
	all := []string{"0.4.0", "0.5.2", "1.0.0", "1.2.0", "1.2.3", "1.3.0", "2.0.0", "2.1.0", "3.0.1"}
	upstreams := "acme/cloud " + strings.Join(all, ",")
	floor := 0
	for _, v := range all {
		floor = min(floor+rapid.IntRange(0, 1).Draw(t, "rise"), len(all)-1)
		upstreams += fmt.Sprintf("\nacme/net/aws %s acme/cloud=>= %s%s", v, all[floor], rapid.SampledFrom([]string{"", "", ", < 3.0", ", < 4.0"}).Draw(t, "cap"))
	}
	pin := func(v string) string {
		parts := strings.Split(v, ".")
		return rapid.SampledFrom([]string{
			v, "= " + v, "~> " + v, "~> " + parts[0] + "." + parts[1], ">= " + v, ">= " + v + ", <= " + v, "~> " + v + ", != 2.1.0",
		}).Draw(t, "form")
	}
	files := []txtar.File{{Name: "upstreams", Data: []byte(upstreams)}}
	for _, dir := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"prod", "staging", "dev", "other"}), 1, 3, rapid.ID).Draw(t, "roots") {
		net, cloud := rapid.SampledFrom(all[:4]).Draw(t, "net"), rapid.SampledFrom(all[2:7]).Draw(t, "cloud")
		files = append(files, txtar.File{Name: dir + "/main.tf", Data: fmt.Appendf(nil,
			"module \"net\" {\n  source = \"acme/net/aws\"\n  version = %q\n}\nterraform {\n  required_providers {\n    cloud = { source = \"acme/cloud\", version = %q }\n  }\n}\n",
			pin(net), pin(cloud))})
		if rapid.Bool().Draw(t, "locked") {
			files = append(files, txtar.File{Name: dir + "/lock", Data: []byte("acme/cloud " + cloud)})
		}
	}
	return files
}

func merged(t failer, base fstest.MapFS, u plan.Update) fstest.MapFS {
	files := maps.Clone(base)
	write := func(name string, content []byte, err error) {
		check(t, err)
		files[name] = &fstest.MapFile{Data: content}
	}
	for _, e := range slices.Backward(u.Edits) {
		name := e.Change.Site.File
		content, err := edit.Apply(files[name].Data, []edit.Change{e.Change})
		write(name, content, err)
	}
	for _, l := range u.Locks {
		content, err := lock.Apply(l.File, files[l.File].Data, []lock.Change{{Addr: l.Addr, Version: l.To.Version, Constraints: l.Constraints}})
		write(l.File, content, err)
	}
	return files
}

func TestMergingAdmitsTheTargetFinishesItsLineAndEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, files := readCase(t, drawCase(t))
		before := makePlan(t, in, files)
		for round := 0; len(before.Updates) > 0; round++ {
			if round > 40 {
				t.Fatalf("it never ends:\n%s", summary(before))
			}
			u := rapid.SampledFrom(before.Updates).Draw(t, "merged")
			files = merged(t, files, u)
			after := makePlan(t, in, files)
			if len(after.Errors) > len(before.Errors) {
				t.Fatalf("merging %s broke a root:\n%s\n%s", u.Key.Dep.Name, summary(before), summary(after))
			}
			for _, e := range u.Edits {
				set, err := constraint.Parse(e.Dep.Kind, e.Change.New)
				check(t, err)
				if !set.Admits(e.To) {
					t.Fatalf("%q does not admit %s", e.Change.New, e.To)
				}
				// A pin may move again in its line only where others moved with it, or went first.
				for _, again := range after.Updates {
					if again.Key == u.Key && len(u.Moves) == 1 && len(before.Updates) == 1 && len(again.Moves) == 1 &&
						slices.ContainsFunc(again.Edits, func(f plan.Edit) bool { return f.Dep == e.Dep && f.Change.Site.File == e.Change.Site.File }) {
						t.Fatalf("%s was not finished:\n%s\n%s", u.Key.Line, summary(before), summary(after))
					}
				}
			}
			before = after
		}
	})
}
