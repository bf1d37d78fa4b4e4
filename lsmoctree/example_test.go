package lsmoctree_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Write a day's fixes, save them, open them again and ask what was in a box.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "ferries")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	live, saved := filepath.Join(dir, "live"), filepath.Join(dir, "saved")

	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: 64 << 20})
	defer engine.Close()
	store, err := engine.Open(live, "")
	check(err)

	day := time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)
	var fixes point.Batch
	check(fixes.Append(point.Point{ID: "Aurora", Time: day.Add(8 * time.Hour), Lon: 12.62, Lat: 56.03}))
	check(fixes.Append(point.Point{
		ID: "Aurora", Time: day.Add(9 * time.Hour), Lon: 12.69, Lat: 56.04,
		Attrs: map[string]point.Value{"knots": point.Float(3.5)},
	}))
	tree, err := store.CreateTree(1, lsmoctree.FitShape(day.UnixMicro(), day.AddDate(0, 0, 1).UnixMicro(), &fixes))
	check(err)
	_, err = tree.Write(&fixes)
	check(err)

	// Only what a checkpoint holds outlives the store.
	checkpoint := store.Checkpoint()
	check(checkpoint.Save(ctx, saved))
	checkpoint.Release()
	check(store.Close())

	store, err = engine.Open(live, saved)
	check(err)
	harbour, err := geo.NewBox(12.68, 56.03, 12.70, 56.05)
	check(err)
	for found, err := range store.Tree(1).Search(ctx, query.Selection{Box: &harbour}, query.Attrs{}, nil) {
		check(err)
		for row := range found.Len() {
			p := found.Point(row)
			fmt.Println(p.ID, p.Time.Format(time.RFC3339), p.Lon, p.Lat, p.Attrs["knots"])
		}
	}
	// Output: Aurora 2024-05-01T09:00:00Z 12.69 56.04 3.5
}
