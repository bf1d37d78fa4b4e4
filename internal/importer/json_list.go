package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/octrail/octrail/point"
)

const severalLists point.Reason = "the object has several lists of points (take out one at a time, as by jq .NAME)"

var errNoHeader = errors.New("the rows are arrays, with no header; name their values with --columns, such as --columns id,time,lon,lat")

// A list is an array of rows. Many services put one in an object, beside what they say of it.
type list struct {
	isInner  bool // its rows are not searched for lists in turn
	text     string
	at       int                   // where text begins in that of the outermost object
	columns  []string              // for rows that are arrays
	complete func([]field) []field // adds to a row what the object around it says; may be nil
	crs      string                // as the object around it defines it

	worth    worth
	hasRival bool     // another list in the object is worth as much
	isTimed  bool     // the object around it has a time, which any list's rows can take
	first    []member // its first row with a position, if that is a plain record
}

// An object's rows are in the list that is worth most.
type worth int

const (
	noRowsAtAll worth = iota
	ofPlaces          // positions with no time, such as a route's stops
	ofPoints
	ofFeatures // what GeoJSON has beside them is not data
)

// better returns the list that is worth more. Either may be nil.
func better(a, b *list) *list {
	switch {
	case a == nil || b != nil && b.worth > a.worth:
		return b
	case b != nil && b.worth == a.worth && a.worth != noRowsAtAll:
		a.hasRival = true
	}
	return a
}

// The columns of OpenSky's state vectors and of readsb's traces, by their documentation.
const (
	openSkyColumns = "icao24 callsign origin_country time_position last_contact longitude latitude baro_altitude on_ground " +
		"velocity true_track vertical_rate sensors geo_altitude squawk spi position_source category"
	traceColumns = "seconds lat lon alt_baro gs track flags baro_rate details source alt_geom geom_rate ias roll"
)

// findList returns the list of rows in an object, or nil if the object is a row itself.
func (j *jsonReader) findList(members []member, depth int) *list {
	if len(members) > maxKeys || isFeature(members) || !slices.ContainsFunc(members, mayHoldList) || j.run.im.namesPosition(namesOf(members)) {
		return nil
	}
	var best *list
	hasPosition, isTimed := j.hasPosition(members), false
	for _, m := range members {
		l := j.asList(m, members, depth)
		// A fix may carry its route, whose places must not take its id and time.
		if l == nil || hasPosition && l.worth == ofPlaces && !slices.ContainsFunc(l.first, isID) && named(namesOf(l.first), j.run.im.ID) == nil {
			continue
		}
		if best == nil {
			isTimed = j.namesTime(members)
		}
		if l.isTimed = isTimed; isTimed && l.worth == ofPlaces {
			l.worth = ofPoints
		}
		best = better(best, l)
	}
	if best != nil {
		if best.crs = get(members, "crs"); best.first != nil {
			best.complete = j.inherit(members, best.first)
		}
	}
	if depth == 2 || hasPosition {
		return best
	}
	for _, m := range members {
		if l := j.findList(j.json.object(m.value), depth+1); l != nil {
			l.at += m.at
			best = better(best, l)
		}
	}
	return best
}

// refusal says why a list that has been found cannot be read, if it cannot.
func (j *jsonReader) refusal(l *list) point.Reason {
	switch {
	case l.hasRival:
		return severalLists
	case !j.acceptCRS(l.crs):
		return otherCRS
	}
	return ""
}

func mayHoldList(m member) bool {
	return (m.value[0] == '[' || m.value[0] == '{' && m.name != "attrs") && strings.IndexByte(m.value, '[') >= 0
}

func namesOf(members []member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name
	}
	return names
}

// asList returns a member as a list if it has a name that says so, rows with positions,
// or rows that each have such a list.
func (j *jsonReader) asList(m member, outer []member, depth int) *list {
	rows := j.json.array(m.value)
	l := &list{isInner: true, text: m.value, at: m.at}
	known := slices.Contains([]string{"features", "entity", "aircraft", "ac", "states"}, m.name)
	if len(rows) == 0 {
		if known && m.value[0] == '[' {
			return l
		}
		return nil
	}
	if l.worth = ofPoints; m.name == "features" {
		l.worth = ofFeatures
	}
	if rows[0].value[0] == '[' {
		return j.asListOfArrays(l, m.name, outer)
	}
	const enough = 100 // rows to find a position in
	for _, row := range rows[:min(len(rows), enough)] {
		switch first := j.json.object(row.value); {
		case first == nil:
		case isFeature(first):
			return l
		case known || j.hasPosition(first):
			if l.first = first; !known && !j.anyObject(first, 0, j.namesTime) {
				l.worth = ofPlaces
			}
			return l
		case depth == 0 && j.findList(first, 1) != nil:
			l.isInner = false
			return l
		}
	}
	return nil
}

func (j *jsonReader) asListOfArrays(l *list, name string, outer []member) *list {
	switch named := j.json.array(cmp.Or(get(outer, "columns"), get(outer, "columnNames"))); {
	case j.run.im.Columns != nil:
		l.columns = j.run.im.Columns
	case named != nil:
		for _, column := range named {
			l.columns = append(l.columns, unquote(column.value))
		}
	case name == "states":
		l.columns = strings.Fields(openSkyColumns)
	case name == "trace" && get(outer, "icao") != "":
		l.columns = strings.Fields(traceColumns)
		icao, start := jsonField("icao", get(outer, "icao")), get(outer, "timestamp")
		l.complete = func(row []field) []field {
			if len(row) > 0 {
				row[0] = timeField(start, row[0].text, 1)
			}
			return append(row, icao)
		}
	default:
		return nil
	}
	return l
}

// hasPosition reports whether an object, or one inside it, names a position.
func (j *jsonReader) hasPosition(members []member) bool {
	return j.anyObject(members, 0, func(object []member) bool { return isFeature(object) || j.run.im.namesPosition(namesOf(object)) })
}

func (j *jsonReader) namesTime(members []member) bool { return j.run.im.namesTime(namesOf(members)) }

// anyObject reports whether an object, or one inside it, passes a test.
func (j *jsonReader) anyObject(members []member, depth int, test func([]member) bool) bool {
	return test(members) || depth < maxKeyDepth && slices.ContainsFunc(members, func(m member) bool {
		return m.value[0] == '{' && j.anyObject(j.json.object(m.value), depth+1, test)
	})
}

// inherit gives rows the id and the time of the object around them, if the first has none.
func (j *jsonReader) inherit(outer, first []member) func([]field) []field {
	im := j.run.im
	if now := get(outer, "now"); now != "" && get(first, "hex") != "" && im.Time == nil {
		// readsb and dump1090 say how many seconds ago each position was heard.
		return func(row []field) []field {
			if i := slices.IndexFunc(row, func(f field) bool { return f.name == "seen_pos" }); i >= 0 {
				return append(row, timeField(now, row[i].text, -1))
			}
			return append(row, timeField(now, "0", -1))
		}
	}
	wantsID, wantsTime := !slices.ContainsFunc(first, isID), !j.namesTime(first)
	var shared []field
	for _, m := range outer {
		f := jsonField(m.name, m.value)
		wanted := named([]string{m.name}, im.ID) != nil || wantsID && isID(m) || wantsTime && im.namesTime([]string{m.name})
		const most = 8
		if wanted && f.kind != composite && len(f.text) < blockBytes && len(shared) < most {
			shared = append(shared, f)
		}
	}
	if shared == nil {
		return nil
	}
	return func(row []field) []field {
		for _, f := range shared {
			if !hasField(row, f.name) {
				row = append(row, f)
			}
		}
		return row
	}
}

func isID(m member) bool {
	n := parseName(m.name)
	return n.namesObject() || n.is("id")
}

// timeField returns the time that is some seconds before or after a number since 1970.
func timeField(epoch, seconds string, sign float64) field {
	from, fromOK := parseDecimal(epoch, '.')
	step, stepOK := parseDecimal(seconds, '.')
	unit := likelyUnit(from)
	if !fromOK || !stepOK || unit == nil || math.Abs(step) > from {
		return field{name: "time"}
	}
	const places = 3 // all that readsb gives
	return field{name: "time", text: strconv.FormatFloat(from/powersOfTen[unit.places]+sign*step, 'f', places, 64), kind: literal}
}

// readList reads a list that is in memory, within the text that begins on a given line.
func (j *jsonReader) readList(l *list, line int64, whole string) error {
	if reason := j.refusal(l); reason != "" {
		return j.reject(j.at(line), whole, reason)
	}
	counted := 0
	for _, row := range j.json.array(l.text) {
		if !j.byLine {
			line, counted = line+int64(strings.Count(whole[counted:l.at+row.at], "\n")), l.at+row.at
		}
		if err := j.readElement(l, line, row.value); err != nil {
			return err
		}
	}
	return nil
}

// readElement reads one value of a list.
func (j *jsonReader) readElement(l *list, line int64, text string) (err error) {
	if text[0] != '{' && text[0] != '[' {
		return j.reject(j.at(line), text, notObject)
	}
	if j.element, _, err = j.json.split(text, j.element); err != nil {
		return j.reject(j.at(line), text, jsonFault(err))
	}
	if text[0] == '{' {
		if !l.isInner { // such as one object for each track
			if inner := j.findList(j.element, 1); inner != nil {
				return j.readList(inner, line, text)
			}
		}
		return j.readObject(l, line, text, j.element)
	}
	if l.columns == nil && !l.isInner && len(j.element) > 0 && j.element[0].value[0] == '{' { // such as one array for each page
		return j.readList(&list{isInner: true, text: text}, line, text)
	}
	if l.columns == nil {
		for _, m := range j.element[:min(len(j.element), maxKeys)] {
			l.columns = append(l.columns, unquote(m.value))
		}
		if !j.run.im.namesPosition(l.columns) {
			return fmt.Errorf("%s:%d: %w", j.table.input, line, errNoHeader)
		}
		return nil
	}
	j.fields = j.fields[:0]
	for i, m := range j.element[:min(len(j.element), len(l.columns))] {
		if l.columns[i] != "" {
			j.fields = append(j.fields, jsonField(l.columns[i], m.value))
		}
	}
	if l.complete != nil {
		j.fields = l.complete(j.fields)
	}
	return j.add(j.at(line), "", j.fields)
}
