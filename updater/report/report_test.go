package report

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/plan"
)

func noon() time.Time { return time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC) }

func small() []*updater.Result {
	net := func(file string, line int, current string, behind int, state plan.State, environments ...string) updater.Pin {
		return updater.Pin{
			Name: "acme/net/aws", Kind: source.KindModule, File: file, Line: line, Environments: environments,
			State: state, Current: current, Latest: "2.1.0", Behind: behind,
		}
	}
	ignored := net("main.tf", 3, "1.0.0", 4, plan.IsHeld)
	ignored.Reason = "tfbump:ignore"
	return []*updater.Result{
		{
			Repository: "acme/app", Base: "main",
			Pins: []updater.Pin{
				net("prod/a.tf", 3, "1.2.0", 3, plan.Updated, "prod"),
				net("prod/b.tf", 7, "1.2.0", 3, plan.Updated, "prod"),
				net("modules/x/main.tf", 2, "2.1.0", 0, plan.Current, "dev", "staging"),
				{Name: "acme/cloud", Kind: source.KindProvider, File: "dev/versions.tf", Line: 5, Environments: []string{"dev"}, State: plan.Updated, Current: "4.2.0", Latest: "4.4.0", Behind: 2},
			},
			Updates: []updater.Update{
				{Name: "acme/net/aws", To: "1.3.0", Action: updater.Unchanged, URL: "https://git.example.test/acme/app/pulls/7", Edits: []updater.Edit{
					{Name: "acme/net/aws", File: "prod/a.tf", Line: 3, Environment: "prod"},
					{Name: "acme/net/aws", File: "prod/b.tf", Line: 7, Environment: "prod"},
				}},
				{Name: "acme/cloud", To: "4.4.0", Action: updater.Created, Edits: []updater.Edit{
					{Name: "acme/cloud", File: "dev/.terraform.lock.hcl", Line: 4, Environment: "dev"},
				}},
			},
			Held: []updater.Held{{Name: "acme/net/aws", Version: "2.1.0", Reason: "needs acme/cloud >= 5"}},
		},
		{Repository: "acme/old", Base: "main", Pins: []updater.Pin{ignored}},
		{Repository: "acme/gone", Errors: []updater.Error{{Message: "not found"}}},
	}
}

func TestNew(t *testing.T) {
	want := &Report{
		Time: noon(), Repositories: 3, Errors: []Failure{{"acme/gone", "not found"}},
		Dependencies: []Dependency{
			{
				Name: "acme/net/aws", Kind: source.KindModule, Latest: "2.1.0",
				Adoption: []Share{{"2.1.0", LagNone, 2}, {"1.x", LagMajor, 2}},
				Uses: []Use{
					{Repository: "acme/old", Version: "1.0.0", Band: "1.x", Lag: LagMajor, Behind: 4, Held: "tfbump:ignore", Places: []string{"main.tf:3"}},
					{
						Repository: "acme/app", Environment: "prod", Version: "1.2.0", Band: "1.x", Lag: LagMajor, Behind: 3,
						Pull: Pull{To: "1.3.0", URL: "https://git.example.test/acme/app/pulls/7"},
						Held: "2.1.0: needs acme/cloud >= 5", Places: []string{"prod/a.tf:3", "prod/b.tf:7"},
					},
					{Repository: "acme/app", Environment: "dev", Version: "2.1.0", Band: "2.1.0", Lag: LagNone, Places: []string{"modules/x/main.tf:2"}},
					{Repository: "acme/app", Environment: "staging", Version: "2.1.0", Band: "2.1.0", Lag: LagNone, Places: []string{"modules/x/main.tf:2"}},
				},
			},
			{
				Name: "acme/cloud", Kind: source.KindProvider, Latest: "4.4.0", Adoption: []Share{{"4.x", LagMinor, 1}},
				Uses: []Use{{
					Repository: "acme/app", Environment: "dev", Version: "4.2.0", Band: "4.x", Lag: LagMinor, Behind: 2,
					Pull: Pull{To: "4.4.0"}, Places: []string{"dev/versions.tf:5"},
				}},
			},
		},
	}
	if diff := cmp.Diff(want, New(small(), nil, noon())); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(want.Dependencies[1:], New(small(), []string{"CLOUD"}, noon()).Dependencies); diff != "" {
		t.Errorf("by name: %s", diff)
	}
}

// generated is a fleet whose repositories have three environments and about eight dependencies.
func generated(repositories int) []*updater.Result {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"hashicorp/aws", "terraform", "terraform-aws-modules/vpc/aws", "terraform-aws-modules/rds/aws", "hashicorp/random"}
	for i := range 40 {
		names = append(names, fmt.Sprintf("git.example.test/acme/modules//service-%d", i))
	}
	var results []*updater.Result
	for i := range repositories {
		result := &updater.Result{Repository: fmt.Sprintf("acme/infra-%03d", i)}
		for d, name := range names {
			if random.IntN(d+2) > 1 {
				continue
			}
			release := func(behind int) string { return fmt.Sprintf("%d.%d.0", 6+d%3-behind/6, 5-behind%6) }
			behind := int(random.ExpFloat64()*float64(1+d%7)) % 24
			update := updater.Update{Name: name, To: release(behind / 6 * 6), URL: fmt.Sprintf("https://git.example.test/%s/pulls/%d", result.Repository, d)}
			for _, environment := range []string{"prod", "staging", "dev"} {
				pin := updater.Pin{
					Name: name, Kind: source.KindModule, File: environment + "/main.tf", Line: d + 1, Environments: []string{environment},
					Current: release(behind), Latest: release(0), Behind: behind,
				}
				if behind%6 > 0 && release(behind/6*6) == update.To {
					update.Edits = append(update.Edits, updater.Edit{Name: name, File: pin.File, Line: pin.Line})
				} else if behind > 0 {
					pin.Reason = "needs hashicorp/aws >= 6.28; envs/prod has 5.100.0"
				}
				result.Pins = append(result.Pins, pin)
				behind /= 2
			}
			result.Updates = append(result.Updates, update)
		}
		results = append(results, result)
	}
	return results
}

func BenchmarkPageOf500Repositories(b *testing.B) {
	results := generated(500)
	for b.Loop() {
		if err := New(results, nil, noon()).WriteHTML(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}
