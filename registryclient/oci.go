package registryclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/tfbump/tfbump/registryclient/source"
)

const (
	maxTags     = 100_000
	maxTagPages = 2_000
)

// ociLogin is an oci_credentials block of OpenTofu's CLI configuration.
type ociLogin struct {
	Username     string
	Password     string
	AccessToken  string `hcl:"access_token"`
	RefreshToken string `hcl:"refresh_token"`
	Helper       string `hcl:"docker_credentials_helper"`
}

// dockerFiles lists the files that `docker login` and its peers write, in OpenTofu's order.
func (c *CLIConfig) dockerFiles() []string {
	return slices.DeleteFunc([]string{
		c.under("XDG_RUNTIME_DIR", "containers/auth.json"),
		cmp.Or(c.under("XDG_CONFIG_HOME", "containers/auth.json"), c.home(".config/containers/auth.json")),
		cmp.Or(c.under("DOCKER_CONFIG", "config.json"), c.home(".docker/config.json")),
	}, func(path string) bool { return firstExisting(path) == "" })
}

func (c *CLIConfig) ociHosts() []string {
	names := slices.Collect(maps.Keys(c.oci))
	for _, path := range c.dockerFiles() {
		var file struct{ Auths, CredHelpers map[string]json.RawMessage }
		if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &file) == nil {
			names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(file.Auths)), maps.Keys(file.CredHelpers))
		}
	}
	for i, name := range names {
		names[i], _, _ = strings.Cut(strings.TrimPrefix(name, "https://"), "/")
	}
	return names
}

// ociCredential prefers the longest prefix of the repository that has one.
func (c *CLIConfig) ociCredential(ctx context.Context, addr source.Addr) (auth.Credential, error) {
	if addr.Login != "" {
		user, password, _ := strings.Cut(addr.Login, ":")
		return auth.Credential{Username: user, Password: password}, nil
	}
	for prefix := addr.Host + "/" + addr.Path; prefix != "."; prefix = path.Dir(prefix) {
		if login, ok := c.oci[prefix]; ok && login.Helper != "" {
			return credentials.NewNativeStore(login.Helper).Get(ctx, addr.Host)
		} else if ok {
			return auth.Credential{Username: login.Username, Password: login.Password, AccessToken: login.AccessToken, RefreshToken: login.RefreshToken}, nil
		}
		for _, file := range c.dockerFiles() {
			var found auth.Credential
			store, err := credentials.NewStore(file, credentials.StoreOptions{})
			if err == nil {
				found, err = store.Get(ctx, credentials.ServerAddressFromRegistry(prefix))
			}
			if err != nil {
				// The cause can quote the file.
				return found, fmt.Errorf("cannot get credentials from %s: it is not valid, or its helper failed", file)
			} else if found != auth.EmptyCredential {
				return found, nil
			}
		}
	}
	return auth.EmptyCredential, nil
}

func (c *Client) newImage(addr source.Addr, credential auth.CredentialFunc) *remote.Repository {
	return &remote.Repository{
		Reference: registry.Reference{Registry: addr.Host, Repository: addr.Path},
		Client:    &auth.Client{Client: c.opts.HTTP, Cache: auth.NewCache(), Credential: credential},
	}
}

// image is shared by the requests for a repository, and so is its access token.
func (c *Client) image(addr source.Addr) *remote.Repository {
	image, _ := c.images.LoadOrStore(addr.Package(), c.newImage(addr, func(ctx context.Context, _ string) (auth.Credential, error) {
		return c.opts.CLI.ociCredential(ctx, addr)
	}))
	return image.(*remote.Repository)
}

func (c *Client) ociError(ctx context.Context, addr source.Addr, err error) error {
	if reply, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		err = &statusError{url: show(reply.URL), status: reply.StatusCode}
	} else if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // Blobs redirect to signed URLs.
	}
	refused := lasting(statusOf(err)) || errors.Is(err, errdef.ErrNotFound) || errors.Is(err, auth.ErrBasicCredentialNotFound)
	if !refused {
		return fmt.Errorf("%s: %w", addr, err)
	}
	if found, _ := c.opts.CLI.ociCredential(ctx, addr); found != auth.EmptyCredential {
		return denied("%s: %w; credentials were found: check the address, and that they may pull it", addr, err)
	}
	return denied("%s: %w; no credentials were sent: if it is private, run `docker login %s` or add an oci_credentials block", addr, err, addr.Host)
}

func (c *Client) ociReleases(ctx context.Context, addr source.Addr) (*Listing, error) {
	l, pages := &Listing{}, 0
	err := c.image(addr).Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			l.Releases = append(l.Releases, tagged(tag, ""))
		}
		if pages++; len(l.Releases) > maxTags || pages > maxTagPages {
			return denied("it has more tags than the limit of %d, or of %d pages", maxTags, maxTagPages)
		}
		return nil
	})
	if err != nil {
		return nil, c.ociError(ctx, addr, err)
	}
	return l.sorted(), nil
}

// ociModule is what a manifest says of a module.
type ociModule struct {
	layer   ocispec.Descriptor
	created time.Time
	source  string
}

func (c *Client) ociManifest(ctx context.Context, addr source.Addr) (ociModule, error) {
	addr.Subdir, addr.Ref = "", cmp.Or(addr.Ref, "latest")
	return c.layers.Do(ctx, addr, func() (ociModule, error) {
		desc, body, err := c.image(addr).FetchReference(ctx, addr.Ref)
		if err != nil {
			return ociModule{}, c.ociError(ctx, addr, err)
		}
		defer body.Close()
		if desc.Size > maxDocument {
			return ociModule{}, denied("%s: the manifest is larger than the limit of %d MiB", addr, maxDocument>>20)
		}
		var manifest ocispec.Manifest
		data, err := content.ReadAll(body, desc)
		if err == nil {
			err = decode(bytes.NewReader(data), &manifest)
		}
		if err != nil {
			return ociModule{}, c.ociError(ctx, addr, err)
		}
		for _, layer := range manifest.Layers {
			if layer.MediaType == "archive/zip" && layer.Digest.Validate() == nil {
				return ociModule{layer, parseDate(manifest.Annotations[ocispec.AnnotationCreated]), manifest.Annotations[ocispec.AnnotationSource]}, nil
			}
		}
		return ociModule{}, denied("%s at %s is not a module package: it has no archive/zip layer", addr, addr.Ref)
	})
}

func (c *Client) ociPackage(ctx context.Context, addr source.Addr) (*Package, error) {
	module, err := c.ociManifest(ctx, addr)
	if err != nil {
		return nil, err
	}
	id := contentID("oci", module.layer.Digest.String(), addr)
	return &Package{ID: id, Open: func(ctx context.Context) (fs.FS, string, error) {
		files, err := c.archive(ctx, id, true, func(w *packer) error {
			if module.layer.Size > maxArchive {
				return denied("%s: the package is larger than the limit of %d MiB", addr, maxArchive>>20)
			}
			body, err := c.image(addr).Fetch(ctx, module.layer)
			if err == nil {
				defer body.Close()
				verified := content.NewVerifyReader(body, module.layer)
				if err = c.unpack(w, "zip", verified); err == nil {
					err = verified.Verify()
				}
			}
			if err != nil {
				return c.ociError(ctx, addr, err)
			}
			return nil
		})
		return files, ".", err
	}}, nil
}
