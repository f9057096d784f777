package registryclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"runtime"

	"github.com/bgentry/go-netrc/netrc"
)

// withNetrc gives a download that has no credentials those of its host in
// .netrc, as Terraform does. The default entry is passed over, since a scanned
// file would choose its host.
func (c *CLIConfig) withNetrc(r request) request {
	if r.hasCredentials() || r.url.Scheme != "https" {
		return r
	}
	name := ".netrc"
	if runtime.GOOS == "windows" {
		name = "_netrc"
	}
	path := cmp.Or(c.getenv("NETRC"), c.home(name))
	r.auth.advice = "no credentials were sent: if it is private, add " + r.url.Host + " to " + name
	file, err := netrc.ParseFile(path)
	if err != nil {
		// The parser's message can quote a password.
		if e, ok := errors.AsType[*netrc.Error](err); ok {
			r.auth.advice = fmt.Sprintf("no credentials were sent, as line %d of %s is not valid", e.LineNum, path)
		}
		return r
	}
	for _, host := range []string{r.url.Host, r.url.Hostname()} {
		if machine := file.FindMachine(host); machine != nil && !machine.IsDefault() {
			u := *r.url
			u.User = url.UserPassword(machine.Login, machine.Password)
			r.url, r.auth.advice = &u, "the login from "+name+" was sent: check that it is valid and may read it"
			break
		}
	}
	return r
}
