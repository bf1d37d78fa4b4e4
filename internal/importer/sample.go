package importer

import (
	"iter"
	"slices"
	"strconv"
)

const (
	// sampleRows is how many rows settle a mapping, unless they are so wide as
	// to reach sampleBytes first.
	sampleRows  = 10_000
	sampleBytes = 64 << 20

	stringBytes = 16 // a Go string header
)

// A sample holds the first records of a table, already split, until its mapping is settled.
type sample struct {
	records []record
	cells   []string // of all records, which slice it
	bytes   int
}

func (s *sample) add(rec *record) {
	// When cells grows, earlier records keep the old array, which stays as it was.
	first := len(s.cells)
	s.cells = append(s.cells, rec.cells...)
	s.records = append(s.records, record{rec.origin, s.cells[first:], slices.Clone(rec.kinds), rec.fault})
	s.bytes += len(rec.text) + len(rec.cells)*stringBytes
}

func (s *sample) full() bool { return len(s.records) >= sampleRows || s.bytes >= sampleBytes }

func (s *sample) reset() {
	clear(s.records)
	clear(s.cells)
	*s = sample{records: s.records[:0], cells: s.cells[:0]}
}

// filled yields the cells of a column that are not blank.
func (s *sample) filled(column int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range s.records {
			if rec := &s.records[i]; column < len(rec.cells) { // which a faulty row lacks, and a keyed one from before the column
				if cell := trim(rec.cells[column]); cell != "" && !yield(cell) {
					return
				}
			}
		}
	}
}

// only reports whether a column has values and all of them pass a test.
func (s *sample) only(column int, test func(string) bool) bool {
	found := false
	for cell := range s.filled(column) {
		if isMissing(cell) {
			continue
		}
		if found = test(cell); !found {
			break
		}
	}
	return found
}

// any reports whether some value of a column passes a test.
func (s *sample) any(column int, test func(string) bool) bool {
	for cell := range s.filled(column) {
		if test(cell) {
			return true
		}
	}
	return false
}

// unquoted yields the filled cells of a column, less those that their format calls text.
func (s *sample) unquoted(column int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range s.records {
			if rec := &s.records[i]; column < len(rec.cells) && (rec.kinds == nil || rec.kinds[column] < quoted) {
				if cell := trim(rec.cells[column]); cell != "" && !yield(cell) {
					return
				}
			}
		}
	}
}

// numbersRows reports whether a column counts up by one.
func (s *sample) numbersRows(column int) bool {
	last, rows := 0, 0
	return s.only(column, func(cell string) bool {
		n, err := strconv.Atoi(cell)
		follows := rows == 0 || n == last+1
		last, rows = n, rows+1
		return err == nil && follows
	}) && rows > 1
}
