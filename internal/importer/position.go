package importer

import (
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/octrail/octrail/point"
)

const (
	notPoint point.Reason = "geometry is not a point"
	notPair  point.Reason = "position is not a latitude and a longitude"
)

// A pair reads both coordinates from one cell.
type pair struct {
	lonFirst bool // of two bare numbers; a geometry's longitude is always first
	isBare   bool // the first rows have no geometry

	cell     string // the last that was split, which is wanted twice
	lon, lat string
	reason   point.Reason
}

func (n name) namesGeometry() bool {
	return n.is("geometry", "geom", "thegeom", "wkbgeometry", "wkt", "wkb", "geog", "geography")
}

func (n name) namesLonLat() bool { return n.is("lonlat", "lnglat", "longlat", "longitudelatitude") }

func pairRank(n name) rank {
	if n.namesGeometry() || n.namesLonLat() || n.is("latlon", "latlng", "latlong", "latitudelongitude") {
		return usual
	}
	return unlikely
}

// split returns the text of each coordinate.
func (p *pair) split(cell string) (lon, lat string, reason point.Reason) {
	if cell != p.cell || cell == "" {
		p.cell = cell
		if p.lon, p.lat, p.reason = splitGeometry(trim(cell)); p.reason == notPair {
			if p.lat, p.lon, p.reason = splitNumbers(trim(cell)); p.lonFirst {
				p.lat, p.lon = p.lon, p.lat
			}
		}
	}
	return p.lon, p.lat, p.reason
}

var (
	wktStart     = regexp.MustCompile(`(?i)^(?:SRID=\d+;)?\s*(?:(POINT)\s*(?:ZM|Z|M)?|(?:MULTI|LINES|POLYG|GEOME)\w+)\s*`)
	geoJSONPoint = regexp.MustCompile(`"coordinates"\s*:\s*\[\s*([^\s,\[\]]+)\s*,\s*([^\s,\[\]]+)`)
)

// splitGeometry reads a point in well-known text, hexadecimal well-known binary or
// GeoJSON. It gives notPair for what is none of these.
func splitGeometry(cell string) (lon, lat string, reason point.Reason) {
	inside, isWKT := strings.CutPrefix(cell, "POINT(")
	switch {
	case isWKT:
	case isMissing(cell):
		return "", "", point.NoPosition
	case cell[0] == '{' && strings.Contains(cell, `"coordinates"`):
		if match := geoJSONPoint.FindStringSubmatch(cell); match != nil && strings.Contains(cell, `"Point"`) {
			return match[1], match[2], ""
		}
		return "", "", notPoint
	case strings.HasPrefix(cell, "0101"), strings.HasPrefix(cell, "01e9"), strings.HasPrefix(cell, "01E9"), strings.HasPrefix(cell, "00000000"):
		b, _ := hex.DecodeString(cell) // what comes before a mistake is too short, or enough
		if x, y, ok := wkbPoint(b); ok {
			return strconv.FormatFloat(x, 'f', -1, 64), strconv.FormatFloat(y, 'f', -1, 64), ""
		}
		return "", "", notPoint
	default:
		match := wktStart.FindStringSubmatch(cell)
		if match == nil {
			return "", "", notPair
		} else if match[1] == "" {
			return "", "", notPoint
		}
		inside = strings.TrimPrefix(cell[len(match[0]):], "(")
	}
	inside, closed := strings.CutSuffix(inside, ")")
	lon, rest, _ := strings.Cut(trim(inside), " ")
	if lat, _, _ = strings.Cut(trim(rest), " "); lat == "" || !closed {
		return "", "", point.NoPosition
	}
	return lon, lat, ""
}

// splitNumbers reads "55.5, 12.25", "(55,5; 12,25)", "55.5 N 12.25 E" and the like.
func splitNumbers(cell string) (first, second string, reason point.Reason) {
	cell = strings.Trim(cell, "()[] ")
	for _, separator := range []string{";", "/", ", ", " ", ","} {
		if strings.Count(cell, separator) != 1 {
			continue
		}
		first, second, _ = strings.Cut(cell, separator)
		// 55,5 is more likely one number than two.
		if separator != "," || strings.Contains(cell, ".") {
			return strings.Trim(first, `", `), strings.Trim(second, `", `), ""
		}
	}
	switch words := strings.Fields(strings.ReplaceAll(cell, ", ", " ")); {
	case len(words) == 2:
		return words[0], words[1], ""
	case len(words) == 4 && len(words[1]) == 1 && !isDigit(words[1][0]):
		return words[0] + words[1], words[2] + words[3], ""
	}
	return "", "", notPair
}

func isGeometry(cell string) bool {
	_, _, reason := splitGeometry(cell)
	return reason != notPair
}

func isPoint(cell string) bool {
	_, _, reason := splitGeometry(cell)
	return reason == ""
}

// pairColumns returns the columns that may hold the whole position. A feature's geometry
// comes before any properties, but in delimited text a longitude and a latitude come first.
func pairColumns(im *Importer, t *table, s *sample) []int {
	if im.LatLon != "" {
		return named(t.columns, im.LatLon)
	}
	if im.Lon != "" || im.Lat != "" {
		return nil
	}
	found := t.find("", pairRank)
	if i := slices.IndexFunc(found, func(column int) bool { return t.columns[column] == "geometry" }); i >= 0 {
		found = found[i : i+1]
	}
	isSound := t.keyed && len(found) == 1 && t.crs == "" && s.any(found[0], isPoint)
	if !isSound && t.find("", lonRank) != nil && t.find("", latRank) != nil {
		return nil
	}
	if found == nil && t.keyed {
		for column, k := range t.keys {
			if !k.own && k.parent == none && s.only(column, isGeometry) {
				found = append(found, column)
			}
		}
	}
	return found
}

func (im *Importer) pairFlag() string {
	if im.LonLat != "" {
		return "--lonlat"
	}
	return "--latlon"
}

// choosePair takes the position from one of the candidates for it.
func (m *mapping) choosePair(im *Importer, s *sample, found []int) error {
	t := m.table
	if found == nil {
		return noSuchColumn(t.columns, im.pairFlag(), im.LatLon)
	}
	column, err := only(t.columns, found, "position", im.pairFlag())
	if err != nil {
		return err
	}
	if t.crs != "" && im.LatLon == "" {
		return wrongCRS(t.crs)
	}
	n := parseName(t.columns[column])
	if n.namesGeometry() && im.LatLon == "" && s.only(column, func(cell string) bool { _, _, r := splitNumbers(cell); return r == "" && !isGeometry(cell) }) {
		return fmt.Errorf("the column %q holds two numbers in no known order; pass --latlon if the latitude is first, or else --lonlat", t.columns[column])
	}
	p := &pair{lonFirst: im.LonLat != "" || n.namesLonLat(), isBare: !s.any(column, isGeometry)}
	m.lon.column, m.lon.pair, m.lat.column, m.lat.pair = column, p, column, p
	for c, rankOf := range map[*coordinate]func(name) rank{&m.lon: lonRank, &m.lat: latRank} {
		for _, other := range t.find("", rankOf) {
			if c.isRepeatedIn(other, s) {
				m.repeats = append(m.repeats, other)
			}
		}
	}
	return nil
}

// dropRepeatedGeometry keeps a geometry from being an attribute if it only says
// again what the longitude and latitude do, as that of our GeoParquet does.
func (m *mapping) dropRepeatedGeometry(s *sample) {
	column := slices.Index(m.table.columns, "geometry")
	if column < 0 || !m.table.keyed || !s.only(column, isPoint) {
		return
	}
	p := new(pair)
	lon, lat := coordinate{axis: &lonAxis, column: column, hemisphere: none, pair: p}, coordinate{axis: &latAxis, column: column, hemisphere: none, pair: p}
	if lon.isRepeatedIn(m.lon.column, s) && lat.isRepeatedIn(m.lat.column, s) {
		m.repeats = append(m.repeats, column)
	}
}

// isRepeatedIn reports whether a column only says again what the coordinate does.
func (c *coordinate) isRepeatedIn(column int, s *sample) bool {
	const rounding = 1e-7
	for _, rec := range s.records {
		if max(column, c.column) >= len(rec.cells) {
			continue
		}
		mine, reason := c.parse(rec.cells)
		if other, _ := c.axis.parse(rec.cells[column]); reason == "" && math.Abs(mine-other) > rounding {
			return false
		}
	}
	return true
}

// hasPosition reports whether a table has any columns that the position could come from.
func hasPosition(im *Importer, t *table, s *sample) bool {
	return pairColumns(im, t, s) != nil || im.LatLon == "" && t.find(im.Lon, lonRank) != nil && t.find(im.Lat, latRank) != nil
}
