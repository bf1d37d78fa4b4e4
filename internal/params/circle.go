package params

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/octrail/octrail/geo"
)

var distanceSyntax = regexp.MustCompile(`^((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)$`)

// circle reads near and radius, and returns nil if neither is given.
func (v Values) circle() (*geo.Circle, error) {
	center, nearErr := optional(v, "near", parsePosition)
	metres, radiusErr := optional(v, "radius", parseMetres)
	switch err := errors.Join(nearErr, radiusErr); {
	case err != nil || center == nil && metres == nil:
		return nil, err
	case metres == nil:
		return nil, errors.New("--near needs a --radius, like 500m")
	case center == nil:
		return nil, errors.New("--radius needs a centre: give --near LON,LAT")
	}
	return &geo.Circle{Center: *center, Metres: *metres}, nil
}

func parsePosition(text string) (geo.Position, error) {
	degrees, err := parseDegrees(text, 2, "two numbers: write lon,lat, like -74.04,40.69")
	if err != nil {
		return geo.Position{}, err
	}
	p, err := geo.NewPosition(degrees[0], degrees[1])
	if err != nil {
		return p, fmt.Errorf("%w; the order is lon,lat", err)
	}
	return p, nil
}

// parseMetres reads a distance. One with no unit is in metres, as all distances that are printed are.
func parseMetres(text string) (float64, error) {
	units := map[string]float64{"": 1, "m": 1, "km": 1000, "ft": 0.3048, "mi": 1609.344, "nm": 1852, "nmi": 1852}
	if m := distanceSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); m != nil && units[m[2]] != 0 {
		if number, err := strconv.ParseFloat(m[1], 64); err == nil {
			return number * units[m[2]], nil
		}
	}
	return 0, fmt.Errorf("%q is not a distance like 500m or 1.5km; the units are m, km, ft, mi and nmi", text)
}
