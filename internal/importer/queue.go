package importer

import (
	"cmp"
	"sort"

	"github.com/octrail/octrail/internal/intern"
	"github.com/octrail/octrail/point"
)

const (
	// A batch is sent at batchRows rows, or sooner if their text reaches batchBytes.
	// The more rows, the more share each id.
	batchRows  = 40_000
	batchBytes = 2 << 20

	// The Writer's window bounds the points in flight, but not the text that is kept
	// in case they are rejected. These do: at either, the queue waits until it is empty.
	maxQueued      = 128
	maxQueuedBytes = 32 << 20
)

// Writer takes batches in order, and need not wait for their outcome.
type Writer interface {
	// WriteBatch does not keep b. Unless the Writer fails, it calls acked, on any
	// goroutine, once every row is durable but for those rejected, which are in order.
	WriteBatch(b *point.Batch, acked func(rejected []point.Rejection)) error

	// Flush waits until every batch has been acknowledged.
	Flush() error
}

// A receipt is what is kept of a batch until it is acknowledged. It holds the
// rows that the mapping refused too, so that all rejects come out in input order.
type receipt struct {
	rows      int       // of the batch
	stretches []stretch // where those came from
	refused   []refusedRow
	bytes     int
	acked     chan []point.Rejection
}

// A stretch is a row of a batch, and those after it that came from the following lines and have no text to keep.
type stretch struct {
	origin
	first int
}

func (r *receipt) originOf(row int) origin {
	s := r.stretches[sort.Search(len(r.stretches), func(i int) bool { return r.stretches[i].first > row })-1]
	s.line += int64(row - s.first)
	return s.origin
}

// isFull reports whether its batch is to be sent.
func (r *receipt) isFull() bool { return r.bytes >= batchBytes || r.rows+len(r.refused) >= batchRows }

type refusedRow struct {
	origin
	refusal
	before int // the row of the batch that followed it
}

// A queue fills batches, across inputs, and accounts for every row.
type queue struct {
	w        Writer
	rejects  *rejectsFile // or nil
	report   Report
	onReject func(origin, point.Reason) // or nil

	batch     point.Batch
	ids       *intern.Table
	numbers   []uint32
	open      *receipt
	sent      []*receipt // oldest first
	sentBytes int
	spare     []*receipt
}

func newQueue(w Writer, rejects *rejectsFile) *queue {
	q := &queue{w: w, rejects: rejects, ids: intern.New()}
	q.open = q.newReceipt()
	return q
}

func (q *queue) newReceipt() *receipt {
	if n := len(q.spare); n > 0 {
		r := q.spare[n-1]
		q.spare = q.spare[:n-1]
		return r
	}
	return &receipt{acked: make(chan []point.Rejection, 1)}
}

// add takes the next record. The mapping may be nil if the record has a fault.
func (q *queue) add(m *mapping, rec *record) error {
	if m != nil && m.id.perMessage {
		m.id.fixed = rec.source()
	}
	why := &refusal{reason: rec.fault}
	if rec.fault == "" {
		why = m.add(&q.batch, rec.cells, rec.kinds)
	}
	if r := q.open; why == nil {
		q.accept(rec.origin)
	} else {
		r.refused, r.bytes = append(r.refused, refusedRow{q.kept(rec.origin), *why, r.rows}), r.bytes+len(rec.text)
	}
	if q.open.isFull() {
		return q.send()
	}
	return nil
}

func (q *queue) kept(from origin) origin {
	if q.rejects == nil && q.onReject == nil {
		from.text = "" // nobody will ask for it
	}
	return from
}

// accept notes where the batch's last row came from, and reports whether the batch is full.
func (q *queue) accept(from origin) bool {
	r := q.open
	r.bytes += len(from.text)
	from = q.kept(from)
	if n := len(r.stretches); n == 0 || from.text != "" || !r.stretches[n-1].leadsTo(from, r.rows) {
		r.stretches = append(r.stretches, stretch{from, r.rows})
	}
	r.rows++
	return r.isFull()
}

func (s *stretch) leadsTo(next origin, row int) bool {
	return s.table == next.table && s.text == "" && next.line == s.line+int64(row-s.first)
}

// send hands over the open batch, and accounts for those that have been acknowledged.
func (q *queue) send() error {
	if r := q.open; r.rows+len(r.refused) > 0 {
		var err error
		if r.rows == 0 {
			r.acked <- nil
		} else {
			err = q.w.WriteBatch(q.numberIDs(), func(rejected []point.Rejection) { r.acked <- rejected })
		}
		q.batch.Reset()
		q.open, q.sent, q.sentBytes = q.newReceipt(), append(q.sent, r), q.sentBytes+r.bytes
		if err != nil {
			return err
		}
	}
	if err := q.collect(); err != nil || len(q.sent) < maxQueued && q.sentBytes < maxQueuedBytes {
		return err
	}
	return q.drain()
}

// numberIDs returns the open batch with a dictionary of its ids.
func (q *queue) numberIDs() *point.Batch {
	q.ids.Reset()
	q.numbers = q.ids.Number(q.numbers[:0], q.batch.IDs)
	b := &q.batch
	return &point.Batch{IDs: q.ids.Texts(), ID: q.numbers, Time: b.Time, Lon: b.Lon, Lat: b.Lat, Attrs: b.Attrs}
}

// drain waits for the outcome of all that was sent. If the Writer has failed, it
// accounts for what was acknowledged before that.
func (q *queue) drain() error { return cmp.Or(q.w.Flush(), q.collect()) }

func (q *queue) collect() error {
	for len(q.sent) > 0 && len(q.sent[0].acked) > 0 {
		r := q.sent[0]
		q.sent, q.sentBytes = q.sent[1:], q.sentBytes-r.bytes
		if err := q.account(r, <-r.acked); err != nil {
			return err
		}
		clear(r.stretches)
		clear(r.refused)
		r.rows, r.stretches, r.refused, r.bytes = 0, r.stretches[:0], r.refused[:0], 0
		q.spare = append(q.spare, r)
	}
	if q.rejects == nil {
		return nil
	}
	return q.rejects.flush()
}

func (q *queue) account(r *receipt, rejected []point.Rejection) error {
	written := int64(r.rows - len(rejected))
	q.report.Read += written
	q.report.Written += written
	for refused := r.refused; len(refused)+len(rejected) > 0; {
		var row refusedRow
		if len(rejected) == 0 || len(refused) > 0 && refused[0].before <= rejected[0].Row {
			row, refused = refused[0], refused[1:]
		} else {
			row.origin, row.reason, rejected = r.originOf(rejected[0].Row), rejected[0].Reason, rejected[1:]
		}
		q.report.reject(row.origin, row.refusal)
		if q.onReject != nil {
			q.onReject(row.origin, row.reason)
		}
		if q.rejects != nil {
			if err := q.rejects.add(row.origin, row.reason); err != nil {
				return err
			}
		}
	}
	return nil
}
