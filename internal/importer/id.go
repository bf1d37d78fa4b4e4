package importer

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/octrail/octrail/point"
)

const noIDMatch point.Reason = "id does not match --id-regex"

// An idReader reads the ids of one table.
type idReader struct {
	column int    // none if every row has the id fixed
	fixed  string // before the regex
	regex  *regexp.Regexp

	perMessage bool // fixed is set for each row, from its message

	lastText, lastID string // the regex is slow, and rows often repeat their id
}

func newIDReader(im *Importer, t *table, s *sample) (idReader, error) {
	r := idReader{column: none, fixed: im.IDValue, regex: im.idRegex}
	var err error
	switch {
	case im.IDFrom != "" && im.isFeed:
		r.perMessage = true
	case im.IDFrom != "":
		r.fixed, err = idFromPath(im.IDFrom, t.source)
	case im.IDValue == "":
		r.column, err = chooseID(im, t, s)
	}
	return r, err
}

func idFromPath(part, path string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("--id-from needs a file; pass --id-value instead")
	case part == "file":
		path = uncompressed(path)
		return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), nil
	case part == "dir":
		dir, err := filepath.Abs(filepath.Dir(path))
		return filepath.Base(dir), err
	}
	return filepath.ToSlash(filepath.Clean(path)), nil
}

// text returns what a row's id is taken from.
func (r *idReader) text(cells []string) string {
	if r.column == none {
		return r.fixed
	}
	return cells[r.column]
}

func (r *idReader) parse(text string) (string, point.Reason) {
	id := text
	if r.regex != nil && text != "" {
		if text != r.lastText {
			match := r.regex.FindStringSubmatch(text)
			if match == nil {
				return "", noIDMatch
			}
			r.lastText, r.lastID = text, match[min(1, len(match)-1)]
		}
		id = r.lastID
	}
	if id == "" {
		return "", point.NoID
	}
	return id, ""
}
