package motion

import (
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// maxDoubted is how many of an object's first fixes may wait for one that they can reach.
const maxDoubted = 16

// fix is a point without its attributes.
type fix struct {
	id     string
	micros int64
	geo.Position
}

func fixAt(b *point.Batch, row int) fix {
	return fix{b.IDs[b.ID[row]], b.Time[row], geo.Position{Lon: b.Lon[row], Lat: b.Lat[row]}}
}

func timeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// Thinner passes on the points that a query.Track keeps. It takes them by id and time.
type Thinner struct {
	query.Track
	Emit func(*point.Batch) error

	trusted fix         // the last that was not too fast
	passed  fix         // the last that was passed on
	doubted point.Batch // the first fixes of an object that has no trusted one yet

	out  point.Batch
	rows []uint32 // of the batch being added, which follow out
}

// Add takes the next points.
func (t *Thinner) Add(b *point.Batch) error {
	if t.Track == (query.Track{}) {
		return t.Emit(b)
	}
	for row := range b.Len() {
		next := fixAt(b, row)
		if t.MaxSpeed > 0 && next.id != t.trusted.id {
			t.doubt(b, row)
		}
		if t.MaxSpeed == 0 || next.id == t.trusted.id && t.reaches(t.trusted, next) {
			if t.trusted = next; t.isDue(next) {
				t.rows = append(t.rows, uint32(row))
			}
		}
	}
	t.out.AppendRows(b, t.rows)
	t.rows = t.rows[:0]
	return t.flush()
}

// doubt holds a fix back, unless it bears out one that was.
func (t *Thinner) doubt(b *point.Batch, row int) {
	t.out.AppendRows(b, t.rows)
	t.rows = t.rows[:0]
	next := fixAt(b, row)
	if t.doubted.Len() > 0 && fixAt(&t.doubted, 0).id != next.id {
		t.trust(0)
	}
	for i := range t.doubted.Len() {
		if t.reaches(fixAt(&t.doubted, i), next) {
			t.trust(i)
			return
		}
	}
	if t.doubted.Len() == maxDoubted {
		t.trust(0)
		return
	}
	t.doubted.AppendRows(b, []uint32{uint32(row)})
}

func (t *Thinner) trust(doubted int) {
	if t.trusted = fixAt(&t.doubted, doubted); t.isDue(t.trusted) {
		t.out.AppendRows(&t.doubted, []uint32{uint32(doubted)})
	}
	t.doubted.Reset()
}

func (t *Thinner) reaches(from, to fix) bool {
	return geo.Distance(from.Position, to.Position) <= t.MaxSpeed*float64(to.micros-from.micros)/1e6
}

// isDue reports whether a fix is the first of its interval, and if so takes it as passed on.
func (t *Thinner) isDue(next fix) bool {
	if every := t.Every.Microseconds(); every > 0 && next.id == t.passed.id && next.micros-(next.micros%every+every)%every <= t.passed.micros {
		return false
	}
	t.passed = next
	return true
}

func (t *Thinner) flush() error {
	if t.out.Len() == 0 {
		return nil
	}
	defer t.out.Reset()
	return t.Emit(&t.out)
}

// Finish passes on what is left.
func (t *Thinner) Finish() error {
	if t.doubted.Len() > 0 {
		t.trust(0)
	}
	return t.flush()
}

// Summarizer sums up each object's points. It takes them by id and time.
type Summarizer struct {
	Emit func(query.TrackSummary) error

	sum  query.TrackSummary
	last fix
}

// Add takes the next points.
func (s *Summarizer) Add(b *point.Batch) error {
	for row := range b.Len() {
		next := fixAt(b, row)
		if next.id != s.last.id {
			if err := s.Finish(); err != nil {
				return err
			}
			s.sum, s.last = query.TrackSummary{ID: next.id, From: timeOf(next.micros)}, next
		}
		s.sum.Points++
		s.sum.Metres += geo.Distance(s.last.Position, next.Position)
		s.last = next
	}
	return nil
}

// Finish passes on the last object's summary.
func (s *Summarizer) Finish() error {
	if s.sum.Points == 0 {
		return nil
	}
	s.sum.To = timeOf(s.last.micros)
	return s.Emit(s.sum)
}
