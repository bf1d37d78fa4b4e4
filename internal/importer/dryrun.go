package importer

import "github.com/octrail/octrail/point"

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
