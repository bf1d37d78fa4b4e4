package params

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/query"
)

const defaultK = 10

// Track reads max-speed and every.
func (v Values) Track() (query.Track, error) {
	speed, speedErr := withDefault(v, "max-speed", 0, parseSpeed)
	every, everyErr := withDefault(v, "every", 0, parseLength)
	track := query.Track{MaxSpeed: speed, Every: every}
	return track, errors.Join(speedErr, everyErr, track.Validate())
}

// Gap reads gap.
func (v Values) Gap() (time.Duration, error) {
	return withDefault(v, "gap", query.DefaultGap, parseLength)
}

// Latest reads at and max-age.
func (v Values) Latest(now time.Time) (query.Latest, error) {
	at, atErr := optional(v, "at", func(text string) (time.Time, error) { return Time(text, now) })
	age, ageErr := withDefault(v, "max-age", 0, parseLength)
	return query.Latest{At: at, MaxAge: age}, errors.Join(atErr, ageErr)
}

// Nearest reads near and k. It also returns the values to read the selection from,
// in which near makes a circle only if there is a radius.
func (v Values) Nearest() (query.Nearest, Values, error) {
	near, nearErr := optional(v, "near", parsePosition)
	k, kErr := withDefault(v, "k", defaultK, parseCount)
	if err := errors.Join(nearErr, kErr); err != nil {
		return query.Nearest{}, nil, err
	}
	if near == nil {
		return query.Nearest{}, nil, errors.New("nearest to what? Give --near LON,LAT")
	}
	if v = maps.Clone(v); len(v["radius"]) == 0 {
		delete(v, "near")
	}
	return query.Nearest{Near: *near, K: k}, v, nil
}

// Grouping reads by and top.
func (v Values) Grouping() (query.Grouping, error) {
	grouping, byErr := withDefault(v, "by", query.Grouping{}, parseBy)
	top, topErr := withDefault(v, "top", 0, parseCount)
	if grouping.Top = top; top > 0 && len(v["by"]) == 0 {
		return grouping, errors.New("--top needs --by, which says what to rank")
	}
	return grouping, errors.Join(byErr, topErr)
}

// Encounters reads distance, window and min-duration.
func (v Values) Encounters() (query.Encounters, error) {
	metres, metresErr := withDefault(v, "distance", 100, parseMetres)
	window, windowErr := withDefault(v, "window", time.Minute, Duration)
	least, leastErr := withDefault(v, "min-duration", 0, Duration)
	limits := query.Encounters{Metres: metres, Window: window, MinDuration: least}
	return limits, errors.Join(metresErr, windowErr, leastErr, limits.Validate())
}

// After reads after.
func (v Values) After() (string, error) {
	return withDefault(v, "after", "", func(text string) (string, error) {
		if text = strings.TrimSpace(text); text == "" {
			return "", errors.New("the token is empty")
		}
		return text, nil
	})
}

func withDefault[T any](v Values, name string, otherwise T, parse func(string) (T, error)) (T, error) {
	given, err := optional(v, name, parse)
	if given == nil {
		return otherwise, err
	}
	return *given, nil
}

func parseBy(text string) (g query.Grouping, err error) {
	kind, detail, hasDetail := strings.Cut(text, "=")
	switch kind, detail = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(detail); {
	case kind == "id" && !hasDetail:
		g.By = query.ByID
	case kind == "region" && !hasDetail:
		g.By = query.ByRegion
	case kind == "time" && detail != "":
		g.By = query.ByTime
		g.Interval, err = parseLength(detail)
	case kind == "cell" && detail != "":
		g.By = query.ByCell
		if g.Degrees, err = strconv.ParseFloat(strings.TrimSuffix(detail, "°"), 64); err != nil {
			err = fmt.Errorf("%q is not a number of degrees, like 0.01", detail)
		}
	case kind == "tile" && detail != "":
		g.By = query.ByTile
		if g.Zoom, err = strconv.Atoi(detail); err != nil {
			err = fmt.Errorf("%q is not a zoom level, like 12", detail)
		}
	case kind == "attr" && detail != "":
		g.By, g.Attr = query.ByAttr, detail
	default:
		err = fmt.Errorf("%q is none of id, region, time=1h, cell=0.01, tile=12 and attr=NAME", text)
	}
	if err != nil {
		return g, err
	}
	return g, g.Validate()
}

// parseLength reads a Duration for which 0 would mean nothing.
func parseLength(text string) (time.Duration, error) {
	d, err := Duration(text)
	if err == nil && d < time.Microsecond {
		return 0, fmt.Errorf("%q is too short: the least is 1us", text)
	}
	return d, err
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number, from 1 up", text)
	}
	return n, nil
}

// parseSpeed reads a speed. One with no unit is in metres a second.
func parseSpeed(text string) (float64, error) {
	units := map[string]float64{"": 1, "m/s": 1, "km/h": 1000.0 / 3600, "kn": 1852.0 / 3600, "mph": 1609.344 / 3600}
	lower := strings.ToLower(strings.TrimSpace(text))
	number := strings.TrimRight(lower, "abcdefghijklmnopqrstuvwxyz/")
	speed, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if speed *= units[lower[len(number):]]; err != nil || speed <= 0 || math.IsInf(speed, 0) {
		return 0, fmt.Errorf("%q is not a speed above 0, like 50 or 180km/h; the units are m/s, km/h, kn and mph", text)
	}
	return speed, nil
}
