// Package output writes points and other rows as a table, CSV, NDJSON, GeoJSON,
// GeoParquet or GPX, and tracks as GeoJSON lines.
//
// Writers stream: they hold a bounded amount however many rows pass, and their
// bytes do not depend on how the rows were cut into batches. Numbers and times are
// written exactly. Users' text stays text: it cannot steer a terminal, run in a
// spreadsheet or break out of its field. The package knows nothing of where points
// come from.
package output
