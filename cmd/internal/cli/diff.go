package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/cmd/internal/wire"
	"github.com/tfbump/tfbump/registryclient"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/changelog"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/describe"
	"github.com/tfbump/tfbump/updater/moddiff"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff SOURCE FROM TO",
		Short: "Show what changed in a module's interface, with its changelog",
		Long: `Show what changed in a module's interface, with its changelog, and name the
bump that the change calls for: major, minor or patch.

SOURCE is written as in a module block, or is a folder in a git repository.
FROM and TO are each a version, a git ref, "latest" or a folder.`,
		Example: `  tfbump diff terraform-aws-modules/rds/aws 6.13.1 7.2.0
  tfbump diff github.com/acme/modules//net net-v1.2.0 latest
  tfbump diff . latest .     # before you tag`,
		Args: arguments(3, 3),
	}
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		pipeline, err := wire.Folder(a.options(cfg))
		if err != nil {
			return err
		}
		defer pipeline.Close()
		stop := a.progress.Start("Comparing")
		d, err := a.diff(cmd.Context(), pipeline, args[0], args[1], args[2])
		stop()
		if err != nil {
			return err
		}
		if err := a.view(*format).Diff(a.stdout, d); err != nil {
			return err
		}
		if d.Excerpt != nil && d.Excerpt.Retry() {
			return fmt.Errorf("cannot read all of the changelog: %w", d.Excerpt.Err)
		}
		return nil
	}
	return cmd
}

// side is FROM or TO: a folder, a release, or else a ref in addr.
type side struct {
	name    string
	addr    source.Addr
	release registryclient.Release
	module  *moddiff.Interface
}

func (a *app) diff(ctx context.Context, pipeline *wire.Pipeline, module, from, to string) (*output.Diff, error) {
	tool := cmp.Or(pipeline.Config.Policy.Tool, source.Terraform)
	addr, err := a.diffSource(module)
	if err != nil {
		return nil, err
	}
	addr = addr.On(tool)
	loader := moddiff.NewLoader(pipeline.Registry, pipeline.Cache)
	sides := []*side{{name: from, addr: addr}, {name: to, addr: addr}}
	var wg sync.WaitGroup
	errs := make([]error, len(sides))
	for i, s := range sides {
		wg.Go(func() {
			if a.namesFolder(s.name) {
				s.module, errs[i] = a.readModule(ctx, s.name, addr.Subdir, tool)
			} else if errs[i] = s.resolve(ctx, pipeline.Registry, from); errs[i] == nil {
				s.module, errs[i] = loader.Load(ctx, s.addr, s.release, tool)
			}
		})
	}
	wg.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, fmt.Errorf("cannot read %s: %w", sides[i].name, errs[i])
	}
	d := &output.Diff{
		Name: describe.ModuleName(addr), From: sides[0].name, To: sides[1].name,
		Range:   changelog.Range{Addr: addr, From: sides[0].release, To: sides[1].release},
		Changes: moddiff.Compare(sides[0].module, sides[1].module),
	}
	if a.namesFolder(module) {
		d.Name = module
	}
	if from, to := d.Range.From.Version, d.Range.To.Version; !from.IsZero() && from.Less(to) {
		d.Range.SourceURL = pipeline.Config.Policy.Settings(config.Subject{Dep: addr.Dep()}).SourceURL
		d.Excerpt = changelog.NewFinder(pipeline.Registry, pipeline.Cache).Find(ctx, d.Range)
	}
	return d, ctx.Err()
}

// namesFolder takes a version for a version even where a folder has its name, which "./" overrides.
func (a *app) namesFolder(name string) bool {
	if clean := filepath.ToSlash(name); filepath.IsAbs(name) || clean == "." || clean == ".." || strings.HasPrefix(clean, "./") || strings.HasPrefix(clean, "../") {
		return true
	}
	_, isVersion := version.ParseTag(name)
	info, err := os.Stat(a.Path(name))
	return !isVersion && name != "latest" && err == nil && info.IsDir()
}

// diffSource takes a folder for the git repository that it is in.
func (a *app) diffSource(text string) (source.Addr, error) {
	if !a.namesFolder(text) {
		addr, err := source.ParseModule(text)
		if err != nil {
			return addr, fmt.Errorf("SOURCE is neither a folder nor a module's source: %w", err)
		}
		return addr, nil
	}
	f, err := a.locate([]string{text})
	if err != nil || !exists(filepath.Join(f.top, ".git")) {
		return source.Addr{Type: source.Local, Path: text}, err
	}
	top := url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(f.top))}
	addr, err := source.ParseModule("git::" + top.String())
	addr.Subdir = f.dir
	return addr, err
}

// readModule reads a folder, which may be the module's own or the top of its package.
func (a *app) readModule(ctx context.Context, name, subdir string, tool source.Tool) (*moddiff.Interface, error) {
	f, err := a.locate([]string{name})
	if err != nil {
		return nil, err
	}
	dir := path.Join(".", f.dir)
	if exists(filepath.Join(f.top, dir, subdir)) {
		dir = path.Join(dir, subdir)
	}
	return moddiff.Read(ctx, os.DirFS(f.top), dir, tool)
}

// resolve finds the release that the side names. A bare version is looked for
// among the tags of other's family, then the folder's, then those with none.
func (s *side) resolve(ctx context.Context, client *registryclient.Client, other string) error {
	if s.addr.Type == source.Local {
		return errors.New("it is no folder, and SOURCE is in no git repository")
	}
	listing, err := client.Releases(ctx, s.addr.Package())
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(listing.Releases, func(r registryclient.Release) bool { return r.Name == s.name }); i >= 0 {
		s.release = listing.Releases[i]
		return nil
	}
	wanted, _ := version.Parse(s.name)
	otherTag, _ := version.ParseTag(other)
	families := slices.DeleteFunc([]string{otherTag.Family, s.addr.Subdir, path.Base(s.addr.Subdir)}, func(f string) bool { return f == "" })
	for _, family := range append(families, "") {
		for _, r := range slices.Backward(listing.Releases) {
			const marks = "-_/@"
			if strings.TrimRight(r.Family, marks) != strings.TrimRight(family, marks) {
				continue
			}
			if r.Version == wanted || s.name == "latest" && r.Version.Pre == "" {
				s.name, s.release = r.Name, r
				return nil
			}
		}
	}
	if s.addr.Type != source.Registry && s.name != "latest" {
		s.addr.Ref = s.name
		return nil
	}
	if len(listing.Releases) == 0 {
		return fmt.Errorf("%s has no releases", s.addr)
	}
	return fmt.Errorf("it is no folder and no release of %s, whose newest is %s", s.addr, listing.Releases[len(listing.Releases)-1].Name)
}
