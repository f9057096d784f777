package cli

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/tfbump/tfbump/cmd/internal/output"
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/config"
	"github.com/tfbump/tfbump/updater/scan"
)

//go:embed init.yaml.tmpl
var initTemplate string

// layout is what init learns of a folder.
type layout struct {
	Type, URL, Repository string              // from the origin remote, where they are known
	Roots                 map[string][]string // by default environment; "" has the rest
}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a commented config from the folder's layout",
		Long: `Write ` + config.FileName + ` at the top of the repository, from its folders and its
origin remote. It never overwrites a file.`,
		Args:              arguments(0, 1),
		ValidArgsFunction: completeFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := a.locate(args)
			if err != nil {
				return err
			}
			name := cmp.Or(a.configFile, a.configAt(f.top))
			tree, err := scan.Tree(cmd.Context(), os.DirFS(f.top), scan.Options{})
			if err != nil {
				return err
			}
			l := a.origin(cmd.Context(), f.top)
			l.Roots = map[string][]string{}
			for _, root := range tree.Roots {
				guess := config.Guess(root.Dir)
				l.Roots[guess] = append(l.Roots[guess], root.Dir)
			}
			if err := l.write(a.Path(name)); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already, and init never overwrites; edit it, or move it away first", name)
			} else if err != nil {
				return err
			}
			page := output.NewPage(a.stdout, output.Table)
			page.Heading(output.Green, "Wrote "+name)
			var rows [][]output.Cell
			for _, env := range append(config.Default().Policy.Environments, config.Environment{Strategy: "preserve"}) {
				if roots := l.Roots[env.Name]; roots != nil {
					rows = append(rows, []output.Cell{{Text: cmp.Or(env.Name, "no environment"), Color: output.Cyan}, {Text: string(env.Strategy)}, {Text: sample(roots)}})
				}
			}
			page.Table([]string{"Environment", "Strategy", "Roots"}, rows)
			page.Paragraph("", "Next: tfbump plan shows the updates, and tfbump run opens pull requests.")
			return page.Flush()
		},
	}
}

// sample names a few folders, quoted so that none can end a comment.
func sample(dirs []string) string {
	const few = 3
	var names []string
	for _, dir := range dirs[:min(len(dirs), few)] {
		names = append(names, strconv.Quote(dir))
	}
	if len(dirs) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(dirs)-few)
	}
	return strings.Join(names, ", ")
}

// origin is empty where there is no git, no remote, or one that is no forge.
func (a *app) origin(ctx context.Context, top string) (l layout) {
	cmd := exec.CommandContext(ctx, "git", "config", "--local", "remote.origin.url")
	cmd.Dir, cmd.Env = top, a.Env
	remote, _ := cmd.Output()
	addr, err := source.ParseModule("git::" + strings.TrimSpace(string(remote)))
	if err != nil || addr.Host == "" || config.CheckRepository(addr.Path) != nil {
		return l
	}
	host, _, _ := strings.Cut(addr.Host, ":") // An SSH port is not the site's.
	l.URL, l.Repository = "https://"+host, addr.Path
	if u, err := url.Parse(addr.URL); err == nil && strings.HasPrefix(u.Scheme, "http") {
		l.URL = u.Scheme + "://" + u.Host
	}
	for _, forge := range []string{"github", "gitlab", "gitea"} {
		if slices.Contains(strings.Split(host, "."), forge) {
			l.Type = forge
		}
	}
	return l
}

func (l layout) write(path string) error {
	var content bytes.Buffer
	functions := template.FuncMap{"sample": sample, "quote": strconv.Quote}
	if err := template.Must(template.New("").Funcs(functions).Parse(initTemplate)).Execute(&content, l); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = content.WriteTo(file)
	return errors.Join(err, file.Close())
}
