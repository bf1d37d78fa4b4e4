// Package node runs an Octrail server: the catalog, the groups that store
// points, and the gRPC API over them, in one data directory.
//
//	n, err := node.Start(ctx, node.Config{Dir: "data", Listen: "127.0.0.1:7420"})
//	…
//	defer n.Close()
//
// Nodes given each other's addresses in Config.Join are one cluster, and any of them
// takes any call. A point that is acknowledged is synced on a majority of its group.
// A replica whose disk fails it is rebuilt from the others; on a lone node that stops
// the storage for good, and is reported by Node.Failed. One process at a time uses a data directory.
//
// A node with no ports, reached through Node.Dial, is the same node in every
// other way. The package only puts the parts together; it knows nothing of
// flags, signals or file formats.
package node
