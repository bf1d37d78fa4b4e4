package lsmoctree

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"
	"syscall"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/internal/vfs"
)

// A table file is:
//
//	header | each leaf's chunks, in octant order | the pages of ids | the three sections | footer
//
// The header and footer are envelopes. The footer holds the sections' lengths and
// checksums, and the sections those of the leaves and pages, so every byte is under one.
// docs/formats/table.md draws the rest.
const (
	tableSuffix = ".sst"
	headerBytes = envelope.HeaderBytes + envelope.ChecksumBytes
	footerBytes = headerBytes + int(sections)*8
)

// aheadBytes is how much of a file is read at a time: some ten leaves, which are
// neighbours. A system call for each leaf would take a quarter of a search's time.
const aheadBytes = 32 << 10

func tableFormat() envelope.Format { return envelope.Format{Magic: "OCTRLSST", Version: 1} }

// section is a part of a table that is read whole, compressed by itself, and cached.
type section int

const (
	octreeSection section = iota
	idDirectorySection
	bloomSection
	sections
)

func (s section) String() string {
	return [...]string{"octree", "id directory", "Bloom filter"}[s]
}

// extent is where some checksummed bytes lie in a table.
type extent struct {
	size, checksum uint32
	offset         int64
}

func (e extent) end() int64 { return e.offset + int64(e.size) }

// appendExtent leaves out the offset, since chunks lie end to end.
func appendExtent(dst []byte, e extent) []byte {
	if dst = binary.AppendUvarint(dst, uint64(e.size)); e.size > 0 {
		dst = binary.LittleEndian.AppendUint32(dst, e.checksum)
	}
	return dst
}

func readExtent(r *codec.Reader, offset int64) extent {
	e := extent{offset: offset, size: uint32(r.Count(math.MaxInt32))}
	if e.size > 0 {
		e.checksum = r.Uint32()
	}
	return e
}

// table is an octree in a file. What is known of it without reading the file
// is enough to pass it over, so a store opens without touching its tables.
type table struct {
	path   string
	bytes  int64
	points int64
	bounds bounds

	loading sync.Mutex // lets one reader load a section while the others wait for it
}

// tableFile reads a table for one search or merge. It opens the file when first
// it must, so the number of open files follows the work and not the store.
type tableFile struct {
	*table
	engine *Engine
	cached bool // it uses the cache of chunks, as a search does and a merge does not
	file   vfs.File

	// ahead holds the bytes from aheadAt on. It is nil for a reader that wants few neighbours, as a search by id does.
	ahead   *[]byte
	aheadAt int64

	hits int64 // in that cache
}

func (f *tableFile) close() {
	if f.file != nil {
		_ = f.file.Close() // only read from
		f.file = nil
	}
	f.engine.chunks.hits.Add(f.hits)
	f.hits = 0
}

// tableError is a failure to read a table.
type tableError struct {
	table *table
	err   error
}

func (e *tableError) Error() string { return fmt.Sprintf("table %s: %v", e.table.path, e.err) }
func (e *tableError) Unwrap() error { return e.err }

// fail names the table, and the part of it, that an error is about.
func (f *tableFile) fail(part any, err error) error {
	if err == nil {
		return nil
	}
	return &tableError{f.table, fmt.Errorf("%v: %w", part, err)}
}

func (f *tableFile) readAt(buffer []byte, offset int64, size int) ([]byte, error) {
	if offset < 0 || offset > f.bytes-int64(size) {
		return nil, fmt.Errorf("%w: lies outside the file", ErrDamaged)
	}
	buffer = resize(buffer, size+kernel.Padding)[:size]
	if f.ahead == nil || size > aheadBytes {
		return buffer, f.fill(buffer, offset)
	}
	if offset < f.aheadAt || offset+int64(size) > f.aheadAt+int64(len(*f.ahead)) {
		ahead := resize(*f.ahead, int(min(aheadBytes, f.bytes-offset)))
		if err := f.fill(ahead, offset); err != nil {
			*f.ahead = ahead[:0]
			return nil, err
		}
		*f.ahead, f.aheadAt = ahead, offset
	}
	copy(buffer, (*f.ahead)[offset-f.aheadAt:])
	return buffer, nil
}

func (f *tableFile) fill(buffer []byte, offset int64) (err error) {
	if f.file == nil {
		f.file, err = f.engine.fs.Open(f.path)
	}
	if err == nil {
		_, err = f.file.ReadAt(buffer, offset)
	}
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w: the file is cut short, or was lost", ErrDamaged)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EIO):
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// read returns an extent's bytes, checked, reusing buffer if it can.
func (f *tableFile) read(buffer []byte, e extent) ([]byte, error) {
	if e.size == 0 {
		return buffer[:0], nil
	}
	buffer, err := f.readAt(buffer, e.offset, int(e.size))
	if err == nil && envelope.Checksum(buffer) != e.checksum {
		err = fmt.Errorf("%w: checksum mismatch in bytes %d to %d", ErrDamaged, e.offset, e.end())
	}
	return buffer, err
}

// readChunk is read for a leaf's chunk. The bytes may be the cache's, and must not be changed.
func (f *tableFile) readChunk(buffer *[]byte, c *chunk) (data []byte, err error) {
	if !f.cached || c.size == 0 {
		*buffer, err = f.read(*buffer, c.extent)
		return *buffer, err
	}
	if data = c.cached(); data != nil {
		if f.hits++; !c.used.Load() {
			c.used.Store(true)
		}
		return data, nil
	}
	f.engine.chunks.misses.Add(1)
	if data, err = f.read(nil, c.extent); err == nil {
		f.engine.chunks.put(f.table, c, data)
	}
	return data, err
}

func (f *tableFile) readEnvelope(offset int64, size int) ([]byte, error) {
	data, err := f.readAt(nil, offset, size)
	if err != nil {
		return nil, err
	}
	return tableFormat().Open(data)
}

// readLayout checks the header and the footer, and returns where the sections lie.
func (f *tableFile) readLayout() (layout [sections]extent, err error) {
	if _, err := f.readEnvelope(0, headerBytes); err != nil {
		return layout, f.fail("header", err)
	}
	end := f.bytes - int64(footerBytes)
	footer, err := f.readEnvelope(end, footerBytes)
	if err != nil {
		return layout, f.fail("footer", err)
	}
	for s := sections - 1; s >= 0; s-- {
		size, checksum := binary.LittleEndian.Uint32(footer[8*s:]), binary.LittleEndian.Uint32(footer[8*s+4:])
		end -= int64(size)
		layout[s] = extent{offset: end, size: size, checksum: checksum}
	}
	return layout, nil
}

// sectionDecoder decodes a section or a page, and says how much memory the result takes.
type sectionDecoder[T any] func(r *codec.Reader) (value T, bytes int64)

func readCompressed[T any](f *tableFile, what any, e extent, decode sectionDecoder[T]) (value T, bytes int64, err error) {
	data, err := f.read(nil, e)
	if err != nil {
		return value, 0, f.fail(what, err)
	}
	if data, err = f.engine.decompressor.DecodeAll(data, nil); err != nil {
		return value, 0, f.fail(what, fmt.Errorf("%w: %w", ErrDamaged, err))
	}
	r := codec.NewReader(data)
	value, bytes = decode(&r)
	return value, bytes, f.fail(what, r.End())
}

// readSection reads a section from the file.
func readSection[T any](f *tableFile, s section, decode sectionDecoder[T]) (value T, bytes int64, err error) {
	layout, err := f.readLayout()
	if err != nil {
		return value, 0, err
	}
	return readCompressed(f, s, layout[s], decode)
}

// load returns a part of the table from the cache of sections, reading it in if need be. Read may load nothing.
func load[T any](f *tableFile, part int64, read func() (T, int64, error)) (T, error) {
	key := cacheKey{f.table, part}
	if value, found := f.engine.sections.get(key).(T); found {
		return value, nil
	}
	f.loading.Lock()
	defer f.loading.Unlock()
	if value, found := f.engine.sections.get(key).(T); found {
		return value, nil
	}
	value, bytes, err := read()
	if err == nil {
		f.engine.sections.put(key, value, bytes)
		f.engine.shareCaches()
	}
	return value, err
}

func loadSection[T any](f *tableFile, s section, decode sectionDecoder[T]) (T, error) {
	return load(f, int64(s), func() (T, int64, error) { return readSection(f, s, decode) })
}

func (f *tableFile) octree() (*octant, error) { return loadSection(f, octreeSection, decodeOctree) }
func (f *tableFile) bloom() (bloom, error)    { return loadSection(f, bloomSection, decodeBloom) }

func (f *tableFile) idDirectory() (idDirectory, error) {
	return loadSection(f, idDirectorySection, decodeIDDirectory)
}
