package geojson_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/geojson"
)

const (
	triangle = `{"type":"Polygon","coordinates":[[[0,0],[2,0],[0,-1.5],[0,0]]]}`
	pin      = `{"type":"Point","coordinates":[1,1]}`
)

func polygon(coordinates string) string {
	return `{"type":"Polygon","coordinates":` + coordinates + `}`
}

func feature(members, geometry string) string {
	return `{"type":"Feature",` + members + `"geometry":` + geometry + `}`
}

func collection(features ...string) string {
	return `{"type":"FeatureCollection","features":[` + strings.Join(features, ",") + `]}`
}

func read(text string, only ...string) (list []geo.Region, note string, err error) {
	regions, note, err := geojson.Read(strings.NewReader(text), only)
	if err == nil {
		list = regions.List()
	}
	return list, note, err
}

func names(list []geo.Region) (names []string) {
	for _, region := range list {
		names = append(names, region.Name)
	}
	return names
}

func TestOneTriangleIsReadHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(triangle)
	if err != nil {
		t.Fatal(err)
	}
	want := []geo.Region{{Name: "0", Polygons: []geo.Polygon{{{{}, {Lon: 2e7}, {Lat: -15e6}, {}}}}}}
	for _, text := range []string{
		triangle, "\ufeff" + triangle, utf16, "\x1e" + triangle + "\n",
		feature(`"properties":null,`, triangle), feature(`"properties":[],"bbox":[0,0,1,1],`, triangle),
		collection(feature("", triangle)), collection(triangle),
		`{"geometries":[` + triangle + `],"type":"GeometryCollection"}`,
		`{"coordinates":[[],[[[0,0],[2,0],[0,-1.5]]]],"type":"multipolygon"}`,
		polygon(`[[[0,0,12.5],[2,0,null],[0,-1.5,3,4]],[]]`),
		polygon("[\r\n\t[ [ -0.0 , 0e0 ] ,\n[ 0.2E+1,0 ], [0,-1.50000004] ] ]"),
	} {
		if got, note, err := read(text); err != nil || note != "" || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %q, %v", text, got, note, err)
		}
	}
}

func TestARegionIsNamedByItsNameElseItsIDElseItsPosition(t *testing.T) {
	features := []string{
		feature(`"id":"x","properties":{"NAME":"upper","name":"lower"},`, triangle),
		feature(`"properties":{"name":null,"NaMe":"Côte d'Ivoire"},`, triangle),
		feature(`"properties":{"name":12},`, triangle),
		feature(`"id":9007199254740993,"properties":{"name":""},`, triangle),
		feature("", "null"),
		feature(`"properties":{"name_long":"no"},`, triangle),
	}
	for _, text := range []string{collection(features...), strings.Join(features, "\n")} {
		got, _, err := read(text)
		if want := []string{"lower", "Côte d'Ivoire", "12", "9007199254740993", "5"}; err != nil || !slices.Equal(names(got), want) {
			t.Errorf("got %q, %v", names(got), err)
		}
	}
}

func TestWhatHasNoAreaIsLeftOutAndReported(t *testing.T) {
	mixed := `{"type":"GeometryCollection","geometries":[` + pin + `,` + triangle + `]}`
	got, note, err := read(collection(feature("", pin), "null", feature("", polygon("[]")), feature("", mixed)))
	if want := `"0" (Point), "1" (no geometry), "2" (no geometry), "3" (Point)`; err != nil || !slices.Equal(names(got), []string{"3"}) || !strings.HasSuffix(note, want) {
		t.Errorf("got %q, %q, %v", names(got), note, err)
	}
}

func TestOnlyTheNamedFeaturesAreRead(t *testing.T) {
	text := collection(feature(`"id":"Port",`, triangle), feature(`"id":"broken",`, polygon("[1]")),
		feature(`"id":"buoy",`, pin), feature(`"id":"Port",`, triangle), feature("", triangle))
	if got, note, err := read(text, "4", "Port"); err != nil || note != "" || !slices.Equal(names(got), []string{"Port", "Port", "4"}) {
		t.Errorf("got %q, %q, %v", names(got), note, err)
	}
	for name, want := range map[string]string{
		"port": `did you mean "Port"`, "dock": `the names are: "Port", "broken"`, "": `no region is named ""`, "buoy": `"buoy" is not a Polygon`,
	} {
		if _, _, err := read(text, "Port", name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                           "is empty",
		`<?xml version="1.0"?><kml>`:    "not GeoJSON",
		`{"rings":[]}`:                  `no "type"`,
		`{"type":"Topology"}`:           "TopoJSON",
		`{"type":"Circle"}`:             `"Circle" is not a type`,
		`{"features":7}`:                "features holds a JSON number",
		triangle[:30]:                   "cut short",
		"{\n\"type\":\n'Polygon'}":      "line 3 is not JSON",
		triangle + "\n\n" + "oops":      "line 3 is not JSON",
		collection():                    "no features",
		pin:                             `no Polygon or MultiPolygon, only "0" (Point)`,
		polygon(`[[0,0],[1,0],[0,1]]`):  "do not fit its type",
		polygon(`[[[[0,0],[1,0]]]]`):    "do not fit its type",
		polygon(`[[[0],[1,0],[0,1]]]`):  "do not fit its type",
		polygon(`[[[0,0],[1,0]]]`):      "3 vertices or more",
		polygon(`[[[0,null]]]`):         "null is not a number",
		polygon(`[[["1.5","2"]]]`):      `"1.5" is not a number`,
		polygon(`[[[583960,4507523]]]`): "projected",
		polygon(`[[[39.9,116.4]]]`):     "longitude first",
		polygon(`[[[190,10]]]`):         "at the antimeridian",
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestVerticesAreLimitedAmongTheChosenFeatures(t *testing.T) {
	full := feature(`"id":"full",`, polygon("[[[0,0],"+strings.Repeat("[1,1],", geo.MaxVertices-1)+"[0,0]]]"))
	text := collection(triangle, full)
	if _, _, err := read(text); !errors.Is(err, geo.ErrTooManyVertices) {
		t.Errorf("both: %v", err)
	}
	if _, _, err := read(text, "full"); err != nil {
		t.Errorf("the one that just fits: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(collection(feature(`"id":1,"properties":{"Name":"a"},`, triangle), feature("", pin), "null"))
	f.Fuzz(func(t *testing.T, text string) {
		regions, _, err := geojson.Read(strings.NewReader(text), nil)
		if err != nil {
			return
		}
		for _, region := range regions.List() {
			if p := region.Polygons[0][0][0]; region.Name == "" || !regions.Contains(p.Lon, p.Lat) {
				t.Fatalf("%+v has no name, or does not hold its own vertex", region)
			}
		}
	})
}

func FuzzCoordinatesAgreeWithEncodingJSON(f *testing.F) {
	f.Add(`[[[0,0,1],[2e1,0],[0,-1.5]], [[1,1],[1,2],[2,1],[1,1]]]`)
	f.Fuzz(func(t *testing.T, coordinates string) {
		var rings [][][]float64
		if json.Unmarshal([]byte(coordinates), &rings) != nil || strings.Contains(coordinates, "null") {
			return
		}
		want, wantErr := plainRegions(rings)
		got, _, err := read(polygon(coordinates))
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want.List()) {
			t.Fatalf("got %v, %v; want the error %v", got, err, wantErr)
		}
	})
}

func plainRegions(rings [][][]float64) (*geo.Regions, error) {
	var plain geo.Polygon
	for _, positions := range rings {
		var ring geo.Ring
		for _, numbers := range positions {
			if len(numbers) < 2 {
				return nil, fmt.Errorf("%v is no position", numbers)
			}
			p, err := geo.NewPosition(numbers[0], numbers[1])
			if err != nil {
				return nil, err
			}
			ring = append(ring, p)
		}
		if len(ring) > 0 {
			plain = append(plain, ring)
		}
	}
	return geo.NewRegions(geo.Region{Name: "0", Polygons: []geo.Polygon{plain}})
}
