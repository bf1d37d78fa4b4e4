// Package fleet simulates vehicles in a city, for the demo, the tests and the
// benchmark.
//
// Its fixes have the traits of real ones that matter to a store: they crowd
// around a few hot spots, follow streets, stand still for a while, carry five
// decimals and whole seconds, and now and then arrive late or twice. The same
// Config always gives the same rows, however they are cut into batches. The
// package does no I/O and reads no clock.
package fleet
