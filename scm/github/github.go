// Package github implements [scm.Forge] for GitHub.
package github

import "github.com/tfbump/tfbump/scm"

// New returns the forge. It sends no request.
func New(scm.Options) (scm.Forge, error) { panic("todo") }
