package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/query"
)

// addSelection adds the flags that readSelection reads.
func addSelection(cmd *cobra.Command, values params.Values) {
	addParam(cmd, values, "bbox", "inside the box `W,S,E,N`, in degrees, border included; W > E crosses the antimeridian")
	addParam(cmd, values, "near", "within --radius of the position `LON,LAT`")
	addParam(cmd, values, "radius", "the great-circle `DISTANCE` from --near, like 500m or 1.5km")
	addParam(cmd, values, "within", "inside any polygon of a GeoJSON `FILE`, border included; - is standard input")
	addParam(cmd, values, "region", "use only the --within features with this `NAME`; repeat for any of several")
	addParam(cmd, values, "from", "at or after the time `T`")
	addParam(cmd, values, "to", "before the time `T`")
	addParam(cmd, values, "id", "of the object `ID`; repeat for any of several")
	addParam(cmd, values, "ids", "of any object in a `FILE` of ids, one a line; - is standard input")
	addParam(cmd, values, "where", "meeting a `CONDITION` on an attribute: = != < <= > >=, or in (A,B); repeat for all of several")
}

// addParam adds a flag whose text is for package params to read.
func addParam(cmd *cobra.Command, values params.Values, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		values[name] = append(values[name], text)
		return nil
	})
}

func readSelection(cmd *cobra.Command, values params.Values) (query.Selection, error) {
	stdinTaken := false
	return values.Selection(params.Environment{
		Now:  time.Now(),
		Note: func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", output.Escape(text)) },
		Open: func(name string) (io.ReadCloser, error) {
			if name != "-" {
				return os.Open(name)
			}
			if stdinTaken {
				return nil, errors.New("only one flag can read standard input")
			}
			stdinTaken = true
			return io.NopCloser(cmd.InOrStdin()), nil
		},
	})
}
