// Package geojson reads regions from GeoJSON, as people save it.
//
// What has one sensible meaning is taken: a bare geometry, a feature, a collection
// or several of these in a row, with any byte-order mark, winding or heights, and
// rings left open. The rest is refused with its cause, and what has no area is left
// out and reported. Nothing is clamped, wrapped or reprojected. The package opens
// no files.
package geojson
