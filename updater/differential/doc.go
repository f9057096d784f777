// Package differential holds only tests: those in which the real terraform and
// tofu judge what the pipeline writes. docs/locks.md describes the method.
package differential
