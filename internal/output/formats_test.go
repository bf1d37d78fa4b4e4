package output_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
)

var (
	asGeoJSON = output.Options{Format: output.FormatGeoJSON}
	asGPX     = output.Options{Format: output.FormatGPX}
)

func asParquet(b *point.Batch) output.Options {
	kinds := make(output.Kinds)
	kinds.SeeBatch(b)
	return output.Options{Format: output.FormatParquet, Kinds: kinds}
}

func voyage(t *testing.T) *point.Batch {
	at := time.Date(2024, 1, 31, 10, 0, 0, 0, time.UTC)
	return batch(t,
		point.Point{ID: "007", Time: at, Lon: -74.1, Lat: 40.6, Attrs: attrs{"ele": point.Float(5), "Lat": point.Text("N"), "Ship type": point.Int(60)}},
		point.Point{ID: "007", Time: at.Add(time.Millisecond), Lon: 180, Lat: -0.0000001},
		point.Point{ID: "<b>", Time: at, Attrs: attrs{"ele": point.Text("high & dry")}})
}

func TestGeoJSONHasAFeatureForEachPoint(t *testing.T) {
	const want = `{"type":"FeatureCollection","features":[
{"type":"Feature","geometry":{"type":"Point","coordinates":[-74.1,40.6]},"properties":{"id":"007","time":"2024-01-31T10:00:00Z","attr_Lat":"N","Ship type":60,"ele":5.0}},
{"type":"Feature","geometry":{"type":"Point","coordinates":[180,-0.0000001]},"properties":{"id":"007","time":"2024-01-31T10:00:00.001Z"}},
{"type":"Feature","geometry":{"type":"Point","coordinates":[0,0]},"properties":{"id":"<b>","time":"2024-01-31T10:00:00Z","ele":"high & dry"}}
]}
`
	if got := write(t, asGeoJSON, voyage(t)); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := write(t, asGeoJSON, new(point.Batch)); got != `{"type":"FeatureCollection","features":[`+"\n]}\n" {
		t.Errorf("with no points: %s", got)
	}
}

func TestGPXHasATrackForEachRunOfAnObject(t *testing.T) {
	const want = `<trk><name>007</name><extensions><octrail:id>007</octrail:id></extensions><trkseg>
<trkpt lat="40.6" lon="-74.1"><ele>5</ele><time>2024-01-31T10:00:00Z</time><extensions><octrail:attr_Lat>N</octrail:attr_Lat><octrail:attr name="Ship type">60</octrail:attr></extensions></trkpt>
<trkpt lat="-0.0000001" lon="180"><time>2024-01-31T10:00:00.001Z</time></trkpt>
</trkseg></trk>
<trk><name>&#60;b&#62;</name><extensions><octrail:id>&#60;b&#62;</octrail:id></extensions><trkseg>
<trkpt lat="0" lon="0"><time>2024-01-31T10:00:00Z</time><extensions><octrail:ele>high &#38; dry</octrail:ele></extensions></trkpt>
</trkseg></trk>
</gpx>
`
	if got := write(t, asGPX, voyage(t)); !strings.HasSuffix(got, "\">\n"+want) {
		t.Errorf("got:\n%s", got)
	}
}

// readParquet returns a file's columns as NAME TYPE, and its rows.
func readParquet(t *testing.T, text string) (file *parquet.File, columns []string, rows []parquet.Row) {
	t.Helper()
	file, err := parquet.OpenFile(strings.NewReader(text), int64(len(text)))
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range file.Schema().Fields() {
		columns = append(columns, field.Name()+" "+field.Type().String())
	}
	rows = make([]parquet.Row, file.NumRows())
	if n, err := parquet.NewReader(file).ReadRows(rows); n != len(rows) {
		t.Fatalf("read %d of %d rows: %v", n, len(rows), err)
	}
	return file, columns, rows
}

func TestParquetHasTypedColumnsAndAGeometry(t *testing.T) {
	b := batch(t,
		point.Point{ID: "007", Time: time.UnixMicro(-1), Lon: -74.1, Lat: 40.6, Attrs: attrs{
			"big": point.Int(1<<53 + 1), "bool": point.Bool(true), "geometry": point.Text("x"), "int": point.Int(1<<53 + 1), "mixed": point.Int(1), "number": point.Int(1),
		}},
		point.Point{ID: "b", Time: time.UnixMicro(0), Attrs: attrs{"big": point.Float(0.5), "mixed": point.Bool(false), "number": point.Float(0.5)}})
	file, columns, rows := readParquet(t, write(t, asParquet(b), b))
	want := []string{
		"id STRING", "time TIMESTAMP(isAdjustedToUTC=true,unit=MICROS)", "lon DOUBLE", "lat DOUBLE", "big STRING", "bool BOOLEAN",
		"attr_geometry STRING", "int INT(64,true)", "mixed STRING", "number DOUBLE", "geometry BYTE_ARRAY",
	}
	if !slices.Equal(columns, want) {
		t.Fatalf("the columns are %q", columns)
	}
	for i, want := range []string{"[007 -1 -74.1 40.6 9007199254740993 true x 9007199254740993 1 1]", "[b 0 0 0 0.5 <null> <null> <null> false 0.5]"} {
		if got := fmt.Sprintf("%s", []parquet.Value(rows[i][:10])); got != want {
			t.Errorf("row %d is %s", i, got)
		}
	}
	wkb := binary.LittleEndian.AppendUint64([]byte{1, 1, 0, 0, 0}, math.Float64bits(-74.1))
	if got := rows[0][10].ByteArray(); !bytes.Equal(got, binary.LittleEndian.AppendUint64(wkb, math.Float64bits(40.6))) {
		t.Errorf("the geometry is %x", got)
	}
	if geo, _ := file.Lookup("geo"); !json.Valid([]byte(geo)) || !strings.Contains(geo, `"primary_column":"geometry"`) {
		t.Errorf("the metadata is %q", geo)
	}
}

func TestParquetRefusesAValueThatItsSchemaWouldChange(t *testing.T) {
	options := asParquet(batch(t, point.Point{ID: "a", Attrs: attrs{"n": point.Int(1)}}))
	options.Attrs = []string{"n"}
	err := output.NewPointWriter(io.Discard, options).Write(batch(t, point.Point{ID: "a", Attrs: attrs{"n": point.Float(1.5)}}))
	if err == nil || !strings.Contains(err.Error(), "ask again") {
		t.Errorf("got %v", err)
	}
}

func TestParquetHoldsOneRowGroupAtATime(t *testing.T) {
	var b point.Batch
	for i := range int32(100_000) {
		b.AppendFixed("a", int64(i), i, 0)
	}
	var file strings.Builder
	w := output.NewPointWriter(&file, output.Options{Format: output.FormatParquet})
	if err := errors.Join(w.Write(&b), w.Write(&b)); err != nil || file.Len() == 0 {
		t.Fatalf("%d bytes before the end: %v", file.Len(), err)
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	f, err := parquet.OpenFile(strings.NewReader(file.String()), int64(file.Len()))
	if err != nil || f.NumRows() != 200_000 || len(f.RowGroups()) != 2 {
		t.Errorf("want 200,000 rows in 2 groups: %v", err)
	}
}

func TestBytesDoNotDependOnBatches(t *testing.T) {
	b := voyage(t)
	for _, options := range []output.Options{asCSV, asTable, asNDJSON, asGeoJSON, asGPX, asParquet(b)} {
		want := write(t, options, b)
		options.Attrs = []string{"ele", "Lat", "Ship type"}
		var got strings.Builder
		w := output.NewPointWriter(&got, options)
		err := errors.Join(w.Write(batch(t, b.Point(0))), w.Write(new(point.Batch)), w.Write(batch(t, b.Point(1))), w.Write(batch(t, b.Point(2))), w.Flush())
		if err != nil || got.String() != want {
			t.Errorf("%s differs: %v", options.Format, err)
		}
	}
}

func FuzzTextStaysTextInMapFormats(f *testing.F) {
	for _, text := range []string{`]]></name><x a="&amp;">`, " a\r\n\tb ", "\u009b\u202e", `\"}}]}`, "\x01", "\uffff", "🚢"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var b point.Batch
		name := "a " + text
		if b.Append(point.Point{ID: text, Attrs: attrs{name: point.Text(text)}}) != nil {
			return
		}
		var collection struct {
			Features []struct{ Properties map[string]string }
		}
		err := json.Unmarshal([]byte(write(t, asGeoJSON, &b)), &collection)
		if all := collection.Features; err != nil || len(all) != 1 || all[0].Properties["id"] != text || all[0].Properties[name] != text {
			t.Errorf("GeoJSON gives back %q: %v", collection, err)
		}
		if _, _, rows := readParquet(t, write(t, asParquet(&b), &b)); rows[0][0].String() != text || rows[0][4].String() != text {
			t.Errorf("Parquet gives back %v", rows)
		}

		var file bytes.Buffer
		w := output.NewPointWriter(&file, output.Options{Format: output.FormatGPX, Attrs: []string{name}})
		err = errors.Join(w.Write(&b), w.Flush())
		if strings.ContainsAny(text, "\x00\x01\x02\x03\x04\x05\x06\a\b\v\f\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\ufffe\uffff") {
			if !errors.Is(err, output.ErrCannotHold) {
				t.Errorf("GPX takes what XML cannot hold: %v", err)
			}
			return
		}
		var gpx struct {
			ID   string `xml:"trk>extensions>id"`
			Attr struct {
				Name  string `xml:"name,attr"`
				Value string `xml:",chardata"`
			} `xml:"trk>trkseg>trkpt>extensions>attr"`
		}
		if err := errors.Join(err, xml.Unmarshal(file.Bytes(), &gpx)); err != nil || gpx.ID != text || gpx.Attr.Name != name || gpx.Attr.Value != text {
			t.Errorf("GPX gives back %q: %v", gpx, err)
		}
	})
}

func TestAbsentTimeIsNotWrittenAs1970(t *testing.T) {
	var out bytes.Buffer
	w := output.Columns{{Name: "from", Type: output.Micros}}.NewWriter(&out, output.Options{Format: output.FormatNDJSON})
	if err := errors.Join(w.Write(point.Value{}), w.Flush()); err != nil || out.String() != `{"from":null}`+"\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}
