package differential

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
)

// lagging publishes a provider update, and returns a repository that is due for it.
func lagging(s *registrytest.Server) tree {
	cloud("4.2.0", "4.4.0")(s)
	return withLocks(s, source.Terraform, tree{"main.tf": pin("4.2.0"), lockName: "4.2.0 / 4.2.0"})
}

func TestABadDownloadChangesNothing(t *testing.T) {
	t.Parallel()
	const zip = "https://registry.terraform.io/downloads/acme/cloud/terraform-provider-cloud_4.4.0_darwin_arm64.zip"
	for name, test := range map[string]struct {
		fault registrytest.Fault
		why   string
	}{
		"server error":  {registrytest.Fault{Match: zip, Status: http.StatusInternalServerError}, zip},
		"gone":          {registrytest.Fault{Match: zip, Status: http.StatusNotFound}, zip},
		"cut off":       {registrytest.Fault{Match: zip}, zip},
		"other bytes":   {registrytest.Fault{Match: zip, Corrupt: true}, zip},
		"bad signature": {registrytest.Fault{Match: "SHA256SUMS.sig", Corrupt: true}, "signature"},
		"altered sums":  {registrytest.Fault{Match: "4.4.0_SHA256SUMS", Corrupt: true}, "signature"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := registrytest.Start(t)
			base := lagging(s)
			// One update does not depend on the provider's, and one does.
			net(s, "1.2.0", "")
			net(s, "1.3.0", "")
			net(s, "1.4.0", ">= 4.4")
			base["net.tf"] = call("acme/net/aws", "1.2.0")
			want := maps.Clone(base)
			want["net.tf"] = call("acme/net/aws", "1.3.0")
			s.Fail(test.fault)
			expect := func(what string, result *updater.Result, got tree) {
				if !maps.Equal(got, want) || len(result.Errors) != 1 || !strings.Contains(result.Errors[0].Message, test.why) {
					t.Errorf("%s: %v\n%s", what, result.Errors, show(got))
				}
			}

			top := writeTree(t, base)
			result, err := newUpdater(t, s, "").Apply(t.Context(), top, updater.FolderOptions{})
			check(t, err)
			expect("apply", result, readTree(t, top))

			pipe := newHosted(t, newUpdater(t, s, ""), base)
			result, pulls := pipe.run(base)
			if branches := pipe.site.Branches(pipe.repo); len(pulls) != 1 || len(branches) != 2 {
				t.Fatalf("run: %v on %v", pulls, branches)
			}
			expect("run", result, pulls[0].files)
		})
	}
}

func TestOnlyWritingALockDownloadsAProvider(t *testing.T) {
	t.Parallel()
	s := registrytest.Start(t)
	base := lagging(s)
	site := scmtest.NewLocal(t)
	for i := range 3 {
		site.CreateRepo(fmt.Sprint("infra", i), scmtest.Plain, tree{
			"a/main.tf": base["main.tf"], "a/" + lockName: base[lockName], "b/main.tf": base["main.tf"], "b/" + lockName: base[lockName],
		})
	}
	expect := func(what string, zips int, results ...*updater.Result) {
		for _, result := range results {
			if len(result.Updates) != 1 || len(result.Errors) > 0 {
				t.Errorf("%s: %+v", what, result)
			}
		}
		if got := s.Count(".zip"); got != zips || len(results) == 0 {
			t.Errorf("%s downloaded %d zips for %d results, want %d", what, got, len(results), zips)
		}
		s.ResetCounts()
	}
	const platforms = 5
	for opts, zips := range map[*updater.FolderOptions]int{{Bodies: true}: 0, {Diff: true}: platforms} {
		result, err := newUpdater(t, s, "").Plan(t.Context(), writeTree(t, base), *opts)
		check(t, err)
		expect(fmt.Sprintf("plan %+v", *opts), zips, result)
	}
	for _, dry := range []bool{true, false} {
		fleet, err := newUpdater(t, s, "").Run(t.Context(), site.Connect(site.Options()), updater.RunOptions{DryRun: dry, Bodies: true})
		check(t, err)
		expect(fmt.Sprint("run, dry: ", dry), map[bool]int{false: platforms}[dry], fleet.Repositories...)
	}
}
