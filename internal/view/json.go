package view

import (
	"encoding/json"
	"io"

	"github.com/octrail/octrail/internal/output"
)

// Write writes one value as JSON, on one line that is safe to show on a terminal.
func Write(w io.Writer, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(append(output.EscapeJSON(text), '\n'))
	return err
}

// list keeps an empty list from being null in JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }
