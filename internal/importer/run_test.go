package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/octrail/octrail/point"
)

// recorder is a Writer that keeps its points in order, and rejects the year 2099.
type recorder struct {
	points  []point.Point
	batches int
	lazy    bool // acknowledge only in Flush
	failAt  int  // the batch that fails, counted from 1
	waiting []func()
}

var errServerGone = errors.New("server gone")

func (r *recorder) WriteBatch(b *point.Batch, acked func([]point.Rejection)) error {
	if r.batches++; r.failAt > 0 && r.batches >= r.failAt {
		return errServerGone
	}
	if err := b.Validate(); err != nil {
		return err
	}
	rejected := b.Check()
	for row := range b.Len() {
		switch p := b.Point(row); {
		case slices.ContainsFunc(rejected, func(r point.Rejection) bool { return r.Row == row }):
		case p.Time.Year() == 2099:
			rejected = append(rejected, point.Rejection{Row: row, Reason: point.InFuture})
		default:
			r.points = append(r.points, p)
		}
	}
	slices.SortFunc(rejected, func(a, b point.Rejection) int { return a.Row - b.Row })
	r.waiting = append(r.waiting, func() { acked(rejected) })
	if r.lazy {
		return nil
	}
	return r.Flush()
}

func (r *recorder) Flush() error {
	for _, ack := range r.waiting {
		ack()
	}
	r.waiting = nil
	return nil
}

// outcome is all that an import did.
type outcome struct {
	recorder
	report Report
	log    strings.Builder
	err    error
}

// lines shows each point as "id time lon lat name=value…", with text in quotes
// and whole floats as 5.0, and then each reason as "reason: places".
func (o *outcome) lines() []string {
	var lines []string
	for _, p := range o.points {
		words := []string{fmt.Sprintf("%s %s %v %v", p.ID, p.Time.Format(time.RFC3339Nano), p.Lon, p.Lat)}
		for _, name := range slices.Sorted(maps.Keys(p.Attrs)) {
			v := p.Attrs[name]
			text := v.String()
			if v.Kind() == point.KindText {
				text = fmt.Sprintf("%q", text)
			} else if v.Kind() == point.KindFloat && !strings.Contains(text, ".") {
				text += ".0"
			}
			words = append(words, name+"="+text)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	for _, t := range o.report.Reasons {
		lines = append(lines, fmt.Sprintf("%s: %s", t.Reason, strings.Join(t.First, " ")))
	}
	return lines
}

func (o *outcome) run(ctx context.Context, options Options, stdin io.Reader, args ...string) *outcome {
	options.Log = &o.log
	im, err := New(options)
	if o.err = err; err != nil {
		return o
	}
	inputs, err := im.Inputs(args, stdin)
	if o.err = err; err == nil {
		o.report, o.err = im.Run(ctx, inputs, &o.recorder)
	}
	return o
}

func (o *outcome) want(t *testing.T, want ...string) {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	if got := o.lines(); !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
	if r := o.report; r.Written != int64(len(o.points)) || r.Read != r.Written+r.Rejected {
		t.Errorf("report %+v for %d points", r, len(o.points))
	}
}

func (o *outcome) wantError(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if o.err == nil || !strings.Contains(o.err.Error(), part) {
			t.Errorf("got error %v, want one with %q", o.err, part)
		}
	}
}

// writeFiles moves into a new directory with the given names and contents.
func writeFiles(t *testing.T, namesAndTexts ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for file := range slices.Chunk(namesAndTexts, 2) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file[0]), 0o777), os.WriteFile(file[0], []byte(file[1]), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

func importPaths(t *testing.T, options Options, paths ...string) *outcome {
	return new(outcome).run(t.Context(), options, nil, paths...)
}

// importText imports a file named f.
func importText(t *testing.T, options Options, text string) *outcome {
	t.Helper()
	writeFiles(t, "f", text)
	return importPaths(t, options, "f")
}

const (
	head   = "id,time,lon,lat\n"
	rowA   = "a,2024-01-01T00:00:00Z,1,2\n"
	rowB   = "b,2024-01-02T00:00:00Z,3,4\n"
	pointA = "a 2024-01-01T00:00:00Z 1 2"
	pointB = "b 2024-01-02T00:00:00Z 3 4"
)

var plainColumns = []string{"id", "time", "lon", "lat"}

func TestEveryRowIsWrittenOrRejectedInInputOrder(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	var files, written, rejected []string
	for file, rows := range []int{3, 0, 2*batchRows + 17, 1, batchRows / 2, batchRows} {
		var text strings.Builder
		text.WriteString(head)
		for row := range rows {
			id := fmt.Sprintf("%d-%d", file, row)
			year, lon := 2024, 1
			switch random.IntN(200) {
			case 0:
				year = 2099
			case 1:
				lon = 181
			}
			line := fmt.Sprintf("%s,%d-01-01T00:00:00Z,%d,2", id, year, lon)
			if text.WriteString(line + "\n"); year == 2024 && lon == 1 {
				written = append(written, id)
			} else {
				rejected = append(rejected, line)
			}
		}
		files = append(files, fmt.Sprintf("in/%d.csv", file), text.String())
	}
	writeFiles(t, files...)
	for _, lazy := range []bool{false, true} {
		o := (&outcome{recorder: recorder{lazy: lazy}}).run(t.Context(), Options{Rejects: "rejects"}, nil, "in")
		if o.err != nil {
			t.Fatal(o.err)
		}
		if !slices.EqualFunc(o.points, written, func(p point.Point, id string) bool { return p.ID == id }) {
			t.Errorf("seed %d: the %d points are not the %d good rows in order", seed, len(o.points), len(written))
		}
		kept := slices.DeleteFunc(strings.Split(readFile(t, "rejects"), "\n")[1:], func(line string) bool { return line == "" || line[0] == '#' })
		if !slices.Equal(kept, rejected) {
			t.Errorf("seed %d: the %d rejects are not the %d bad rows in order", seed, len(kept), len(rejected))
		}
		if r := o.report; r.Written != int64(len(written)) || r.Rejected != int64(len(rejected)) || r.Read != r.Written+r.Rejected {
			t.Errorf("seed %d: report %+v", seed, r)
		}
		if o.batches != 4 {
			t.Errorf("%d batches: they should fill across files", o.batches)
		}
		if n := strings.Count(o.log.String(), ".csv:"); n != 1 {
			t.Errorf("like files were described %d times:\n%s", n, o.log.String())
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFailedWriterLeavesOnlyAcknowledgedRowsCounted(t *testing.T) {
	writeFiles(t, "f", head+strings.Repeat(rowA, 3*batchRows))
	o := (&outcome{recorder: recorder{lazy: true, failAt: 2}}).run(t.Context(), Options{}, nil, "f")
	if !errors.Is(o.err, errServerGone) || o.report.Written != batchRows || o.report.Read != batchRows {
		t.Errorf("got %+v, %v", o.report, o.err)
	}
}

func TestUnreadableFileStopsAfterEarlierOnesAreWritten(t *testing.T) {
	writeFiles(t, "1", head+rowA, "2", head+"b,03/04/2021,1,2\n", "3", head+rowB)
	o := importPaths(t, Options{}, "1", "2", "3")
	o.wantError(t, "2: 03/04/2021", "--date-order")
	if !slices.Equal(o.lines(), []string{pointA}) || o.report.Written != 1 {
		t.Errorf("got %q, %+v", o.lines(), o.report)
	}
}

func TestDirectoriesAreReadRecursivelyWithoutHiddenFiles(t *testing.T) {
	writeFiles(t, "in/a.csv", head+rowA, "in/empty.csv", "", "in/notes.md", "Notes\n", "in/.DS_Store", "\xff",
		"in/.git/x.csv", "\xff", "elsewhere/b.csv", head+rowB)
	if err := errors.Join(os.Symlink("../elsewhere", "in/link"), os.Symlink("..", "in/zcircle"), os.Symlink("gone", "in/broken")); err != nil {
		t.Skip(err)
	}
	// in/zcircle leads up, from where in is passed over and elsewhere is met a second time.
	importPaths(t, Options{Include: []string{"*.csv"}}, "in").want(t, pointA, pointB, pointB)
	importPaths(t, Options{}, "in").wantError(t, "broken")
	importPaths(t, Options{Include: []string{"*.md"}}, "in").wantError(t, "notes.md", "--include")
	importPaths(t, Options{Include: []string{"*.gpx"}}, "in").wantError(t, "no file under in matches --include *.gpx")
	if o := importPaths(t, Options{}, "in/a.csv", "typo.csv"); o.batches > 0 || !errors.Is(o.err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v after %d batches", o.err, o.batches)
	}
}

func TestPipeSendsWhatItHasWithin200Milliseconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		o := new(outcome)
		go o.run(t.Context(), Options{}, r, "-")
		send := func(text string, want ...string) {
			t.Helper()
			fmt.Fprint(w, text)
			time.Sleep(200 * time.Millisecond)
			synctest.Wait()
			if got := o.lines(); !slices.Equal(got, want) {
				t.Fatalf("after %q got %q, want %q", text, got, want)
			}
		}
		send("id,time,lon,lat,note\n")
		send("a,2024-01-01T00:00:00Z,1,2,x\nb,2024-01-02T00:00:00Z,3,4,\"two\n", pointA+` note="x"`)
		send("lines\"\r", pointA+` note="x"`)
		send("\nc,2024", pointA+` note="x"`, pointB+` note="two\nlines"`)
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		o.want(t, pointA+` note="x"`, pointB+` note="two\nlines"`, string(fewerCells)+": stdin:5")
	})
}

func TestSteadyTrickleIsNotHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer w.Close()
		o := new(outcome)
		go o.run(t.Context(), Options{Columns: plainColumns}, r, "-")
		const gap = 10 * time.Millisecond
		for sent := range 100 {
			synctest.Wait()
			if due := sent - int(200*time.Millisecond/gap); len(o.points) < due {
				t.Fatalf("%d points written of the %d that are 200 ms old", len(o.points), due)
			}
			fmt.Fprint(w, rowA)
			time.Sleep(gap)
		}
	})
}

func TestQuietPipeEndsWithItsContextOrForWantOfAHeader(t *testing.T) {
	for text, want := range map[string]string{head: context.DeadlineExceeded.Error(), rowA: "--columns"} {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			defer w.Close()
			go fmt.Fprint(w, text)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			new(outcome).run(ctx, Options{}, r, "-").wantError(t, want)
		})
	}
}

func TestMendedRejectsImportWithTheSameFlags(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		files   []string
		want    []string
	}{
		"headers that differ": {
			files: []string{
				"in/1", head + rowB + "a,2024-01-01T00:00:00Z,oops,2\n",
				"in/2", "lat;lon;mmsi;time;note\n4;oops;b;2024-01-02;\"x\ny\"\n4;3;c;2099-01-02;\n",
			},
			want: []string{pointA, `b 2024-01-02T00:00:00Z 1 4 note="x\ny"`, "c 2024-01-02T00:00:00Z 3 4"},
		},
		"ids from the files' names": {
			options: Options{IDFrom: "file", Columns: []string{"time", "lon", "lat"}},
			files:   []string{"in/a, 1.txt", "2024-01-01,oops,2\n", "in/b.txt", "2024-01-02\toops\t4\n"},
			want:    []string{"a, 1 2024-01-01T00:00:00Z 1 2", "b 2024-01-02T00:00:00Z 1 4"},
		},
		"another encoding": {
			options: Options{Encoding: "latin1"},
			files:   []string{"in/1", head + "L\xe6s\xf8,2024-01-01,oops,2\n"},
			want:    []string{"Læsø 2024-01-01T00:00:00Z 1 2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			writeFiles(t, c.files...)
			c.options.Rejects = "rejects"
			if o := importPaths(t, c.options, "in"); o.err != nil {
				t.Fatal(o.err)
			}
			mended := strings.NewReplacer("oops", "1", "2099", "2024").Replace(readFile(t, "rejects"))
			writeFiles(t, "mended", mended, "rejects", "left from an earlier run")
			importPaths(t, c.options, "mended").want(t, c.want...)
			if text := readFile(t, "rejects"); text != "" {
				t.Errorf("an import with no rejects left %q", text)
			}
		})
	}
}

func TestRejectsNeverOverwriteAnInput(t *testing.T) {
	const text = head + "a,never,1,2\n"
	writeFiles(t, "in/f", text)
	if err := os.Link("in/f", "alias"); err != nil {
		t.Skip(err)
	}
	stdin, err := os.Open("in/f")
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	for _, arg := range []string{"in/f", "in", "-"} {
		new(outcome).run(t.Context(), Options{Rejects: "alias"}, stdin, arg).wantError(t, "would overwrite")
	}
	if got := readFile(t, "in/f"); got != text {
		t.Errorf("the input now holds %q", got)
	}
}

func TestReportNamesTheFirstRowsAndALikelyCause(t *testing.T) {
	o := importText(t, Options{}, head+"a,2099-01-01,1,2\n"+strings.Repeat("a,2024-01-01,270,2\n", 4)+"a,2024-01-01,40,116\n")
	var text strings.Builder
	o.report.PrintReasons(&text)
	const want = `       4  longitude out of range (-180 to 180): f:3 ("270"), f:4, f:5, …
          if longitudes run from 0 to 360, pass --lon-360
       1  time further in the future than max-future allows: f:2
       1  latitude out of range (-90 to 90): f:7 ("116")
          if longitude and latitude are swapped, so are the rows that were in range: check --lon, --lat and --columns
`
	if text.String() != want {
		t.Errorf("got\n%swant\n%s", text.String(), want)
	}
}

func TestTheCellThatMakesNumbersTextIsNamedOnce(t *testing.T) {
	const header, row = "id,time,lon,lat,slp,wind,name\n", "a,2024-01-01,1,2,"
	writeFiles(t,
		"in/1", header+row+"\"100,590.3\",9.5,7\n"+row+"\"99,000\",#DIV/0!,Ane\n"+row+"NA,3,Bo\n",
		"in/2", header+row+"1 000,1,x\n"+row+",inf,y\n"+row+",2,z\n")
	o := importPaths(t, Options{}, "in")
	const want = `  attrs slp (text, not numbers, because of "100,590.3"),
        wind (text, not numbers, because of "#DIV/0!"), name (text)
`
	if o.err != nil || !strings.HasSuffix(o.log.String(), want) {
		t.Errorf("got %v and\n%swant it to end\n%s", o.err, o.log.String(), want)
	}
}

func TestMappingIsPrintedOnceAndThenOnlyWhereItDiffers(t *testing.T) {
	const rows = "7;15/10/2022 11:16;55,5;12,25;"
	writeFiles(t,
		"in/1", "Report\nMMSI;Timestamp;Lat;Lon;SOG;na\x1b[2Jme;\n"+rows+"3,5;x;9\n",
		"in/2", "Report\nMMSI;Timestamp;Lat;Lon;SOG\n"+rows+"4,5\n",
		"in/3", "Report\nMMSI;Timestamp;Lat;Lon;SOG\n"+rows+"fast\n")
	o := importPaths(t, Options{TZ: "Europe/Oslo"}, "in")
	want := filepath.FromSlash(`in/1:
  rows  separated by semicolons, from line 2, with decimal commas
  id    MMSI
  time  Timestamp (day first; `) + `Europe/Oslo unless it gives a zone)
  lon   Lon
  lat   Lat
  attrs SOG (float), "na\x1b[2Jme" (text)
  skip  column 7, which has no name
` + filepath.FromSlash("in/3:\n  attrs SOG (text)\n")
	if o.err != nil || o.log.String() != want {
		t.Errorf("got %v and\n%swant\n%s", o.err, o.log.String(), want)
	}
}

func TestDryRunCountsRejectsAndKeepsTheFirstPoints(t *testing.T) {
	im, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	text := head + strings.Repeat("x", point.MaxIDBytes) + rowB + strings.Repeat(rowA, 9)
	var dry DryRun
	report, err := im.Run(t.Context(), []Input{standardInput(strings.NewReader(text))}, &dry)
	if err != nil || report.Written != 9 || report.Rejected != 1 || dry.First.Len() != previewRows || dry.First.Point(0).ID != "a" {
		t.Errorf("got %+v, %v and %d points", report, err, dry.First.Len())
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for flag, options := range map[string]Options{
		"--id-value":    {ID: "a", IDValue: "b"},
		"--id-from":     {IDFrom: "name"},
		"--id-regex":    {IDRegex: "("},
		"--time takes":  {Time: []string{"a", "b", "c"}},
		"--rename":      {Rename: []string{"a"}},
		"--columns":     {Columns: []string{"id", "time", "a", "b"}},
		"--include":     {Include: []string{"["}},
		"--delimiter":   {Delimiter: ";;"},
		"--encoding":    {Encoding: "klingon"},
		"--tz":          {TZ: "Mars/Olympus"},
		"--date-order":  {DateOrder: "myd"},
		"--time-format": {TimeFormat: "yyyy-MM-dd"},
		"%Z":            {TimeFormat: "%F %T %Z"},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%+v: got %v, want an error that names %s", options, err, flag)
		}
	}
}

// discard acknowledges batches without looking at them.
type discard struct{}

func (discard) WriteBatch(_ *point.Batch, acked func([]point.Rejection)) error {
	acked(nil)
	return nil
}

func (discard) Flush() error { return nil }

// taxiRows returns rows like those of a city's taxis.
func taxiRows(rows int) string {
	random := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	for row := range rows {
		fmt.Fprintf(&text, "%d,%s,%.5f,%.5f\n", random.IntN(10_000), time.Unix(1.2e9+int64(row)/30, 0).UTC().Format(time.DateTime),
			116+random.Float64(), 39.5+random.Float64())
	}
	return text.String()
}

// importRepeatedly returns a function that imports so many rows from a file, to nowhere.
func importRepeatedly(tb testing.TB, rows int) func() {
	path := filepath.Join(tb.TempDir(), "taxis.csv")
	im, err := New(Options{})
	if err := errors.Join(err, os.WriteFile(path, []byte(head+taxiRows(rows)), 0o666)); err != nil {
		tb.Fatal(err)
	}
	inputs, err := im.Inputs([]string{path}, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return func() {
		if report, err := im.Run(tb.Context(), inputs, discard{}); err != nil || report.Written != int64(rows) {
			tb.Fatal(report, err)
		}
	}
}

func TestRowsCostNoAllocationEach(t *testing.T) {
	const rows = 50_000
	if allocs := testing.AllocsPerRun(1, importRepeatedly(t, rows)); allocs > rows/20 {
		t.Errorf("%v allocations for %d rows", allocs, rows)
	}
}

func BenchmarkImport(b *testing.B) {
	const rows = 1_000_000
	importOnce := importRepeatedly(b, rows)
	for b.Loop() {
		importOnce()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}

func TestQueueKeepsNoTextUnlessRejectsAreWanted(t *testing.T) {
	im, err := New(Options{})
	must(t, err)
	r, err := newRun(im, nil, &recorder{lazy: true})
	must(t, err)
	must(t, r.importInput(t.Context(), Upload("f", strings.NewReader(head+rowA))), r.queue.send())
	if row := r.queue.sent[0].originOf(0); row.text != "" || row.line != 2 {
		t.Errorf("got %+v", row)
	}
}

func TestUploadIsToldHoweverSlowlyItComes(t *testing.T) {
	im, err := New(Options{})
	must(t, err)
	var o outcome
	o.report, o.err = im.Run(t.Context(), []Input{Upload("", iotest.OneByteReader(strings.NewReader(tarred(t, "a", recordA))))}, &o.recorder)
	o.want(t, pointA)
}
