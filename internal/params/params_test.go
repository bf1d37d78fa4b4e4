package params_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

var now = time.Date(2024, 3, 10, 12, 0, 0, 0, time.UTC)

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"2024-01-31T00:00:00Z": {"2024-01-31", " 2024-01-31 ", "2024-01-31Z"},
		"2024-01-31T09:05:00Z": {
			"2024-01-31T09:05:00Z", "2024-01-31t09:05:00z", "2024-01-31 9:05", "2024-01-31 09:05:00 UTC",
			"2024-01-31T10:05:00+01:00", "2024-01-31 10:05+01", "2024-01-31T05:35:00-0330",
		},
		"2024-01-31T09:05:00.25Z": {"2024-01-31T09:05:00.25Z", "2024-01-31 09:05:00,250"},
		"0001-01-01T00:00:00Z":    {"0001-01-01"},
		"2024-03-10T12:00:00Z":    {"now", "NOW", "-0s"},
		"2024-03-10T10:00:00Z":    {"-2h", "-2H", "now-2h", "now - 120m"},
		"2024-03-12T00:00:00Z":    {"+1d12h", "now+1.5d"},
	} {
		for _, text := range texts {
			if got, err := params.Time(text, now); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestDurationsHaveDaysAndNeverOverflow(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1H30M": 90 * time.Minute, "7d": 7 * day, "1d500ms": day + time.Second/2, "105850d": 105850 * day,
	} {
		if got, err := params.Duration(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "d", "-1h", "1d-1h", "1w", "6M", "105850d1s", "213504d", "1..2d"} {
		if got, err := params.Duration(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestASelectionHoldsAllThatWasGiven(t *testing.T) {
	want := query.Selection{
		Box:  &geo.Box{West: 1700000000, South: -105000000, East: -1700000000, North: 0},
		From: new(now.Add(-time.Hour)), To: new(now), IDs: []string{"007", " a,b"},
		Where: []query.Filter{{Name: "SOG", Op: query.Greater, Values: []point.Value{point.Int(10)}}},
	}
	for _, box := range []string{"170,-10.5,-170,0", "[170, -10.5, -170, 0]", "(170 -10.5 -170 0)"} {
		v := params.Values{"bbox": {box}, "from": {"-1h"}, "to": {"now"}, "id": {"007", " a,b"}, "where": {"SOG > 10"}}
		if got, err := v.Selection(params.Environment{Now: now}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", box, got, err)
		}
	}
}

func TestARadiusIsReadInItsUnit(t *testing.T) {
	for text, metres := range map[string]float64{"0": 0, "500": 500, "500m": 500, "1.5 KM": 1500, ".5nmi": 926, "1mi": 1609.344, "1e3m": 1000} {
		sel, err := params.Values{"near": {"[-74, 40.5]"}, "radius": {text}}.Selection(params.Environment{})
		if want := (geo.Circle{Center: geo.Position{Lon: -74e7, Lat: 405e6}, Metres: metres}); err != nil || *sel.Circle != want {
			t.Errorf("%q: got %+v, %v", text, sel.Circle, err)
		}
	}
}

func TestAttrsAreAllNoneOrNamed(t *testing.T) {
	for _, c := range []struct {
		given []string
		want  query.Attrs
	}{
		{nil, query.Attrs{}},
		{[]string{"None"}, query.Attrs{Only: true}},
		{[]string{"b, Ship type", "b,a"}, query.Attrs{Only: true, Names: []string{"Ship type", "a", "b"}}},
	} {
		if got, err := (params.Values{"attrs": c.given}).Attrs(); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q: got %+v, %v", c.given, got, err)
		}
	}
}

func TestALimitOfZeroIsNotNoLimit(t *testing.T) {
	if got, err := (params.Values{"limit": {"0"}}).Limit(); err != nil || got == nil || *got != 0 {
		t.Errorf("0: got %v, %v", got, err)
	}
	if got, err := (params.Values{}).Limit(); err != nil || got != nil {
		t.Errorf("none: got %v, %v", got, err)
	}
}

func readAll(v params.Values) error {
	_, selectionErr := v.Selection(params.Environment{Now: now})
	_, attrsErr := v.Attrs()
	_, limitErr := v.Limit()
	_, orderErr := v.ByTime()
	return errors.Join(selectionErr, attrsErr, limitErr, orderErr)
}

func TestAMistakeNamesItsFlagAndCause(t *testing.T) {
	for want, v := range map[string]params.Values{
		`--bbox: "1,2,3" is not four numbers`:   {"bbox": {"1,2,3"}},
		`--bbox: "x" is not a number`:           {"bbox": {"1,2,x,4"}},
		"--bbox: west NaN":                      {"bbox": {"nan,2,3,4"}},
		"the order is west,south,east,north":    {"bbox": {"39,116,40,117"}},
		"--bbox is given 2 times":               {"bbox": {"1,2,3,4", "1,2,3,4"}},
		`--near: "1" is not two numbers`:        {"near": {"1"}, "radius": {"1m"}},
		"the order is lon,lat":                  {"near": {"39,116"}, "radius": {"1m"}},
		"--near needs a --radius":               {"near": {"1,2"}},
		"--radius needs a centre":               {"radius": {"1m"}},
		`--radius: "-1m" is not a distance`:     {"near": {"1,2"}, "radius": {"-1m"}},
		`--radius: "2deg" is not a distance`:    {"near": {"1,2"}, "radius": {"2deg"}},
		"the radius +Inf":                       {"near": {"1,2"}, "radius": {"1e308km"}},
		"give --within":                         {"region": {"a"}},
		"--within: no file can be named here":   {"within": {"a.geojson"}},
		`--from: "03/04/2021" is not a time`:    {"from": {"03/04/2021"}},
		`--from: "2h" is not a time`:            {"from": {"2h"}},
		`--from: "1M" could be minutes or mont`: {"from": {"-1M"}},
		"not a time: day out of range":          {"to": {"2023-02-29"}},
		"is after to":                           {"from": {"now"}, "to": {"-1h"}},
		`--where: "SOG" is not a condition`:     {"where": {"SOG"}},
		`--attrs: "a,,b" has an empty name`:     {"attrs": {"a,,b"}},
		`--limit: "-1" is not a number`:         {"limit": {"-1"}},
		`--order: "id" is not an order`:         {"order": {"id"}},
	} {
		if err := readAll(v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", v, err, want)
		}
	}
}

func TestAnEmptyValueNeverMeansEverything(t *testing.T) {
	for _, name := range []string{"bbox", "near", "radius", "within", "region", "ids", "from", "to", "id", "where", "attrs", "limit", "order"} {
		if err := readAll(params.Values{name: {""}}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("--%s '': %v", name, err)
		}
	}
}

func FuzzTime(f *testing.F) {
	for _, text := range []string{"2024-01-31T10:05:00.5+01:00", "2024-01-31 9:05", "now-1.5d", "-2h"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := params.Time(text, now)
		if want, plainErr := time.Parse(time.RFC3339, text); plainErr == nil && (err != nil || !got.Equal(want)) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		if err == nil && strings.HasPrefix(text, "-") && got.After(now) {
			t.Fatalf("%v is not in the past", got)
		}
	})
}

func FuzzBox(f *testing.F) {
	f.Add("[170, -10.5, -170, 0]")
	f.Fuzz(func(t *testing.T, text string) {
		sel, err := params.Values{"bbox": {text}}.Selection(params.Environment{Now: now})
		if err == nil && (sel.Box == nil || !sel.Box.Contains(sel.Box.East, sel.Box.North)) {
			t.Fatalf("%+v does not hold its own corner", sel.Box)
		}
	})
}
