package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/importer"
	"github.com/octrail/octrail/internal/question"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
)

const (
	// maxImports bounds the memory and the disk that uploads take. A further one waits for its turn, for turnWithin.
	maxImports = 16
	turnWithin = 10 * time.Second

	// maxSpoolBytes bounds an upload that is copied to disk before it is read: Parquet, or a zip.
	maxSpoolBytes = 1 << 30
)

func importParams() (list []question.Param) {
	for _, f := range importer.MappingFlags() {
		list = append(list, question.Param{Name: f.Name, Help: f.Help, Switch: f.Switch, Repeats: f.Repeats})
	}
	return append(list,
		question.Param{Name: "name", Help: "call the body `NAME`, in messages and where an id is taken from a file's name"},
		question.Param{Name: "include", Help: "in an archive, read only files whose names match `GLOB`; repeat for any of several", Repeats: true},
		question.Param{Name: "strict", Help: "fail if any row is rejected; the others are still stored", Switch: true},
		question.Param{Name: "dry-run", Help: "store nothing, and reply with the mapping and the first rows too", Switch: true})
}

// imported is the reply to an import. One that fails still counts what it has done.
type imported struct {
	Error string `json:"error,omitempty"`
	importer.Report
	Rows []importer.Row `json:"rows,omitempty"` // of a dry run
}

func importFile(ctx context.Context, c *call) error {
	ctx, cancel := c.untilStop(ctx)
	defer cancel()
	u, err := c.readUpload(ctx)
	if err != nil {
		return badRequest(err)
	}
	select {
	case c.api.imports <- struct{}{}:
		defer func() { <-c.api.imports }()
	case <-time.After(turnWithin):
		return refusef(http.StatusServiceUnavailable, "the node is at its limit of %d imports at once", maxImports)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var result imported
	if u.dryRun {
		var dry importer.DryRun
		result.Report, err = u.run(ctx, &dry)
		result.Rows = dry.Rows()
	} else {
		w := c.api.client.NewWriter(ctx, c.stream, client.WriterOptions{})
		result.Report, err = u.run(ctx, batchWriter{w})
		if writeErr := w.Close(); writeErr != nil { // then the file is not to blame
			err = whenExhausted(http.StatusInsufficientStorage, writeErr)
		}
		result.Mappings = nil
	}
	if err == nil {
		err = u.judge(result.Report)
	}
	if err == nil {
		return c.reply.json(result)
	}
	result.Error = err.Error()
	c.reply.fail(err, result)
	return nil
}

// An upload is a body, and how to import it.
type upload struct {
	importer       *importer.Importer
	name           string
	body           io.Reader
	strict, dryRun bool
}

func (c *call) readUpload(ctx context.Context) (u upload, err error) {
	options, err := importer.ParseOptions(c.values)
	if err != nil {
		return u, err
	}
	options.Include, options.TempDir, options.MaxTempBytes = c.values["include"], c.api.TempDir, maxSpoolBytes
	var errs [4]error
	u.name, _, errs[0] = c.values.Text("name")
	u.strict, errs[1] = c.values.Switch("strict")
	u.dryRun, errs[2] = c.values.Switch("dry-run")
	u.body, errs[3] = c.body(ctx, "gzip", "zstd") // the importer knows them by their first bytes
	u.importer, err = importer.New(options)
	return u, errors.Join(append(errs[:], err)...)
}

func (u upload) run(ctx context.Context, w importer.Writer) (importer.Report, error) {
	report, err := u.importer.Run(ctx, []importer.Input{importer.Upload(u.name, u.body)}, w)
	switch {
	case err != nil && ctx.Err() != nil:
		return report, context.Cause(ctx)
	case errors.Is(err, importer.ErrTooLarge):
		return report, refusal{http.StatusRequestEntityTooLarge, err}
	case vfs.IsFull(err):
		return report, refusal{http.StatusInsufficientStorage, err}
	}
	return report, badRequest(err)
}

// judge fails an import that has read its whole file, where the command would.
func (u upload) judge(report importer.Report) error {
	switch {
	case report.Read == 0:
		return refusef(http.StatusBadRequest, "there are no rows to import")
	case report.Written == 0:
		return refusef(http.StatusBadRequest, "no row was good")
	case u.strict && report.Rejected > 0:
		return refusef(http.StatusBadRequest, "strict: %d of %d rows were rejected", report.Rejected, report.Read)
	}
	return nil
}

// batchWriter is a client's Writer as the importer wants it.
type batchWriter struct{ *client.Writer }

func (w batchWriter) WriteBatch(b *point.Batch, acked func([]point.Rejection)) error {
	return w.Writer.WriteBatch(b, func(ack client.Ack) { acked(ack.Rejected) })
}
