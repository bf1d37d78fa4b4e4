package importer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A format has a reader of its own. What kind of JSON an input holds is told record by record.
type format int

const (
	anyFormat format = iota
	delimitedFormat
	jsonFormat
	ndjsonFormat
	gpxFormat
	pltFormat
	parquetFormat
)

func parseFormat(name string) (format, error) {
	switch strings.ToLower(name) {
	case "":
		return anyFormat, nil
	case "csv", "tsv":
		return delimitedFormat, nil
	case "json", "geojson", "mfjson", "mf-json":
		return jsonFormat, nil
	case "ndjson", "jsonl":
		return ndjsonFormat, nil
	case "gpx":
		return gpxFormat, nil
	case "plt":
		return pltFormat, nil
	case "parquet", "geoparquet":
		return parquetFormat, nil
	}
	return 0, fmt.Errorf("--input-format %q: give csv, json, ndjson, geojson, mfjson, gpx, plt or parquet", name)
}

// sniffBytes is how much of its first line tells a text's format.
const sniffBytes = 64 << 10

// readText reads a format that is made of characters.
func (r *run) readText(c content) error {
	r.text.Reset(decoded(c.bytes, r.im.encoding))
	line, err := firstLine(r.text)
	if err != nil {
		return fmt.Errorf("%s:1: %w", c.name(), err)
	}
	f := r.im.format
	if bytes.HasPrefix(line, []byte(sourcePrefix)) { // rejects, whatever they came from
		f = delimitedFormat
	} else if f == anyFormat || f == jsonFormat {
		f = sniff(line, c.extension(), max(f, delimitedFormat))
	}
	switch f {
	case jsonFormat:
		return newJSONReader(r, c.name(), c.path).readDocuments(r.text)
	case gpxFormat:
		return readGPX(r, c.Input, r.text)
	case pltFormat:
		return readPLT(r, c.Input, r.text)
	}
	return r.readLines(newDelimited(r.im, c.Input, r.text), f == ndjsonFormat)
}

// decoded returns text as UTF-8. What is that already, as nearly all is, is spared two copies.
func decoded(text *bufio.Reader, e encoding.Encoding) io.Reader {
	start, _ := text.Peek(text.Buffered())                               // which cannot fail
	if e == encoding.Nop && len(start) > 0 && start[0] < utf8.RuneSelf { // so there is no byte-order mark
		return text
	}
	return transform.NewReader(text, unicode.BOMOverride(e.NewDecoder()))
}

// firstLine returns the first line that is not blank, or its start, and leaves it
// to be read. It waits for no more than that, which a pipe may be slow to give.
func firstLine(text *bufio.Reader) ([]byte, error) {
	for searched := 0; ; {
		_, err := text.Peek(searched + 1)
		start, _ := text.Peek(text.Buffered()) // which cannot fail
		line := bytes.TrimLeft(start, jsonSpace)
		if end := bytes.IndexAny(line, "\r\n"); end >= 0 {
			return line[:end], nil
		}
		if errors.Is(err, io.EOF) || len(start) >= sniffBytes {
			return line, nil
		}
		if searched = len(start); err != nil {
			return nil, err
		}
	}
}

// sniff tells a format from the first line of a text.
func sniff(line []byte, extension string, otherwise format) format {
	begins := func(text []byte, prefixes ...string) bool {
		for _, prefix := range prefixes {
			if len(text) >= len(prefix) && strings.EqualFold(string(text[:len(prefix)]), prefix) {
				return true
			}
		}
		return false
	}
	second := bytes.TrimLeft(line[min(1, len(line)):], jsonSpace)
	switch {
	case begins(line, "<?xml", "<gpx", "<kml", "<!--", "<!doctype", "<html"):
		return gpxFormat
	case begins(line, "Geolife trajectory"):
		return pltFormat
	case begins(line, "{") && len(second) > 0 && (extension == ".ndjson" || extension == ".jsonl"),
		begins(line, "{") && jsontext.Value(withoutNaN(string(line))).IsValid(jsontext.AllowDuplicateNames(true)):
		return ndjsonFormat
	case begins(line, "//", "/*") && strings.HasSuffix(extension, "json"), // to be told that JSON has no comments
		begins(line, "{", "[") && (len(second) == 0 || begins(second, `"`, "{", "[", "]", "}") || extension == ".json"):
		return jsonFormat
	}
	return otherwise
}

// readLines reads delimited text or NDJSON. A file of rejects may have both in turn.
func (r *run) readLines(d *delimited, isJSON bool) error {
	for ; ; isJSON = !isJSON {
		var err error
		if isJSON {
			d.source, err = newJSONReader(r, d.lines.name, d.source).readLines(&d.lines)
			d.forgetTable()
		} else {
			err = r.readDelimited(d)
		}
		if !errors.Is(err, errOtherFormat) {
			return err
		}
	}
}

func (r *run) readDelimited(d *delimited) error {
	r.delimited = d
	defer func() { r.delimited = nil }()
	var plain *plainReader
	var mapped *mapping // what plain was made for
	for rec := new(record); ; {
		err := d.next(rec)
		if err == nil {
			err = r.add(rec)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && r.mapping != nil && d.certain {
			if r.mapping != mapped || plain != nil && plain.delimiter != d.split.delimiter {
				mapped, plain = r.mapping, newPlainReader(r.mapping, d.split.delimiter)
			}
			err = r.addPlainRows(plain, &d.lines)
		}
		if err != nil {
			return err
		}
	}
}
