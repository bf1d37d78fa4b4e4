package lsmoctree

import (
	"fmt"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
)

type manifestDelete struct {
	Box    manifestBox     `json:"box"`
	Circle *manifestCircle `json:"circle,omitempty"`
	Within *int            `json:"within,omitempty"` // a place in the manifest's Regions
	From   int64           `json:"from"`
	To     int64           `json:"to"`
	IDs    *int            `json:"ids,omitempty"`     // a place in the manifest's IDs
	Curve  *[2]uint64      `json:"hilbert,omitempty"` // from and to

	// These are what Within and IDs stand for. They are kept here so that a tree can be
	// taken from one manifest into another, which numbers them anew.
	regions *geo.Regions
	ids     []string
}

type manifestCircle struct {
	Lon    int32   `json:"lon"`
	Lat    int32   `json:"lat"`
	Metres float64 `json:"metres"`
}

// manifestRegion is polygons, of rings, of longitudes and latitudes. A delete has no use for its name.
type manifestRegion [][][][2]int32

func describeDelete(p predicate) manifestDelete {
	d := manifestDelete{Box: describeBox(p.box), From: p.from, To: p.to, ids: p.ids, regions: p.within}
	if c := p.curve; c != nil {
		d.Curve = &[2]uint64{c.From, c.To}
	}
	if c := p.circle; c != nil {
		d.Circle = &manifestCircle{Lon: c.Center.Lon, Lat: c.Center.Lat, Metres: c.Metres}
	}
	return d
}

func (d manifestDelete) predicate() predicate {
	p := predicate{box: d.Box.box(), within: d.regions, from: d.From, to: d.To, ids: d.ids}
	if c := d.Curve; c != nil {
		p.curve = &hilbert.Range{From: c[0], To: c[1]}
	}
	if c := d.Circle; c != nil {
		p.circle = &geo.Circle{Center: geo.Position{Lon: c.Lon, Lat: c.Lat}, Metres: c.Metres}
	}
	return p
}

// listShared fills in Regions and IDs, and each delete's places there. One delete can reach
// thousands of trees, and its ids and polygons are stored, and later indexed, once.
func (m *manifest) listShared() {
	type list struct {
		first  *string
		length int
	}
	m.Regions, m.IDs = nil, nil
	regions, lists := make(map[*geo.Regions]*int), make(map[list]*int)
	for _, tree := range m.Trees {
		for i, d := range tree.Deletes {
			if d.regions != nil && regions[d.regions] == nil {
				regions[d.regions] = new(len(m.Regions))
				m.Regions = append(m.Regions, convert(d.regions.List(), describeRegion))
			}
			if tree.Deletes[i].Within = regions[d.regions]; len(d.ids) == 0 {
				continue
			}
			ids := list{&d.ids[0], len(d.ids)}
			if lists[ids] == nil {
				lists[ids], m.IDs = new(len(m.IDs)), append(m.IDs, d.ids)
			}
			tree.Deletes[i].IDs = lists[ids]
		}
	}
}

// linkShared undoes listShared.
func (m *manifest) linkShared() (err error) {
	all := make([]*geo.Regions, len(m.Regions))
	for i, list := range m.Regions {
		if all[i], err = geo.NewRegions(convert(list, manifestRegion.region)...); err != nil {
			return err
		}
	}
	for _, tree := range m.Trees {
		for i, d := range tree.Deletes {
			if d.IDs != nil {
				if *d.IDs < 0 || *d.IDs >= len(m.IDs) || len(m.IDs[*d.IDs]) == 0 {
					return fmt.Errorf("tree %d: a delete refers to ids that are not listed", tree.ID)
				}
				tree.Deletes[i].ids = m.IDs[*d.IDs]
			}
			if d.Within == nil {
				continue
			}
			if *d.Within < 0 || *d.Within >= len(all) {
				return fmt.Errorf("tree %d: a delete refers to regions that are not listed", tree.ID)
			}
			tree.Deletes[i].regions = all[*d.Within]
		}
	}
	return nil
}

func describeRegion(r geo.Region) manifestRegion {
	return convert(r.Polygons, func(polygon geo.Polygon) [][][2]int32 {
		return convert(polygon, func(ring geo.Ring) [][2]int32 {
			return convert(ring, func(p geo.Position) [2]int32 { return [2]int32{p.Lon, p.Lat} })
		})
	})
}

func (r manifestRegion) region() geo.Region {
	return geo.Region{Polygons: convert(r, func(polygon [][][2]int32) geo.Polygon {
		return convert(polygon, func(ring [][2]int32) geo.Ring {
			return convert(ring, func(p [2]int32) geo.Position { return geo.Position{Lon: p[0], Lat: p[1]} })
		})
	})}
}

func convert[From, To any](list []From, each func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = each(item)
	}
	return converted
}
