// Package query says which points are wanted: a Selection of region, time, ids
// and attribute filters, and the Stats of answering it, which add up across
// trees and nodes. It knows nothing of how points are stored or sent.
package query
