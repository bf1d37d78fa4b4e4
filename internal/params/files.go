package params

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/geojson"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
)

// fromFile reads the file that a parameter names, and returns the zero T if it is not given.
func fromFile[T any](v Values, name string, env Environment, read func(io.Reader) (T, error)) (none T, err error) {
	value, err := optional(v, name, func(path string) (T, error) {
		if path == "" {
			return none, errors.New("the file's name is empty")
		}
		if env.Open == nil {
			return none, errors.New("no file can be named here")
		}
		file, err := env.Open(path)
		if err != nil {
			return none, err
		}
		defer file.Close()
		value, err := read(file)
		if err != nil {
			return none, fmt.Errorf("%s: %w", path, err)
		}
		return value, nil
	})
	if value == nil {
		return none, err
	}
	return *value, nil
}

// regions reads within and region.
func (v Values) regions(env Environment) (*geo.Regions, error) {
	if len(v["region"]) > 0 && len(v["within"]) == 0 {
		return nil, errors.New("--region chooses among the features of a file: give --within FILE.geojson")
	}
	return fromFile(v, "within", env, func(r io.Reader) (*geo.Regions, error) {
		regions, note, err := geojson.Read(r, v["region"])
		if err == nil && note != "" {
			env.note("--within: " + note)
		}
		return regions, err
	})
}

// ids reads id and ids. Like any two conditions, both must hold.
func (v Values) ids(env Environment) ([]string, error) {
	listed, err := fromFile(v, "ids", env, readIDs)
	if listed == nil {
		return v["id"], err
	}
	if i := slices.IndexFunc(listed, func(id string) bool { return id[0] == '\'' || id[0] == '"' }); i >= 0 {
		env.note(fmt.Sprintf("--ids: the quote in %s is taken as part of the id; CSV adds such quotes, so take ids from --format ndjson", listed[i]))
	}
	if len(v["id"]) == 0 {
		return listed, nil
	}
	for _, id := range v["id"] {
		if _, found := slices.BinarySearch(listed, id); !found {
			env.note(fmt.Sprintf("--id %q is left out, since --ids must hold too and does not list it", id))
		}
	}
	if listed = slices.DeleteFunc(listed, func(id string) bool { return !slices.Contains(v["id"], id) }); len(listed) == 0 {
		return nil, errors.New("--id and --ids must both hold, and have no id in common")
	}
	return listed, nil
}

// readIDs returns the ids of a file that has one a line, sorted. As in an imported
// file, the spaces around an id are not part of it.
func readIDs(r io.Reader) (ids []string, err error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	line, size := 1, 0
	for ; lines.Scan(); line++ {
		id := strings.TrimSpace(lines.Text())
		switch size += len(id) + 2; { // with its tag and length in a request
		case len(id) > point.MaxIDBytes:
			return nil, fmt.Errorf("line %d: %w", line, point.IDTooLong)
		case !utf8.ValidString(id):
			return nil, fmt.Errorf("line %d: %w", line, point.NotUTF8)
		case size > wire.MaxRequestBytes:
			return nil, errors.New("the ids are over the limit of 16 MiB in a request")
		case id != "":
			ids = append(ids, id)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d: %w", line, point.IDTooLong)
	case err != nil:
		return nil, err
	case len(ids) == 0:
		return nil, errors.New("the file has no ids")
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
