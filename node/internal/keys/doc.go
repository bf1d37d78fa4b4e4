// Package keys makes and reads the files that secure a cluster, and turns them
// into TLS settings.
//
// Whoever holds a server's certificate that the cluster's own authority has signed is a node.
// Nodes do not check each other's host names, since a node may move; clients do.
// Every setting looks the files' contents up at each handshake, so a Reload needs
// no new listener. The package knows nothing of tokens.
package keys
