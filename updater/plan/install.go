package plan

import (
	"cmp"
	"fmt"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/scan"
)

// maxPackages bounds the modules that one call may pull in.
const maxPackages = 500

// installKey is a module call as far as it decides what init downloads.
type installKey struct {
	addr    source.Addr // with its host and, for git and OCI, its ref
	version string
	tool    source.Tool
}

// install is all that one call brings into a root, nested calls included.
type install struct {
	release   release  // of the called module; zero if its source has none
	name      string   // with its version
	modules   []Module // the called one and all below it
	digest    string
	providers []want
	core      []demand
	types     []string
	fault     string  // why init would fail
	missing   bool    // the fault is that the called folder is gone
	unread    []error // of packages that could not be read
}

func keyOf(tool source.Tool, call *scan.Call, layers []*patch) installKey {
	key := installKey{addr: call.Addr.On(tool), version: call.Version.Text, tool: tool}
	if value, ok := pinValue(layers, call.Version.Pin); ok {
		key.version, key.addr.Ref = value, value
	}
	if key.addr.Type == source.Registry {
		key.addr.Ref = ""
	} else {
		key.version = ""
	}
	return key
}

func (p *planner) install(key installKey) *install {
	in, err := p.installs.Do(p.ctx, key, func() (*install, error) {
		in := &install{}
		p.gather(in, key, map[installKey]bool{})
		return in, nil
	})
	if err != nil {
		return &install{unread: []error{err}}
	}
	return in
}

func (p *planner) gather(in *install, key installKey, seen map[installKey]bool) {
	if seen[key] || in.fault != "" {
		return
	}
	seen[key] = true
	top := len(seen) == 1
	name := key.addr.String()
	fail := func(format string, args ...any) {
		in.fault = fmt.Sprintf(format, args...)
		if !top {
			in.fault = fmt.Sprintf("calls %s, which %s", name, in.fault)
		}
	}
	if len(seen) > maxPackages {
		in.fault = fmt.Sprintf("pulls in more than %d modules", maxPackages)
		return
	}

	r, fault, err := p.choose(key)
	if shown := cmp.Or(r.Name, key.addr.Ref); shown != "" {
		name += " " + shown
	}
	in.modules = append(in.modules, Module{key.addr, r})
	if top {
		in.release, in.name = r, name
	}
	var needs *scan.Needs
	if fault == "" && err == nil {
		needs, err = p.Facts.Needs(p.ctx, key.addr, r, key.tool)
	}
	switch {
	case err != nil:
		in.unread = append(in.unread, fmt.Errorf("cannot read what %s requires: %w", name, err))
		return
	case fault != "":
		fail("%s", fault)
		return
	case needs.Missing && key.addr.Subdir != "":
		in.missing = top
		fail("has no %s", key.addr.Subdir)
		return
	case needs.Broken != "":
		fail("does not load: %s", needs.Broken)
		return
	case top:
		in.digest = needs.Digest
	}

	demands := func(kind source.Kind, constraints []scan.Constraint) (out []demand) {
		for _, c := range constraints {
			set, err := p.parse(kind, c.Text)
			if err != nil {
				fail("does not load: %v", err)
			} else if c.Text != "" {
				out = append(out, demand{set: set, who: name, in: in, lapses: c.Ignored && key.tool == source.OpenTofu})
			}
		}
		return out
	}
	for _, req := range needs.Providers {
		in.providers = append(in.providers, want{addr: req.Addr.On(key.tool), demands: demands(source.KindProvider, req.Constraints)})
	}
	in.core = append(in.core, demands(source.KindCore, needs.Core)...)
	in.types = append(in.types, needs.Types...)
	for i := range needs.Calls {
		p.gather(in, keyOf(key.tool, &needs.Calls[i], nil), seen)
	}
}

// choose returns the release that init would take for a call, or why it would take none.
func (p *planner) choose(key installKey) (r release, fault string, err error) {
	if key.addr.Type != source.Registry {
		return release{}, "", nil
	}
	set, err := p.parse(source.KindModule, key.version)
	if err != nil {
		return r, fmt.Sprintf("is called with a bad version: %v", err), nil
	}
	listing, err := p.Facts.Releases(p.ctx, key.addr.Package())
	if err != nil {
		return r, "", err
	}
	r, ok := newest(listing.Releases, []demand{{set: set}})
	if !ok {
		return r, fmt.Sprintf("has no release that matches %q", key.version), nil
	}
	return r, "", nil
}
