package importer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"
)

// The library allocates whatever a count in the file asks for, and a process cannot recover
// from running out of memory or stack. So this file and parquet_page.go look at each count first.

const (
	maxFooterBytes = 128 << 20
	maxChunks      = 1 << 24 // columns times row groups

	// One byte of Thrift can open a level, or be an element that takes hundreds to hold.
	maxThriftDepth    = 32
	maxThriftElements = 1 << 21
)

var errIndexTooLarge = errors.New("it is over the limit of 128 MiB, 4,096 columns or two million entries")

// checkFooter refuses an index that would take more memory than its size explains.
func checkFooter(file *io.SectionReader) error {
	var trailer [8]byte // the footer's size, and the magic
	if _, err := file.ReadAt(trailer[:], file.Size()-int64(len(trailer))); err != nil || string(trailer[4:]) != "PAR1" {
		return errors.New("it does not end in PAR1")
	}
	size := int64(binary.LittleEndian.Uint32(trailer[:]))
	if size > maxFooterBytes {
		return errIndexTooLarge
	}
	var footer pq.FileMetaData
	if _, err := readThrift(file, file.Size()-int64(len(trailer))-size, size, &footer); err != nil {
		return err
	}
	if len(footer.Schema) > maxKeys+1 || len(footer.Schema)*len(footer.RowGroups) > maxChunks {
		return errIndexTooLarge
	}
	return nil
}

// readThrift decodes a struct of at most so many bytes, once it has seen that all its parts
// are there, and returns its size.
func readThrift(file io.ReaderAt, at, most int64, into any) (int64, error) {
	if at < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	section := io.NewSectionReader(file, at, most)
	w := thriftWalker{bytes: bufio.NewReaderSize(section, 1024)}
	w.r = new(thrift.CompactProtocol).NewReader(w.bytes)
	if err := w.skip(thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	size, _ := section.Seek(0, io.SeekCurrent) // which cannot fail
	encoded := make([]byte, size-int64(w.bytes.Buffered()))
	if _, err := io.ReadFull(io.NewSectionReader(file, at, most), encoded); err != nil {
		return 0, err
	}
	return int64(len(encoded)), thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(encoded)).Decode(into)
}

// A thriftWalker passes over the kinds of value that Parquet uses, and keeps none.
type thriftWalker struct {
	bytes    *bufio.Reader
	r        thrift.Reader // of those
	elements int           // structs in lists
}

func (w *thriftWalker) skip(kind thrift.Type, depth int) (err error) {
	if depth > maxThriftDepth {
		return errors.New("its parts are nested too deep")
	}
	size := 0
	switch kind {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		size = 1
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = w.r.ReadInt64()
	case thrift.DOUBLE:
		size = 8
	case thrift.BINARY:
		size, err = w.r.ReadLength()
	case thrift.LIST:
		err = w.skipList(depth)
	case thrift.STRUCT:
		err = w.skipStruct(depth)
	default:
		err = fmt.Errorf("a part is of the unknown type %d", kind)
	}
	if err == nil {
		_, err = w.bytes.Discard(size)
	}
	return err
}

func (w *thriftWalker) skipList(depth int) error {
	list, err := w.r.ReadList()
	if list.Type == thrift.STRUCT {
		if w.elements += int(list.Size); w.elements > maxThriftElements {
			return errIndexTooLarge
		}
	}
	for i := int32(0); i < list.Size && err == nil; i++ {
		err = w.skip(list.Type, depth+1)
	}
	return err
}

func (w *thriftWalker) skipStruct(depth int) error {
	for {
		f, err := w.r.ReadField()
		if err != nil || f.Type == thrift.STOP {
			return err
		}
		if f.Type == thrift.TRUE || f.Type == thrift.FALSE { // which is its value too
			continue
		}
		if err := w.skip(f.Type, depth+1); err != nil {
			return err
		}
	}
}
