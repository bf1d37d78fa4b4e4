// Package catalog is the Raft group that holds a cluster's nodes, groups,
// streams, shards, subdomains and tokens.
//
// It keeps true that the shards of a stream never overlap, that a subdomain's
// range never changes, and that no subdomain id is used twice. The catalog only
// states intent: a subdomain is creating, then active, then dropping, and one
// reconciler on the leader drives each step into the subdomain's group and
// records that it was done. Every step can be repeated, so a crash between any
// two loses nothing.
//
// A transfer replaces subdomains by others. The catalog only keeps its state, and
// settles whether it commits or aborts; package mover carries it out.
//
// Replicas are placed in the same way: the catalog says where they should be, each
// node makes its own, and the reconciler has each group's leader take them in.
//
// Readers get a View, which is frozen. The package never sees a point, and knows
// groups and other nodes only through the Cluster interface.
package catalog
