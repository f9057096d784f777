// Package realprog finds the real programs that tests run against.
package realprog

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns a program's path, or ends the test as [Missing] does.
func Need(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on PATH")
	}
	return path
}

// Missing skips the test, so that Go and git are enough to run the suite. Under
// TFBUMP_TEST_STRICT=1, as in CI, it fails the test instead.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("TFBUMP_TEST_STRICT") == "1" {
		t.Fatal(why)
	}
	t.Skip(why)
}
