package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const readBytes = 256 << 10

// Run imports the inputs in order, and returns once every good row is
// acknowledged. It stops at the first input that cannot be read; the Report then
// counts what was written before.
func (im *Importer) Run(ctx context.Context, inputs []Input, w Writer) (Report, error) {
	var rejects *rejectsFile
	var err error
	if im.Rejects != "" {
		if rejects, err = createRejects(im, inputs); err != nil {
			return Report{}, err
		}
	}
	r := &run{
		im:       im,
		queue:    newQueue(w, rejects),
		narrator: narrator{w: im.Log, told: make(map[fact]bool)},
		buffer:   bufio.NewReaderSize(nil, readBytes),
	}
	for _, in := range inputs {
		if err = r.importInput(ctx, in); err != nil {
			break
		}
	}
	err = cmp.Or(err, r.queue.send(), r.queue.drain())
	if rejects != nil {
		err = cmp.Or(err, rejects.close(err == nil))
	}
	r.queue.report.settleHints()
	r.queue.report.Mappings = r.narrator.descriptions
	return r.queue.report, err
}

// A run is the state of one import.
type run struct {
	im       *Importer
	queue    *queue
	narrator narrator
	buffer   *bufio.Reader // for files, which may be thousands

	table   *table
	mapping *mapping // nil while the table's rows go to the sample
	sample  sample
}

func (r *run) importInput(ctx context.Context, in Input) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	file, err := in.open()
	if err != nil {
		return err
	}
	defer file.Close()

	raw := watchedReader{ctx, file, r.im.Progress}
	decoder := unicode.BOMOverride(r.im.encoding.NewDecoder())
	var text io.Reader
	if in.isPipe() {
		// The decoder would take a pause for a failure, so it goes first.
		text = newPipe(ctx, transform.NewReader(bufio.NewReaderSize(raw, readBytes), decoder))
	} else {
		r.buffer.Reset(raw)
		text = transform.NewReader(r.buffer, decoder)
	}
	return r.importRecords(newDelimited(r.im, in, text))
}

func (r *run) importRecords(records recordReader) error {
	var rec record
	for {
		err := records.next(&rec)
		switch {
		case err == nil:
			err = r.add(&rec)
		case errors.Is(err, errPause):
			if err = r.settle(); err == nil {
				err = r.queue.send()
			}
		case errors.Is(err, io.EOF):
			return r.settle()
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) add(rec *record) error {
	if rec.table != r.table {
		if err := r.settle(); err != nil {
			return err
		}
		r.table, r.mapping = rec.table, nil
	}
	if r.mapping != nil || rec.fault != "" && len(r.sample.records) == 0 {
		return r.queue.add(r.mapping, rec)
	}
	if r.sample.add(rec); r.sample.full() {
		return r.settle()
	}
	return nil
}

// settle makes a mapping from the sample, if there is one, and passes its rows on.
func (r *run) settle() (err error) {
	if len(r.sample.records) == 0 {
		return nil
	}
	if r.mapping, err = newMapping(r.im, r.table, &r.sample); err != nil {
		return fmt.Errorf("%s: %w", r.table.input, err)
	}
	r.narrator.tell(r.table.input, r.mapping.facts(r.im, &r.sample))
	for i := range r.sample.records {
		if err := r.queue.add(r.mapping, &r.sample.records[i]); err != nil {
			return err
		}
	}
	r.sample.reset()
	return nil
}

// A watchedReader reports its progress, and fails once its context has ended.
type watchedReader struct {
	ctx      context.Context
	r        io.Reader
	progress func(bytes int)
}

func (w watchedReader) Read(into []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.r.Read(into)
	if w.progress != nil {
		w.progress(n)
	}
	return n, err
}
