package daemon

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/scm"
	"github.com/tfbump/tfbump/scm/webhook"
	"github.com/tfbump/tfbump/updater"
	"github.com/tfbump/tfbump/updater/config"
)

// A registry lists a release some time after its tag. Consumers that have not
// seen it are run again after 30 s, 2 min and 8 min.
const (
	registryLag    = 30 * time.Second
	registryRounds = 3
	sourcesTimeout = 10 * time.Second
)

// matters is the sieve at the door. Our own pushes go to branches that are no
// base, so they end here and cannot cause a loop.
func matters(cfg *config.Config, e webhook.Event) bool {
	if e.Tag != "" {
		_, ok := version.ParseTag(e.Tag)
		return ok
	}
	if len(cfg.BaseBranches) > 0 {
		return slices.Contains(cfg.BaseBranches, e.Branch)
	}
	return e.Branch != "" && e.Branch == e.DefaultBranch
}

// route finds the repositories that deliveries concern. It names only those
// that a listing gave, so a delivery cannot widen the config or the shard.
func (d *Daemon) route(cfg *config.Config, letters []letter) job {
	names, all := map[string]bool{}, false
	selection := scm.Selection{Patterns: cfg.Repositories, Keep: updater.RunOptions{Shard: d.Shard, Shards: d.Shards}.InShard}
	for _, l := range letters {
		if l.Tag != "" {
			for _, c := range d.consumers(l.Repository) {
				if l.round == 0 || c.lacks(l.Tag) {
					names[c.repository] = true
				}
			}
		} else if name := d.fleet.spelling(l.Repository); name != "" {
			names[name] = true
		} else if selection.Matches(l.Repository) && !d.sought[l.Repository] {
			// It may be new. Only a listing knows, as it may also be a fork, which
			// asking by name would let in.
			d.sought[l.Repository], all = true, true
		}
	}
	return job{trigger: byWebhook, all: all, repositories: slices.Sorted(maps.Keys(names))}
}

// awaitRegistries posts again each tag whose release a consumer has yet to see.
func (d *Daemon) awaitRegistries(letters []letter) {
	for _, l := range letters {
		if l.Tag != "" && l.round < registryRounds &&
			slices.ContainsFunc(d.consumers(l.Repository), func(c consumer) bool { return c.lacks(l.Tag) }) {
			d.inbox.add(letter{l.Event, l.round + 1}, registryLag<<(2*l.round))
		}
	}
}

// consumer is a pin of something that a repository releases.
type consumer struct {
	repository string
	latest     string
	direct     bool // it reads the repository's tags, not a registry
}

func (c consumer) lacks(name string) bool {
	tag, _ := version.ParseTag(name)
	latest, _ := version.Parse(c.latest)
	return !c.direct && tag.Version.Pre == "" && latest.Less(tag.Version)
}

// consumers ignores hosts: a forge often has one name for webhooks and another
// for git, and a needless run changes nothing.
func (d *Daemon) consumers(repository string) []consumer {
	repository = strings.ToLower(repository)
	var found []consumer
	for _, result := range d.fleet.results() {
		for _, pin := range result.Pins {
			name, _, _ := strings.Cut(strings.ToLower(pin.Name), "//")
			direct := strings.HasSuffix(name, "/"+repository)
			if direct || conventional(pin.Kind, name, repository) || strings.EqualFold(d.sources[source.Dep{Kind: pin.Kind, Name: pin.Name}], repository) {
				found = append(found, consumer{result.Repository, pin.Latest, direct})
			}
		}
	}
	return found
}

// conventional reports whether a repository is named as registries ask for the
// dependency: terraform-SYSTEM-NAME or terraform-provider-TYPE. A private
// registry's namespace need not be the repository's owner.
func conventional(kind source.Kind, name, repository string) bool {
	parts := strings.Split(name, "/")
	private := strings.ContainsAny(parts[0], ".:")
	if private {
		parts = parts[1:]
	}
	var want string
	switch {
	case kind == source.KindModule && len(parts) == 3:
		want = "terraform-" + parts[2] + "-" + parts[1]
	case kind == source.KindProvider && len(parts) == 2:
		want = "terraform-provider-" + parts[1]
	default:
		return false
	}
	return repository == parts[0]+"/"+want || private && path.Base(repository) == want
}

// learnSources asks about each dependency once, when a tag first arrives.
func (d *Daemon) learnSources(ctx context.Context, cfg *config.Config, letters []letter) {
	if !slices.ContainsFunc(letters, func(l letter) bool { return l.Tag != "" }) {
		return
	}
	unknown := map[source.Dep]bool{}
	for _, result := range d.fleet.results() {
		for _, pin := range result.Pins {
			dep := source.Dep{Kind: pin.Kind, Name: pin.Name}
			if _, known := d.sources[dep]; !known {
				unknown[dep] = true
			}
		}
	}
	if len(unknown) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sourcesTimeout)
	defer cancel()
	maps.Copy(d.sources, d.Pipeline.Sources(ctx, cfg, slices.Collect(maps.Keys(unknown))))
}
