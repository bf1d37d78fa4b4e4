// Package client is the Go client of an Octrail server.
//
// A [Client] reaches one cluster, and is safe for concurrent use. Points go in
// through [Client.Write] or, for a feed or a bulk load, a [Writer], and come out
// through [Client.Query] and [Client.Count].
//
// It keeps three things true. Writes are retried, in order, so the later write
// of an identity wins within one Writer. A rejected point is always reported.
// An answer that is not whole ends with an error.
//
// It knows the public API only, and nothing of how or where points are stored.
package client
