package transport

import "regexp"

var (
	// Passwords are often written unescaped, so one may hold "@", "'" and "/".
	// Digits and a slash after the colon are a port, though.
	userInfo = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]*://)((?:[^\s/?#"'<>]*|[^\s/?#:@"'<>\[]*:\d*[^\s\d/@"<>][^\s@"<>]*)@)`)
	sshLogin = regexp.MustCompile(`(?i)^[a-z+]*ssh://[^:]*$`)
	// A URL without its scheme, as in a module source.
	bareUserInfo = regexp.MustCompile(`(^|[\s"'=(]|::)[\w.%-]+:[^\s/:@"'<>]+@([a-zA-Z0-9-]+\.[a-zA-Z0-9.-]+[:/])`)
	secretQuery  = regexp.MustCompile(`(?i)((?:[?&;]|\\u0026)(?:[\w.-]*(?:token|secret|password|passwd|signature|credential|key|key_id|keyid)|sig|auth|jwt)=)[^\s&"'<>` + "`" + `]+`)
)

// Mask hides credentials in any text that may hold URLs: user information and
// secret query values such as token= and sshkey=. An SSH login name is no secret.
func Mask(text string) string {
	text = userInfo.ReplaceAllStringFunc(text, func(match string) string {
		if sshLogin.MatchString(match) {
			return match
		}
		return userInfo.ReplaceAllString(match, "${1}***@")
	})
	text = bareUserInfo.ReplaceAllString(text, "${1}***@${2}")
	return secretQuery.ReplaceAllString(text, "${1}***")
}
