package importer

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
)

// none stands for a column that a table does not have.
const none = -1

func (im *Importer) lonColumns(columns []string) []int { return candidates(columns, im.Lon, lonRank) }

func (im *Importer) latColumns(columns []string) []int { return candidates(columns, im.Lat, latRank) }

func (im *Importer) timeColumns(columns []string) []int {
	if len(im.Time) > 0 {
		return named(columns, im.Time[0])
	}
	return candidates(columns, "", timeRank)
}

func candidates(columns []string, flag string, rankOf func(name) rank) []int {
	switch {
	case flag != "":
		return named(columns, flag)
	case isExport(columns):
		columns = columns[:exportWidth(columns)]
	}
	return bestRanked(columns, rankOf)
}

func (im *Importer) namesPosition(columns []string) bool {
	lon, _ := im.positionColumns(columns)
	return len(columns) > 1 && lon != none
}

// positionColumns returns the first columns that a position could come from, or none. They may be one.
func (im *Importer) positionColumns(columns []string) (lon, lat int) {
	if im.LatLon == "" {
		if lons, lats := im.lonColumns(columns), im.latColumns(columns); lons != nil && lats != nil {
			return lons[0], lats[0]
		}
		if im.Lon != "" || im.Lat != "" || !im.namesTime(columns) { // a title may well speak of geometry
			return none, none
		}
	}
	both := append(candidates(columns, im.LatLon, pairRank), none)[0]
	return both, both
}

func (im *Importer) namesTime(columns []string) bool { return im.timeColumns(columns) != nil }

// noPosition says why namesPosition is false.
func (im *Importer) noPosition(columns []string) error {
	switch {
	case im.LatLon != "":
		return noSuchColumn(columns, im.pairFlag(), im.LatLon)
	case im.Lon != "" && im.lonColumns(columns) == nil:
		return noSuchColumn(columns, "--lon", im.Lon)
	case im.Lat != "" && im.latColumns(columns) == nil:
		return noSuchColumn(columns, "--lat", im.Lat)
	}
	return fmt.Errorf("no longitude and latitude among the columns %s; name them with --lon and --lat or, if one has both, with --latlon or --lonlat, by their order", quoteAll(columns))
}

func noSuchColumn(columns []string, flag, value string) error {
	return fmt.Errorf("%s %q is not among the columns %s", flag, value, quoteAll(columns))
}

// theColumn returns the one column that a flag names.
func theColumn(columns []string, flag, value string) (int, error) {
	switch found := named(columns, value); len(found) {
	case 0:
		return none, noSuchColumn(columns, flag, value)
	case 1:
		return found[0], nil
	default:
		return none, fmt.Errorf("%s %q could be any of the columns %s; give them different names", flag, value, quoteAll(pick(columns, found)))
	}
}

// only returns the one candidate for a column.
func only(columns []string, candidates []int, what, flag string) (int, error) {
	switch len(candidates) {
	case 0:
		return none, fmt.Errorf("no %s among the columns %s; name it with %s", what, quoteAll(columns), flag)
	case 1:
		return candidates[0], nil
	}
	return none, ambiguous{fmt.Errorf("the %s could be any of the columns %s; choose one with %s", what, quoteAll(pick(columns, candidates)), flag)}
}

// ambiguous is the error of rows that are sound, but could be read in two ways.
type ambiguous struct{ error }

func pick(columns []string, indexes []int) []string {
	picked := make([]string, len(indexes))
	for i, index := range indexes {
		picked[i] = columns[index]
	}
	return picked
}

// choosePosition finds the longitude and latitude, and their hemispheres if
// those have columns of their own.
func (m *mapping) choosePosition(im *Importer, s *sample) (err error) {
	columns := m.table.columns
	if found := pairColumns(im, m.table, s); found != nil || im.LatLon != "" {
		return m.choosePair(im, s, found)
	}
	if !hasPosition(im, m.table, s) {
		return im.noPosition(columns)
	}
	if m.lon.column, err = only(columns, m.table.find(im.Lon, lonRank), "longitude", "--lon"); err != nil {
		return err
	}
	if m.lat.column, err = only(columns, m.table.find(im.Lat, latRank), "latitude", "--lat"); err != nil {
		return err
	}
	if m.lon.column == m.lat.column {
		return fmt.Errorf("the column %q cannot be both --lon and --lat", columns[m.lon.column])
	}
	m.lon.isE7, m.lat.isE7 = isE7(columns[m.lon.column], s.filled(m.lon.column)), isE7(columns[m.lat.column], s.filled(m.lat.column))
	if t := m.table; t.depth(m.lon.column) == 1 && parseName(t.columns[t.keys[m.lon.column].parent]).namesGeometry() { // GeoArrow
		if t.crs != "" {
			return wrongCRS(t.crs)
		}
		m.repeats = append(m.repeats, t.keys[m.lon.column].parent)
	}
	m.dropRepeatedGeometry(s)
	lon, lat := m.lon.findHemisphere(columns, s), m.lat.findHemisphere(columns, s)
	// One such column could be anything, a wind's direction perhaps, unless its name agrees.
	if lon != none && (lat != none || namesHemisphere(columns[lon])) {
		m.lon.hemisphere = lon
	}
	if lat != none && (lon != none || namesHemisphere(columns[lat])) {
		m.lat.hemisphere = lat
	}
	return nil
}

// isE7 recognises Google's latitudeE7, unless someone has divided it and kept the name.
func isE7(column string, cells iter.Seq[string]) bool {
	if !strings.HasSuffix(parseName(column).key, "e7") {
		return false
	}
	for cell := range cells {
		if degrees, _ := parseDecimal(cell, decimalMark(cell)); math.Abs(degrees) > 360 {
			return true
		}
	}
	return false
}

// findHemisphere returns a column beside the coordinate that holds only its axis's letters.
func (c *coordinate) findHemisphere(columns []string, s *sample) int {
	for _, column := range []int{c.column + 1, c.column - 1} {
		if column >= 0 && column < len(columns) && s.only(column, func(cell string) bool { return c.axis.sign(cell) != 0 }) {
			return column
		}
	}
	return none
}

func namesHemisphere(column string) bool {
	n := parseName(column)
	return n.is("", "ns", "ew", "we") || strings.Contains(n.key, "hemi") || n.mentionsLon() || n.mentionsLat()
}

// chooseTime finds the column of the time, or those of the date and the time of day.
func (m *mapping) chooseTime(im *Importer, s *sample) (err error) {
	columns := m.table.columns
	if len(im.Time) > 0 {
		if m.time, err = theColumn(columns, "--time", im.Time[0]); err == nil && len(im.Time) > 1 {
			m.clock, err = theColumn(columns, "--time", im.Time[1])
		}
		return err
	}
	found := m.table.beside(m.lon.column, m.table.find("", timeRank))
	var dates, clocks []int
	for i, column := range m.table.namesAt(0) {
		if column == "" && m.table.keyed {
			continue
		}
		if parseName(column).mentionsDate() && s.only(i, isDateAlone) {
			dates = append(dates, i)
		} else if s.only(i, isClock) {
			clocks = append(clocks, i)
		}
	}
	isHalf := func(i int) bool { return slices.Contains(dates, i) || slices.Contains(clocks, i) }
	if dates != nil && clocks != nil && !slices.ContainsFunc(found, func(i int) bool { return !isHalf(i) }) {
		if len(dates) > 1 || len(clocks) > 1 {
			return fmt.Errorf("the time could be any of the dates %s with any of %s; choose with --time DATE,TIME",
				quoteAll(pick(columns, dates)), quoteAll(pick(columns, clocks)))
		}
		m.time, m.clock = dates[0], clocks[0]
		return nil
	}
	m.time, err = only(columns, found, "time", "--time")
	return err
}

func isClock(cell string) bool {
	_, _, ok := parseClock(cell)
	return ok
}

func isDateAlone(cell string) bool { return !strings.Contains(cell, ":") }

// isExport reports whether the columns begin as those of Octrail's own files. Its
// attributes may have any names, and must not be taken for rivals.
func isExport(columns []string) bool { return exportWidth(columns) > 0 }

func exportWidth(columns []string) int {
	for _, core := range [][]string{{"id", "time", "lon", "lat"}, {"id", "time", "geometry"}} {
		if len(columns) >= len(core) && slices.Equal(columns[:len(core)], core) {
			return len(core)
		}
	}
	return 0
}

// chooseID finds the column of the id. Of columns that merely end in "id", one
// alone may number the rows or the trips, and so may "id" beside any of them.
func chooseID(im *Importer, t *table, s *sample) (int, error) {
	columns, names := t.columns, t.namesAt(0)
	if im.ID != "" {
		return theColumn(columns, "--id", im.ID)
	}
	where := func(is func(name) bool) []int {
		return indexes(names, func(column string) bool { return is(parseName(column)) })
	}
	found := where(name.namesObject)
	if where(func(n name) bool { return n.is("id") }) != nil {
		found = where(func(n name) bool { return n.namesObject() || n.endsInID() })
	}
	if len(found) > 0 && isExport(names) && !s.numbersRows(0) {
		return 0, nil
	}
	if t.keyed && where(name.namesObject) == nil {
		found = append(found, nestedIDs(t)...)
		if own := slices.Index(columns, featureID); found == nil && own >= 0 && !s.numbersRows(own) {
			if found = []int{own}; !t.namedByFile {
				found = append(found, where(name.endsInID)...)
			}
		}
	}
	if len(found) > 0 {
		return only(columns, found, "id", "--id")
	}
	message := "no id among the columns " + quoteAll(columns)
	if possible := indexes(columns, func(column string) bool { return parseName(column).couldBeID() }); possible != nil {
		message = "no column is surely the id, though it could be " + quoteAll(pick(columns, possible))
	}
	return none, errors.New(message + "; name it with --id, or pass --id-value TEXT or --id-from " + strings.Join(im.idSources(), "|"))
}

// nestedIDs returns the least deep columns that name an object from inside another, as vehicle.id does.
func nestedIDs(t *table) (found []int) {
	for depth := 1; depth <= maxKeyDepth && found == nil; depth++ {
		for column, k := range t.keys {
			if t.depth(column) == depth && (parseName(k.name).namesObject() || parseName(t.keys[k.parent].name+"."+k.name).namesObject()) {
				found = append(found, column)
			}
		}
	}
	return found
}
