package geo

// edge is a straight piece of a polygon's border.
//
// Whether a position is inside a polygon follows from whether another is, and how
// many edges a path between them crosses. So that no path runs along an edge or
// through a vertex, every position is taken as nudged: a hair east, and far less
// than that north. Only one that is on an edge could change sides by it, and those
// are looked for first.
type edge struct{ a, b Position }

// turn is positive if p is left of the edge's line, and 0 if it is on it. It is
// twice the area of a triangle within the world, at most 3.6e9 × 1.8e9, so it fits.
func (e edge) turn(p Position) int64 {
	ax, ay := int64(e.a.Lon), int64(e.a.Lat)
	return (int64(e.b.Lon)-ax)*(int64(p.Lat)-ay) - (int64(e.b.Lat)-ay)*(int64(p.Lon)-ax)
}

// hasOnLeft reports whether p, nudged, is left of the edge's line.
func (e edge) hasOnLeft(p Position) bool {
	switch turn := e.turn(p); {
	case turn != 0:
		return turn > 0
	case e.a.Lat != e.b.Lat:
		return e.a.Lat > e.b.Lat
	}
	return e.a.Lon < e.b.Lon
}

// cutsParallel reports whether the edge passes between two nudged positions of one latitude.
func (e edge) cutsParallel(p, q Position) bool {
	return (e.a.Lat > p.Lat) != (e.b.Lat > p.Lat) && e.hasOnLeft(p) != e.hasOnLeft(q)
}

// cutsMeridian reports whether the edge passes between two nudged positions of one longitude.
func (e edge) cutsMeridian(p, q Position) bool {
	return (e.a.Lon > p.Lon) != (e.b.Lon > p.Lon) && e.hasOnLeft(p) != e.hasOnLeft(q)
}

// spansLat and spansLon are a quick first test: most edges of a cell fail both.
func (e edge) spansLat(lat int32) bool { return int64(e.a.Lat-lat)*int64(e.b.Lat-lat) <= 0 }
func (e edge) spansLon(lon int32) bool { return (e.a.Lon > lon) != (e.b.Lon > lon) }

func (e edge) bounds() Box { return e.a.box().union(e.b.box()) }

func (e edge) contains(p Position) bool { return e.turn(p) == 0 && e.bounds().Contains(p.Lon, p.Lat) }

// touches reports whether any of the edge is in a box or on its border.
func (e edge) touches(b Box) bool {
	if !e.bounds().meets(b) {
		return false
	}
	sw, se := e.turn(Position{b.West, b.South}), e.turn(Position{b.East, b.South})
	nw, ne := e.turn(Position{b.West, b.North}), e.turn(Position{b.East, b.North})
	return min(sw, se, nw, ne) <= 0 && max(sw, se, nw, ne) >= 0
}
