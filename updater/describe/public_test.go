package describe

import (
	"fmt"
	"testing"

	"github.com/tfbump/tfbump/registryclient/registrytest"
)

func requires(pin string) string {
	return fmt.Sprintf("terraform {\n  required_providers {\n    cloud = { source = \"acme/cloud\", version = %q }\n  }\n}\n", pin)
}

func TestThePlannersReasonsQuoteNoPrivateModuleInPublic(t *testing.T) {
	const address = "reg.test/acme/net/aws"
	for name, c := range map[string]struct {
		old, next string // the module's two releases
		want      string
	}{
		"together":  {requires("~> 4.0, != 4.777.0"), requires("~> 5.0"), "Why these move together"},
		"held":      {call("acme/n777/aws", "1.0.0", ""), call("acme/n777/aws", "1.0.0", ""), "Held: `acme/cloud` 5.0.0"},
		"unchecked": {call("reg.test/acme/gone777/aws", "1.0.0", ""), "", "Not checked"},
	} {
		for _, private := range []bool{true, false} {
			t.Run(fmt.Sprint(name, private), func(t *testing.T) {
				w := newWorld(t)
				if private {
					w.RequireToken("reg.test", "token")
					w.env = []string{"TF_TOKEN_reg_test=token"}
				}
				for _, v := range []string{"4.0.0", "4.1.0", "5.0.0"} {
					w.AddProvider(registrytest.Provider{Address: "acme/cloud", Version: v})
				}
				w.AddModule(registrytest.Module{Address: "acme/n777/aws", Version: "1.0.0", Files: files{"main.tf": requires("< 5")}})
				w.AddModule(registrytest.Module{Address: address, Version: "1.0.0", Files: files{"main.tf": c.old}})
				w.AddModule(registrytest.Module{Address: address, Version: "2.0.0", Files: files{"main.tf": c.next}})
				pin := "4.0.0"
				if name == "together" {
					pin = "4.1.0"
				}
				d, u := w.run(files{"main.tf": requires(pin) + call(address, "1.0.0", "")})
				quoted := "777"
				if private || name == "unchecked" {
					quoted = "!777"
				}
				holds(t, d.Describe(t.Context(), u, nil, Audience{Public: true}).Body, c.want, quoted)
				holds(t, d.Describe(t.Context(), u, nil, Audience{}).Body, c.want, "777")
			})
		}
	}
}

func TestAChangelogNotKnownToBePublicIsTriedAgain(t *testing.T) {
	w := newWorld(t)
	repository := w.publishRDS()
	w.describe(repository, Audience{}) // Now only the question of who may read it needs git's host.
	d, u := w.run(repository)
	heal := w.Fail(registrytest.Fault{Match: "info/refs", Status: 503})
	got := d.Describe(t.Context(), u, nil, Audience{Public: true})
	holds(t, got.Body, "left out for now", "!write-only")
	heal()
	_, again := w.describe(repository, Audience{Public: true})
	holds(t, again.Body, "write-only")
	if !got.Retry || again.Retry {
		t.Errorf("retry is %v, and then %v", got.Retry, again.Retry)
	}
}
