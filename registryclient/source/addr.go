// Package source parses the addresses of modules and providers as Terraform,
// OpenTofu and Terragrunt spell them, and names the dependencies behind them.
package source

import "strings"

// Tool is the program that runs a root. Its name is also its dependency's name.
type Tool string

// The tools.
const (
	Terraform Tool = "terraform"
	OpenTofu  Tool = "opentofu"
)

// The public registries.
const (
	TerraformRegistry = "registry.terraform.io"
	OpenTofuRegistry  = "registry.opentofu.org"
)

// Registry is the host that an address without one means to the tool.
func (t Tool) Registry() string {
	if t == OpenTofu {
		return OpenTofuRegistry
	}
	return TerraformRegistry
}

// Addr is where the tool's own releases are.
func (t Tool) Addr() Addr { return Addr{Type: Core, Path: string(t)} }

// Type is the way that an address is resolved.
type Type uint8

// The types of address.
const (
	Other    Type = iota // s3::, gcs::, hg:: and the like: no versions, and no package that we can read
	Local                // ./x
	Registry             // a module registry, tfr:// included
	Git
	OCI
	Archive // a package over HTTP: no versions
	Provider
	Core
)

// Addr is a parsed address. It is comparable plain data.
type Addr struct {
	Type Type
	// Host is in lower case, with its port if it has one. For Registry and
	// Provider it is empty where none was written: see On.
	Host string
	// Path is NS/NAME/SYSTEM, NS/TYPE (lower case), OWNER/REPO (no ".git"), an
	// OCI repository, a local path, or the tool.
	Path string
	// URL is what to fetch for Git and Archive, without ref, subdirectory or
	// Login. It always has a scheme: git@HOST:PATH becomes ssh://git@HOST/PATH.
	// For Other it is the masked source.
	URL string
	// Format is an Archive's (zip, tar, tar.gz, tar.bz2 or tar.xz), from its
	// extension or from ?archive=, which URL lacks. It is empty if neither says.
	Format string
	Subdir string // clean and relative; empty for the top
	Ref    string // decoded: a git ref, an OCI tag or digest, or tfr's version
	// Login is a "user:password" or lone token written into the source. It must
	// never be shown or stored.
	Login string
}

// On gives an address without a host the tool's public registry.
func (a Addr) On(t Tool) Addr {
	if a.Host == "" && (a.Type == Registry || a.Type == Provider) {
		a.Host = t.Registry()
	}
	return a
}

// Package drops what selects within the upstream, leaving the key of its release list.
func (a Addr) Package() Addr {
	a.Subdir, a.Ref = "", ""
	return a
}

// Kind is the kind of a dependency, as users see it.
type Kind string

// The kinds.
const (
	KindModule   Kind = "module"
	KindProvider Kind = "provider"
	KindCore     Kind = "core"
)

// Dep is a dependency: what one pull request updates.
type Dep struct {
	Kind Kind
	Name string
}

// Dep names the dependency. Registry names are in lower case, as registries
// ignore case; each folder of a git repository is a module of its own.
func (a Addr) Dep() Dep {
	name := a.Path
	if a.Host != "" && a.Host != TerraformRegistry && a.Host != OpenTofuRegistry {
		name = a.Host + "/" + name
	}
	switch a.Type {
	case Core:
		return Dep{KindCore, name}
	case Provider:
		return Dep{KindProvider, name}
	case Registry:
		return Dep{KindModule, strings.ToLower(name)}
	case Git:
		// The port belongs to the protocol, and https and ssh reach one module.
		if host, _, ok := strings.Cut(a.Host, ":"); ok {
			name = host + "/" + a.Path
		}
		if a.Subdir != "" {
			name += "//" + a.Subdir
		}
	case Other, Archive:
		name, _, _ = strings.Cut(a.URL, "?")
	}
	return Dep{KindModule, name}
}

// String never shows Login.
func (a Addr) String() string { return a.Dep().Name }
