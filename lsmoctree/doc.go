// Package lsmoctree stores points in log-structured octrees, after Li, Zhang, Du
// and Liu's LSM-OCTree.
//
// A Tree holds the points of one time range. Writes go to C0, an octree in
// memory. A full C0 is frozen and rolled to a table, an octree in a file, and
// tables are merged in the background. C0s and tables are both runs: all runs of
// a tree cut space and time at the same borders, so a search or a merge descends
// them together and meets every version of a point in one place.
//
// A Store is a set of trees that are saved together, and an Engine gives its
// stores one memory budget and one pair of background workers.
//
// What the package keeps true:
//
//   - A point's identity is (id, time, lon, lat). Its newest write wins, whole.
//   - A search sees every write and delete that returned before it began, and
//     each point once, whatever is rolled or merged meanwhile.
//   - Nothing read from a file is used before its checksum is checked.
//   - Only a saved Checkpoint is durable. There is no log here: the caller keeps
//     one, and after a crash replays what followed its last checkpoint.
//
// All methods are safe for concurrent use. The package knows nothing of streams,
// Raft or the network.
package lsmoctree
