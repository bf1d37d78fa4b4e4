package main

import (
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/view"
)

// addJSONFlag adds --json to a command that is not a query.
func addJSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print one JSON value")
}

// printJSON prints one value on one line.
func printJSON(w io.Writer, value any) error { return view.Write(w, value) }

// list keeps an empty list from being null in JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }

// counted returns text like "1 point" or "12,000 points".
func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func byteSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
