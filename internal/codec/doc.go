// Package codec turns the points of one leaf into bytes and back.
//
// A leaf is two chunks, so that a search which wants no attributes reads none:
// its points (id numbers, times and positions) and its attributes. Points are
// sorted by (id, time), which puts each object's track together, and a column
// is stored as steps along those tracks wherever that is smaller.
//
// Leaves that are largely in an answer go to the Go client as they are, in a pack.
//
// Decoding any bytes either succeeds or fails with envelope.ErrDamaged; it never
// panics. The package knows nothing of files, checksums or octrees. The bytes
// are drawn in docs/formats/table.md.
package codec
