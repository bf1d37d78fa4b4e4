package geojson

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/octrail/octrail/geo"
)

// Read makes a region of each feature, named by its name property in any letter
// case, else its id, else its position from 0. If any names are given it reads only
// the features that have them, and each name must be that of an area.
//
// The note says what was left out for having no area, and is "" if nothing was.
func Read(r io.Reader, only []string) (regions *geo.Regions, note string, err error) {
	features, err := readFeatures(r)
	if err != nil {
		return nil, "", err
	}
	var (
		reader       areaReader
		names, other []string
		list         []geo.Region
	)
	for i, feature := range features {
		feature = cmp.Or(feature, &object{Type: "Feature"})
		name := cmp.Or(feature.name(), strconv.Itoa(i))
		if names = append(names, name); len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		reader.polygons, reader.other = nil, ""
		if err := reader.add(feature); errors.Is(err, geo.ErrTooManyVertices) {
			return nil, "", fmt.Errorf("%w; simplify them, or choose some with --region", err)
		} else if err != nil {
			return nil, "", fmt.Errorf("region %q: %w", name, err)
		}
		if len(reader.polygons) > 0 {
			list = append(list, geo.Region{Name: name, Polygons: reader.polygons})
		}
		if len(reader.polygons) == 0 || reader.other != "" {
			other = append(other, fmt.Sprintf("%q (%s)", name, cmp.Or(reader.other, "no geometry")))
		}
	}
	if err := checkFound(list, only, names, other); err != nil {
		return nil, "", err
	}
	if len(other) > 0 {
		note = "left out what has no area in " + firstFew(other)
	}
	regions, err = geo.NewRegions(list...)
	return regions, note, err
}

// areaReader gathers the polygons of one feature at a time.
type areaReader struct {
	scanner  scanner
	polygons []geo.Polygon
	other    string // the type of a geometry that is not an area
}

func (r *areaReader) add(o *object) error {
	switch {
	case o == nil:
	case o.is("Feature") || o.Type == "" && o.Geometry != nil:
		return r.add(o.Geometry)
	case o.is("GeometryCollection"):
		for _, part := range o.Geometries {
			if err := r.add(part); err != nil {
				return err
			}
		}
	case o.is("Polygon") || o.is("MultiPolygon"):
		polygons, err := r.scanner.polygons(o.Coordinates, o.is("MultiPolygon"))
		r.polygons = append(r.polygons, polygons...)
		return err
	case slices.ContainsFunc([]string{"Point", "MultiPoint", "LineString", "MultiLineString"}, o.is):
		r.other = o.Type
	case o.Type != "" || o.Coordinates != nil:
		return fmt.Errorf("%q is not a type of GeoJSON geometry", o.Type)
	}
	return nil
}

// checkFound requires some region, and one for each name that was asked for.
func checkFound(list []geo.Region, only, names, other []string) error {
	for _, name := range only {
		if !slices.Contains(names, name) {
			return noSuchName(name, names)
		}
		if !slices.ContainsFunc(list, func(r geo.Region) bool { return r.Name == name }) {
			return fmt.Errorf("%q is not a Polygon or MultiPolygon: there is no area in %s", name, firstFew(other))
		}
	}
	switch {
	case len(names) == 0:
		return errors.New("there are no features")
	case len(list) == 0:
		return fmt.Errorf("there is no Polygon or MultiPolygon, only %s; for a circle, use --near and --radius", firstFew(other))
	}
	return nil
}

func noSuchName(name string, names []string) error {
	var all, alike []string
	for _, known := range names {
		all = append(all, strconv.Quote(known))
		if name != "" && strings.Contains(strings.ToLower(known), strings.ToLower(name)) {
			alike = append(alike, strconv.Quote(known))
		}
	}
	if len(alike) > 0 {
		return fmt.Errorf("no region is named %q; did you mean %s?", name, firstFew(alike))
	}
	return fmt.Errorf("no region is named %q; the names are: %s", name, cmp.Or(firstFew(all), "none"))
}

func firstFew(items []string) string {
	const few = 8
	if len(items) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
	}
	return strings.Join(items, ", ")
}
