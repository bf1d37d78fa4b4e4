package e2e

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
)

// These are the tests' own ways in and out of text. They share no code with the
// importer or the output formats, which they check.

// simulatedFile writes a fleet with attributes, late fixes and rewrites as CSV.
func simulatedFile(t *testing.T, rows int) (path string) {
	attrs := []string{"kind", "speed", "heading", "resent"}
	var text bytes.Buffer
	fmt.Fprintln(&text, "id,time,lon,lat,"+strings.Join(attrs, ","))
	for b := range (fleet.Config{Seed: 1, Rows: rows, Objects: 50, Attrs: true}).Batches(10_000) {
		for row := range b.Len() {
			p := b.Point(row)
			fmt.Fprintf(&text, "%s,%s,%v,%v", p.ID, p.Time.Format(time.RFC3339), p.Lon, p.Lat)
			for _, name := range attrs {
				text.WriteByte(',')
				if value, present := p.Attrs[name]; present {
					text.WriteString(value.String())
				}
			}
			text.WriteByte('\n')
		}
	}
	path = filepath.Join(t.TempDir(), "fleet.csv")
	must(t, os.WriteFile(path, text.Bytes(), 0o600))
	return path
}

// readCSV returns what a store should hold after importing a file. core names
// the columns of id, time, lon and lat.
func readCSV(t *testing.T, path string, core [4]string) *twin.Store {
	text, err := os.ReadFile(path)
	must(t, err)
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	must(t, err)
	header, records := records[0], records[1:]
	parsers := make([]parser, len(header))
	for column := range header {
		parsers[column] = parserFor(records, column)
	}

	var b point.Batch
	for _, record := range records {
		cell := func(i int) string { return record[slices.Index(header, core[i])] }
		p := point.Point{ID: cell(0), Attrs: make(map[string]point.Value)}
		p.Time, err = time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(cell(1), "Z"))
		must(t, err)
		p.Lon, err = strconv.ParseFloat(cell(2), 64)
		must(t, err)
		p.Lat, err = strconv.ParseFloat(cell(3), 64)
		must(t, err)
		for column, name := range header {
			if record[column] != "" && !slices.Contains(core[:], name) {
				p.Attrs[name], _ = parsers[column](record[column])
			}
		}
		must(t, b.Append(p))
	}
	plain := new(twin.Store)
	plain.Write(&b)
	return plain
}

type parser func(string) (value point.Value, ok bool)

func parseInt(s string) (point.Value, bool) {
	n, err := strconv.ParseInt(s, 10, 64)
	return point.Int(n), err == nil
}

func parseFloat(s string) (point.Value, bool) {
	x, err := strconv.ParseFloat(s, 64)
	return point.Float(x), err == nil
}

func parseBool(s string) (point.Value, bool) {
	return point.Bool(s == "true"), s == "true" || s == "false"
}

// parserFor returns the narrowest parser that takes every filled cell of a column.
func parserFor(records [][]string, column int) parser {
	for _, parse := range []parser{parseInt, parseFloat, parseBool} {
		refused := func(record []string) bool {
			_, ok := parse(record[column])
			return !ok && record[column] != ""
		}
		if !slices.ContainsFunc(records, refused) {
			return parse
		}
	}
	return func(s string) (point.Value, bool) { return point.Text(s), true }
}

func readNDJSON(t *testing.T, text string) []point.Point {
	var points []point.Point
	lines := json.NewDecoder(strings.NewReader(text))
	lines.UseNumber()
	for lines.More() {
		var line struct {
			ID       string
			Time     time.Time
			Lon, Lat float64
			Attrs    map[string]any
		}
		must(t, lines.Decode(&line))
		p := point.Point{ID: line.ID, Time: line.Time, Lon: line.Lon, Lat: line.Lat, Attrs: make(map[string]point.Value)}
		for name, value := range line.Attrs {
			switch value := value.(type) {
			case string:
				p.Attrs[name] = point.Text(value)
			case bool:
				p.Attrs[name] = point.Bool(value)
			case json.Number:
				var whole bool
				if p.Attrs[name], whole = parseInt(value.String()); !whole {
					p.Attrs[name], _ = parseFloat(value.String())
				}
			default:
				t.Fatalf("the attribute %s is %v", name, value)
			}
		}
		points = append(points, p)
	}
	return points
}
