package importer

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
)

func TestColumnsAreFoundByTheirUsualNames(t *testing.T) {
	for header, row := range map[string]string{
		"MMSI,BaseDateTime,LAT,LON,IMO,ETA":                                                                      "a,2024-01-01,2,1,9,2025-01-01",
		"time,icao24,lat,lon,callsign,lastposupdate":                                                             "1704067200,a,2,1,X,5",
		"trip_id,vehicle.id,timestamp,position.latitude,position.longitude":                                      "9,a,1704067200,2,1",
		"event-id,visible,timestamp,location-long,location-lat,tag-local-identifier,individual-local-identifier": "9,true,2024-01-01 00:00:00.000,1,2,t,a",
		"DEVICEID,UTC Date,UTC Time,GPSLATITUDE,GPSLONGITUDE":                                                    "a,2024/01/01,00:00:00,2,1",
		"X,Y,OBJECTID,track id,date,valid":                                                                       "1,2,9,a,2024-01-01,true",
		"id,name,lon,lat,x,y,home_lat,recorded_at,time_zone":                                                     "a,b,1,2,3,4,5,2024-01-01,6",
		"id,time,lon,lat,MMSI,timestamp,longitude2,trip_id":                                                      "a,2024-01-01,1,2,3,4,5,6",
	} {
		importText(t, Options{Attrs: []string{"none"}}, header+"\n"+row).want(t, pointA)
	}
}

func TestDoubtAboutAColumnStopsTheImport(t *testing.T) {
	for text, want := range map[string][]string{
		"id,vehicle_id,time,lon,lat\n1,a,2024-01-01,1,2":                      {`"id", "vehicle_id"`, "--id"},
		"id,time,lon,lat,bike_id\n1,2024-01-01,1,2,a\n2,2024-01-01,1,2,a":     {`"id", "bike_id"`, "--id"},
		"mmsi,track_id,time,lon,lat\n1,a,2024-01-01,1,2":                      {`"mmsi", "track_id"`, "--id"},
		"SID,Name,time,lon,lat\n1,a,2024-01-01,1,2":                           {`"SID", "Name"`, "--id"},
		"time,lon,lat\n2024-01-01,1,2":                                        {"no id", "--id-value", "--id-from"},
		"id,when,lon,lat\na,2024-01-01,1,2":                                   {"no time", `"when"`, "--time"},
		"id,start_time,end_time,lon,lat\na,2024-01-01,2024-01-02,1,2":         {`"start_time", "end_time"`, "--time"},
		"id,utc date,utc time,local time,lon,lat\na,2024-01-01,8:00,9:00,1,2": {`"utc time", "local time"`, "--time DATE,TIME"},
		"id,time,from_lon,from_lat,to_lon,to_lat\na,2024-01-01,1,2,3,4":       {`"from_lon", "to_lon"`, "--lon"},
	} {
		o := importText(t, Options{}, text)
		if o.wantError(t, want...); o.batches > 0 {
			t.Errorf("%q was written", text)
		}
	}
}

func TestFlagsChooseAndShapeColumns(t *testing.T) {
	const text = "Nr,Path,Day,Hour,East,North,Code,Speed (kn),Note,Note\n9,x/a/1,2024-01-01,00:00,1,2,12,3,p,q\n9,y,2024-01-01,00:00,1,2,,,,\n"
	base := Options{ID: "path", IDRegex: "/(.)/", Time: []string{"DAY", "hour"}, Lon: "east", Lat: "north"}
	const noMatch = string(noIDMatch) + ": f:3"
	importText(t, base, text).want(t, pointA+` Code=12 Note="p" Note_2="q" Nr=9 Speed (kn)=3`, noMatch)

	o := base
	o.Text, o.Rename, o.Attrs = []string{"code"}, []string{"speed=knots"}, []string{"knots", "Code", "Path"}
	importText(t, o, text).want(t, pointA+` Code="12" Path="x/a/1" knots=3`, noMatch)

	for flag, change := range map[string]func(){
		"--id":     func() { o.ID = "typo" },
		"--time":   func() { o.Time = []string{"Day", "typo"} },
		"--text":   func() { o.Text = []string{"typo"} },
		"--rename": func() { o.Rename = []string{"typo=x"} },
		"--attrs":  func() { o.Attrs = []string{"typo"} },
	} {
		o = base
		change()
		importText(t, o, text).wantError(t, flag+` "typo" is not among`, `"Speed (kn)"`)
	}
}

func TestIDCanComeFromAFlagOrThePath(t *testing.T) {
	const text = "time,lon,lat\n2024-01-01,1,2\n"
	writeFiles(t, "data/042/trip.1.csv", text)
	for id, options := range map[string]Options{
		"007":                 {IDValue: "007"},
		"trip.1":              {IDFrom: "file"},
		"042":                 {IDFrom: "dir"},
		"data/042/trip.1.csv": {IDFrom: "path"},
		"42":                  {IDFrom: "path", IDRegex: "[1-9]+"},
	} {
		importPaths(t, options, "./data/").want(t, id+pointA[1:])
	}
	new(outcome).run(t.Context(), Options{IDFrom: "file"}, strings.NewReader(text), "-").wantError(t, "--id-value")
}

func TestIDsAreKeptAsTyped(t *testing.T) {
	ids := []string{"007", "1207.0", "NA", "#12", `" a "`, "1e3"}
	o := importText(t, Options{}, head+strings.Join(ids, rowA[1:])+rowA[1:])
	for i, id := range ids {
		ids[i] = strings.Trim(id, `"`) + pointA[1:]
	}
	if o.want(t, ids...); !strings.Contains(o.log.String(), "begin with # are data") {
		t.Errorf("nothing was said of the row that looks like a comment:\n%s", o.log.String())
	}
}

func TestBadCellsAreRejectedWithTheirReason(t *testing.T) {
	for row, reason := range map[string]point.Reason{
		",2024-01-01,1,2":          point.NoID,
		"a,,1,2":                   point.NoTime,
		"a,1700000000,1,2":         unreadableTime,
		"a,03/04/21,1,2":           twoDigitYear,
		"a,2024-01-01,,2":          point.NoPosition,
		"a,2024-01-01,NaN,2":       point.NoPosition,
		"a,2024-01-01,Inf,2":       lonNotNumber,
		"a,2024-01-01,0x10,2":      lonNotNumber,
		"a,2024-01-01,1N,2E":       lonNotNumber,
		"a,2024-01-01,1,-2S":       latNotNumber,
		"a,2024-01-01,1,2°30'":     latNotNumber,
		"a,2024-01-01,181,91":      point.LonRange,
		"a,2024-01-01,-270,2":      point.LonRange,
		"a,2024-01-01,1,90.000001": point.LatRange,
	} {
		importText(t, Options{}, head+rowA+row+"\n"+rowB).want(t, pointA, pointB, string(reason)+": f:3")
	}
	importText(t, Options{Lon360: true}, head+"a,2024-01-01,-999.999,2\na,2024-01-01,360.1,2\na,2024-01-01,180,2\n").
		want(t, "a 2024-01-01T00:00:00Z 180 2", string(point.LonRange)+": f:2 f:3")
	importText(t, Options{}, "id,date,time,lon,lat\na,2024-01-01,00:00,1,2\na,2024-01-01,,1,2\n").want(t, pointA, "no time: f:3")
}

func TestOneColumnOfLettersIsAHemisphereOnlyIfNamedSo(t *testing.T) {
	importText(t, Options{}, "id,time,lat,lon,wind\na,2024-01-01,2,1,W\n").want(t, pointA+` wind="W"`)
	importText(t, Options{}, "id,time,lat,lon,E/W\na,2024-01-01,2,1,W\na,2024-01-01,2,1,\na,2024-01-01,2,-1,E\n").
		want(t, "a 2024-01-01T00:00:00Z -1 2", string(badHemisphere)+": f:3 f:4")
}

func TestKindIsSettledFromTheFirstRows(t *testing.T) {
	for _, c := range []struct {
		first, later []string
		want         []point.Value
	}{
		{[]string{"1", "-2", "NA", "null", "nan", ""}, []string{"2.5", "007", "x"},
			[]point.Value{point.Int(1), point.Int(-2), {}, {}, {}, {}, point.Float(2.5), point.Text("007"), point.Text("x")}},
		{[]string{"1", "0.5", "1e3", "9007199254740993"}, []string{"NaN", "Inf"},
			[]point.Value{point.Float(1), point.Float(.5), point.Float(1000), point.Int(1<<53 + 1), {}, point.Text("Inf")}},
		{[]string{"3461e2", "4ca7b1", "NA"}, []string{"5"},
			[]point.Value{point.Text("3461e2"), point.Text("4ca7b1"), point.Text("NA"), point.Text("5")}},
		{[]string{"7", "007"}, nil, []point.Value{point.Text("7"), point.Text("007")}},
		{[]string{"7", "9223372036854775808"}, nil, []point.Value{point.Text("7"), point.Text("9223372036854775808")}},
		{[]string{"7", `"1,234"`}, nil, []point.Value{point.Text("7"), point.Text("1,234")}},
		{[]string{"7", "1e999"}, nil, []point.Value{point.Text("7"), point.Text("1e999")}},
		{[]string{"TRUE", "false"}, []string{"1"}, []point.Value{point.Bool(true), point.Bool(false), point.Text("1")}},
		{[]string{"true", "1"}, nil, []point.Value{point.Text("true"), point.Text("1")}},
		{nil, []string{"5", "x"}, []point.Value{point.Int(5), point.Text("x")}},
	} {
		// The last of the first cells is the last row of the sample.
		blanks := make([]string, sampleRows-len(c.first))
		o := importText(t, Options{}, "id,time,lon,lat,v"+strings.Join(slices.Concat([]string{""}, blanks, c.first, c.later), "\na,2024-01-01,1.5,2,"))
		var got []point.Value
		for _, p := range o.points[len(blanks):] {
			got = append(got, p.Attrs["v"])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q then %q: got %#v, want %#v", c.first, c.later, got, c.want)
		}
	}
}

func TestThousandsAreNotTakenForDecimals(t *testing.T) {
	importText(t, Options{}, "id;time;lon;lat;a;b\na;2024-01-01;1,0;2;1.234;1,234\n").want(t, pointA+` a="1.234" b=1.234`)
	importText(t, Options{}, "id;time;lon;lat;a;b\na;2024-01-01;1;2.0;1.234;1,234\n").want(t, pointA+` a=1.234 b="1,234"`)
}

func TestExportImportsAgainToTheSameIdentities(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	ids := []string{"007", " a ", "#", "# b", "a\nb", "a\r\nb\r", `"`, "a,b", "a;b\tc", "=1+1", "NA", "id", "é\u00a0", "sep=;", "{"}
	names := []string{"MMSI", "Lon", "id", "latitude", "timestamp", "trip_id", "x\ny"}
	var b point.Batch
	b.AppendFixed("first", point.MinTime, -geo.MaxLon, -geo.MaxLat)
	b.AppendFixed("last", point.MaxTime, geo.MaxLon, geo.MaxLat)
	for b.Len() < 2000 {
		micros := point.MinTime + random.Int64N(point.MaxTime-point.MinTime)
		if time.UnixMicro(micros).UTC().Year() != 2099 {
			b.AppendFixed(ids[random.IntN(len(ids))], micros, int32(random.Int64N(2*geo.MaxLon)-geo.MaxLon), random.Int32N(2*geo.MaxLat)-geo.MaxLat)
			b.AddAttr(names[random.IntN(len(names))]).Append(b.Len()-1, point.Text(ids[random.IntN(len(ids))]))
		}
	}
	var text bytes.Buffer
	w := output.NewPointWriter(&text, output.Options{Format: output.FormatCSV, Attrs: slices.Sorted(slices.Values(names)), Raw: true})
	if err := errors.Join(w.Write(&b), w.Flush()); err != nil {
		t.Fatal(err)
	}
	o := importText(t, Options{}, text.String())
	if o.err != nil || len(o.points) != b.Len() {
		t.Fatalf("seed %d: %d of %d points: %v", seed, len(o.points), b.Len(), o.err)
	}
	for row, got := range o.points {
		if want := b.Point(row); got.ID != want.ID || !got.Time.Equal(want.Time) || got.Lon != want.Lon || got.Lat != want.Lat {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
	}
}

func TestIDsThatASpreadsheetRespelledArePointedOut(t *testing.T) {
	for id, want := range map[string]bool{"219000734.0": true, "219,000,734": true, "2.19E+08": true, "219000734": false, "3461e2": false} {
		o := importText(t, Options{}, head+`"`+id+`",2024-01-01,1,2`)
		if o.want(t, id+pointA[1:]); strings.Contains(o.log.String(), `kept as typed, even "`+id) != want {
			t.Errorf("%s: the mapping was\n%s", id, &o.log)
		}
	}
}

func TestDigitsWithATwoDigitYearAreNotTakenForMilliseconds(t *testing.T) {
	const rows = "id,time,lon,lat\na,240101000000,1,2\n"
	importText(t, Options{}, rows).wantError(t, "--time-format %y%m%d%H%M%S")
	importText(t, Options{TimeFormat: "%y%m%d%H%M%S"}, rows).want(t, pointA)
}
