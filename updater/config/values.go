package config

import (
	"errors"
	"fmt"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/robfig/cron/v3"

	"github.com/tfbump/tfbump/registryclient/source"
	"github.com/tfbump/tfbump/scm/transport"
	"github.com/tfbump/tfbump/updater/constraint"
)

func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("the value is empty; fill it in, or remove it")
	}
	return text, nil
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if choice := T(strings.ToLower(text)); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", fmt.Errorf("%q is not known; use %s", text, list(choices))
	}
}

func between[T int | int64](low, high T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(low) || n > int64(high) {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, low, high)
		}
		return T(n), nil
	}
}

// like accepts what form matches, and otherwise says what was expected.
func like(form *regexp.Regexp, text, expected string) (string, error) {
	if !form.MatchString(text) {
		return "", fmt.Errorf("%q is not %s", transport.Mask(text), expected)
	}
	return text, nil
}

var (
	nameForm         = regexp.MustCompile(`^[\pL\pN][\pL\pN ._/-]*$`)
	handleForm       = regexp.MustCompile(`^[^\s,@]+$`)
	branchForm       = regexp.MustCompile(`^[^-\s~^:?*\[\\][^\s~^:?*\[\\]*$`)
	hostForm         = regexp.MustCompile(`^([\pL\pN_.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?$`)
	lockPlatformForm = regexp.MustCompile(`^(darwin|freebsd|linux|netbsd|openbsd|solaris|windows)_(386|amd64|arm|arm64|loong64|ppc64le|riscv64|s390x)$`)
	quantityForm     = regexp.MustCompile(`^(\d{1,6}(?:\.\d+)?) ?([a-z]+)$`)
)

func parseName(text string) (string, error) {
	if utf8.RuneCountInString(text) > 64 {
		return "", errors.New("the name is longer than 64 characters")
	}
	return like(nameForm, text, "a name; use letters, digits, spaces and . _ - /")
}

// An empty group takes a dependency out of an earlier rule's group.
func parseGroup(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return parseName(text)
}

func parseHandle(text string) (string, error) {
	return like(handleForm, strings.TrimPrefix(text, "@"), "the name of one user or team on the forge")
}

func parseBranch(text string) (string, error) {
	return like(branchForm, text, "a branch's name; list each branch in full")
}

func parseHost(text string) (string, error) {
	return like(hostForm, strings.ToLower(text), "a host; write a name or name:port, such as git.example.com")
}

func parseLockPlatform(text string) (string, error) {
	return like(lockPlatformForm, text, "a platform; write OS_ARCH, such as linux_amd64 or darwin_arm64")
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is not true or false", text)
}

func parseTool(text string) (source.Tool, error) {
	switch strings.ToLower(text) {
	case "auto":
		return "", nil
	case "tofu":
		return source.OpenTofu, nil
	}
	return oneOf("auto", source.Terraform, source.OpenTofu)(text)
}

func parseStrategy(text string) (constraint.Strategy, error) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(strings.ToLower(s)), "") }
	for _, s := range []constraint.Strategy{constraint.Exact, constraint.Patch, constraint.Minor, constraint.Major, constraint.Preserve} {
		if squeeze(text) == squeeze(string(s)) {
			return s, nil
		}
	}
	return "", fmt.Errorf(`%q is not a strategy; use exact, "~> x.y.z", "~> x.y", "~> x.0" or preserve, with the letters as they stand`, text)
}

// An empty constraint lifts an earlier rule's.
func parseAllowed(text string) (set *constraint.Set, err error) {
	if text != "" {
		if set, err = constraint.Parse(source.KindProvider, text); err != nil {
			err = fmt.Errorf(`%q is not a version constraint; write one as Terraform does, such as "< 7" or ">= 5.2, != 5.4.0"`, text)
		}
	}
	return set, err
}

// quantity reads a number and its unit.
func quantity(text string) (n float64, unit string) {
	if m := quantityForm.FindStringSubmatch(strings.ToLower(text)); m != nil {
		n, _ = strconv.ParseFloat(m[1], 64) // The form admits only numbers.
		return n, m[2]
	}
	return 0, ""
}

func parseDuration(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	n, name := quantity(text)
	unit := map[string]time.Duration{
		"second": time.Second, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}[strings.TrimSuffix(name, "s")]
	if d := n * float64(unit); unit != 0 && d < 1<<62 {
		return time.Duration(d), nil
	}
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a duration; write a number and a unit, such as 30min, 12h, 3d or 2w", text)
}

func parseAge(text string) (time.Duration, error) {
	if n, unit := quantity(text); unit == "m" && n > 0 && n <= 12 {
		return 0, fmt.Errorf("%q may mean months or minutes; write %gd or %gmin", text, n*30, n)
	}
	return parseDuration(text)
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("it must be longer than 0, such as 15min")
	}
	return d, err
}

func parseSize(text string) (int64, error) {
	n, name := quantity(text)
	unit := map[string]float64{"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40}[strings.TrimSuffix(name, "b")]
	if n*unit < 1 {
		return 0, fmt.Errorf("%q is not a size; write a number and a unit, such as 500MB or 2GiB", text)
	}
	return int64(n * unit), nil
}

func parseSchedule(text string) (string, error) {
	if strings.Contains(text, "TZ=") {
		return "", errors.New("set the time zone with the timezone key instead")
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return "", fmt.Errorf(`%q is not a schedule (%w); write five cron fields, such as "0 6 * * 1-5", or "@every 15m"`, text, err)
	}
	if schedule.Next(time.Unix(0, 0)).IsZero() {
		return "", fmt.Errorf("%q never comes; check its day and month", text)
	}
	return text, nil
}

func parseTimezone(text string) (string, error) {
	if _, err := time.LoadLocation(text); err != nil {
		return "", fmt.Errorf("%q is not a time zone; write an IANA name, such as Europe/Berlin or UTC", text)
	}
	return text, nil
}

// ParseURL checks a web address. It may hold a secret, so no message shows it.
func ParseURL(text string) (string, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "", errors.New("this is not a web address; write it in full, such as https://git.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("the address must have no login, ? or #; secrets come only from the environment")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func parseKeyPath(text string) (string, error) {
	if strings.Contains(text, "PRIVATE KEY") {
		return "", errors.New("write the path of the key's file, not the key")
	}
	return parseText(text)
}

func parseAuthor(text string) (*mail.Address, error) {
	name, rest, _ := strings.Cut(text, "<")
	email, closed := strings.CutSuffix(rest, ">")
	// Not mail.ParseAddress, which refuses the brackets in bots' names and addresses.
	if name = strings.TrimSpace(name); name == "" || !closed || !strings.Contains(email, "@") || strings.ContainsAny(name+email, "<>") {
		return nil, fmt.Errorf(`%q is not an author; write "Name <address@example.com>"`, text)
	}
	return &mail.Address{Name: name, Address: email}, nil
}

func parsePattern(compile func(string) string) func(string) (pattern, error) {
	return func(text string) (pattern, error) {
		glob, exclude := strings.CutPrefix(text, "!")
		glob = strings.TrimSpace(glob)
		return pattern{glob: compile(glob), exclude: exclude}, checkGlob(glob)
	}
}

func parseFileGlob(text string) (string, error) {
	if strings.HasPrefix(text, "!") {
		return "", fmt.Errorf("%q cannot start with !; list what to skip under exclude, and what to add under include", text)
	}
	return cleanPath(text), checkGlob(text)
}

// CheckRepository says what is wrong with an entry of repositories, if anything.
func CheckRepository(text string) error {
	if strings.ContainsAny(text, ":@ ") {
		return errors.New("a URL or text with spaces is not a repository's name; write OWNER/REPO or OWNER/*, and the forge's address under platform.url")
	}
	return checkGlob(strings.TrimPrefix(text, "!"))
}

// CheckOwner refuses a repository's name that lacks the owner which a forge needs.
func (p Platform) CheckOwner(name string) error {
	if p.Type == "" || p.Type == "local" || strings.ContainsAny(name, "/*!{") {
		return nil
	}
	return fmt.Errorf("%q is not a repository's name; write OWNER/REPO, or %[1]s/* for all of that owner's", name)
}

func parseRepository(text string) (string, error) { return text, CheckRepository(text) }
