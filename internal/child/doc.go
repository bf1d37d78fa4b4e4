// Package child runs `octrail serve` as a child process on free loopback ports,
// for the end-to-end tests and the benchmark. It knows the binary only as a user
// does: by its flags, what it prints and how it exits.
package child
