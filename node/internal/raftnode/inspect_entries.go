package raftnode

import (
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// InspectEntries calls visit with every proposal whose bytes are in a segment, even one that
// was never committed. It gives what it can of a damaged segment, and then fails.
func InspectEntries(fsys vfs.FS, path string, visit func(data []byte) error) error {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return err
	}
	if !segmentFormat().Matches(data) {
		return ErrUnknownFile
	}
	var failure error
	s, end, err := scanSegment(data, func(_ int, _ uint64, entries []*raft.Log) {
		for _, entry := range entries {
			if entry.Type == raft.LogCommand && failure == nil {
				failure = visit(entry.Data)
			}
		}
	})
	switch {
	case err != nil:
		return err
	case end == endsBad || end == endsDamaged:
		return fmt.Errorf("%w: at offset %d is %v", envelope.ErrDamaged, s.bytes, end)
	}
	return failure
}
