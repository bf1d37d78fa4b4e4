package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// Options holds the flags of the same names, as they were typed. The zero value
// finds everything out from the input.
type Options struct {
	ID, IDValue, IDFrom, IDRegex string
	Time                         []string
	Lon, Lat, LatLon, LonLat     string
	Columns                      []string
	Text, Rename, Attrs          []string
	TZ, DateOrder, TimeFormat    string
	Lon360                       bool
	Delimiter, Encoding          string
	InputFormat                  string
	Include                      []string
	Rejects                      string

	// Parquet and zip are read from their ends, so one that is not a plain file is first
	// copied to TempDir (default the system's). MaxTempBytes, unless 0, bounds the copy.
	TempDir      string
	MaxTempBytes int64

	// Log is told how each input is read, less what it was told of earlier ones. It may be nil.
	Log io.Writer

	// Progress hears of each read from an input, perhaps on another goroutine. It may be nil.
	Progress func(bytes int)
}

// An Importer is Options that have been checked.
type Importer struct {
	Options

	idRegex    *regexp.Regexp
	times      timeReader // copied for each table
	delimiters []byte     // to try, best first
	encoding   encoding.Encoding
	format     format
	isFeed     bool
}

// New checks the options, without looking at any input.
func New(o Options) (*Importer, error) { return newImporter(o, false) }

func newImporter(o Options, isFeed bool) (*Importer, error) {
	// A comma comes late because it may be a decimal comma beside one of the others.
	im := &Importer{Options: o, delimiters: []byte("\t;|, "), isFeed: isFeed}
	if im.Log == nil {
		im.Log = io.Discard
	}
	if err := cmp.Or(im.checkID(), im.checkColumns(), im.checkFiles()); err != nil {
		return nil, err
	}
	var err error
	if im.times, err = newTimeReader(&o); err != nil {
		return nil, err
	}
	return im, nil
}

func (im *Importer) checkID() error {
	if im.ID != "" && im.IDValue != "" || im.IDFrom != "" && (im.ID != "" || im.IDValue != "") {
		return errors.New("give only one of --id, --id-value and --id-from")
	}
	if im.IDFrom != "" && !slices.Contains(im.idSources(), im.IDFrom) {
		return fmt.Errorf("--id-from %q: give %s", im.IDFrom, english.WordSeries(im.idSources(), "or"))
	}
	if im.IDRegex != "" {
		var err error
		if im.idRegex, err = regexp.Compile(im.IDRegex); err != nil {
			return fmt.Errorf("--id-regex: %w", err)
		}
	}
	return nil
}

// idSources lists the values of --id-from.
func (im *Importer) idSources() []string {
	if im.isFeed {
		return []string{"topic", "key"}
	}
	return []string{"file", "dir", "path"}
}

func (im *Importer) checkColumns() error {
	if len(im.Time) > 2 {
		return errors.New("--time takes one column, or two: a date and a time of day")
	}
	if im.LatLon != "" && im.LonLat != "" {
		return errors.New("give --latlon or --lonlat, but not both")
	}
	// From here on, LatLon names the column under either flag.
	if im.LatLon += im.LonLat; im.LatLon != "" && (im.Lon != "" || im.Lat != "") {
		return errors.New("give --latlon or --lonlat, or else --lon and --lat, but not both")
	}
	for _, rename := range im.Rename {
		if from, to, _ := strings.Cut(rename, "="); from == "" || to == "" {
			return fmt.Errorf("--rename %q: write OLD=NEW", rename)
		}
	}
	if im.Columns == nil {
		return nil
	}
	im.Columns = slices.Clone(im.Columns)
	for i, name := range im.Columns {
		im.Columns[i] = strings.TrimSpace(name)
	}
	if !im.namesPosition(im.Columns) {
		return fmt.Errorf("--columns: %w", im.noPosition(im.Columns))
	}
	return nil
}

func (im *Importer) checkFiles() error {
	for _, pattern := range im.Include {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return fmt.Errorf("--include %q: %w", pattern, err)
		}
	}
	if im.Delimiter != "" {
		delimiter, err := parseDelimiter(im.Delimiter)
		if err != nil {
			return err
		}
		im.delimiters = []byte{delimiter}
	}
	var err error
	if im.format, err = parseFormat(im.InputFormat); err != nil {
		return err
	}
	im.encoding, err = findEncoding(im.Encoding)
	return err
}

// findEncoding takes the names that browsers know, and then IANA's, which add the DOS code pages.
func findEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		found, err = ianaindex.IANA.Encoding(name)
	}
	switch {
	case err != nil || found == nil || found == encoding.Replacement:
		return nil, fmt.Errorf("--encoding %q is not known; give a name such as windows-1252, latin1, shift_jis or utf-16le", name)
	case found == unicode.UTF8:
		return encoding.Nop, nil // its decoder would replace bad bytes, which must be refused
	}
	return found, nil
}
