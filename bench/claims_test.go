package main

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/octrail/octrail/bench/overlay"
)

func TestTheEngineBuildsWithItsKnobs(t *testing.T) {
	must(t, overlay.Build(t.Context(), "..", "lsmoctree", filepath.Join(t.TempDir(), "lsmoctree.a"), engineEdits()))
}

// Here the knobs are joined to nothing, but every answer and every merge is checked.
func TestEveryTreeOfTheClaimsIsRight(t *testing.T) {
	b, _ := smallBench(t)
	dir := t.TempDir()
	data := filepath.Join(dir, "points.csv")
	must(t, writeData(data, b.batches[:1]))
	var out strings.Builder
	must(t, compareTrees(t.Context(), &out, knobs{new(2048), new(false), new(atomic.Int64)}, data, dir))
	for _, row := range []string{"| none |", ", as fitted |", "| 2,048, as built |", "| no limit |", "| a delete of one object |"} {
		if !strings.Contains(out.String(), row) {
			t.Errorf("there is no %q in:\n%s", row, &out)
		}
	}
}

func TestAQueryAsksEveryGroupThatHoldsPartOfItsAnswer(t *testing.T) {
	const side, groups = 2, 4
	b, _ := smallBench(t)
	bulk := bulkOf(b.points)
	for _, way := range []partition{newHilbertCuts(b.batches, groups), grid{bulk, side, side}, grid{bulk, 8 * side, side}, idHash(groups)} {
		var spared bool
		for _, p := range append(ofRangeClasses(b.probes), ofClass(b.probes, "track")...) {
			asked := make([]bool, groups)
			way.ask(p, asked)
			for row := range rowsDuring(b.points, p.from, p.to) {
				selected := p.holds(b.points.Time[row], b.points.Lon[row], b.points.Lat[row])
				if p.class.kind == track {
					selected = b.points.IDs[b.points.ID[row]] == p.id
				}
				if selected && !asked[way.groupOf(b.points, row)] {
					t.Fatalf("%T: the %v misses row %d", way, p, row)
				}
			}
			spared = spared || groupsAsked(way, p, groups) < groups
		}
		if all, hourly := skews(b.batches, way, groups); !spared || all < 1 || hourly < all || hourly >= groups {
			t.Errorf("%T: the skews are %v and %v; some query spares a group: %v", way, all, hourly, spared)
		}
	}
}
