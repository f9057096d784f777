package changelog

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/describe/markup"
)

// open returns the repository and its refs, or nil.
func (s *search) open(ctx context.Context) (*git.Repo, *git.Refs) {
	if s.repo.Type != source.Git {
		return nil, nil
	}
	repo, refs, err := s.client.Repository(ctx, s.repo.Package())
	if !s.ok(err) {
		return nil, nil
	}
	return repo, refs
}

// tag finds a release's tag. A registry does not say what it is called.
func (s *search) tag(refs *git.Refs, v version.Version) (name string) {
	if refs == nil || v.IsZero() {
		return ""
	}
	families := []string{family(s.To.Family)}
	if s.Addr.Type != source.Git {
		parts := strings.Split(s.Addr.Path, "/")
		families = []string{family(s.repo.Subdir), family(path.Base(s.repo.Subdir)), family(parts[min(1, len(parts)-1)]), ""}
	}
	best := len(families)
	for candidate := range refs.Tags {
		if !strings.Contains(candidate, v.Short(2)) {
			continue
		}
		if tag, ok := version.ParseTag(candidate); ok && tag.Version == v {
			if i := slices.Index(families, family(tag.Family)); i >= 0 && cmp.Or(i-best, len(name)-len(candidate), strings.Compare(candidate, name)) < 0 {
				best, name = i, candidate
			}
		}
	}
	return name
}

// atCommit fetches the commit alone, and its folders and files as they are read.
func (s *search) atCommit(ctx context.Context, repo *git.Repo, commit, ref string) (snapshot, bool) {
	if commit == "" || !s.ok(repo.Fetch(ctx, git.NoTrees, 1, commit)) {
		return snapshot{}, false
	}
	tree, err := repo.Tree(ctx, commit)
	return snapshot{files: tree, id: commit, dir: path.Join(".", cmp.Or(s.repo.Subdir, s.Addr.Subdir)), site: s.site, ref: ref}, s.ok(err)
}

func (s *search) atTarget(ctx context.Context, pkg *registryclient.Package) (snapshot, bool) {
	if pkg != nil {
		if files, dir, err := pkg.Open(ctx); s.ok(err) {
			at := snapshot{files: files, id: pkg.ID, dir: path.Join(dir, s.Addr.Subdir), site: s.site, ref: pkg.Commit}
			// A package from git is the repository at a commit, so its links need no list of tags.
			if pkg.Commit != "" {
				return at, true
			}
			// The package may be all that we can read; then it has no links.
			if s.repo.Type == source.Git {
				if _, refs, err := s.client.Repository(ctx, s.repo); err == nil {
					at.ref = s.tag(refs, s.To.Version)
				}
			}
			if s.read(ctx, at); s.has(s.To.Version) || at.ref == "" {
				return at, true
			}
		}
	}
	repo, refs := s.open(ctx)
	if tag := s.tag(refs, s.To.Version); tag != "" {
		return s.atCommit(ctx, repo, refs.Tags[tag], tag)
	}
	return snapshot{}, false
}

// read takes the sections of the nearest folder that has any for the range.
func (s *search) read(ctx context.Context, at snapshot) {
	for _, dir := range at.folders() {
		names, err := at.logs(dir)
		if !s.ok(err) {
			return
		}
		relevant := false
		for _, name := range names {
			missing := s.missing()
			if named := spanOf(name); len(missing) == 0 || named.parts > 0 && !slices.ContainsFunc(missing, named.covers) {
				continue
			}
			sections, err := s.sections(ctx, at, name)
			if !s.ok(err) {
				continue
			}
			// Above a module that has tags of its own, bare versions are those of something else.
			own := dir == at.dir || !s.mixed || s.To.Family == ""
			sections = ofFamily(sections, family(s.To.Family), at.dir, own)
			if !slices.ContainsFunc(sections, func(section Section) bool { return s.within(section.Version) }) {
				continue
			}
			relevant, s.excerpt.URL = true, cmp.Or(s.excerpt.URL, at.url(name))
			for _, section := range sections {
				s.add(section)
				if s.oldest.IsZero() || section.Version.Less(s.oldest) {
					s.oldest = section.Version
				}
			}
		}
		if relevant {
			return
		}
	}
}

// readOlderTags goes on where the file starts afresh with each minor or major, as Terraform's does.
func (s *search) readOlderTags(ctx context.Context) {
	for range maxTags {
		missing := s.missing()
		i := slices.IndexFunc(missing, func(v version.Version) bool { return v.Less(s.oldest) })
		if i < 0 {
			return
		}
		repo, refs := s.open(ctx)
		tag := s.tag(refs, missing[i])
		if tag == "" {
			return
		}
		if at, ok := s.atCommit(ctx, repo, refs.Tags[tag], tag); ok {
			s.read(ctx, at)
		}
		if missing[i].Less(s.oldest) {
			return // The changelog had not been started then.
		}
	}
}

// readDefaultBranch serves upstreams that write the entry after they tag.
func (s *search) readDefaultBranch(ctx context.Context) {
	if repo, refs := s.open(ctx); repo != nil {
		if at, ok := s.atCommit(ctx, repo, refs.Branches[refs.Head], refs.Head); ok {
			s.excerpt.URL = ""
			s.read(ctx, at)
		}
	}
}

type notesKey struct {
	site registryclient.Site
	page int
}

type notesPage struct {
	notes []registryclient.Note
	more  bool
}

func (s *search) readNotes(ctx context.Context) {
	const maxPages = 6
	_, refs := s.open(ctx)
	wanted := map[string]version.Version{}
	for _, v := range s.missing() {
		if tag := s.tag(refs, v); tag != "" {
			wanted[tag] = v
		}
	}
	for number := 1; number <= maxPages && len(wanted) > 0; number++ {
		page, err := s.notes.Do(ctx, notesKey{s.site, number}, func() (p notesPage, err error) {
			p.notes, p.more, err = s.client.Notes(ctx, s.site, number)
			return p, err
		})
		// A project may have releases turned off.
		if !errors.Is(err, transport.ErrDenied) {
			s.ok(err)
		}
		for _, note := range page.notes {
			if v, ok := wanted[note.Tag]; ok {
				delete(wanted, note.Tag)
				if section := parseNote(v, note.Body, s.site.File(note.Tag, "README.md")); len(section.Entries) > 0 {
					if len(s.found) == 0 {
						s.excerpt.Origin, s.excerpt.URL = Notes, s.site.URL+"/releases"
					}
					s.add(section)
				}
			}
		}
		if !page.more {
			return
		}
	}
}

func (s *search) readCommits(ctx context.Context) {
	const maxCommits = 50
	repo, refs := s.open(ctx)
	from, to := s.tag(refs, s.From.Version), s.tag(refs, s.To.Version)
	if from == "" || to == "" {
		return
	}
	s.excerpt.Compare = s.site.Compare(from, to)
	if !s.ok(repo.Fetch(ctx, git.NoTrees, maxCommits+1, refs.Tags[to], refs.Tags[from])) {
		return
	}
	commits, err := repo.Log(ctx, refs.Tags[to], maxCommits+1)
	// The old tag may be on a branch of its own, so stop at any of its ancestors.
	old, oldErr := repo.Log(ctx, refs.Tags[from], maxCommits+1)
	if !s.ok(cmp.Or(err, oldErr)) {
		return
	}
	section := Section{Version: s.To.Version}
	for i, c := range commits {
		if slices.ContainsFunc(old, func(o git.Commit) bool { return o.ID == c.ID }) {
			break
		}
		subject, body, _ := strings.Cut(c.Message, "\n")
		if strings.HasPrefix(subject, "Merge pull request ") && strings.TrimSpace(body) != "" {
			subject, _, _ = strings.Cut(strings.TrimSpace(body), "\n") // The pull request's title.
		}
		if i == maxCommits {
			subject = "… and earlier commits"
		}
		subject = strings.ToValidUTF8(strings.TrimSpace(subject[:min(len(subject), 300)]), "")
		section.Entries = append(section.Entries, Entry{Kind: kindOfEntry(subject, Other), Markdown: markup.Text(subject), Text: subject, Item: true})
	}
	if len(section.Entries) > 0 {
		s.excerpt.Origin, s.excerpt.URL = Commits, s.excerpt.Compare
		s.add(section)
	}
}
