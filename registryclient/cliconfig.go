package registryclient

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	svchost "github.com/hashicorp/terraform-svchost"

	"github.com/tfbump/tfbump/registryclient/source"
)

// CLIConfig is what Terraform's own configuration says of credentials, hosts and mirrors.
type CLIConfig struct {
	env      []string
	tokens   map[string]credential        // by host
	services map[string]map[string]string // of host blocks
	helper   []string                     // a credentials helper's command
	methods  map[source.Tool][]installMethod
	oci      map[string]ociLogin // by HOST[/PREFIX]
}

// installMethod is an entry of provider_installation.
type installMethod struct {
	URL     string // a network mirror's; empty for the provider's own registry
	Include []string
	Exclude []string
}

// LoadCLIConfig reads it from the environment (as os.Environ gives it) and the files that it names.
func LoadCLIConfig(env []string) (*CLIConfig, error) {
	c := &CLIConfig{
		env: env, tokens: map[string]credential{}, services: map[string]map[string]string{},
		methods: map[source.Tool][]installMethod{}, oci: map[string]ociLogin{},
	}
	// Where the tools' files give a host different tokens, Terraform's win.
	for _, tool := range []source.Tool{source.OpenTofu, source.Terraform} {
		for _, path := range c.files(tool) {
			if err := c.read(tool, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("cannot read the %s CLI configuration %s: %w", tool, path, err)
			}
		}
	}
	for _, entry := range env {
		name, token, _ := strings.Cut(entry, "=")
		if spelt, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok {
			c.addToken(strings.NewReplacer("__", "-", "_", ".").Replace(spelt), token, name)
		}
	}
	return c, nil
}

func (c *CLIConfig) getenv(name string) string {
	for _, entry := range slices.Backward(c.env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// under joins a path to the folder that a variable names, if it is set.
func (c *CLIConfig) under(variable, path string) string {
	if dir := c.getenv(variable); dir != "" {
		return filepath.Join(dir, path)
	}
	return ""
}

func (c *CLIConfig) home(path string) string {
	return cmp.Or(c.under("HOME", path), c.under("USERPROFILE", path))
}

func firstExisting(paths ...string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// folders returns a tool's main file and its configuration folder, where they exist.
func (c *CLIConfig) folders(tool source.Tool) (file, dir string) {
	rc, tofuRC, dir := c.home(".terraformrc"), c.home(".tofurc"), c.home(".terraform.d")
	if runtime.GOOS == "windows" {
		rc, tofuRC, dir = c.under("APPDATA", "terraform.rc"), c.under("APPDATA", "tofu.rc"), c.under("APPDATA", "terraform.d")
	}
	if tool == source.OpenTofu {
		return firstExisting(tofuRC, rc, c.under("XDG_CONFIG_HOME", "opentofu/tofurc")), firstExisting(dir, c.under("XDG_CONFIG_HOME", "opentofu"))
	}
	return firstExisting(rc), firstExisting(dir)
}

// files lists what a tool reads, the strongest last.
func (c *CLIConfig) files(tool source.Tool) []string {
	if named := cmp.Or(c.getenv("TF_CLI_CONFIG_FILE"), c.getenv("TERRAFORM_CONFIG")); named != "" {
		return []string{named}
	}
	file, dir := c.folders(tool)
	files := []string{file}
	entries, _ := os.ReadDir(dir) // The tools too go on without the folder.
	for _, entry := range entries {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".tfrc") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// read parses a file as the tools do, with HCL 1, which takes JSON too.
func (c *CLIConfig) read(tool source.Tool, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The parser's messages can quote a token, so only their positions are shown.
	file, err := hcl.ParseBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
	if e, ok := errors.AsType[*parser.PosError](err); ok {
		return fmt.Errorf("line %d is not valid HCL", e.Pos.Line)
	} else if err != nil {
		return errors.New("it is not valid JSON")
	}
	var blocks struct {
		Credentials map[string]*struct{ Token string }
		Hosts       map[string]*struct{ Services map[string]any } `hcl:"host"`
		Helpers     map[string]*struct{ Args []string }           `hcl:"credentials_helper"`
		OCI         map[string]*ociLogin                          `hcl:"oci_credentials"`
	}
	if hcl.DecodeObject(&blocks, file) != nil {
		return errors.New("a credentials or host block has a value of the wrong type; put tokens and URLs in quotes")
	}
	for host, block := range blocks.Credentials {
		c.addToken(host, block.Token, path)
	}
	for host, block := range blocks.Hosts {
		c.services[normalHost(host)] = serviceURLs(block.Services)
	}
	for name, block := range blocks.Helpers {
		c.helper = append([]string{c.findHelper(tool, name)}, block.Args...)
	}
	for prefix, block := range blocks.OCI {
		c.oci[prefix] = *block
	}
	return c.readMethods(tool, file)
}

func (c *CLIConfig) readMethods(tool source.Tool, file *ast.File) error {
	top, _ := file.Node.(*ast.ObjectList)
	for _, block := range top.Filter("provider_installation").Items {
		// JSON's nested objects arrive flattened, with the method as a further key.
		items := []*ast.ObjectItem{block}
		if body, ok := block.Val.(*ast.ObjectType); ok && len(block.Keys) == 0 {
			items = body.List.Items
		}
		for _, item := range items {
			kind := strings.Trim(item.Keys[0].Token.Text, `"`)
			if kind == "dev_overrides" {
				continue
			}
			var method installMethod
			err := hcl.DecodeObject(&method, item.Val)
			if u, urlErr := url.Parse(method.URL); err != nil || kind == "network_mirror" && (urlErr != nil || u.Scheme != "https") {
				return fmt.Errorf("line %d: %s takes lists for include and exclude, and a network mirror needs an https url", item.Pos().Line, kind)
			}
			// A folder or an OCI mirror is filled from the registry, which speaks for it.
			c.methods[tool] = append(c.methods[tool], method)
		}
	}
	return nil
}

func (c *CLIConfig) addToken(host, token, origin string) {
	if token = strings.TrimSpace(token); token != "" {
		c.tokens[normalHost(host)] = sent(token, origin)
	}
}

// normalHost spells a host as addresses do: in lower case and punycode, without port 443.
func normalHost(host string) string {
	if normal, err := svchost.ForComparison(host); err == nil {
		return normal.String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ":443")
}

// mirrors returns the base URL of each place that a provider installs from, in
// order. An empty one stands for its own registry.
func (c *CLIConfig) mirrors(addr source.Addr) []string {
	tool := source.Terraform
	if addr.Host == source.OpenTofuRegistry || addr.Host != source.TerraformRegistry && c.methods[tool] == nil {
		tool = source.OpenTofu
	}
	if c.methods[tool] == nil {
		return []string{""}
	}
	matches := func(pattern string) bool {
		if strings.Count(pattern, "/") == 1 {
			pattern = tool.Registry() + "/" + pattern
		}
		host, name, _ := strings.Cut(pattern, "/")
		ok, _ := path.Match(normalHost(host)+"/"+strings.ToLower(name), addr.Host+"/"+addr.Path)
		return ok
	}
	var urls []string
	for _, m := range c.methods[tool] {
		if (len(m.Include) == 0 || slices.ContainsFunc(m.Include, matches)) && !slices.ContainsFunc(m.Exclude, matches) && !slices.Contains(urls, m.URL) {
			urls = append(urls, m.URL)
		}
	}
	return urls
}

// Hosts lists every host that the operator named there.
func (c *CLIConfig) Hosts() []string {
	if c == nil {
		return nil
	}
	hosts := slices.Concat(slices.Collect(maps.Keys(c.tokens)), c.ociHosts(), []string{c.terragruntHost()})
	addURL := func(text string) {
		if u, err := url.Parse(text); err == nil {
			hosts = append(hosts, normalHost(u.Host))
		}
	}
	for host, services := range c.services {
		hosts = append(hosts, host)
		for _, text := range services {
			addURL(text)
		}
	}
	for _, method := range slices.Concat(c.methods[source.Terraform], c.methods[source.OpenTofu]) {
		addURL(method.URL)
	}
	slices.Sort(hosts)
	return slices.DeleteFunc(slices.Compact(hosts), func(host string) bool { return host == "" })
}
