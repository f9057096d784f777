package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/tfbump/tfbump/scm"
)

const folder = "pull-requests"

// The states of a pull request.
const (
	Open   = "open"
	Closed = "closed"
	Merged = "merged"
)

// Record is a pull request's file: front matter that people may edit, the
// title as a heading, then the description.
type Record struct {
	Path      string   `yaml:"-"`
	Number    int      `yaml:"number"`
	State     string   `yaml:"state"`
	Draft     bool     `yaml:"draft"`
	Branch    string   `yaml:"branch"`
	Base      string   `yaml:"base"`
	Head      string   `yaml:"head"`
	Labels    []string `yaml:"labels,omitempty,flow"`
	Reviewers []string `yaml:"reviewers,omitempty,flow"`
	Teams     []string `yaml:"teams,omitempty,flow"`
	Assignees []string `yaml:"assignees,omitempty,flow"`
	Title     string   `yaml:"-"`
	Body      string   `yaml:"-"`
}

// Pull returns the pull request, whose URL is the path of the file.
func (r *Record) Pull() scm.Pull {
	return scm.Pull{Number: r.Number, URL: r.Path, Branch: r.Branch, Base: r.Base, Head: r.Head, Title: r.Title, Body: r.Body, Draft: r.Draft}
}

// readRecords returns a repository's files, oldest first.
func readRecords(gitDir string) ([]*Record, error) {
	dir := filepath.Join(gitDir, folder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var records []*Record
	for _, entry := range entries {
		if ours, _ := filepath.Match("[0-9]*.md", entry.Name()); !ours {
			continue
		}
		r := &Record{Path: filepath.Join(dir, entry.Name())}
		if err := r.read(); err != nil {
			return nil, fmt.Errorf("%s: %w; mend or delete the file", r.Path, err)
		}
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.Number, b.Number) })
	return records, nil
}

func (r *Record) read() error {
	data, err := os.ReadFile(r.Path)
	if err != nil {
		return err
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	front, text, ok := strings.Cut(text, "\n---\n")
	if !ok {
		return errors.New("the front matter is missing")
	}
	if err := yaml.Unmarshal([]byte(front), r); err != nil {
		return errors.New(yaml.FormatError(err, false, false))
	}
	if r.State = strings.ToLower(r.State); !slices.Contains([]string{Open, Closed, Merged}, r.State) {
		return fmt.Errorf("state is %q, not open, closed or merged", r.State)
	}
	heading, body, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	r.Title, r.Body = strings.TrimPrefix(heading, "# "), strings.TrimPrefix(body, "\n")
	return nil
}

// Save replaces the file.
func (r *Record) Save() error {
	front, err := yaml.Marshal(r)
	if err != nil {
		return err
	}
	return replace(r.Path, fmt.Sprintf("---\n%s---\n\n%s", front, page(r.Title, r.Body)))
}

func page(title, body string) string { return "# " + title + "\n\n" + body }

// replace is for callers that hold the folder's lock.
func replace(path, text string) error {
	if err := os.WriteFile(path+".tmp", []byte(text), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
