// Package test holds the end-to-end tests: the sysreel binary traces the
// programs of testdata on the running kernel. See docs/testing.md.
package test
