package importer

import (
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/point"
)

// readTimes settles a reader on the texts, and returns what it makes of each.
func readTimes(options Options, texts ...string) ([]string, error) {
	r, err := newTimeReader(&options)
	if err == nil {
		err = r.settle(slices.Values(texts))
	}
	var got []string
	for _, text := range texts {
		if micros, reason := r.parse(text); reason != "" {
			got = append(got, string(reason))
		} else {
			got = append(got, time.UnixMicro(micros).UTC().Format(time.RFC3339Nano))
		}
	}
	return got, err
}

func TestTimesAreReadOrRejectedButNeverGuessed(t *testing.T) {
	oslo := Options{TZ: "Europe/Oslo"}
	for _, c := range []struct {
		options     Options
		texts, want string // lists, with bars between
	}{
		{Options{}, "2024-02-29t23:59:59,9999999z|2024-02-29 1:00 GMT+2|2024-02-29 01:00:00+00", "2024-02-29T23:59:59.999999Z|2024-02-28T23:00:00Z|2024-02-29T01:00:00Z"},
		{Options{}, "2024-01-1|2024-01-10|2024-01-1 12:30 am", "2024-01-01T00:00:00Z|2024-01-10T00:00:00Z|2024-01-01T00:30:00Z"},
		{Options{}, "2023-02-29|2024-13-01|2024-01-01 24:00|2024-01-01 13:00 PM", string(noSuchDate + "|" + noSuchDate + "|" + unreadableTime + "|" + unreadableTime)},
		{Options{}, "2024-01-01 10:00 EST|10:00:00|0000-12-31|0001-01-01T00:00+01", string(unreadableTime + "|" + unreadableTime + "|" + point.TimeRange + "|" + point.TimeRange)},
		{Options{}, "03/04/2021|13/04/2021|31/31/2021", "2021-04-03T00:00:00Z|2021-04-13T00:00:00Z|" + string(noSuchDate)},
		{Options{}, "03.04.2021|04.13.2021", "2021-03-04T00:00:00Z|2021-04-13T00:00:00Z"},
		{Options{DateOrder: "MDY"}, "03/04/2021|13/04/2021|2021/03/04|3 Apr 2021", "2021-03-04T00:00:00Z|" + string(noSuchDate) + "|2021-03-04T00:00:00Z|2021-04-03T00:00:00Z"},
		{Options{DateOrder: "dmy"}, "1/17/25 18:00|31-Jan-24", string(twoDigitYear + "|" + twoDigitYear)},
		{Options{DateOrder: "ymd"}, "03/04/2021", string(unknownOrder)},
		{Options{}, "1717664319|1717664319.1479758|1717664319,5|0|1717664319000", "2024-06-06T08:58:39Z|2024-06-06T08:58:39.147975Z|2024-06-06T08:58:39.5Z|1970-01-01T00:00:00Z|" + string(otherUnit)},
		{Options{}, "1717664319147|1717664319148|1717664319", "2024-06-06T08:58:39.147Z|2024-06-06T08:58:39.148Z|" + string(otherUnit)},
		{Options{}, "1717664319147975", "2024-06-06T08:58:39.147975Z"},
		{oslo, "1717664319147975999", "2024-06-06T08:58:39.147975Z"},
		{Options{TimeFormat: "ns"}, "-1|1999", "1969-12-31T23:59:59.999999Z|1970-01-01T00:00:00.000001Z"},
		{Options{TimeFormat: "%m/%d/%y %H:%M"}, "1/17/25 18:00|3/1/25 0:00|2/29/25 0:00|2025-01-17", "2025-01-17T18:00:00Z|2025-03-01T00:00:00Z|" + string(noSuchDate+"|"+notInFormat)},
		{Options{TimeFormat: "%Y%m%d%H", TZ: "+08:00"}, "2024010108", "2024-01-01T00:00:00Z"},
		{Options{TimeFormat: "%F %R%z", TZ: "+08:00"}, "2024-01-01 01:00+0100", "2024-01-01T00:00:00Z"},
		{oslo, "2024-03-31 01:59|2024-03-31 02:30|2024-03-31 03:00", "2024-03-31T00:59:00Z|" + string(skippedTime) + "|2024-03-31T01:00:00Z"},
		{oslo, "2024-10-27 02:30|2024-10-27 02:30+01:00|2024-10-27 02:30Z", string(repeatedTime) + "|2024-10-27T01:30:00Z|2024-10-27T02:30:00Z"},
	} {
		texts := strings.Split(c.texts, "|")
		if got, err := readTimes(c.options, texts...); err != nil || strings.Join(got, "|") != c.want {
			t.Errorf("%s: got %q, %v; want %s", c.texts, got, err, c.want)
		}
	}
}

func TestTimesWithTwoReadingsStopAndNameTheFlag(t *testing.T) {
	for texts, want := range map[string]string{
		"03/04/2021 08:15|04/04/2021":   "03/04/2021 could have the day or the month first; pass --date-order",
		"01.01.2021":                    "--date-order",
		"13/04/2021|04/13/2021":         "--date-order",
		"19970729200300|19970809192112": "--time-format %Y%m%d%H%M%S,",
		"202401011200":                  "--time-format %Y%m%d%H%M,",
		"2024010112":                    "--time-format %Y%m%d%H,",
		"20240101":                      "--time-format %Y%m%d,",
		"45292.5":                       "serial number",
		"0|1|2":                         "--time-format s",
	} {
		if _, err := readTimes(Options{}, strings.Split(texts, "|")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", texts, err, want)
		}
	}
}

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	for order, layouts := range map[dateOrder][]string{
		"": {
			time.RFC3339Nano, time.DateTime, time.DateOnly, time.RFC1123Z, "2006/1/2 15:04", "20060102T150405.000Z0700",
			"2-Jan-2006 3:04:05PM", "January 2, 2006, 03:04 pm -07:00", "Monday, 2 January 2006",
		},
		dayFirst:   {"02.01.2006 15:04:05,000", "2/1/2006 15:04"},
		monthFirst: {"1/2/2006 3:04:05 PM", "01-02-2006"},
	} {
		c := calendar{order: order}
		var when time.Time
		for range 10_000 {
			if when = when.Add(time.Duration(random.Int64N(int64(time.Hour)))); random.IntN(4) == 0 {
				when = time.UnixMicro(point.MinTime + random.Int64N(point.MaxTime-point.MinTime)).In(time.FixedZone("", (random.IntN(96)-48)*900))
			}
			layout := layouts[random.IntN(len(layouts))]
			text := when.Format(layout)
			want, err := time.Parse(layout, text)
			if got, zoned, reason := c.parse(text); err != nil || reason != "" || got != want.UnixMicro() || zoned != strings.Contains(layout, "07") {
				t.Fatalf("seed %d: %s: got %d, zoned %v, %q; want %d, %v", seed, text, got, zoned, reason, want.UnixMicro(), err)
			}
		}
	}
}

func FuzzCalendarAgreesWithRFC3339(f *testing.F) {
	f.Add("2024-02-29T23:59:59.123456789+05:30", "2024-02-29T00:00:00Z")
	f.Add("2023-02-29T00:00:60Z", "Mon, 2 Feb 2023 1:00 PM")
	strict := regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$`)
	f.Fuzz(func(t *testing.T, text, before string) {
		var fresh, used calendar
		_, _, _ = used.parse(before)
		got, _, reason := fresh.parse(text)
		if again, _, reasonAgain := used.parse(text); got != again || reason != reasonAgain {
			t.Errorf("got %d, %q alone, but %d, %q after another", got, reason, again, reasonAgain)
		}
		if want, err := time.Parse(time.RFC3339, text); strict.MatchString(text) && ((err == nil) != (reason == "") || err == nil && got != want.UnixMicro()) {
			t.Errorf("got %d, %q; want %d, %v", got, reason, want.UnixMicro(), err)
		}
	})
}

func TestZoneAgreesWithTryingEveryInstant(t *testing.T) {
	// Between them: a whole day skipped, a change of half an hour, and a year past the zone's table.
	for name, year := range map[string]int{"Pacific/Apia": 2011, "Australia/Lord_Howe": 2024, "America/New_York": 2100, "Asia/Shanghai": 2008} {
		location, err := loadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		const step, margin = 30 * time.Minute, 48 * time.Hour
		from, to := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(year+1, 1, 9, 0, 0, 0, 0, time.UTC)
		instants := make(map[int64][]int64)
		for utc := from.Add(-margin); utc.Before(to.Add(margin)); utc = utc.Add(step) {
			_, offset := utc.In(location).Zone()
			wall := utc.UnixMicro() + int64(offset)*microsPerSecond
			instants[wall] = append(instants[wall], utc.UnixMicro())
		}
		z := zone{location: location}
		for wall := from; wall.Before(to); wall = wall.Add(step) {
			want := instants[wall.UnixMicro()]
			got, reason := z.toUTC(wall.UnixMicro())
			if reason != []point.Reason{skippedTime, "", repeatedTime}[len(want)] || reason == "" && got != want[0] {
				t.Fatalf("%v in %s: got %d, %q; want %d", wall, name, got, reason, want)
			}
		}
	}
}

func FuzzEpochAgreesWithExactArithmetic(f *testing.F) {
	f.Add("1717664319.1479758", uint8(0))
	f.Add("-1.0000001", uint8(1))
	f.Add("-12", uint8(3))
	f.Add("1e400", uint8(2))
	f.Add("99999999999999999999999", uint8(0))
	plain := regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	f.Fuzz(func(t *testing.T, text string, n uint8) {
		unit := epochUnits[int(n)%len(epochUnits)]
		got, ok := unit.parse(text)
		if !plain.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		exact.Mul(exact, big.NewRat(microsPerSecond, int64(powersOfTen[unit.places])))
		want := new(big.Int).Div(exact.Num(), exact.Denom())
		inRange := func(micros int64) bool { return point.MinTime <= micros && micros <= point.MaxTime }
		if wantInRange := want.IsInt64() && inRange(want.Int64()); !ok || inRange(got) != wantInRange || wantInRange && got != want.Int64() {
			t.Errorf("%s %s: got %d, %v; want %v", text, unit.name, got, ok, want)
		}
	})
}
