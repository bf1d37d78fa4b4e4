// Package scheduler decides how a stream is divided, from what has been seen of it,
// which groups its parts should move to, and which nodes hold which groups.
//
// Its functions are pure: the same arguments give the same plan, and the caller
// carries the plan out. It has no clock and does no I/O, and must not know how
// points are stored.
package scheduler
