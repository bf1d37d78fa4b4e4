package output

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

const (
	// A row group is held in memory until it has so many rows, or bytes before encoding.
	rowGroupRows  = 1 << 17
	rowGroupBytes = 32 << 20

	// pagesBytes is shared among the columns' open pages, for there may be thousands.
	pagesBytes   = 8 << 20
	minPageBytes = 4 << 10
	maxPageBytes = 256 << 10

	// chunkBytes is how much the library is handed at a time.
	chunkBytes = 256 << 10
	valueBytes = 8

	geometryColumn = "geometry"
	// geoMetadata makes a file GeoParquet. With no crs, that is WGS 84, longitude first.
	geoMetadata = `{"version":"1.1.0","primary_column":"geometry","columns":{"geometry":{"encoding":"WKB","geometry_types":["Point"]}}}`
)

// parquetWriter writes rows as Parquet and, if they have a position, as GeoParquet.
// Every column may be null, as those of data frames may.
type parquetWriter struct {
	file     *parquet.GenericWriter[any]
	columns  Columns
	lon, lat int // -1 if there is no position

	chunk      [][]parquet.Value // by column, with the geometry last
	wkb        []byte            // what the chunk's geometries point into
	chunkBytes int

	groupRows, groupBytes int
}

func newParquetWriter(w io.Writer, columns Columns) *parquetWriter {
	p := &parquetWriter{columns: columns}
	schema := orderedGroup{Group: make(parquet.Group)}
	for _, c := range columns {
		schema.add(c.Name, c.Type.parquet())
	}
	options := []parquet.WriterOption{
		parquet.Compression(&parquet.Zstd), parquet.PageBufferSize(min(max(pagesBytes/len(columns), minPageBytes), maxPageBytes)),
	}
	if p.lon, p.lat = columns.position(); p.lon >= 0 {
		schema.add(geometryColumn, parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.Plain))
		options = append(options, parquet.KeyValueMetadata("geo", geoMetadata))
	}
	p.file = parquet.NewGenericWriter[any](w, append(options, parquet.NewSchema("octrail", schema))...)
	p.chunk = make([][]parquet.Value, len(schema.fields))
	return p
}

func (t Type) parquet() parquet.Node {
	switch t {
	case Int:
		return parquet.Int(64)
	case Float, Lon, Lat:
		return parquet.Leaf(parquet.DoubleType)
	case Bool:
		return parquet.Leaf(parquet.BooleanType)
	case Micros:
		return parquet.Timestamp(parquet.Microsecond)
	default:
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	}
}

// orderedGroup keeps columns in the order given. A parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name] = parquet.Optional(node)
	g.fields = append(g.fields, parquet.Group{name: g.Group[name]}.Fields()...)
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func (p *parquetWriter) Write(values ...point.Value) error {
	for i, v := range values {
		if p.chunkBytes += valueBytes + len(v.Text()); v.Kind() == point.KindAbsent {
			p.chunk[i] = append(p.chunk[i], parquet.NullValue().Level(0, 0, i))
			continue
		}
		if err := p.columns[i].check(v); err != nil {
			return err
		}
		p.chunk[i] = append(p.chunk[i], p.columns[i].Type.parquetValue(v).Level(0, 1, i))
	}
	if last := len(values); p.lon >= 0 {
		start := len(p.wkb)
		p.wkb = append(p.wkb, 1, 1, 0, 0, 0) // little-endian, and a Point
		p.wkb = binary.LittleEndian.AppendUint64(p.wkb, math.Float64bits(values[p.lon].Float()))
		p.wkb = binary.LittleEndian.AppendUint64(p.wkb, math.Float64bits(values[p.lat].Float()))
		p.chunk[last] = append(p.chunk[last], parquet.ByteArrayValue(p.wkb[start:]).Level(0, 1, last))
	}
	if p.groupRows++; p.groupRows < rowGroupRows && p.chunkBytes < chunkBytes {
		return nil
	}
	if err := p.writeChunk(); err != nil || p.groupRows < rowGroupRows && p.groupBytes < rowGroupBytes {
		return err
	}
	p.groupRows, p.groupBytes = 0, 0
	return p.file.Flush()
}

func (t Type) parquetValue(v point.Value) parquet.Value {
	switch t {
	case Int, Micros:
		return parquet.Int64Value(v.Int())
	case Float, Lon, Lat:
		return parquet.DoubleValue(v.Float())
	case Bool:
		return parquet.BooleanValue(v.Bool())
	default:
		return parquet.ByteArrayValue([]byte(v.String()))
	}
}

func (p *parquetWriter) writeChunk() error {
	for i, column := range p.file.ColumnWriters() {
		if _, err := column.WriteRowValues(p.chunk[i]); err != nil {
			return err
		}
		p.chunk[i] = p.chunk[i][:0]
	}
	p.groupBytes += p.chunkBytes
	p.wkb, p.chunkBytes = p.wkb[:0], 0
	return nil
}

func (p *parquetWriter) Flush() error {
	if err := p.writeChunk(); err != nil {
		return err
	}
	return p.file.Close()
}

// parquetPoints writes points as GeoParquet.
type parquetPoints struct {
	rows  *parquetWriter
	attrs []string
	near  *geo.Position
}

func newParquetPoints(w io.Writer, attrs []string, options Options) parquetPoints {
	core, types := coreColumns(options.Near), []Type{Text, Micros, Lon, Lat, Float}
	var columns Columns
	for i, name := range core {
		columns = append(columns, Column{name, types[i]})
	}
	for i, name := range attrColumns(attrs, append(slices.Clip(core), geometryColumn)) {
		columns = append(columns, Column{name, options.Kinds.Type(attrs[i])})
	}
	return parquetPoints{newParquetWriter(w, columns), attrs, options.Near}
}

func (p parquetPoints) Write(b *point.Batch) error {
	attrs, err := cursors(b, p.attrs)
	if err != nil {
		return err
	}
	var values []point.Value
	for row, micros := range b.Time {
		values = append(values[:0], point.Text(b.IDs[b.ID[row]]), point.Int(micros), point.Float(geo.Degrees(b.Lon[row])), point.Float(geo.Degrees(b.Lat[row])))
		if p.near != nil {
			values = append(values, distance(p.near, b, row))
		}
		for i := range attrs {
			values = append(values, attrs[i].take(row))
		}
		if err := p.rows.Write(values...); err != nil {
			return err
		}
	}
	return nil
}

func (p parquetPoints) Flush() error { return p.rows.Flush() }
