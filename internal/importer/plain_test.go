package importer

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/octrail/octrail/point"
)

// comparePlainWithGeneral imports some rows twice, after enough others to settle the mapping.
// Read a byte at a time, each line is a block, and so goes the general way.
func comparePlainWithGeneral(t *testing.T, options Options, delimiter, rows string) {
	t.Helper()
	start := "id,time,lon,lat,note\n" + strings.Repeat("a,2021-04-03 10:00:00,1.5,2.5,3\n", sampleRows+1)
	start = strings.ReplaceAll(start, ",", delimiter)
	var outcomes [2][]string
	for i, rest := range []io.Reader{strings.NewReader(rows), iotest.OneByteReader(strings.NewReader(rows))} {
		options.Rejects = filepath.Join(t.TempDir(), "rejects")
		im, err := New(options)
		must(t, err)
		var o outcome
		o.report, o.err = im.Run(t.Context(), []Input{Upload("f", io.MultiReader(strings.NewReader(start), rest))}, &o.recorder)
		o.points = o.points[min(sampleRows, len(o.points)):]
		outcomes[i] = append(o.lines(), fmt.Sprint(o.report.Read, o.err))
		if rejects, err := os.ReadFile(options.Rejects); err == nil {
			outcomes[i] = slices.AppendSeq(outcomes[i], strings.Lines(string(rejects)))
		}
	}
	for i, want := range outcomes[1] {
		if i >= len(outcomes[0]) || outcomes[0][i] != want {
			t.Fatalf("line %d should be %q, in %q", i, want, outcomes[0][min(i, len(outcomes[0])):][:1])
		}
	}
}

func TestPlainRowsGiveWhatTheGeneralWayDoes(t *testing.T) {
	degrees := []string{
		"0", "-0", "7.", "116.35203", "-39.1234567", "39.12345675", "-89.99999999999999999", "90", "90.0000001", "90.00000004", "180", "-180.0000001",
		"180.00000004", "200.5",
		"012.5", "1000", "999.9999999", "1,5", "1,123456789", ".5", "-", "1e1", "1.5e1", "1.123456789e1", "1.5N", "1.2.3", " 1", "1 ", "", "NaN", "1.5é", "1:",
	}
	cells := [][]string{
		{"ship", "b", "", " b", "b ", `"b"`, `b"`, "#b", "é", "a\tb", "a rather long id, as some are"},
		{"2021-04-03 10:00:01", "2021-04-03 10:00:02", "2099-01-01T00:00:00Z", "", "NA", "2021-02-30", "2021-04-03\u00a0"},
		degrees, degrees,
		{"1", "", "2.5", "x", `"y"`, " ", "\x01"},
	}
	for seed, delimiter := range []string{",", ";", "\t", "|"} {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		var rows strings.Builder
		for range 3000 {
			var row []string
			for _, choices := range cells {
				if r.IntN(3) > 0 {
					choices = choices[:2]
				}
				row = append(row, choices[r.IntN(len(choices))])
			}
			row = slices.Concat(row, []string{""})[:[]int{5, 5, 5, 5, 5, 5, 4, 6}[r.IntN(8)]]
			rows.WriteString(strings.Join(row, delimiter) + []string{"\n", "\n", "\n", "\r\n", "\r", "\n\n"}[r.IntN(6)])
		}
		options := []Options{{Lon360: true}, {IDRegex: "s(.*)"}, {IDValue: "one"}, {}}[seed]
		comparePlainWithGeneral(t, options, delimiter, rows.String())
	}
}

func settledMapping(tb testing.TB) *mapping {
	im, err := New(Options{})
	if err != nil {
		tb.Fatal(err)
	}
	r, err := newRun(im, nil, new(recorder))
	if err == nil {
		err = r.importInput(tb.Context(), Upload("f", strings.NewReader("id,time,lon,lat,note\na,2021-04-03 10:00:00,1.5,2.5,3\n")))
	}
	if err != nil {
		tb.Fatal(err)
	}
	return r.mapping
}

func TestAnOrdinaryRowIsPlain(t *testing.T) {
	const row = "b,2021-04-03 10:00:01,-116.35203,39.123456789,"
	var b point.Batch
	length, next := newPlainReader(settledMapping(t), ',').add(&b, row+"\r\nand the rest of the block")
	if length != len(row) || next != length+2 || b.Lon[0] != -1163520300 || b.Lat[0] != 391234568 {
		t.Errorf("took %d and %d bytes, for %v", length, next, b)
	}
}

func FuzzAPlainRowIsWhatTheSplitterAndMappingMakeOfIt(f *testing.F) {
	f.Add("b,2021-04-03 10:00:01,-116.35203,39.123456789,x\r\n")
	f.Add("b,2021-04-03,180,-90.,1.5\n")
	m := settledMapping(f)
	f.Fuzz(func(t *testing.T, text string) {
		text += "\nand the rest of the block"
		got, want := point.Batch{ID: []uint32{0}}, point.Batch{ID: []uint32{0}}
		length, next := newPlainReader(m, ',').add(&got, text)
		if next == 0 {
			return
		}
		l, s := lines{block: text, hasCR: true}, splitter{delimiter: ','}
		line, end := l.cut()
		if s.start(line); length != len(line) || next != len(line+end) || s.open || s.fault != "" || len(s.cells) != 5 || m.add(&want, s.cells, nil) != nil {
			t.Fatalf("%d and %d bytes were taken for %q", length, next, s.cells)
		}
		if !reflect.DeepEqual(got.Point(0), want.Point(0)) {
			t.Fatalf("got %v, want %v", got.Point(0), want.Point(0))
		}
	})
}
