package group

import (
	"errors"
	"fmt"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Object 0 is inside and then outside. A delete of it, at any moment, must not make the first look like its end.
func TestVisitorsAreNotTakenForEndsAcrossADelete(t *testing.T) {
	var b point.Batch
	for n := range int32(minDepartures) {
		b.AppendFixed(fmt.Sprint(n), 10, n, n)
	}
	for n := range int32(5000) {
		b.AppendFixed("0", 20, 1e9-n, 0)
	}
	engine := lsmoctree.NewEngine(lsmoctree.Options{FS: memfs.New()})
	defer engine.Close()
	store, err := engine.Open("/store", "")
	if err != nil {
		t.Fatal(err)
	}
	for deleteAt, passes := 0, 1; deleteAt <= passes; deleteAt++ {
		tree, err := store.CreateTree(uint64(deleteAt+1), lsmoctree.Shape{To: 100})
		if err == nil {
			_, err = tree.Write(&b)
		}
		if err != nil {
			t.Fatal(err)
		}
		pass := 0
		v := visitors{inside: query.Selection{Box: &geo.Box{East: 1000, North: 1000}}, each: func(visit func(*lsmoctree.Tree) error) (err error) {
			if pass++; pass == deleteAt {
				err = tree.Delete(query.Selection{IDs: []string{"0"}})
			}
			return errors.Join(err, visit(tree))
		}}
		found, areEnds, err := v.find(t.Context(), query.Selection{})
		if passes = max(passes, pass); err != nil || areEnds && found.Len() != minDepartures-1 || deleteAt == 0 && !areEnds {
			t.Fatalf("with a delete before pass %d, %v were found, as ends %v: %v", deleteAt, found, areEnds, err)
		}
	}
}
