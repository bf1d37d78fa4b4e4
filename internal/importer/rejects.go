package importer

import (
	"bufio"
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/octrail/octrail/point"
)

// sourcePrefix begins a line that says which file the rows below it came from.
// Reading it starts a table afresh, and gives --id-from the path that it had.
const sourcePrefix = "# rejected from "

// jsonLine, below a source line, says that the rows up to the next one are NDJSON.
// All keyed formats are kept so, since Parquet could not be mended by hand.
const jsonLine = "# one JSON record a line"

// A rejectsFile keeps rejected rows as they were written, under their headers
// and each below a comment with its reason. So the flags that read the input
// read this file too, whatever mix of inputs it came from.
type rejectsFile struct {
	im   *Importer
	file *os.File
	w    *bufio.Writer

	// Of the last row.
	table  *table
	source string
}

func createRejects(im *Importer, inputs []Input) (*rejectsFile, error) {
	if info, err := os.Stat(im.Rejects); err == nil && info.Mode().IsRegular() {
		for _, in := range inputs {
			if in.info != nil && os.SameFile(info, in.info) {
				return nil, fmt.Errorf("--rejects would overwrite the input %s; name another file, outside any directory being imported", in.name())
			}
		}
	}
	// It is not emptied until there is something to say, so a mistyped flag does not
	// cost the rows of the last run.
	mode := os.O_WRONLY | os.O_CREATE
	if im.isFeed { // its messages will not come again, so their rows are never dropped
		mode |= os.O_APPEND
	}
	file, err := os.OpenFile(im.Rejects, mode, 0o666)
	if err != nil {
		return nil, fmt.Errorf("--rejects: %w", err)
	}
	return &rejectsFile{im: im, file: file, w: bufio.NewWriter(file)}, nil
}

// add leaves errors in writing for flush to return.
func (r *rejectsFile) add(row origin, reason point.Reason) error {
	t, last, source := row.table, r.table, row.source()
	if last == nil {
		if err := r.begin(); err != nil {
			return err
		}
	}
	if t != last || source != r.source {
		needsSource := r.im.IDFrom != "" || r.im.isFeed && last == nil || t.keyed || last != nil && (t.header == "" || last.keyed)
		if needsSource {
			fmt.Fprintln(r.w, sourcePrefix+strings.ReplaceAll(url.QueryEscape(source), "%2F", "/"))
		}
		if t.keyed {
			fmt.Fprintln(r.w, jsonLine)
		}
		if t.header != "" && (needsSource || last == nil || t.header != last.header) {
			fmt.Fprintln(r.w, t.header)
		}
		r.table, r.source = t, source
	}
	if t.keyed {
		row.text = oneLine(row.text)
	}
	fmt.Fprintf(r.w, "# %s: %s\n%s\n", row.place(), printable(string(reason)), row.text)
	return nil
}

// begin comes before the first row of a run.
func (r *rejectsFile) begin() error {
	if r.im.isFeed {
		if info, err := r.file.Stat(); err == nil && info.Size() > 0 {
			return r.w.WriteByte('\n') // the last run may have been killed in the middle of a line
		}
	}
	if r.im.Encoding != "" {
		fmt.Fprint(r.w, "\ufeff") // the file is UTF-8, and this overrules --encoding
	}
	return r.empty()
}

func parseSourceLine(line string) (path string, ok bool) {
	escaped, ok := strings.CutPrefix(line, strings.TrimSpace(sourcePrefix))
	if !ok {
		return "", false
	}
	// A spreadsheet pads the line with empty cells.
	escaped = strings.Trim(escaped, ",;|\t ")
	path, err := url.QueryUnescape(escaped)
	return path, err == nil && !strings.Contains(escaped, " ")
}

func (r *rejectsFile) empty() error {
	info, err := r.file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return r.file.Truncate(0)
}

func (r *rejectsFile) flush() error { return r.w.Flush() }

// sync makes what has been flushed durable, if it went to a file.
func (r *rejectsFile) sync() error {
	info, err := r.file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return r.file.Sync()
}

// close empties the file if the import came to its end with nothing rejected.
func (r *rejectsFile) close(finished bool) error {
	var err error
	if finished && r.table == nil {
		err = r.empty()
	}
	return cmp.Or(err, r.flush(), r.file.Close())
}
