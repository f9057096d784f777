package scan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfbump/tfbump/registryclient/source"
)

// A callBlock is a module block with its overrides.
type callBlock struct {
	label  string
	blocks []place
	args   map[string]entry
	brace  place // of the block that has the source
}

func (r *reader) readCall(block *hcl.Block, f *file, override bool) {
	c := r.calls[block.Labels[0]]
	if c == nil || !override {
		c = &callBlock{label: block.Labels[0], args: map[string]entry{}}
		r.calls[c.label], r.order = c, append(r.order, c)
	}
	c.blocks = append(c.blocks, place{f, block.DefRange.Start})
	for _, arg := range argumentsOf(block, f, r) {
		if old, ok := c.args[arg.name]; ok && (arg.name == "version" || arg.name == "source" && hasQuery(old.term)) {
			r.shadowed(old, arg.key)
		}
		if c.args[arg.name] = arg; arg.name == "source" {
			c.brace = braceOf(block, f)
		}
	}
}

func hasQuery(source term) bool {
	text, _ := source.literal()
	return strings.Contains(text, "?")
}

func (c *callBlock) inputs() []Use {
	var inputs []Use
	for _, name := range slices.Sorted(maps.Keys(c.args)) {
		if !slices.Contains([]string{"source", "version", "count", "for_each", "providers", "depends_on", "lifecycle"}, name) {
			inputs = append(inputs, c.args[name].key.use(name))
		}
	}
	return inputs
}

func (c *callBlock) providers() (passed []Use) {
	arg, ok := c.args["providers"]
	if !ok {
		return nil
	}
	pairs, _ := hcl.ExprMap(arg.expr) // Terraform refuses anything else.
	for _, pair := range pairs {
		key, _ := hcl.AbsTraversalForExpr(pair.Key)
		passed = append(passed, arg.key.use(strings.Join(stepsOf(key), ".")))
	}
	return passed
}

func (r *reader) finishCalls(files []*file) {
	index := map[string]int{}
	for _, c := range r.order {
		if call, remote := r.finishCall(c); remote {
			index[c.label] = len(r.Calls)
			r.Calls = append(r.Calls, call)
		}
	}
	if len(r.Calls) == 0 {
		return
	}
	for _, f := range files {
		for _, ref := range f.references("module.") {
			if len(ref.steps) < 3 || ref.steps[0] != "module" {
				continue
			}
			at, ok := index[ref.steps[1]]
			if !ok {
				continue
			}
			steps, args := ref.steps[2:], r.calls[ref.steps[1]].args
			if args["count"].name != "" || args["for_each"].name != "" {
				steps = steps[1:] // the instance's key
			}
			if outputs := &r.Calls[at].Outputs; len(steps) > 0 && steps[0] != "" {
				// An expression and the one within it may both name the output.
				if use := ref.at.use(steps[0]); len(*outputs) == 0 || (*outputs)[len(*outputs)-1] != use {
					*outputs = append(*outputs, use)
				}
			}
		}
	}
}

// unknown is the address of a call whose source or version cannot be known.
func unknown(label string) source.Addr {
	return source.Addr{Type: source.Other, URL: "module." + label}
}

func (r *reader) finishCall(c *callBlock) (call Call, remote bool) {
	call = Call{Label: c.label, File: c.blocks[0].file.path, Line: c.blocks[0].pos.Line, Addr: unknown(c.label), Args: c.inputs(), Providers: c.providers()}
	from, ok := c.args["source"]
	if !ok {
		r.fail(c.blocks[0], "module %s has no source", c.label)
		return call, false
	}
	governing := append(c.blocks, from.key)
	call.Hold = hold(from.file, governing...)
	value, ok := from.constant()
	if !ok {
		r.skip(from.key, "the source of %s is not a constant", c.label)
		return call, true
	}
	addr, err := source.ParseModule(value.String())
	if err == nil && addr.Type == source.Registry && strings.HasPrefix(value.String(), "tfr:") {
		r.fail(from.key, "%s: only Terragrunt reads tfr://; write the registry address and a version", c.label)
		return call, true
	}
	if err != nil {
		r.fail(from.key, "%s: %v", c.label, err)
		return call, true
	}
	of := subject{addr, c.label, governing}
	version, versioned := c.args["version"]
	var limit constant
	if versioned {
		limit, ok = version.constant()
	}
	switch {
	case versioned && addr.Type != source.Registry:
		r.fail(version.key, "%s has a version, which only a registry module may; for git, write ?ref= in the source", c.label)
		call.Version = version.key.constraint(limit.String(), NoPin)
	case versioned && !ok:
		r.skip(version.key, "the version of %s is not a constant", c.label)
		return call, true
	case versioned:
		call.Version = r.constraint(of, version.key, limit)
	case addr.Type == source.Registry:
		call.Version = r.absent(of, c.brace, from.key.pos.Line)
	}
	if addr.Type == source.Local {
		local := localCall{at: from.key.note(""), path: path.Join(r.Dir, addr.Path)}
		for _, arg := range call.Args {
			local.args = append(local.args, arg.Name)
		}
		r.locals = append(r.locals, local)
		return call, false
	}
	call.Addr = addr
	if addr.Type != source.Registry {
		call.Addr, call.Version.Pin = r.sourcePin(of, from, value)
	}
	r.tofu = r.tofu || addr.Type == source.OCI
	for _, p := range slices.Concat(value, limit) {
		for _, h := range p.via {
			if h.target[0] == "var" {
				r.defaults = append(r.defaults, defaultUse{len(r.Calls), h.target[1]})
			}
		}
	}
	return call, true
}

// sourcePin records the pin within a source, or why it has none.
func (f *findings) sourcePin(of subject, from entry, value constant) (source.Addr, PinID) {
	switch of.addr.Type {
	case source.Archive:
		f.skip(from.key, "%s is downloaded from a URL, which has no list of versions", of.label)
	case source.Other:
		f.skip(from.key, "%s comes from %s, which has no list of versions", of.label, of.addr)
	default:
		of.addr.Ref = tagRefs.ReplaceAllString(of.addr.Ref, "")
		return of.addr, f.reference(of, from.key, place{from.file, from.expr.Range().End}, value)
	}
	return of.addr, NoPin
}

// readTests follows readModule, and gives a draft of what the module's tests add.
// Their paths start from the module's folder, wherever the test file is.
func (r *reader) readTests(tool source.Tool, names []fileName, open func(string) *file) *draft {
	declared := r.providers.byName
	r = newReader(r.Dir)
	r.providers.byName = declared
	for _, name := range names {
		f := open(name.path)
		if r.errors = append(r.errors, f.faults...); f.parsed == nil {
			continue
		}
		for _, block := range r.blocks(f, f.parsed.Body, "provider name") {
			if tool == source.OpenTofu { // Terraform installs no provider for a test's block.
				r.readProvider(block, f, false)
			}
		}
		for _, run := range r.blocks(f, f.parsed.Body, "run name") {
			for _, module := range r.blocks(f, run.Body, "module") {
				module.Labels = run.Labels
				r.readCall(module, f, false)
			}
		}
	}
	r.finishProviders()
	r.finishCalls(nil)
	for i := range r.Calls {
		r.Calls[i].Opaque = true // Its inputs are the test's variables.
	}
	return r.draft
}
