package git

import (
	"bytes"
	"crypto/rand"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"os"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"
)

// sign returns the armoured signature of a commit, needing neither gpg nor ssh-keygen.
func sign(keyPath string, commit []byte) (string, error) {
	key, err := os.ReadFile(keyPath)
	if err != nil {
		return "", err
	}
	if !bytes.Contains(key, []byte("-----BEGIN PGP")) {
		return signSSH(key, commit)
	}
	ring, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(key))
	if err != nil {
		return "", err
	}
	if len(ring) == 0 || ring[0].PrivateKey == nil {
		return "", errors.New("it holds no private key; export one with gpg --export-secret-keys --armor")
	}
	var signature strings.Builder
	err = openpgp.ArmoredDetachSign(&signature, ring[0], bytes.NewReader(commit), nil)
	return signature.String(), err
}

// signSSH writes OpenSSH's SSHSIG format.
func signSSH(key, commit []byte) (string, error) {
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return "", err
	}
	const magic, namespace, hash = "SSHSIG", "git", "sha512"
	digest := sha512.Sum512(commit)
	signed := append([]byte(magic), ssh.Marshal(struct{ Namespace, Reserved, Hash, Digest string }{namespace, "", hash, string(digest[:])})...)
	var signature *ssh.Signature
	if rsa, ok := signer.(ssh.AlgorithmSigner); ok && signer.PublicKey().Type() == ssh.KeyAlgoRSA {
		signature, err = rsa.SignWithAlgorithm(rand.Reader, signed, ssh.KeyAlgoRSASHA512) // not the default, SHA-1
	} else {
		signature, err = signer.Sign(rand.Reader, signed)
	}
	if err != nil {
		return "", err
	}
	blob := ssh.Marshal(struct {
		Version                                   uint32
		Key, Namespace, Reserved, Hash, Signature string
	}{1, string(signer.PublicKey().Marshal()), namespace, "", hash, string(ssh.Marshal(signature))})
	return string(pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: append([]byte(magic), blob...)})), nil
}
