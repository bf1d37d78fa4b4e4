package check

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// The ways to break a guarantee, for errors.Is.
var (
	ErrMissing    = errors.New("an acknowledged point is missing (guarantees 1, 2 and 4)")
	ErrDoubled    = errors.New("a point is there twice (guarantee 2)")
	ErrOldVersion = errors.New("an acknowledged rewrite is missing or undone (guarantees 2 and 3)")
	ErrInexact    = errors.New("an answer is not what was asked for (guarantee 4)")
	ErrInvented   = errors.New("a point is not as it was written (guarantee 5)")
	ErrRegister   = errors.New("no order of the writes of an identity explains its reads (guarantees 1 and 2)")
	ErrDiverged   = errors.New("replicas hold different points at one entry of their log")
)

// IsViolation reports whether an error holds any of those.
func IsViolation(err error) bool {
	return slices.ContainsFunc([]error{ErrMissing, ErrDoubled, ErrOldVersion, ErrInexact, ErrInvented, ErrRegister, ErrDiverged},
		func(kind error) bool { return errors.Is(err, kind) })
}

// Progress is how far a feed had come around a query. The batches between the two
// counts may be in the answer, out of it, or in it in part.
type Progress struct {
	Feed
	Acked int // batches acknowledged before the query began
	Sent  int // batches begun before it ended
}

// Query is a query and what it had to see.
type Query struct {
	Selection query.Selection // by box, time and ids
	Ordered   bool
	Weak      bool       // it asked for a stale answer, or was told that its answer is not whole
	Feeds     []Progress // by their numbers
}

// Rows checks the points of an answer.
func (q Query) Rows(answer []*point.Batch) error {
	seen := make([][]bool, len(q.Feeds))
	for i, f := range q.Feeds {
		seen[i] = make([]bool, f.Sent*BatchPoints)
	}
	selects := q.selector()
	var last *point.Batch
	var lastRow int
	for _, b := range answer {
		for row := range b.Len() {
			f, n, err := q.identify(b, row)
			switch {
			case err != nil:
			case seen[f.Number][n]:
				err = ErrDoubled
			case !selects(f.Feed, n):
				err = fmt.Errorf("%w: it has a point that is not selected", ErrInexact)
			case q.Ordered && last != nil && point.Compare(last, lastRow, b, row) > 0:
				err = fmt.Errorf("%w: it is out of order", ErrInexact)
			}
			if err != nil {
				return fmt.Errorf("%w: %s", err, describe(b, row))
			}
			seen[f.Number][n], last, lastRow = true, b, row
		}
	}
	if q.Weak {
		return nil
	}
	return q.findMissing(seen)
}

// identify says which point a row is, and fails unless it is a version that the query may see.
func (q Query) identify(b *point.Batch, row int) (f Progress, n int, err error) {
	value := func(name string) point.Value {
		if column := b.Attr(name); column != nil {
			return column.Value(row)
		}
		return point.Value{}
	}
	id := b.IDs[b.ID[row]]
	object, err := strconv.Atoi(id)
	if err != nil || object < 0 || object/objects >= len(q.Feeds) {
		return f, 0, ErrInvented
	}
	f, n = q.Feeds[object/objects], int(value(numberAttr).Int())
	version, first := int(value(versionAttr).Int()), n/BatchPoints
	if n < 0 || version < first || version > first+f.Rewrites || version >= f.Sent ||
		id != f.Object(n) || f.place(n) != (place{b.Time[row], b.Lon[row], b.Lat[row]}) {
		return f, n, ErrInvented
	}
	want := attrsOf(n, version)
	for _, a := range want {
		if value(a.name) != a.value {
			return f, n, ErrInvented
		}
	}
	for i := range b.Attrs {
		name := b.Attrs[i].Name
		if !slices.ContainsFunc(want[:], func(a attr) bool { return a.name == name }) && value(name).Kind() != point.KindAbsent {
			return f, n, ErrInvented
		}
	}
	if newest := min(first+f.Rewrites, f.Acked-1); version < newest && !q.Weak {
		return f, n, fmt.Errorf("%w: batch %d of feed %d rewrote it", ErrOldVersion, newest, f.Number)
	}
	return f, n, nil
}

func (q Query) findMissing(seen [][]bool) error {
	selects, missing := q.selector(), 0
	var first string
	for _, f := range q.Feeds {
		for n := range f.Acked * BatchPoints {
			if seen[f.Number][n] || !selects(f.Feed, n) {
				continue
			}
			if missing++; missing == 1 {
				var b point.Batch
				f.appendPoint(&b, n, n/BatchPoints)
				first = fmt.Sprintf("%s, from batch %d of the %d acknowledged to feed %d", describe(&b, 0), n/BatchPoints, f.Acked, f.Number)
			}
		}
	}
	if missing > 0 {
		return fmt.Errorf("%w: %d in all, the first being %s", ErrMissing, missing, first)
	}
	return nil
}

// Count checks the answer to a count.
func (q Query) Count(count int64) error {
	selects := q.selector()
	var least, most int64
	for _, f := range q.Feeds {
		for n := range f.Sent * BatchPoints {
			if selects(f.Feed, n) {
				if most++; n < f.Acked*BatchPoints && !q.Weak {
					least++
				}
			}
		}
	}
	switch {
	case count < least:
		return fmt.Errorf("%w: the count is %d, and %d were acknowledged", ErrMissing, count, least)
	case count > most:
		return fmt.Errorf("%w: the count is %d, and only %d were sent", ErrDoubled, count, most)
	}
	return nil
}

// selector is the selection in its dumbest form. Its box must not cross the antimeridian.
func (q Query) selector() func(f Feed, n int) bool {
	from, to := q.Selection.Span()
	box, ids := q.Selection.Region(), q.Selection.IDs
	return func(f Feed, n int) bool {
		at := f.place(n)
		return from <= at.time && at.time < to &&
			box.West <= at.lon && at.lon <= box.East && box.South <= at.lat && at.lat <= box.North &&
			(len(ids) == 0 || slices.Contains(ids, f.Object(n)))
	}
}

func describe(b *point.Batch, row int) string {
	p := b.Point(row)
	return fmt.Sprintf("id %s at %s, %v,%v with %v", p.ID, p.Time.Format("2006-01-02T15:04:05.999999Z"), p.Lon, p.Lat, p.Attrs)
}
