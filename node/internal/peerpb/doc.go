// Package peerpb is the code generated from proto/octrail/peer/v1: the calls
// that nodes make to each other.
package peerpb
