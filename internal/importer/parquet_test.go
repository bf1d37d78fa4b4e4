package importer

import (
	"encoding/binary"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"
)

type fix struct {
	ID   string  `parquet:"id"`
	Time int64   `parquet:"time"`
	Lon  float64 `parquet:"lon"`
	Lat  float64 `parquet:"lat"`
}

func parquetOf[Row any](tb testing.TB, rows []Row, options ...parquet.WriterOption) string {
	var out strings.Builder
	must(tb, parquet.Write(&out, rows, options...))
	return out.String()
}

func wkbOf(x, y float64) []byte {
	order := binary.LittleEndian
	return order.AppendUint64(order.AppendUint64([]byte{1, 1, 0, 0, 0}, math.Float64bits(x)), math.Float64bits(y))
}

func TestParquetValuesKeepTheirMeaning(t *testing.T) {
	type leg struct {
		Stops []int32 `parquet:"stops,list"`
		Name  *string `parquet:"name"`
	}
	type row struct {
		MMSI   uint32           `parquet:"mmsi"`
		Time   deprecated.Int96 `parquet:"timestamp"`
		Lon    int32            `parquet:"lon,decimal(7:9)"`
		Lat    float32          `parquet:"lat"`
		Seen   int64            `parquet:"seen,timestamp(millisecond)"`
		Code   string           `parquet:"code"`
		Speed  *float64         `parquet:"speed"`
		Legs   []leg            `parquet:"legs,list"`
		Tags   map[string]bool  `parquet:"tags"`
		Number int64            `parquet:"__index_level_0__"`
	}
	noon := deprecated.Int96{0x48a78000, 0x274a, julianEpoch + 19723}
	rows := []row{
		{4_000_000_000, noon, -5, 45.1, 1500, "17", new(5.0), []leg{{[]int32{1, 2}, new("x")}, {}}, map[string]bool{"k": true}, 0},
		{1, noon, 10_000_000, 2, 0, "", new(math.NaN()), nil, nil, 1},
	}
	importText(t, Options{TZ: "+02:00"}, parquetOf(t, rows, parquet.MaxRowsPerRowGroup(1))).want(t,
		`4000000000 2024-01-01T10:00:00Z -5e-07 45.1 code="17" legs="[{\"stops\":[1,2],\"name\":\"x\"},{\"stops\":[],\"name\":null}]" `+
			`seen="1970-01-01T00:00:01.5Z" speed=5.0 tags="{\"k\":true}"`,
		`1 2024-01-01T10:00:00Z 1 2 legs="[]" seen="1970-01-01T00:00:00Z" tags="{}"`)
}

func TestGeoParquetIsReadOnlyInDegrees(t *testing.T) {
	type row struct {
		ID    string `parquet:"id"`
		Time  int64  `parquet:"time,timestamp(nanosecond)"`
		Shape []byte `parquet:"shape"`
	}
	inCRS := func(crs string) string {
		return parquetOf(t, []row{{"a", 1704067200e9, wkbOf(1, 2)}, {"a", 0, wkbOf(math.NaN(), math.NaN())}},
			parquet.KeyValueMetadata("geo", `{"primary_column":"shape","columns":{"shape":{"encoding":"WKB","crs":`+crs+`}}}`))
	}
	const degrees = `{"type":"GeographicCRS","datum":{"id":{"authority":"EPSG","code":6326}},"id":{"authority":"EPSG","code":4326}}`
	importText(t, Options{}, inCRS(degrees)).want(t, pointA, "no position: f row 2")
	importText(t, Options{}, inCRS(`{"type":"ProjectedCRS","base_crs":`+degrees+`,"id":{"authority":"EPSG","code":3857}}`)).wantError(t, "EPSG:3857")
}

func TestGeoArrowIsReadOnlyInDegrees(t *testing.T) {
	type xy struct {
		X float64 `parquet:"x"`
		Y float64 `parquet:"y"`
	}
	type row struct {
		ID       string `parquet:"id"`
		Time     int64  `parquet:"ts"`
		Geometry xy     `parquet:"geometry"`
	}
	inCRS := func(code string) string {
		return parquetOf(t, []row{{"a", 1704067200, xy{1, 2}}}, parquet.KeyValueMetadata("geo",
			`{"primary_column":"geometry","columns":{"geometry":{"encoding":"point","crs":{"id":{"authority":"EPSG","code":`+code+`}}}}}`))
	}
	importText(t, Options{}, inCRS("4326")).want(t, pointA)
	importText(t, Options{}, inCRS("4230")).wantError(t, "EPSG:4230")
}

func TestParquetOfManyPagesIsReadWhole(t *testing.T) {
	var rows []fix
	var want []string
	for i := range 3000 {
		rows, want = append(rows, fix{fmt.Sprint("v", i), 1704067200, 1, 2}), append(want, fmt.Sprint("v", i, pointA[1:]))
	}
	for i, codec := range codecs {
		importText(t, Options{}, parquetOf(t, rows, parquet.PageBufferSize(4096), parquet.Compression(codec), parquet.DataPageVersion(1+i%2))).want(t, want...)
	}
}

var codecs = []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Lz4Raw, &parquet.Zstd, &parquet.Gzip, &parquet.Brotli}

// withFooter ends the pages of a file with some bytes for its index.
func withFooter(pages, footer string) string {
	return pages + footer + string(binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))) + "PAR1"
}

func changeFooter(t *testing.T, file string, change func(*pq.FileMetaData)) string {
	end := len(file) - 8
	start := end - int(binary.LittleEndian.Uint32([]byte(file[end:])))
	var footer pq.FileMetaData
	must(t, thrift.Unmarshal(new(thrift.CompactProtocol), []byte(file[start:end]), &footer))
	change(&footer)
	changed, err := thrift.Marshal(new(thrift.CompactProtocol), &footer)
	must(t, err)
	return withFooter(file[:start], string(changed))
}

func TestParquetWithUnevenColumnsIsRefused(t *testing.T) {
	file := parquetOf(t, []fix{{"a", 1704067200, 1, 2}, {"b", 1704067200, 3, 4}, {"c", 1704067200, 5, 6}}, parquet.MaxRowsPerRowGroup(2))
	for name, change := range map[string]func(groups []pq.RowGroup){
		"rows left over":     func(groups []pq.RowGroup) { groups[0].NumRows = 1 },
		"no rows but values": func(groups []pq.RowGroup) { groups[0].NumRows = 0 },
		"a short column":     func(groups []pq.RowGroup) { groups[0].Columns[2] = groups[1].Columns[2] },
	} {
		t.Run(name, func(t *testing.T) {
			importText(t, Options{}, changeFooter(t, file, func(f *pq.FileMetaData) { change(f.RowGroups) })).wantError(t, errUnevenColumns.Error())
		})
	}
}

func TestParquetIndexCannotAskForMoreMemoryThanItsSizeExplains(t *testing.T) {
	const schemaOfTwoBillion, unknownStruct = "\x29\xfc\xff\xff\xff\xff\x07", "\xfc"
	deepSchema := func(f *pq.FileMetaData) { f.Schema = slices.Repeat(f.Schema[:1], 2*maxKeys) }
	importText(t, Options{}, withFooter("PAR1", schemaOfTwoBillion)).wantError(t, errIndexTooLarge.Error())
	importText(t, Options{}, withFooter("PAR1", strings.Repeat(unknownStruct, 1000))).wantError(t, "too deep")
	importText(t, Options{}, changeFooter(t, parquetOf(t, []fix{{}}), deepSchema)).wantError(t, errIndexTooLarge.Error())
}

func TestDamagedPageOfParquetTakesLittleMemory(t *testing.T) {
	type row struct {
		ID   *string `parquet:"id,dict"`
		Time int64   `parquet:"time,delta"`
		Lon  float64 `parquet:"lon"`
		Lat  float64 `parquet:"lat"`
	}
	const huge, mostBytes = "\xfe\xff\xff\xff\x07", 64 << 20 // as a run, a count or a length
	im, err := New(Options{TempDir: t.TempDir()})
	must(t, err)
	rows := slices.Repeat([]row{{new("a"), 1704067200, 1, 2}, {new("b"), 1704067201, 1, 2}}, 20)
	for i, codec := range codecs[:4] {
		file := parquetOf(t, rows, parquet.Compression(codec), parquet.DataPageVersion(1+i%2), parquet.DataPageStatistics(false))
		for at := len("PAR1"); at < 150; at += 2 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := im.Run(t.Context(), []Input{Upload("f", strings.NewReader(file[:at]+huge+file[at+len(huge):]))}, discard{})
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > mostBytes {
				t.Fatalf("%s damaged at %d: %d bytes were allocated, and the error is %v", codec, at, after.TotalAlloc-before.TotalAlloc, err)
			}
		}
	}
}

func TestParquetWrittenByDuckDBImports(t *testing.T) {
	duckdb, err := exec.LookPath("duckdb")
	if err != nil {
		t.Skip("duckdb is not installed")
	}
	writeFiles(t)
	const query = `COPY (SELECT 'a' AS vehicle_id, TIMESTAMPTZ '2024-01-01 01:00:00+01' AS ts, {'lat': 2.0, 'lon': 1::DECIMAL(30,9)} AS pos,
		-0.05::DECIMAL(20,2) AS d, DATE '2024-02-03' AS due, [[1], NULL] AS l, 200::UTINYINT AS u, NULL AS n,
		INTERVAL 90 MINUTE AS wait) TO 'f' (FORMAT parquet)`
	if out, err := exec.CommandContext(t.Context(), duckdb, "-c", query).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	importPaths(t, Options{}, "f").want(t, pointA+` d=-0.05 due="2024-02-03" l="[[1],null]" pos="{\"lat\":2.0,\"lon\":1.000000000}" u=200 `+
		`wait="P0M0DT5400.000S"`)
}

func TestSharedPrefixesOfParquetAreCounted(t *testing.T) {
	var texts []byte
	offsets := []uint32{0}
	for i := range 300 {
		texts = fmt.Appendf(texts, "prefix%c%s", 'a'+i%2, strings.Repeat("x", i%9))
		offsets = append(offsets, uint32(len(texts)))
	}
	body, err := parquet.DeltaByteArray.EncodeByteArray(nil, texts, offsets)
	must(t, err)
	_, rest := countDeltas(body)
	if suffixes, _ := countDeltas(rest); suffixes != 300 || countEncoded(body, pq.DeltaByteArray) != 300 || sharedBytes(body) != 299*6 {
		t.Errorf("got %d suffixes and %d shared bytes", suffixes, sharedBytes(body))
	}
	type row struct {
		ID   string  `parquet:"id,delta"`
		Time int64   `parquet:"time,delta"`
		Lon  float64 `parquet:"lon"`
		Lat  float64 `parquet:"lat"`
	}
	importText(t, Options{}, parquetOf(t, []row{{"a", 1704067200, 1, 2}, {"a", 1704067200, 1, 2}})).want(t, pointA, pointA)
}
