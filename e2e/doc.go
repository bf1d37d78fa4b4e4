// Package e2e holds the tests that build the octrail binary and use it as a
// user would: by its command line, its ports and signals. They look inside
// nothing, and every server is their own, on a free loopback port.
package e2e
