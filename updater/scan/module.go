package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfbump/tfbump/registryclient/source"
)

// A draft is a Module before the result is put together. It keeps no syntax
// tree, so that a large repository needs little memory.
type draft struct {
	Module
	findings
	locals []localCall
	// defaults are the calls that take their source or version from a variable's default.
	defaults []defaultUse
	files    []string // the real paths of those that it was read from
	backend  bool
	tofu     bool // it has something that only OpenTofu reads
}

type localCall struct {
	at   Note   // with no message
	path string // from the top, with its links
	dir  string // where that leads, once it is resolved
	args []string
}

type defaultUse struct {
	call     int
	variable string
}

// A reader gathers a folder's blocks, with overrides applied.
type reader struct {
	*draft
	// names is the scope of provider and core constraints, which Terraform allows
	// no references. partial marks files that Terragrunt adds to another module,
	// whose declarations are then not all here.
	names     scope
	partial   bool
	values    map[[2]string]term // locals and defaults, by the two steps that name them
	calls     map[string]*callBlock
	order     []*callBlock
	providers providerBlocks
	core      []coreBlock
	resources map[[3]string]*resource
	imports   []resource
	loose     []func() // what to read once every name is known
}

type coreBlock struct {
	entry
	block  place
	tool   source.Tool // empty if it is for the root's tool
	always bool        // OpenTofu 1.12 does not ignore it
}

type resource struct {
	kind, name string
	provider   string // its local name, if it is given
	at         place
}

func blockSchema(blocks ...string) *hcl.BodySchema {
	schema := &hcl.BodySchema{}
	for _, block := range blocks {
		words := strings.Fields(block)
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: words[0], LabelNames: words[1:]})
	}
	return schema
}

// blocks gives a body's blocks of some types, each written with its labels' names.
func (f *findings) blocks(in *file, body hcl.Body, types ...string) hcl.Blocks {
	content, _, diags := body.PartialContent(blockSchema(types...))
	f.errors = append(f.errors, notesOf(in.path, diags)...)
	return content.Blocks
}

func newReader(dir string) *reader {
	return &reader{
		draft:  &draft{Module: Module{Dir: dir}},
		values: map[[2]string]term{}, calls: map[string]*callBlock{}, resources: map[[3]string]*resource{},
		providers: providerBlocks{
			declared: map[string][]declaration{}, pinned: map[[2]string]*providerConfig{}, byName: map[string]source.Addr{},
		},
	}
}

// readModule reads a folder's files; open gives them.
func (r *reader) readModule(names []fileName, open func(string) *file) *draft {
	var files []*file
	for _, name := range names {
		f := open(name.path)
		files, r.files = append(files, f), append(r.files, f.path)
		if r.File == "" {
			r.File = name.path
		}
		if r.errors = append(r.errors, f.faults...); f.parsed != nil {
			r.readFile(f, f.parsed.Body, name)
		}
	}
	r.Line = max(r.Line, 1)
	r.finish(files)
	return r.draft
}

func (r *reader) readFile(f *file, body hcl.Body, name fileName) {
	var core []coreBlock
	for _, block := range r.blocks(f, body, "terraform", "language", "module name", "provider name", "locals", "variable name",
		"resource type name", "data type name", "ephemeral type name", "action type name", "check name", "import") {
		at := place{f, block.DefRange.Start}
		switch block.Type {
		case "terraform":
			if r.Line == 0 {
				r.File, r.Line = name.path, at.pos.Line
			}
			if required, ok := argumentsOf(block, f, r.names).find("required_version"); ok {
				core = append(core, coreBlock{entry: required, block: at, always: name.tofu})
				if name.tofu {
					core[len(core)-1].tool = source.OpenTofu
				}
			}
			r.readSettings(block, f, name.override)
		case "language":
			for _, inner := range r.blocks(f, block.Body, "compatible_with") {
				if required, ok := argumentsOf(inner, f, nil).find("opentofu"); ok {
					core, r.tofu = append(core, coreBlock{required, at, source.OpenTofu, true}), true
				}
			}
		case "module":
			r.readCall(block, f, name.override)
		case "provider":
			r.readProvider(block, f, name.override)
		case "locals":
			for _, local := range argumentsOf(block, f, r) {
				r.values[[2]string{"local", local.name}] = local.term
			}
		case "variable":
			if value, ok := argumentsOf(block, f, nil).find("default"); ok {
				r.values[[2]string{"var", block.Labels[0]}] = value.term
			}
		case "check":
			for _, data := range r.blocks(f, block.Body, "data type name") {
				r.readResource(data, f)
			}
		case "import":
			r.readImport(block, f)
		default:
			r.readResource(block, f)
		}
	}
	if name.override && core != nil {
		for _, old := range r.core {
			r.shadowed(old.entry, core[0].key)
		}
		r.core = nil
	}
	r.core = append(r.core, core...)
}

func (r *reader) readSettings(block *hcl.Block, f *file, override bool) {
	for _, inner := range r.blocks(f, block.Body, "required_providers", "backend type", "cloud", "state_store type") {
		if inner.Type == "required_providers" {
			r.readRequirements(block, inner, f, override)
		} else {
			r.backend = true
		}
	}
}

func (r *reader) shadowed(old entry, by place) {
	r.skip(old.key, "this %s has no effect: %s:%d overrides it", old.name, by.file.path, by.pos.Line)
}

func (r *reader) readResource(block *hcl.Block, f *file) {
	key := [3]string{block.Type, block.Labels[0], block.Labels[1]}
	if r.resources[key] == nil {
		r.resources[key] = &resource{kind: block.Labels[0], name: block.Labels[1], at: place{f, block.DefRange.Start}}
	}
	args := argumentsOf(block, f, r)
	r.resources[key].provider = cmp.Or(providerOf(args), r.resources[key].provider)
	if runs, ok := args.find("terraform_version"); ok && block.Type == "resource" && block.Labels[0] == "tfe_workspace" {
		r.loose = append(r.loose, func() { r.readWorkspace(block, runs) })
	}
}

// stepsIn gives the reference that an argument such as "provider" or "to" holds.
func stepsIn(args entries, name string) []string {
	arg, ok := args.find(name)
	if !ok {
		return nil
	}
	if text, ok := arg.literal(); ok { // JSON, or the quoted form of Terraform 0.11
		return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(".[]${}", c) })
	}
	node, _ := arg.expr.(hclsyntax.Node)
	return pathOf(node)
}

func providerOf(args entries) string {
	if steps := stepsIn(args, "provider"); len(steps) > 0 {
		return steps[0]
	}
	return ""
}

func (r *reader) readImport(block *hcl.Block, f *file) {
	args := argumentsOf(block, f, nil)
	if to := stepsIn(args, "to"); len(to) > 1 && to[0] != "module" {
		r.imports = append(r.imports, resource{to[0], to[1], providerOf(args), place{f, block.DefRange.Start}})
	}
}

// readWorkspace reads the version that a workspace of HCP Terraform runs.
func (r *reader) readWorkspace(block *hcl.Block, runs entry) {
	of := subject{source.Terraform.Addr(), "tfe_workspace." + block.Labels[1], []place{{runs.file, block.DefRange.Start}}}
	value, ok := runs.constant()
	if !ok || !strings.ContainsAny(value.String(), "0123456789") {
		r.skip(runs.key, "the terraform_version of %s is not a constant version", of.label)
		return
	}
	// init does not read it, so a fault in it breaks nothing.
	var own findings
	own.constraint(of, runs.key, value)
	for _, pin := range own.pins {
		if isVersion(pin.Value) {
			pin.Form = Exact
		}
		if slices.ContainsFunc(pin.via, func(h hop) bool { return h.target[0] == "var" }) {
			r.skip(runs.key, "the terraform_version of %s comes from a variable; put # tfbump:track terraform above its value", of.label)
			continue
		}
		r.pins = append(r.pins, pin)
	}
	r.skipped = append(r.skipped, append(own.skipped, own.errors...)...)
}

func (r *reader) lookup(steps []string) (definition, []string, bool) {
	if len(steps) < 2 {
		return definition{}, nil, false
	}
	value, ok := r.values[[2]string(steps)]
	return definition{value, r.Dir, steps[:2]}, steps[2:], ok
}

func (*reader) call(string, []string) (string, bool) { return "", false }

func (r *reader) finish(files []*file) {
	r.finishCore()
	r.finishProviders()
	r.finishCalls(files)
	for _, read := range r.loose {
		read()
	}
	types := map[string]bool{}
	for key := range r.resources {
		types[key[1]] = true
	}
	r.Types = slices.Sorted(maps.Keys(types))

	if !slices.ContainsFunc(r.pins, func(pin candidate) bool { return len(pin.via) > 0 }) {
		return
	}
	used := uses{}
	for _, f := range files {
		for _, ref := range f.references("local", "var") {
			if len(ref.steps) > 1 {
				used.add(r.Dir, ref)
			}
		}
	}
	used.refuseShared(&r.findings)
}

func (r *reader) finishCore() {
	for _, c := range r.core {
		value, ok := c.constant()
		if !ok {
			r.skip(c.key, "%s is not a constant", c.name)
			continue
		}
		limit := r.constraint(subject{c.tool.Addr(), c.name, []place{c.block}}, c.key, value)
		limit.Ignored = !c.always
		if limit.Text != "" {
			r.Core = append(r.Core, limit)
		}
	}
}
