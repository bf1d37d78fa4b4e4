package raftnode

import (
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
)

// A frame is what one sync adds to a segment: a header, then entries.
//
//	header: checksum (4) | first index (8) | bytes of entries (4)
//	entry:  checksum (4) | index (8) | term (8) | type (1) | data bytes (4) | extension bytes (4) | data | extension
//
// The header has a checksum of its own, so that a damaged length cannot pass for
// a frame that was cut short. Each entry has one, so that it can be read alone.
const (
	frameHeaderBytes = 16
	entryHeaderBytes = 29

	// maxFrameBytes keeps every offset in a segment within 32 bits.
	maxFrameBytes = 1 << 30

	// directWriteBytes is the size from which a system call of its own costs less
	// than a copy into the frame's buffer.
	directWriteBytes = 64 << 10
)

// frameHeader says that the log goes on at first with the entries that follow.
// Entries already at first or later are thereby dropped, so a frame with no
// entries truncates the log.
type frameHeader struct {
	first     uint64
	bodyBytes uint32
}

// checksum also covers the frame's offset, so that a copy of a header inside an
// entry's data is not a header.
func (h frameHeader) checksum(offset int) uint32 {
	covered := binary.LittleEndian.AppendUint64(make([]byte, 0, 20), uint64(offset))
	return envelope.Checksum(h.appendFields(covered))
}

func (h frameHeader) appendFields(dst []byte) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, h.first), h.bodyBytes)
}

func (h frameHeader) append(dst []byte, offset int) []byte {
	return h.appendFields(binary.LittleEndian.AppendUint32(dst, h.checksum(offset)))
}

// decodeFrameHeader reads the header at an offset of a segment, which must have
// room for one there. It refuses a first index outside [lowest, highest].
func decodeFrameHeader(segment []byte, offset int, lowest, highest uint64) (h frameHeader, ok bool) {
	data := segment[offset:]
	h = frameHeader{first: binary.LittleEndian.Uint64(data[4:]), bodyBytes: binary.LittleEndian.Uint32(data[12:])}
	return h, h.first >= lowest && h.first <= highest && h.checksum(offset) == binary.LittleEndian.Uint32(data)
}

func entryBytes(entry *raft.Log) int {
	return entryHeaderBytes + len(entry.Data) + len(entry.Extensions)
}

func appendEntryHeader(dst []byte, entry *raft.Log) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(dst, 0)
	dst = binary.LittleEndian.AppendUint64(dst, entry.Index)
	dst = binary.LittleEndian.AppendUint64(dst, entry.Term)
	dst = append(dst, byte(entry.Type))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(entry.Data)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(entry.Extensions)))
	table := crc32.MakeTable(crc32.Castagnoli) // made once, by the standard library
	sum := crc32.Update(crc32.Checksum(dst[start+4:], table), table, entry.Data)
	binary.LittleEndian.PutUint32(dst[start:], crc32.Update(sum, table, entry.Extensions))
	return dst
}

// decodeEntry reads the entry that data begins with, which must have the given
// index. The entry shares data's memory.
func decodeEntry(data []byte, index uint64) (entry raft.Log, ok bool) {
	if len(data) < entryHeaderBytes {
		return raft.Log{}, false
	}
	dataEnd := entryHeaderBytes + uint64(binary.LittleEndian.Uint32(data[21:]))
	end := dataEnd + uint64(binary.LittleEndian.Uint32(data[25:]))
	if end > uint64(len(data)) || envelope.Checksum(data[4:end]) != binary.LittleEndian.Uint32(data) {
		return raft.Log{}, false
	}
	entry = raft.Log{
		Index:      binary.LittleEndian.Uint64(data[4:]),
		Term:       binary.LittleEndian.Uint64(data[12:]),
		Type:       raft.LogType(data[20]),
		Data:       data[entryHeaderBytes:dataEnd:dataEnd],
		Extensions: data[dataEnd:end:end],
	}
	// Raft panics on a type that it does not know.
	return entry, entry.Index == index && entry.Type <= raft.LogConfiguration
}

// frameWriter writes one frame after another, gathering small pieces in a buffer
// that never grows past twice directWriteBytes.
type frameWriter struct {
	buffer []byte
	file   io.WriterAt
	offset int
	err    error
}

// write puts a frame at an offset of a file, and does not sync it.
func (w *frameWriter) write(file io.WriterAt, offset int, header frameHeader, entries []*raft.Log) error {
	*w = frameWriter{buffer: header.append(w.buffer[:0], offset), file: file, offset: offset}
	for _, entry := range entries {
		w.buffer = appendEntryHeader(w.buffer, entry)
		w.add(entry.Data)
		w.add(entry.Extensions)
	}
	w.flush()
	return w.err
}

func (w *frameWriter) add(data []byte) {
	if len(data) >= directWriteBytes {
		w.flush()
		w.put(data)
	} else if w.buffer = append(w.buffer, data...); len(w.buffer) >= directWriteBytes {
		w.flush()
	}
}

func (w *frameWriter) flush() {
	w.put(w.buffer)
	w.buffer = w.buffer[:0]
}

func (w *frameWriter) put(data []byte) {
	if w.err == nil && len(data) > 0 {
		_, w.err = w.file.WriteAt(data, int64(w.offset))
		w.offset += len(data)
	}
}
