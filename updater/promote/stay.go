package promote

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/plan"
)

// stay is how a release has fared in an environment.
type stay struct {
	soaked  bool
	since   time.Time // if the environment has it now
	passed  bool      // the environment is at a newer release
	undated bool      // a range admits it, but nothing says since when
}

func (s stay) better(other stay) bool {
	return !s.since.IsZero() && (other.since.IsZero() || s.since.Before(other.since))
}

func (s stay) explain(where string, soak time.Duration) string {
	const layout = "2006-01-02 15:04 UTC"
	switch {
	case !s.since.IsZero():
		return fmt.Sprintf("it soaks in %s until %s", where, s.since.Add(soak).UTC().Format(layout))
	case s.undated:
		return fmt.Sprintf("%s has it through a range, and it has no release date to count the soak from", where)
	case s.passed:
		return where + " did not have it for the whole soak"
	}
	return where + " does not have it yet"
}

// stay finds whether the environment has had v for an unbroken soak, and has
// not gone back below it since.
func (t *timeline) stay(ctx context.Context, v version.Version, soak time.Duration) (stay, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		s, settled, err := t.read(ctx, v, soak)
		if err != nil || settled || t.past.Ended {
			return s, err
		}
		if err := t.deepen(ctx); err != nil {
			return s, err
		}
	}
}

// span is a time during which a place had a release.
type span struct{ from, until time.Time }

// read answers from the periods read so far; settled is false if older ones could change the answer.
func (t *timeline) read(ctx context.Context, v version.Version, soak time.Duration) (s stay, settled bool, err error) {
	var run span // the unbroken stay being followed back
	until := t.Now
	for i, p := range t.past.Periods {
		var spans []span
		reached := false
		for _, h := range p.Holdings {
			admitted, err := t.admitted(ctx, h)
			if err != nil {
				return s, false, err
			}
			if len(admitted) == 0 || admitted[len(admitted)-1].Version.Less(v) {
				continue
			}
			if i == 0 && soak == 0 && admitted[len(admitted)-1].Version.Compare(v) == 0 {
				return stay{soaked: true}, true, nil // Having it now is enough, and needs no date.
			}
			reached = true
			had, dated, err := t.span(ctx, h, admitted, v, span{p.Since, until})
			if err != nil {
				return s, false, err
			}
			if s.undated = s.undated || !dated; dated && !had.from.IsZero() && !had.until.Before(had.from) {
				spans = append(spans, had)
			}
		}
		if !reached {
			return s, true, nil
		}
		s.passed = true
		slices.SortFunc(spans, func(a, b span) int { return b.until.Compare(a.until) })
		for _, had := range spans {
			if run.until.IsZero() || had.until.Before(run.from) {
				run = had
			} else if had.from.Before(run.from) {
				run.from = had.from
			}
			if run.until.Equal(t.Now) {
				s.since = run.from
			}
			if s.soaked = run.until.Sub(run.from) >= soak; s.soaked {
				return s, true, nil
			}
		}
		until = p.Since
	}
	// Before a release was published, nobody had it.
	published, err := t.published(ctx, v)
	return s, s.undated || until.Before(published), err
}

func (t *timeline) published(ctx context.Context, v version.Version) (time.Time, error) {
	h := t.past.Periods[0].Holdings[0]
	if len(h.Ranges) == 0 || !h.Version.IsZero() {
		return time.Time{}, nil // Exact pins need no dates, and the walk ends where they began.
	}
	admitted, err := t.admitted(ctx, h)
	if i := slices.IndexFunc(admitted, func(r registryclient.Release) bool { return r.Version == v }); i >= 0 && len(admitted) > 1 {
		return t.Facts.Published(ctx, h.Addr, admitted[i])
	}
	return time.Time{}, err
}

// admitted returns the releases that a holding may have stood for, oldest first.
func (t *timeline) admitted(ctx context.Context, h plan.Holding) ([]registryclient.Release, error) {
	if !h.Version.IsZero() {
		return []registryclient.Release{{Version: h.Version}}, nil
	}
	listing, err := t.Facts.Releases(ctx, h.Addr)
	if err != nil {
		return nil, err
	}
	sets, err := parseRanges(t.dep.Kind, h.Ranges)
	if err != nil {
		return nil, err
	}
	var admitted []registryclient.Release
	for _, r := range listing.Releases {
		fits := strings.HasPrefix(r.Commit, h.Commit)
		if h.Commit == "" {
			stable := r.Version.Pre == "" || t.dep.Kind != source.KindCore
			fits = stable && r.Family == h.Family && !slices.ContainsFunc(sets, func(s *constraint.Set) bool { return !s.Admits(r.Version) })
		}
		if fits {
			admitted = append(admitted, r)
		}
	}
	return admitted, nil
}

func parseRanges(kind source.Kind, ranges []string) (sets []*constraint.Set, err error) {
	sets = make([]*constraint.Set, len(ranges))
	for i, text := range ranges {
		if sets[i], err = constraint.Parse(kind, text); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// span returns the part of a period during which a holding stood for v, zero if
// there is none. A range stands for a release from its date to that of a newer one.
func (t *timeline) span(ctx context.Context, h plan.Holding, admitted []registryclient.Release, v version.Version, within span) (had span, dated bool, err error) {
	i := slices.IndexFunc(admitted, func(r registryclient.Release) bool { return r.Version.Compare(v) == 0 })
	if i < 0 {
		return span{}, true, nil
	}
	sets, err := parseRanges(t.dep.Kind, h.Ranges)
	if err != nil || !h.Version.IsZero() || h.Commit != "" || slices.ContainsFunc(sets, func(s *constraint.Set) bool { _, exact := s.Exact(); return exact }) {
		return within, true, err
	}
	had = within
	for j, r := range admitted[i:] {
		date, err := t.Facts.Published(ctx, h.Addr, r)
		if err != nil || date.IsZero() {
			return span{}, false, err
		}
		if j == 0 && date.After(had.from) {
			had.from = date
		} else if j > 0 && r.Version.Compare(v) > 0 && date.Before(had.until) {
			had.until = date
		}
	}
	return had, true, nil
}
