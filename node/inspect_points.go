package node

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
)

// InspectPoints calls emit with the points in a table, a segment of a log or a part of
// a backup, old versions and deleted points included. A batch is good until emit returns.
func InspectPoints(path string, emit func(*point.Batch) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if filepath.Ext(path) == ".sst" {
		return lsmoctree.InspectPoints(path, emit)
	}
	if filepath.Ext(path) == backup.PartSuffix {
		return backup.InspectPoints(vfs.OS(), path, emit)
	}
	err = raftnode.InspectEntries(vfs.OS(), path, func(data []byte) error {
		if filepath.Base(filepath.Dir(path)) == catalogDir { // its entries are of another kind
			return nil
		}
		batches, err := storedpb.DecodeEntry(data, new(storedpb.GroupEntry))
		for i := 0; i < len(batches) && err == nil; i++ {
			err = emit(batches[i])
		}
		return err
	})
	if errors.Is(err, raftnode.ErrUnknownFile) {
		return fmt.Errorf("%s has no points to print: name a table (.sst), a log segment (.log) or a part of a backup (.points)", path)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
