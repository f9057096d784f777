package transport_test

import (
	"cmp"
	"testing"

	"github.com/tfbump/tfbump/scm/transport"
)

func TestMask(t *testing.T) {
	for text, want := range map[string]string{
		"git::https://bot:hunter2@host.test/a.git?ref=v1":      "git::https://***@host.test/a.git?ref=v1",
		`Get "https://ghp_abc@host.test/a": EOF`:               `Get "https://***@host.test/a": EOF`,
		"https://me@corp.test:p@ss@host.test/a":                "https://***@host.test/a",
		"https://bot:ab/c+d@host.test/a":                       "https://***@host.test/a",
		"https://bot:a#b?c@host.test/a":                        "https://***@host.test/a",
		"https://bot:it's@host.test/a":                         "https://***@host.test/a",
		"https://bot:12345@host.test/a":                        "https://***@host.test/a",
		"ssh://git:hunter2@host.test/a":                        "ssh://***@host.test/a",
		"bot:hunter2@host.test/a/b":                            "***@host.test/a/b",
		"git@host.test:a.git?sshkey=QUJD/+==&ref=v1":           "git@host.test:a.git?sshkey=***&ref=v1",
		"s3::https://h.test/a?aws_access_key_secret=x&v=1":     "s3::https://h.test/a?aws_access_key_secret=***&v=1",
		"https://h.test/a?X-Amz-Signature=f0&private_token=t1": "https://h.test/a?X-Amz-Signature=***&private_token=***",
		"`https://h.test/a?sig=x` and http://u:p@b.test":       "`https://h.test/a?sig=***` and http://***@b.test",
		"git::ssh://git@host.test:2222/a.git?depth=1&ref=v1":   "",
		"https://host.test:8443/@scope/a?ref=mod@1.2.0":        "",
		"oci://host.test/a@sha256:abcd":                        "",
		"git::git@host.test:a/b.git":                           "",
		"see https://host.test and write to me@host.test":      "",
	} {
		if got, want := transport.Mask(text), cmp.Or(want, text); got != want || transport.Mask(got) != got {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}
