package importer

import (
	"encoding/binary"
	"fmt"
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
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
	importText(t, Options{}, parquetOf(t, rows, parquet.PageBufferSize(512), parquet.Compression(&parquet.Snappy))).want(t, want...)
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
