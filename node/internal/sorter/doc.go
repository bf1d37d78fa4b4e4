// Package sorter puts any number of points in (time, id, lon, lat) order in
// bounded memory, spilling sorted runs to a scratch file and merging them.
//
// Sorters never wait for each other. Each may hold a small floor of memory, and
// borrows more from a shared Space only while some is free; otherwise it spills
// sooner. So one whose consumer has stalled can slow the others, but not stop
// them. The package knows nothing of streams, trees or the network.
package sorter
