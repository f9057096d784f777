package daemon

import (
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/report"
)

// fleet holds the latest results of each repository that the config and the
// shard select. A stored result is never changed.
type fleet struct {
	mu     sync.Mutex
	byName map[string][]*updater.Result // in lower case, as forges ignore case
	page   func() ([]byte, error)       // nil until there are results
}

func (f *fleet) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byName, f.page = nil, nil
}

// record takes a run's results. After a complete run over all repositories, any
// others are gone.
func (f *fleet) record(results []*updater.Result, all, complete bool) {
	everything := all && complete
	if len(results) == 0 && !everything {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	byName := map[string][]*updater.Result{}
	for _, result := range results {
		name := strings.ToLower(result.Repository)
		if len(result.Pins) == 0 && (len(result.Errors) > 0 || !complete) {
			// A pattern that could not be listed hides repositories that are still there.
			everything = everything && !strings.ContainsAny(name, "*?[{")
			// So does a failure or a spent quota hide pins, which a new tag must still find.
			if i := slices.IndexFunc(f.byName[name], func(old *updater.Result) bool {
				return result.Base == "" || old.Base == result.Base
			}); i >= 0 {
				stale := *f.byName[name][i]
				stale.Errors = result.Errors
				result = &stale
			}
		}
		byName[name] = append(byName[name], withoutText(result))
	}
	if !everything {
		for name, old := range f.byName {
			if byName[name] == nil {
				byName[name] = old
			}
		}
	}
	f.byName = byName
	kept, now := flatten(byName), time.Now()
	f.page = sync.OnceValues(func() ([]byte, error) {
		var page bytes.Buffer
		zip := gzip.NewWriter(&page)
		if err := report.New(kept, nil, now).WriteHTML(zip); err != nil {
			return nil, err
		}
		err := zip.Close()
		return page.Bytes(), err
	})
}

// withoutText drops descriptions, which are most of a result's size.
func withoutText(result *updater.Result) *updater.Result {
	slim := *result
	slim.Updates = slices.Clone(result.Updates)
	for i := range slim.Updates {
		slim.Updates[i].Body, slim.Updates[i].Diff = "", ""
	}
	return &slim
}

func flatten(byName map[string][]*updater.Result) []*updater.Result {
	var all []*updater.Result
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name]...)
	}
	return all
}

func (f *fleet) results() []*updater.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	return flatten(f.byName)
}

// spelling returns a repository's name as the listing has it, or "" if it is not ours.
func (f *fleet) spelling(name string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if results := f.byName[strings.ToLower(name)]; results != nil {
		return results[0].Repository
	}
	return ""
}

// gzippedPage renders the report once for each run, and only if someone asks.
// It is nil before the first results.
func (f *fleet) gzippedPage() ([]byte, error) {
	f.mu.Lock()
	page := f.page
	f.mu.Unlock()
	if page == nil {
		return nil, nil
	}
	return page()
}
