package importer

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"github.com/octrail/octrail/point"
)

const readBytes = 256 << 10

// Run imports the inputs in order, and returns once every good row is
// acknowledged. It stops at the first input that cannot be read; the Report then
// counts what was written before.
func (im *Importer) Run(ctx context.Context, inputs []Input, w Writer) (Report, error) {
	r, err := newRun(im, inputs, w)
	if err != nil {
		return Report{}, err
	}
	for _, in := range inputs {
		if err = r.importInput(ctx, in); err != nil {
			break
		}
	}
	err = cmp.Or(err, r.queue.send(), r.queue.drain())
	report, closeErr := r.finish(err == nil)
	return report, cmp.Or(err, closeErr)
}

// A run is the state of one import.
type run struct {
	im       *Importer
	queue    *queue
	narrator narrator

	hasMapped bool

	// The input that is being read. Its buffers serve every file, which may be thousands.
	bytes, text *bufio.Reader
	taken       atomic.Int64 // from it
	size        int64        // or, for a pipe, more than it can have
	unpacked    int64        // from the archives in it
	tempBytes   int64
	previewing  bool       // what is read from it now will be again, and is no progress
	delimited   *delimited // its reader, if it is that
	pauseErr    error      // what failed while it was quiet

	table   *table
	mapping *mapping // nil while the table's rows go to the sample
	sample  sample
}

func newRun(im *Importer, inputs []Input, w Writer) (*run, error) {
	var rejects *rejectsFile
	if im.Rejects != "" {
		var err error
		if rejects, err = createRejects(im, inputs); err != nil {
			return nil, err
		}
	}
	return &run{
		im:       im,
		queue:    newQueue(w, rejects),
		narrator: narrator{w: im.Log, told: make(map[fact]bool)},
		bytes:    bufio.NewReaderSize(nil, readBytes),
		text:     bufio.NewReaderSize(nil, sniffBytes),
	}, nil
}

// finish closes the file of rejects, which is emptied only if the whole input was read.
func (r *run) finish(whole bool) (Report, error) {
	var err error
	if r.queue.rejects != nil {
		err = r.queue.rejects.close(whole)
	}
	r.queue.report.settleHints()
	r.queue.report.Mappings = r.narrator.descriptions
	return r.queue.report, err
}

func (r *run) importInput(ctx context.Context, in Input) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	file, err := in.open()
	if err != nil {
		return err
	}
	defer file.Close()

	r.taken.Store(0)
	r.size, r.unpacked = math.MaxInt64, 0
	watched := watchedReader{ctx, file, r}
	c := content{Input: in, bytes: r.bytes}
	if r.bytes.Reset(watched); in.isPipe() {
		r.bytes.Reset(newPipe(ctx, bufio.NewReaderSize(watched, readBytes), r.pause))
	} else if in.reader == nil {
		r.size = in.info.Size()
		c.file = io.NewSectionReader(watched, 0, r.size)
	}
	if err := r.unpack(c); err != nil {
		return cmp.Or(r.pauseErr, err) // the reader has given the first a place that it does not have
	}
	return r.settle()
}

// packed returns how much of the input has been used.
func (r *run) packed() int64 { return min(r.taken.Load()-int64(r.bytes.Buffered()), r.size) }

// pause sends what a quiet pipe has given so far. It is called from inside a reader, between records.
func (r *run) pause() error {
	if r.delimited != nil {
		r.pauseErr = r.delimited.paused()
	}
	if r.pauseErr == nil && !r.lacksPosition() { // which the next record may bring
		r.pauseErr = r.settle()
	}
	if r.pauseErr == nil {
		r.pauseErr = r.queue.send()
	}
	return r.pauseErr
}

func (r *run) add(rec *record) error {
	if rec.table != r.table {
		if err := r.settle(); err != nil {
			return err
		}
		r.table, r.mapping = rec.table, rec.table.mapping
	}
	if r.mapping != nil || rec.fault != "" && len(r.sample.records) == 0 {
		return r.queue.add(r.mapping, rec)
	}
	if r.sample.add(rec); r.sample.full() {
		return r.settle()
	}
	return nil
}

// lacksPosition reports whether the sample is of keyed records that do not name a position.
func (r *run) lacksPosition() bool {
	return len(r.sample.records) > 0 && r.table.keyed && !hasPosition(r.im, r.table, &r.sample)
}

// settle makes a mapping from the sample, if there is one, and passes its rows on.
func (r *run) settle() error {
	if len(r.sample.records) == 0 {
		return nil
	}
	// If flags name the position, it is known what to wait for.
	isAwaited := r.sample.full() && (r.im.LatLon != "" || r.im.Lon != "" && r.im.Lat != "")
	if (isAwaited || r.im.isFeed) && r.lacksPosition() {
		return r.rejectSample(point.NoPosition)
	}
	m, err := newMapping(r.im, r.table, &r.sample)
	if err != nil && r.im.isFeed && r.hasMapped { // the flags have served other messages, so the fault is in these
		return r.rejectSample(unlikeOthers)
	} else if err != nil {
		return fmt.Errorf("%s: %w", r.table.input, err)
	}
	r.hasMapped = true
	r.mapping, r.table.mapping = m, m
	r.narrator.tell(r.table.input, m.facts(r.im, &r.sample))
	for _, rec := range r.sample.records {
		if lacks := m.width - len(rec.cells); lacks > 0 && rec.fault == "" {
			rec.cells, rec.kinds = append(slices.Clip(rec.cells), make([]string, lacks)...), append(rec.kinds, make([]cellKind, lacks)...)
		}
		if err := r.queue.add(m, &rec); err != nil {
			return err
		}
	}
	r.sample.reset()
	return nil
}

func (r *run) rejectSample(reason point.Reason) error {
	for _, rec := range r.sample.records {
		rec.fault = cmp.Or(rec.fault, reason)
		if err := r.queue.add(nil, &rec); err != nil {
			return err
		}
	}
	r.sample.reset()
	return nil
}

// widen makes attributes of the columns that a keyed table has gained.
func (r *run) widen(m *mapping) error {
	known := len(m.attrs)
	if err := m.chooseAttrs(r.im, new(sample)); err != nil {
		return fmt.Errorf("%s: %w", m.table.input, err)
	}
	r.narrator.tell(m.table.input, m.attrFacts(m.attrs[known:]))
	return nil
}

// A watchedReader reports its progress, and fails once its context has ended.
type watchedReader struct {
	ctx context.Context
	r   io.Reader
	run *run
}

func (w watchedReader) Read(into []byte) (int, error) {
	return w.watch(func() (int, error) { return w.r.Read(into) })
}

// ReadAt is only for files.
func (w watchedReader) ReadAt(into []byte, offset int64) (int, error) {
	if w.run.previewing && w.ctx.Err() == nil {
		return w.r.(io.ReaderAt).ReadAt(into, offset)
	}
	return w.watch(func() (int, error) { return w.r.(io.ReaderAt).ReadAt(into, offset) })
}

func (w watchedReader) watch(read func() (int, error)) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := read()
	w.run.taken.Add(int64(n))
	if progress := w.run.im.Progress; progress != nil {
		progress(n)
	}
	return n, err
}
