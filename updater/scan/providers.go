package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/terraform-config-inspect/tfconfig"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/scan/syntax"
)

type providerBlocks struct {
	declared map[string][]declaration // by local name
	configs  []*providerConfig
	pinned   map[[2]string]*providerConfig // by name and alias
	byName   map[string]source.Addr
}

// A declaration is an entry of required_providers.
type declaration struct {
	entry
	source  string
	version *entry
	blocks  []place
}

// A providerConfig is a provider block, which may have a version in the old manner.
type providerConfig struct {
	name    string
	version *entry
	block   place
}

// oneBlock is a body that shows only one of its blocks.
type oneBlock struct {
	hcl.Body
	block *hcl.Block
}

func (b oneBlock) PartialContent(*hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	return &hcl.BodyContent{Blocks: hcl.Blocks{b.block}}, b.Body, nil
}

// inspect has terraform-config-inspect read one required_providers block. It is
// shown no more, as it would merge overrides wrongly, evaluate every default and
// reject some of OpenTofu's syntax.
func inspect(settings, required *hcl.Block, f *file) (map[string]*tfconfig.ProviderRequirement, hcl.Diagnostics) {
	shown := *settings
	shown.Body = oneBlock{settings.Body, required}
	module := tfconfig.NewModule("")
	diags := tfconfig.LoadModuleFromFile(&hcl.File{Body: oneBlock{settings.Body, &shown}, Bytes: f.content}, module)
	return module.RequiredProviders, diags
}

// isPlain reports whether a requirement is made of constants and references,
// which alone are safe to evaluate.
func isPlain(requirement term) bool {
	if syntax.CheckCost(requirement.expr) != nil { // {a = "1", b = …}.a is constant whatever b is.
		return false
	}
	items := entriesOf(requirement)
	if items == nil {
		_, ok := requirement.constant()
		return ok
	}
	return !slices.ContainsFunc(items, func(item entry) bool {
		if item.name != "configuration_aliases" {
			_, ok := item.constant()
			return !ok || item.name == ""
		}
		aliases, diags := hcl.ExprList(item.expr)
		return diags.HasErrors() || slices.ContainsFunc(aliases, func(alias hcl.Expression) bool {
			_, diags := hcl.AbsTraversalForExpr(alias)
			return diags.HasErrors()
		})
	})
}

func (r *reader) readRequirements(settings, required *hcl.Block, f *file, override bool) {
	all := argumentsOf(required, f, r.names)
	if at := slices.IndexFunc(all, func(e entry) bool { return !isPlain(e.term) }); at >= 0 {
		r.fail(all[at].key, "the requirement %s must be a string, or an object with a constant source and version", all[at].name)
		return
	}
	inspected, diags := inspect(settings, required, f)
	r.errors = append(r.errors, notesOf(f.path, diags)...)
	for _, e := range all {
		d := declaration{entry: e, blocks: []place{{f, settings.DefRange.Start}, {f, required.DefRange.Start}, e.key}}
		if known := inspected[e.name]; known != nil { // It leaves out an empty object.
			d.source = known.Source
		}
		items := entriesOf(e.term)
		if from, ok := items.find("source"); ok {
			d.blocks = append(d.blocks, from.key)
			if value, _ := from.constant(); len(from.expr.Variables()) > 0 { // It gives a reference's text.
				d.source = value.String()
			}
		}
		if version, ok := items.find("version"); ok {
			d.version = &version
		} else if items == nil {
			d.version = &e
		}
		if override {
			for _, old := range r.providers.declared[e.name] {
				if old.version != nil {
					r.shadowed(*old.version, e.key)
				}
			}
			delete(r.providers.declared, e.name)
		}
		r.providers.declared[e.name] = append(r.providers.declared[e.name], d)
	}
}

func (r *reader) readProvider(block *hcl.Block, f *file, override bool) {
	config := &providerConfig{name: block.Labels[0], block: place{f, block.DefRange.Start}}
	args := argumentsOf(block, f, r.names)
	key := [2]string{config.name}
	if alias, ok := args.find("alias"); ok {
		key[1], _ = alias.literal()
	}
	if version, ok := args.find("version"); ok {
		if old := r.providers.pinned[key]; override && old != nil {
			r.shadowed(*old.version, version.key)
			old.version = nil
		}
		config.version, r.providers.pinned[key] = &version, config
	}
	r.providers.configs = append(r.providers.configs, config)
}

// impliedProvider is what a local name means where no source says otherwise.
func impliedProvider(name string) string {
	if name == "terraform" {
		return "terraform.io/builtin/terraform"
	}
	return name
}

func (r *reader) finishProviders() {
	required := requirements{}
	require := func(of subject, at place, version *entry) {
		if of.addr.BuiltIn() {
			return
		}
		needed := Requirement{Addr: of.addr, File: at.file.path, Line: at.pos.Line}
		if version != nil {
			if value, ok := version.constant(); !ok {
				r.fail(version.key, "the version of %s must be a constant", of.label)
			} else if limit := r.constraint(of, version.key, value); limit.Text != "" {
				needed.Constraints = []Constraint{limit}
			}
		}
		required.add(needed)
	}

	byName := r.providers.byName
	var declared, unversioned []declaration
	for _, name := range slices.Sorted(maps.Keys(r.providers.declared)) {
		declared = append(declared, r.providers.declared[name]...)
	}
	for _, d := range declared {
		addr, err := source.ParseProvider(cmp.Or(d.source, impliedProvider(d.name)))
		byName[d.name] = addr
		switch {
		case err != nil:
			r.fail(d.key, "%s: %v", d.name, err)
			continue
		case addr.BuiltIn():
			r.skip(d.key, "the provider %s is built in, and has no version of its own", d.name)
		case d.version == nil:
			unversioned = append(unversioned, d)
		}
		require(subject{addr, d.name, d.blocks}, d.key, d.version)
	}
	use := func(name string, version *entry, block place) {
		addr, known := byName[name]
		if !known && (version != nil || !r.partial) {
			addr, _ = source.ParseProvider(impliedProvider(name)) // A name that is not valid implies nothing.
		}
		if addr.Type == source.Provider {
			require(subject{addr, name, []place{block}}, block, version)
		}
	}
	for _, config := range r.providers.configs {
		use(config.name, config.version, config.block)
	}
	users := slices.DeleteFunc(r.imports, func(to resource) bool { return r.resources[[3]string{"resource", to.kind, to.name}] != nil })
	for _, res := range r.resources {
		users = append(users, *res)
	}
	slices.SortFunc(users, func(a, b resource) int {
		return cmp.Or(strings.Compare(a.at.file.path, b.at.file.path), a.at.pos.Byte-b.at.pos.Byte)
	})
	for _, user := range users {
		prefix, _, _ := strings.Cut(user.kind, "_")
		use(cmp.Or(user.provider, prefix), nil, user.at)
	}

	// A version is added only where the module has none for that provider.
	for _, d := range unversioned {
		if addr := byName[d.name]; len(required[addr].Constraints) == 0 {
			if limit := r.absent(subject{addr, d.name, d.blocks}, d.place(), d.key.pos.Line); limit.Pin != NoPin {
				required.add(Requirement{Addr: addr, Constraints: []Constraint{limit}})
			}
		}
	}
	r.Providers = required.sorted()
}

type requirements map[source.Addr]Requirement

// add keeps the place of a provider's first requirement.
func (all requirements) add(needed Requirement) {
	first, ok := all[needed.Addr]
	if !ok {
		first = needed
		first.Constraints = nil
	}
	first.Constraints = append(first.Constraints, needed.Constraints...)
	all[needed.Addr] = first
}

func (all requirements) sorted() []Requirement {
	return slices.SortedFunc(maps.Values(all), func(a, b Requirement) int {
		return cmp.Or(strings.Compare(a.Addr.Path, b.Addr.Path), strings.Compare(a.Addr.Host, b.Addr.Host))
	})
}
