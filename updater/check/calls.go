package check

import (
	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/registryclient/version"
	"github.com/tfbump/tfbump/updater/check/rules"
	"github.com/tfbump/tfbump/updater/constraint"
	"github.com/tfbump/tfbump/updater/scan"
)

func hasStrayVersion(call scan.Call) bool {
	return call.Addr.Type != source.Registry && call.Version.Text != ""
}

// call checks a module call as one root sees it; own is unset in a module that the root calls.
func (c *checker) call(root *scan.Root, call scan.Call, own bool) {
	s := c.subject(root.Dir, call.File, call.Line, call.Label, call.Addr)
	if hasStrayVersion(call) {
		c.report(rules.VersionOnGit, s.at(call.Version.File, call.Version.Line), "remove version; a git source takes its version as ?ref=TAG",
			"%s is not from a registry, so init refuses its version", s.dep.Name)
		return
	}
	var pin scan.Pin
	if call.Version.Pin != scan.NoPin {
		pin = *c.Pin(call.Version.Pin)
		s = s.at(pin.Site.File, pin.Site.Line)
	} else if call.Version.Text != "" {
		s = s.at(call.Version.File, call.Version.Line)
	}
	if s.Ignore || call.Hold != "" || pin.Hold != "" {
		return
	}
	switch kind := call.Addr.Type; {
	case kind == source.Registry && call.Version.Text != "":
		if set, err := constraint.Parse(source.KindModule, call.Version.Text); err == nil {
			c.width(s, set, own, s.apply())
			exact, _ := set.Exact()
			c.stable(s, exact)
		}
	case kind == source.Registry && root.Unit && own && call.Version.Pin == scan.NoPin:
		c.report(rules.NoPin, s, "add ?version= to the source", "%s has no version", s.dep.Name)
	case kind == source.Registry && call.Version.Pin != scan.NoPin:
		c.report(rules.NoPin, s, "add a version argument", "%s has no version, so init takes the newest", s.dep.Name)
	case kind == source.Git && call.Addr.Ref == "":
		c.report(rules.NoRef, s, "add ?ref= with a version tag or a commit", "%s has no ref, so init takes the default branch", s.dep.Name)
	case kind == source.OCI && call.Addr.Ref == "":
		c.report(rules.NoRef, s, "add ?tag= with a version", "%s has no tag, so init takes latest", s.dep.Name)
	case (kind == source.Git || kind == source.OCI) && !call.Addr.Immutable():
		c.tag(s, call.Addr.Ref)
	}
}

func (c *checker) tag(s subject, name string) {
	tag, ok := version.ParseTag(name)
	switch {
	case !ok:
		c.report(rules.BranchRef, s, "pin a version tag or a commit", "%s follows %q, which is neither a version nor a commit", s.dep.Name, name)
	case tag.Parts == 1 && s.Strategy.Stricter(constraint.Minor):
		c.report(rules.LoosePin, s, "pin the tag of one release", "%s follows the floating tag %s, but %s", s.dep.Name, name, s.asks())
	}
	c.stable(s, tag.Version)
}
