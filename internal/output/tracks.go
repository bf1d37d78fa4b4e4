package output

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// lineWriter writes points that come by id and time as GeoJSON, a LineString feature
// for each stretch of a track. That of a lone point has its position twice.
type lineWriter struct {
	lines
	calendar
	gap   int64
	begun bool // some feature has been

	// Of the feature being written.
	id                string
	from, to          int64
	last              geo.Position
	points, positions int
}

// NewLineWriter returns a writer of tracks, which it cuts at any silence longer
// than gap, and at the antimeridian.
func NewLineWriter(w io.Writer, gap time.Duration) PointWriter {
	return &lineWriter{lines: lines{w: w, buf: []byte(collectionStart)}, gap: gap.Microseconds()}
}

func (l *lineWriter) Write(b *point.Batch) error {
	for row, micros := range b.Time {
		id, p := b.IDs[b.ID[row]], geo.Position{Lon: b.Lon[row], Lat: b.Lat[row]}
		if id != l.id || micros-l.to > l.gap {
			l.begin(id, micros)
		} else if east := int64(p.Lon) - int64(l.last.Lon); max(east, -east) > geo.MaxLon {
			l.cross(p, micros)
		}
		l.add(p)
		if l.to, l.points = micros, l.points+1; len(l.buf) >= flushBytes {
			if err := l.lines.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// cross ends the line at the antimeridian on its way to p, and begins the next on the other side.
func (l *lineWriter) cross(p geo.Position, micros int64) {
	edge := int32(math.Copysign(geo.MaxLon, float64(l.last.Lon)))
	before, after := math.Abs(float64(edge-l.last.Lon)), math.Abs(float64(-edge-p.Lon))
	lat := l.last.Lat + int32(math.Round(float64(p.Lat-l.last.Lat)*before/max(before+after, 1)))
	l.add(geo.Position{Lon: edge, Lat: lat})
	l.begin(l.id, micros)
	l.add(geo.Position{Lon: -edge, Lat: lat})
}

func (l *lineWriter) begin(id string, micros int64) {
	if l.end(); l.begun {
		l.buf = append(l.buf, ',')
	}
	l.buf = append(l.buf, "\n"+`{"type":"Feature","geometry":{"type":"LineString","coordinates":[`...)
	l.begun, l.id, l.from, l.points, l.positions = true, id, micros, 0, 0
}

func (l *lineWriter) add(p geo.Position) {
	if l.last, l.positions = p, l.positions+1; l.positions > 1 {
		l.buf = append(l.buf, ',')
	}
	l.buf = append(appendDegrees(append(appendDegrees(append(l.buf, '['), p.Lon), ','), p.Lat), ']')
}

func (l *lineWriter) end() {
	if !l.begun {
		return
	}
	if l.positions == 1 {
		l.add(l.last)
	}
	l.buf = appendJSONText(append(l.buf, `]},"properties":{"id":`...), l.id)
	l.buf = l.appendTime(append(l.buf, `,"from":"`...), l.from)
	l.buf = l.appendTime(append(l.buf, `","to":"`...), l.to)
	l.buf = fmt.Appendf(l.buf, `","points":%d}}`, l.points)
}

func (l *lineWriter) Flush() error {
	l.end()
	l.buf = append(l.buf, collectionEnd...)
	return l.lines.Flush()
}
