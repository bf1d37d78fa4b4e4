package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/octrail/octrail/geo"
)

// readProbes parses a file of queries, and counts by name those of other classes.
// The ids are those of the data.
func readProbes(r io.Reader, ids []string) (probes []probe, skipped map[string]int, err error) {
	records, err := newCSVReader(r).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	if len(records) == 0 {
		return nil, nil, errors.New("the file is empty")
	}
	for i, name := range records[0] {
		records[0][i] = strings.ToLower(name)
	}
	for _, name := range []string{"class", "west", "south", "east", "north", "from", "to", "rows", "seconds_sum"} {
		if !slices.Contains(records[0], name) {
			return nil, nil, fmt.Errorf("the first line lacks the column %s", name)
		}
	}
	classes, skipped := allClasses(), make(map[string]int)
	for i, record := range records[1:] {
		field := func(name string) string {
			if column := slices.Index(records[0], name); column >= 0 {
				return record[column]
			}
			return ""
		}
		c := slices.IndexFunc(classes, func(c class) bool { return strings.EqualFold(c.name, field("class")) })
		if c < 0 {
			skipped[field("class")]++
			continue
		}
		p, err := parseProbe(classes[c], field)
		if err != nil {
			return nil, nil, fmt.Errorf("line %d: %w", i+2, err)
		}
		if p.class.kind == track {
			p.object = slices.Index(ids, p.id)
		}
		probes = append(probes, p)
	}
	if len(probes) == 0 {
		return nil, nil, fmt.Errorf("no query is of a class that the benchmark measures, such as %s; the file has %q", classes[0].name, slices.Sorted(maps.Keys(skipped)))
	}
	return probes, skipped, nil
}

func parseProbe(c class, field func(name string) string) (probe, error) {
	var problems []error
	note := func(name string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	float := func(name string) float64 {
		x, err := strconv.ParseFloat(field(name), 64)
		note(name, err)
		return x
	}
	integer := func(name string) int64 {
		n, err := strconv.ParseInt(field(name), 10, 64)
		note(name, err)
		return n
	}
	micros := func(name string) int64 {
		t, err := parseTime(field(name))
		note(name, err)
		return t.UnixMicro()
	}

	p := probe{class: c, from: micros("from"), to: micros("to"), want: answer{rows: integer("rows")}}
	var err error
	switch c.kind {
	case track:
		if p.id = field("id"); p.id == "" {
			err = errors.New("a track needs an id")
		}
	case nearest:
		p.near, err = geo.NewPosition(float("lon"), float("lat"))
		if p.want.rows > 0 {
			p.want.farthestMetres = float("farthest_m")
		}
	default:
		if p.box, err = geo.NewBox(float("west"), float("south"), float("east"), float("north")); p.box.West > p.box.East {
			err = errors.New("the box crosses the antimeridian, which the peers' queries cannot")
		}
	}
	if c.kind != boxCount && c.kind != nearest {
		p.want.secondsSum = integer("seconds_sum")
	}
	return p, errors.Join(append(problems, err)...)
}
