// Package web is the HTTP API, under /v1/.
//
// It is a client like any other: it reaches its node over gRPC in memory, with each
// request's token. So access, limits and cancellation are decided once, by the node's
// guard, and this package must know nothing of the node's other parts. Its
// parameters and bytes are those of the command line, from packages question, importer
// and view.
//
// It keeps three things true. Half an answer cannot pass for a whole one. No parameter
// names a file. A page from another origin can neither read nor write, unless an operator
// has allowed that origin.
package web
