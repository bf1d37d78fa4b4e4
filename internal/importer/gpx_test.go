package importer

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	trackPoint = `<trkpt lat="2" lon="1"><ele>5.5</ele><time>2024-01-01T00:00:00Z</time></trkpt>`
	pltText    = "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n0,2,255,My Track,0,0,2,8421376\r\n0\r\n" +
		"2,1,0,40,45292,2024-01-01,00:00:00\r\n"
)

func gpxOf(points string) string {
	return `<?xml version="1.0" encoding="UTF-8"?>` + "\n" + `<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2020-01-01T00:00:00Z</time></metadata>` +
		`<wpt lat="9" lon="9"><time>2020-01-01T00:00:00Z</time></wpt><trk><name>Walk</name><trkseg>` + "\n" + points + "\n</trkseg></trk></gpx>"
}

func TestGPXGivesTrackPointsWithTheirExtensions(t *testing.T) {
	const garmin = `<trkpt lon=" 3" lat="4"><time> 2024-01-02T01:00:00+01:00 </time><name><![CDATA[a<b]]> &amp; c</name><extensions><power>200</power>` +
		`<g:TrackPointExtension><g:hr>90</g:hr><g:time>7</g:time></g:TrackPointExtension><hr>91</hr></extensions></trkpt>`
	importText(t, Options{}, gpxOf(trackPoint+"\n"+garmin+"\n"+`<trkpt lat="1" lon="1"/>`)).want(t,
		"f 2024-01-01T00:00:00Z 1 2 ele=5.5", `f 2024-01-02T00:00:00Z 3 4 hr=90 hr_2=91 name="a<b & c" power=200 time=7`, "no time: f:5")
	importText(t, Options{IDValue: "a"}, gpxOf(trackPoint)).want(t, pointA+" ele=5.5")
	two := gpxOf(trackPoint + "</trkseg></trk><trk><name>Ride</name><trkseg>" + trackPoint)
	importText(t, Options{ID: trackName}, two).want(t, "Walk 2024-01-01T00:00:00Z 1 2 ele=5.5", "Ride 2024-01-01T00:00:00Z 1 2 ele=5.5")
	new(outcome).run(t.Context(), Options{}, strings.NewReader(gpxOf(trackPoint)), "-").wantError(t, "--id-value")
}

func TestGPXIsReadInTheEncodingThatItDeclares(t *testing.T) {
	text := gpxOf(strings.Replace(trackPoint, "<ele>5.5</ele>", "<name>æ</name>", 1))
	latin := strings.Replace(text, "æ", "\xe6", 1)
	const want = `f 2024-01-01T00:00:00Z 1 2 name="æ"`
	importText(t, Options{}, strings.Replace(latin, "UTF-8", "ISO-8859-1", 1)).want(t, want)
	importText(t, Options{}, utf16(t, unicode.LittleEndian, unicode.UseBOM, strings.Replace(text, "UTF-8", "UTF-16", 1))).want(t, want)
	importText(t, Options{Encoding: "latin1"}, latin).want(t, want)
	importText(t, Options{}, latin).wantError(t, "f:3:", "--encoding")
}

func TestXMLThatCannotBeReadNamesThePlace(t *testing.T) {
	whole := gpxOf(trackPoint)
	for text, want := range map[string][]string{
		whole[:len(whole)-3]:               {"f:4:", "cut short"},
		gpxOf("<trkpt></trk>"):             {"f:3:", "not valid XML"},
		gpxOf(strings.Repeat("<a>", 1000)): {"f:3:", "64 deep"},
		"<kml/>":                           {"<kml>", "only GPX"},
	} {
		importText(t, Options{}, text).wantError(t, want...)
	}
}

func TestPLTTakesItsFileOrItsUserAsID(t *testing.T) {
	writeFiles(t, "Data/007/Trajectory/2024.plt", pltText+"4,3,0,-777,45293,2024-01-02,00:00:00\r\n4,3\r\n", "cut.plt", pltText[:len(pltText)-9])
	const rejected = "no time: Data/007/Trajectory/2024.plt:9"
	importPaths(t, Options{}, "Data").want(t, "2024 2024-01-01T00:00:00Z 1 2 altitude=40", "2024 2024-01-02T00:00:00Z 3 4", rejected)
	importPaths(t, parseFlags(t, `--id-from path --id-regex /(\d+)/ --attrs none`), "Data").want(t,
		"007 2024-01-01T00:00:00Z 1 2", "007 2024-01-02T00:00:00Z 3 4", rejected)
	importPaths(t, Options{}, "cut.plt").wantError(t, "cut.plt:7:", "cut short")
}

func TestRepeatedElementsOfAPointAreNumberedOnce(t *testing.T) {
	importText(t, Options{IDValue: "a"}, gpxOf(strings.Repeat(strings.Replace(trackPoint, "<ele>5.5</ele>", "<a_2>1</a_2><a>2</a><a>3</a>", 1), 2))).
		want(t, pointA+" a=2 a_2=1 a_3=3", pointA+" a=2 a_2=1 a_3=3")
	const repeats = 200
	text := gpxOf(strings.Replace(trackPoint, "<ele>5.5</ele>", strings.Repeat("<a>1</a>", repeats), 1))
	if allocs := testing.AllocsPerRun(1, func() { importText(t, Options{}, text) }); allocs > repeats*repeats/2 {
		t.Errorf("%v allocations for %d elements", allocs, repeats)
	}
}
