package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func utf16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestOneTableSavedInManyWaysGivesTheSamePoints(t *testing.T) {
	const (
		top   = "id,time,lon,lat,speed,name\n"
		one   = "007,2024-01-31T08:15:00Z,-12.25,55.5,3.5,Læsø\n"
		two   = "8,2024-02-01T00:00:00Z,0,-0.5,4,\n"
		plain = top + one + two
	)
	swap := func(oldAndNew ...string) string { return strings.NewReplacer(oldAndNew...).Replace(plain) }
	quoted := regexp.MustCompile(`[^,\n]+`).ReplaceAllString(plain, `"$0"`)
	for name, c := range map[string]struct {
		text    string
		options Options
	}{
		"plain":                   {text: plain},
		"no last line end":        {text: strings.TrimSpace(plain)},
		"CRLF":                    {text: swap("\n", "\r\n")},
		"CR":                      {text: swap("\n", "\r")},
		"mixed line ends":         {text: swap("name\n", "name\r", "ø\n", "ø\r\n")},
		"semicolons":              {text: swap(",", ";")},
		"tabs":                    {text: swap(",", "\t")},
		"bars":                    {text: swap(",", " | ")},
		"aligned by spaces":       {text: swap("4,\n", "4   \"\"\n", ",", "   ", "\n", " \n  ")},
		"another delimiter":       {text: swap(",", "~"), options: Options{Delimiter: "~"}},
		"sep line":                {text: "sep=~\r\n" + swap(",", "~")},
		"decimal commas":          {text: swap(",", ";", ".", ",")},
		"quoted decimal commas":   {text: strings.ReplaceAll(quoted, ".", ",")},
		"quotes":                  {text: quoted},
		"spaces around quotes":    {text: strings.ReplaceAll(quoted, ",", " , ")},
		"spaces around cells":     {text: swap(",", "\t, ", "5.5", "5.5\u00a0", "ø", "ø\u00a0")},
		"spaces inside quotes":    {text: swap("3.5", `" 3.5 "`, "55.5", `" 55.5"`, "Læsø", `"Læsø "`)},
		"UTF-8 mark":              {text: "\ufeff" + quoted},
		"UTF-16LE mark":           {text: utf16(t, unicode.LittleEndian, unicode.UseBOM, plain)},
		"UTF-16BE mark":           {text: utf16(t, unicode.BigEndian, unicode.UseBOM, plain)},
		"named UTF-16":            {text: utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, plain), options: Options{Encoding: "utf-16le"}},
		"Windows-1252":            {text: swap("æ", "\xe6", "ø", "\xf8"), options: Options{Encoding: "cp1252"}},
		"DOS code page":           {text: swap("æ", "\x91", "ø", "\x9b"), options: Options{Encoding: "cp850"}},
		"titles":                  {text: "Ferries,,,,,\n,,,,,\nExported,2024-02-02,12,13\n\n" + plain},
		"title that names axes":   {text: "Latitude and longitude of our ships\nFebruary\n" + plain},
		"comments":                {text: "# time, latitude, longitude\n# he said, \"hi\n" + top + "#units\n" + one + "# " + one + "# lon, lat\n" + two},
		"commented header":        {text: "# " + plain},
		"units":                   {text: top + " ,UTC,degrees_east,degrees_north,m/s,\n" + one + two},
		"empty rows":              {text: top + "\n" + one + "  \n,,,,,\n\"\",\"\"\n" + two + ",,\n\n"},
		"trailing delimiter":      {text: swap("\n", ",\n")},
		"header's last delimiter": {text: swap("name", "name,,")},
		"rows' last delimiter":    {text: swap("ø", "ø,")},
		"unnamed row numbers":     {text: "," + top + "0," + one + "1," + two},
		"repeated header":         {text: top + one + top + two},
		"second header":           {text: top + one + "speed;lat;lon;time;id\n4,0;-0,5;0;2024-02-01;8\n"},
		"line break in a name":    {text: swap("name", "\"ship\nname\""), options: Options{Rename: []string{"ship name=name"}}},
		"usual names":             {text: swap("id,time,lon,lat", "MMSI,Base Date Time,LONGITUDE (°),gps_lat")},
		"exponents":               {text: swap("-12.25", "-1.225E+01", "3.5", "35e-1")},
		"typographic minus":       {text: swap("-12", "−12", "-0.5", "−0.5")},
		"hemispheres in cells":    {text: swap("-12.25", "12.25°W", "55.5", "N 55.5", "-0.5", "0.5 s")},
		"hemisphere columns":      {text: swap("lon,lat", "lon,a,lat,b", "-12.25,55.5", "12.25,W,55.5,N", "0,-0.5", "0,E,0.5,S")},
		"longitudes to 360":       {text: swap("-12.25", "347.75", ",0,", ",360,"), options: Options{Lon360: true}},
		"date and time apart":     {text: swap("time", "Date,Time", "T", ",")},
		"day first":               {text: swap("2024-01-31T", "31.01.2024 ", "2024-02-01T", "01.02.2024 ")},
		"month first":             {text: swap("2024-01-31T", "1/31/2024 ", "2024-02-01T00", "2/1/2024 12", "00Z", "00 AM")},
		"milliseconds":            {text: swap("2024-01-31T08:15:00Z", "1706688900000", "2024-02-01T00:00:00Z", "1.7067456e12")},
		"local time":              {text: swap("08:15:00Z", "09:15"), options: Options{TZ: "Europe/Oslo"}},
		"no header":               {text: one + two, options: Options{Columns: strings.Split(top, ",")}},
		"no header, semicolons":   {text: "Title\n" + swap(top, "", ",", ";", ".", ","), options: Options{Columns: strings.Split(top, ",")}},
		"header replaced":         {text: "nr,tid,ø,n,fart,navn\n" + one + two, options: Options{Columns: strings.Split(top, ",")}},
	} {
		t.Run(name, func(t *testing.T) {
			importText(t, c.options, c.text).want(t,
				`007 2024-01-31T08:15:00Z -12.25 55.5 name="Læsø" speed=3.5`,
				`8 2024-02-01T00:00:00Z 0 -0.5 speed=4.0`)
		})
	}
}

func TestRowsThatDoNotFitAreRejectedByThemselves(t *testing.T) {
	const bad = "c,2024-01-01,1,5,2,5\n" + "c,2024-01-01,1\n" + "\"c\" d,2024-01-01,1,2\n"
	want := func(first int) []string {
		return []string{pointA, fmt.Sprint(moreCells, ": f:", first), fmt.Sprint(fewerCells, ": f:", first+1), fmt.Sprint(strayQuote, ": f:", first+2)}
	}
	importText(t, Options{}, head+bad+rowA).want(t, want(2)...)
	importText(t, Options{Columns: plainColumns}, rowA+bad).want(t, want(2)...)
	importText(t, Options{Columns: plainColumns, Delimiter: ","}, bad+rowA).want(t, want(1)...)
	importText(t, Options{Columns: plainColumns}, "a 2024-01-01 00:00 1 2\n").want(t, string(moreCells)+": f:1")
	importText(t, Options{}, head+"a,,,\n"+rowA+"Total,,4,6\n").want(t, pointA, "no time: f:2 f:4")
	importText(t, Options{}, head+rowA+"x"+strings.Repeat(",", maxCells)+"\n").want(t, pointA, string(tooManyCells)+": f:3")
}

func TestQuotesInsideCellsAndLineBreaksInsideQuotesAreText(t *testing.T) {
	importText(t, Options{}, "id,time,lon,lat,note\n"+
		"a,2024-01-01,1,2,5\" gun\n"+
		"a,2024-01-01,1,2,\"a, \"\"b\"\"\r\n\n# c,d,e,f,g\"\n"+
		"a,never,1,2,\n",
	).want(t, pointA+` note="5\" gun"`, pointA+` note="a, \"b\"\r\n\n# c,d,e,f,g"`, string(unreadableTime)+": f:6")
}

func TestFilesThatCannotBeReadNameThePlaceAndTheWayOut(t *testing.T) {
	const notes = "id,time,lon,lat,note\na,2024-01-01,1,2,ok\n"
	for name, c := range map[string]struct {
		text    string
		options Options
		want    []string
	}{
		"unclosed quote":       {text: notes + "a,2024-01-01,1,2,\"cut of", want: []string{"f:3:", "quote", "end of the file"}},
		"quote swallows rows":  {text: notes + "a,2024-01-01,1,2,\"big\nb,2024-01-01,1,2,x\nc,2024-01-01,1,2,5\"\n", want: []string{"f:3:", "row on line 4"}},
		"quote closed midway":  {text: notes + "a,2024-01-01,1,2,\"big\nsmall \"x\n", want: []string{"f:3:", "line 4"}},
		"Latin-1":              {text: notes + "a,2024-01-01,1,2,\xe6\n", want: []string{"f:3:", "--encoding"}},
		"Latin-1 under a mark": {text: "\ufeff" + notes + "a,2024-01-01,1,2,\xe6\n", want: []string{"f:3:", "--encoding"}},
		"Latin-1 called UTF-8": {text: notes + "\xe6", options: Options{Encoding: "utf8"}, want: []string{"f:3:", "--encoding"}},
		"UTF-16 with no mark":  {text: utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, notes), want: []string{"f:1:", "--encoding"}},
		"no header":            {text: rowA + rowB, want: []string{"no header", "--columns"}},
		"long with no header":  {text: strings.Repeat(rowA, 2*maxPreamble) + notes, want: []string{"no header", "--columns"}},
		"unknown names":        {text: "Title\nnr,tid,øst,nord\n" + rowA, want: []string{`"øst", "nord"`, "--lon and --lat"}},
		"mistyped flag":        {text: notes, options: Options{Lat: "lst"}, want: []string{`--lat "lst"`, `"lat"`}},
		"unknown delimiter":    {text: "id~time~lon~lat\n", want: []string{"--delimiter"}},
		"prose":                {text: "Read me\n", options: Options{Columns: plainColumns}, want: []string{"--include"}},
		"GPX":                  {text: "\ufeff<?xml version", want: []string{"f:1:", "cut short"}},
		"gzip":                 {text: "\x1f\x8b\x08\x00", want: []string{"f:", "cut short"}},
		"Parquet":              {text: "PAR1\x15\x04", want: []string{"f:", "cut short"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := importText(t, c.options, c.text)
			if o.wantError(t, c.want...); o.batches > 0 {
				t.Errorf("wrote %q first", o.lines())
			}
		})
	}
}

// endless repeats its text for ever, and counts what is taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

func TestEndlessRowIsRefusedAtTheLimit(t *testing.T) {
	im, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	for start, text := range map[string]string{"a": "x", `"a`: strings.Repeat("x", 99) + "\n"} {
		rest := &endless{text: strings.Repeat(text, blockBytes)}
		d := newDelimited(im, Input{}, io.MultiReader(strings.NewReader(head+start), rest))
		err := d.next(new(record))
		if err == nil || !strings.Contains(err.Error(), "stdin:2:") || !strings.Contains(err.Error(), "16 MiB") || rest.taken > maxRowBytes+2*blockBytes {
			t.Errorf("a row that begins %s: got %v after %d bytes", start, err, rest.taken)
		}
	}
}

func FuzzLinesAgreeWithRegexpWhereverReadsEnd(f *testing.F) {
	f.Add("a\r\nb\rc\n\n\r\r\né")
	f.Add("a\r")
	lineEnd := regexp.MustCompile("\r\n|\r|\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = "first\n" + strings.ToValidUTF8(text, "?")
		want := lineEnd.Split(text, -1)
		if last := len(want) - 1; want[last] == "" {
			want = want[:last]
		}
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			l := lines{r: r}
			var got []string
			var whole strings.Builder
			for line, end, err := l.next(); err == nil; line, end, err = l.next() {
				got = append(got, line)
				whole.WriteString(line + end)
			}
			if !slices.Equal(got, want) || whole.String() != text {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

// splitRow splits the first row of a text that has only LF between its lines.
func splitRow(text string, delimiter byte) *splitter {
	s := &splitter{delimiter: delimiter}
	line, rest, more := strings.Cut(text, "\n")
	for s.start(line); s.open && more; s.resume("\n", line) {
		line, rest, more = strings.Cut(rest, "\n")
	}
	return s
}

func FuzzSplitterAgreesWithEncodingCSV(f *testing.F) {
	for _, seed := range []string{"a,b,,c", `"a""b","",c"d`, "\"a\n\n\"\"\",b\nc", `"a"b,c`, `a,"b`, " a , b", `,`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || text[0] == '\n' || strings.Contains(text, "\r") || len(text) >= maxCells {
			return // encoding/csv skips empty lines and drops some CRs
		}
		s := splitRow(text, ',')
		want, err := csv.NewReader(strings.NewReader(text)).Read()
		ok := s.fault == "" && !s.open
		switch {
		case err == nil && (!ok || !slices.EqualFunc(s.cells, want, func(got, want string) bool { return got == want || got == strings.Trim(want, " \t") })):
			t.Errorf("got %q (fault %q, open %v), want %q", s.cells, s.fault, s.open, want)
		case errors.Is(err, csv.ErrQuote) && ok && !strings.ContainsAny(text, " \t"):
			t.Errorf("got %q, want a fault", s.cells)
		}
	})
}

func FuzzSplittingByWordsChangesNothing(f *testing.F) {
	for _, seed := range []string{"7659,2008-02-02 13:30:45,116.35203,39.84086", `a,,b,c ,d,e,f,g,h`, `abc,def,"g,h",ijk,lmn,`, "a,b,\tc,-,\xac,e,f,g"} {
		f.Add(seed, byte(','))
		f.Add(strings.ReplaceAll(seed, ",", "\t"), byte('\t'))
	}
	f.Fuzz(func(t *testing.T, line string, delimiter byte) {
		if delimiter == '"' {
			return
		}
		got, want := splitter{delimiter: delimiter}, splitter{delimiter: delimiter}
		got.start(line)
		if want.split(line); !slices.Equal(got.cells, want.cells) || got.fault != want.fault || got.open != want.open {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func FuzzSplitterReadsWhatEncodingCSVWrites(f *testing.F) {
	f.Add(" a", "b\"\n,", "")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		want := []string{a + "!", b + "!", c + "!"} // encoding/csv does not quote a trailing space
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll([][]string{want}); err != nil {
			t.Fatal(err)
		}
		if s := splitRow(text.String(), ','); !slices.Equal(s.cells, want) {
			t.Errorf("%q: got %q", text.String(), s.cells)
		}
	})
}

func FuzzAnyTextImportsOrFailsWithoutPanic(f *testing.F) {
	f.Add("sep=;\n# x\nid;date;time;lat;ns;lon;ew;\"a\nb\"\n;;;deg\n1;31/01/2024;8:15 PM;1,5;N;2;W;true\n", false)
	f.Add(sourcePrefix+"a\n1 1700000000 2 3\n\"\n", true)
	f.Fuzz(func(t *testing.T, text string, headerless bool) {
		var options Options
		if headerless {
			options.Columns = plainColumns
		}
		o := new(outcome).run(t.Context(), options, strings.NewReader(text), "-")
		if r := o.report; r.Written != int64(len(o.points)) || r.Read != r.Written+r.Rejected {
			t.Errorf("report %+v for %d points", r, len(o.points))
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	const rows = 100_000
	text := taxiRows(rows)
	b.Run("splitter", func(b *testing.B) {
		for b.Loop() {
			l, s := lines{r: strings.NewReader(text)}, splitter{delimiter: ','}
			for line, _, err := l.next(); err == nil; line, _, err = l.next() {
				s.start(line)
			}
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
	})
	b.Run("encoding-csv", func(b *testing.B) {
		for b.Loop() {
			r := csv.NewReader(strings.NewReader(text))
			r.ReuseRecord = true
			for err := error(nil); err == nil; {
				_, err = r.Read()
			}
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
	})
}
