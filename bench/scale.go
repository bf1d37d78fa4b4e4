package main

import (
	"time"

	"github.com/octrail/octrail/geo"
)

// scale fits the queries, and the peers' layouts, to how far apart an input's points are.
type scale struct {
	classes   []class
	cellUnits int64    // the side of a cell in the peers' sort orders
	periods   []period // each leads a sort order, before the cell
	partition time.Duration
}

type period struct {
	name   string
	length time.Duration
}

const day = 24 * time.Hour

func (b *bench) scale() scale {
	if b.figures.ships {
		return oceanScale()
	}
	return scale{allClasses(), geo.UnitsPerDegree / 50, []period{{"hour", time.Hour}, {"day", day}}, 3 * time.Hour}
}

func oceanScale() scale {
	sizes := map[string]class{
		"small":   {sideMetres: 50_000, window: day},
		"medium":  {sideMetres: 500_000, window: 3 * day},
		"large":   {sideMetres: 3_000_000, window: 14 * day},
		"thin":    {sideMetres: 10_000},
		"count":   {sideMetres: 3_000_000, window: 14 * day},
		"track":   {window: 7 * day},
		"nearest": {window: 6 * time.Hour},
		"latest":  {sideMetres: 1_000_000, window: 6 * time.Hour},
	}
	classes := allClasses()
	for i, c := range classes {
		classes[i].sideMetres, classes[i].window = sizes[c.name].sideMetres, sizes[c.name].window
	}
	return scale{classes, 2 * geo.UnitsPerDegree, []period{{"day", day}, {"week", 7 * day}}, day}
}
