// Package router takes each call to the right replica of a group: its leader, or
// for a stale read the nearest that answers. A read that meets damage, or whose
// replica fails half way, goes on from another.
//
// It waits out an election, and then fails, naming the nodes that are down. It
// sends again only what may safely be done twice. A write that has left is never
// sent again from here: its writer does that, in order and behind a fence. Nobody
// sends a delete again.
//
// Whom it takes for a leader is only a guess. The replica that is asked decides.
package router
