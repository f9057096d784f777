package scan

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/edit"
	"github.com/tfbump/tfbump/updater/scan/syntax"
)

// A mention is where a version file names a tool's version.
type mention struct {
	tool       source.Tool
	start, end int
}

// A versionFile is a file that a version manager reads.
type versionFile struct {
	dir  string // at and below which it applies; empty if only when it is asked for
	read func(content []byte) ([]mention, error)
}

var (
	miseFile = regexp.MustCompile(`(?:^|/)(?:\.config/)?(?:\.?mise|\.?mise/config|\.?mise/conf\.d/[^/]+|\.rtx)(\.[\w-]+)?\.toml$`)
	// The first word that is no comment, and a line of .tool-versions.
	firstWord = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*([^\s#\x{feff}]+)`)
	toolLine  = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*([^\s#\x{feff}]+)[ \t]+([^\s#]+)`)
)

func versionFileOf(name string) versionFile {
	only := func(tool source.Tool) versionFile {
		return versionFile{path.Dir(name), func(content []byte) ([]mention, error) {
			if m := firstWord.FindSubmatchIndex(content); m != nil {
				return []mention{{tool, m[2], m[3]}}, nil
			}
			return nil, nil
		}}
	}
	switch base := path.Base(name); {
	case base == ".terraform-version" || base == ".tfswitchrc":
		return only(source.Terraform)
	case base == ".opentofu-version":
		return only(source.OpenTofu)
	case base == ".tool-versions":
		return versionFile{path.Dir(name), readToolVersions}
	case !strings.HasSuffix(base, ".toml"):
		return versionFile{}
	}
	m := miseFile.FindStringSubmatch(name)
	switch {
	case m == nil || m[1] == ".local": // That one is a person's own.
		return versionFile{}
	case m[1] != "":
		return versionFile{read: readMise}
	}
	return versionFile{path.Clean(strings.TrimSuffix(name, m[0])), readMise}
}

// toolNamed reads a version manager's name for a tool, which may have a backend
// in front: aqua:hashicorp/terraform.
func toolNamed(name string) source.Tool {
	switch name[strings.LastIndexByte(name, ':')+1:] {
	case "terraform", "hashicorp/terraform":
		return source.Terraform
	case "opentofu", "tofu", "opentofu/opentofu":
		return source.OpenTofu
	}
	return ""
}

func readToolVersions(content []byte) (found []mention, _ error) {
	for _, m := range toolLine.FindAllSubmatchIndex(content, -1) {
		if tool := toolNamed(string(content[m[2]:m[3]])); tool != "" {
			found = append(found, mention{tool, m[4], m[5]})
		}
	}
	return found, nil
}

func readMise(content []byte) (found []mention, _ error) {
	text := bytes.TrimPrefix(content, []byte(syntax.BOM))
	keyOf := func(node *unstable.Node) (key []string) {
		for parts := node.Key(); parts.Next(); {
			key = append(key, string(parts.Node().Data))
		}
		return key
	}
	var visit func(key []string, value *unstable.Node)
	visit = func(key []string, value *unstable.Node) {
		if len(key) > 3 || key[0] != "tools" || len(key) > 1 && toolNamed(key[1]) == "" || len(key) == 3 && key[2] != "version" {
			return
		}
		switch children := value.Children(); value.Kind {
		case unstable.Array: // The first is the one that runs.
			if children.Next() {
				visit(key, children.Node())
			}
		case unstable.InlineTable:
			for children.Next() {
				visit(slices.Concat(key, keyOf(children.Node())), children.Node().Value())
			}
		case unstable.String:
			if start := len(content) - len(text) + int(value.Raw.Offset); len(key) > 1 {
				found = append(found, mention{toolNamed(key[1]), start + 1, start + int(value.Raw.Length) - 1})
			}
		}
	}
	var parser unstable.Parser
	var table []string
	for parser.Reset(text); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(slices.Concat(table, keyOf(node)), node.Value())
		} else {
			table = keyOf(node)
		}
	}
	return found, parser.Error()
}

// A runner is a version file's word on a tool.
type runner struct {
	tool source.Tool
	pin  PinID // NoPin for "latest" and the like
}

type versionFiles struct {
	findings *findings
	byDir    map[string][]runner
}

func (s *scanner) readVersionFiles(names []string) versionFiles {
	v := versionFiles{&findings{}, map[string][]runner{}}
	for _, name := range names {
		f, kind := s.text(name), versionFileOf(name)
		if v.findings.errors = append(v.findings.errors, f.faults...); f.faults != nil {
			continue
		}
		mentions, err := kind.read(f.content)
		v.findings.errors = append(v.findings.errors, notesOf(f.path, err)...)
		for _, m := range mentions {
			run, at, value := runner{tool: m.tool}, f.placeAt(m.start), string(f.content[m.start:m.end])
			if !isVersion(value) {
				v.findings.skip(at, "this names no one version of %s", m.tool)
			} else {
				site := edit.Site{File: f.path, Line: at.pos.Line, Start: m.start, End: m.end}
				run.pin = v.findings.add(Pin{Addr: m.tool.Addr(), Form: Exact, Value: value, Site: site, Label: string(m.tool)}, f, nil)
			}
			v.byDir[kind.dir] = append(v.byDir[kind.dir], run)
		}
	}
	return v
}

// nearest gives what the closest folder up the tree says of a tool, or of any if tool is empty.
func (v versionFiles) nearest(dir string, tool source.Tool) []runner {
	for ; ; dir = path.Dir(dir) {
		found := slices.DeleteFunc(slices.Clone(v.byDir[dir]), func(r runner) bool { return tool != "" && r.tool != tool })
		if len(found) > 0 || dir == "." {
			return found
		}
	}
}

// tool is empty unless the nearest version files name OpenTofu alone.
func (v versionFiles) tool(dir string) source.Tool {
	if found := v.nearest(dir, ""); len(found) > 0 && !slices.ContainsFunc(found, func(r runner) bool { return r.tool != source.OpenTofu }) {
		return source.OpenTofu
	}
	return ""
}
