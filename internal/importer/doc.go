// Package importer turns the files that people have into batches of points.
//
//	input ─ unpack ─┬─ lines ─ splitter ─ delimited ─────┬→ record ─ mapping ─→ queue ─→ Writer
//	                └─ JSON, GPX, PLT, Parquet ─ keyed ──┘
//
// Most rows of most delimited files take a short cut, in plain.go, from lines to the queue.
//
// Run reads files and pipes; a Feed takes the messages of a broker the same way.
//
// A reader knows a format and nothing of what its cells mean. A mapping knows
// what they mean and nothing of the format: every rule about columns, times and
// numbers is written there, once. It is settled from a sample, the first rows of
// a table, before any of them is written.
//
// It keeps three things true. Nothing is guessed: where a file can be read in
// two ways the import stops and names the flag that decides. Every data row is
// either written or rejected with a reason and a line number. Rows reach the
// Writer in the order of the input, so the later write of an identity wins.
//
// Cells of delimited text are substrings of the few KiB that they were read with, so
// a row costs no allocation, and whatever holds cells is bounded by the bytes of its rows.
//
// The package must not know of the network or of terminals.
package importer
