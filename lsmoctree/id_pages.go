package lsmoctree

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/octrail/octrail/internal/codec"
)

// A table's dictionary and id index are stored in pages, so that looking one
// object up costs the same among a million as among a thousand.
const pageIDs = 1024

// idDirectory is the section that says where the pages are. All but the last have perPage ids.
type idDirectory struct {
	perPage int
	pages   []pageEntry
}

type pageEntry struct {
	last              string // the greatest of its ids
	dictionary, index extent
}

// idPage is a stretch of the dictionary, and of the id index.
type idPage struct {
	first uint32 // the number of its first id
	ids   dictionary
	index *idIndex
}

// The section is the ids in a page and the offset of the first page, and then
// each page's last id, and the sizes and checksums of its two chunks.
func (d idDirectory) appendTo(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(d.perPage)), uint64(d.pages[0].dictionary.offset))
	for _, page := range d.pages {
		dst = appendExtent(appendExtent(codec.AppendSized(dst, page.last), page.dictionary), page.index)
	}
	return dst
}

func decodeIDDirectory(r *codec.Reader) (d idDirectory, bytes int64) {
	const entryBytes = 64
	d.perPage = r.Count(math.MaxUint16)
	for offset := int64(r.Uvarint()); len(d.pages) == 0 || r.Len() > 0 && r.Err() == nil; {
		page := pageEntry{last: string(r.Sized()), dictionary: readExtent(r, offset)}
		page.index = readExtent(r, page.dictionary.end())
		if n := len(d.pages); n > 0 && page.last < d.pages[n-1].last {
			r.Fail("the pages are out of order")
		}
		d.pages, offset, bytes = append(d.pages, page), page.index.end(), bytes+entryBytes+int64(len(page.last))
	}
	return d, bytes
}

// find returns the page that has an id, if any does.
func (d idDirectory) find(id string) (page int, possible bool) {
	page, _ = slices.BinarySearchFunc(d.pages, id, func(e pageEntry, id string) int { return strings.Compare(e.last, id) })
	return page, page < len(d.pages)
}

// writeIDPages writes the dictionary and the id index.
func (w *tableWriter) writeIDPages() idDirectory {
	d := idDirectory{perPage: w.engine.pageIDs}
	var plain []byte
	for first := 0; first < len(w.ids); first += d.perPage {
		end := min(first+d.perPage, len(w.ids))
		plain = appendDictionary(plain[:0], w.ids[first:end])
		page := pageEntry{last: w.ids[end-1], dictionary: w.writeCompressed(plain)}
		plain = w.index[first:end].appendTo(plain[:0])
		page.index = w.writeCompressed(plain)
		d.pages = append(d.pages, page)
	}
	return d
}

func (f *tableFile) readIDs(d idDirectory, page int) (dictionary, int64, error) {
	const what = "dictionary"
	ids, bytes, err := readCompressed(f, what, d.pages[page].dictionary, decodeDictionary)
	if err == nil && (!d.fits(page, len(ids)) || ids[len(ids)-1] != d.pages[page].last || page > 0 && ids[0] < d.pages[page-1].last) {
		err = f.fail(what, mismatch(fmt.Sprintf("page %d is not as the directory has it", page)))
	}
	return ids, bytes, err
}

func (f *tableFile) readIndex(d idDirectory, page, ids int) (*idIndex, int64, error) {
	const what = "id index"
	index, bytes, err := readCompressed(f, what, d.pages[page].index, decodeIDIndex)
	if err == nil && len(index.last) != ids {
		err = f.fail(what, mismatch("does not match the dictionary"))
	}
	return index, bytes, err
}

func (f *tableFile) readPage(d idDirectory, page int) (*idPage, int64, error) {
	ids, bytes, err := f.readIDs(d, page)
	if err != nil {
		return nil, 0, err
	}
	index, more, err := f.readIndex(d, page, len(ids))
	return &idPage{uint32(page * d.perPage), ids, index}, bytes + more, err
}

func (d idDirectory) fits(page, ids int) bool {
	return ids > 0 && (ids == d.perPage || ids < d.perPage && page == len(d.pages)-1)
}

func (f *tableFile) readDictionary(d idDirectory) (_ dictionary, bytes int64, err error) {
	pages := make([]dictionary, len(d.pages))
	for page := range pages {
		var more int64
		if pages[page], more, err = f.readIDs(d, page); err != nil {
			return nil, 0, err
		}
		bytes += more
	}
	return slices.Concat(pages...), bytes, nil
}

// readIDIndex reads all of it, for a dictionary of so many ids.
func (f *tableFile) readIDIndex(d idDirectory, ids int) (*idIndex, int64, error) {
	whole := newIDIndex(ids)
	for page := range d.pages {
		index, _, err := f.readIndex(d, page, min(d.perPage, ids-page*d.perPage))
		if err != nil {
			return nil, 0, err
		}
		whole.add(index, 0, len(index.last))
	}
	return whole, whole.bytes(), nil
}

// What the cache holds of a table, after its sections.
const (
	wholeDictionary = int64(sections) + iota
	wholeIDIndex
	firstIDPage
)

func (f *tableFile) dictionary() (dictionary, error) {
	d, err := f.idDirectory()
	if err != nil {
		return nil, err
	}
	return load(f, wholeDictionary, func() (dictionary, int64, error) { return f.readDictionary(d) })
}

// idIndex returns the id index, which has an entry for each place in the dictionary.
func (f *tableFile) idIndex(ids dictionary) (*idIndex, error) {
	d, err := f.idDirectory()
	if err != nil {
		return nil, err
	}
	return load(f, wholeIDIndex, func() (*idIndex, int64, error) { return f.readIDIndex(d, len(ids)) })
}

func (f *tableFile) idPage(d idDirectory, page int) (*idPage, error) {
	return load(f, firstIDPage+int64(page), func() (*idPage, int64, error) { return f.readPage(d, page) })
}

// lookUp calls visit with the page of each id that the table has, and its place there. It is fastest for ids in order.
func (f *tableFile) lookUp(ids []string, visit func(page *idPage, place uint32)) error {
	filter, err := f.bloom()
	if err != nil || !slices.ContainsFunc(ids, filter.mayHold) {
		return err
	}
	d, err := f.idDirectory()
	if err != nil {
		return err
	}
	var page *idPage
	loaded := -1
	for _, id := range ids {
		n, possible := d.find(id)
		if !possible || n != loaded && !filter.mayHold(id) {
			continue
		}
		if n != loaded {
			if page, err = f.idPage(d, n); err != nil {
				return err
			}
			loaded = n
		}
		if place, found := page.ids.number(id); found {
			visit(page, place)
		}
	}
	return nil
}
