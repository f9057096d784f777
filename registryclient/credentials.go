package registryclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tfbump/tfbump/registryclient/source"
)

// credential is a registry's token, or the lack of one.
type credential struct {
	token  string
	advice string // what to say if the request is refused
}

func sent(token, origin string) credential {
	return credential{token, "the token from " + origin + " was sent: check the address, and that the token is valid and may read it"}
}

const terragruntToken = "TG_TF_REGISTRY_TOKEN"

// token finds the credential for a registry or mirror.
func (c *Client) token(ctx context.Context, host string) (credential, error) {
	return c.tokens.Do(ctx, host, func() (credential, error) {
		cli := c.opts.CLI
		if found, ok := cli.tokens[host]; ok {
			return found, nil
		}
		if found, err := cli.askHelper(ctx, host); err != nil || found.token != "" {
			return found, err
		}
		if host == source.TerraformRegistry || host == source.OpenTofuRegistry {
			return credential{advice: "check the address"}, nil
		}
		forge := c.forgeURL()
		onForge := forge.Scheme == "https" && normalHost(forge.Host) == host
		advice := "no token was sent: set TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(host) + " if it is private, or else check the address"

		// Terragrunt's token names no host, and a scanned file must not choose one for it.
		if token := strings.TrimSpace(cli.getenv(terragruntToken)); token != "" {
			if named := cli.terragruntHost(); named == host || named == "" && (onForge || cli.services[host] != nil) {
				return sent(token, terragruntToken), nil
			}
			advice += " (" + terragruntToken + " goes to the host in TG_TF_DEFAULT_REGISTRY_HOST)"
		}
		if onForge && c.opts.Forge.Type == "gitlab" {
			_, token, err := c.opts.Forge.Login(ctx, "")
			return sent(token, "the GitLab settings"), err
		}
		return credential{advice: advice}, nil
	})
}

// TerragruntHost is the registry that tfr:/// stands for, if the operator has set one.
func (c *Client) TerragruntHost() string { return c.opts.CLI.terragruntHost() }

func (c *CLIConfig) terragruntHost() string {
	return normalHost(strings.TrimSpace(c.getenv("TG_TF_DEFAULT_REGISTRY_HOST")))
}

// forgeURL is empty unless there is a forge whose token can be used.
func (c *Client) forgeURL() *url.URL {
	if forge := c.opts.Forge; forge != nil && forge.Login != nil {
		if u, err := url.Parse(forge.URL); err == nil {
			return u
		}
	}
	return &url.URL{}
}

// findHelper looks for a credentials helper where the tools do. It returns
// nothing if none is installed, which they too pass over.
func (c *CLIConfig) findHelper(tool source.Tool, name string) string {
	_, dir := c.folders(tool)
	for _, plugins := range []string{dir, c.under("XDG_DATA_HOME", "opentofu")} {
		for _, pattern := range []string{"%s", "%s.exe", "%s_v*"} {
			for _, sub := range []string{".", runtime.GOOS + "_" + runtime.GOARCH} {
				found, _ := filepath.Glob(filepath.Join(plugins, "plugins", sub, fmt.Sprintf(pattern, "terraform-credentials-"+name)))
				if plugins != "" && len(found) > 0 {
					return found[len(found)-1]
				}
			}
		}
	}
	return ""
}

func (c *CLIConfig) askHelper(ctx context.Context, host string) (credential, error) {
	if len(c.helper) == 0 || c.helper[0] == "" {
		return credential{}, nil
	}
	cmd := exec.CommandContext(ctx, c.helper[0], slices.Concat(c.helper[1:], []string{"get", host})...)
	cmd.Env = c.env
	out, err := cmd.Output()
	var reply struct{ Token string }
	if err == nil && json.Unmarshal(out, &reply) != nil {
		err = errors.New("its output is not JSON")
	}
	if err != nil {
		return credential{}, fmt.Errorf("the credentials helper %s failed for %s: %w", c.helper[0], host, err)
	}
	return sent(reply.Token, filepath.Base(c.helper[0])), nil
}
