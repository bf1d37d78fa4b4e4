// Package ingest takes a writer's batches to the groups that store them: it
// checks each point, finds or creates its shard, and routes it to a subdomain.
//
// A point that cannot be stored is rejected by itself, under the row number that
// its writer gave it. Batches reach each group in the order of the calls to
// a Session's Write. Only what a subdomain has refused is sent again from here. After
// any other failure a retry could overtake a later batch and undo a rewrite, so
// that is left to the writer and its fence.
//
// A Joiner makes one batch of those that a writer sends while an earlier one is being stored.
//
// A new shard is cut into subdomains by a sample of where points lie: the last of the
// shard before it, from every ingest node, and the batch that first needs it.
//
// The package reaches the catalog and the groups only through its interfaces,
// and does not know where they run, nor how a batch arrived.
package ingest
