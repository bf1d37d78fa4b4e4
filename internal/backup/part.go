package backup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
)

// PartSuffix ends the name of a part's file.
const PartSuffix = ".points"

const (
	// A part's header holds its digest and the size of its file.
	headerBytes = envelope.HeaderBytes + 3*8 + envelope.ChecksumBytes
	// Before each block come its size and its checksum.
	blockHeaderBytes = 4 + 4

	// A block ends at partPoints or blockBytes, by point.Batch.Size. The batch that
	// ends it can be as large as a response, and maxBlockBytes leaves room for that.
	blockBytes    = 16 << 20
	maxBlockBytes = 128 << 20
)

func partFormat() envelope.Format { return envelope.Format{Magic: "OCTRLPTS", Version: 1} }

func (d Digest) fileName() string { return fmt.Sprintf("%016x-%d%s", d.Sum, d.Points, PartSuffix) }

// partWriter fills a new file.
type partWriter struct {
	file vfs.File
	zstd *zstd.Encoder

	digest   Digest
	bytes    int64 // of blocks
	block    point.Batch
	counting []uint32 // 0, 1, 2, …
}

func (w *partWriter) add(b *point.Batch) error {
	for row := len(w.counting); row < b.Len(); row++ {
		w.counting = append(w.counting, uint32(row))
	}
	w.digest.addBatch(b)
	if w.block.AppendRows(b, w.counting[:b.Len()]); w.block.Len() < partPoints && w.block.Size() < blockBytes {
		return nil
	}
	return w.flush()
}

func (w *partWriter) flush() error {
	if w.block.Len() == 0 {
		return nil
	}
	data := w.zstd.EncodeAll(encodeBlock(&w.block), make([]byte, blockHeaderBytes))
	binary.LittleEndian.PutUint32(data, uint32(len(data)-blockHeaderBytes))
	binary.LittleEndian.PutUint32(data[4:], envelope.Checksum(data[blockHeaderBytes:]))
	_, err := w.file.WriteAt(data, headerBytes+w.bytes)
	w.bytes += int64(len(data))
	w.block.Reset()
	return err
}

// finish returns the size of the file, which it has synced.
func (w *partWriter) finish() (int64, error) {
	if err := w.flush(); err != nil {
		return 0, err
	}
	var header []byte
	for _, n := range []uint64{uint64(w.digest.Points), w.digest.Sum, uint64(headerBytes + w.bytes)} {
		header = binary.LittleEndian.AppendUint64(header, n)
	}
	if _, err := w.file.WriteAt(partFormat().Seal(header), 0); err != nil {
		return 0, err
	}
	return headerBytes + w.bytes, w.file.Sync()
}

// partReader reads a file whose header has been checked.
type partReader struct {
	file   vfs.File
	digest Digest
	bytes  int64
}

func openPart(fsys vfs.FS, path string) (*partReader, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	r := &partReader{file: file}
	if err := r.readHeader(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

func (r *partReader) readHeader() (err error) {
	if r.bytes, err = r.file.Size(); err != nil {
		return err
	}
	data, err := r.read(0, headerBytes)
	if err != nil {
		return err
	}
	header, err := partFormat().Open(data)
	if err != nil {
		return err
	}
	le := binary.LittleEndian
	r.digest = Digest{Points: int64(le.Uint64(header)), Sum: le.Uint64(header[8:])}
	if want := int64(le.Uint64(header[16:])); r.bytes != want {
		return fmt.Errorf("%w: it has %d bytes, and should have %d", envelope.ErrDamaged, r.bytes, want)
	}
	return nil
}

func (r *partReader) read(at, bytes int64) ([]byte, error) {
	if bytes > min(r.bytes-at, maxBlockBytes) {
		return nil, fmt.Errorf("%w: it does not have %d bytes at offset %d", envelope.ErrDamaged, bytes, at)
	}
	data := make([]byte, bytes)
	_, err := io.ReadFull(io.NewSectionReader(r.file, at, bytes), data)
	return data, err
}

// eachBlock visits the blocks as they are stored, having checked each one's checksum.
func (r *partReader) eachBlock(visit func(compressed []byte) error) error {
	for at := int64(headerBytes); at < r.bytes; {
		header, err := r.read(at, blockHeaderBytes)
		if err != nil {
			return err
		}
		data, err := r.read(at+blockHeaderBytes, int64(binary.LittleEndian.Uint32(header)))
		if err != nil {
			return err
		}
		if envelope.Checksum(data) != binary.LittleEndian.Uint32(header[4:]) {
			return fmt.Errorf("%w: the block at offset %d fails its checksum", envelope.ErrDamaged, at)
		}
		if err := visit(data); err != nil {
			return err
		}
		at += blockHeaderBytes + int64(len(data))
	}
	return nil
}

// eachBatch visits the points, and fails afterwards unless they have the file's digest.
func (r *partReader) eachBatch(visit func(*point.Batch) error) error {
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockBytes))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	var found Digest
	err = r.eachBlock(func(compressed []byte) error {
		data, err := decompressor.DecodeAll(compressed, nil)
		if err != nil {
			return fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
		}
		b, err := decodeBlock(data)
		if err != nil {
			return err
		}
		found.addBatch(b)
		return visit(b)
	})
	if err == nil && found != r.digest {
		return fmt.Errorf("%w: its points do not have its digest", envelope.ErrDamaged)
	}
	return err
}
