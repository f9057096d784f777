package scm_test

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/scmtest"
)

func TestGiteaTopsUpItsCachedHistory(t *testing.T) {
	t.Parallel()
	site := scmtest.New(t, "gitea")
	b, name := newBot(t, site, site.Options()), site.CreateRepo("infra", scmtest.Plain, seedFiles())
	b.opts.HTTP.Transport = shortPages{b.opts.HTTP.Transport}
	site.Commit(name, scmtest.Commit{Branch: "tfbump/a", Files: scmtest.Files{"main.tf": "new"}})
	repo := b.repo(name)
	for i := 1; i <= 11; i++ {
		if i == 11 {
			time.Sleep(time.Second) // Gitea's times are in seconds.
		}
		site.TakeCounts()
		_, _, err := b.Open(b.ctx, repo, proposal("tfbump/a"))
		ok(t, err)
		equal(t, "requests to open one", site.TakeCounts().API, 1)
		site.Close(name, i)
	}
	closed := func() string {
		site.TakeCounts()
		pulls, err := b.Closed(b.ctx, repo)
		ok(t, err)
		return fmt.Sprint(len(pulls), " closed, requests: ", site.TakeCounts().API)
	}
	// One request of each is for the last head of the branch, which still exists.
	equal(t, "cold", closed(), "11 closed, requests: 7")
	equal(t, "warm", closed(), "11 closed, requests: 2")
	ok(t, site.Reopen(name, 1))
	equal(t, "after a reopening", closed(), "10 closed, requests: 2")
	_, err := site.People.(*scmtest.GiteaSite).Server.Admin("").DeleteIssue(site.Owner, path.Base(name), 2)
	ok(t, err)
	equal(t, "after a deletion", closed(), "9 closed, requests: 7")

	b.opts.Token, err = site.People.(*scmtest.GiteaSite).Server.NewToken(site.Bot, "write:repository")
	ok(t, err)
	_, err = site.Connect(b.opts).List(b.ctx, scm.Selection{Patterns: []string{name}})
	says(t, err, "GITEA_TOKEN", "read:user")
}
