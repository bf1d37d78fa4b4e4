package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/octrail/octrail/point"
)

// The stand-in for a key-value store with a space-filling-curve key, such as
// HBase. A point is all key, in big-endian fields, but for its attributes, which are the value:
//
//	| day (4) | Z-order of lon, lat, time of day (8) | time (8) | lon (4) | lat (4) | id (4) |
const (
	prefixBytes = 4 + 8
	keyBytes    = prefixBytes + 8 + 4 + 4 + 4

	dayMicros = 24 * 3600 * 1_000_000

	// maxBorderCubes trades seeks against rows read in vain.
	maxBorderCubes = 64
)

func appendPrefix(key []byte, day int64, z uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(key, uint32(day+1<<31)), z)
}

func appendKey(key []byte, b *point.Batch, row int) []byte {
	day := floorDiv(b.Time[row], dayMicros)
	key = appendPrefix(key, day, cellOf(b.Lon[row], b.Lat[row], b.Time[row]-day*dayMicros).z())
	key = binary.BigEndian.AppendUint64(key, uint64(b.Time[row]))
	key = binary.BigEndian.AppendUint32(key, uint32(b.Lon[row]))
	key = binary.BigEndian.AppendUint32(key, uint32(b.Lat[row]))
	return binary.BigEndian.AppendUint32(key, b.ID[row])
}

type standIn struct {
	db          *pebble.DB
	attrs       []peerColumn
	first, last int64 // the times stored, so that no query visits days outside them
}

func (b *bench) pebble(ctx context.Context, dir string) (err error) {
	b.figures.note("Pebble %s, in-process, as a stand-in for a key-value store with a space-filling-curve key.",
		moduleVersion("github.com/cockroachdb/pebble/v2"))
	attrs, err := peerAttrs(b.points)
	if err != nil {
		return err
	}
	db, err := pebble.Open(dir, &pebble.Options{
		CacheSize:          defaultMemoryMiB << 20,
		MemTableSize:       64 << 20,
		DisableWAL:         true, // the engine has no log either
		FormatMajorVersion: pebble.FormatNewest,
		Logger:             errorsOnly{pebble.DefaultLogger},
	})
	if err != nil {
		return err
	}
	s := standIn{db, attrs, slices.Min(b.points.Time), slices.Max(b.points.Time)}
	defer func() { err = errors.Join(err, db.Close()) }()

	f := &b.figures.pebble
	if f.ingest, err = rate(b.points.Len(), func() error { return s.ingest(ctx, b.points) }); err != nil {
		return err
	}
	if err := db.Compact(ctx, []byte{0}, []byte{0xff}, true); err != nil {
		return err
	}
	f.bytes = db.Metrics().Total().TablesSize
	f.queries, err = timeClasses(ctx, ofRangeClasses(b.probes), s.answer)
	return err
}

type errorsOnly struct{ pebble.Logger }

func (errorsOnly) Infof(string, ...any) {}

// ingest sorts each batch, which the memtable more than repays.
func (s standIn) ingest(ctx context.Context, points *point.Batch) error {
	var records [][]byte // each a key and then a value
	recordBytes := keyBytes
	for _, attr := range s.attrs {
		recordBytes += attr.values.width
	}
	buffer := make([]byte, batchRows*recordBytes)
	for first := 0; first < points.Len() && ctx.Err() == nil; first += batchRows {
		records = records[:0]
		for i := range min(batchRows, points.Len()-first) {
			record := appendKey(buffer[i*recordBytes:][:0], points, first+i)
			for _, attr := range s.attrs {
				record = append(record, attr.values.slice(first+i, 1)...)
			}
			records = append(records, record)
		}
		slices.SortFunc(records, bytes.Compare)
		batch := s.db.NewBatch()
		for _, record := range records {
			if err := batch.Set(record[:keyBytes], record[keyBytes:], nil); err != nil {
				return err
			}
		}
		if err := errors.Join(batch.Commit(pebble.NoSync), batch.Close()); err != nil {
			return err
		}
	}
	return errors.Join(ctx.Err(), s.db.Flush())
}

func (s standIn) answer(_ context.Context, p probe) (answer, error) {
	keys, err := s.db.NewIter(nil)
	if err != nil {
		return answer{}, err
	}
	var a answer
	var start, end []byte
	first, last := max(p.from, s.first), min(p.to-1, s.last)
	for day := floorDiv(first, dayMicros); first <= last && day <= floorDiv(last, dayMicros); day++ {
		low := cellOf(p.box.West, p.box.South, max(first-day*dayMicros, 0))
		high := cellOf(p.box.East, p.box.North, min(last-day*dayMicros, dayMicros-1))
		for _, r := range zRanges(low, high, maxBorderCubes) {
			start, end = appendPrefix(start[:0], day, r.from), appendPrefix(end[:0], day, r.to)
			if !keys.Valid() || bytes.Compare(keys.Key(), start) < 0 {
				keys.SeekGE(start)
			}
			for ; keys.Valid() && bytes.Compare(keys.Key(), end) < 0; keys.Next() {
				fields := keys.Key()[prefixBytes:]
				micros := int64(binary.BigEndian.Uint64(fields))
				if p.holds(micros, int32(binary.BigEndian.Uint32(fields[8:])), int32(binary.BigEndian.Uint32(fields[12:]))) {
					a.add(micros)
					a.addAttrs(micros, len(s.attrs), func(i int) point.Value { return s.attr(i, keys.Value()) })
				}
			}
		}
	}
	return a, keys.Close()
}

func (s standIn) attr(i int, value []byte) point.Value {
	for _, before := range s.attrs[:i] {
		value = value[before.values.width:]
	}
	return s.attrs[i].value(integers{s.attrs[i].values.width, value}.at(0))
}
