package importer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	pq "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

const oldDictionary = pq.PlainDictionary //nolint:staticcheck // many writers still use it

const (
	// maxPageBytes bounds a page of Parquet, which is unpacked whole. Most writers
	// aim at 1 MiB, and DuckDB at 100. A page of each column is open at once.
	maxPageBytes = 256 << 20
	maxOpenBytes = 1 << 30

	// A decoded value takes about so much, however little it did in the file.
	decodedBytes = 8

	// Writers pad their last run of values, and decoders like some room.
	spareValues = 1 << 16
	spareBytes  = 64
)

var (
	errPageTooLarge = errors.New("a page is over the limit of 256 MiB, or one of each column over 1 GiB; write the file with smaller row groups")
	errPageOverruns = fmt.Errorf("%w: a page holds more than its header says", errDamagedParquet)
)

// A pageChecker unpacks each page before the library does, to see that it holds no more than its
// header says. The library would go by the counts inside, and tries damaged LZ4 with twice the memory for ever.
type pageChecker struct {
	file          *io.SectionReader
	unpackedBytes int64 // of all pages so far

	packed, unpacked []byte
	zstd             *zstd.Decoder // nil until it is needed
}

func (c *pageChecker) close() {
	if c.zstd != nil {
		c.zstd.Close()
	}
}

func (c *pageChecker) checkGroup(group *pq.RowGroup, leaves []parquetLeaf) error {
	defer func() { c.packed, c.unpacked = nil, nil }() // not to be held beside the library's
	var open int64
	for i, leaf := range leaves {
		largest, err := c.checkChunk(&group.Columns[i].MetaData, leaf.column)
		if open += largest; err == nil && open > maxOpenBytes {
			err = errPageTooLarge
		}
		if err != nil {
			return fmt.Errorf("the column %s: %w", quoteAll(leaf.column.Path()), err)
		}
	}
	return nil
}

// checkChunk returns the decoded size of a column's largest page in one row group.
func (c *pageChecker) checkChunk(chunk *pq.ColumnMetaData, column *parquet.Column) (largest int64, err error) {
	if chunk.Codec != column.Compression().CompressionCodec() { // the library heeds only the first
		return 0, errors.New("its compression changes between row groups; write the file again")
	}
	at, hasData := chunk.DataPageOffset, false
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	for end := at + chunk.TotalCompressedSize; at < end; {
		hasData = hasData || at == chunk.DataPageOffset
		var page pq.PageHeader
		headerBytes, err := readThrift(c.file, at, min(end-at, maxPageBytes), &page)
		if err != nil {
			return 0, fmt.Errorf("%w: %w", errDamagedParquet, err)
		}
		size, err := c.checkPage(&page, at+headerBytes, column)
		if err != nil {
			return 0, err
		}
		at, largest = at+headerBytes+int64(page.CompressedPageSize), max(largest, size)
	}
	if !hasData {
		return 0, fmt.Errorf("%w: no page begins where the index says", errDamagedParquet)
	}
	return largest, nil
}

// checkPage returns the decoded size of the page whose body is at an offset.
func (c *pageChecker) checkPage(page *pq.PageHeader, at int64, column *parquet.Column) (int64, error) {
	if page.CompressedPageSize < 0 || page.UncompressedPageSize < 0 || at+int64(page.CompressedPageSize) > c.file.Size() {
		return 0, fmt.Errorf("%w: a page does not fit in the file", errDamagedParquet)
	}
	values := int64(max(page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues, page.DictionaryPageHeader.V.NumValues, 0))
	width := decodedBytes
	if column.Type().Kind() == parquet.FixedLenByteArray {
		width = max(width, column.Type().Length())
	}
	size := max(int64(page.UncompressedPageSize), int64(page.CompressedPageSize), values*int64(width))
	if size > maxPageBytes {
		return 0, errPageTooLarge
	}
	if c.unpackedBytes += int64(page.UncompressedPageSize); column.MaxRepetitionLevel() > 0 {
		c.unpackedBytes += values * decodedBytes // which may all be in one row
	}
	if expandsTooFar(c.file.Size(), c.unpackedBytes) {
		return 0, errExpansion
	}
	c.packed = slices.Grow(c.packed[:0], int(page.CompressedPageSize))[:page.CompressedPageSize]
	if _, err := c.file.ReadAt(c.packed, at); err != nil {
		return 0, err
	}
	levels, body, encoding, err := c.open(page, column)
	if err != nil {
		return 0, err
	}
	if max(levels, countEncoded(body, encoding)) > uint64(values+spareValues) {
		return 0, errPageOverruns
	}
	if encoding == pq.DeltaByteArray {
		shared := sharedBytes(body)
		if size, c.unpackedBytes = size+shared, c.unpackedBytes+shared; size > maxPageBytes {
			return 0, errPageTooLarge
		}
	}
	return size, nil
}

// open returns the most values that the levels of the page in c.packed claim, and
// its encoded values. It panics where a length is damaged.
func (c *pageChecker) open(page *pq.PageHeader, column *parquet.Column) (most uint64, body []byte, _ pq.Encoding, err error) {
	body = c.packed
	v1, v2 := &page.DataPageHeader.V, &page.DataPageHeaderV2.V
	levels := [...]int{column.MaxRepetitionLevel(), column.MaxDefinitionLevel()}
	if page.Type == pq.DataPageV2 {
		for i, length := range [...]int32{v2.RepetitionLevelsByteLength, v2.DefinitionLevelsByteLength} {
			if levels[i] > 0 {
				most = max(most, countRuns(body[:length], bits.Len(uint(levels[i]))))
			}
			body = body[length:]
		}
	}
	if page.Type != pq.DataPageV2 || !v2.IsCompressed.Valid || v2.IsCompressed.V {
		if body, err = c.unpack(column.Compression().CompressionCodec(), body, int(page.UncompressedPageSize)); err != nil {
			return 0, nil, 0, fmt.Errorf("a page cannot be unpacked: %w", err)
		}
	}
	switch page.Type {
	case pq.DataPageV2:
		return most, body, v2.Encoding, nil
	case pq.DataPage:
		for i, encoding := range [...]pq.Encoding{v1.RepetitionLevelEncoding, v1.DefinitionLevelEncoding} {
			if levels[i] > 0 {
				end := 4 + int(binary.LittleEndian.Uint32(body))
				if encoding == pq.RLE {
					most = max(most, countRuns(body[4:end], bits.Len(uint(levels[i]))))
				}
				body = body[end:]
			}
		}
		return most, body, v1.Encoding, nil
	}
	if encoding := page.DictionaryPageHeader.V.Encoding; encoding != oldDictionary { // which here means plain
		return 0, body, encoding, nil
	}
	return 0, body, pq.Plain, nil
}

// unpack fails if the result would be larger than size. It is good until the next call.
func (c *pageChecker) unpack(codec pq.CompressionCodec, packed []byte, size int) (_ []byte, err error) {
	if codec == pq.Uncompressed || len(packed) == 0 {
		return packed, nil
	}
	size += spareBytes
	c.unpacked = slices.Grow(c.unpacked[:0], size)
	room := c.unpacked[:size:size]
	var stream io.Reader
	switch codec {
	case pq.Snappy:
		if n, _ := snappy.DecodedLen(packed); n > size { // Decode has the same errors
			return nil, io.ErrShortBuffer
		}
		return snappy.Decode(room, packed)
	case pq.Lz4Raw:
		n, err := lz4.UncompressBlock(packed, room)
		return room[:n], err
	case pq.Zstd:
		if c.zstd == nil {
			if c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return nil, err
			}
		}
		return c.zstd.DecodeAll(packed, room[:0])
	case pq.Gzip:
		if stream, err = gzip.NewReader(bytes.NewReader(packed)); err != nil {
			return nil, err
		}
	case pq.Brotli:
		stream = brotli.NewReader(bytes.NewReader(packed))
	default:
		return nil, fmt.Errorf("%s compression is not read; write the file again with snappy or zstd", codec)
	}
	n, err := io.ReadFull(stream, room)
	if err == nil {
		return nil, io.ErrShortBuffer
	}
	return room[:n], nil // the library says so if it ended badly
}

// countEncoded returns how many values a page's body claims, if its length does not bound that.
func countEncoded(body []byte, encoding pq.Encoding) uint64 {
	switch {
	case len(body) == 0:
	case encoding == pq.RLEDictionary, encoding == oldDictionary:
		return countRuns(body[1:], int(body[0]))
	case encoding == pq.RLE && len(body) > 4:
		return countRuns(body[4:], 1)
	case encoding == pq.DeltaBinaryPacked, encoding == pq.DeltaLengthByteArray:
		count, _ := countDeltas(body)
		return count
	case encoding == pq.DeltaByteArray:
		prefixes, rest := countDeltas(body)
		suffixes, _ := countDeltas(rest)
		return max(prefixes, suffixes)
	}
	return 0
}

// countDeltas returns how many numbers a run of packed differences claims, and what follows it.
func countDeltas(body []byte) (count uint64, rest []byte) {
	next := func() uint64 {
		v, n := binary.Uvarint(body)
		body = body[max(n, 0):]
		return v
	}
	perBlock, parts, count, _ := next(), next(), next(), next() // and the first number
	for seen := uint64(1); seen < count && 0 < parts && parts < uint64(len(body)); {
		next() // the least difference in the block
		widths := body[:min(parts, uint64(len(body)))]
		body = body[len(widths):]
		for i := 0; i < len(widths) && seen < count; i++ {
			seen, body = seen+perBlock/parts, body[min(perBlock/parts*uint64(widths[i])/8, uint64(len(body))):]
		}
	}
	return count, body
}

// sharedBytes returns how much text a page of DELTA_BYTE_ARRAY repeats from one value in the next.
func sharedBytes(body []byte) (sum int64) {
	lengths, _ := parquet.DeltaBinaryPacked.DecodeInt32(nil, body) // the library will meet the same error
	for _, length := range lengths {
		sum += int64(max(length, 0))
	}
	return sum
}

// countRuns returns how many values there are in Parquet's mixture of runs and packed groups of eight.
func countRuns(runs []byte, width int) (count uint64) {
	for {
		header, n := binary.Uvarint(runs)
		if n <= 0 {
			return count
		}
		values := min(header>>1, maxPageBytes)
		size := uint64(width+7) / 8 * min(values, 1)
		if header&1 != 0 {
			values, size = 8*values, values*uint64(width)
		}
		count, runs = count+values, runs[min(uint64(n)+size, uint64(len(runs))):]
	}
}
