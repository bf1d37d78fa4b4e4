// Package point defines what Octrail stores: a Point, and the same data in
// columns, a Batch.
//
// A point's identity is (id, time, lon, lat), with time cut to microseconds and
// coordinates rounded to 1e-7 degrees. The rules that make a point storable
// live here and nowhere else. The package knows nothing of streams, files or
// the network.
package point
