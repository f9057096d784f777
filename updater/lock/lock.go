// Package lock reads and edits .terraform.lock.hcl.
package lock

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// Name is the lock file's name in a root.
const Name = ".terraform.lock.hcl"

// File is a lock file, less its hashes.
type File struct {
	Path    string
	Tool    source.Tool // as its header or hosts show; empty if they do not
	Entries []Entry
}

// Entry is one provider's block.
type Entry struct {
	Addr        source.Addr // with its host
	Version     version.Version
	Constraints string
	H1          int // how many platforms have an h1: hash
	Line        int // of the version
}

// Find returns a provider's entry, or nil.
func (f *File) Find(addr source.Addr) *Entry {
	for i := range f.Entries {
		if f.Entries[i].Addr == addr {
			return &f.Entries[i]
		}
	}
	return nil
}

// Parse reads a lock file. The error is an hcl.Diagnostics, so it has a position.
func Parse(path string, content []byte) (*File, error) {
	blocks, err := parse(path, content)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path}
	hosts := map[string]bool{}
	for _, b := range blocks {
		f.Entries, hosts[b.Addr.Host] = append(f.Entries, b.Entry), true
	}
	// Hosts decide over the header, as they decide which tool can use the entries.
	switch header, _, _ := bytes.Cut(content, []byte("\n")); {
	case hosts[source.OpenTofuRegistry]:
		f.Tool = source.OpenTofu
	case hosts[source.TerraformRegistry] || bytes.Contains(header, []byte(`"terraform init"`)):
		f.Tool = source.Terraform
	case bytes.Contains(header, []byte(`"tofu init"`)):
		f.Tool = source.OpenTofu
	}
	return f, nil
}

// block is an entry with what editing needs.
type block struct {
	Entry
	hashes []string
	span   hcl.Range
}

func parse(path string, content []byte) ([]block, error) {
	file, diags := hclsyntax.ParseConfig(content, path, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	var blocks []block
	seen := map[source.Addr]bool{}
	for _, written := range file.Body.(*hclsyntax.Body).Blocks {
		if written.Type != "provider" {
			continue
		}
		b, err := parseBlock(written)
		if err == nil && seen[b.Addr] {
			err = fmt.Errorf("%s is locked twice", b.Addr)
		}
		if err != nil {
			return nil, hcl.Diagnostics{{
				Severity: hcl.DiagError, Summary: "Invalid lock entry", Subject: written.DefRange().Ptr(),
				Detail: err.Error() + "; delete the entry and run init",
			}}
		}
		seen[b.Addr] = true
		blocks = append(blocks, b)
	}
	return blocks, nil
}

func parseBlock(written *hclsyntax.Block) (b block, err error) {
	b.span = written.Range()
	if len(written.Labels) != 1 || strings.Count(written.Labels[0], "/") != 2 {
		return b, fmt.Errorf("it needs one label, HOST/NAMESPACE/TYPE")
	}
	if b.Addr, err = source.ParseProvider(written.Labels[0]); err != nil {
		return b, err
	}
	attrs := written.Body.Attributes
	parts := 0
	if attr := attrs["version"]; attr != nil {
		b.Version, parts = version.Parse(literal(attr.Expr))
		b.Line = attr.SrcRange.Start.Line
	}
	if parts != 3 {
		return b, fmt.Errorf("%s needs a version of three numbers", b.Addr)
	}
	if attr := attrs["constraints"]; attr != nil {
		b.Constraints = literal(attr.Expr)
	}
	if attr := attrs["hashes"]; attr != nil {
		items, _ := hcl.ExprList(attr.Expr)
		for _, item := range items {
			hash := literal(item)
			b.hashes = append(b.hashes, hash)
			if strings.HasPrefix(hash, "h1:") {
				b.H1++
			}
		}
	}
	return b, nil
}

func literal(expr hcl.Expression) string {
	if syntax.CheckCost(expr) != nil {
		return ""
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() || value.IsNull() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}
