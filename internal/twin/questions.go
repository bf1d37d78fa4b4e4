package twin

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// These rank and sum by geo.Distance, so that they break ties as the store does. Its
// own tests hold it against metresBetween.

func positionOf(p point.Point) geo.Position {
	position, _ := geo.NewPosition(p.Lon, p.Lat) // it has been stored
	return position
}

func distance(a, b point.Point) float64 { return geo.Distance(positionOf(a), positionOf(b)) }

// tracks returns each object's selected points in time order, by id.
func (s *Store) tracks(sel query.Selection) (tracks [][]point.Point) {
	byID := make(map[string][]point.Point)
	for _, p := range s.Select(sel) {
		byID[p.ID] = append(byID[p.ID], p)
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		tracks = append(tracks, byID[id])
	}
	return tracks
}

// Ends returns each object's first or last selected point, by id.
func (s *Store) Ends(sel query.Selection, first bool) (ends []point.Point) {
	for _, track := range s.tracks(sel) {
		if !first {
			slices.Reverse(track)
		}
		ends = append(ends, track[0])
	}
	return ends
}

// Latest answers the question, which must have an At if it has a MaxAge.
func (s *Store) Latest(sel query.Selection, want query.Latest) (latest []point.Point) {
	// A last point before From is not selected, and only interpolating looks past At.
	times, narrowed := query.Selection{From: sel.From}, sel
	if want.At != nil && !want.Interpolate {
		times.To = new(want.At.Add(time.Microsecond))
		narrowed.To = cmp.Or(sel.To, times.To)
	}
	selected := s.Select(narrowed)
	for _, track := range s.tracks(times) {
		end := slices.IndexFunc(track, func(p point.Point) bool {
			return want.At != nil && p.Time.After(*want.At) || sel.To != nil && !p.Time.Before(*sel.To)
		})
		if end < 0 {
			end = len(track)
		}
		if end == 0 {
			continue
		}
		p := track[end-1]
		if _, found := slices.BinarySearchFunc(selected, p, compare); !found || want.MaxAge > 0 && p.Time.Before(want.At.Add(-want.MaxAge)) {
			continue
		}
		if want.Interpolate && end < len(track) {
			fraction := float64(want.At.UnixMicro()-p.Time.UnixMicro()) / float64(track[end].Time.UnixMicro()-p.Time.UnixMicro())
			position := geo.Between(positionOf(p), positionOf(track[end]), fraction)
			p.Time, p.Lon, p.Lat = want.At.UTC(), geo.Degrees(position.Lon), geo.Degrees(position.Lat)
		}
		latest = append(latest, p)
	}
	return latest
}

// Nearest answers the question.
func (s *Store) Nearest(sel query.Selection, want query.Nearest) (nearest []point.Point) {
	var points []point.Point
	if want.Latest != nil {
		points = s.Latest(sel, *want.Latest)
	} else {
		points = s.Select(sel)
	}
	slices.SortFunc(points, func(a, b point.Point) int {
		return cmp.Or(cmp.Compare(geo.Distance(want.Near, positionOf(a)), geo.Distance(want.Near, positionOf(b))), compare(a, b))
	})
	for _, p := range points {
		if len(nearest) < want.K && (!want.Objects || !slices.ContainsFunc(nearest, func(other point.Point) bool { return other.ID == p.ID })) {
			nearest = append(nearest, p)
		}
	}
	return nearest
}

// Tracks answers the question, and sums up each track.
func (s *Store) Tracks(sel query.Selection, want query.Track) (points []point.Point, summaries []query.TrackSummary) {
	for _, track := range s.tracks(sel) {
		if want.MaxSpeed > 0 {
			track = plausible(track, want.MaxSpeed)
		}
		if every := want.Every.Microseconds(); every > 0 {
			track = slices.CompactFunc(track, func(a, b point.Point) bool {
				return lowerEdge(a.Time.UnixMicro(), every) == lowerEdge(b.Time.UnixMicro(), every)
			})
		}
		sum := query.TrackSummary{ID: track[0].ID, Points: int64(len(track)), From: track[0].Time, To: track[len(track)-1].Time}
		for i := range len(track) - 1 {
			sum.Metres += distance(track[i], track[i+1])
		}
		points, summaries = append(points, track...), append(summaries, sum)
	}
	return points, summaries
}

func plausible(track []point.Point, speed float64) []point.Point {
	follow := func(points []point.Point) (kept []point.Point) {
		for i, p := range points {
			if i == 0 || distance(kept[len(kept)-1], p) <= speed*float64(p.Time.UnixMicro()-kept[len(kept)-1].Time.UnixMicro())/1e6 {
				kept = append(kept, p)
			}
		}
		return kept
	}
	opening, first := track[:min(len(track), 16)], 0
	for start := range opening {
		if len(follow(opening[start:])) > len(follow(opening[first:])) {
			first = start
		}
	}
	return follow(track[first:])
}

func lowerEdge(value, size int64) int64 { return value - (value%size+size)%size }

// regionsOf names, in order, the regions of a selection that hold a point.
func regionsOf(sel query.Selection, p point.Point) (names []string) {
	position := positionOf(p)
	if !InPlace(sel, position.Lon, position.Lat) {
		return nil
	}
	if sel.Within == nil {
		return []string{""}
	}
	for _, region := range sel.Within.List() {
		if slices.ContainsFunc(region.Polygons, func(polygon geo.Polygon) bool { return inPolygon(polygon, position) }) {
			names = append(names, region.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Visits answers the question, which must have a Gap.
func (s *Store) Visits(sel query.Selection, want query.Visits) (visits []query.Visit) {
	for _, track := range s.tracks(query.Selection{From: sel.From, To: sel.To, IDs: sel.IDs, Where: sel.Where}) {
		var open map[string]int // places in visits
		for i, p := range track {
			stays := make(map[string]int)
			for _, name := range regionsOf(sel, p) {
				place, found := open[name]
				if !found || p.Time.After(track[i-1].Time.Add(want.Gap)) {
					place, visits = len(visits), append(visits, query.Visit{ID: p.ID, Region: name, From: p.Time})
				}
				visits[place].To, visits[place].Points, stays[name] = p.Time, visits[place].Points+1, place
			}
			open = stays
		}
	}
	slices.SortStableFunc(visits, func(a, b query.Visit) int {
		return cmp.Or(strings.Compare(a.ID, b.ID), a.From.Compare(b.From), strings.Compare(a.Region, b.Region))
	})
	return visits
}

// Encounters answers the question by trying every pair of points.
func (s *Store) Encounters(sel query.Selection, want query.Encounters) (encounters []query.Encounter) {
	named := sel.IDs
	sel.IDs = nil
	tracks := s.tracks(sel)
	for i, a := range tracks {
		for _, b := range tracks[i+1:] {
			if len(named) == 0 || slices.Contains(named, a[0].ID) || slices.Contains(named, b[0].ID) {
				encounters = append(encounters, encountersOf(a, b, want)...)
			}
		}
	}
	slices.SortStableFunc(encounters, func(a, b query.Encounter) int { return a.To.Compare(b.To) })
	return slices.DeleteFunc(encounters, func(e query.Encounter) bool { return e.To.Before(e.From.Add(want.MinDuration)) })
}

func encountersOf(trackA, trackB []point.Point, want query.Encounters) (encounters []query.Encounter) {
	type meeting struct {
		from, to time.Time
		metres   float64
		a        point.Point
	}
	var meetings []meeting
	for _, a := range trackA {
		for _, b := range trackB {
			m := meeting{from: a.Time, to: b.Time, a: a}
			if m.from.After(m.to) {
				m.from, m.to = m.to, m.from
			}
			if m.to.Sub(m.from) > want.Window {
				continue
			}
			if m.metres = distance(a, b); m.metres <= want.Metres+1e-6 {
				meetings = append(meetings, m)
			}
		}
	}
	slices.SortFunc(meetings, func(x, y meeting) int { return x.from.Compare(y.from) })
	for len(meetings) > 0 {
		n, to := 0, meetings[0].to
		for ; n < len(meetings) && !meetings[n].from.After(to.Add(want.Window)); n++ {
			to = slices.MaxFunc([]time.Time{to, meetings[n].to}, time.Time.Compare)
		}
		closest := slices.MinFunc(meetings[:n], func(x, y meeting) int { return cmp.Or(cmp.Compare(x.metres, y.metres), compare(x.a, y.a)) })
		encounters = append(encounters, query.Encounter{
			A: trackA[0].ID, B: trackB[0].ID, From: meetings[0].from, To: to, Metres: closest.metres, Lon: closest.a.Lon, Lat: closest.a.Lat,
		})
		meetings = meetings[n:]
	}
	return encounters
}

// CountBy answers the question.
func (s *Store) CountBy(sel query.Selection, g query.Grouping) (buckets []query.Bucket) {
	members := make(map[query.Key][]string)
	if g.By == query.ByNothing {
		members[query.Key{}] = nil
	}
	for _, p := range s.Select(sel) {
		for _, key := range keysOf(sel, g, p) {
			members[key] = append(members[key], p.ID)
		}
	}
	for key, ids := range members {
		if g.Distinct {
			ids = slices.Compact(slices.Sorted(slices.Values(ids)))
		}
		buckets = append(buckets, query.Bucket{Key: key, Count: int64(len(ids))})
	}
	slices.SortFunc(buckets, func(a, b query.Bucket) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Lon, b.Lon), cmp.Compare(a.Lat, b.Lat),
			cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y), compareValues(a.Value, b.Value))
	})
	if g.Top == 0 {
		return buckets
	}
	slices.SortStableFunc(buckets, func(a, b query.Bucket) int { return cmp.Compare(b.Count, a.Count) })
	return buckets[:min(len(buckets), g.Top)]
}

func keysOf(sel query.Selection, g query.Grouping, p point.Point) (keys []query.Key) {
	var key query.Key
	switch g.By {
	case query.ByNothing:
	case query.ByID:
		key.Value = point.Text(p.ID)
	case query.ByTime:
		key.Time = time.UnixMicro(lowerEdge(p.Time.UnixMicro(), g.Interval.Microseconds())).UTC()
	case query.ByCell:
		size, position := int64(math.Round(g.Degrees*1e7)), positionOf(p)
		key.Lon, key.Lat = float64(lowerEdge(int64(position.Lon), size))/1e7, float64(lowerEdge(int64(position.Lat), size))/1e7
	case query.ByTile:
		tile := geo.TileAt(g.Zoom, positionOf(p))
		key.X, key.Y = tile.X, tile.Y
	case query.ByAttr:
		if key.Value = p.Attrs[g.Attr]; key.Value.Kind() == point.KindFloat && key.Value.Float() == math.Round(key.Value.Float()) {
			key.Value = point.Int(int64(key.Value.Float()))
		}
	case query.ByRegion:
		for _, name := range regionsOf(sel, p) {
			keys = append(keys, query.Key{Value: point.Text(name)})
		}
		return keys
	}
	return []query.Key{key}
}

func compareValues(a, b point.Value) int {
	rank := map[point.Kind]int{point.KindInt: 1, point.KindFloat: 1, point.KindBool: 2, point.KindText: 3}
	return cmp.Or(cmp.Compare(rank[a.Kind()], rank[b.Kind()]),
		cmp.Compare(a.Float(), b.Float()), cmp.Compare(a.Int(), b.Int()), strings.Compare(a.String(), b.String()))
}
