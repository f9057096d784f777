// Package seeded makes property tests repeat themselves. A test file that uses
// rapid imports it for this effect; RAPID_SEED and -rapid.seed still choose
// another seed, and 0 a random one.
package seeded

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // It defines the flag.
)

func init() {
	if os.Getenv("RAPID_SEED") == "" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			panic(err)
		}
	}
}
