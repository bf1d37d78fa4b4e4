package query_test

import (
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func filter(name string, op query.Op, values ...point.Value) query.Filter {
	return query.Filter{Name: name, Op: op, Values: values}
}

var conditions = map[string]query.Filter{
	"SOG > 10":              filter("SOG", query.Greater, point.Int(10)),
	" SOG>=-1.5e1 ":         filter("SOG", query.GreaterOrEqual, point.Float(-15)),
	"gx:speed <= .5":        filter("gx:speed", query.LessOrEqual, point.Float(0.5)),
	"Time in port < 3":      filter("Time in port", query.Less, point.Int(3)),
	"name < M":              filter("name", query.Less, point.Text("M")),
	"Ship type = Tug boat":  filter("Ship type", query.Equal, point.Text("Tug boat")),
	"to = Rock and Roll":    filter("to", query.Equal, point.Text("Rock and Roll")),
	"to = Bergen, Norway":   filter("to", query.Equal, point.Text("Bergen, Norway")),
	"name = O'Brien":        filter("name", query.Equal, point.Text("O'Brien")),
	"url = a?b=c":           filter("url", query.Equal, point.Text("a?b=c")),
	"code == 007":           filter("code", query.Equal, point.Int(7), point.Text("007")),
	"code = '007'":          filter("code", query.Equal, point.Text("007")),
	"code = NaN":            filter("code", query.Equal, point.Text("NaN")),
	"code = 0x1p4":          filter("code", query.Equal, point.Text("0x1p4")),
	`note != ""`:            filter("note", query.NotEqual, point.Text("")),
	"moored <> TRUE":        filter("moored", query.NotEqual, point.Bool(true), point.Text("TRUE")),
	`"a>b" = 'x and y > 1'`: filter("a>b", query.Equal, point.Text("x and y > 1")),
	"kind in (bus,tram)":    filter("kind", query.Equal, point.Text("bus"), point.Text("tram")),
	"k NOT IN( 'a,b' , 2 )": filter("k", query.NotEqual, point.Text("a,b"), point.Int(2), point.Text("2")),
	"k in (Tug (small))":    filter("k", query.Equal, point.Text("Tug (small)")),
}

func TestConditionsAreReadAsTyped(t *testing.T) {
	for text, want := range conditions {
		if got, err := query.ParseFilter(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}

var mistakes = map[string]string{
	"":                                 "not a condition",
	"SOG":                              "not a condition",
	"SOG >":                            "not a condition",
	"> 10":                             "not a condition",
	"SOG => 10":                        "not a condition",
	"'' = 1":                           "names no attribute",
	"k in ()":                          "empty item",
	"k in (a,,b)":                      "empty item",
	"k in (a,)":                        "empty item",
	"a > 1 and b < 2":                  "several conditions",
	"a=1&&b=2":                         "several conditions",
	"a = 1, b = 2":                     "several conditions",
	"a = 'x' AND b = 'y'":              "several conditions",
	"a > 1 or b in (2,3)":              "several conditions",
	"a in (1,2) and b in (3)":          "several conditions",
	"5 < SOG < 10":                     "several conditions",
	"name = 'Ane":                      "quote that does not close",
	"name in ('a' 'b')":                "quote that does not close",
	"name = K\xf8ge":                   "not UTF-8",
	"\xe5r = 1":                        "not UTF-8",
	strings.Repeat("n", 257) + " = 10": "limit of 256 bytes",
}

func TestAMistakenConditionIsRefusedRatherThanMatchingNothing(t *testing.T) {
	for text, want := range mistakes {
		if got, err := query.ParseFilter(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %+v, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzParseFilter(f *testing.F) {
	for text := range conditions {
		f.Add(text)
	}
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := query.ParseFilter(text)
		if err != nil {
			return
		}
		if err := (query.Selection{Where: []query.Filter{got}}).Validate(); err != nil || !strings.Contains(text, got.Name) {
			t.Fatalf("%+v: %v", got, err)
		}
		inclusive := got.Op == query.Equal || got.Op == query.LessOrEqual || got.Op == query.GreaterOrEqual
		if got.Matches(got.Values[0]) != inclusive {
			t.Fatalf("%+v is wrong about its own value", got)
		}
	})
}

// plainOrder compares numbers as exact fractions.
func plainOrder(a, b point.Value) (order int, ok bool) {
	exact := func(v point.Value) *big.Rat {
		switch v.Kind() {
		case point.KindInt:
			return big.NewRat(v.Int(), 1)
		case point.KindFloat:
			return new(big.Rat).SetFloat64(v.Float())
		}
		return nil
	}
	if x, y := exact(a), exact(b); x != nil && y != nil {
		return x.Cmp(y), true
	}
	return strings.Compare(a.String(), b.String()), a.Kind() == b.Kind()
}

func TestMatchesAgreesWithExactArithmetic(t *testing.T) {
	values := []point.Value{point.Bool(false), point.Bool(true), point.Text(""), point.Text("1"), point.Text("true"), point.Text("é")}
	for _, i := range []int64{math.MinInt64, math.MinInt64 + 1, -1<<53 - 1, -1, 0, 1, 1 << 53, 1<<53 + 1, math.MaxInt64} {
		values = append(values, point.Int(i), point.Float(float64(i)), point.Float(float64(i)+0.5))
	}
	values = append(values, point.Float(math.Copysign(0, -1)), point.Float(1e300))
	for _, a := range values {
		for _, b := range values {
			order, ok := plainOrder(a, b)
			for op, want := range map[query.Op]bool{
				query.Equal: ok && order == 0, query.NotEqual: !ok || order != 0,
				query.Less: ok && order < 0, query.LessOrEqual: ok && order <= 0,
				query.Greater: ok && order > 0, query.GreaterOrEqual: ok && order >= 0,
			} {
				f := filter("n", op, b)
				if f.Matches(a) != want {
					t.Errorf("%#v, comparison %d, %#v: want %v", a, op, b, want)
				}
				if f.Matches(point.Value{}) {
					t.Errorf("an absent value matches %+v", f)
				}
			}
		}
	}
}

func TestAListMatchesAnyOrNoneOfItsValues(t *testing.T) {
	for v, listed := range map[point.Value]bool{point.Float(1): true, point.Text("b"): true, point.Int(2): false} {
		in, notIn := filter("n", query.Equal, point.Int(1), point.Text("b")), filter("n", query.NotEqual, point.Int(1), point.Text("b"))
		if in.Matches(v) != listed || notIn.Matches(v) == listed {
			t.Errorf("%v: in %v, not in %v", v, in.Matches(v), notIn.Matches(v))
		}
	}
}

func TestSpanKeepsToTheYearsThatCanBeStored(t *testing.T) {
	early, late := new(time.Unix(-1<<60, 0)), new(time.Unix(1<<60, 0))
	for _, c := range []struct {
		sel      query.Selection
		from, to int64
	}{
		{query.Selection{}, point.MinTime, point.MaxTime + 1},
		{query.Selection{From: early, To: late}, point.MinTime, point.MaxTime + 1},
		{query.Selection{To: early}, point.MinTime, point.MinTime},
		{query.Selection{From: late}, point.MaxTime + 1, point.MaxTime + 1},
		{query.Selection{From: new(time.Unix(0, 0)), To: new(time.Unix(0, 1999))}, 0, 1},
	} {
		if from, to := c.sel.Span(); from != c.from || to != c.to {
			t.Errorf("%v to %v: got %d to %d, want %d to %d", c.sel.From, c.sel.To, from, to, c.from, c.to)
		}
	}
}

func TestABadSelectionNamesItsCause(t *testing.T) {
	one := point.Int(1)
	for want, sel := range map[string]query.Selection{
		"box: south":          {Box: &geo.Box{South: 1}},
		"is after to":         {From: new(time.Unix(1, 0)), To: new(time.Unix(0, 0))},
		"id is empty":         {IDs: []string{"a", ""}},
		"limit of 256":        {IDs: []string{strings.Repeat("a", 257)}},
		"not UTF-8":           {IDs: []string{"\xff"}},
		"no known comparison": {Where: []query.Filter{filter("n", 0, one)}},
		"has 0 values":        {Where: []query.Filter{filter("n", query.Equal)}},
		"has 2 values":        {Where: []query.Filter{filter("n", query.Less, one, one)}},
		"absent value":        {Where: []query.Filter{filter("n", query.Equal, point.Value{})}},
		"NaN":                 {Where: []query.Filter{filter("n", query.Less, point.Float(math.NaN()))}},
	} {
		if err := sel.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
