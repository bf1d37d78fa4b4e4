package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/importer"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
)

// importRequest is what the import command was asked.
type importRequest struct {
	cmd            *cobra.Command
	conn           *connection
	mapping        mappingValues
	include        []string
	rejects        string
	strict, dryRun bool
	asJSON         *bool
}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import STREAM FILE|DIR|- ...",
		Short: "Store the points in CSV, JSON, GeoJSON, GPX, Parquet and other files",
		Long: `Store the points in files, directories or, as -, standard input: CSV and other
delimited text, NDJSON, JSON, GeoJSON, MF-JSON, GPX, GeoLife PLT, Parquet and
GeoParquet, plain or in .gz, .zst, .zip or .tar.

The format, the header and the columns are found out and printed. Where a file
could be read in two ways, import stops and names the flag that decides. A bad row
is rejected by itself, with its reason. Importing a file again changes nothing.`,
		Example: `  octrail import ships ais.csv
  octrail import buses log.csv --id vehicle_id --tz Europe/London --dry-run
  octrail import taxis by-taxi/ --columns id,time,lon,lat --rejects bad.csv
  octrail import rides export.zip --include '*.gpx' --data ./store
  tail -f adsb.ndjson | octrail import aircraft - --id icao24`,
		Args: func(cmd *cobra.Command, args []string) error {
			return arguments("STREAM", "FILE|DIR|-")(cmd, args[:min(len(args), 2)])
		},
	}
	r := importRequest{cmd: cmd}
	flags := cmd.Flags()
	flags.SortFlags = false
	r.mapping = addMappingFlags(flags)
	flags.StringArrayVar(&r.include, "include", nil, "in directories and archives, read only files whose names match `GLOB`; repeat for any of several")
	flags.StringVar(&r.rejects, "rejects", "", "keep rejected rows in `FILE`, to mend and import again")
	flags.BoolVar(&r.strict, "strict", false, "exit with 1 if any row is rejected; the others are still stored")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show the mapping, the first points and the rejects, and store nothing")
	r.asJSON = addJSONFlag(cmd)
	r.conn = newConnection(cmd)
	r.conn.creates = true
	cmd.RunE = func(_ *cobra.Command, args []string) error { return r.run(args[0], args[1:]) }
	return cmd
}

// mappingValues holds what was typed for each of importer.MappingFlags, for importer.ParseOptions.
type mappingValues map[string][]string

func addMappingFlags(flags *pflag.FlagSet) mappingValues {
	values := make(mappingValues)
	for _, f := range importer.MappingFlags() {
		add := func(value string) error {
			values[f.Name] = append(values[f.Name], value)
			return nil
		}
		if f.Switch {
			flags.BoolFunc(f.Name, f.Help, add)
		} else {
			flags.Func(f.Name, f.Help, add)
		}
	}
	return values
}

const (
	// A whole file passes through a small heap as garbage. So much of it may gather between
	// collections, beside as much again as the import holds.
	importGarbageBytes = 48 << 20

	// A store that is opened here is bounded by its memory limit, and is faster with more.
	storeGCPercent = 400
)

func (r *importRequest) run(stream string, paths []string) error {
	if err := noEmptyFlags(r.cmd.Flags()); err != nil {
		return err
	}
	progress := &importProgress{stderr: r.cmd.ErrOrStderr()}
	options, err := importer.ParseOptions(r.mapping)
	if err != nil {
		return usageError{err}
	}
	options.Include, options.Rejects, options.Log, options.Progress = r.include, r.rejects, progress, progress.add
	im, err := importer.New(options)
	if err != nil {
		return usageError{err}
	}
	inputs, err := im.Inputs(paths, r.cmd.InOrStdin())
	if err != nil {
		return err
	}
	if r.conn.data != "" && !r.dryRun {
		debug.SetGCPercent(storeGCPercent)
	} else {
		// The collector counts this as live, but it is never touched and so takes no memory. A higher
		// percentage would multiply all that is held, and a soft limit would thrash on a large page of Parquet.
		defer runtime.KeepAlive(make([]byte, importGarbageBytes))
	}
	var report importer.Report
	var took time.Duration
	importTo := func(ctx context.Context, w importer.Writer) (err error) {
		progress.start(importer.Size(inputs))
		defer progress.stop()
		began := time.Now()
		report, err = im.Run(ctx, inputs, w)
		took = time.Since(began)
		if errors.Is(err, syscall.EPIPE) { // from --rejects; unlike a closed standard output, it leaves work undone
			return errors.New(err.Error())
		}
		return err
	}
	if r.dryRun {
		var dry importer.DryRun
		err = importTo(r.cmd.Context(), &dry)
		previewErr := r.preview(&dry.First)
		return cmp.Or(r.conclude(report, took, err), previewErr)
	}
	err = r.conn.use(func(ctx context.Context, c *client.Client) error {
		w := c.NewWriter(ctx, stream, client.WriterOptions{OnStall: func(err error) {
			fmt.Fprintf(progress, "still trying: %s\n", output.Escape(err.Error()))
		}})
		return cmp.Or(importTo(ctx, batchWriter{w}), w.Close())
	})
	return r.conclude(report, took, err)
}

// noEmptyFlags refuses --id "$UNSET", which would otherwise mean "find it out".
func noEmptyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		list, isList := f.Value.(pflag.SliceValue)
		if isList && len(list.GetSlice()) == 0 || f.Value.Type() == "string" && f.Value.String() == "" {
			err = usagef("--%s is empty", f.Name)
		}
	})
	return err
}

// preview prints the first points of a dry run, where they will not spoil the JSON.
func (r *importRequest) preview(first *point.Batch) error {
	if first.Len() == 0 {
		return nil
	}
	to := r.cmd.OutOrStdout()
	if *r.asJSON {
		to = r.cmd.ErrOrStderr()
	}
	options := output.Options{Format: output.FormatTable}
	for _, column := range first.Attrs {
		options.Attrs = append(options.Attrs, column.Name)
	}
	w := output.NewPointWriter(to, options)
	return cmp.Or(w.Write(first), w.Flush())
}

// conclude reports what was done, even if the import then failed.
func (r *importRequest) conclude(report importer.Report, took time.Duration, failure error) error {
	stderr := r.cmd.ErrOrStderr()
	if failure == nil || report.Read > 0 {
		written := "written"
		if r.dryRun {
			written = "good (dry run: none stored)"
		}
		fmt.Fprintf(stderr, "read %s in %v: %s %s, %s rejected\n", counted(report.Read, "row"), took.Round(time.Millisecond),
			humanize.Comma(report.Written), written, humanize.Comma(report.Rejected))
		report.PrintReasons(stderr)
	}
	if failure != nil {
		return failure
	}
	var printErr error
	if *r.asJSON {
		if !r.dryRun {
			report.Mappings = nil // they have been printed, and are not what was asked for
		}
		printErr = printJSON(r.cmd.OutOrStdout(), report)
	}
	switch { // these outrank a closed pipe, which would exit 0
	case report.Read == 0:
		return errors.New("there are no rows to import")
	case report.Written == 0:
		return errors.New("no row was good")
	case r.strict && report.Rejected > 0:
		return fmt.Errorf("--strict: %s rejected", counted(report.Rejected, "row"))
	}
	return printErr
}

// batchWriter is a client's Writer as the importer wants it.
type batchWriter struct{ *client.Writer }

func (w batchWriter) WriteBatch(b *point.Batch, acked func([]point.Rejection)) error {
	return w.Writer.WriteBatch(b, func(ack client.Ack) { acked(ack.Rejected) })
}

// importProgress shares standard error between messages and, on a terminal, a progress bar.
type importProgress struct {
	stderr io.Writer

	mu  sync.Mutex               // a pipe is read on another goroutine, and the bar's Clear takes no lock
	bar *progressbar.ProgressBar // nil if none is shown
}

// start shows a bar for so many bytes, or a count of them if size is -1.
func (p *importProgress) start(size int64) {
	if isTerminal(p.stderr) && size != 0 {
		p.bar = progressbar.NewOptions64(size, progressbar.OptionSetWriter(p.stderr), progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetSpinnerChangeInterval(0)) // no goroutine to spin it
	}
}

// The bar's errors are failures to draw it, or a file that has grown: neither harms the import.

func (p *importProgress) add(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Add(bytes)
	}
}

func (p *importProgress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

func (p *importProgress) Write(message []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	return p.stderr.Write(message)
}
