// Package watch follows streams as they are written, for the watchers of one node.
//
//	groups' tails ─→ feed ─┬─────────────→ lane ─→ queue ─→ watch ─→ points
//	                       └─→ ordering ─→ lane ─→ queue ─→ watch ─→ fence ─→ events
//
// A feed reads a stream from each group once, however many watch it. A lane finds the
// queues that want each point. A watch empties its queue at its caller's pace, and
// reads from the groups by itself whatever it has missed: before it joined, or since
// its queue overflowed. Nothing here can slow a writer.
//
// It keeps this true: a watch that gives out a cursor has already given out all that
// was written up to it. One that cannot, because a group has forgotten those writes,
// fails with ErrExpired.
package watch
