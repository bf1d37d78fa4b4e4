package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	pq "github.com/parquet-go/parquet-go/format"
)

var (
	errDamagedParquet = errors.New("damaged Parquet")
	errUnevenColumns  = errors.New("a column does not have as many rows as the index says")
)

// A parquetReader reads the rows of a Parquet file, with a page of each column in memory.
type parquetReader struct {
	*keyed
	columns []*parquet.Column // at the top of the schema, less those left out
	leaves  []parquetLeaf
	fields  []field
	ends    []int // of the fields in text
	text    []byte
}

func (r *run) readParquet(c content) error {
	p := &parquetReader{keyed: newKeyed(r, c.name(), c.path, "Parquet")}
	var file *parquet.File
	err := guarded(func() (err error) {
		if err := checkFooter(c.file); err != nil {
			return err
		}
		if file, err = parquet.OpenFile(c.file, c.file.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)); err == nil {
			p.readSchema(file)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: the index at its end cannot be read, so it is cut short, damaged or not Parquet: %w", c.name(), err)
	}
	pages := pageChecker{file: c.file}
	defer pages.close()
	for i, group := range file.RowGroups() {
		about := &file.Metadata().RowGroups[i]
		if about.NumRows == 0 && !slices.ContainsFunc(about.Columns, func(c pq.ColumnChunk) bool { return c.MetaData.NumValues != 0 }) {
			continue
		}
		r.previewing = true
		err := guarded(func() error { return pages.checkGroup(about, p.leaves) })
		if r.previewing = false; err != nil {
			return p.explain(err)
		}
		if err := p.readGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// guarded returns a panic as an error: the library panics at some damage.
func guarded(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamagedParquet, cause)
		}
	}()
	return read()
}

func (p *parquetReader) explain(err error) error {
	return fmt.Errorf("%s: %w", origin{table: p.table, line: -(p.rows + 1)}.place(), err)
}

// readSchema chooses how to write each column's values, heeding GeoParquet's description of them.
func (p *parquetReader) readSchema(file *parquet.File) {
	description, _ := file.Lookup("geo")
	geo, _, _ := p.json.split(strings.TrimSpace(description), nil) // without one, columns go by their types and names
	geometries := p.json.object(get(geo, "columns"))
	primary := unquote(get(geo, "primary_column"))
	about := p.json.object(get(geometries, primary))
	p.table.crs = foreignCRS(get(about, "crs"))
	for _, column := range file.Root().Columns() {
		name := column.Name()
		isWKB := get(geometries, name) != "" || parseName(name).namesGeometry() && column.Leaf() && column.Type().LogicalType() == nil
		p.addLeaves(column, isWKB)
		if g, ok := logicalType(column).(*pq.GeometryType); ok && primary == "" {
			p.table.crs = foreignCRS(g.CRS)
		}
		isRowNumber := name == "__index_level_0__" && column.Leaf() && column.Type().Kind() == parquet.Int64 && !isTimestamp(column)
		if isCovering := strings.Contains(get(about, "covering"), `"`+name+`"`) && !column.Leaf(); isRowNumber || isCovering {
			continue
		}
		p.columns, p.fields = append(p.columns, column), append(p.fields, field{name: name})
	}
	p.ends = make([]int, len(p.columns))
}

func (p *parquetReader) addLeaves(column *parquet.Column, isWKB bool) {
	if column.Leaf() {
		p.leaves = append(p.leaves, parquetLeaf{column: column, write: valueWriter(column, isWKB)})
	}
	for _, child := range column.Columns() {
		p.addLeaves(child, false)
	}
}

func (p *parquetReader) readGroup(group parquet.RowGroup) error {
	var rows parquet.Rows
	if err := guarded(func() error { rows = group.Rows(); return nil }); err != nil {
		return p.explain(err)
	}
	defer rows.Close()
	// The values of one row are good until the next is read; those of several may be from pages that have gone.
	batch := make([]parquet.Row, 1)
	for range group.NumRows() {
		err := guarded(func() error {
			if n, err := rows.ReadRows(batch); n == 0 {
				return fmt.Errorf("%w: %w", errDamagedParquet, cmp.Or(err, errUnevenColumns))
			}
			return p.setFields(batch[0])
		})
		if err != nil {
			return p.explain(err)
		}
		if err := p.add(-(p.rows + 1), "", p.fields); err != nil {
			return err
		}
	}
	err := guarded(func() error {
		if n, _ := rows.ReadRows(batch); n > 0 { // otherwise it has come to the end
			return fmt.Errorf("%w: %w", errDamagedParquet, errUnevenColumns)
		}
		return nil
	})
	if err != nil {
		return p.explain(err)
	}
	return nil
}

func (p *parquetReader) setFields(row parquet.Row) error {
	// The library leaves out a column that has ended early, and would give its place to the next.
	filled := 0
	row.Range(func(column int, values []parquet.Value) bool {
		if p.leaves[column].values = values; values[0].Column() == column {
			filled++
		}
		return true
	})
	if filled != len(p.leaves) {
		return fmt.Errorf("%w: %w", errDamagedParquet, errUnevenColumns)
	}
	p.text = p.text[:0]
	for i, column := range p.columns {
		switch first := p.first(column); {
		case first.DefinitionLevel() < column.MaxDefinitionLevel():
			p.fields[i].kind = absent
		case column.Leaf() && !column.Repeated():
			p.text, p.fields[i].kind = p.leaves[column.Index()].write(p.text, first)
		default:
			p.fields[i].kind = composite
			p.appendColumn(column)
		}
		p.ends[i] = len(p.text)
	}
	if len(p.text) > maxRowBytes {
		return errRecordTooLong
	}
	text, start := string(p.text), 0
	for i, end := range p.ends {
		p.fields[i].text, start = text[start:end], end
	}
	return nil
}

// A parquetLeaf is a column of values, and those of the row that are still to be written.
type parquetLeaf struct {
	column *parquet.Column
	write  func(to []byte, v parquet.Value) ([]byte, cellKind)
	values []parquet.Value
}

func (p *parquetReader) firstLeaf(column *parquet.Column) *parquetLeaf {
	for !column.Leaf() {
		column = column.Columns()[0]
	}
	return &p.leaves[column.Index()]
}

func (p *parquetReader) first(column *parquet.Column) parquet.Value {
	return p.firstLeaf(column).values[0]
}

// skip passes over the one value by which each leaf of a column says that it has none.
func (p *parquetReader) skip(column *parquet.Column) {
	if column.Leaf() {
		leaf := &p.leaves[column.Index()]
		leaf.values = leaf.values[1:]
	}
	for _, child := range column.Columns() {
		p.skip(child)
	}
}

// appendColumn writes a nested value as JSON, putting it together by its levels of definition and repetition.
func (p *parquetReader) appendColumn(column *parquet.Column) {
	switch {
	case column.Repeated():
		p.appendRepeated(column, "[]", func() { p.appendPresent(column) })
	case p.first(column).DefinitionLevel() < column.MaxDefinitionLevel():
		p.skip(column)
		p.text = append(p.text, "null"...)
	default:
		p.appendPresent(column)
	}
}

func (p *parquetReader) appendRepeated(column *parquet.Column, brackets string, element func()) {
	p.text = append(p.text, brackets[0])
	if leaf := p.firstLeaf(column); leaf.values[0].DefinitionLevel() < column.MaxDefinitionLevel() {
		p.skip(column)
	} else {
		for element(); len(leaf.values) > 0 && leaf.values[0].RepetitionLevel() == column.MaxRepetitionLevel() && len(p.text) <= maxRowBytes; {
			p.text = append(p.text, ',')
			element()
		}
	}
	p.text = append(p.text, brackets[1])
}

func (p *parquetReader) appendPresent(column *parquet.Column) {
	children := column.Columns()
	isWrapper := len(children) == 1 && children[0].Repeated() // as lists and maps are
	switch {
	case column.Leaf():
		p.text = appendValue(p.text, p.take(column))
	case isWrapper && len(children[0].Columns()) == 1:
		p.appendRepeated(children[0], "[]", func() { p.appendColumn(children[0].Columns()[0]) })
	case isWrapper && isMapEntry(children[0]):
		entry := children[0].Columns()
		p.appendRepeated(children[0], "{}", func() {
			p.text = append(appendQuoted(p.text, p.take(entry[0]).text), ':')
			p.appendColumn(entry[1])
		})
	case isWrapper:
		p.appendColumn(children[0])
	default:
		separator := byte('{')
		for _, child := range children {
			p.text, separator = append(appendQuoted(append(p.text, separator), child.Name()), ':'), ','
			p.appendColumn(child)
		}
		p.text = append(p.text, '}')
	}
}

func isMapEntry(column *parquet.Column) bool {
	parts := column.Columns()
	return len(parts) == 2 && parts[0].Leaf() && slices.Contains([]string{"key_value", "map"}, column.Name())
}

// take returns the next value of a leaf.
func (p *parquetReader) take(column *parquet.Column) field {
	leaf := &p.leaves[column.Index()]
	text, kind := leaf.write(nil, leaf.values[0])
	leaf.values = leaf.values[1:]
	return field{text: string(text), kind: kind}
}
