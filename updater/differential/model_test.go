package differential

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	goversion "github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The model predicts init with Terraform's own libraries and none of tfbump's
// code. It finds the starting states and the steps that were overlooked, which
// takes too many trials for the real program; every verdict of that is held
// against it.

// tree is the content of files, by path.
type tree = map[string]string

const lockName = ".terraform.lock.hcl"

// text is a string literal and its place.
type text struct {
	value string
	at    hcl.Range
}

type requirement struct {
	source  string
	version text
}

// folder is a module, with its overrides applied.
type folder struct {
	providers map[string]requirement // by local name
	legacy    []requirement          // provider blocks and resources, with a local name as source
	calls     map[string]requirement // by label
	core      string
}

func literal(expr hcl.Expression) text {
	value, _ := expr.Value(nil)
	return text{value.AsString(), expr.Range()}
}

func readFolder(files tree, dir string) (f folder, found bool) {
	f = folder{providers: map[string]requirement{}, calls: map[string]requirement{}}
	// The generator's override files sort last.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Dir(name) != dir || path.Ext(name) != ".tf" {
			continue
		}
		found = true
		file, diags := hclsyntax.ParseConfig([]byte(files[name]), name, hcl.InitialPos)
		if diags.HasErrors() {
			panic(diags)
		}
		for _, block := range file.Body.(*hclsyntax.Body).Blocks {
			f.read(block)
		}
	}
	return f, found
}

func (f *folder) read(block *hclsyntax.Block) {
	argument := func(name string) text {
		if attr := block.Body.Attributes[name]; attr != nil {
			return literal(attr.Expr)
		}
		return text{}
	}
	switch block.Type {
	case "terraform":
		f.core = cmp.Or(argument("required_version").value, f.core)
		for _, inner := range block.Body.Blocks {
			f.read(inner)
		}
	case "required_providers":
		for name, attr := range block.Body.Attributes {
			pairs, _ := hcl.ExprMap(attr.Expr)
			fields := map[string]text{}
			for _, pair := range pairs {
				fields[hcl.ExprAsKeyword(pair.Key)] = literal(pair.Value)
			}
			f.providers[name] = requirement{fields["source"].value, fields["version"]}
		}
	case "provider", "resource":
		name, _, _ := strings.Cut(block.Labels[0], "_")
		f.legacy = append(f.legacy, requirement{name, argument("version")})
	case "module":
		old := f.calls[block.Labels[0]]
		call := requirement{cmp.Or(argument("source").value, old.source), cmp.Or(argument("version"), old.version)}
		if source, ref, git := strings.Cut(call.source, "?ref=v"); git {
			call = requirement{source, text{ref, argument("source").at}}
		}
		f.calls[block.Labels[0]] = call
	}
}

// needs is what a root's graph asks for.
type needs struct {
	providers map[string][]string // constraints, by address
	core      []string
	// own are the requirements and calls that stand in the repository, in its folders dirs.
	own  []requirement
	dirs []string
}

func (w *world) needs(files tree, root string) (*needs, error) {
	n := &needs{providers: map[string][]string{}}
	return n, w.gather(n, files, root, true)
}

func (w *world) gather(n *needs, files tree, dir string, own bool) error {
	f, found := readFolder(files, dir)
	if !found {
		return fmt.Errorf("there is no folder %s", dir)
	}
	note := func(r requirement) {
		if own {
			n.own = append(n.own, r)
		}
	}
	if own {
		n.dirs = append(n.dirs, dir)
	}
	n.core = append(n.core, f.core)
	require := func(source string, version text) {
		source = strings.ToLower(source)
		n.providers[source] = append(n.providers[source], version.value)
		note(requirement{source, version})
	}
	for _, name := range slices.Sorted(maps.Keys(f.providers)) {
		require(f.providers[name].source, f.providers[name].version)
	}
	for _, r := range f.legacy {
		require(cmp.Or(f.providers[r.source].source, "hashicorp/"+r.source), r.version)
	}
	for _, label := range slices.Sorted(maps.Keys(f.calls)) {
		call := f.calls[label]
		if strings.HasPrefix(call.source, ".") {
			if err := w.gather(n, files, path.Join(dir, call.source), own); err != nil {
				return err
			}
			continue
		}
		address, subdir := splitSource(call.source)
		note(requirement{address, call.version})
		release := w.chooseModule(address, call.version.value)
		if release == "" {
			return fmt.Errorf("no release of %s matches %q", address, call.version.value)
		}
		if err := w.gather(n, w.packages[address+" "+release], cmp.Or(subdir, "."), false); err != nil {
			return err
		}
	}
	return nil
}

const gitPrefix = "git::https://"

func splitSource(source string) (address, subdir string) {
	address, subdir, _ = strings.Cut(strings.TrimPrefix(source, gitPrefix), "//")
	return address, subdir
}

func admits(constraint, release string) bool {
	return constraint == "" || goversion.MustConstraints(goversion.NewConstraint(constraint)).Check(goversion.Must(goversion.NewVersion(release)))
}

func providerAdmits(constraints []string, release string) bool {
	set := versions.Released
	if terms := slices.DeleteFunc(slices.Clone(constraints), func(c string) bool { return c == "" }); len(terms) > 0 {
		set = versions.MustMakeSet(versions.MeetingConstraintsStringRuby(strings.Join(terms, ", ")))
	}
	return set.Has(versions.MustParseVersion(release))
}

func newestOf(releases []string, fits func(string) bool) string {
	for _, release := range slices.Backward(releases) {
		if fits(release) {
			return release
		}
	}
	return ""
}

func (w *world) chooseModule(address, constraint string) string {
	return newestOf(w.releases[address], func(release string) bool { return admits(constraint, release) })
}

func (w *world) chooseProvider(address string, constraints []string) string {
	return newestOf(w.releases[address], func(release string) bool { return providerAdmits(constraints, release) })
}

var lockEntry = regexp.MustCompile(`provider "(?:registry\.[a-z.]+/)?(.+)" \{\n +version += "(.+)"\n(?: +constraints = "(.+)"\n)?`)

// lockColumn returns one of lockEntry's groups for each address.
func lockColumn(content string, group int) map[string]string {
	column := map[string]string{}
	for _, m := range lockEntry.FindAllStringSubmatch(content, -1) {
		column[m[1]] = m[group]
	}
	return column
}

func lockedVersions(content string) map[string]string    { return lockColumn(content, 2) }
func lockedConstraints(content string) map[string]string { return lockColumn(content, 3) }

// verdict is what init makes of a root.
type verdict int

const (
	fails   verdict = iota
	rewrite         // it installs, and changes the lock
	clean           // it installs, and any lock is as it should be
)

func (v verdict) String() string { return []string{"fails", "rewrites the lock", "is clean"}[v] }

// predict says what init would do, given the core version that runs.
func (w *world) predict(files tree, root, core string) (verdict, error) {
	n, err := w.needs(files, root)
	if err != nil {
		return fails, err
	}
	for _, constraint := range n.core {
		if !admits(constraint, core) {
			return fails, fmt.Errorf("%s %s does not meet %q", w.tool, core, constraint)
		}
	}
	content, hasLock := files[path.Join(root, lockName)]
	locked := lockedVersions(content)
	for address, constraints := range n.providers {
		if release, ok := locked[address]; ok && !providerAdmits(constraints, release) || !ok && w.chooseProvider(address, constraints) == "" {
			return fails, fmt.Errorf("%s, locked at %q, does not meet %q", address, release, constraints)
		}
	}
	if hasLock && !slices.Equal(slices.Sorted(maps.Keys(locked)), slices.Sorted(maps.Keys(n.providers))) {
		return rewrite, fmt.Errorf("the lock has %v, and the root needs %v", locked, n.providers)
	}
	return clean, nil
}

// fits reports whether a root installs with the core version that it says it runs.
func (w *world) fits(files tree, root string) (verdict, error) {
	return w.predict(files, root, cmp.Or(strings.TrimSpace(files[w.versionFile()]), w.core))
}
