package main

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/bench/ships"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/point"
)

const (
	pointsHeader = "id,time,lon,lat"
	firstAttr    = 4 // any further columns are attributes
)

// shipsData stands for the simulated ships, in place of a file's name.
const shipsData = "ships"

// loadPoints reads the data file, which it first writes if the data is simulated.
func (b *bench) loadPoints(o options, scratch string) (err error) {
	source := filepath.Base(o.data)
	switch b.dataFile = o.data; o.data {
	case "":
		source, b.dataFile = fmt.Sprintf("the simulated fleet, seed %d", o.seed), filepath.Join(scratch, "fleet.csv")
		// Two thousand vehicles for three days and a half.
		err = simulate(b.dataFile, fleet.Config{Seed: o.seed, Rows: 5_000_000, Objects: 2000, Interval: 2 * time.Minute})
	case shipsData:
		source, b.dataFile = fmt.Sprintf("the simulated ships, seed %d", o.seed), filepath.Join(scratch, "ships.csv")
		b.figures.ships = true
		err = simulate(b.dataFile, ships.Config{Seed: o.seed, Ships: 2000, Days: 28})
	}
	if err != nil {
		return err
	}
	file, err := os.Open(b.dataFile)
	if err != nil {
		return err
	}
	defer file.Close()
	if b.points, err = readPoints(file); err != nil {
		return fmt.Errorf("%s: %w", b.dataFile, err)
	}
	b.figures.fileRows = b.points.Len()
	dropRepeats(b.points) // DuckDB would store them twice
	b.figures.points, b.batches = b.points.Len(), cut(b.points)
	b.figures.note("Data: %s; %s points of %s objects with %d attributes, after leaving out %s repeated rows.", source,
		commas(b.points.Len()), commas(len(b.points.IDs)), len(b.points.Attrs), commas(b.figures.fileRows-b.points.Len()))
	return nil
}

// simulator is a fleet.Config or a ships.Config.
type simulator interface {
	Batches(rows int) iter.Seq[*point.Batch]
}

func simulate(path string, c simulator) error {
	return writeData(path, slices.Collect(c.Batches(batchRows)))
}

func writeData(path string, batches []*point.Batch) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(writePoints(file, batches...), file.Close())
}

// writePoints takes batches whose rows all have the same attributes, and quotes nothing.
func writePoints(w io.Writer, batches ...*point.Batch) error {
	out := bufio.NewWriter(w) // keeps its first error for Flush
	fmt.Fprint(out, pointsHeader)
	for _, attr := range batches[0].Attrs {
		fmt.Fprint(out, ",", attr.Name)
	}
	fmt.Fprintln(out)
	var line []byte
	for _, b := range batches {
		for row := range b.Len() {
			line = append(append(line[:0], b.IDs[b.ID[row]]...), ',')
			line = append(time.UnixMicro(b.Time[row]).UTC().AppendFormat(line, time.DateTime), ',')
			line = append(strconv.AppendFloat(line, geo.Degrees(b.Lon[row]), 'f', -1, 64), ',')
			line = strconv.AppendFloat(line, geo.Degrees(b.Lat[row]), 'f', -1, 64)
			for i := range b.Attrs {
				line = append(append(line, ','), b.Attrs[i].Value(row).String()...)
			}
			line = append(line, '\n')
			_, _ = out.Write(line)
		}
	}
	return out.Flush()
}

// readPoints parses a data file. It does not use Octrail's importer, which is
// one of the things checked against it.
func readPoints(r io.Reader) (*point.Batch, error) {
	rows := newRowReader(r)
	rows.FieldsPerRecord = 0 // as many as the header has
	header, err := rows.Read()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if line := strings.Join(header, ","); !strings.HasPrefix(strings.ToLower(line)+",", pointsHeader+",") {
		return nil, fmt.Errorf("the first line must begin with %s, and is %.80q", pointsHeader, line)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(header)))) < len(header) {
		return nil, errors.New("the first line names a column twice")
	}
	var p pointParser
	for _, name := range header[firstAttr:] {
		p.attrs = append(p.attrs, attrParser{name: name})
	}
	for {
		fields, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF) && p.points.Len() == 0:
			return nil, errors.New("there are no points")
		case errors.Is(err, io.EOF):
			for _, attr := range p.attrs {
				attr.appendTo(p.points.AddAttr(attr.name))
			}
			return &p.points, nil
		case err != nil:
			return nil, err
		}
		if err := p.add(fields); err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// newCSVReader skips a byte order mark.
func newCSVReader(r io.Reader) *csv.Reader {
	const mark = "\ufeff"
	text := bufio.NewReader(r)
	if start, _ := text.Peek(len(mark)); string(start) == mark {
		_, _ = text.Discard(len(mark))
	}
	return csv.NewReader(text)
}

func newRowReader(r io.Reader) *csv.Reader {
	rows := newCSVReader(r)
	rows.FieldsPerRecord, rows.ReuseRecord = firstAttr, true
	return rows
}

var errPosition = errors.New("the position is not a longitude and a latitude")

// pointParser collects rows in one batch whose dictionary holds each id once, so
// that the ID column can serve the peers as integer ids.
type pointParser struct {
	points point.Batch
	ids    dictionary
	attrs  []attrParser

	lastText string // rows in time order share their times
	lastTime time.Time
}

func (p *pointParser) add(fields []string) error {
	lonDegrees, lonErr := strconv.ParseFloat(fields[2], 64)
	latDegrees, latErr := strconv.ParseFloat(fields[3], 64)
	lon, lonOK := geo.Lon(lonDegrees)
	lat, latOK := geo.Lat(latDegrees)
	if lonErr != nil || latErr != nil || !lonOK || !latOK {
		return errPosition
	}
	if p.lastText == "" || fields[1] != p.lastText {
		t, err := parseTime(fields[1])
		if err != nil {
			return err
		}
		p.lastText, p.lastTime = fields[1], t
	}
	for i := range p.attrs {
		if err := p.attrs[i].add(fields[firstAttr+i]); err != nil {
			return err
		}
	}
	b := &p.points
	b.ID, b.Time = append(b.ID, p.ids.number(fields[0])), append(b.Time, p.lastTime.UnixMicro())
	b.IDs = p.ids.texts
	b.Lon, b.Lat = append(b.Lon, lon), append(b.Lat, lat)
	return nil
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.DateTime, time.RFC3339, "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time like 2008-02-02 13:30:45 or 2008-02-02T13:30:45Z", text)
}

// dropRepeats keeps the first row of each identity in a pointParser's batch, with the attributes of the last.
func dropRepeats(b *point.Batch) {
	type identity struct {
		micros   int64
		lon, lat int32
		id       uint64
	}
	at := func(row int) identity { return identity{b.Time[row], b.Lon[row], b.Lat[row], uint64(b.ID[row])} }

	// Open addressing over row numbers: a map would take ten times the memory.
	seed := maphash.MakeSeed()
	slots := make([]uint32, 2<<bits.Len(uint(b.Len()))) // a kept row + 1, or 0
	mask := uint64(len(slots) - 1)
	kept, last := 0, make([]uint32, b.Len()) // for each kept row, the last like it
	for row := range b.Len() {
		slot := maphash.Comparable(seed, at(row)) & mask
		for slots[slot] != 0 && at(int(slots[slot]-1)) != at(row) {
			slot = (slot + 1) & mask
		}
		if slots[slot] == 0 {
			b.ID[kept], b.Time[kept], b.Lon[kept], b.Lat[kept] = b.ID[row], b.Time[row], b.Lon[row], b.Lat[row]
			kept++
			slots[slot] = uint32(kept)
		}
		last[slots[slot]-1] = uint32(row)
	}
	if attrs := b.Attrs; kept < b.Len() {
		b.Attrs = nil
		for i := range attrs {
			b.AppendValues(0, &attrs[i], last[:kept])
		}
	}
	b.ID, b.Time, b.Lon, b.Lat = b.ID[:kept], b.Time[:kept], b.Lon[:kept], b.Lat[:kept]
}

// cut copies the points into batches as a producer would send them, each with
// its own dictionary of ids.
func cut(points *point.Batch) []*point.Batch {
	var batches []*point.Batch
	rows := make([]uint32, 0, batchRows)
	for first := 0; first < points.Len(); first += batchRows {
		rows = rows[:0]
		for row := first; row < min(first+batchRows, points.Len()); row++ {
			rows = append(rows, uint32(row))
		}
		b := new(point.Batch)
		b.AppendRows(points, rows)
		batches = append(batches, b)
	}
	return batches
}

// floorDiv rounds down where / rounds toward zero. The divisor must be positive.
func floorDiv(n, divisor int64) int64 {
	if n < 0 {
		n -= divisor - 1
	}
	return n / divisor
}
