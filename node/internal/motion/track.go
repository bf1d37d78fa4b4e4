package motion

import (
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// opening is how many of an object's first fixes are held to choose the one that its track begins with.
const opening = 16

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
	held    point.Batch // the opening of an object that has no trusted fix yet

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
		if t.held.Len() == opening || t.held.Len() > 0 && fixAt(&t.held, 0).id != next.id {
			t.begin()
		}
		if t.MaxSpeed > 0 && (t.held.Len() > 0 || next.id != t.trusted.id) {
			t.take(b)
			t.held.AppendRows(b, []uint32{uint32(row)})
		} else if t.keeps(next) {
			t.rows = append(t.rows, uint32(row))
		}
	}
	t.take(b)
	return t.flush()
}

func (t *Thinner) take(b *point.Batch) {
	t.out.AppendRows(b, t.rows)
	t.rows = t.rows[:0]
}

// begin starts a track at the earliest of the held fixes from which most of them are kept.
func (t *Thinner) begin() {
	first, most := 0, 0
	for start := 0; start+most < t.held.Len(); start++ {
		last, kept := fixAt(&t.held, start), 1
		for row := start + 1; row < t.held.Len(); row++ {
			if next := fixAt(&t.held, row); t.reaches(last, next) {
				last, kept = next, kept+1
			}
		}
		if kept > most {
			first, most = start, kept
		}
	}
	t.trusted = fixAt(&t.held, first)
	for row := first; row < t.held.Len(); row++ {
		if t.keeps(fixAt(&t.held, row)) {
			t.rows = append(t.rows, uint32(row))
		}
	}
	t.take(&t.held)
	t.held.Reset()
}

// keeps reports whether a fix is to be passed on, and takes it as so.
func (t *Thinner) keeps(next fix) bool {
	if t.MaxSpeed > 0 && !t.reaches(t.trusted, next) {
		return false
	}
	t.trusted = next
	if every := t.Every.Microseconds(); every > 0 && next.id == t.passed.id && next.micros-(next.micros%every+every)%every <= t.passed.micros {
		return false
	}
	t.passed = next
	return true
}

func (t *Thinner) reaches(from, to fix) bool {
	return geo.Distance(from.Position, to.Position) <= t.MaxSpeed*float64(to.micros-from.micros)/1e6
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
	if t.held.Len() > 0 {
		t.begin()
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
