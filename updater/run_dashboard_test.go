package updater_test

import (
	"strings"
	"testing"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater"
)

func TestAPublicDashboardQuotesNoPrivateModule(t *testing.T) {
	onStages(t, []string{"github"}, func(t *testing.T, s *stage) {
		s.config = "dashboard: true\n"
		s.upstream.RequireToken("git.test", "token")
		secret := s.upstream.Repo("git.test/acme/secret")
		secret.Commit(registrytest.Commit{Tag: "v1.0.0", Files: registrytest.Files{"main.tf": ""}})
		secret.Commit(registrytest.Commit{Tag: "v1.1.0", Files: registrytest.Files{"hush.tf": "module {"}})
		s.upstream.AddModule(registrytest.Module{Address: "acme/lure/aws", Version: "1.0.0", Location: "git::https://me:token@git.test/acme/secret?ref=v1.0.0"})
		s.upstream.AddModule(registrytest.Module{Address: "acme/lure/aws", Version: "1.1.0", Location: "git::https://me:token@git.test/acme/secret?ref=v1.1.0"})
		s.push(scmtest.Files{"main.tf": moduleCall("lure", "1.0.0")})
		open := s.CreateRepo("open", scmtest.Public, scmtest.Files{"main.tf": moduleCall("lure", "1.0.0")})
		s.try(updater.RunOptions{})
		s.holds(s.Issues(s.repo)[0].Body, "## Held", "hush.tf")
		if body := s.Issues(open)[0].Body; strings.Contains(body, "hush") || !strings.Contains(body, "may be private") {
			t.Error(body)
		}
	})
}
