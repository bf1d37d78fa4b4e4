package output

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Format is a way to write points.
type Format string

// The formats.
const (
	FormatTable  Format = "table"
	FormatCSV    Format = "csv"
	FormatNDJSON Format = "ndjson"
)

// ParseFormat reads a format's name, in any letter case.
func ParseFormat(name string) (Format, error) {
	switch f := Format(strings.ToLower(strings.TrimSpace(name))); f {
	case FormatTable, FormatCSV, FormatNDJSON:
		return f, nil
	case "jsonl":
		return FormatNDJSON, nil
	default:
		return "", fmt.Errorf("cannot write the format %q: choose table, csv or ndjson", name)
	}
}

// FormatOfPath returns the format that a file's extension stands for, and CSV if
// it has none.
func FormatOfPath(path string) (Format, error) {
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".csv", "":
		return FormatCSV, nil
	case ".ndjson", ".jsonl":
		return FormatNDJSON, nil
	case ".txt":
		return FormatTable, nil
	default:
		return "", fmt.Errorf("cannot write a %s file: name it .csv, .ndjson or .txt, or give --format table, csv or ndjson", extension)
	}
}
