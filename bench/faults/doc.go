// Command faults runs clusters of real Octrail processes under seeded faults, and
// checks what their clients see. `make faults` runs it, and docs/guarantees.md says
// what it injects and what it checks.
//
// It needs Linux, but no privilege, and sends nothing beyond loopback. The product
// has no hooks for it: the server is built here, with a few lines replaced through
// an overlay (build.go).
//
// A new fault is a row of allKinds, a new workload one of allWorkloads, and a new
// broken server one of allMutants. No plan may destroy more than the product
// promises to survive.
package main
