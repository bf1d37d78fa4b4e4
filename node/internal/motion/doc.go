// Package motion reads the movements of objects out of their points: thinned
// tracks and their summaries, visits to regions, and encounters.
//
// Each reader takes batches in one order through Add, passes on what it finds as
// soon as that is sure, and must be told of the end through Finish. None keeps a
// batch. The package knows nothing of where points come from, so the borders of
// shards and subdomains cannot show in its answers.
package motion
