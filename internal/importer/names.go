package importer

import (
	"slices"
	"strings"
	"unicode"
)

// A name is a column's name without its letter case, punctuation or bracketed
// unit: "GPS Latitude (deg)" has the words gps and latitude, and the key gpslatitude.
type name struct {
	words []string
	key   string
}

func parseName(column string) name {
	if unit := strings.IndexAny(column, "(["); unit > 0 {
		column = column[:unit]
	}
	words := strings.FieldsFunc(strings.ToLower(column), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return name{words, strings.Join(words, "")}
}

func (n name) is(keys ...string) bool { return slices.Contains(keys, n.key) }

func (n name) hasWord(words ...string) bool {
	return slices.ContainsFunc(n.words, func(word string) bool { return slices.Contains(words, word) })
}

// A rank says how surely a name is that of a given column. Only the columns
// of the best rank in a table are candidates.
type rank int

const (
	unlikely rank = iota
	possible
	likely
	usual
)

func bestRanked(columns []string, rankOf func(name) rank) []int {
	var candidates []int
	best := possible
	for i, column := range columns {
		switch r := rankOf(parseName(column)); {
		case r > best:
			best, candidates = r, []int{i}
		case r == best:
			candidates = append(candidates, i)
		}
	}
	return candidates
}

func (n name) mentionsLon() bool {
	return strings.Contains(n.key, "longitude") || n.hasWord("lon", "lng") ||
		n.is("long", "locationlong", "gpslon", "gpslng", "gpslong", "londeg", "londd", "longdd")
}

func (n name) mentionsLat() bool {
	return strings.Contains(n.key, "latitude") || n.hasWord("lat") || n.is("locationlat", "gpslat", "latdeg", "latdd")
}

// isNoCoordinate knows names that mention a coordinate and hold something else, such as ADS-B's lat_cpr.
func (n name) isNoCoordinate() bool {
	return n.hasWord("cpr", "error", "err", "accuracy", "sd", "std", "delta", "acc", "accel", "acceleration")
}

func lonRank(n name) rank {
	switch {
	case n.is("lon", "lng", "long", "longitude", "locationlong"):
		return usual
	case n.mentionsLon() && !n.mentionsLat() && !n.isNoCoordinate():
		return likely
	case n.is("x"):
		return possible
	}
	return unlikely
}

func latRank(n name) rank {
	switch {
	case n.is("lat", "latitude", "locationlat"):
		return usual
	case n.mentionsLat() && !n.mentionsLon() && !n.isNoCoordinate():
		return likely
	case n.is("y"):
		return possible
	}
	return unlikely
}

func timeRank(n name) rank {
	switch {
	case n.is("time", "timestamp", "datetime", "basedatetime", "isotime", "timeutc", "utctime", "datetimeutc",
		"utcdatetime", "timestamputc", "gpstime", "fixtime"):
		return usual
	case n.is("date", "utc", "ts", "epoch", "unixtime", "recordedat", "recordedattime", "eventdate", "tst",
		"tstamp", "vehicletimestamp"):
		return likely
	case n.is("t", "now"), n.mentionsDate(), n.hasWord("time") && !n.is("timezone"),
		strings.HasSuffix(n.key, "time"), strings.Contains(n.key, "timestamp"):
		return possible
	}
	return unlikely
}

func (n name) mentionsDate() bool {
	return n.hasWord("date") || n.is("utcdate", "dateutc", "gpsdate", "localdate", "eventdate")
}

// namesObject reports whether a column surely names the thing that moves.
func (n name) namesObject() bool {
	if n.is("objectid") {
		return len(n.words) == 2 // as one word, it is the row number of ArcGIS
	}
	return n.is(
		"mmsi", "sourcemmsi", "shipid", "vesselid", "ssvid", // ships
		"icao24", "icao", "hex", "hexident", "icaoaddress", // aircraft
		"vehicleid", "vehiclevehicleid", "vehicleref", "taxiid", "busid", "carid", "truckid", // GTFS, SIRI and fleets
		"individuallocalidentifier", "animalid", // Movebank
		"deviceid", "trackerid", "imei", "userid", "assetid", // loggers
		"trackid", "trajectoryid", "trajid", "stormid", "platformnumber",
	)
}

// endsInID reports whether a column identifies something, if only a trip or a row.
func (n name) endsInID() bool {
	return strings.HasSuffix(n.key, "identifier") ||
		strings.HasSuffix(n.key, "id") && !n.is("attrid", "valid", "isvalid", "invalid", "grid", "geoid", "centroid", "humid", "paid", "hybrid")
}

// couldBeID is for suggestions only.
func (n name) couldBeID() bool {
	return n.namesObject() || n.endsInID() ||
		n.hasWord("name", "imo", "vehicle", "vessel", "ship", "device", "user", "tag", "plate", "registration", "flight", "file") ||
		n.is("vesselname", "shipname", "callsign")
}

// named finds the columns that a flag names: as typed, else in any letter case,
// else by key, else by the end of a path into nested objects.
func named(columns []string, flag string) []int {
	if flag = strings.TrimSpace(flag); flag == "" {
		return nil
	}
	if found := indexes(columns, func(column string) bool { return column == flag }); found != nil {
		return found
	}
	if found := indexes(columns, func(column string) bool { return strings.EqualFold(column, flag) }); found != nil {
		return found
	}
	want := parseName(flag).key
	if want == "" || strings.ContainsAny(flag, "([") { // a unit that was typed must match
		return nil
	}
	if found := indexes(columns, func(column string) bool { return parseName(column).key == want }); found != nil {
		return found
	}
	return indexes(columns, func(column string) bool { return strings.HasSuffix(strings.ToLower(column), "."+strings.ToLower(flag)) })
}

func indexes(columns []string, matches func(string) bool) []int {
	var found []int
	for i, column := range columns {
		if matches(column) {
			found = append(found, i)
		}
	}
	return found
}
