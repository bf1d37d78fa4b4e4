// Package gossip finds a cluster's nodes and hints at which are up, through
// hashicorp/memberlist.
//
// A hint may be late or wrong, so nothing that must be right rests on one: only
// the catalog decides who is a member. The package knows nothing of the catalog.
package gossip
