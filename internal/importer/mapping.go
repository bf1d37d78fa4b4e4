package importer

import (
	"math"
	"slices"
	"strings"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

const badHemisphere point.Reason = "hemisphere letter is missing or contradicts the sign"

// A mapping turns the records of one table into points.
type mapping struct {
	table    *table
	id       idReader
	time     int // the column of the time, or of the date
	clock    int // the column of the time of day, or none
	times    timeReader
	lon, lat coordinate
	lon360   bool
	mark     byte // the decimal mark of attributes
	attrs    []attr
	unnamed  []int // columns left out for want of a name
	repeats  []int // columns left out because they repeat the position

	// A keyed table may gain columns.
	width       int      // how many have been considered as attributes
	readsNested bool     // some column in use may be inside an object
	awaited     []string // flags that name a column that has not come yet
}

type coordinate struct {
	axis       *axis
	column     int
	hemisphere int   // the column of its letter, or none
	pair       *pair // nil unless the column holds both coordinates
	isE7       bool  // it counts in ten-millionths of a degree
}

// A refusal is why a record made no point.
type refusal struct {
	reason point.Reason
	value  string // the text at fault
	hint   string // what may have gone wrong, if many rows share it
}

// newMapping settles how to read a table from a sample of its rows.
func newMapping(im *Importer, t *table, s *sample) (*mapping, error) {
	m := &mapping{
		table: t, clock: none, times: im.times, lon360: im.Lon360,
		lon: coordinate{axis: &lonAxis, hemisphere: none},
		lat: coordinate{axis: &latAxis, hemisphere: none},
	}
	if err := m.choosePosition(im, s); err != nil {
		return nil, err
	}
	if err := m.chooseTime(im, s); err != nil {
		return nil, err
	}
	var err error
	if m.id, err = newIDReader(im, t, s); err != nil {
		return nil, err
	}
	if err := m.times.settle(s.filled(m.time)); err != nil {
		return nil, err
	}
	m.mark = m.settleMark(s)
	m.readsNested = im.Attrs != nil || im.Rename != nil ||
		slices.ContainsFunc(m.used(), func(column int) bool { return column != none && t.depth(column) > 0 })
	return m, m.chooseAttrs(im, s)
}

// used returns the columns that are not attributes, with none for those that the table lacks.
func (m *mapping) used() []int {
	return append([]int{m.id.column, m.time, m.clock, m.lon.column, m.lat.column, m.lon.hemisphere, m.lat.hemisphere}, m.repeats...)
}

// settleMark takes the decimal mark from the first coordinate that has one. Alone
// among numbers a coordinate cannot be in the thousands, so its 1,234 has one meaning.
func (m *mapping) settleMark(s *sample) byte {
	if m.table.keyed {
		return '.'
	}
	for _, column := range []int{m.lon.column, m.lat.column} {
		for cell := range s.filled(column) {
			if m.lon.pair != nil {
				cell, _, _ = m.lon.pair.split(cell)
			}
			if i := strings.IndexAny(cell, ".,"); i >= 0 && isNumber(strings.Trim(cell, "NSEW° ")) {
				return cell[i]
			}
		}
	}
	return '.'
}

// add appends a record's point to a batch, or says why it cannot. It gives each row
// an id of its own in b.IDs, and leaves b.ID to the queue. The limits on ids and
// attributes are left to the Writer.
func (m *mapping) add(b *point.Batch, cells []string, kinds []cellKind) *refusal {
	text := m.id.text(cells)
	id, reason := m.id.parse(text)
	if reason != "" {
		return &refusal{reason: reason, value: text}
	}
	if text = trim(cells[m.time]); m.clock != none {
		text = joinTime(text, trim(cells[m.clock]))
	}
	micros, reason := m.times.parse(text)
	if reason != "" {
		return &refusal{reason: reason, value: text}
	}
	lonDegrees, reason := m.lon.parse(cells)
	if reason != "" {
		return &refusal{reason: reason, value: cells[m.lon.column]}
	}
	latDegrees, reason := m.lat.parse(cells)
	if reason != "" {
		return &refusal{reason: reason, value: cells[m.lat.column]}
	}
	if m.lon360 && 180 < lonDegrees && lonDegrees <= 360 {
		lonDegrees -= 360
	}
	lon, ok := geo.Lon(lonDegrees)
	if !ok {
		return &refusal{point.LonRange, cells[m.lon.column], positionHint(lonDegrees, latDegrees)}
	}
	lat, ok := geo.Lat(latDegrees)
	if !ok {
		return &refusal{point.LatRange, cells[m.lat.column], positionHint(lonDegrees, latDegrees)}
	}
	b.IDs, b.Time, b.Lon, b.Lat = append(b.IDs, id), append(b.Time, micros), append(b.Lon, lon), append(b.Lat, lat)
	if kinds != nil {
		m.addTyped(b, cells, kinds)
	} else {
		m.addAttrs(b, cells)
	}
	return nil
}

func (m *mapping) addAttrs(b *point.Batch, cells []string) {
	for i := range m.attrs {
		a := &m.attrs[i]
		if v := a.value(cells[a.column], m.mark); v.Kind() != point.KindAbsent {
			a.in(b).Append(b.Len()-1, v)
		}
	}
}

func (m *mapping) addTyped(b *point.Batch, cells []string, kinds []cellKind) {
	for i := range m.attrs {
		if a := &m.attrs[i]; kinds[a.column] != absent {
			if v := a.typedValue(cells[a.column], kinds[a.column]); v.Kind() != point.KindAbsent {
				a.in(b).Append(b.Len()-1, v)
			}
		}
	}
}

// joinTime gives no time for half of one, which would pass for midnight.
func joinTime(date, clock string) string {
	if isMissing(date) || isMissing(clock) {
		return ""
	}
	return date + " " + clock
}

func (c *coordinate) parse(cells []string) (float64, point.Reason) {
	degrees, ok := parsePlainDecimal(cells[c.column], '.')
	if !ok || c.pair != nil {
		var reason point.Reason
		if degrees, reason = c.parseSlowly(cells[c.column]); reason != "" {
			return 0, reason
		}
	}
	if c.isE7 {
		degrees /= 1e7
	}
	if c.hemisphere == none {
		return degrees, ""
	}
	sign := c.axis.sign(trim(cells[c.hemisphere]))
	if sign == 0 || sign > 0 && degrees < 0 {
		return 0, badHemisphere
	}
	return math.Copysign(degrees, sign), ""
}

func (c *coordinate) parseSlowly(cell string) (float64, point.Reason) {
	if c.pair == nil {
		return c.axis.parse(cell)
	}
	lon, lat, reason := c.pair.split(cell)
	switch {
	case reason != "":
		return 0, reason
	case c.axis == &lonAxis:
		return c.axis.parse(lon)
	}
	return c.axis.parse(lat)
}

// positionHint guesses why a position is out of range.
func positionHint(lon, lat float64) string {
	switch {
	case 180 < lon && lon <= 360 && math.Abs(lat) <= 90:
		return "if longitudes run from 0 to 360, pass --lon-360"
	case math.Abs(lon) <= 90 && math.Abs(lat) <= 180:
		return "if longitude and latitude are swapped, so are the rows that were in range: check --lon, --lat and --columns"
	case math.Abs(lon) >= 1000 && math.Abs(lat) >= 1000:
		return "these may be projected metres or packed minutes; convert them to WGS 84 degrees"
	}
	return ""
}
