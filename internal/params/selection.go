package params

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/query"
)

// Values holds what was given for each parameter, by its flag's name without
// the dashes. It converts from url.Values.
type Values map[string][]string

// Environment is what a selection needs besides its text.
type Environment struct {
	Now  time.Time                                // offsets count from it
	Open func(name string) (io.ReadCloser, error) // for within and ids; nil refuses them
	Note func(text string)                        // is told of what may not be meant; may be nil
}

func (env Environment) note(text string) {
	if env.Note != nil {
		env.Note(text)
	}
}

// Selection reads bbox, near, radius, within, region, from, to, id, ids and where.
func (v Values) Selection(env Environment) (query.Selection, error) {
	parseTime := func(text string) (time.Time, error) { return Time(text, env.Now) }
	box, boxErr := optional(v, "bbox", parseBox)
	circle, circleErr := v.circle()
	within, withinErr := v.regions(env)
	ids, idsErr := v.ids(env)
	from, fromErr := optional(v, "from", parseTime)
	to, toErr := optional(v, "to", parseTime)
	if err := errors.Join(boxErr, circleErr, withinErr, idsErr, fromErr, toErr); err != nil {
		return query.Selection{}, err
	}
	if box != nil && box.West > box.East && int64(box.West)-int64(box.East) < geo.MaxLon {
		env.note("--bbox has west > east, so it goes the long way round, across the antimeridian; the order is west,south,east,north")
	}
	if from != nil && to != nil && from.Equal(*to) {
		env.note("--from and --to are the same moment, and --to is left out, so no time is selected")
	}
	sel := query.Selection{Box: box, Circle: circle, Within: within, From: from, To: to, IDs: ids}
	for _, text := range v["where"] {
		f, err := query.ParseFilter(text)
		if err != nil {
			return query.Selection{}, fmt.Errorf("--where: %w", err)
		}
		sel.Where = append(sel.Where, f)
	}
	return sel, sel.Validate()
}

// Attrs reads attrs: names with commas between, or "none". It may be repeated.
func (v Values) Attrs() (query.Attrs, error) {
	attrs := query.Attrs{Only: len(v["attrs"]) > 0}
	for _, list := range v["attrs"] {
		if strings.EqualFold(strings.TrimSpace(list), "none") {
			continue
		}
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); name == "" {
				return attrs, fmt.Errorf("--attrs: %q has an empty name: write NAME,NAME or none", list)
			}
			attrs.Names = append(attrs.Names, name)
		}
	}
	slices.Sort(attrs.Names)
	attrs.Names = slices.Compact(attrs.Names)
	return attrs, nil
}

// Limit reads limit, and returns nil if it is not given.
func (v Values) Limit() (*int, error) {
	return optional(v, "limit", func(text string) (int, error) {
		limit, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || limit < 0 {
			return 0, fmt.Errorf("%q is not a number of points, from 0 up", text)
		}
		return limit, nil
	})
}

// ByTime reads order, and reports whether it asks for time order.
func (v Values) ByTime() (bool, error) {
	given, err := optional(v, "order", func(text string) (bool, error) {
		if !strings.EqualFold(strings.TrimSpace(text), "time") {
			return false, fmt.Errorf("%q is not an order: the only one is time", text)
		}
		return true, nil
	})
	return given != nil, err
}

// optional parses a parameter that may be given once, and returns nil if it is not.
func optional[T any](v Values, name string, parse func(string) (T, error)) (*T, error) {
	switch texts := v[name]; len(texts) {
	case 0:
		return nil, nil
	case 1:
		value, err := parse(texts[0])
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", name, err)
		}
		return &value, nil
	default:
		return nil, fmt.Errorf("--%s is given %d times, and takes one value", name, len(texts))
	}
}

var degreesSeparator = regexp.MustCompile(`\s*,\s*|\s+`)

// parseDegrees reads a list of numbers, also as copied from GeoJSON, with spaces and brackets.
func parseDegrees(text string, count int, expected string) (degrees []float64, err error) {
	fields := degreesSeparator.Split(strings.Trim(text, "[]() \t\r\n"), -1)
	if len(fields) != count {
		return nil, fmt.Errorf("%q is not %s", text, expected)
	}
	degrees = make([]float64, count)
	for i, field := range fields {
		if degrees[i], err = strconv.ParseFloat(field, 64); err != nil {
			return nil, fmt.Errorf("%q is not a number of degrees", field)
		}
	}
	return degrees, nil
}

func parseBox(text string) (geo.Box, error) {
	edges, err := parseDegrees(text, 4, "four numbers: write west,south,east,north, like -74.1,40.6,-74,40.7")
	if err != nil {
		return geo.Box{}, err
	}
	box, err := geo.NewBox(edges[0], edges[1], edges[2], edges[3])
	if err != nil {
		return box, fmt.Errorf("%w; the order is west,south,east,north", err)
	}
	return box, nil
}
