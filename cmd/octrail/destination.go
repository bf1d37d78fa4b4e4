package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/output"
)

// destination is the flags that say where points go, and in what format.
type destination struct {
	cmd          *cobra.Command
	format, path string
	raw          bool
	geoJSON      bool // the command writes nothing else
}

// newDestination adds the output flags to a command.
func newDestination(cmd *cobra.Command) *destination {
	d := &destination{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&d.format, "format", "", "write `F`: table, csv or ndjson (default by -o's extension; else table on a terminal, csv otherwise)")
	flags.StringVarP(&d.path, "output", "o", "-", "write to `FILE`, which appears only once it is whole")
	flags.Lookup("output").DefValue = ""
	flags.BoolVar(&d.raw, "raw", false, "in CSV, put no ' before text that a spreadsheet would run as a formula")
	return d
}

func (d *destination) options() (output.Options, error) {
	options := output.Options{Format: output.FormatCSV, Raw: d.raw}
	options.Terminal = d.path == "-" && isTerminal(d.cmd.OutOrStdout())
	var err error
	switch {
	case d.path == "":
		err = errors.New("-o names no file")
	case d.geoJSON:
		format := strings.ToLower(cmp.Or(d.format, strings.TrimPrefix(filepath.Ext(d.path), "."), "geojson"))
		if format != "geojson" && format != "json" {
			err = fmt.Errorf("lines are written as GeoJSON, not as %s", format)
		}
	case d.cmd.Flags().Changed("format"):
		options.Format, err = output.ParseFormat(d.format)
	case d.path != "-":
		options.Format, err = output.FormatOfPath(d.path)
	case options.Terminal:
		options.Format = output.FormatTable
	}
	return options, err
}

func (d *destination) write(fill func(io.Writer) error) error {
	if d.path == "-" {
		return fill(d.cmd.OutOrStdout())
	}
	return output.WriteFile(d.path, fill)
}
