package output

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Format is a way to write points and other rows.
type Format string

// The formats.
const (
	FormatTable   Format = "table"
	FormatCSV     Format = "csv"
	FormatNDJSON  Format = "ndjson"
	FormatGeoJSON Format = "geojson"
	FormatParquet Format = "parquet"
	FormatGPX     Format = "gpx"
)

// FormatNames lists the formats for people.
const FormatNames = "table, csv, ndjson, geojson, parquet or gpx"

// ParseFormat reads a format's name, in any letter case.
func ParseFormat(name string) (Format, error) {
	switch f := Format(strings.ToLower(strings.TrimSpace(name))); f {
	case FormatTable, FormatCSV, FormatNDJSON, FormatGeoJSON, FormatParquet, FormatGPX:
		return f, nil
	case "jsonl":
		return FormatNDJSON, nil
	case "geoparquet":
		return FormatParquet, nil
	default:
		return "", fmt.Errorf("cannot write the format %q: choose %s", name, FormatNames)
	}
}

// FormatOfPath returns the format that a file's extension stands for, and CSV if
// it has none.
func FormatOfPath(path string) (Format, error) {
	extension := strings.ToLower(filepath.Ext(path))
	switch extension {
	case "":
		return FormatCSV, nil
	case ".txt":
		return FormatTable, nil
	}
	f, err := ParseFormat(extension[1:])
	if err != nil {
		return "", fmt.Errorf("cannot write a %s file: name it .csv, .ndjson, .geojson, .parquet, .gpx or .txt, or give --format %s", extension, FormatNames)
	}
	return f, nil
}

// Extension returns that of a file in the format, with its dot.
func (f Format) Extension() string {
	if f == FormatTable {
		return ".txt"
	}
	return "." + string(f)
}

// MediaTypes returns that of each format.
func MediaTypes() (types []string) {
	for _, f := range []Format{FormatTable, FormatCSV, FormatNDJSON, FormatGeoJSON, FormatParquet, FormatGPX} {
		types = append(types, f.MediaType())
	}
	return types
}

// MediaType returns the format's Content-Type.
func (f Format) MediaType() string {
	return map[Format]string{
		FormatTable:   "text/plain; charset=utf-8",
		FormatCSV:     "text/csv; charset=utf-8",
		FormatNDJSON:  "application/x-ndjson",
		FormatGeoJSON: "application/geo+json",
		FormatParquet: "application/vnd.apache.parquet",
		FormatGPX:     "application/gpx+xml",
	}[f]
}
