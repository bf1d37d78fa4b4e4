package check

import (
	"errors"
	"slices"
	"testing"

	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// row is a version of a point.
type row struct{ n, version int }

// stored is what a sound store holds after so many batches of a feed.
func stored(f Feed, batches int) (rows []row) {
	for n := range batches * BatchPoints {
		rows = append(rows, row{n, min(n/BatchPoints+f.Rewrites, batches-1)})
	}
	return rows
}

func answerOf(f Feed, rows []row) []*point.Batch {
	b := new(point.Batch)
	for _, r := range rows {
		f.appendPoint(b, r.n, r.version)
	}
	return []*point.Batch{b}
}

func TestRowsAreHeldToWhatWasAcknowledgedAndSent(t *testing.T) {
	f := Feed{Rewrites: 2}
	with := func(rows []row, i int, r row) []row { return slices.Replace(rows, i, i+1, r) }
	for _, c := range []struct {
		name       string
		rows       []row
		want, weak error // of a default query, and of a stale one
	}{
		{"only what was acknowledged", stored(f, 4), nil, nil},
		{"all that was sent", stored(f, 6), nil, nil},
		{"part of a batch in flight", stored(f, 5)[:4*BatchPoints+3], nil, nil},
		{"nothing", nil, ErrMissing, nil},
		{"the first point lost", stored(f, 4)[1:], ErrMissing, nil},
		{"the last acknowledged point lost", stored(f, 4)[:4*BatchPoints-1], ErrMissing, nil},
		{"a point twice", append(stored(f, 4), row{0, 2}), ErrDoubled, ErrDoubled},
		{"two versions of a point", append(stored(f, 4), row{3 * BatchPoints, 4}), ErrDoubled, ErrDoubled},
		{"a last rewrite undone", with(stored(f, 4), 0, row{0, 1}), ErrOldVersion, nil},
		{"the newest rewrite not seen", with(stored(f, 4), 2*BatchPoints, row{2 * BatchPoints, 2}), ErrOldVersion, nil},
		{"a batch never sent", stored(f, 7), ErrInvented, ErrInvented},
		{"a version after a point's last", with(stored(f, 4), 0, row{0, 3}), ErrInvented, ErrInvented},
		{"a version before a point's first", append(stored(f, 4), row{5 * BatchPoints, 4}), ErrInvented, ErrInvented},
	} {
		q := Query{Feeds: []Progress{{Feed: f, Acked: 4, Sent: 6}}}
		if err := q.Rows(answerOf(f, c.rows)); !errors.Is(err, c.want) || IsViolation(err) != (c.want != nil) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
		q.Weak = true
		if err := q.Rows(answerOf(f, c.rows)); !errors.Is(err, c.weak) {
			t.Errorf("%s, stale: got %v, want %v", c.name, err, c.weak)
		}
	}
}

func TestAnyChangeToAPointIsSeen(t *testing.T) {
	var f Feed
	q := Query{Feeds: []Progress{{Acked: 1, Sent: 1}}}
	for name, change := range map[string]func(*point.Point){
		"id":               func(p *point.Point) { p.ID = "1" },
		"id of no feed":    func(p *point.Point) { p.ID = "99" },
		"id of no number":  func(p *point.Point) { p.ID = "x" },
		"time":             func(p *point.Point) { p.Time = p.Time.Add(1000) },
		"lon":              func(p *point.Point) { p.Lon += 1e-7 },
		"lat":              func(p *point.Point) { p.Lat += 1e-7 },
		"text":             func(p *point.Point) { p.Attrs[noteAttr] = point.Text("other") },
		"kind":             func(p *point.Point) { p.Attrs[versionAttr] = point.Float(0) },
		"negative number":  func(p *point.Point) { p.Attrs[numberAttr] = point.Int(-1) },
		"attribute lost":   func(p *point.Point) { delete(p.Attrs, numberAttr) },
		"attribute kept":   func(p *point.Point) { p.Attrs[oddAttr] = point.Float(1) },
		"attribute gained": func(p *point.Point) { p.Attrs["other"] = point.Bool(true) },
	} {
		written, answer := f.Batch(0), new(point.Batch)
		for i := range written.Len() {
			p := written.Point(i)
			if i == 0 {
				change(&p)
			}
			if err := answer.Append(p); err != nil {
				t.Fatal(err)
			}
		}
		if err := q.Rows([]*point.Batch{answer}); !errors.Is(err, ErrInvented) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnAnswerHoldsJustWhatIsSelected(t *testing.T) {
	const batches = 2 * eraPoints / BatchPoints
	var f Feed
	town := Town(2)
	from, to := Era(1)
	for name, c := range map[string]struct {
		query.Selection
		selects func(*point.Batch) bool
	}{
		"box":  {query.Selection{Box: &town}, func(b *point.Batch) bool { return town.Contains(b.Lon[0], b.Lat[0]) }},
		"time": {query.Selection{From: &from, To: &to}, func(b *point.Batch) bool { return b.Point(0).Time.Before(to) }},
		"id":   {query.Selection{IDs: []string{"3"}}, func(b *point.Batch) bool { return b.Point(0).ID == "3" }},
	} {
		q := Query{Selection: c.Selection, Feeds: []Progress{{Acked: batches, Sent: batches}}}
		selected := slices.DeleteFunc(stored(f, batches), func(r row) bool { return !c.selects(answerOf(f, []row{r})[0]) })
		if err := errors.Join(q.Rows(answerOf(f, selected)), q.Count(int64(len(selected)))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := q.Rows(answerOf(f, selected[1:])); !errors.Is(err, ErrMissing) {
			t.Errorf("%s, less one point: got %v", name, err)
		}
		if err := q.Rows(answerOf(f, stored(f, batches))); !errors.Is(err, ErrInexact) {
			t.Errorf("%s, ignored: got %v", name, err)
		}
	}
}

func TestAnOrderedAnswerIsInOrderAcrossItsBatches(t *testing.T) {
	var f Feed
	q, rows := Query{Ordered: true, Feeds: []Progress{{Acked: 1, Sent: 1}}}, stored(f, 1)
	slices.SortFunc(rows, func(a, b row) int { return int(f.place(a.n).time - f.place(b.n).time) })
	early, late := answerOf(f, rows[:10]), answerOf(f, rows[10:])
	if err := q.Rows(slices.Concat(early, late)); err != nil {
		t.Error(err)
	}
	if err := q.Rows(slices.Concat(late, early)); !errors.Is(err, ErrInexact) {
		t.Errorf("got %v", err)
	}
}

func TestACountLiesBetweenWhatWasAcknowledgedAndSent(t *testing.T) {
	q := Query{Feeds: []Progress{{Acked: 1, Sent: 2}, {Feed: Feed{Number: 1, Rewrites: 3}, Acked: 2, Sent: 2}}}
	for count, want := range map[int64]error{
		3*BatchPoints - 1: ErrMissing, 3 * BatchPoints: nil, 4 * BatchPoints: nil, 4*BatchPoints + 1: ErrDoubled,
	} {
		if err := q.Count(count); !errors.Is(err, want) {
			t.Errorf("%d: got %v, want %v", count, err, want)
		}
	}
}
