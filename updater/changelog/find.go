package changelog

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/cache"
	"github.com/tfbump/tfbump/scm/transport"
)

// Finder serves one run, and does each search once. It is safe for concurrent use.
type Finder struct {
	client   *registryclient.Client
	store    *cache.Store
	excerpts cache.Memo[string, *Excerpt]
	files    cache.Memo[[3]string, []Section]
	notes    cache.Memo[notesKey, notesPage]
}

// NewFinder returns a Finder.
func NewFinder(client *registryclient.Client, store *cache.Store) *Finder {
	return &Finder{client: client, store: store}
}

// Range is the releases of an upstream after From, up to To. If From is unknown, it is To alone.
type Range struct {
	Addr      source.Addr // with its host
	From, To  registryclient.Release
	SourceURL string // where it is developed, if a rule says so
}

// Origin is where an excerpt's text is from.
type Origin uint8

// The origins, best first.
const (
	File Origin = iota
	Notes
	Commits
)

// Excerpt is what an upstream says of a range. It is shared, so callers must not change it.
type Excerpt struct {
	Sections []Section // newest first; of Commits, one for the whole range
	Origin   Origin
	URL      string            // where to read all of it
	Compare  string            // the commits in the range
	Missing  []version.Version // releases of which nothing is said, if something is of others
	Guides   []Guide
	// Err is what kept something from being read. The rest holds what was found.
	Err error
}

// Retry reports whether another try may find more.
func (e *Excerpt) Retry() bool { return e.Err != nil && !errors.Is(e.Err, transport.ErrDenied) }

// Repository reads a rule's source_url: a web address or a git source.
func Repository(sourceURL string) (source.Addr, error) {
	addr, err := source.ParseModule("git::" + strings.TrimPrefix(sourceURL, "git::"))
	if err != nil {
		return addr, fmt.Errorf("source_url names no repository: %w: %w", err, transport.ErrDenied)
	}
	return addr, nil
}

// Find looks in the release's own files, then on the default branch, then in
// the forge's release notes, and last at the commits.
func (f *Finder) Find(ctx context.Context, r Range) *Excerpt {
	r.Addr.Ref = ""
	key := fmt.Sprintf("%q", []string{
		f.store.Build(), r.Addr.Host, r.Addr.Path, r.Addr.URL, r.Addr.Subdir, r.SourceURL, r.From.Version.String(), r.To.Name, r.To.Commit,
	})
	// A login in one repository's source must not open the upstream to another.
	excerpt, err := f.excerpts.Do(ctx, key+r.Addr.Login, func() (*Excerpt, error) {
		s := &search{Finder: f, Range: r, found: map[version.Version]Section{}}
		s.run(ctx, key)
		return &s.excerpt, ctx.Err()
	})
	if err != nil {
		return &Excerpt{Err: err}
	}
	return excerpt
}

// search is one Find in progress.
type search struct {
	*Finder
	Range
	excerpt Excerpt
	found   map[version.Version]Section
	// releases are those in the range, newest first. mixed is set if the upstream
	// has tags of other families too.
	releases []version.Version
	mixed    bool
	// oldest is the oldest release that the files read so far reach back to.
	oldest version.Version

	repo source.Addr // zero if none is known
	site registryclient.Site
}

// maxTags bounds the older tags that are fetched for one range.
const maxTags = 24

func (s *search) run(ctx context.Context, key string) {
	var pkg *registryclient.Package
	if s.Addr.Dep().Kind == source.KindModule && s.SourceURL == "" {
		var err error
		if pkg, err = s.client.Package(ctx, s.Addr, s.To); s.ok(err) {
			key += pkg.ID
		}
	}
	if kept, ok := cache.Get[Excerpt](s.store, "changelogs", key); ok && s.excerpt.Err == nil {
		s.excerpt = kept
		return
	}
	s.locate(ctx)
	if at, ok := s.atTarget(ctx, pkg); ok {
		s.read(ctx, at)
		if provider := s.Addr.Type == source.Provider; !s.From.Version.IsZero() && (pkg != nil || crosses(s.From.Version, s.To.Version)) {
			var err error
			s.excerpt.Guides, err = at.guides(s.From.Version, s.To.Version, provider)
			s.ok(err)
		}
	}
	s.readOlderTags(ctx)
	lasting := s.has(s.To.Version) && (pkg == nil || pkg.ID != "")
	if !s.has(s.To.Version) {
		s.readDefaultBranch(ctx)
	}
	if !s.has(s.To.Version) {
		s.readNotes(ctx)
	}
	if len(s.found) == 0 {
		s.readCommits(ctx)
	}
	s.finish()
	if lasting && s.excerpt.Err == nil {
		cache.Put(s.store, "changelogs", key, s.excerpt)
	}
}

// ok notes a failure. One that may pass outranks a refusal.
func (s *search) ok(err error) bool {
	if err != nil && !s.excerpt.Retry() {
		s.excerpt.Err = err
	}
	return err == nil
}

func (s *search) has(v version.Version) bool {
	v.Meta = ""
	_, ok := s.found[v]
	return ok
}

func (s *search) within(v version.Version) bool {
	return v.Compare(s.To.Version) == 0 || !s.From.Version.IsZero() && s.From.Version.Less(v) && v.Less(s.To.Version)
}

func (s *search) missing() []version.Version {
	return slices.DeleteFunc(slices.Clone(s.releases), s.has)
}

func (s *search) add(section Section) {
	section.Version.Meta = ""
	if s.within(section.Version) && !s.has(section.Version) {
		s.found[section.Version] = section
	}
}

// locate learns the releases in the range and where they are developed.
func (s *search) locate(ctx context.Context) {
	s.releases = []version.Version{s.To.Version}
	if listing, err := s.client.Releases(ctx, s.Addr.Package()); s.ok(err) {
		for _, r := range slices.Backward(listing.Releases) {
			s.mixed = s.mixed || r.Family != s.To.Family
			if r.Family == s.To.Family && r.Version.Pre == "" && r.Parts >= s.To.Parts && s.within(r.Version) && !slices.Contains(s.releases, r.Version) {
				s.releases = append(s.releases, r.Version)
			}
		}
	}
	var err error
	if s.SourceURL != "" {
		s.repo, err = Repository(s.SourceURL)
	} else {
		s.repo, _, err = s.client.SourceRepository(ctx, s.Addr, s.To)
	}
	if s.ok(err) && s.repo.Type == source.Git {
		s.site = s.client.Site(s.repo)
	}
}

func (s *search) finish() {
	e := &s.excerpt
	for _, section := range s.found {
		if s.Addr.Type == source.Provider {
			section.Entries = slices.Clone(section.Entries) // Other ranges share them.
			for i, entry := range section.Entries {
				section.Entries[i].Names = typeName.FindAllString(entry.Text, -1)
			}
		}
		e.Sections = append(e.Sections, section)
	}
	slices.SortFunc(e.Sections, func(a, b Section) int { return b.Version.Compare(a.Version) })
	if len(e.Sections) > 0 && e.Origin != Commits {
		e.Missing = s.missing()
	}
	for _, section := range slices.Backward(e.Sections) {
		for _, entry := range section.Entries {
			for _, guide := range entry.Guides {
				page, _, _ := strings.Cut(guide.URL, "#")
				if !slices.ContainsFunc(e.Guides, func(g Guide) bool { return strings.Contains(g.URL, "/"+path.Base(page)) }) {
					e.Guides = append(e.Guides, guide)
				}
			}
		}
	}
}
