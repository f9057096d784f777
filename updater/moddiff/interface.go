// Package moddiff compares the interfaces of two versions of a module, and
// holds the difference against a caller.
package moddiff

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/terraform-config-inspect/tfconfig"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

// Interface is what a module's callers depend on, as plain data. All but its
// variables, outputs and aliases include the local modules that it calls.
type Interface struct {
	Variables map[string]Variable
	Outputs   map[string]Output
	Aliases   map[string]bool // the provider configurations that a caller must pass, such as aws.dns
	// Objects holds resources and module calls by address, without instance keys.
	Objects map[string]Object
	Moved   map[string]string // by old address
	Dropped map[string]bool   // the addresses in removed blocks
	// Providers and Core are the least versions allowed; zero allows any.
	Providers map[string]version.Version
	Core      version.Version
}

// Variable is an input.
type Variable struct {
	Shape               Shape
	Default             string // JSON
	Required, Sensitive bool
	Deprecated          string
}

// Output is an output value.
type Output struct {
	Type       string
	Sensitive  bool
	Deprecated string
}

// Object is something that has state.
type Object struct {
	Repeat string // count, for_each or empty
	// Source and Version are those of a module that is not local, whose contents are unknown.
	Source, Version string
}

// ErrUnreadable matches the failure to read a module that is there, which another try will not mend.
var ErrUnreadable = errors.New("the module cannot be read")

// maxObjects stops modules that call each other many times over.
const maxObjects = 20000

// Read reads the module in dir. The error matches fs.ErrNotExist if there is none.
func Read(ctx context.Context, files fs.FS, dir string, tool source.Tool) (*Interface, error) {
	r := reader{files: files, tool: tool, folders: map[string]*folder{}}
	top, err := r.folder(ctx, dir)
	if err != nil {
		return nil, err
	}
	r.all = Interface{
		Variables: map[string]Variable{}, Outputs: map[string]Output{}, Aliases: map[string]bool{}, Objects: map[string]Object{},
		Moved: map[string]string{}, Dropped: map[string]bool{}, Providers: map[string]version.Version{},
	}
	for name, v := range top.Variables {
		var value bytes.Buffer
		encoder := json.NewEncoder(&value)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(v.Default) // It was decoded from JSON.
		r.all.Variables[name] = Variable{shapeOf(v.Type), strings.TrimSpace(value.String()), v.Required, v.Sensitive, v.Deprecated}
	}
	for name, o := range top.Outputs {
		r.all.Outputs[name] = Output{shapeOf(o.Type).String(), o.Sensitive, o.Deprecated}
	}
	for _, need := range top.RequiredProviders {
		for _, alias := range need.ConfigurationAliases {
			if alias.Alias != "" { // The default one is inherited.
				r.all.Aliases[alias.Name+"."+alias.Alias] = true
			}
		}
	}
	return &r.all, r.walk(ctx, []string{dir}, "")
}

type reader struct {
	files   fs.FS
	tool    source.Tool
	folders map[string]*folder
	all     Interface
}

// walk adds the last folder of a chain of calls, under the address prefix.
func (r *reader) walk(ctx context.Context, chain []string, prefix string) error {
	dir := chain[len(chain)-1]
	f, err := r.folder(ctx, dir)
	if err != nil {
		return err
	}
	if len(r.all.Objects) > maxObjects {
		return fmt.Errorf("%w: it has more than %d resources and modules", ErrUnreadable, maxObjects)
	}
	r.all.Core = floor(r.all.Core, source.KindCore, f.RequiredCore)
	for local, need := range f.RequiredProviders {
		if addr, err := source.ParseProvider(cmp.Or(need.Source, local)); err == nil && local != "terraform" {
			name := addr.Dep().Name
			r.all.Providers[name] = floor(r.all.Providers[name], source.KindProvider, need.VersionConstraints)
		}
	}
	for from, to := range f.moved {
		r.all.Moved[prefix+from] = prefix + to
	}
	for _, from := range f.dropped {
		r.all.Dropped[prefix+from] = true
	}
	for name := range f.ManagedResources {
		r.all.Objects[prefix+name] = Object{Repeat: f.repeat[name]}
	}
	for _, label := range slices.Sorted(maps.Keys(f.ModuleCalls)) {
		call, name := f.ModuleCalls[label], "module."+label
		addr, _ := source.ParseModule(call.Source) // One that is not constant is opaque like a remote one.
		child := path.Join(dir, addr.Path)
		if addr.Type != source.Local || !fs.ValidPath(child) || slices.Contains(chain, child) {
			r.all.Objects[prefix+name] = Object{f.repeat[name], cmp.Or(addr.String(), "unknown"), cmp.Or(call.Version, addr.Ref)}
			continue
		}
		r.all.Objects[prefix+name] = Object{Repeat: f.repeat[name]}
		if err := r.walk(ctx, append(chain, child), prefix+name+"."); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: it calls %s, which holds no module", ErrUnreadable, child)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func floor(least version.Version, kind source.Kind, constraints []string) version.Version {
	for _, text := range constraints {
		if set, err := constraint.Parse(kind, text); err == nil && least.Less(set.Floor()) {
			least = set.Floor()
		}
	}
	return least
}

// folder is one folder with its overrides applied, and what tfconfig does not read.
type folder struct {
	*tfconfig.Module
	repeat  map[string]string
	moved   map[string]string
	dropped []string
}

func (r *reader) folder(ctx context.Context, dir string) (*folder, error) {
	if f, ok := r.folders[dir]; ok {
		return f, nil
	}
	// tfconfig's own loader skips OpenTofu's files, and takes what does not parse for HCL 1.
	files, err := scan.ParseFolder(ctx, r.files, dir, r.tool)
	if _, fault := errors.AsType[scan.Fault](err); fault {
		err = fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	if err != nil {
		return nil, err
	}
	f := &folder{Module: tfconfig.NewModule(dir), repeat: map[string]string{}, moved: map[string]string{}}
	for _, file := range files {
		into := f.Module
		if file.Override {
			into = tfconfig.NewModule(dir)
		}
		if err := inspect(file, into); err != nil {
			return nil, err
		}
		if file.Override {
			f.override(into)
		}
		f.readState(file.Body)
	}
	r.folders[dir] = f
	return f, nil
}

// inspect ignores diagnostics: tfconfig reads on after them, and reports valid OpenTofu as faulty.
func inspect(file scan.File, into *tfconfig.Module) (err error) {
	if diags := checkCost(file); diags != nil {
		return fmt.Errorf("%w: %s:%d: %s", ErrUnreadable, file.Path, diags[0].Subject.Start.Line, diags[0].Summary)
	}
	defer func() {
		// It panics on a Stacks block and on an infinite default.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %s: %v", ErrUnreadable, file.Path, cause)
		}
	}()
	_ = tfconfig.LoadModuleFromFile(file.File, into)
	return nil
}

// override merges as Terraform does. tfconfig would replace whole blocks, and add up constraints.
func (f *folder) override(with *tfconfig.Module) {
	for name, v := range with.Variables {
		if base := f.Variables[name]; base != nil {
			base.Type, base.Deprecated, base.Sensitive = cmp.Or(v.Type, base.Type), cmp.Or(v.Deprecated, base.Deprecated), v.Sensitive || base.Sensitive
			if !v.Required {
				base.Default, base.Required = v.Default, false
			}
		}
	}
	for name, o := range with.Outputs {
		if base := f.Outputs[name]; base != nil {
			base.Type, base.Deprecated, base.Sensitive = cmp.Or(o.Type, base.Type), cmp.Or(o.Deprecated, base.Deprecated), o.Sensitive || base.Sensitive
		}
	}
	for name, call := range with.ModuleCalls {
		if base := f.ModuleCalls[name]; base != nil {
			base.Source, base.Version = cmp.Or(call.Source, base.Source), cmp.Or(call.Version, base.Version)
		}
	}
	for name, need := range with.RequiredProviders {
		if need.Source != "" || len(need.VersionConstraints) > 0 {
			f.RequiredProviders[name] = need
		}
	}
	if len(with.RequiredCore) > 0 {
		f.RequiredCore = with.RequiredCore
	}
}

// readState reads what decides the addresses of objects.
func (f *folder) readState(body hcl.Body) {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "moved"}, {Type: "removed"},
		{Type: "resource", LabelNames: []string{"type", "name"}}, {Type: "module", LabelNames: []string{"name"}},
	}})
	schema := &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "from"}, {Name: "to"}, {Name: "count"}, {Name: "for_each"}}}
	for _, block := range content.Blocks {
		inner, _, _ := block.Body.PartialContent(schema)
		switch name := strings.TrimPrefix(block.Type+"."+strings.Join(block.Labels, "."), "resource."); {
		case block.Type == "moved":
			f.moved[address(inner.Attributes["from"])] = address(inner.Attributes["to"])
		case block.Type == "removed":
			f.dropped = append(f.dropped, address(inner.Attributes["from"]))
		case inner.Attributes["for_each"] != nil:
			f.repeat[name] = "for_each"
		case inner.Attributes["count"] != nil:
			f.repeat[name] = "count"
		}
	}
}

func address(attribute *hcl.Attribute) string {
	if attribute == nil {
		return ""
	}
	traversal, _ := hcl.AbsTraversalForExpr(attribute.Expr) // What is no address covers nothing.
	var names []string
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return strings.Join(names, ".")
}
