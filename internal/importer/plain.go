package importer

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// A plainReader is the fast way from delimited text to points, for rows that have nothing to
// decide: no quotes or padding, a cell for each column, and degrees as plain decimals. It
// takes a third of the time of the general way (see BenchmarkImport), to which it leaves
// any other row, and with which tests compare it.
type plainReader struct {
	mapping   *mapping
	delimiter byte
	cells     []string

	// Rows often have the time of the one before.
	lastTime   string
	lastMicros int64
}

// newPlainReader returns nil if the table has no plain rows.
func newPlainReader(m *mapping, delimiter byte) *plainReader {
	isPlain := func(c coordinate) bool { return c.pair == nil && c.hemisphere == none && !c.isE7 }
	if m.clock != none || !isPlain(m.lon) || !isPlain(m.lat) || m.lon.column == m.lat.column || strings.IndexByte(",;\t|", delimiter) < 0 {
		return nil
	}
	return &plainReader{mapping: m, delimiter: delimiter, cells: make([]string, len(m.table.columns))}
}

// addPlainRows takes those that come next in the block that has been read. The reader may be nil.
// It leaves a long block to lines.next, which bounds its rows and what they pin.
func (r *run) addPlainRows(plain *plainReader, l *lines) error {
	for plain != nil && !l.suspect && len(l.block) <= 2*blockBytes {
		length, next := plain.add(&r.queue.batch, l.block)
		if next == 0 {
			break
		}
		l.number++
		row := origin{r.table, l.number, l.block[:length]}
		if l.block = l.block[next:]; r.queue.accept(row) {
			if err := r.queue.send(); err != nil {
				return err
			}
		}
	}
	return nil
}

// add is mapping.add for the row that some text begins with. It returns the row's length without
// and with its end of line, or zeros if the row is not plain or is too near the end of the text to tell.
func (p *plainReader) add(b *point.Batch, text string) (length, next int) {
	m, cells := p.mapping, p.cells
	var lon, lat int32
	for column := range cells {
		var ok bool
		switch column {
		case m.lon.column:
			lon, length, ok = p.scanDegrees(text, next, geo.MaxLon)
		case m.lat.column:
			lat, length, ok = p.scanDegrees(text, next, geo.MaxLat)
		default:
			length, ok = p.scanCell(text, next)
		}
		if !ok || column < len(cells)-1 && text[length] != p.delimiter {
			return 0, 0
		}
		cells[column], next = text[next:length], length+1
	}
	if strings.HasPrefix(text[length:], "\r\n") {
		next++
	}
	id, reason := m.id.parse(m.id.text(cells))
	if reason != "" || text[next-1] != '\n' || text[0] == '#' || !p.readTime(cells[m.time]) {
		return 0, 0
	}
	b.IDs, b.Time, b.Lon, b.Lat = append(b.IDs, id), append(b.Time, p.lastMicros), append(b.Lon, lon), append(b.Lat, lat)
	if len(m.attrs) > 0 {
		m.addAttrs(b, cells)
	}
	return length, next
}

func (p *plainReader) readTime(cell string) bool {
	if cell != p.lastTime || cell == "" {
		micros, reason := p.mapping.times.parse(trim(cell))
		if reason != "" {
			return false
		}
		p.lastTime, p.lastMicros = cell, micros
	}
	return true
}

// These have one bit set in each of eight bytes.
const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

func wordAt(text string, at int) uint64 { return binary.LittleEndian.Uint64([]byte(text[at : at+8])) }

// scanCell returns where a cell ends: at the delimiter, or at a control character such as an end of line.
func (p *plainReader) scanCell(text string, start int) (end int, ok bool) {
	for at := start; at+8 <= len(text); at += 8 {
		word := wordAt(text, at)
		differences := word ^ lowBits*uint64(p.delimiter)
		if stops := ((differences-lowBits)&^differences | (word-lowBits*' ')&^word) & highBits; stops != 0 {
			end = at + bits.TrailingZeros64(stops)/8
			return end, end == start || text[start] > '"' && text[end-1] > ' '
		}
	}
	return 0, false
}

// scanDegrees reads a cell like -116.35203 as fixed-point units, of which there may be so many either side of 0.
func (p *plainReader) scanDegrees(text string, start int, limit int64) (units int32, end int, ok bool) {
	const longest = len("-180.") + 8
	if start+longest > len(text) {
		return 0, 0, false
	}
	at, sign := start, int64(1)
	if text[at] == '-' {
		at, sign = at+1, -1
	}
	whole, digits := leadingDigits(wordAt(text, at))
	if at += digits; digits == 0 || digits > 3 {
		return 0, 0, false
	}
	number := decimalOf(whole<<(64-8*digits&63)) * geo.UnitsPerDegree
	if mark := text[at]; mark == '.' || mark == ',' && p.delimiter != ',' {
		fraction, decimals := leadingDigits(wordAt(text, at+1))
		if decimals == 8 {
			return p.scanLongDegrees(text, start, mark, limit)
		}
		number, at = number+decimalOf(fraction<<8), at+1+decimals
	}
	return int32(sign * number), at, number <= limit
}

// scanLongDegrees is scanDegrees for decimals that must be rounded.
func (p *plainReader) scanLongDegrees(text string, start int, mark byte, limit int64) (units int32, end int, ok bool) {
	if end, ok = p.scanCell(text, start); !ok {
		return 0, 0, false
	}
	degrees, isNumber := parseDecimal(text[start:end], mark)
	units, _ = geo.Lon(degrees)
	return units, end, isNumber && math.Abs(degrees) <= geo.Degrees(int32(limit)) // not one that only rounds to that
}

// leadingDigits returns the values of the digits that eight bytes begin with, a byte each and then zeros, and their number.
func leadingDigits(word uint64) (values uint64, count int) {
	values = word ^ lowBits*'0'
	others := (values + lowBits*(0x80-10) | values) & highBits
	return values & (others&-others>>7 - 1), bits.TrailingZeros64(others) / 8
}

// decimalOf returns the number whose eight digits have these values, the first in the lowest byte.
func decimalOf(values uint64) int64 {
	values = values * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	values = values * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(values * (10000<<32 + 1) >> 32)
}
