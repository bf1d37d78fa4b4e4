// Package peer carries all of a node's connections to other nodes over one port.
//
// An address is a node's id, a slash and a name, such as that of a replica. Where
// the node runs is looked up at each dial, so it may move. A connection begins
// with a line that names the cluster and the address, and is refused unless both
// are right: whoever has taken over a port is never mistaken for its last owner.
// Under TLS, both ends show a node's certificate before that line.
//
// The package knows nothing of what is said on a connection.
package peer
