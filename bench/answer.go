package main

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// answer sums up a result.
type answer struct {
	rows           int64
	secondsSum     int64   // of the rows' Unix times; not of a count, nor of the nearest, which may tie
	attrsSum       uint64  // of digests of some rows' attributes; likewise
	farthestMetres float64 // of the nearest
	outOfOrder     bool    // a track by time, or the nearest by distance
}

func (a *answer) add(micros ...int64) {
	a.rows += int64(len(micros))
	for _, t := range micros {
		a.secondsSum += floorDiv(t, 1e6)
	}
}

func (a *answer) addPoint(points *point.Batch, row int) {
	a.add(points.Time[row])
	a.addAttrsOf(points, row)
}

func (p probe) check(got answer) error {
	right := got.rows == p.want.rows && !got.outOfOrder
	switch p.class.kind {
	case boxCount:
	case nearest:
		right = right && math.Abs(got.farthestMetres-p.want.farthestMetres) <= 1
	default:
		right = right && got.secondsSum == p.want.secondsSum && got.attrsSum == p.want.attrsSum
	}
	if !right {
		return fmt.Errorf("wrong answer to the %v: got %+v, want %+v", p, got, p.want)
	}
	return nil
}

// reading is the answer to a query, taken row by row.
type reading struct {
	answer
	of         *probe
	lastMicros int64
}

func (r *reading) addRow(micros int64, lon, lat int32) {
	switch r.of.class.kind {
	case track:
		r.outOfOrder = r.outOfOrder || r.rows > 0 && micros < r.lastMicros
		r.lastMicros = micros
	case nearest:
		const roundingMetres = 1e-3
		metres := metresBetween(r.of.near, geo.Position{Lon: lon, Lat: lat})
		r.outOfOrder = r.outOfOrder || metres < r.farthestMetres-roundingMetres
		r.farthestMetres = max(r.farthestMetres, metres)
	}
	r.add(micros)
}

func (p probe) sumUp(batches iter.Seq2[*point.Batch, error]) (answer, error) {
	r := reading{of: &p}
	for b, err := range batches {
		if err != nil {
			return answer{}, err
		}
		if len(b.Attrs) > 0 {
			for row := range b.Time {
				r.addAttrsOf(b, row)
			}
		}
		if p.class.kind == boxRows {
			r.add(b.Time...)
			continue
		}
		for row, micros := range b.Time {
			r.addRow(micros, b.Lon[row], b.Lat[row])
		}
	}
	return r.answer, nil
}

func bruteForce(points *point.Batch, p probe) (a answer) {
	switch p.class.kind {
	case track:
		for row := range rowsDuring(points, p.from, p.to) {
			if points.IDs[points.ID[row]] == p.id {
				a.addPoint(points, row)
			}
		}
	case nearest:
		return bruteNearest(points, p)
	case latest:
		return bruteLatest(points, p)
	default:
		for row, micros := range points.Time {
			if p.holds(micros, points.Lon[row], points.Lat[row]) {
				a.addPoint(points, row)
			}
		}
	}
	return a
}

func bruteNearest(points *point.Batch, p probe) answer {
	var metres []float64
	for row := range rowsDuring(points, p.from, p.to) {
		metres = append(metres, metresBetween(p.near, positionAt(points, row)))
	}
	if len(metres) == 0 {
		return answer{}
	}
	slices.Sort(metres)
	rows := min(len(metres), nearestK)
	return answer{rows: int64(rows), farthestMetres: metres[rows-1]}
}

func bruteLatest(points *point.Batch, p probe) (a answer) {
	last := make(map[uint32]int)
	for row := range rowsDuring(points, p.from, p.to) {
		if old, seen := last[points.ID[row]]; !seen || cmp.Or(cmp.Compare(points.Time[row], points.Time[old]),
			cmp.Compare(points.Lon[row], points.Lon[old]), cmp.Compare(points.Lat[row], points.Lat[old])) > 0 {
			last[points.ID[row]] = row
		}
	}
	for _, row := range last {
		if p.holds(points.Time[row], points.Lon[row], points.Lat[row]) {
			a.addPoint(points, row)
		}
	}
	return a
}

func rowsDuring(points *point.Batch, from, to int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for row, micros := range points.Time {
			if micros >= from && micros < to && !yield(row) {
				return
			}
		}
	}
}

func positionAt(points *point.Batch, row int) geo.Position {
	return geo.Position{Lon: points.Lon[row], Lat: points.Lat[row]}
}
