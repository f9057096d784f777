package main

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm/scmtest"
	"github.com/tfbump/tfbump/updater/lock"
)

const (
	modulesPerRoot = 4
	fillerSize     = 100 << 10
)

// shape is what a generated repository is like.
type shape struct {
	roots    int // prod, staging and dev in turn, each of five .tf files and a lock
	outdated int // how many of a stack's six dependencies lag behind
	filler   int // other files, of fillerSize each
}

// pin is a dependency of a stack, at the minor that its roots use.
type pin struct {
	*upstream
	minor int
}

func (p pin) version() string { return p.releases[p.minor].version }

// constraint is in the form that tfbump's defaults give an environment.
func (p pin) constraint(environment string) string {
	v, _ := version.Parse(p.version())
	switch environment {
	case "staging":
		return "~> " + v.Short(2)
	case "dev":
		return "~> " + v.Short(1) + ".0"
	}
	return p.version()
}

// repository generates one. Its files depend only on the seed, the number and the releases so far.
func (s *upstreams) repository(seed uint64, number int, like shape) scmtest.Files {
	random := rand.New(rand.NewPCG(seed, uint64(1+number)))
	files := scmtest.Files{"README.md": fmt.Sprintf("# Service %d\n", number)}
	var pins []pin
	for root := range like.roots {
		if root%3 == 0 {
			pins = s.stack(random, like.outdated)
		}
		environment := []string{"prod", "staging", "dev"}[root%3]
		for name, text := range s.root(pins, environment, root) {
			files[path.Join(fmt.Sprint("stack-", root/3), environment, name)] = text
		}
	}
	noise := rand.NewChaCha8([32]byte{byte(seed), byte(number), byte(number >> 8)})
	for i := range like.filler {
		data := make([]byte, fillerSize/4*3)
		_, _ = noise.Read(data) // It cannot fail.
		files[fmt.Sprintf("assets/%d/%d.txt", i/50, i)] = base64.StdEncoding.EncodeToString(data)
	}
	return files
}

func (s *upstreams) stack(random *rand.Rand, outdated int) (pins []pin) {
	for _, u := range s.providers {
		pins = append(pins, pin{u, len(u.releases) - 1})
	}
	for _, i := range random.Perm(len(s.modules))[:modulesPerRoot] {
		pins = append(pins, pin{s.modules[i], len(s.modules[i].releases) - 1})
	}
	for _, i := range random.Perm(len(pins))[:outdated] {
		// Each locked version costs the stand-in its builds, so providers keep to a few.
		lag := pins[i].minor / 2
		if pins[i].provider {
			lag = 3
		}
		pins[i].minor -= 1 + random.IntN(lag)
	}
	return pins
}

func (s *upstreams) root(pins []pin, environment string, number int) scmtest.Files {
	var calls, providers, locks, inputs, outputs, resources strings.Builder
	for _, p := range pins {
		constraint := p.constraint(environment)
		switch {
		case p.provider:
			fmt.Fprintf(&providers, "    %s = {\n      source  = %q\n      version = %q\n    }\n", p.label(), p.address, constraint)
			if p.label() == "aws" {
				constraint = fmt.Sprintf(">= %d.0.0, %s", major, constraint) // as the modules require
			}
			fmt.Fprintf(&locks, "\nprovider \"%s/%s\" {\n  version     = %q\n  constraints = %q\n  hashes = [\n    \"%s\",\n  ]\n}\n",
				source.TerraformRegistry, p.address, p.version(), constraint, strings.Join(s.hashes(p.upstream, p.version()), "\",\n    \""))
			continue
		case p.git:
			fmt.Fprintf(&calls, "module %q {\n  source = \"git::https://%s.git?ref=v%s\"\n\n", p.label(), p.name(), p.version())
		default:
			fmt.Fprintf(&calls, "module %q {\n  source  = %q\n  version = %q\n\n", p.label(), p.address, constraint)
		}
		for i := range 8 {
			fmt.Fprintf(&calls, "  setting_%d = \"${var.%s}-%d\"\n", i, p.label(), number)
		}
		calls.WriteString("}\n\n")
		fmt.Fprintf(&inputs, "variable %q {\n  type    = string\n  default = \"%s-%d\"\n}\n\n", p.label(), environment, number)
		fmt.Fprintf(&outputs, "output \"%s_%d\" {\n  value = module.%[1]s.part_0\n}\n\n", p.label(), number)
		fmt.Fprintf(&resources, "resource \"random_id\" %q {\n  byte_length = 8\n  keepers     = { root = %d, name = var.%[1]s }\n}\n\n", p.label(), number)
	}
	core := pin{s.core, len(s.core.releases) - 1}.constraint(environment)
	return scmtest.Files{
		"main.tf": calls.String(), "variables.tf": inputs.String(), "outputs.tf": outputs.String(), "names.tf": resources.String(),
		"versions.tf": "terraform {\n  required_version = \"" + core + "\"\n\n  required_providers {\n" + providers.String() + "  }\n}\n",
		lock.Name:     "# This file is maintained automatically by \"terraform init\".\n# Manual edits may be lost in future updates.\n" + locks.String(),
	}
}

func (b *bench) writeFiles(dir string, files scmtest.Files) {
	for name, text := range files {
		file := filepath.Join(dir, filepath.FromSlash(name))
		b.check(os.MkdirAll(filepath.Dir(file), 0o755))
		b.check(os.WriteFile(file, []byte(text), 0o644))
	}
}
