package main

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/point"
)

const pointsHeader = "id,time,lon,lat"

// loadPoints reads the data file, which it first writes if none was given.
func (b *bench) loadPoints(o options, scratch string) (err error) {
	source := filepath.Base(o.data)
	if b.dataFile = o.data; b.dataFile == "" {
		source = fmt.Sprintf("the simulated fleet, seed %d", o.seed)
		b.dataFile = filepath.Join(scratch, "fleet.csv")
		// Two thousand vehicles for three days and a half.
		c := fleet.Config{Seed: o.seed, Rows: 5_000_000, Objects: 2000, Interval: 2 * time.Minute}
		if err := simulate(b.dataFile, c); err != nil {
			return err
		}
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
	b.figures.note("Data: %s; %s points of %s objects, after leaving out %s repeated rows.", source,
		commas(b.points.Len()), commas(len(b.points.IDs)), commas(b.figures.fileRows-b.points.Len()))
	return nil
}

func simulate(path string, c fleet.Config) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(writePoints(file, slices.Collect(c.Batches(batchRows))...), file.Close())
}

func writePoints(w io.Writer, batches ...*point.Batch) error {
	out := bufio.NewWriter(w) // keeps its first error for Flush
	fmt.Fprintln(out, pointsHeader)
	var line []byte
	for _, b := range batches {
		for row := range b.Len() {
			line = append(append(line[:0], b.IDs[b.ID[row]]...), ',')
			line = append(time.UnixMicro(b.Time[row]).UTC().AppendFormat(line, time.DateTime), ',')
			line = append(strconv.AppendFloat(line, geo.Degrees(b.Lon[row]), 'f', -1, 64), ',')
			line = append(strconv.AppendFloat(line, geo.Degrees(b.Lat[row]), 'f', -1, 64), '\n')
			_, _ = out.Write(line)
		}
	}
	return out.Flush()
}

// readPoints parses a data file. It does not use Octrail's importer, which is
// one of the things checked against it.
func readPoints(r io.Reader) (*point.Batch, error) {
	rows := newRowReader(r)
	if header, err := rows.Read(); err != nil || strings.Join(header, ",") != pointsHeader {
		return nil, errors.New("the first line must be " + pointsHeader)
	}
	var p pointParser
	for {
		fields, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF) && p.points.Len() == 0:
			return nil, errors.New("there are no points")
		case errors.Is(err, io.EOF):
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

func newRowReader(r io.Reader) *csv.Reader {
	rows := csv.NewReader(r)
	rows.FieldsPerRecord, rows.ReuseRecord = 4, true
	return rows
}

var errPosition = errors.New("the position is not a longitude and a latitude")

// pointParser collects rows in one batch whose dictionary holds each id once, so
// that the ID column can serve the peers as integer ids.
type pointParser struct {
	points  point.Batch
	numbers map[string]uint32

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
	b := &p.points
	number, known := p.numbers[fields[0]]
	if !known {
		if p.numbers == nil {
			p.numbers = make(map[string]uint32)
		}
		number = uint32(len(b.IDs))
		b.IDs = append(b.IDs, strings.Clone(fields[0]))
		p.numbers[b.IDs[number]] = number
	}
	b.ID, b.Time = append(b.ID, number), append(b.Time, p.lastTime.UnixMicro())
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

// dropRepeats keeps the first row of each identity in a pointParser's batch.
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
	kept := 0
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
