package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/octrail/octrail/point"
)

const otherCRS point.Reason = "geometry is not in WGS 84 degrees, as the first rows' was"

var (
	crsCode = regexp.MustCompile(`(?i)(EPSG|OGC|ESRI)\W+(?:code\W+|[\d.]+[:/])?(CRS\d+h?|\d+)`)

	// These are longitude and latitude, in WGS 84 or within about two metres of it.
	degreeCodes = regexp.MustCompile(`(?i)^(CRS84h?|CRS83|4326|4979|4258|4269|4283|7844)$`)
)

// foreignCRS returns the name of the coordinate system that some text defines, or "" if it is ours.
func foreignCRS(definition string) string {
	codes := crsCode.FindAllStringSubmatch(definition, -1)
	if codes == nil {
		if strings.Contains(definition, "PROJCRS") || strings.Contains(definition, "ProjectedCRS") {
			return "a projection"
		}
		return ""
	}
	last := codes[len(codes)-1] // those before it name its parts
	if degreeCodes.MatchString(last[2]) && !strings.Contains(definition, "ProjectedCRS") {
		return ""
	}
	return last[1] + ":" + last[2]
}

func wrongCRS(name string) error {
	return fmt.Errorf("the geometry is in %s, not in WGS 84 degrees; convert it, as by ogr2ogr -t_srs EPSG:4326", name)
}

// acceptCRS takes note of a definition, which may be empty. It reports false for a foreign
// one that comes too late to stop the import, or to have the position taken from elsewhere.
func (j *jsonReader) acceptCRS(definition string) bool {
	if definition == "" || definition == j.ourCRS {
		return true
	}
	foreign, m := foreignCRS(definition), j.table.mapping
	switch {
	case foreign == "":
		j.ourCRS = definition
	case m == nil:
		j.table.crs = cmp.Or(j.table.crs, foreign)
	default:
		return m.lon.pair == nil || j.run.im.LatLon != ""
	}
	return true
}
