package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

const (
	// featureID is the column of a feature's own id. That is often its number in
	// the file, so it is the id only if no property is.
	featureID = "feature.id"

	// maxSharedBytes bounds the properties that every point of a track repeats.
	maxSharedBytes = 128 << 10

	unevenTrack point.Reason = "the track does not have one time for each position"
	tooShared   point.Reason = "a track's properties are over the limit of 128 KiB"
)

func isFeature(members []member) bool {
	kind := get(members, "type")
	return kind == `"Feature"` || kind == `"MovingFeature"` || get(members, "temporalGeometry") != "" ||
		get(members, "geometry") != "" && strings.HasPrefix(get(members, "properties"), "{")
}

// readFeature reads a feature of GeoJSON or MF-JSON: a point, or a track with a time for each position.
func (j *jsonReader) readFeature(line int64, text string, members []member) error {
	moving := get(members, "temporalGeometry")
	geometry := j.json.object(cmp.Or(moving, get(members, "geometry")))
	if !j.acceptCRS(cmp.Or(get(geometry, "crs"), get(members, "crs"))) {
		return j.reject(j.at(line), text, otherCRS)
	}
	j.properties = j.properties[:0]
	if properties := get(members, "properties"); strings.HasPrefix(properties, "{") {
		var err error
		if j.properties, _, err = j.json.split(properties, j.properties); err != nil {
			return j.reject(j.at(line), text, jsonFault(err))
		}
	}
	// Members that GeoJSON does not define may well be the time or the id.
	for _, m := range members[:min(len(members), maxNestedKeys)] {
		switch m.name {
		case "type", "geometry", "properties", "bbox", "crs", "trs", "geometry_name", "temporalGeometry", "temporalProperties":
		case "id":
			j.properties = append(j.properties, member{name: featureID, value: m.value})
		default:
			if m.value[0] != '{' && m.value[0] != '[' && get(j.properties, m.name) == "" {
				j.properties = append(j.properties, m)
			}
		}
	}
	if moving != "" {
		return j.readMovingFeature(line, text, geometry, get(members, "temporalProperties"))
	}
	switch kind, coordinates := unquote(get(geometry, "type")), get(geometry, "coordinates"); kind {
	case "LineString", "MultiPoint":
		return j.readLineFeature(line, text, j.json.array(coordinates), j.json.array)
	case "MultiLineString":
		return j.readLineFeature(line, text, j.flatArray(coordinates), j.flatArray)
	case "Point":
		j.setPoint(j.properties, coordinates)
	default:
		j.setPoint(j.properties, "")
		j.fields[min(2, len(j.properties))] = field{name: "geometry", text: strings.ToUpper(kind), kind: quoted}
	}
	j.table.dialect = "GeoJSON features"
	return j.add(j.at(line), text, j.fields)
}

// flatArray returns the elements of an array's arrays, and its other elements as they are.
func (j *jsonReader) flatArray(value string) []member {
	var flat []member
	for _, part := range j.json.array(value) {
		if part.value[0] == '[' {
			flat = append(flat, j.json.array(part.value)...)
		} else {
			flat = append(flat, part)
		}
		if len(flat) > maxMembers {
			return nil
		}
	}
	return flat
}

// setPoint makes the fields of a point. Its geometry comes third, as isExport expects.
func (j *jsonReader) setPoint(properties []member, coordinates string) {
	j.fields = j.fields[:0]
	for _, p := range properties {
		if p.name == "geometry" {
			p.name = "attr_geometry"
		}
		j.fields = append(j.fields, jsonField(p.name, p.value))
	}
	geometry := field{name: "geometry"}
	if numbers := j.splitPosition(coordinates); len(numbers) >= 2 {
		number := func(i int) string { return strings.Trim(numbers[i], jsonSpace) }
		geometry.text, geometry.kind = "POINT("+number(0)+" "+number(1)+")", quoted
		if len(numbers) > 2 && isJSONLiteral(number(2)) && !hasField(j.fields, "ele") {
			j.fields = append(j.fields, field{name: "ele", text: number(2), kind: literal})
		}
	}
	j.fields = slices.Insert(j.fields, min(2, len(properties)), geometry)
}

// splitPosition returns the first few numbers of a position.
func (j *jsonReader) splitPosition(coordinates string) (numbers []string) {
	if !strings.Contains(coordinates, `"`) {
		return strings.SplitN(strings.Trim(coordinates, "[]"), ",", 4)
	}
	// Some write them as text, which may have a decimal comma or a hemisphere.
	parts := j.json.array(coordinates)
	for _, part := range parts[:min(len(parts), 3)] {
		number := trim(unquote(part.value))
		if before, letter, found := strings.Cut(number, " "); found {
			if len(letter) != 1 || isDigit(letter[0]) {
				break
			}
			number = before + letter
		}
		if number == "" {
			break
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// A series is a property with a value for each position of a track.
type series struct {
	name   string
	values []member
}

// readLineFeature reads a line whose times are in a property, as togeojson, Leaflet and
// MF-JSON's trajectories have them, or in a fourth coordinate, as kepler.gl has.
func (j *jsonReader) readLineFeature(line int64, text string, positions []member, elements func(string) []member) error {
	var shared []member
	var all []series
	hasTimes, isMoving := false, false
	for _, p := range append(j.json.object(get(j.properties, "coordinateProperties")), j.properties...) {
		values := elements(p.value)
		isTime := values != nil && parseName(p.name).is("coordtimes", "times", "timestamps", "datetimes", "time", "timestamp")
		isMoving = isMoving || isTime && p.name == "datetimes"
		switch {
		case p.name == "coordinateProperties", isTime && hasTimes:
		case isTime && len(values) != len(positions):
			return j.reject(j.at(line), text, unevenTrack)
		case isTime:
			all, hasTimes = append(all, series{"time", values}), true
		case len(values) == len(positions) && values != nil:
			all = append(all, series{p.name, values})
		case isMoving && len(values) > 0 && len(values) == len(positions)-1: // a value for each step
			all = append(all, series{p.name, append(values, values[len(values)-1])})
		default:
			shared = append(shared, p)
		}
	}
	if !hasTimes && len(positions) > 0 && len(j.json.array(positions[0].value)) == 4 {
		times := make([]member, len(positions))
		for i, p := range positions {
			if numbers := j.json.array(p.value); len(numbers) == 4 {
				times[i] = numbers[3]
			}
		}
		all, hasTimes = append(all, series{"time", times}), true
	}
	if !hasTimes {
		return j.reject(j.at(line), text, unevenTrack)
	}
	j.table.dialect = "GeoJSON features"
	return j.readTrack(line, text, track{positions, shared, all, isMoving})
}

// readMovingFeature reads the prism form of OGC Moving Features JSON.
func (j *jsonReader) readMovingFeature(line int64, text string, geometry []member, properties string) error {
	prisms := [][]member{geometry}
	if parts := j.json.array(cmp.Or(get(geometry, "prisms"), get(geometry, "members"))); parts != nil {
		prisms = nil
		for _, part := range parts {
			prisms = append(prisms, j.json.object(part.value))
		}
	}
	var positions, times []member
	for _, prism := range prisms {
		if get(prism, "type") != `"MovingPoint"` {
			return j.reject(j.at(line), text, notPoint)
		}
		positions, times = append(positions, j.json.array(get(prism, "coordinates"))...), append(times, j.json.array(get(prism, "datetimes"))...)
		if len(positions) != len(times) || len(times) == 0 || len(times) > maxMembers {
			return j.reject(j.at(line), text, unevenTrack)
		}
	}
	all, ok := j.temporalProperties(properties, times)
	if !ok {
		return j.reject(j.at(line), text, tooLarge)
	}
	j.table.dialect = "MF-JSON features"
	return j.readTrack(line, text, track{positions, j.properties, all, true})
}

// temporalProperties gives each position the values that were measured at its very time.
func (j *jsonReader) temporalProperties(value string, times []member) (all []series, ok bool) {
	all = []series{{"time", times}}
	rows := make(map[string]int, len(times))
	for row, t := range times {
		rows[t.value] = row
	}
	for _, element := range j.json.array(value) {
		group := j.json.object(element.value)
		when := j.json.array(get(group, "datetimes"))
		for _, p := range group {
			values := j.json.array(get(j.json.object(p.value), "values"))
			if values == nil {
				continue
			}
			// A property may be in several groups, each with some of its times.
			place := 1 + slices.IndexFunc(all[1:], func(s series) bool { return s.name == p.name })
			if place == 0 {
				if len(all) > point.MaxAttrs || len(all)*len(times) > 4*maxMembers {
					return nil, false
				}
				all, place = append(all, series{p.name, make([]member, len(times))}), len(all)
			}
			s := all[place]
			for i, v := range values[:min(len(values), len(when))] {
				if i < len(times) && times[i].value == when[i].value {
					s.values[i] = v
				} else if row, found := rows[when[i].value]; found {
					s.values[row] = v
				}
			}
		}
	}
	return all, true
}

type track struct {
	positions []member
	shared    []member
	series    []series
	isMoving  bool // it is MF-JSON, which may go by its file's name
}

func (j *jsonReader) readTrack(line int64, text string, t track) error {
	if len(t.series) > point.MaxAttrs+1 { // with the time
		return j.reject(j.at(line), text, point.TooManyAttrs)
	}
	var properties []member
	size, hasID := 0, false
	for _, p := range t.shared {
		n := parseName(p.name)
		hasID = hasID || p.name == featureID || n.is("id") || n.namesObject()
		// The time at which a track began is no rival to those of its points.
		if timeRank(n) == usual || slices.ContainsFunc(t.series, func(s series) bool { return s.name == p.name }) {
			continue
		}
		if size += len(p.name) + len(p.value); size > maxSharedBytes {
			return j.reject(j.at(line), text, tooShared)
		}
		properties = append(properties, p)
	}
	if t.isMoving && !hasID {
		id, err := j.idFromName()
		if err != nil {
			return err
		}
		if id.kind != absent {
			properties = append(properties, member{name: featureID, value: string(appendQuoted(nil, id.text))})
		}
	}
	for i, position := range t.positions {
		row := properties
		for _, s := range t.series {
			row = append(row, member{name: s.name, value: s.values[i].value})
		}
		properties = row[:len(properties)]
		j.setPoint(row, position.value)
		if err := j.add(j.at(line), "", j.fields); err != nil {
			return err
		}
	}
	return nil
}

// idFromName returns the id of a track that has none, which is absent if a flag gives one.
func (k *keyed) idFromName() (field, error) {
	if im := k.run.im; im.ID != "" || im.IDValue != "" || im.IDFrom != "" {
		return field{name: "id"}, nil
	}
	if k.table.source == "" {
		return field{}, fmt.Errorf("%s: the track has no id, and no file's name to take; pass --id-value TEXT", k.table.input)
	}
	id, err := idFromPath("file", k.table.source)
	k.table.namedByFile = true
	return field{name: "id", text: id, kind: quoted}, err
}
