// Package restore is a cluster's side of a restore: it makes ready the streams and
// shards that the caller then fills by ordinary writes.
//
// An unfinished restore is marked by an empty stream, which is made first and dropped
// last. That is how a second run is told from a restore into a cluster in use, and how
// an operator who lists the streams sees that they are not whole. Every step can be repeated.
package restore
