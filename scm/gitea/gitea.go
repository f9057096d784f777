// Package gitea implements [scm.Forge] for Gitea.
package gitea

import "github.com/tfbump/tfbump/scm"

// New returns the forge. It sends no request.
func New(scm.Options) (scm.Forge, error) { panic("todo") }
