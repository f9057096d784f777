package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/updater/check/rules"
	"github.com/tfbump/tfbump/updater/constraint"
)

func (d *decoder) operatorKeys(c *Config) keys {
	return keys{
		"platform":           func(n *node) { d.platform(n, &c.Platform) },
		"repositories":       many(d, &c.Repositories, parseRepository),
		"base_branches":      many(d, &c.BaseBranches, parseBranch),
		"schedule":           one(d, &c.Schedule, parseSchedule),
		"timezone":           one(d, &c.Timezone, parseTimezone),
		"allowed_hosts":      many(d, &c.AllowedHosts, parseHost),
		"cache_size":         one(d, &c.CacheSize, parseSize),
		"concurrency":        one(d, &c.Concurrency, between(1, 256)),
		"repository_timeout": one(d, &c.RepositoryTimeout, parseTimeout),
		"commit":             func(n *node) { d.mapping(n, d.commitKeys(&c.Commit)) },
	}
}

func (d *decoder) platformKeys(p *Platform) keys {
	return keys{
		"type":   one(d, &p.Type, oneOf("github", "gitlab", "gitea", "local")),
		"url":    one(d, &p.URL, parseText),
		"app_id": one(d, &p.AppID, between[int64](1, 1<<53)),
	}
}

func (d *decoder) platform(n *node, p *Platform) {
	d.mapping(n, d.platformKeys(p))
	if p.URL != "" && p.Type != "local" {
		one(d, &p.URL, ParseURL)(n.child("url"))
	}
	if p.AppID != 0 && p.Type != "" && p.Type != "github" {
		d.fail(n.child("app_id"), "only github has Apps; remove it, and set TFBUMP_TOKEN")
	}
}

func (d *decoder) commitKeys(c *Commit) keys {
	return keys{
		"author": func(n *node) {
			if author, ok := value(d, n, parseAuthor); ok {
				c.AuthorName, c.AuthorEmail = author.Name, author.Address
			}
		},
		"sign_off":    one(d, &c.SignOff, parseBool),
		"signing_key": one(d, &c.SigningKey, parseKeyPath),
	}
}

// policy reads the top level into p, whose lists it replaces and never changes.
func (d *decoder) policy(n *node, p *Policy, operator keys) {
	d.mapping(n, operator, d.policyKeys(p), d.settingKeys(func(c change) { c(&p.defaults) }))
	// These come last, wherever they stand, as each depends on what is before it.
	if list := n.child("environments"); list != nil && list.shape != null {
		d.environments(list, p)
	}
	if list := n.child("rules"); list != nil && list.shape != null {
		p.rules = slices.Clip(p.rules)
		for _, item := range items(list) {
			p.rules = append(p.rules, d.rule(item, p.Environments))
		}
	}
}

func (d *decoder) policyKeys(p *Policy) keys {
	later := func(*node) {}
	return keys{
		"environments":    later,
		"rules":           later,
		"include":         many(d, &p.Include, parseFileGlob),
		"exclude":         many(d, &p.Exclude, parseFileGlob),
		"tool":            one(d, &p.Tool, parseTool),
		"lock_platforms":  func(n *node) { p.LockPlatforms = condition(d, n, parseLockPlatform) },
		"max_open_prs":    one(d, &p.MaxOpenPRs, between(0, 10_000)),
		"ignored_authors": many(d, &p.IgnoredAuthors, parseText),
		"dashboard":       one(d, &p.Dashboard, parseBool),
		"disabled_checks": many(d, &p.DisabledChecks, rules.Parse),
		"title":           one(d, &p.title, parseTitle),
	}
}

// setting reads a key whose value goes into each subject's settings.
func setting[T any](d *decoder, add func(change), parse func(string) (T, error), set func(*Settings, T)) func(*node) {
	return func(n *node) {
		if v, ok := value(d, n, parse); ok {
			add(func(s *Settings) { set(s, v) })
		}
	}
}

// settingKeys are the keys of both the top level and a rule.
func (d *decoder) settingKeys(add func(change)) keys {
	names := func(parse func(string) (string, error), set func(*Settings, []string)) func(*node) {
		return func(n *node) {
			v := slices.Clip(values(d, n, parse))
			add(func(s *Settings) { set(s, v) })
		}
	}
	return keys{
		"strategy":    setting(d, add, parseStrategy, func(s *Settings, v constraint.Strategy) { s.Strategy = v }),
		"majors":      setting(d, add, oneOf(MajorsStep, MajorsLatest, MajorsNever), func(s *Settings, v Majors) { s.Majors = v }),
		"min_age":     setting(d, add, parseAge, func(s *Settings, v time.Duration) { s.MinAge = v }),
		"prereleases": setting(d, add, parseBool, func(s *Settings, v bool) { s.Prereleases = v }),
		"split":       setting(d, add, oneOf(SplitNone, SplitEnvironment, SplitRoot), func(s *Settings, v Split) { s.Split = v }),
		"labels":      names(parseText, func(s *Settings, v []string) { s.Labels = v }),
		"reviewers":   names(parseHandle, func(s *Settings, v []string) { s.Reviewers = v }),
		"teams":       names(parseHandle, func(s *Settings, v []string) { s.Teams = v }),
		"assignees":   names(parseHandle, func(s *Settings, v []string) { s.Assignees = v }),
	}
}

func (r *rule) add(c change) { r.changes = append(r.changes, c) }

func (d *decoder) ruleKeys(r *rule, environments []Environment) keys {
	return keys{
		"match":      func(n *node) { d.mapping(n, d.matchKeys(r, environments)) },
		"ignore":     setting(d, r.add, parseBool, func(s *Settings, v bool) { s.Ignore = v }),
		"allowed":    setting(d, r.add, parseAllowed, func(s *Settings, v *constraint.Set) { s.Allowed = v }),
		"group":      setting(d, r.add, parseGroup, func(s *Settings, v string) { s.Group = v }),
		"automerge":  setting(d, r.add, parseBool, func(s *Settings, v bool) { s.Automerge = v }),
		"source_url": setting(d, r.add, ParseURL, func(s *Settings, v string) { s.SourceURL = v }),
	}
}

func (d *decoder) rule(n *node, environments []Environment) rule {
	var r rule
	before := len(d.errs)
	d.mapping(n, d.ruleKeys(&r, environments), d.settingKeys(r.add))
	if len(d.errs) > before {
		return r
	}
	// A condition lost to a slip would widen the rule to every dependency.
	if match := n.child("match"); match != nil {
		for _, part := range append([]*node{match}, match.children...) {
			if part.shape == null {
				d.fail(part, "it is empty; fill it in, or remove it to match everything")
			}
		}
	}
	if len(r.changes) == 0 {
		d.fail(n, "this rule sets nothing; add a key such as ignore or allowed beside its match, with no \"-\" before it")
	}
	return r
}

// condition reads a list that makes no sense when empty.
func condition[T any](d *decoder, n *node, parse func(string) (T, error)) []T {
	if len(items(n)) == 0 {
		d.fail(n, "the list is empty; fill it in, or remove it")
	}
	return values(d, n, parse)
}

func (d *decoder) patterns(to *patterns, compile func(string) string) func(*node) {
	return func(n *node) { *to = condition(d, n, parsePattern(compile)) }
}

func (d *decoder) matchKeys(r *rule, environments []Environment) keys {
	return keys{
		"names":        d.patterns(&r.names, nameGlob),
		"paths":        d.patterns(&r.paths, pathGlob),
		"repositories": d.patterns(&r.repositories, repositoryGlob),
		"kinds": func(n *node) {
			r.kinds = condition(d, n, oneOf(source.KindModule, source.KindProvider, source.KindCore))
		},
		"environments": func(n *node) { r.environments = condition(d, n, environmentName(environments)) },
	}
}

func (d *decoder) environmentKeys(e *Environment) keys {
	return keys{
		"name":         one(d, &e.Name, parseName),
		"strategy":     one(d, &e.Strategy, parseStrategy),
		"paths":        d.patterns(&e.paths, pathGlob),
		"modules":      d.patterns(&e.modules, verbatim),
		"repositories": d.patterns(&e.repositories, repositoryGlob),
		"after":        one(d, &e.After, parseName),
		"soak":         one(d, &e.Soak, parseAge),
	}
}

const maxEnvironments = 100

func (d *decoder) environments(list *node, p *Policy) {
	entries := items(list)
	if list.shape == mapping && list.child("name") == nil {
		d.fail(list, "write them as a list, each starting with \"- name: \", as their order matters")
		return
	}
	if len(entries) > maxEnvironments {
		d.fail(list, "there are more than %d", maxEnvironments)
		return
	}
	p.Environments = make([]Environment, len(entries))
	for i, n := range entries {
		e, before := &p.Environments[i], len(d.errs)
		d.mapping(n, d.environmentKeys(e))
		switch {
		case len(d.errs) > before:
		case e.Name == "":
			d.fail(n, "this environment needs a name")
		case find(p.Environments, e.Name) != e:
			d.fail(n, "%q is listed twice; give one entry all of its paths", e.Name)
		case e.guessed() && defaultEnvironment(e.Name) == nil:
			d.fail(n, "%q matches nothing; give it paths, modules or repositories", e.Name)
		case e.Soak > 0 && e.After == "":
			d.fail(n.child("soak"), "it needs after, the environment in which a version soaks")
		}
		if e.Strategy == "" {
			e.Strategy = p.defaults.Strategy
			if usual := defaultEnvironment(Guess(e.Name)); usual != nil {
				e.Strategy = usual.Strategy
			}
		}
	}
	for i, e := range p.Environments {
		if e.After != "" {
			value(d, entries[i].child("after"), promotedFrom(p.Environments, e.Name))
		}
	}
}

func environmentName(environments []Environment) func(string) (string, error) {
	return func(name string) (string, error) {
		if find(environments, name) != nil {
			return name, nil
		}
		if len(environments) == 0 {
			return "", fmt.Errorf("%q is not an environment; add it to environments", name)
		}
		names := make([]string, len(environments))
		for i, e := range environments {
			names[i] = e.Name
		}
		return "", fmt.Errorf("%q is not an environment; use %s", name, list(names))
	}
}

// promotedFrom checks the after of the environment named start.
func promotedFrom(environments []Environment, start string) func(string) (string, error) {
	return func(after string) (string, error) {
		chain := start
		for e, n := find(environments, after), 0; e != nil && n < len(environments); e, n = find(environments, e.After), n+1 {
			if chain += " after " + e.Name; e.Name == start {
				return "", fmt.Errorf("%s is a circle, in which nothing could move; remove one after", chain)
			}
		}
		return environmentName(environments)(after)
	}
}
