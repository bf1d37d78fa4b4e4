// Package steered is the disk and the clock of a node in a fault run, and the
// knobs by which the run turns them from another process.
//
// It is compiled into the server through a build overlay, so it imports only what
// the product's module has. The product never imports it.
package steered
