package geojson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes bounds memory. It leaves 500 bytes for each vertex allowed, which is more than any indenting takes.
const maxBytes = 256 << 20

// object is any GeoJSON object. Coordinates are decoded only for the features that are wanted.
type object struct {
	Type        string          `json:"type"`
	Features    []*object       `json:"features"`
	Geometry    *object         `json:"geometry"`
	Geometries  []*object       `json:"geometries"`
	Coordinates json.RawMessage `json:"coordinates"`
	Properties  json.RawMessage `json:"properties"`
	ID          json.RawMessage `json:"id"`
}

func (o *object) is(kind string) bool { return strings.EqualFold(o.Type, kind) }

// readFeatures returns a document's features in order. A bare geometry counts as one.
func readFeatures(r io.Reader) (features []*object, err error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, errors.New("the file is over the limit of 256 MiB")
	}
	// RFC 8142 begins each of a sequence of texts with this byte, which JSON never holds.
	for i, b := range data {
		if b == 0x1e {
			data[i] = ' '
		}
	}
	start := bytes.TrimSpace(data)
	if len(start) == 0 {
		return nil, errors.New("the file is empty")
	}
	if start[0] != '{' {
		return nil, fmt.Errorf("this is not GeoJSON, which begins with {, but begins %.20q; convert it, as with ogr2ogr -f GeoJSON", start)
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		o := new(object)
		switch err := decoder.Decode(o); {
		case errors.Is(err, io.EOF):
			return features, nil
		case err != nil:
			return nil, explain(err, data)
		case o.is("Topology"):
			return nil, errors.New("this is TopoJSON; convert it, as with ogr2ogr -f GeoJSON")
		case o.Type == "":
			return nil, errors.New(`this JSON has no "type", so it is not GeoJSON`)
		case o.is("FeatureCollection"):
			features = append(features, o.Features...)
		default:
			features = append(features, o)
		}
	}
}

func explain(err error, data []byte) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON is cut short")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(syntax.Offset, int64(len(data)))], []byte("\n"))
		return fmt.Errorf("line %d is not JSON: %w", line, err)
	}
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("this is not GeoJSON: %s holds a JSON %s", cmp.Or(kind.Field, "the top level"), kind.Value)
	}
	return err
}

// name returns a feature's name property, else its id, else "". Where several
// properties differ only by case, the one in lower case comes first.
func (o *object) name() string {
	var properties map[string]json.RawMessage
	if json.Unmarshal(o.Properties, &properties) == nil { // some programs write [] for none
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(properties))) {
			if strings.EqualFold(key, "name") && text(properties[key]) != "" {
				return text(properties[key])
			}
		}
	}
	return text(o.ID)
}

// text returns a string's contents or a number as written, and "" for other values.
func text(value json.RawMessage) string {
	var s string
	if json.Unmarshal(value, &s) == nil {
		return s
	}
	var n json.Number
	if json.Unmarshal(value, &n) == nil {
		return n.String()
	}
	return ""
}
