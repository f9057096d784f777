package registryclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"golang.org/x/sync/errgroup"

	"github.com/tfbump/tfbump/registryclient/source"
)

// providerBuild is a registry's download reply for one platform.
type providerBuild struct {
	Filename     string
	Shasum       string
	DownloadURL  string `json:"download_url"`
	SumsURL      string `json:"shasums_url"`
	SignatureURL string `json:"shasums_signature_url"`
	SigningKeys  struct {
		Keys []struct {
			Armor string `json:"ascii_armor"`
		} `json:"gpg_public_keys"`
	} `json:"signing_keys"`
	Packages map[string]struct{ Hashes []string } // OpenTofu's extension

	from request
	sums map[string]string // the verified SHA256SUMS: a zh: by file name
}

// offer is the hashes of a release that cost no zip.
type offer struct {
	Hashes    []string
	Platforms []string // those whose h1: is among them
}

func (c *Client) registryHashes(ctx context.Context, key buildKey, built, wanted []string) ([]string, error) {
	free, err := forGood(ctx, c, &c.offers, hashBucket, key, func() (offer, error) {
		for _, platform := range slices.Concat(wanted, built) {
			if build, err := c.build(ctx, key.on(platform)); err != nil {
				return offer{}, err
			} else if build != nil {
				return build.offer()
			}
		}
		return offer{}, nil
	})
	if err != nil {
		return nil, err
	}
	wanted = slices.DeleteFunc(wanted, func(platform string) bool { return slices.Contains(free.Platforms, platform) })
	hashes, err := c.eachPlatform(ctx, key, wanted, func(platform string) ([]string, error) {
		build, err := c.build(ctx, key.on(platform))
		if build == nil {
			return nil, err
		}
		download, err := build.from.link(build.DownloadURL)
		if err != nil {
			return nil, err
		}
		return c.hashZip(ctx, download, []string{build.sums[build.Filename]})
	})
	return append(hashes, free.Hashes...), err
}

func (b *providerBuild) offer() (offer, error) {
	signed := slices.Collect(maps.Values(b.sums))
	free := offer{Hashes: signed}
	for platform, pkg := range b.Packages {
		hashes := validHashes(pkg.Hashes)
		// The list is not signed, so it must at least agree with what is.
		if slices.ContainsFunc(hashes, func(hash string) bool { return !isH1(hash) && !slices.Contains(signed, hash) }) {
			return offer{}, b.from.failed(fmt.Errorf("the checksum listed for %q is not in the signed SHA256SUMS", platform))
		}
		if slices.ContainsFunc(hashes, isH1) {
			free.Hashes, free.Platforms = append(free.Hashes, hashes...), append(free.Platforms, platform)
		}
	}
	return free, nil
}

// build returns a platform's download reply once it agrees with the signed
// checksums, or nil if the platform is not built.
func (c *Client) build(ctx context.Context, key buildKey) (*providerBuild, error) {
	if !platformName.MatchString(key.part) {
		return nil, nil
	}
	return c.builds.Do(ctx, key, func() (*providerBuild, error) {
		b, err := askRegistry(ctx, c, key.addr, func(r request) (providerBuild, error) {
			r = r.at(key.version, "download", strings.Replace(key.part, "_", "/", 1))
			b, err := getJSON[providerBuild](ctx, c, r, maxDocument)
			b.from = r
			return b, err
		})
		if statusOf(err) == http.StatusNotFound {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		sums, err := b.from.link(b.SumsURL)
		if err != nil {
			return nil, err
		}
		b.sums, err = c.checksums.Do(ctx, key.on(sums.url.Host+sums.url.Path), func() (map[string]string, error) {
			return c.verifiedSums(ctx, key.addr, &b, sums)
		})
		if err != nil {
			return nil, passing(err)
		}
		if b.sums[b.Filename] != "zh:"+strings.ToLower(b.Shasum) {
			return nil, b.from.failed(fmt.Errorf("the checksum of %q is not the one in %s", b.Filename, show(sums.url)))
		}
		return &b, nil
	})
}

func (c *Client) verifiedSums(ctx context.Context, addr source.Addr, b *providerBuild, sums request) (map[string]string, error) {
	signed := len(b.SigningKeys.Keys) > 0
	// OpenTofu's registry has no key for many providers, and OpenTofu installs them.
	if !signed && addr.Host != source.OpenTofuRegistry {
		return nil, b.from.failed(errors.New("the registry names no signing key, so the release cannot be verified"))
	}
	var document, signature []byte
	var group errgroup.Group
	group.Go(func() (err error) {
		document, err = c.getFile(ctx, sums)
		return err
	})
	group.Go(func() error {
		if !signed {
			return nil
		}
		r, err := b.from.link(b.SignatureURL)
		if err == nil {
			signature, err = c.getFile(ctx, r)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if signed {
		if err := b.verify(document, signature); err != nil {
			return nil, sums.failed(fmt.Errorf("the signature is not valid for any key that the registry names: %w", err))
		}
	}
	hashes := map[string]string{}
	for line := range strings.Lines(string(document)) {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		hash := "zh:" + strings.ToLower(fields[0])
		if len(fields) < 2 || !lockHash.MatchString(hash) {
			return nil, sums.failed(errors.New("a line is not a checksum and a file name"))
		}
		hashes[fields[1]] = hash
	}
	return hashes, nil
}

// verify accepts an expired key, as Terraform and OpenTofu do: releases outlive keys.
func (b *providerBuild) verify(document, signature []byte) (err error) {
	for _, key := range b.SigningKeys.Keys {
		var ring openpgp.EntityList
		if ring, err = openpgp.ReadArmoredKeyRing(strings.NewReader(key.Armor)); err != nil {
			continue
		}
		_, err = openpgp.CheckDetachedSignature(ring, bytes.NewReader(document), bytes.NewReader(signature), nil)
		if err == nil || errors.Is(err, pgperrors.ErrKeyExpired) || errors.Is(err, pgperrors.ErrSignatureExpired) {
			return nil
		}
	}
	return err
}
