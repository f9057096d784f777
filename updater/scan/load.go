package scan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/lock"
	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// A folder is a module's, as each tool reads it.
type folder struct {
	dir           string
	names, tested []fileName
	module, tests views
	locked        bool
	lock          *lock.File
	lockDigest    string
	lockFaults    []Note
	marked        []*file // those with a "tfbump:" comment
}

// views are one draft twice, unless the tools read the folder differently.
type views struct{ terraform, opentofu *draft }

func (v views) of(tool source.Tool) *draft {
	if tool == source.OpenTofu {
		return v.opentofu
	}
	return v.terraform
}

func (v views) each() []*draft { return slices.Compact([]*draft{v.terraform, v.opentofu}) }

func (f *folder) drafts() []*draft { return append(f.module.each(), f.tests.each()...) }

// load reads folders and all that they call, one round for each level of calls.
func (s *scanner) load(dirs []string) {
	for len(dirs) > 0 && s.err() == nil {
		var round []*folder
		var wanted []string
		for _, dir := range dirs {
			if s.folders[dir] == nil {
				f := s.survey(dir)
				s.folders[dir], round = f, append(round, f)
				wanted = append(append(wanted, paths(f.names)...), paths(f.tested)...)
				if f.locked {
					wanted = append(wanted, path.Join(dir, lock.Name))
				}
			}
		}
		s.prefetch(wanted)
		dirs = slices.Concat(inParallel(round, s.readFolder)...)
	}
}

func (s *scanner) survey(dir string) *folder {
	f := &folder{dir: dir, names: s.names(dir, false)}
	if !s.whole {
		f.names = readBy(s.Tool, f.names)
		return f
	}
	entries, _ := s.list(dir)
	if _, ours := s.entered[dir]; ours {
		f.locked, f.tested = findEntry(entries, lock.Name) != nil, s.names(dir, true)
		if tests := findEntry(entries, "tests"); tests != nil && tests.IsDir() {
			f.tested = append(f.tested, s.names(path.Join(dir, "tests"), true)...)
		}
	}
	return f
}

// cores is shared by all scans, as the processor is. Parsing more folders at once
// is no faster, and syntax trees take fifty times the room of their text.
var cores = make(chan struct{}, runtime.GOMAXPROCS(0))

func takeCore() (release func()) {
	cores <- struct{}{}
	return func() { <-cores }
}

// readFolder returns the folders that f calls.
func (s *scanner) readFolder(f *folder) (callees []string) {
	defer takeCore()()
	files := map[string]*file{}
	open := func(name string) *file {
		if files[name] == nil {
			read := s.parse(name)
			if files[name] = read; read.marked {
				text := *read
				text.parsed, text.objects = nil, nil
				f.marked = append(f.marked, &text)
			}
		}
		return files[name]
	}
	read := func(tool source.Tool) (module, tests *draft) {
		r := newReader(f.dir)
		r.partial = s.sourced[f.dir]
		module = r.readModule(readBy(tool, f.names), open)
		return module, r.readTests(tool, readBy(tool, f.tested), open)
	}
	f.module.opentofu, f.tests.opentofu = read(source.OpenTofu)
	f.module.terraform, f.tests.terraform = f.module.opentofu, f.tests.opentofu
	if hasTofu(f.names) || hasTofu(f.tested) || len(f.tests.opentofu.Providers) > 0 {
		f.module.terraform, f.tests.terraform = read(source.Terraform)
	}
	for _, d := range f.drafts() {
		s.resolveCalls(d)
		callees = append(callees, d.callees()...)
	}
	if f.locked {
		s.readLock(f)
	}
	return callees
}

func (s *scanner) readLock(f *folder) {
	read := s.open(path.Join(f.dir, lock.Name), edit.HCL)
	if f.lockFaults = read.faults; f.lockFaults == nil {
		f.lockFaults = notesOf(read.path, syntax.Check(read.path, read.content, false))
	}
	if f.lockFaults == nil {
		parsed, err := s.parseLock(read)
		f.lock, f.lockDigest, f.lockFaults = parsed, read.digest, notesOf(read.path, err)
	}
}

// parseLock parses each text once, as the locks of many roots tend to be the same.
func (s *scanner) parseLock(read *file) (*lock.File, error) {
	if same, ok := s.locks.Load(read.digest); ok {
		parsed := *same.(*lock.File)
		parsed.Path = read.path
		return &parsed, nil
	}
	parsed, err := lock.Parse(read.path, read.content)
	if err == nil {
		s.locks.Store(read.digest, parsed)
	}
	return parsed, err
}

// resolveCalls finds the folder of each local call, and drops those that have none.
func (s *scanner) resolveCalls(d *draft) {
	var kept []localCall
	for _, call := range d.locals {
		var err error
		if call.dir, err = s.folder(call.path); err == nil {
			kept = append(kept, call)
			continue
		}
		remedy := "correct the path, or exclude " + d.Dir
		if s.whole && errors.Is(err, errOutside) {
			remedy = "correct the path or, outside a git repository, run tfbump in a folder that holds both"
		}
		call.at.Message = fmt.Sprintf("cannot read the local module %s: %v; %s", call.path, err, remedy)
		d.errors = append(d.errors, call.at)
	}
	d.locals = kept
}

func (d *draft) callees() []string {
	dirs := make([]string, len(d.locals))
	for i, call := range d.locals {
		dirs[i] = call.dir
	}
	return dirs
}

var assignment = regexp.MustCompile(`(?m)(?:^|[{,\x{feff}])\s*"?([\w-]+)"?\s*[=:]`)

// refuseOverridden gives up on each call that takes its version from a default
// which a caller or a .tfvars file replaces.
func (s *scanner) refuseOverridden(variableFiles []string, units []*unit) {
	var all []*draft
	for _, dir := range slices.Sorted(maps.Keys(s.folders)) {
		all = append(all, s.folders[dir].drafts()...)
	}
	if !slices.ContainsFunc(all, func(d *draft) bool { return len(d.defaults) > 0 }) {
		return
	}
	for _, u := range units {
		all = append(all, u.draft)
	}
	setBy := map[[2]string]string{} // by folder and variable
	for _, d := range all {
		for _, call := range d.locals {
			for _, arg := range call.args {
				setBy[[2]string{call.dir, arg}] = call.at.File
			}
		}
	}
	for _, name := range variableFiles {
		dir := path.Dir(name)
		for dir != "." && s.folders[dir] == nil {
			dir = path.Dir(dir)
		}
		for _, m := range assignment.FindAllSubmatch(s.open(name, edit.Text).content, -1) {
			setBy[[2]string{dir, string(m[1])}] = name
		}
	}
	for _, d := range all {
		for _, use := range d.defaults {
			by, call := setBy[[2]string{d.Dir, use.variable}], &d.Calls[use.call]
			if by == "" || call.Addr.Type == source.Other {
				continue
			}
			why := fmt.Sprintf("%s depends on var.%s, which %s sets", call.Label, use.variable, by)
			if strings.HasSuffix(by, ".tfvars") {
				why += "; put # tfbump:track above the value there"
			}
			if call.Version.Pin != NoPin {
				d.pins[call.Version.Pin-1].refusal = why
			} else {
				d.skipped = append(d.skipped, Note{call.File, call.Line, why})
			}
			call.Addr, call.Version = unknown(call.Label), Constraint{}
		}
	}
}

// reach lists the drafts that some lead to, each once and those first, with the
// calls that close a loop.
func (s *scanner) reach(tool source.Tool, from ...*draft) (reached []*draft, loops []Note) {
	active := map[*draft]bool{} // false once it is done
	var visit func(*draft)
	visit = func(d *draft) {
		if _, seen := active[d]; seen {
			return
		}
		active[d], reached = true, append(reached, d)
		for _, call := range d.locals {
			f := s.folders[call.dir]
			if active[f.module.of(tool)] {
				call.at.Message = fmt.Sprintf("the local module %s calls itself through this call", call.dir)
				loops = append(loops, call.at)
			}
			visit(f.module.of(tool))
		}
		active[d] = false
	}
	for _, d := range from {
		visit(d)
	}
	return reached, loops
}
