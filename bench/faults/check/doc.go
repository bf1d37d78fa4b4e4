// Package check holds what clients saw in a fault run against Octrail's guarantees.
//
// It accepts every history that the guarantees allow, so an error from it is a bug
// in the store. It does no I/O, reads no clock and knows nothing of faults or nodes.
package check
