// Package query says what is wanted of a stream: a Selection of region, time, ids
// and attribute filters, and the questions that can be asked of the selected points.
//
// Ends, Neighbors, Tally and Stats are partial answers. Each adds up across trees
// and nodes, in any order, to the answer for all of them. The package knows nothing
// of how points are stored or sent.
package query
