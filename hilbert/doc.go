// Package hilbert lays a Hilbert curve over the world, so that a range of values
// is a compact region and a region is a few ranges.
//
// The curve runs through a square grid of 2^26 by 2^26 cells, each 64 coordinate
// units (at most about 70 cm) wide, whose corner is at longitude -180, latitude
// -90. Values and the ends of ranges are therefore at most 2^52, and exact as JSON
// numbers. Values are stored, so the mapping never changes.
//
// The package knows nothing of time, points or storage.
package hilbert
