package importer

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	recordA  = `{"id":"a","time":"2024-01-01T00:00:00Z","lon":1,"lat":2}`
	recordB  = `{"id":"b","time":"2024-01-02T00:00:00Z","lon":3,"lat":4}`
	featureA = `{"type":"Feature","properties":{"id":"a","time":"2024-01-01T00:00:00Z"},"geometry":{"type":"Point","coordinates":[1,2]}}`
	featureB = `{"geometry":{"coordinates":[3,4],"type":"Point"},"id":7,"properties":{"time":"2024-01-02T01:00:00+01:00","id":"b"},"type":"Feature"}`
	twoTimes = `["2024-01-01T00:00:00Z","2024-01-02T00:00:00Z"]`
)

// jsonSpellings all hold pointA and pointB.
func jsonSpellings() map[string]string {
	spread := strings.NewReplacer("{", "{\r\n  ", ",", " ,\r\n  ", "}", "\r\n}").Replace
	return map[string]string{
		"lines":                  recordA + "\n" + recordB,
		"lines below a comment":  "\ufeff# a feed\r\n\r\n" + recordA + "\r\n\r\n" + recordB + "\r\n",
		"one line":               recordA + recordB + "\n",
		"array":                  "[" + recordA + "," + recordB + "]",
		"spread array":           spread("\n[" + recordA + "," + recordB + "]\n"),
		"spread values":          spread(recordA + recordB),
		"array on each line":     "[" + recordA + "]\n[" + recordB + "]\n",
		"wrapped":                `{"count":2,"links":[{"rel":"next"}],"data":[` + recordA + "," + recordB + `],"more":false}`,
		"wrapped twice":          spread(`{"result":{"rows":[` + recordA + "," + recordB + `]}}`),
		"arrays under a header":  `[["id","time","lon","lat"],["a","2024-01-01",1,2],["b","2024-01-02",3,4]]`,
		"arrays beside columns":  `{"data":[["a","2024-01-01",1,2],["b","2024-01-02",3,4]],"columns":["id","time","lon","lat"]}`,
		"an object for each id":  `[{"device_id":"a","fixes":[{"t":1704067200,"lon":1,"lat":2}]},{"fixes":[{"t":1704153600,"lon":3,"lat":4}],"device_id":"b"}]`,
		"numbers as text":        strings.NewReplacer(":1,", `:"1.0",`, ":4}", `:"4 N"}`).Replace(recordA + "\n" + recordB),
		"Python's NaN":           strings.Replace(recordA, "}", `,"sog":NaN}`, 1) + "\n" + recordB,
		"collection":             `{"type":"FeatureCollection","features":[` + featureA + "," + featureB + "]}",
		"collection, type last":  spread(`{"features":[` + featureA + "," + featureB + `],"bbox":[1,2,3,4],"type":"FeatureCollection"}`),
		"collection with a crs":  `{"crs":{"properties":{"name":"urn:ogc:def:crs:OGC:1.3:CRS84"}},"features":[` + featureA + "," + featureB + "]}",
		"feature lines":          featureA + "\n" + featureB + "\n",
		"feature sequence":       "\x1e" + featureA + "\n\x1e" + featureB + "\n",
		"spread sequence":        spread("\x1e" + featureA + "\n\x1e" + featureB + "\n"),
		"geometry in a member":   strings.NewReplacer(`"lon":1,"lat":2`, `"loc":{"type":"Point","coordinates":[1,2]}`, `"lon":3,"lat":4`, `"loc":"Point Z (3 4 9)"`).Replace(recordA + recordB),
		"properties that repeat": strings.Replace(featureA, `"id"`, `"longitude":1,"latitude":2,"id"`, 1) + strings.Replace(featureB, `"time"`, `"longitude":3,"latitude":4,"time"`, 1),
	}
}

func TestJSONOfEveryShapeGivesTheSamePoints(t *testing.T) {
	for name, text := range jsonSpellings() {
		t.Run(name, func(t *testing.T) { importText(t, Options{}, text).want(t, pointA, pointB) })
	}
}

func TestJSONOfKnownPublishersIsRead(t *testing.T) {
	const gtfs = `{"header":{"timestamp":"1704070000"},"entity":[{"id":"e1","vehicle":{"position":{"latitude":2,"longitude":1,"speed":3.5},` +
		`"timestamp":"1704067200","vehicle":{"id":"a"}}},{"id":"e2","alert":{}}]}`
	for name, c := range map[string]struct {
		flags, text string
		want        []string
	}{
		"GTFS-realtime": {"--id vehicle.vehicle.id --attrs speed --rename speed=v", gtfs, []string{pointA + " v=3.5", "no id: f:1"}},
		"readsb": {"", `{"aircraft":[{"hex":"a","flight":"X1  ","alt_baro":"ground","lat":2,"lon":1,"seen_pos":0.5}],"now":1704067200500}`,
			[]string{pointA + ` alt_baro="ground" flight="X1" seen_pos=0.5`}},
		"readsb's trace": {"--attrs gs", `{"icao":"a","timestamp":1704067100.0,"trace":[[100,2,1,"ground",9,null]]}`, []string{pointA + " gs=9"}},
		"OpenSky": {"--attrs on_ground", `{"time":1704070000,"states":[["a","X1","Norway",1704067200,1704069999,1,2,null,true]]}`,
			[]string{pointA + " on_ground=true"}},
		"aisstream": {"--attrs none", `{"Message":{"PositionReport":{"Latitude":2,"Longitude":1,"Timestamp":31,"UserID":5}},` +
			`"MetaData":{"MMSI":"a","latitude":2,"longitude":1,"time_utc":"2024-01-01 00:00:00 +0000 UTC"}}`, []string{pointA}},
		"a feature's own id": {"", `{"type":"Feature","id":"a","properties":{"time":1704067200000,"x":9,"y":9},"geometry":{"type":"Point","coordinates":[1,2,7.5]}}`,
			[]string{pointA + " ele=7.5 x=9 y=9"}},
		"togeojson": {"--id name", `{"type":"Feature","properties":{"name":"a","time":"2020-01-01","coordinateProperties":{"times":[` + twoTimes +
			`],"heart":[[90,null]]}},"geometry":{"type":"MultiLineString","coordinates":[[[1,2],[3,4]]]}}`,
			[]string{pointA + " heart=90", "a 2024-01-02T00:00:00Z 3 4"}},
		"kepler.gl": {"--id-value a", `{"type":"Feature","properties":{},"geometry":{"type":"LineString","coordinates":[[1,2,0,1704067200]]}}`,
			[]string{pointA + " ele=0"}},
		"MF-JSON trajectory": {"", `{"type":"Feature","properties":{"datetimes":` + twoTimes + `,"state":["walk"]},` +
			`"geometry":{"type":"LineString","coordinates":[[1,2],[3,4]]}}`,
			[]string{`f 2024-01-01T00:00:00Z 1 2 state="walk"`, `f 2024-01-02T00:00:00Z 3 4 state="walk"`}},
		"MF-JSON prism": {"", `{"temporalProperties":[{"datetimes":["2024-01-02T00:00:00Z"],"wind":{"values":[35.0]}}],"id":"a",` +
			`"temporalGeometry":{"type":"MovingPoint","datetimes":` + twoTimes + `,"coordinates":[[1,2],[3,4]]}}`,
			[]string{pointA, "a 2024-01-02T00:00:00Z 3 4 wind=35.0"}},
	} {
		t.Run(name, func(t *testing.T) { importText(t, parseFlags(t, c.flags), c.text).want(t, c.want...) })
	}
	importText(t, Options{}, gtfs).wantError(t, `"id", "vehicle.vehicle.id"`, "--id")
}

func withMembers(record, members string) string {
	return record[:len(record)-1] + "," + members + "}\n"
}

func TestJSONKeepsItsKindsAndNestedValuesAreText(t *testing.T) {
	text := withMembers(recordA, `"n":5,"code":"17","nest":{"k": [1]},"na":"NA","big":123456789012345678901,"blank":"","basin":"NA"`) +
		withMembers(recordB, `"n":5.5,"na":1`)
	importText(t, Options{}, text).want(t, pointA+` basin="NA" big="123456789012345678901" code="17" n=5.0 nest="{\"k\": [1]}"`, pointB+" n=5.5 na=1")

	text = withMembers(recordA, `"attrs":{"n":5,"lat":" 1 ","mmsi":"","na":"NA"}`) + withMembers(recordB, `"attrs":{"n":5.0,"na":false}`)
	importText(t, Options{}, text).want(t, pointA+` lat=" 1 " mmsi="" n=5 na="NA"`, pointB+" n=5.0 na=false")
}

func TestKeysThatComeAfterTheSampleAreKept(t *testing.T) {
	o := importText(t, Options{Rename: []string{"late=new"}}, strings.Repeat(recordA+"\n", sampleRows+1)+withMembers(recordB, `"late":true`))
	if lines := o.lines(); o.err != nil || lines[len(lines)-1] != pointB+" new=true" || !strings.Contains(o.log.String(), "late as new") {
		t.Errorf("got %q, %v, after\n%s", lines[max(len(lines)-1, 0):], o.err, &o.log)
	}
}

func TestBadRecordsAreRejectedByThemselves(t *testing.T) {
	text := recordA + "\n{\"id\":\nwords\n" + withMembers(recordA, `"lat":3`) + `{"a":` + strings.Repeat("[", 20_000) + "\n" +
		strings.Replace(featureA, "Point", "Polygon", 1) + "\n" + recordB
	importText(t, Options{Lon: "lon", Lat: "lat"}, text).want(t, pointA, pointB,
		string(notJSON)+": f:2", string(notObject)+": f:3", string(repeatedKey)+": f:4", string(tooDeep)+": f:5", "no position: f:6")
	importText(t, Options{}, "[\n"+featureA+",\n"+strings.Replace(featureA, "Point", "Polygon", 1)+",7,\n"+
		strings.Replace(featureA, `"Point","coordinates":[1,2]`, `"LineString","coordinates":[[1,2],[3,4]]`, 1)+"]").want(t, pointA,
		string(notPoint)+": f:3", string(notObject)+": f row 3", string(unevenTrack)+": f:4")
}

func TestJSONThatCannotBeReadNamesThePlace(t *testing.T) {
	const crs = `"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::3857"}}`
	numbered := strings.Replace(featureB, `,"id":"b"`, "", 1)
	for text, want := range map[string][]string{
		recordA + "\n" + recordB[:20]:                               {"f:2:", "cut short"},
		"[\n" + recordA + ",\n" + recordB:                           {"f:3:", "cut short"},
		`{"features":[` + featureA + "]":                            {"f:1:", "cut short"},
		"[\n" + recordA + "\n" + recordB + "]":                      {"f:3:", "not valid JSON"},
		"[\n{\"id\":\"\xe6\"}]":                                     {"f:2:", "--encoding"},
		strings.Repeat("[", 20_000):                                 {"f:1:", "10,000 deep"},
		"[[1,2,3]]":                                                 {"f:1:", "--columns"},
		`{"a":1}`:                                                   {`"a"`, "--lon and --lat"},
		"{" + crs + `,"features":[` + featureA + "]}":               {"EPSG:3857", "ogr2ogr"},
		"{\n" + `"features":[` + featureA + "]," + crs + "}":        {"EPSG:3857"},
		numbered + strings.Replace(numbered, `"id":7`, `"id":8`, 1): {featureID, "--id"},
	} {
		importText(t, Options{}, text).wantError(t, want...)
	}
}

func TestEndlessRecordIsRefusedAtTheLimit(t *testing.T) {
	for _, start := range []string{`{"id":"`, "[" + recordA + `,"`, `<gpx><trk><name>`, `<gpx creator="`} {
		im, err := New(Options{})
		if err != nil {
			t.Fatal(err)
		}
		rest := &endless{text: strings.Repeat("x", blockBytes)}
		_, err = im.Run(t.Context(), []Input{Upload("f", io.MultiReader(strings.NewReader(start), rest))}, discard{})
		if err == nil || !strings.HasPrefix(err.Error(), "f:1:") || !strings.Contains(err.Error(), "16 MiB") || rest.taken > 2*maxRowBytes {
			t.Errorf("%s: got %v after %d bytes", start, err, rest.taken)
		}
	}
}

func TestListLongerThanARecordIsStreamed(t *testing.T) {
	row := withMembers(recordA, `"pad":"`+strings.Repeat("x", 1<<20)+`"`)
	const rows = 18
	o := importText(t, Options{Attrs: []string{"none"}}, `{"result":{"data":[`+strings.Repeat(row+",", rows)+`{"id":"c"}],"next":"x"}}`)
	if o.err != nil || len(o.points) != rows || o.report.Reasons[0].First[0] != fmt.Sprintf("f:%d", rows+1) {
		t.Errorf("got %+v, %v", o.report, o.err)
	}
}

func TestPipeOfJSONWaitsForAPositionAndNoLonger(t *testing.T) {
	for start, row := range map[string]string{`{"id":"c","lat_cpr":1,"lon_cpr":2}` + "\n": recordA + "\n", `{"features":[`: featureA + ",", "<gpx><trk><trkseg>\n": trackPoint} {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			o, done := new(outcome), make(chan *outcome)
			go func() { done <- o.run(t.Context(), Options{IDValue: "a"}, r, "-") }()
			for _, text := range []string{start + strings.Repeat(" ", sniffBytes), row, row} {
				fmt.Fprint(w, text)
				time.Sleep(2 * linger)
			}
			if synctest.Wait(); len(o.points) != 2 {
				t.Errorf("%s: %d points were sent", start, len(o.points))
			}
			_ = w.Close()
			<-done
		})
	}
}

func TestRejectsOfMixedFormatsCanBeMendedAndImportedAgain(t *testing.T) {
	bad := strings.NewReplacer(`"lat":2`, `"lat":92`, `lat="2"`, `lat="92"`, "[1,2]", "[1,92]", "\n2,", "\n92,").Replace
	writeFiles(t, "in/1.ndjson", bad(withMembers(recordA, `"attrs":{"n":5.0}`)), "in/2.csv", head+"c,2024-01-01,1,92\n",
		"in/3.geojson", "[\n"+strings.ReplaceAll(bad(featureA), ",", ",\n")+"]", "in/4.gpx", bad(gpxOf(trackPoint)), "in/5.plt", bad(pltText),
		"in/6.parquet", parquetOf(t, []fix{{"p", 1704067200, 1, 92}}))
	if o := importPaths(t, Options{Rejects: "bad"}, "in"); o.err != nil || o.report.Rejected != 6 {
		t.Fatalf("%+v, %v", o.report, o.err)
	}
	if err := os.WriteFile("bad", []byte(strings.ReplaceAll(readFile(t, "bad"), "92", "2")), 0o666); err != nil {
		t.Fatal(err)
	}
	const rest = " 2024-01-01T00:00:00Z 1 2"
	for _, format := range []string{"", "gpx", "parquet"} {
		importPaths(t, Options{InputFormat: format}, "bad").want(t, pointA+" n=5.0", "c"+rest, pointA, "4"+rest+" ele=5.5", "5"+rest+" altitude=40", "p"+rest)
	}
}

func FuzzAnyFileImportsOrFailsWithoutPanic(f *testing.F) {
	for _, text := range jsonSpellings() {
		f.Add([]byte(text))
	}
	for _, text := range []string{
		gpxOf(trackPoint), pltText, parquetOf(f, []fix{{"p", 1704067200, 1, 2}}), zipped(f, "a", recordA),
		`{"now":1704067200,"aircraft":[{"hex":"a","lat":2,"lon":1,"seen_pos":1}]}`, `{"icao":"a","timestamp":1704067100,"trace":[[1,2,1]]}`,
		`{"temporalGeometry":{"type":"MovingPoint","datetimes":[1704067200],"coordinates":[[1,2]]},"temporalProperties":[{"datetimes":[1704067200],"w":{"values":[1]}}]}`,
		`{"properties":{"id":1,"coordTimes":[[1704067200]]},"geometry":{"type":"MultiLineString","coordinates":[[[1,2,3,4]]]}}`,
	} {
		f.Add([]byte(text))
	}
	im, err := New(Options{TempDir: f.TempDir()})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		var w recorder
		report, _ := im.Run(t.Context(), []Input{Upload("f", strings.NewReader(string(file)))}, &w)
		if report.Written != int64(len(w.points)) || report.Read != report.Written+report.Rejected {
			t.Errorf("report %+v for %d points", report, len(w.points))
		}
	})
}

func TestCommentInJSONIsNamedAsTheFault(t *testing.T) {
	writeFiles(t, "f.geojson", "// exported\n[\n"+featureA+"]")
	importPaths(t, Options{}, "f.geojson").wantError(t, "f.geojson:1:", "not valid JSON", "'/'")
}

func TestNoListOfPointsIsPassedOverInSilence(t *testing.T) {
	const stop = `{"id":"s","lon":5,"lat":6}`
	a, b := "["+recordA+"]", "["+recordB+"]"
	for _, text := range []string{
		`{"buses":` + a + `,"trams":` + b + "}",
		`{"p":{"fixes":` + a + `},"q":{"fixes":` + b + "}}",
		`{"buses":` + a + `,"more":{"trams":` + b + "}}",
		`{"time":1704067200,"buses":` + a + `,"trams":[` + stop + "]}",
		`[{"out":` + a + `,"back":` + b + "}]",
	} {
		importText(t, Options{}, text).want(t, string(severalLists)+": f:1")
	}
	for _, text := range []string{
		`{"stops":[` + stop + `],"buses":` + a + "}",
		`{"aircraft":[],"ships":` + a + "}",
		`{"bounds":` + b + `,"features":[` + featureA + "]}",
	} {
		importText(t, Options{}, text).want(t, pointA)
	}
	long := "[" + strings.Repeat(withMembers(recordA, `"pad":"`+strings.Repeat("x", streamPast)+`"`)+",", 2) + recordA + "]"
	for _, text := range []string{`{"buses":` + long + `,"trams":` + b + "}", `{"trams":` + b + `,"buses":` + long + "}"} {
		importText(t, Options{}, text).wantError(t, string(severalLists))
	}
}

func TestCoordinatesWrittenAsTextAreNotCutAtTheirCommas(t *testing.T) {
	at := func(position string) string { return strings.Replace(featureA, "[1,2]", position, 1) + "\n" }
	importText(t, Options{}, at(`["1,5","2,5"]`)+at(`["1"," 2 S",3]`)+at(`["1 30","2 30"]`)+at(`["","2","3"]`)).want(t,
		"a 2024-01-01T00:00:00Z 1.5 2.5", "a 2024-01-01T00:00:00Z 1 -2 ele=3", "no position: f:3 f:4")
}

func TestForeignCRSIsRefusedWhereverItIsNamed(t *testing.T) {
	const crs = `"crs":{"type":"name","properties":{"name":"EPSG:4230"}}`
	inGeometry := strings.Replace(featureA, `"coordinates"`, crs+`,"coordinates"`, 1) + "\n"
	importText(t, Options{}, inGeometry).wantError(t, "EPSG:4230")
	importText(t, Options{}, withMembers(featureA, crs)+withMembers(featureA, `"crs":"EPSG:4326"`)).wantError(t, "EPSG:4230")

	o := importText(t, Options{}, strings.Repeat(featureA+"\n", sampleRows)+inGeometry+withMembers(featureA, crs)+"{"+crs+`,"features":[`+featureA+"]}")
	if o.err != nil || o.report.Written != sampleRows || o.report.Rejected != 3 || o.report.Reasons[0].Reason != otherCRS {
		t.Errorf("got %+v, %v", o.report, o.err)
	}
}

func TestTemporalPropertyMayComeInSeveralGroups(t *testing.T) {
	importText(t, Options{}, `{"id":"a","temporalGeometry":{"type":"MovingPoint","datetimes":`+twoTimes+`,"coordinates":[[1,2],[3,4]]},`+
		`"temporalProperties":[{"datetimes":["2024-01-01T00:00:00Z"],"w":{"values":[1]}},{"datetimes":["2024-01-02T00:00:00Z"],"w":{"values":[2]}}]}`).
		want(t, pointA+" w=1", "a 2024-01-02T00:00:00Z 3 4 w=2")
}

func TestRouteInAFixIsNotTakenForItsPoints(t *testing.T) {
	importText(t, Options{Attrs: []string{"none"}}, `{"id":"a","time":1704067200,"position":{"lon":1,"lat":2},"route":[{"lon":5,"lat":6}]}`).want(t, pointA)
	importText(t, Options{}, `{"time":1704067200,"centre":{"lon":5,"lat":6},"buses":[{"id":"a","lon":1,"lat":2}]}`).want(t, pointA)
}
