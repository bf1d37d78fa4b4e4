package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// sweep finds the encounters of a span, without their positions, by their end and their ids.
func sweep(points *point.Batch, during span) (encounters []query.Encounter) {
	for _, meetings := range meetingsByPair(points, during) {
		open := meetings[0]
		for _, m := range meetings[1:] {
			if m.From.Sub(open.To).Microseconds() > meetMicros {
				encounters, open = append(encounters, open), m
			}
			if open.Metres = min(open.Metres, m.Metres); m.To.After(open.To) {
				open.To = m.To
			}
		}
		encounters = append(encounters, open)
	}
	slices.SortFunc(encounters, func(a, b query.Encounter) int {
		return cmp.Or(a.To.Compare(b.To), strings.Compare(a.A, b.A), strings.Compare(a.B, b.B))
	})
	return encounters
}

// meetingsByPair compares each point with all those of the window after it. A pair's meetings are by their start.
func meetingsByPair(points *point.Batch, during span) map[[2]string][]query.Encounter {
	const reachUnits = (meetMetres + 1) / metresPerDegree * 1e7
	rows := slices.SortedFunc(rowsDuring(points, during.from, during.to), func(a, b int) int { return cmp.Compare(points.Time[a], points.Time[b]) })
	meetings := make(map[[2]string][]query.Encounter)
	for i, first := range rows {
		for _, second := range rows[i+1:] {
			if points.Time[second]-points.Time[first] > meetMicros {
				break
			}
			if points.ID[first] == points.ID[second] || math.Abs(float64(points.Lat[first]-points.Lat[second])) > reachUnits {
				continue
			}
			if metres := metresBetween(positionAt(points, first), positionAt(points, second)); metres <= meetMetres {
				a, b := points.IDs[points.ID[first]], points.IDs[points.ID[second]]
				pair := [2]string{min(a, b), max(a, b)}
				meetings[pair] = append(meetings[pair], query.Encounter{
					A: pair[0], B: pair[1], From: time.UnixMicro(points.Time[first]).UTC(), To: time.UnixMicro(points.Time[second]).UTC(), Metres: metres,
				})
			}
		}
	}
	return meetings
}

func sameEncounters(asked span, got, want []query.Encounter) error {
	wrong := fmt.Sprintf("wrong answer to encounters --distance %dm --window %v %v", meetMetres, meetMicros*time.Microsecond, asked)
	for i, w := range want[:min(len(got), len(want))] {
		if g := got[i]; g.A != w.A || g.B != w.B || !g.From.Equal(w.From) || !g.To.Equal(w.To) || math.Abs(g.Metres-w.Metres) > 0.01 {
			return fmt.Errorf("%s: got %+v, want %+v", wrong, g, w)
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%s: got %d rows in the swept span, want %d", wrong, len(got), len(want))
	}
	return nil
}
