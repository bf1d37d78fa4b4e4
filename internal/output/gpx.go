package output

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

const gpxStart = `<?xml version="1.0" encoding="UTF-8"?>
<gpx version="1.1" creator="Octrail" xmlns="http://www.topografix.com/GPX/1/1" xmlns:octrail="https://github.com/octrail/octrail/gpx/1">
`

// gpxWriter writes GPX 1.1: a track for each run of points that have one id. The
// id is the track's name, for people, and an extension, which no reader trims.
//
// The schema stops just short of longitude 180. That is written as it is all the same,
// since readers take it, and -180 would be another point.
type gpxWriter struct {
	lines
	calendar
	near  *geo.Position
	attrs []string
	tags  []gpxTag // for each of them
	id    string   // of the open track
}

// gpxTag is what goes around an attribute's value.
type gpxTag struct {
	start, end string
	err        error // why the name cannot be written
}

// plainElement matches names that any XML reader takes for an element's.
var plainElement = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func newGPXWriter(w io.Writer, attrs []string, near *geo.Position) *gpxWriter {
	g := &gpxWriter{lines: lines{w: w, buf: []byte(gpxStart)}, near: near, attrs: attrs}
	for _, name := range attrColumns(attrs, coreColumns(near)) {
		tag := gpxTag{start: "<octrail:" + name + ">", end: "</octrail:" + name + ">"}
		if !plainElement.MatchString(name) {
			escaped, err := appendXML(nil, name)
			tag = gpxTag{`<octrail:attr name="` + string(escaped) + `">`, "</octrail:attr>", err}
		}
		g.tags = append(g.tags, tag)
	}
	return g
}

func (g *gpxWriter) Write(b *point.Batch) error {
	attrs, err := cursors(b, g.attrs)
	if err != nil {
		return err
	}
	var extensions []byte
	for row, micros := range b.Time {
		if err := g.openTrack(b.IDs[b.ID[row]]); err != nil {
			return err
		}
		line := appendDegrees(append(g.buf, `<trkpt lat="`...), b.Lat[row])
		line = append(appendDegrees(append(line, `" lon="`...), b.Lon[row]), `">`...)
		if extensions = extensions[:0]; g.near != nil {
			extensions = fmt.Appendf(extensions, "<octrail:distance_m>%s</octrail:distance_m>", distance(g.near, b, row))
		}
		for i := range attrs {
			switch v := attrs[i].take(row); {
			case v.Kind() == point.KindAbsent:
			case g.attrs[i] == "ele" && isDecimal(v):
				line = append(appendPlain(append(line, "<ele>"...), v), "</ele>"...)
			default:
				if extensions, err = g.tags[i].wrap(extensions, v); err != nil {
					return fmt.Errorf("the attribute %q: %w; leave it out with --attrs, or choose another format", g.attrs[i], err)
				}
			}
		}
		line = append(g.appendTime(append(line, "<time>"...), micros), "</time>"...)
		if len(extensions) > 0 {
			line = append(append(append(line, "<extensions>"...), extensions...), "</extensions>"...)
		}
		if err := g.endLine(append(line, "</trkpt>"...)); err != nil {
			return err
		}
	}
	return nil
}

// isDecimal reports whether v is a number that is written with no exponent, as an elevation must be.
func isDecimal(v point.Value) bool {
	return v.Kind() == point.KindInt || v.Kind() == point.KindFloat && !strings.Contains(v.String(), "e")
}

func (t gpxTag) wrap(dst []byte, v point.Value) (_ []byte, err error) {
	if t.err != nil {
		return nil, t.err
	}
	if dst = append(dst, t.start...); v.Kind() == point.KindText {
		dst, err = appendXML(dst, v.Text())
	} else {
		dst = appendPlain(dst, v)
	}
	return append(dst, t.end...), err
}

func (g *gpxWriter) openTrack(id string) error {
	if id == g.id {
		return nil
	}
	escaped, err := appendXML(nil, id)
	if err != nil {
		return fmt.Errorf("the id %q: %w; choose another format", id, err)
	}
	g.closeTrack()
	g.id = id
	g.buf = fmt.Appendf(g.buf, "<trk><name>%s</name><extensions><octrail:id>%[1]s</octrail:id></extensions><trkseg>\n", escaped)
	return nil
}

func (g *gpxWriter) closeTrack() {
	if g.id != "" {
		g.buf = append(g.buf, "</trkseg></trk>\n"...)
	}
}

func (g *gpxWriter) Flush() error {
	g.closeTrack()
	g.buf = append(g.buf, "</gpx>\n"...)
	return g.lines.Flush()
}

// appendXML refuses what XML 1.0 has no spelling for, which xml.EscapeText would replace in silence.
func appendXML(dst []byte, text string) ([]byte, error) {
	for _, r := range text {
		switch {
		case r < ' ' && r != '\t' && r != '\n' && r != '\r', r == 0xfffe, r == 0xffff:
			return nil, fmt.Errorf("GPX %w %U", ErrCannotHold, r)
		case r == '<' || r == '>' || r == '&' || r == '"' || steers(r):
			dst = fmt.Appendf(dst, "&#%d;", r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, nil
}
