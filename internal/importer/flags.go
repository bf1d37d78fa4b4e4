package importer

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
)

// A Flag is one of the named values that say how to map an input. None names a file.
type Flag struct {
	Name    string // without dashes
	Help    string // with the name of its value in backquotes
	Switch  bool   // it takes no value, or true or false
	Repeats bool   // each use adds to the last

	set func(o *Options, value string) error
}

// MappingFlags lists the flags that ParseOptions reads.
func MappingFlags() []Flag {
	text := func(name, help string, field func(*Options) *string) Flag {
		return Flag{Name: name, Help: help, set: func(o *Options, value string) error {
			*field(o) = value
			return nil
		}}
	}
	list := func(name, help string, field func(*Options) *[]string) Flag {
		return Flag{Name: name, Help: help, Repeats: true, set: func(o *Options, value string) error {
			items, err := csv.NewReader(strings.NewReader(value)).Read()
			*field(o) = append(*field(o), items...)
			return err
		}}
	}
	return []Flag{
		text("id", "take the id from column `COL`", func(o *Options) *string { return &o.ID }),
		text("id-value", "give every point the id `TEXT`", func(o *Options) *string { return &o.IDValue }),
		text("id-from", "take the id from the name of the `file|dir|path`", func(o *Options) *string { return &o.IDFrom }),
		text("id-regex", "keep of the id only the first group of `RE`", func(o *Options) *string { return &o.IDRegex }),
		list("time", "take the time from `COL[,COL]`: one column, or a date and a time of day", func(o *Options) *[]string { return &o.Time }),
		text("lon", "take the longitude from column `COL`", func(o *Options) *string { return &o.Lon }),
		text("lat", "take the latitude from column `COL`", func(o *Options) *string { return &o.Lat }),
		text("latlon", "take the position from column `COL`: latitude then longitude, or a geometry", func(o *Options) *string { return &o.LatLon }),
		text("lonlat", "take the position from column `COL`: longitude then latitude, or a geometry", func(o *Options) *string { return &o.LonLat }),
		list("columns", "the `NAME,...` of the columns, for a file with no header", func(o *Options) *[]string { return &o.Columns }),
		list("text", "keep `COL,...` as text, even where they hold numbers", func(o *Options) *[]string { return &o.Text }),
		{Name: "rename", Help: "store a column under another name: `OLD=NEW`; repeat for several", Repeats: true,
			set: func(o *Options, value string) error {
				o.Rename = append(o.Rename, value)
				return nil
			}},
		list("attrs", "store only these attributes: `NAME,...` or none (default all other columns)", func(o *Options) *[]string { return &o.Attrs }),
		text("tz", "the `ZONE` of times that give none, such as Asia/Shanghai or +08:00 (default UTC)", func(o *Options) *string { return &o.TZ }),
		text("date-order", "how to read 03/04/2021: `dmy|mdy|ymd`", func(o *Options) *string { return &o.DateOrder }),
		text("time-format", "a strftime `FORMAT`, or s, ms, us or ns for numbers since 1970", func(o *Options) *string { return &o.TimeFormat }),
		{Name: "lon-360", Help: "longitudes run from 0 to 360", Switch: true, set: func(o *Options, value string) (err error) {
			if o.Lon360, err = strconv.ParseBool(cmp.Or(value, "true")); err != nil {
				return fmt.Errorf("%.64q is neither true nor false", value)
			}
			return nil
		}},
		text("delimiter", "the character `C` between cells, or tab or space", func(o *Options) *string { return &o.Delimiter }),
		text("encoding", "the encoding `E` of text that is not UTF-8, such as windows-1252", func(o *Options) *string { return &o.Encoding }),
		text("input-format", "the format `F`, where the content does not tell: csv, json, ndjson, geojson, mfjson, gpx, plt or parquet",
			func(o *Options) *string { return &o.InputFormat }),
	}
}

// ParseOptions reads the MappingFlags among values, which may be url.Values, and
// passes over other names. New checks that the result makes sense.
func ParseOptions(values map[string][]string) (Options, error) {
	var o Options
	for _, flag := range MappingFlags() {
		for _, value := range values[flag.Name] {
			if value == "" && !flag.Switch { // --id "$UNSET" must not mean "find it out"
				return Options{}, fmt.Errorf("--%s is empty", flag.Name)
			}
			if err := flag.set(&o, value); err != nil {
				return Options{}, fmt.Errorf("--%s: %w", flag.Name, err)
			}
		}
	}
	return o, nil
}
