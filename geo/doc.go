// Package geo holds positions and the regions that select them: boxes, circles
// and polygons.
//
// A coordinate is a whole number of 1e-7 degrees (about a centimetre) in an
// int32, so comparisons are exact and a point on a border is on it for every
// caller. Regions include their border. Boxes and polygons lie on the plane of
// longitude and latitude, where -180 is not 180; circles lie on the sphere, where
// it is. The package knows nothing of time, objects or storage.
package geo
