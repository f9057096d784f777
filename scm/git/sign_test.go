package git_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/tfbump/tfbump/scm/git"
	"github.com/tfbump/tfbump/scm/scmtest/realprog"
)

// pushSigned leaves a signed commit on the branch "signed".
func pushSigned(t *testing.T, o *origin, key string) {
	repo, d := o.open(options(t)), draft(o.commit("a", "1"), "a", "2")
	d.SigningKey = key
	must(t, repo.Push(t.Context(), []git.RefUpdate{{Branch: "signed", New: commitAll(t, repo, d)[0]}})...)
}

func TestGitVerifiesOurSSHSignature(t *testing.T) {
	keygen := realprog.Need(t, "ssh-keygen")
	for kind, bits := range map[string]string{"ed25519": "256", "rsa": "2048"} {
		t.Run(kind, func(t *testing.T) {
			o, key := newOrigin(t), filepath.Join(t.TempDir(), "key")
			must(t, exec.Command(keygen, "-q", "-t", kind, "-b", bits, "-N", "", "-f", key).Run())
			public, err := exec.Command(keygen, "-y", "-f", key).Output()
			must(t, err)
			write(t, key+".signers", "bot@example.test "+string(public))
			pushSigned(t, o, key)
			if got := o.git("-c", "gpg.ssh.allowedSignersFile="+key+".signers", "log", "-1", "--format=%G?", "signed"); got != "G" {
				t.Errorf("git judges the signature %q", got)
			}
		})
	}
}

func TestOpenPGPSignature(t *testing.T) {
	o, key := newOrigin(t), filepath.Join(t.TempDir(), "key.asc")
	entity, err := openpgp.NewEntity("tfbump", "", "bot@example.test", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	must(t, err)
	var armoured strings.Builder
	w, err := armor.Encode(&armoured, openpgp.PrivateKeyType, nil)
	must(t, err)
	must(t, entity.SerializePrivate(w, nil), w.Close())
	write(t, key, armoured.String())
	pushSigned(t, o, key)

	headers, rest, _ := strings.Cut(o.git("cat-file", "commit", "signed")+"\n", "gpgsig ")
	signature, message, _ := strings.Cut(rest, "\n\n")
	_, err = openpgp.CheckArmoredDetachedSignature(openpgp.EntityList{entity},
		strings.NewReader(headers+"\n"+message), strings.NewReader(strings.ReplaceAll(signature, "\n ", "\n")), nil)
	must(t, err)
}
