package git

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// environment is a git process's variables. Configuration travels in it too,
// where other users cannot read it.
type environment map[string]string

func newEnvironment(inherited []string) environment {
	env := environment{}
	for _, entry := range inherited {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			if runtime.GOOS == "windows" {
				name = strings.ToUpper(name)
			}
			env[name] = value
		}
	}
	// A hook inherits these from the repository that runs it; the last ones would
	// print credentials or change what we parse.
	for name := range strings.FieldsSeq(`GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR
		GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_NAMESPACE GIT_PREFIX
		GIT_GRAFT_FILE GIT_SHALLOW_FILE GIT_REPLACE_REF_BASE GIT_CONFIG GIT_CONFIG_PARAMETERS GIT_DEFAULT_HASH
		GIT_CURL_VERBOSE GIT_TRACE_REDACT GIT_TRACE_BARE LANGUAGE`) {
		delete(env, name)
	}
	if env["GIT_SSL_CAINFO"] == "" && env["SSL_CERT_FILE"] != "" {
		env["GIT_SSL_CAINFO"] = env["SSL_CERT_FILE"]
	}
	maps.Copy(env, environment{
		"GIT_DIR":             os.DevNull, // not the repository that we happen to stand in
		"GIT_NO_LAZY_FETCH":   "1",
		"GIT_TERMINAL_PROMPT": "0",
		"GCM_INTERACTIVE":     "never",
		"SSH_ASKPASS_REQUIRE": "never",
		"LC_ALL":              "C",
	})
	return env
}

// config adds a setting that wins over the user's.
func (e environment) config(key, value string) {
	n, _ := strconv.Atoi(e["GIT_CONFIG_COUNT"])
	e["GIT_CONFIG_KEY_"+strconv.Itoa(n)] = key
	e["GIT_CONFIG_VALUE_"+strconv.Itoa(n)] = value
	e["GIT_CONFIG_COUNT"] = strconv.Itoa(n + 1)
}

// hideHome keeps curl from ~/.netrc, which it has no switch for. The user's git
// configuration, with its proxy and certificates, still applies.
func (e environment) hideHome() {
	if home := e["HOME"]; filepath.IsAbs(home) && e["GIT_CONFIG_GLOBAL"] == "" {
		e["GIT_CONFIG_GLOBAL"] = filepath.Join(home, ".gitconfig")
	}
	e["HOME"] = os.DevNull
	delete(e, "NETRC")
}

func (e environment) list() []string {
	list := make([]string, 0, len(e))
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	return list
}

// userSettings is what we must know of the user's git configuration to judge
// where a URL really leads.
type userSettings struct {
	insteadOf  map[string]string // replacement by prefix
	proxy      bool
	authHeader bool
	// ownHTTP is set if git is told to speak HTTP in a way that our client is not.
	ownHTTP bool
}

func (c *Client) readSettings() userSettings {
	s := userSettings{insteadOf: map[string]string{}}
	for _, name := range []string{"https_proxy", "HTTPS_PROXY", "http_proxy", "all_proxy", "ALL_PROXY"} {
		s.proxy = s.proxy || c.env[name] != ""
	}
	for name, value := range c.env {
		tuned := strings.HasPrefix(name, "GIT_SSL_") || strings.HasPrefix(name, "GIT_HTTP_") || strings.HasPrefix(name, "GIT_PROXY_") ||
			strings.EqualFold(name, "all_proxy") || name == "http_proxy" && c.env["https_proxy"]+c.env["HTTPS_PROXY"] == ""
		s.ownHTTP = s.ownHTTP || tuned && value != "" && (name != "GIT_SSL_CAINFO" || value != c.env["SSL_CERT_FILE"])
	}
	// No match is a failure too, and a broken git is reported by the next command.
	out, _ := c.run(context.Background(), c.env, "", "config", "-z", "--get-regexp", `^(url\..*\.insteadof|http\..*)$`)
	for entry := range strings.SplitSeq(out, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		s.ownHTTP = s.ownHTTP || strings.HasPrefix(key, "http.")
		if strings.HasSuffix(key, ".extraheader") {
			s.authHeader = s.authHeader || strings.HasPrefix(strings.ToLower(value), "authorization:")
		} else if base, ok := strings.CutPrefix(key, "url."); !ok {
			s.proxy = s.proxy || strings.HasSuffix(key, ".proxy") && value != ""
		} else if _, seen := s.insteadOf[value]; !seen {
			s.insteadOf[value] = strings.TrimSuffix(base, ".insteadof")
		}
	}
	return s
}

// rewrite applies the longest matching insteadOf, as git does. base is the part
// of the result that the user's configuration supplied.
func (s userSettings) rewrite(url string) (result, base string) {
	result, longest := url, -1
	for prefix, replacement := range s.insteadOf {
		if rest, ok := strings.CutPrefix(url, prefix); ok && len(prefix) > longest {
			result, base, longest = replacement+rest, replacement, len(prefix)
		}
	}
	return result, base
}
