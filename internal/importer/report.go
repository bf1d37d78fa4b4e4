package importer

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

// firstPlaces is how many rows a Report names for each reason.
const firstPlaces = 3

// Report counts the rows whose outcome is known. Read is Written plus Rejected.
type Report struct {
	Read     int64    `json:"read"`
	Written  int64    `json:"written"`
	Rejected int64    `json:"rejected"`
	Reasons  []*Tally `json:"reasons,omitempty"` // in order of their first rows

	// Mappings is what Options.Log was told.
	Mappings []Description `json:"mappings,omitempty"`
}

// Tally counts the rows rejected for one reason.
type Tally struct {
	Reason point.Reason `json:"reason"`
	Rows   int64        `json:"rows"`
	First  []string     `json:"first"`          // file:line
	Hint   string       `json:"hint,omitempty"` // the likely cause, if most of them share one

	example string // the text at fault in the first row, quoted
	hints   map[string]int64
}

func (r *Report) reject(row origin, why refusal) {
	r.Read++
	r.Rejected++
	i := slices.IndexFunc(r.Reasons, func(t *Tally) bool { return t.Reason == why.reason })
	if i < 0 {
		i = len(r.Reasons)
		r.Reasons = append(r.Reasons, &Tally{Reason: why.reason, hints: make(map[string]int64)})
		if why.value != "" {
			r.Reasons[i].example = fmt.Sprintf(" (%.40q)", why.value)
		}
	}
	t := r.Reasons[i]
	if t.Rows++; t.Rows <= firstPlaces {
		t.First = append(t.First, row.place())
	}
	if why.hint != "" {
		t.hints[why.hint]++
	}
}

func (o origin) place() string {
	if o.table.message != nil {
		return printable(o.table.message(o.line).Place)
	}
	if o.line < 0 {
		return fmt.Sprintf("%s row %d", o.table.input, -o.line)
	}
	return fmt.Sprintf("%s:%d", o.table.input, o.line)
}

// PrintReasons lists the reasons for rejection, the commonest first.
func (r *Report) PrintReasons(w io.Writer) {
	byRows := func(a, b *Tally) int { return cmp.Compare(b.Rows, a.Rows) }
	for _, t := range slices.SortedStableFunc(slices.Values(r.Reasons), byRows) {
		places := slices.Clone(t.First)
		places[0] += t.example
		if t.Rows > firstPlaces {
			places = append(places, "…")
		}
		fmt.Fprintf(w, "%8d  %s: %s\n", t.Rows, printable(string(t.Reason)), strings.Join(places, ", "))
		if t.Hint != "" {
			fmt.Fprintf(w, "%8s  %s\n", "", t.Hint)
		}
	}
}

func (r *Report) settleHints() {
	for _, t := range r.Reasons {
		for hint, rows := range t.hints {
			// One stray fix in a million rows needs no theory.
			if 2*rows > t.Rows && 100*rows >= r.Read {
				t.Hint = hint
			}
		}
	}
}
