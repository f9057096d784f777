package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient/registrytest"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/config"
)

// world is one case: what is published, and a repository that lags behind it.
type world struct {
	*rand.Rand
	server  *registrytest.Server
	tool    source.Tool
	core    string // the real program's version, and the newest release
	oldCore bool   // a version file names an older one
	capped  bool   // modules cap their providers, which makes deadlocks

	providers, modules []string            // addresses
	releases           map[string][]string // oldest first
	packages           map[string]tree     // by "ADDRESS RELEASE"

	config string
	picky  bool // the config holds back some releases that fit
	roots  []string
	start  tree
}

const olderCore = "1.7.0"

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

// some picks between least and most of a list, in its order.
func (w *world) some(from []string, least, most int) (picked []string) {
	order := w.Perm(len(from))[:min(least+w.IntN(most-least+1), len(from))]
	slices.Sort(order)
	for _, i := range order {
		picked = append(picked, from[i])
	}
	return picked
}

func generate(seed uint64, server *registrytest.Server, tool source.Tool, core string) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), server: server, tool: tool, core: core,
		releases: map[string][]string{}, packages: map[string]tree{},
	}
	w.oldCore, w.capped = w.chance(15), w.chance(30)
	for _, release := range []string{"1.6.0", olderCore, core} {
		server.AddCore(registrytest.Core{Tool: tool, Version: release})
	}
	w.publishProviders()
	w.publishModules()
	w.config = fmt.Sprintf("tool: %s\nmax_open_prs: 0\n", tool) + pick(w, "", "", "", "", "", "",
		"split: environment\n", "split: root\n", "majors: latest\n", "strategy: exact\n", "strategy: '~> x.y.z'\n",
		"rules: [{match: {kinds: [provider]}, group: providers}]\n", "rules: [{match: {kinds: [provider, module]}, group: all}]\n")
	if w.picky = w.chance(15) && !strings.Contains(w.config, "rules"); w.picky {
		w.config += pick(w, "min_age: 14d\n", "min_age: 14d\n", "rules: [{match: {environments: [prod]}, majors: never}]\n",
			"rules: [{match: {kinds: [provider], environments: [dev, prod]}, allowed: '< 2.1'}]\n", "rules: [{match: {paths: ['modules/**']}, ignore: true}]\n")
	}
	for range 200 {
		if w.writeRepository() {
			return w
		}
	}
	// Nothing installs from these upstreams.
	return nil
}

func (w *world) versionFile() string { return "." + string(w.tool) + "-version" }

func (w *world) date() time.Time { return time.Now().AddDate(0, 0, -pick(w, 1, 100, 100)) }

func (w *world) numbers() []string {
	return w.some([]string{"0.3.0", "0.4.1", "1.0.0", "1.2.0", "1.2.3", "1.10.0", "2.0.0", "2.1.0", "2.1.4", "3.0.0", "3.2.0"}, 2, 4)
}

func (w *world) publishProviders() {
	// "acme" sorts before "acme-labs" only part by part, and hashicorp/util can be implied.
	w.providers = w.some([]string{"acme/cloud", "acme-labs/dns", "hashicorp/util", "reg.example.test/corp/vault"}, 2, 3)
	for _, address := range w.providers {
		w.releases[address] = w.numbers()
		for _, release := range append(w.some([]string{"3.3.0-rc1"}, 0, 1), w.releases[address]...) {
			p := registrytest.Provider{Address: address, Version: release, Date: w.date(), Unhashed: w.chance(30)}
			if w.chance(20) {
				p.Files = tree{"docs/": "", "docs/index.md": release}
			}
			w.server.AddProvider(p)
		}
	}
}

// around returns a release of about the same age, from 0 (oldest) to 1.
func (w *world) around(address string, age float64) string {
	releases := w.releases[address]
	return releases[min(max(int((age+w.Float64()*0.5-0.25)*float64(len(releases))), 0), len(releases)-1)]
}

// constraint writes one that admits a release. Loose ones are as modules write them.
func (w *world) constraint(address, release string, loose bool) string {
	var x, y, z int
	_, _ = fmt.Sscanf(release, "%d.%d.%d", &x, &y, &z) // The numbers are ours.
	f := fmt.Sprintf
	forms := []string{f(">= %d.%d", x, y), f("~> %d.%d", x, y), f(">= %d.%d, < %d.0", x, y, x+1), f(">=%s,<%d", release, x+1), f("< %d.%d", x, y+1), ""}
	if loose && w.capped {
		forms = forms[1:4]
	} else if loose && w.chance(75) {
		forms = append(forms, f(">= %d", x), ">= "+release, f(">= %d.%d", x, y), "> 0.1", f("~> %d.0", x))
	} else {
		forms = append(forms, release, release, release, release, "= "+release, "~> "+release, f("~> %d", x), f(">= %d.0, <= %s", x, release))
	}
	text := pick(w, forms...)
	if other := pick(w, w.releases[address]...); text != "" && other != release && w.chance(10) {
		text += ", != " + other
	}
	return text
}

// module writes a folder's main.tf. Its requirements are of about one age.
func (w *world) module(age float64, loose bool, providers, modules, locals []string, core string) string {
	var entries, blocks string
	for _, address := range providers {
		name := path.Base(address)
		version := w.constraint(address, w.around(address, age), loose)
		switch form := w.IntN(12); {
		case address == "hashicorp/util" && form < 4:
			blocks += "resource \"util_thing\" \"x\" {}\n"
			continue
		case form == 4 && version != "":
			blocks += fmt.Sprintf("provider %q {\n  version = %q\n}\n", name, version)
			version = ""
		case form == 5:
			address = strings.Replace(address, "acme", "Acme", 1)
		}
		entries += entry(name, address, version)
	}
	for i, address := range modules {
		blocks += w.call(fmt.Sprint("m", i), address, age, loose)
	}
	for i, dir := range locals {
		blocks += fmt.Sprintf("module \"local%d\" {\n  source = %q\n}\n", i, dir)
	}
	if core != "" {
		core = fmt.Sprintf("  required_version = %q\n", core)
	}
	return settings(core, entries) + blocks
}

func settings(core, entries string) string {
	return "terraform {\n" + core + "  required_providers {\n" + entries + "  }\n}\n"
}

func entry(name, address, version string) string {
	if version == "" {
		return fmt.Sprintf("    %s = { source = %q }\n", name, address)
	}
	return fmt.Sprintf("    %s = {\n      source  = %q\n      version = %q\n    }\n", name, address, version)
}

func isGit(address string) bool { return strings.HasSuffix(address, ".git") }

func (w *world) call(label, address string, age float64, loose bool) string {
	release, subdir := w.around(address, age), pick(w, "", "", "//modules/sub")
	if isGit(address) {
		return fmt.Sprintf("module %q {\n  source = \"%s%s%s?ref=v%s\"\n}\n", label, gitPrefix, address, subdir, release)
	}
	version := release
	if w.chance(40) {
		version = w.constraint(address, release, loose && w.chance(50))
	}
	if version != "" {
		version = fmt.Sprintf("  version = %q\n", version)
	}
	return fmt.Sprintf("module %q {\n  source  = %q\n%s}\n", label, address+subdir, version)
}

func (w *world) publishModules() {
	w.modules = w.some([]string{"acme/base/aws", "acme/db/aws", "reg.example.test/corp/net/aws"}, 1, 3)
	if w.chance(8) { // git makes init several times slower.
		w.modules[len(w.modules)-1] = "git.example.test/acme/mods.git"
	}
	for i, address := range w.modules {
		releases := w.numbers()
		w.releases[address] = releases
		providers := w.some(w.providers, 1, 2)
		for j, release := range releases {
			age := (float64(j) + 0.5) / float64(len(releases))
			if w.chance(35) {
				providers = w.some(w.providers, pick(w, 0, 1, 1), 2)
			}
			var nested []string
			if w.chance(25) {
				nested = w.some(w.modules[:i], 1, 1)
			}
			files := tree{}
			var locals []string
			if j == 0 || w.chance(90) {
				files["modules/sub/main.tf"] = "# " + release + "\n" + w.module(age, true, w.some(providers, 0, 2), w.some(nested, 0, 1), nil, w.moduleCore())
				locals = w.some([]string{"./modules/sub"}, 0, 1)
			}
			files["main.tf"] = "# " + release + "\n" + w.module(age, true, providers, nested, locals, w.moduleCore())
			// What nothing calls does not count.
			files["examples/main.tf"] = settings("", entry("none", "acme/none", "9.9.9"))
			w.packages[address+" "+release] = files
			if isGit(address) {
				w.server.Repo(strings.TrimSuffix(address, ".git")).Commit(registrytest.Commit{Files: files, Tag: "v" + release, Annotated: w.chance(50)})
			} else {
				w.server.AddModule(registrytest.Module{Address: address, Version: release, Date: w.date(), Files: files})
			}
		}
	}
}

func (w *world) moduleCore() string {
	switch {
	case w.chance(70):
		return ""
	case w.oldCore: // The real program could not judge a cap that only the older version meets.
		return pick(w, ">= 1.3", ">= 1.8", ">= 1.8", ">= 9.0")
	}
	return pick(w, ">= 1.3", "~> 1.6", ">= 1.8", ">= 1.0, < 2.0", ">= 9.0", "< 1.8", "!= "+w.core)
}

// writeRepository tries for a repository that installs.
func (w *world) writeRepository() bool {
	files := tree{config.FileName: w.config}
	w.start, w.roots = files, []string{"."}
	age := func() float64 { return pick(w, 0, 0.1, 0.3, 0.6) }
	up := "./"
	if w.chance(75) {
		w.roots, up = w.some([]string{"envs/dev", "envs/prod", "envs/staging", "stacks/tools"}, 1, pick(w, 1, 2, 2, 3)), "../../"
	}
	var shared []string
	if w.chance(45) {
		var inner []string
		if w.chance(25) {
			inner = []string{"../inner"}
			files["modules/inner/main.tf"] = w.module(age(), w.chance(50), w.some(w.providers, 1, 1), nil, nil, "")
		}
		files["modules/shared/main.tf"] = w.module(age(), w.chance(50), w.some(w.providers, 0, 2), w.some(w.modules, 0, 1), inner, pick(w, "", ">= 1.0"))
		shared = []string{up + "modules/shared"}
	}
	for i, root := range w.roots {
		locals := shared
		if i > 0 && w.chance(25) {
			locals = nil
		}
		providers := w.some(w.providers, 0, 2)
		files[path.Join(root, "main.tf")] = w.module(age(), false, providers, w.some(w.modules, 1-len(locals), 2), locals, pick(w, "", "", "", ">= 1.3", "~> 1.6"))
		if len(providers) > 0 && w.chance(12) {
			address := providers[0]
			files[path.Join(root, "z_override.tf")] = settings("", entry(path.Base(address), address, w.constraint(address, w.around(address, age()), false)))
		}
	}
	switch {
	case w.oldCore:
		files[w.versionFile()] = olderCore + "\n"
	case w.chance(30):
		files[w.versionFile()] = w.core + "\n"
	}
	for _, root := range w.roots {
		if v, _ := w.fits(files, root); v == fails {
			return false
		}
		if w.chance(75) {
			w.writeLock(files, root)
		}
	}
	return true
}

// writeLock locks a root at old releases and, now and then, with an entry too many or too few.
func (w *world) writeLock(files tree, root string) {
	n, _ := w.needs(files, root)
	locked := map[string]string{}
	for _, address := range w.providers {
		if constraints, needed := n.providers[address]; needed != w.chance(3) {
			fitting := slices.DeleteFunc(slices.Clone(w.releases[address]), func(release string) bool { return !providerAdmits(constraints, release) })
			locked[address] = fitting[w.IntN(len(fitting))/2]
		}
	}
	if len(locked) > 0 {
		files[path.Join(root, lockName)] = w.lock(locked)
	}
}

func (w *world) lock(locked map[string]string) string {
	var public, private string // The providers are in a lock's order, but for the host.
	for _, address := range w.providers {
		release, ok := locked[address]
		if ok && strings.Count(address, "/") == 1 {
			address = registryOf(w.tool) + "/" + address
			public += lockBlock(address, release, "", w.server.Hashes(address, release))
		} else if ok {
			private += lockBlock(address, release, "", w.server.Hashes(address, release))
		}
	}
	return lockHeader(w.tool) + private + public
}

func registryOf(tool source.Tool) string {
	if tool == source.OpenTofu {
		return source.OpenTofuRegistry
	}
	return source.TerraformRegistry
}

func lockHeader(tool source.Tool) string {
	return fmt.Sprintf("# This file is maintained automatically by \"%s init\".\n# Manual edits may be lost in future updates.\n", command(tool))
}

func lockBlock(address, release, constraints string, hashes []string) string {
	fields := fmt.Sprintf("version = %q", release)
	if constraints != "" {
		fields = fmt.Sprintf("version     = %q\n  constraints = %q", release, constraints)
	}
	return fmt.Sprintf("\nprovider %q {\n  %s\n  hashes = [\n    \"%s\",\n  ]\n}\n", address, fields, strings.Join(hashes, "\",\n    \""))
}

// show prints files for a person, less the hashes.
func show(files tree) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		out.WriteString("-- " + name + " --\n" + hashList.ReplaceAllString(files[name], ""))
	}
	return out.String()
}
