package output

import (
	"bytes"
	"io"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

const (
	collectionStart = `{"type":"FeatureCollection","features":[`
	collectionEnd   = "\n]}\n"
)

// features writes Point features, one a line: in a FeatureCollection or, for an
// answer that never ends, each by itself.
type features struct {
	lines
	loose bool // there is no collection
	begun bool // some feature has been
}

func newFeatures(w io.Writer, loose bool) features {
	f := features{lines: lines{w: w}, loose: loose}
	if !loose {
		f.buf = []byte(collectionStart)
	}
	return f
}

// begin returns the buffer with a feature begun, as far as its longitude.
func (f *features) begin() []byte {
	if !f.loose {
		if f.begun {
			f.buf = append(f.buf, ',')
		}
		f.buf, f.begun = append(f.buf, '\n'), true
	}
	return append(f.buf, `{"type":"Feature","geometry":{"type":"Point","coordinates":[`...)
}

// end takes back the buffer after the last property and its comma.
func (f *features) end(line []byte) error {
	line = append(bytes.TrimSuffix(line, []byte(",")), "}}"...)
	if f.loose {
		return f.endLine(line)
	}
	return f.keep(line)
}

func (f *features) Flush() error {
	if !f.loose {
		f.buf = append(f.buf, collectionEnd...)
	}
	return f.lines.Flush()
}

// geoJSONWriter writes points. Their properties are named as the columns of CSV are.
type geoJSONWriter struct {
	features
	calendar
	near  *geo.Position
	attrs []string // sorted; unlike a header, it can grow
	keys  [][]byte // for each of them
}

func (g *geoJSONWriter) Write(b *point.Batch) error {
	g.name(b)
	attrs, keys := make([]cursor, len(b.Attrs)), make([][]byte, len(b.Attrs))
	for i := range b.Attrs {
		place, _ := slices.BinarySearch(g.attrs, b.Attrs[i].Name)
		attrs[i].column, keys[i] = &b.Attrs[i], g.keys[place]
	}
	for row, micros := range b.Time {
		line := appendDegrees(append(appendDegrees(g.begin(), b.Lon[row]), ','), b.Lat[row])
		line = appendJSONText(append(line, `]},"properties":{"id":`...), b.IDs[b.ID[row]])
		line = append(g.appendTime(append(line, `,"time":"`...), micros), `",`...)
		if g.near != nil {
			line = append(appendJSONValue(append(line, `"distance_m":`...), distance(g.near, b, row)), ',')
		}
		for i := range attrs {
			if v := attrs[i].take(row); v.Kind() != point.KindAbsent {
				line = append(appendJSONValue(append(line, keys[i]...), v), ',')
			}
		}
		if err := g.end(line); err != nil {
			return err
		}
	}
	return nil
}

// name makes sure that each attribute of b has a key.
func (g *geoJSONWriter) name(b *point.Batch) {
	known := g.attrs
	for i := range b.Attrs {
		if _, found := slices.BinarySearch(known, b.Attrs[i].Name); !found {
			g.attrs = append(g.attrs, b.Attrs[i].Name)
		}
	}
	if len(g.keys) == len(g.attrs) {
		return
	}
	slices.Sort(g.attrs)
	g.keys = g.keys[:0]
	for _, name := range attrColumns(g.attrs, coreColumns(g.near)) {
		g.keys = append(g.keys, append(appendJSONText(nil, name), ':'))
	}
}

// geoJSONRecords writes rows that have a position. The other columns are their properties.
type geoJSONRecords struct {
	features
	columns  Columns
	lon, lat int
}

func (g *geoJSONRecords) Write(values ...point.Value) error {
	line := appendPlain(append(appendPlain(g.begin(), values[g.lon]), ','), values[g.lat])
	line = append(line, `]},"properties":{`...)
	for i, v := range values {
		if i != g.lon && i != g.lat {
			line = appendJSONMember(line, g.columns[i].Name, v)
		}
	}
	return g.end(line)
}
