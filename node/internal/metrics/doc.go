// Package metrics shows what a node does: to Prometheus, and as profiles.
//
// A label's values come from the program or from the cluster's members, never from a
// request, so the number of series does not grow with streams, tokens or objects.
// The package knows no other part of the node. Those keep plain counters, which
// node/metrics.go reads into a Scrape.
package metrics
