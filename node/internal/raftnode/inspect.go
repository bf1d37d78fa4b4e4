package raftnode

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// ErrUnknownFile means that a file is of no kind that this package writes.
var ErrUnknownFile = errors.New("not a file of a Raft log")

// Inspect prints a segment, a frame cut from one, a STABLE file or a SNAPSHOT
// file, known by its magic. It prints what it can of a damaged one, and then fails.
func Inspect(w io.Writer, fsys vfs.FS, path string) error {
	magic, err := readMagic(fsys, path)
	if err != nil {
		return err
	}
	inspect := map[string]func(*printer, []byte) error{
		segmentFormat().Magic:  inspectSegment,
		keptFormat().Magic:     inspectKept,
		stableFormat().Magic:   inspectStable,
		snapshotFormat().Magic: inspectSnapshot,
	}[magic]
	if inspect == nil {
		return fmt.Errorf("%s: %w", path, ErrUnknownFile)
	}
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return err
	}
	p := &printer{bufio.NewWriter(w)}
	if err := errors.Join(inspect(p, data), p.Flush()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func readMagic(fsys vfs.FS, path string) (string, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return "", err
	}
	magic, err := io.ReadAll(io.NewSectionReader(f, 0, envelope.MagicBytes))
	return string(magic), errors.Join(err, f.Close())
}

// printer leaves write errors for Flush to report.
type printer struct{ *bufio.Writer }

func (p *printer) linef(format string, args ...any) { _, _ = fmt.Fprintf(p, format+"\n", args...) }

func inspectSegment(p *printer, data []byte) error {
	p.linef("log segment, %d bytes", len(data))
	s, end, err := scanSegment(data, func(offset int, first uint64, entries []*raft.Log) {
		if len(entries) == 0 {
			p.linef("frame at offset %d: drops the entries from %d on", offset, first)
			return
		}
		p.linef("frame at offset %d", offset)
		for _, entry := range entries {
			p.linef("  entry %d, term %d, %v, %d bytes", entry.Index, entry.Term, entry.Type, len(entry.Data))
		}
	})
	if err != nil {
		return err
	}
	p.linef("%d entries from %d on, then at offset %d %v", len(s.places), s.first, s.bytes, end)
	if end == endsBad || end == endsDamaged {
		return fmt.Errorf("%w: at offset %d is %v", envelope.ErrDamaged, s.bytes, end)
	}
	return nil
}

func inspectKept(p *printer, data []byte) error {
	frame, err := keptFormat().Open(data)
	if err == nil {
		p.linef("bad last frame cut from a log, %d bytes", len(frame))
	}
	return err
}

func inspectStable(p *printer, data []byte) error {
	values, err := decodeStable(data)
	if err != nil {
		return err
	}
	p.linef("term and vote")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		p.linef("  %q: %q", key, values[key])
	}
	return nil
}

func inspectSnapshot(p *printer, data []byte) error {
	m, err := decodeSnapshotMeta(data)
	if err != nil {
		return err
	}
	p.linef("snapshot %d, at entry %d of term %d, with %d bytes of state", m.Sequence, m.Index, m.Term, len(m.State))
	p.linef("members since entry %d", m.ConfigurationIndex)
	for _, server := range m.Servers {
		p.linef("  %q at %q, %v", server.ID, server.Address, server.Suffrage)
	}
	return nil
}
