package raftnode

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// A segment is an envelope that holds its first index, followed by frames.
const (
	segmentSuffix      = ".log"
	segmentHeaderBytes = envelope.HeaderBytes + 8 + envelope.ChecksumBytes
)

func segmentFormat() envelope.Format { return envelope.Format{Magic: "OCTRLLOG", Version: 1} }

// segmentName pads the index so that names sort as indexes do.
func segmentName(first uint64) string { return fmt.Sprintf("%020d%s", first, segmentSuffix) }

func segmentHeader(first uint64) []byte {
	return segmentFormat().Seal(binary.LittleEndian.AppendUint64(nil, first))
}

// segment is one file of the log.
type segment struct {
	path   string
	file   vfs.File
	first  uint64
	places []place // of the entries from first on
	bytes  int     // where the last whole frame ends
}

// place is where an entry lies in its segment.
type place struct{ offset, bytes uint32 }

// next returns the index after the segment's last entry.
func (s *segment) next() uint64 { return s.first + uint64(len(s.places)) }

// addFrame records a frame that lies at the segment's end.
func (s *segment) addFrame(first uint64, entries []*raft.Log) {
	s.places = s.places[:first-s.first]
	s.bytes += frameHeaderBytes
	for _, entry := range entries {
		s.places = append(s.places, place{offset: uint32(s.bytes), bytes: uint32(entryBytes(entry))})
		s.bytes += entryBytes(entry)
	}
}

func (s *segment) read(index uint64) (raft.Log, error) {
	at := s.places[index-s.first]
	data := make([]byte, at.bytes)
	if _, err := s.file.ReadAt(data, int64(at.offset)); err != nil {
		return raft.Log{}, fmt.Errorf("read entry %d of %s: %w", index, s.path, err)
	}
	entry, ok := decodeEntry(data, index)
	if !ok {
		return raft.Log{}, fmt.Errorf("%s: %w: entry %d at offset %d fails its checksum", s.path, envelope.ErrDamaged, index, at.offset)
	}
	return entry, nil
}

// ending is what follows a segment's last whole frame.
type ending int

const (
	endsClean   ending = iota // nothing
	endsShort                 // part of a frame: never synced, so never acknowledged
	endsBad                   // one frame that fails a checksum: torn by a crash, or acknowledged and damaged since
	endsDamaged               // a frame that fails a checksum and was synced, since another follows
)

func (e ending) String() string {
	return [...]string{
		endsClean:   "the end of the file",
		endsShort:   "a frame that is cut short",
		endsBad:     "a last frame that fails its checksum",
		endsDamaged: "a frame that fails its checksum and is not the last",
	}[e]
}

// scanSegment checks a segment's bytes as far as its frames are whole, and calls
// visit, if not nil, with each such frame. It fails only for a bad file header.
func scanSegment(data []byte, visit func(offset int, first uint64, entries []*raft.Log)) (*segment, ending, error) {
	payload, err := segmentFormat().Open(data[:min(len(data), segmentHeaderBytes)])
	if err != nil {
		return nil, 0, err
	}
	if len(payload) != 8 || uint64(len(data)) > math.MaxUint32 {
		return nil, 0, fmt.Errorf("%w: no segment is %d bytes long", envelope.ErrDamaged, len(data))
	}
	s := &segment{first: binary.LittleEndian.Uint64(payload), bytes: segmentHeaderBytes}
	for s.bytes < len(data) {
		first, entries, end := s.scanFrame(data)
		if end != endsClean {
			return s, end, nil
		}
		if visit != nil {
			visit(s.bytes, first, entries)
		}
		s.addFrame(first, entries)
	}
	return s, endsClean, nil
}

// scanFrame decodes the frame at s.bytes, or says what is there instead.
func (s *segment) scanFrame(data []byte) (first uint64, entries []*raft.Log, end ending) {
	if len(data)-s.bytes < frameHeaderBytes {
		return 0, nil, endsShort
	}
	header, ok := decodeFrameHeader(data, s.bytes, s.first, s.next())
	if !ok {
		if s.frameFollows(data) {
			return 0, nil, endsDamaged
		}
		return 0, nil, endsBad
	}
	rest := data[s.bytes+frameHeaderBytes:]
	if uint64(header.bodyBytes) > uint64(len(rest)) {
		return 0, nil, endsShort
	}
	for body := rest[:header.bodyBytes]; len(body) > 0; {
		entry, ok := decodeEntry(body, header.first+uint64(len(entries)))
		if !ok && int(header.bodyBytes) < len(rest) {
			return 0, nil, endsDamaged
		}
		if !ok {
			return 0, nil, endsBad
		}
		entries, body = append(entries, &entry), body[entryBytes(&entry):]
	}
	return header.first, entries, endsClean
}

// frameFollows looks for a frame after the one at s.bytes, whose length is lost.
func (s *segment) frameFollows(data []byte) bool {
	highest := s.next() + uint64(len(data)/entryHeaderBytes)
	for offset := s.bytes + frameHeaderBytes; offset+frameHeaderBytes <= len(data); offset++ {
		if _, ok := decodeFrameHeader(data, offset, s.first, highest); ok {
			return true
		}
	}
	return false
}
