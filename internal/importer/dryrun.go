package importer

import (
	"time"

	"github.com/octrail/octrail/point"
)

// previewRows is how many points a DryRun keeps.
const previewRows = 5

// DryRun is a Writer that stores nothing. It rejects the points that no stream
// could store, but cannot know what the settings of a given one would.
type DryRun struct {
	First point.Batch // the first few good points
}

// WriteBatch acknowledges a batch at once.
func (d *DryRun) WriteBatch(b *point.Batch, acked func([]point.Rejection)) error {
	rejected := b.Check()
	if d.First.Len() < previewRows {
		good := b.Without(rejected)
		for row := range min(good.Len(), previewRows-d.First.Len()) {
			d.First.AppendRows(good, []uint32{uint32(row)})
		}
	}
	acked(rejected)
	return nil
}

// Flush has nothing to wait for.
func (d *DryRun) Flush() error { return nil }

// A Row is a point as encoding/json should write it.
type Row struct {
	ID    string         `json:"id"`
	Time  time.Time      `json:"time"`
	Lon   float64        `json:"lon"`
	Lat   float64        `json:"lat"`
	Attrs map[string]any `json:"attrs"`
}

// Rows returns the points in First.
func (d *DryRun) Rows() []Row {
	rows := make([]Row, d.First.Len())
	for i := range rows {
		p := d.First.Point(i)
		rows[i] = Row{p.ID, p.Time, p.Lon, p.Lat, make(map[string]any)}
		for name, v := range p.Attrs {
			rows[i].Attrs[name] = map[point.Kind]any{
				point.KindInt: v.Int(), point.KindFloat: v.Float(), point.KindBool: v.Bool(), point.KindText: v.Text(),
			}[v.Kind()]
		}
	}
	return rows
}
