// Package tile draws a selection as a Mapbox vector tile: its points where they are
// few, and their counts in a grid of cells where they are many. Either way a tile
// stands for every selected point in it, and is under 500 KB.
//
// It knows nothing of octants. A count by tile takes their stored counts wherever it can.
package tile
