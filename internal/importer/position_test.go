package importer

import (
	"fmt"
	"testing"
)

func TestOneColumnCanHoldThePosition(t *testing.T) {
	for _, cell := range []string{
		"2.5,-1.5", "(2.5, -1.5)", "2,5; -1,5", "2,5 -1,5", "2.5 N, 1.5 W", "2.5°N 1.5°W", "[2.5,-1.5]", "POINT (-1.5 2.5)",
		"SRID=4326;POINT Z(-1.5 2.5 9)", fmt.Sprintf("%X", wkbOf(-1.5, 2.5)),
	} {
		t.Run(cell, func(t *testing.T) {
			importText(t, Options{LatLon: "where"}, "id\ttime\twhere\na\t2024-01-01\t"+cell+"\n").want(t, "a 2024-01-01T00:00:00Z -1.5 2.5")
		})
	}
	importText(t, Options{}, "Geometry of ships\nWKT,id,time\nPOINT(1 2),a,2024-01-01\n\"LINESTRING(1 2,3 4)\",a,2024-01-01\n\"2,5\",a,2024-01-01\n").want(t,
		pointA, string(notPoint)+": f:4", string(notPair)+": f:5")
	importText(t, Options{}, "id;time;Lon/Lat\na;2024-01-01;1.0,2.0\n").want(t, pointA)
	importText(t, parseFlags(t, "--columns id,time,latlon"), "a;2024-01-01;(2.0,1.0)\n").want(t, pointA)
	importText(t, Options{}, "id;time;geom\na;2024-01-01;1.0,2.0\n").wantError(t, "no known order", "--latlon")
	importText(t, Options{}, "id;time;where\na;2024-01-01;1.0,2.0\n").wantError(t, "--latlon")
}

func FuzzPointInTextOrBinaryGivesItsCoordinates(f *testing.F) {
	f.Add(1.5, -2.5, `{"type":"Point","coordinates":[1,2]}`)
	f.Add(0.0, 90.0, "0101000020E6100000")
	f.Fuzz(func(t *testing.T, x, y float64, anything string) {
		var p pair
		_, _, _ = p.split(anything)
		wkbPoint([]byte(anything))
		for _, cell := range []string{fmt.Sprintf("%x", wkbOf(x, y)), fmt.Sprintf("point (%v %v)", x, y), fmt.Sprintf("%v, %v", y, x)} {
			lon, lat, reason := p.split(cell)
			gotX, okX := parseDecimal(lon, '.')
			gotY, okY := parseDecimal(lat, '.')
			if isFinite := x*0 == 0 && y*0 == 0; isFinite && (reason != "" || !okX || !okY || gotX != x || gotY != y) {
				t.Errorf("%s: got %s %s %s", cell, lon, lat, reason)
			}
		}
	})
}

func TestTwoNumbersAreReadInTheOrderThatTheFlagNames(t *testing.T) {
	const record = `[{"id":"a","time":"2024-01-01","coordinates":[1.0,2.0]}]`
	importText(t, Options{}, record).wantError(t, "--latlon or --lonlat")
	importText(t, parseFlags(t, "--lonlat coordinates"), record).want(t, pointA)
	importText(t, parseFlags(t, "--latlon coordinates"), record).want(t, "a 2024-01-01T00:00:00Z 2 1")
	importText(t, parseFlags(t, "--lonlat where"), record).wantError(t, `--lonlat "where"`)
}
