package scan

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/lock"
)

const (
	unitFile  = "terragrunt.hcl"
	stackFile = "terragrunt.stack.hcl"
)

func isUnit(name string) bool { return path.Base(strings.TrimSuffix(name, ".json")) == unitFile }

func isTerragrunt(name string) bool { return isUnit(name) || path.Base(name) == stackFile }

// A unit is a folder in which Terragrunt runs. Its draft has the call that its
// source makes, and what its generate blocks add.
type unit struct {
	*draft
	tool     source.Tool // as terraform_binary says
	included []string
}

// A config is one of Terragrunt's files. What its terms mean depends on the unit
// that reads it, so they have no scope yet.
type config struct {
	*file
	faults     []Note
	args       entries
	locals     entries
	includes   entries // their paths, by label
	generates  []*generated
	sources    []configSource // of the terraform block, or of a stack's units
	extraFlags bool
}

type configSource struct {
	entry
	label string // empty for the terraform block
	block place
}

// grunt reads a Terragrunt tree.
type grunt struct {
	*tree
	configs  map[string]*config
	registry string // see Options.TerragruntHost
}

func (g *grunt) parseConfig(name string) *config {
	c := &config{file: g.parse(name)}
	if c.faults = c.file.faults; c.parsed == nil {
		return c
	}
	body := c.parsed.Body
	c.args = argumentsOf(&hcl.Block{Body: body}, c.file, nil)
	// Other tools' files end in .hcl too, and an include may lack its label, so a
	// block of another shape is no fault.
	var lenient findings
	for _, block := range slices.Concat(
		lenient.blocks(c.file, body, "terraform", "locals", "include", "generate name", "unit name", "stack name"),
		lenient.blocks(c.file, body, "include name"),
	) {
		args, label := argumentsOf(block, c.file, nil), strings.Join(block.Labels, "")
		switch block.Type {
		case "locals":
			c.locals = append(c.locals, args...)
		case "include":
			if target, ok := args.find("path"); ok {
				target.name = label
				c.includes = append(c.includes, target)
			}
		case "generate":
			if contents, ok := args.find("contents"); ok {
				c.generates = append(c.generates, newGenerated(label, contents))
			}
		default:
			if from, ok := args.find("source"); ok && (block.Type == "terraform" || path.Base(name) == stackFile) {
				c.sources = append(c.sources, configSource{from, label, place{c.file, block.DefRange.Start}})
			}
			c.extraFlags = c.extraFlags || block.Type == "terraform" && bytes.Contains(c.content, []byte("extra_arguments"))
		}
	}
	return c
}

func (g *grunt) config(name string) *config {
	if g.configs[name] == nil {
		g.configs[name] = g.parseConfig(name)
	}
	return g.configs[name]
}

// readTerragrunt gives the units, the pins that belong to none, and the files
// that have a "tfbump:" comment.
func (s *scanner) readTerragrunt(found *inventory) (units []*unit, loose *findings, marked []*file) {
	g, loose := &grunt{s.tree, map[string]*config{}, s.TerragruntHost}, &findings{}
	for i, c := range inParallel(found.hcl, g.parseConfig) {
		g.configs[found.hcl[i]] = c
	}
	included := map[string]bool{}
	for _, name := range found.hcl {
		if isUnit(name) {
			u := g.readUnit(name)
			units = append(units, u)
			for _, parent := range u.included {
				included[parent] = true
			}
		}
	}
	// A terragrunt.hcl that others include, or that has no module, is a parent and is not run
	// itself. A lock shows that it has been.
	units = slices.DeleteFunc(units, func(u *unit) bool {
		empty := len(u.Calls)+len(u.locals)+len(u.errors)+len(s.names(u.Dir, false)) == 0
		return (empty || included[path.Join(u.Dir, unitFile)]) && !s.exists(path.Join(u.Dir, lock.Name))
	})
	units = slices.CompactFunc(units, func(a, b *unit) bool { return a.Dir == b.Dir })

	all, seen := []*findings{loose}, map[Note]bool{}
	s.sourced = map[string]bool{}
	for _, u := range units {
		all = append(all, &u.findings)
		s.sourced[u.Dir] = len(u.Calls)+len(u.locals) > 0
		for _, name := range append(u.included, path.Join(u.Dir, unitFile)) {
			seen[Note{File: name}] = true
		}
		for _, call := range u.Calls {
			seen[Note{File: call.File, Line: call.Line}] = true
		}
	}
	used := uses{}
	for _, name := range slices.Sorted(maps.Keys(g.configs)) {
		c := g.configs[name]
		c.addUses(used)
		if c.marked {
			marked = append(marked, c.file)
		}
		if s.selects(name) {
			g.readLoose(name, loose, seen)
		}
	}
	used.refuseShared(all...)
	return units, loose, marked
}

// readLoose reads what no unit has: a stack's sources, and those of shared files
// that every unit overrides or none includes. seen has the files and calls that units read.
func (g *grunt) readLoose(name string, loose *findings, seen map[Note]bool) {
	c, read := g.configs[name], seen[Note{File: name}]
	switch {
	case read:
	case isTerragrunt(name):
		loose.errors = append(loose.errors, c.faults...)
	case bytes.Contains(c.content, []byte("terraform {")):
		loose.skipped = append(loose.skipped, c.faults...)
	}
	own, d := &gruntScope{grunt: g, config: c, dir: path.Dir(name), own: path.Dir(name), unit: path.Dir(name)}, &draft{}
	for _, from := range c.sources {
		if !seen[from.key.note("")] {
			d.readSource(own, from, cmp.Or(from.label, own.label()), nil)
		}
	}
	if !read {
		d.readSettings([]*gruntScope{own})
	}
	loose.pins, loose.skipped = append(loose.pins, d.pins...), append(loose.skipped, append(d.skipped, d.errors...)...)
}

func (c *config) addUses(used uses) {
	for _, ref := range c.references("local") {
		if ref.steps[0] == "local" && len(ref.steps) > 1 {
			used.add(c.path, ref)
		}
		if at := slices.Index(ref.steps, "locals"); at > 0 && at+1 < len(ref.steps) {
			used.add(anyOwner, reference{ref.at, append([]string{"local"}, ref.steps[at+1:]...)})
		}
	}
}

func (g *grunt) readUnit(name string) *unit {
	dir := path.Dir(name)
	u := &unit{draft: &draft{Module: Module{Dir: dir, File: name, Line: 1}}}
	leaf := &gruntScope{grunt: g, config: g.config(name), dir: dir, own: dir, unit: dir}
	var layers []*gruntScope // Later ones win.
	for _, include := range leaf.config.includes {
		parent, ok := leaf.include(include)
		if !ok {
			u.skip(include.key, "this include cannot be found without running Terragrunt, so what it adds is not checked")
			continue
		}
		layers, u.included = append(layers, parent), append(u.included, parent.name)
	}
	layers = append(layers, leaf)

	inputs, opaque := map[string]Use{}, len(layers) <= len(leaf.config.includes)
	for _, layer := range layers {
		u.errors = append(u.errors, layer.config.faults...)
		if set, ok := layer.config.args.find("inputs"); ok {
			items := entriesOf(set.term)
			for _, item := range items {
				inputs[item.name] = item.key.use(item.name)
			}
			opaque = opaque || items == nil
		}
		opaque = opaque || layer.config.extraFlags
		if binary, ok := layer.config.args.find("terraform_binary"); ok {
			value, _ := layer.bind(binary).constant()
			u.tool = toolNamed(path.Base(value.String()))
		}
	}
	files, _ := g.list(dir)
	_, computed := inputs[""]
	delete(inputs, "")
	for _, entry := range files {
		opaque = opaque || computed || strings.Contains(entry.Name(), ".tfvars")
	}
	args := slices.SortedFunc(maps.Values(inputs), func(a, b Use) int { return strings.Compare(a.Name, b.Name) })

	u.readSettings(layers)
	for _, layer := range slices.Backward(layers) {
		if len(layer.config.sources) > 0 {
			u.readSource(layer, layer.config.sources[0], leaf.label(), args)
			for i := range u.Calls {
				u.Calls[i].Opaque = u.Calls[i].Opaque || opaque
			}
			break
		}
	}
	return u
}

// readSettings reads terraform_version_constraint and the generate blocks.
func (d *draft) readSettings(layers []*gruntScope) {
	r := newReader(d.Dir)
	r.draft, r.partial = d, true
	var core []coreBlock
	done := map[string]bool{}
	for _, layer := range slices.Backward(layers) {
		if required, ok := layer.config.args.find("terraform_version_constraint"); ok && core == nil {
			core = []coreBlock{{entry: layer.bind(required), block: required.key, always: true}}
		}
		for _, block := range layer.config.generates {
			if !done[block.name] {
				done[block.name] = true
				block.read(r, layer)
			}
		}
	}
	r.core = append(core, r.core...)
	r.finishCore()
	r.finishProviders()
}

// readSource adds the call that a source makes.
func (d *draft) readSource(in *gruntScope, from configSource, label string, args []Use) {
	call := Call{Label: label, File: from.key.file.path, Line: from.key.pos.Line, Addr: unknown(label), Args: args}
	call.Hold = hold(from.file, from.block, from.key)
	bound := in.bind(from.entry)
	value, ok := bound.constant()
	text := value.String()
	addr, err := source.ParseTerragrunt(text)
	if addr.Type == source.Registry && addr.Host == "" {
		addr.Host = in.registry
	}
	switch {
	case !ok:
		d.skip(from.key, "the source cannot be known without running Terragrunt")
	// Terragrunt takes for a path whatever is no URL.
	case addr.Type == source.Local || strings.HasPrefix(text, top) || addr.Type != source.Git && !strings.ContainsAny(text, ":?"):
		text, _, _ = strings.Cut(text, "?")
		local := localCall{at: from.key.note(""), path: in.path(in.unit, text)}
		for _, arg := range args {
			local.args = append(local.args, arg.Name)
		}
		if local.path != d.Dir {
			d.locals = append(d.locals, local)
		}
		return
	case err != nil:
		d.skip(from.key, "%v", err)
	case addr.Type == source.Registry && addr.Ref != "" && !isVersion(addr.Ref):
		d.skip(from.key, "the ?version= of a tfr source must be one version")
	default:
		call.Addr, call.Version.Pin = d.sourcePin(subject{addr, label, []place{from.block}}, bound, value)
		if addr.Type == source.Registry && addr.Ref != "" {
			call.Version = from.key.constraint(addr.Ref, call.Version.Pin)
		}
	}
	d.Calls = append(d.Calls, call)
}
