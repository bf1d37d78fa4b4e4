// Package remote lets a node call the replicas of any node: another's over gRPC, and
// its own through the same calls with no network between.
//
// A call is for one node's own replica, and is never passed on or tried again.
// Errors keep their kind across the network, and a node that cannot be reached is
// group.ErrUnavailable. The package does not know which node to ask.
package remote
